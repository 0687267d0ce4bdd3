// Notices whether the page is waiting for a visitor to move, as script delayers and slide-by-wheel sites do.

const INPUT_EVENTS = [
  "mousemove",
  "mouseover",
  "pointermove",
  "keydown",
  "touchstart",
  "wheel",
  "mousewheel",
];

/** @type {Record<string, boolean>} */
const isInput = Object.create(null);
for (const type of INPUT_EVENTS) isInput[type] = true;
let wantsInput = false;

if (!isWorker) {
  wrap(EventTarget.prototype, "addEventListener", (original, self, args) => {
    if (typeof args[0] === "string" && isInput[args[0]]) wantsInput = true;
    return apply(original, self, args);
  });
  serve("wantsInput", () => {
    for (let i = 0; i < INPUT_EVENTS.length; i++) {
      const handler = `on${INPUT_EVENTS[i]}`;
      wantsInput ||= Boolean(scope[handler] ?? scope.document[handler] ?? scope.document.body?.[handler]);
    }
    return wantsInput;
  });
}
