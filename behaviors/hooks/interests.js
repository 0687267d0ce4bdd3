// Notices what the page pays attention to, so that it is spared the rest: input, scrolling and web storage.

const INPUT_EVENTS = [
  "mousemove",
  "mouseover",
  "pointermove",
  "keydown",
  "touchstart",
  "wheel",
  "mousewheel",
];

const interests = { input: false, scroll: false, sight: false, storage: false };

/** @type {Record<string, keyof typeof interests>} */
const interestIn = Object.assign(Object.create(null), { scroll: "scroll", scrollend: "scroll" });
for (const type of INPUT_EVENTS) interestIn[type] = "input";

/**
 * Counts any use of a property's getter or setter as an interest.
 * @param {object} owner
 * @param {string} name
 * @param {"get" | "set"} access
 * @param {keyof typeof interests} interest
 */
function watchAccess(owner, name, access, interest) {
  const descriptor = Object.getOwnPropertyDescriptor(owner, name);
  wrap(
    descriptor,
    access,
    (original, self, args) => ((interests[interest] = true), apply(original, self, args)),
  );
  if (descriptor) Object.defineProperty(owner, name, descriptor);
}

if (!isWorker) {
  wrap(EventTarget.prototype, "addEventListener", (original, self, args) => {
    if (typeof args[0] === "string" && args[0] in interestIn) interests[interestIn[args[0]]] = true;
    return apply(original, self, args);
  });
  wrap(IntersectionObserver.prototype, "observe", (original, self, args) => {
    // One that wants most of an element in view cares where the stops are, as a scroll listener may.
    interests[self.thresholds[self.thresholds.length - 1] > 0.5 ? "scroll" : "sight"] = true;
    return apply(original, self, args);
  });
  watchAccess(HTMLElement.prototype, "onscroll", "set", "scroll");
  for (const name of ["localStorage", "sessionStorage"]) watchAccess(scope, name, "get", "storage");

  serve("isInterestedIn", (/** @type {keyof typeof interests} */ interest) => {
    for (const type in interestIn) {
      const handler = `on${type}`;
      if (
        interestIn[type] === interest &&
        (scope[handler] ?? scope.document[handler] ?? scope.document.body?.[handler])
      )
        return true;
    }
    // A page can also look at its scroll position from a timer that keeps coming back.
    return interests[interest] || (interest === "sight" && isTicking());
  });
}
