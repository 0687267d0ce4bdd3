// The behaviours run in an isolated world of every frame, out of reach of the
// page's CSP and of its changes to built-ins. The crawler calls their `steps`.
// A worker has one world, so there this file runs before the hooks.

/** @type {Record<string, (...args: any[]) => unknown>} */
const steps = {};
Object.defineProperty(globalThis, CHANNEL, { value: steps });

const { setTimeout: startTimer, clearTimeout: stopTimer } = globalThis;
const tasks = /** @type {any} */ (globalThis).scheduler;
const postTask = tasks.postTask.bind(tasks);
const realTime = performance.now.bind(performance);

/** How long a step works before it reports back, so that silence means a hang. */
const SLICE_MS = 1000;

/** @type {any} */
let lastAnswer;
on("answer", (event) => (lastAnswer = detailOf(event)));

/**
 * Asks the hooks, which answer at once.
 * @param {string} name
 * @param {number | string} [argument]
 * @returns {any}
 */
function ask(name, argument) {
  lastAnswer = undefined;
  tell(name, argument);
  return lastAnswer;
}

/** A sandbox can forbid scripts. Then ours get no timers or events either, and must never wait. */
function isScriptless() {
  return !isWorker && matchMedia("(scripting: none)").matches;
}

/**
 * Resolves to true when `subscribe`'s callback is called, or to false after `limit` ms.
 * @param {number} limit
 * @param {(done: () => void) => void} subscribe
 * @returns {Promise<boolean>}
 */
function within(limit, subscribe) {
  return new Promise((resolve) => {
    const timer = startTimer(resolve, limit, false);
    subscribe(() => {
      stopTimer(timer);
      resolve(true);
    });
  });
}

/**
 * Lets the page's pending tasks run. Unlike a timer this has no minimum delay, and unlike a message it stays in the thread.
 * @returns {Promise<void>}
 */
function nextTask() {
  return postTask(() => {});
}
