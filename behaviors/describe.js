// Reports what the frame holds, and leaves nothing behind for the next page in the tab.

const MAX_TEXT_CHARS = 2_000_000;
const MAX_TITLE_CHARS = 1000;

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
  return {
    title: document.title.slice(0, MAX_TITLE_CHARS),
    text: (document.body?.innerText ?? "").slice(0, MAX_TEXT_CHARS),
    links: allLinks(),
    forwards: allForwards(),
    triedToSubmit,
    loaded: takeLoaded(),
  };
};
