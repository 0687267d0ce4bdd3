// Says whether the page is still at work, and moves its clock on when it is not.

/** Chromium draws no frames for a frame that is out of sight. */
let isOnScreen = !isWorker && self === top;
if (!isWorker && self !== top) {
  addEventListener("DOMContentLoaded", () => {
    const watcher = new IntersectionObserver((seen) => (isOnScreen = Boolean(seen.at(-1)?.isIntersecting)));
    if (document.documentElement) watcher.observe(document.documentElement);
  });
}

/** @type {(() => void) | undefined} */
let onIdle;
on("idle", () => onIdle?.());

/**
 * Waits until a frame is drawn and its observers have been told. False if none came.
 * @returns {Promise<boolean>}
 */
async function nextFrame() {
  // A frame's owner can hide it in ways that it cannot see, so there a missing frame means nothing.
  const isTop = !isWorker && self === top;
  const wasDrawn = isOnScreen && (await within(isTop ? SLICE_MS : SLICE_MS / 2, requestAnimationFrame));
  // The first of these is queued ahead of the observers' callbacks, and the second behind them.
  await new Promise((resolve) => startTimer(() => startTimer(resolve)));
  return wasDrawn || !isTop;
}

/** How many timers had run, and how much work was open, when the page was last looked at. */
let [timersSettled, workSettled] = [0, 0];

/** @returns {Promise<boolean>} Whether the page is still at work. */
steps.settle = async () => {
  if (isScriptless()) return false;
  if (ask("openWork")) await within(SLICE_MS / 4, (done) => (onIdle = done));
  const posted = ask("messagesPosted");
  timersSettled = ask("timersRun");
  const wasDrawn = await nextFrame();
  workSettled = ask("openWork");
  return !wasDrawn || workSettled > 0 || ask("messagesPosted") !== posted;
};

steps.forgive = () => {
  ask("forgive");
  workSettled = 0;
};

/** How much further the clock may jump. */
let allowance = 5000;

/** What another look costs of that, so that a fast timer cannot keep asking for one. */
const MISSED_TIMER_MS = 200;

/**
 * Runs the page's timers without waiting for them, until one starts something.
 * @param {number | null} renewal A new allowance, in ms.
 * @param {boolean} minding Whether new elements count as something.
 * @returns {Promise<number>} How far the clock jumped, in whole ms.
 */
steps.advance = async (renewal, minding) => {
  if (isScriptless()) return 0;
  allowance = renewal ?? allowance;
  const [sliceEnd, posted] = [realTime() + SLICE_MS, ask("messagesPosted")];
  let total = 0;
  while (realTime() < sliceEnd && ask("openWork") <= workSettled) {
    const before = isWorker ? undefined : { ...changes };
    const jump = ask("jump", allowance);
    if (!(jump > 0)) break;
    allowance -= jump;
    total += jump;
    await nextTask();
    if (minding && (ask("messagesPosted") !== posted || (before && changes.loads > before.loads))) break;
    // Styles that a timer switches on fetch their pictures only once they are computed.
    if (before && changes.styles > before.styles) document.documentElement?.getBoundingClientRect();
  }
  ask("rearm");
  // Timers run in real time too, and one may have started something since the last look.
  const isUnchanged = ask("timersRun") === timersSettled && ask("openWork") <= workSettled;
  if (total > 0 || allowance <= 0 || isUnchanged) return Math.ceil(total);
  allowance -= MISSED_TIMER_MS;
  return MISSED_TIMER_MS;
};
