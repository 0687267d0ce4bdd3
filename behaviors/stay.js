// Keeps the page in its tab. Where it wanted to go is reported, so that the
// crawl's rules decide on that address before anything is requested from it.

/** @type {Set<string>} */
const forwards = new Set();
/**
 * Where the page made for as it loaded, or right after its consent dialog.
 * @type {string | undefined}
 */
let earlyDestination;
let triedToSubmit = false;
let isProbing = false;
let navigations = 0;
/** What the control that was pressed last says. */
let pressedLabel = "";
/** Whether a press made the page's router show another route. */
let hasLeftRoute = false;

navigation.addEventListener("navigate", (event) => {
  const { url, sameDocument } = event.destination;
  if (isExploring && !event.formData) {
    const withoutAnchor = (/** @type {string} */ address) => address.replace(/#(?![/!].).*/, "");
    if (withoutAnchor(url) !== withoutAnchor(location.href)) {
      navigations++;
      addLink(url, "click", () => pressedLabel);
      hasLeftRoute ||= sameDocument && event.navigationType === "push";
    }
    if (!sameDocument || isProbing) event.preventDefault();
  } else if (!sameDocument && (self === top || hasPressed)) {
    event.preventDefault();
    if (event.formData) triedToSubmit ||= !isExploring;
    else if (self === top) forwards.add(url);
    // A gate acts within moments. What leaves later, or reloads now and then, is a page in its own right.
    if (forwards.has(url) && (consentGiven || ask("lead") < 1000)) earlyDestination = url;
  }
});

/** What the page's `<meta http-equiv=refresh>` says, and the base that it is read against. */
function metaRefresh() {
  const content = document.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content");
  return self === top && content ? [content, document.baseURI] : undefined;
}
