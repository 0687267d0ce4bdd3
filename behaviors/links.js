// Collects every link that ever existed in the frame.

const LINK_SELECTOR = "a[*|href], area[href]";

/**
 * Each address, with the link's `type` attribute.
 * @type {Map<string, string>}
 */
const links = new Map();

/**
 * The address as the browser would request it, which depends on the document's base and encoding.
 * @param {string} target
 */
function absolute(target) {
  const anchor = /** @type {HTMLAnchorElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "a")
  );
  anchor.href = target;
  return anchor.href;
}

/**
 * @param {Element} element
 * @param {string | null} target
 */
function noteLink(element, target = element.getAttribute("href") ?? element.getAttribute("xlink:href")) {
  // A template's placeholder leads nowhere until its framework fills it in.
  if (target === null || /\{\{.*\}\}|\$\{.*\}/.test(target)) return;
  const isCurrent = element instanceof HTMLAnchorElement && target === element.getAttribute("href");
  const address = isCurrent ? element.href : absolute(target);
  links.set(address, element.getAttribute("type") || links.get(address) || "");
}

changeListeners.push(({ target, attributeName, oldValue, removedNodes }) => {
  if (attributeName === "href" && target instanceof Element && target.matches(LINK_SELECTOR)) {
    noteLink(target, oldValue);
  }
  for (const node of removedNodes) {
    if (!(node instanceof Element)) continue;
    if (node.matches(LINK_SELECTOR)) noteLink(node);
    for (const element of node.querySelectorAll(LINK_SELECTOR)) noteLink(element);
  }
});

/** @returns {[string, string][]} */
function allLinks() {
  for (const element of everywhere(LINK_SELECTOR)) noteLink(element);
  return [...links];
}
