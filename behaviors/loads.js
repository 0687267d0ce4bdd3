// Notes everything that has finished loading, from the browser's caches too.

/** @type {string[]} */
const loaded = [];

/** @param {PerformanceEntry[]} entries */
function noteLoaded(entries) {
  for (const entry of entries) loaded.push(entry.name.split("#")[0]);
}

const loadWatcher = new PerformanceObserver((list) => noteLoaded(list.getEntries()));
loadWatcher.observe({ type: "resource" });

function countLoaded() {
  noteLoaded(loadWatcher.takeRecords());
  return loaded.length;
}

let reportedLoads = 0;

/** @returns {string[]} The addresses that have loaded since the last call. */
function takeLoaded() {
  return loaded.slice(reportedLoads, (reportedLoads = countLoaded()));
}
