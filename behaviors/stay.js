// Keeps the page in its tab. Where it wanted to go is reported, so that the
// crawl's rules decide on that address before anything is requested from it.

/** @type {Set<string>} */
const forwards = new Set();
let triedToSubmit = false;

if (self === top) {
  navigation.addEventListener("navigate", (event) => {
    if (event.destination.sameDocument) return;
    event.preventDefault();
    if (event.formData) triedToSubmit = true;
    else forwards.add(event.destination.url);
  });
}

/** @returns {string[]} Where the page has tried to go, or will once a refresh falls due. */
function allForwards() {
  const refresh = self === top ? document.querySelector("meta[http-equiv=refresh i]") : null;
  const target = /^\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?["']?([^"']+)/i.exec(
    refresh?.getAttribute("content") ?? "",
  );
  return [...forwards, ...(target ? [absolute(target[1])] : [])];
}

steps.destination = () => [...forwards].at(-1);
