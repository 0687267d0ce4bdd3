// How the hooks in the page's world and the behaviours in the isolated one talk.
// Both worlds load this file. Events on `performance` reach across, and
// `document.open()` does not clear their listeners.

const { apply } = Reflect;
const { addEventListener: listen, dispatchEvent: dispatch } = EventTarget.prototype;
const Message = CustomEvent;
const bus = performance;
const isWorker = typeof document === "undefined";

/**
 * A built-in getter, taken before the page can replace it.
 * @param {object} prototype
 * @param {string} name
 * @returns {(owner: object) => any}
 */
function builtInGetter(prototype, name) {
  const get = /** @type {Function} */ (Object.getOwnPropertyDescriptor(prototype, name)?.get);
  return (owner) => apply(get, owner, []);
}

const detailOf = builtInGetter(Message.prototype, "detail");

/**
 * @param {string} name
 * @param {(event: Event) => void} handler
 */
function on(name, handler) {
  apply(listen, bus, [CHANNEL + name, handler]);
}

/**
 * @param {string} name
 * @param {number | string | boolean | void} [detail]
 */
function tell(name, detail) {
  apply(dispatch, bus, [new Message(CHANNEL + name, { detail })]);
}
