// Finds elements through shadow roots, and watches the document change.

/** @type {Set<Document | ShadowRoot>} */
const roots = new Set([document]);

/** The commonest elements cannot have a shadow root. */
const SHADOW_HOSTS = ":not(a, li, td, tr, code, em, strong, b, i, img, dt, dd, br, pre *, svg *)";

/** How often the page has changed in a way that may load something, in one that restyles it, and otherwise. */
const changes = { loads: 0, styles: 0, others: 0 };

/** @type {((record: MutationRecord) => void)[]} */
const changeListeners = [];

/** @type {((removed: Element) => void)[]} */
const removalListeners = [];

const changeWatcher = new MutationObserver((records) => {
  for (const record of records) {
    const isRestyle = record.attributeName === "class" || record.attributeName === "style";
    changes.others++;
    if (isRestyle) changes.styles++;
    else if (record.attributeName || [...record.addedNodes].some((node) => node instanceof Element))
      changes.loads++;
    for (const listener of changeListeners) listener(record);
    for (const node of record.removedNodes)
      if (node instanceof Element) removalListeners.forEach((listener) => listener(node));
  }
});

/** @param {Document | ShadowRoot} root */
function watch(root) {
  roots.add(root);
  const attributeFilter = ["href", "src", "srcset", "class", "style"];
  changeWatcher.observe(root, { subtree: true, childList: true, attributeFilter, attributeOldValue: true });
}

// Real input, a custom behaviour or another frame can change the page in ways that no observer reports.
steps.stir = () => void changes.others++;
addEventListener("message", steps.stir, true);

on("shadowRoot", (event) =>
  watch(/** @type {ShadowRoot} */ (/** @type {FocusEvent} */ (event).relatedTarget)),
);
// Watching the parser at work would cost a record for every node. Deferred scripts run after this.
document.addEventListener("readystatechange", () => (watch(document), findDeclaredRoots()), { once: true });

/**
 * The matching elements of the document and of every known shadow root.
 * @param {string} selector
 * @returns {Element[]}
 */
function everywhere(selector) {
  return [...roots].flatMap((root) => [...root.querySelectorAll(selector)]);
}

/** Finds the open shadow roots that markup declared, which no hook has seen. */
function findDeclaredRoots() {
  for (const root of roots) {
    for (const { shadowRoot } of root.querySelectorAll(SHADOW_HOSTS)) {
      if (shadowRoot && !roots.has(shadowRoot)) watch(shadowRoot);
    }
  }
}
