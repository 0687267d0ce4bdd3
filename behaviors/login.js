// Fills in a login form for `copal login`, and reads what the session keeps in storage.

/** @param {string} selector */
function shownInputs(selector) {
  return /** @type {HTMLInputElement[]} */ (everywhere(selector).filter(isShown));
}

/**
 * Frameworks listen for these events, and would not notice the value alone.
 * @param {HTMLInputElement} input
 * @param {string} text
 */
function type(input, text) {
  input.focus();
  input.value = text;
  for (const name of ["input", "change"])
    input.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
}

/**
 * Fills in and sends the form, or the half of it that this step shows.
 * @param {string} origin The only one that may be given the credentials.
 * @param {string} user
 * @param {string} password
 * @returns {Promise<"elsewhere" | "no_form" | "user" | "password">}
 */
steps.fillIn = async (origin, user, password) => {
  if (location.origin !== origin) return "elsewhere";
  const [secret] = shownInputs("input[type=password i]");
  const texts = shownInputs("input:not([type]), input[type=text i], input[type=email i], input[type=tel i]");
  const name = secret
    ? texts.findLast(
        (input) =>
          input.form === secret.form &&
          input.compareDocumentPosition(secret) & Node.DOCUMENT_POSITION_FOLLOWING,
      )
    : texts.find((input) =>
        /user|mail|login|account/i.test(`${input.name} ${input.id} ${input.type} ${input.autocomplete}`),
      );
  const last = secret ?? name;
  if (!last) return "no_form";
  if (name) type(name, user);
  if (secret) type(secret, password);
  await nextFrame();
  const follows = (/** @type {Element} */ button) =>
    last.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING;
  const buttons = shownInputs("button, input[type=submit i], [role=button]").filter(
    (button) => follows(button) && (button.form ?? null) === last.form,
  );
  const button =
    buttons.find((found) => found.type === "submit") ??
    buttons.find((found) => /log|sign|next|continue/.test(labelOf(found)));
  // After the answer, which a navigation would lose.
  startTimer(() => (button ? button.click() : last.form?.requestSubmit()));
  return secret ? "password" : "user";
};

/** @param {Storage} storage */
function itemsOf(storage) {
  const keys = Array.from({ length: storage.length }, (_, index) => storage.key(index) ?? "");
  return Object.fromEntries(keys.map((key) => [key, storage.getItem(key)]));
}

steps.readSession = () => ({
  address: location.href,
  asksForPassword: shownInputs("input[type=password i]").length > 0,
  storage: { local: itemsOf(localStorage), session: itemsOf(sessionStorage) },
});
