// What the behaviours that click have in common: reading a control, judging it, and pressing it.

const BUTTONS = `button, [role=button], input[type=button], [onclick], a:not([href]), a[href=""], a[href^="#"],
  a[href^="javascript:" i]`;

/**
 * A pattern that is built only when it is first needed, which on most pages is never.
 * @param {string} source
 * @param {string} flags
 */
function lazyPattern(source, flags) {
  /** @type {RegExp | undefined} */
  let regex;
  return { test: (/** @type {string} */ text) => (regex ??= new RegExp(source, flags)).test(text) };
}

/** How frameworks mark a link that is really a command. */
const DECLARED_ACTION =
  ":is([data-method], [data-turbo-method], [data-confirm], [data-turbo-confirm], [hx-delete], [hx-put], [hx-patch]):not([data-method=get i])";

/** Words of controls that change something. Nothing that bears one is ever pressed. */
const CHANGES_SOMETHING = lazyPattern(
  [
    "delete|remove|destroy|log ?(out|off)|sign ?(out|off)|subscri|\\bbuy\\b|purchase|checkout|\\bcart\\b|basket",
    "\\bpay\\b|\\border\\b|donat|\\bsend\\b|submit|publish|\\bvote\\b|\\bfollow\\b|\\blike\\b|deactivat",
    "löschen|entfernen|abmelden|kaufen|bestellen|abonn|\\babo\\b|\\bpur\\b|warenkorb|senden",
    "supprimer|déconne|acheter|panier|payer|envoyer|eliminar|borrar|cerrar sesión|comprar|suscrib|enviar",
    "elimina|\\besci\\b|acquista|abbona|verwijder|uitloggen|kopen|excluir|\\bsair\\b|assinar|usuń|wyloguj|\\bkup\\b",
    "удалить|выйти|купить|подпис|削除|ログアウト|購入|删除|退出|购买|삭제|로그아웃|구매|[€$£¥] ?\\d|\\d ?[€$£¥]",
  ].join("|"),
  "iu",
);

/**
 * What a control says, in lower case and without ornaments.
 * @param {Element} control
 */
function labelOf(control) {
  const said = control.textContent?.trim() || control.getAttribute("value");
  const text = /\p{L}/u.test(said ?? "") ? said : (control.ariaLabel ?? control.getAttribute("title"));
  return (text ?? "")
    .slice(0, 200)
    .replace(/[^\p{L}\p{M}\p{N}\p{Sc}'’&]+/gu, " ")
    .trim()
    .toLowerCase();
}

/** @param {Element} element */
function isShown(element) {
  return element.checkVisibility({ visibilityProperty: true }) && element.getClientRects().length > 0;
}

/** @param {Element} control */
function isHarmless(control) {
  const button = control.closest("button, input");
  const { form, type } = /** @type {Partial<HTMLButtonElement>} */ (button ?? {});
  if (form && type !== "button") return false;
  if (control.matches(`:disabled, [aria-disabled=true], ${DECLARED_ACTION}`)) return false;
  // A tab's label names a topic, whatever words it has.
  if (control.role === "tab") return true;
  return !CHANGES_SOMETHING.test(`${labelOf(control)} ${control.ariaLabel ?? ""}`);
}

/** Whether a control has been pressed whose navigations are links rather than redirects. */
let isExploring = false;
let hasPressed = false;

/** @param {Element} control */
function press(control) {
  hasPressed = true;
  changes.others++;
  const { x, y, width, height } = control.getBoundingClientRect();
  const place = {
    bubbles: true,
    cancelable: true,
    composed: true,
    view: window,
    clientX: x + width / 2,
    clientY: y + height / 2,
  };
  for (const type of [
    "mouseover",
    "mouseenter",
    "pointerdown",
    "mousedown",
    "pointerup",
    "mouseup",
    "click",
  ]) {
    control.dispatchEvent(new PointerEvent(type, { ...place, pointerType: "mouse", isPrimary: true }));
  }
}

addEventListener("submit", (event) => hasPressed && event.preventDefault(), true);

/**
 * Presses a control, and gives the page a frame to answer in.
 * @param {Element} control
 * @returns {Promise<Deed>} `done` if it set nothing going, so that the next control can follow at once.
 */
async function pressAndWatch(control) {
  const [debounces, loads] = [ask("debounces"), changes.loads];
  press(control);
  await nextFrame();
  if (ask("debounces") > debounces) return "paused";
  return ask("openWork") > settled.openWork || changes.loads > loads ? "acted" : "done";
}
