// The hooks run in the page's own world, before its scripts. They only watch
// and keep time. They use nothing that the page could replace afterwards.

const NativeProxy = Proxy;
const { construct } = Reflect;
const scope = /** @type {any} */ (globalThis);

/**
 * Answers the behaviours' `ask(name)`.
 * @param {string} name
 * @param {(argument: any) => number | string | boolean | void} handler
 */
function serve(name, handler) {
  on(name, (event) => tell("answer", handler(detailOf(event))));
}

/**
 * Stands between the page and a built-in method, which still looks native. Missing ones are passed over.
 * @param {any} owner
 * @param {string} name
 * @param {(original: Function, self: any, args: any[]) => any} around
 */
function wrap(owner, name, around) {
  if (typeof owner?.[name] === "function") owner[name] = new NativeProxy(owner[name], { apply: around });
}
