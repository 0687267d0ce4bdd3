// Runs one custom behaviour in the page's own world, where such scripts expect to be.

/**
 * Starts a behaviour, and returns the function by which the crawler asks how it is doing.
 * @param {() => any} load Evaluates the user's file, and gives its class.
 */
function startBehavior(load) {
  /** @type {{links: string[], logs: string[], failure?: string, isDone?: boolean}} */
  const report = { links: [], logs: [] };
  const library = makeLibrary(report);
  /** @type {Record<string, any>} */
  const context = { state: {}, opts: {}, log: library.behaviorLog };

  /** @param {...any} given A message and a counter's name, with or without the context before them. */
  function getState(...given) {
    const [msg, counter] = typeof given[0] === "string" ? given : given.slice(1);
    if (counter) context.state[counter] = (context.state[counter] ?? 0) + 1;
    return { state: context.state, msg };
  }

  async function run() {
    const Behavior = load();
    if ((self !== top && !Behavior.runInIframe) || !(Behavior.isMatch?.() ?? true)) return;
    Object.assign(context, Behavior.init?.(), { getState, Lib: { ...library, getState } });
    Object.assign(self, {
      __bx_addLink: library.addLink,
      __bx_log: library.behaviorLog,
      __bx_fetch: library.doExternalFetch,
      __bx_addSet: library.addToExternalSet,
      __bx_netIdle: library.waitForNetworkIdle,
      __bx_contentCheckFailed: (/** @type {string} */ reason) =>
        library.assertContentValid(() => false, reason),
    });
    const behavior = new Behavior();
    await (behavior.onPageInit ? behavior : Behavior).onPageInit?.();
    await behavior.awaitPageLoad?.(context);
    for await (const step of (await behavior.run(context)) ?? []) {
      if (isStopped) return;
      if (step) library.behaviorLog(step);
    }
  }

  let isStopped = false;
  // In a task of its own, so that the crawler has this function even if the behaviour never yields.
  setTimeout(() =>
    run()
      .catch((error) => (report.failure = String(error)))
      .finally(() => ((report.isDone = true), wake())),
  );

  /** @param {boolean} stop */
  return async (stop) => {
    isStopped = stop;
    // The crawler lets the network go quiet between these calls.
    for (const resume of idleWaiters.splice(0)) resume();
    if (!report.isDone && !stop)
      await Promise.race([library.sleep(500), new Promise((resolve) => (wake = () => resolve(0)))]);
    return { ...report, links: report.links.splice(0), logs: report.logs.splice(0) };
  };
}
