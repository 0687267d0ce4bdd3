// The helpers that a custom behaviour finds in `ctx.Lib`. They run in the page's own world.

/** @param {{links: string[], logs: string[], failure?: string}} report Where their results go. */
function makeLibrary(report) {
  const waitUnit = 200;
  /** @type {Set<string>} */
  const seen = new Set();
  /** @param {number} ms */
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  /** @type {(test: () => unknown, interval?: number) => Promise<void>} */
  const waitUntil = async (test, interval = waitUnit) => {
    while (!(await test())) await sleep(interval);
  };

  /** @type {(path: string, root?: Node) => Generator<Node>} */
  const xpathNodes = function* (path, root) {
    const found = document.evaluate(path, root ?? document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    for (let i = 0; i < found.snapshotLength; i++) yield /** @type {Node} */ (found.snapshotItem(i));
  };
  /** @type {(path: string, root?: Node) => Node | null} */
  const xpathNode = (path, root) => xpathNodes(path, root).next().value ?? null;

  /**
   * Walks from `first` along `next`, waiting up to `patience` ms at the end for more to appear.
   * @type {(first: any, next: (node: any) => any, interval: number, patience: number) => AsyncGenerator<any>}
   */
  const follow = async function* (first, next, interval, patience) {
    for (let node = first; node; node = next(node)) {
      yield node;
      const deadline = Date.now() + patience;
      await waitUntil(() => next(node) || Date.now() > deadline, interval);
    }
  };

  /** @type {(element: Element, options?: ScrollIntoViewOptions) => void} */
  const scrollIntoView = (element, options) =>
    element.scrollIntoView({ block: "center", ...options, behavior: "instant" });

  /** Remembers the address, so that a behaviour can go back after `act` has changed it. */
  class HistoryState {
    /** @param {() => void} act */
    constructor(act) {
      this.address = location.href;
      act();
    }
    get changed() {
      return location.href !== this.address;
    }
    /** @param {string} [backButton] An XPath to press instead of going back. */
    async goBack(backButton) {
      if (!this.changed) return;
      const button = backButton && xpathNode(backButton);
      if (button instanceof HTMLElement) button.click();
      else history.back();
      await waitUntil(() => !this.changed);
    }
  }

  /** Finds a list item again after the page has rebuilt the list. */
  class RestoreState {
    /** @param {string} keyPath @param {Node} item */
    constructor(keyPath, item) {
      this.key = library.xpathString(keyPath, item);
    }
    /** @param {string} listPath @param {string} itemPath In which `$1` stands for the key. */
    async restore(listPath, itemPath) {
      await waitUntil(() => xpathNode(listPath));
      return xpathNode(itemPath.replace("$1", this.key), xpathNode(listPath) ?? undefined);
    }
  }

  const library = {
    waitUnit,
    sleep,
    waitUntil,
    xpathNode,
    xpathNodes,
    scrollIntoView,
    HistoryState,
    RestoreState,
    /** @type {(path: string, root?: Node) => string} */
    xpathString: (path, root) =>
      document.evaluate(path, root ?? document, null, XPathResult.STRING_TYPE).stringValue,
    /** @type {(path: string, root?: Node, old?: Node, patience?: number, interval?: number) => Promise<Node | null>} */
    async waitUntilNode(path, root, old, patience = 1000, interval = waitUnit) {
      const deadline = Date.now() + patience;
      await waitUntil(() => ![null, old].includes(xpathNode(path, root)) || Date.now() > deadline, interval);
      return xpathNode(path, root);
    },
    /** @type {(root: Element, interval?: number, patience?: number) => AsyncGenerator<Element>} */
    iterChildElem: (root, interval = waitUnit, patience = 0) =>
      follow(root.firstElementChild, (child) => child.nextElementSibling, interval, patience),
    /** @type {(path: string, root: Node, interval?: number, patience?: number) => AsyncGenerator<Node>} */
    iterChildMatches: (path, root, interval = waitUnit, patience = 5000) =>
      follow(
        xpathNode(`.//${path}`, root),
        (node) => xpathNode(`./following-sibling::${path}`, node),
        interval,
        patience,
      ),
    /** @param {Element} element */
    isInViewport(element) {
      const { top, left, bottom, right } = element.getBoundingClientRect();
      return top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
    },
    /** @type {(element: Element, offset?: number) => void} */
    scrollToOffset: (element, offset = 0) =>
      scrollBy({ top: element.getBoundingClientRect().top - offset, behavior: "instant" }),
    /** @type {(element: HTMLElement, pause?: number, options?: ScrollIntoViewOptions) => Promise<void>} */
    async scrollAndClick(element, pause = 500, options) {
      scrollIntoView(element, options);
      await sleep(pause);
      element.click();
    },
    awaitLoad: () => waitUntil(() => document.readyState === "complete"),
    waitForNetworkIdle: () => new Promise((resolve) => (idleWaiters.push(resolve), wake())),
    /** @param {string | URL} address */
    addLink: async (address) => void report.links.push(new URL(address, document.baseURI).href),
    /** @param {string} address */
    doExternalFetch: (address) =>
      fetch(address, { mode: "no-cors", credentials: "include" }).then(
        () => true,
        () => false,
      ),
    /** @param {string} key */
    addToExternalSet: async (key) => !seen.has(key) && Boolean(seen.add(key)),
    /** @param {unknown} message */
    behaviorLog: async (message) =>
      void report.logs.push(typeof message === "string" ? message : JSON.stringify(message)),
    /** @type {(isValid: () => unknown, reason?: string) => void} */
    assertContentValid(isValid, reason = "invalid") {
      if (!isValid()) report.failure = `its content check failed: ${reason}`;
    },
  };
  return library;
}

/** @type {((value?: unknown) => void)[]} */
const idleWaiters = [];
/** Lets the crawler know at once that there is something to report. */
let wake = () => {};
