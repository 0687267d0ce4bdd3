// Reports what the frame holds, and leaves nothing behind for the next page in the tab.

const MAX_TEXT_CHARS = 2_000_000;
const MAX_TITLE_CHARS = 1000;

/**
 * Everything that the frame loaded, from the browser's caches too.
 * @type {Set<string>}
 */
const loaded = new Set();
/** @param {PerformanceEntry[]} entries */
const noteLoaded = (entries) => entries.forEach((entry) => loaded.add(entry.name));
const loadWatcher = new PerformanceObserver((list) => noteLoaded(list.getEntries()));
loadWatcher.observe({ type: "resource" });

function clearStorage() {
  try {
    sessionStorage.clear();
    localStorage.clear();
  } catch {
    // A sandboxed frame has no storage.
  }
}

steps.finish = () => {
  ask("stop");
  clearStorage();
  noteLoaded(loadWatcher.takeRecords());
  return {
    title: document.title.slice(0, MAX_TITLE_CHARS),
    text: (document.body?.innerText ?? "").slice(0, MAX_TEXT_CHARS),
    links: allLinks(),
    forwards: allForwards(),
    triedToSubmit,
    loaded: [...loaded],
  };
};
