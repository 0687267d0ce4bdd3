// The order in which the behaviours get their turn.

let stateWhenDone = "";

/** @returns {Promise<Deed>} What the first behaviour with something left to do did. */
steps.act = async () => {
  if (isScriptless()) return "done";
  const state = pageState();
  if (state === stateWhenDone) return "done";
  const clicking = OPTIONS.click ? [startPlayers, expand] : [];
  for (const behavior of [answerConsent, ...(OPTIONS.autoscroll ? [autoscroll] : []), ...clicking]) {
    const deed = await behavior();
    if (deed !== "done") return (changes.others++, deed);
  }
  stateWhenDone = state;
  return "done";
};

/** `wheel` if the page cannot be scrolled in the usual way, so that it may be waiting for more than one turn. */
steps.inputWanted = () => {
  if (!OPTIONS.autoscroll || !ask("isInterestedIn", "input")) return undefined;
  return (document.scrollingElement?.scrollHeight ?? 0) > innerHeight + 8 ? "nudge" : "wheel";
};

steps.rewind = () => {
  scrollTo({ top: 0, left: 0, behavior: "instant" });
  return document.scrollingElement?.scrollHeight ?? innerHeight;
};
