/** Picks each year in a drop-down list, and queues the page that belongs to it. */
class ArchiveYears {
  static isMatch() {
    return document.querySelector("select#year") !== null;
  }

  /** @param {{Lib: any, log: (message: string) => void}} ctx */
  async run(ctx) {
    const list = /** @type {HTMLSelectElement} */ (document.querySelector("select#year"));
    for (const { value } of list.options) {
      list.value = value;
      list.dispatchEvent(new Event("change", { bubbles: true }));
      await ctx.Lib.waitForNetworkIdle();
      await ctx.Lib.addLink(`?year=${value}`);
      ctx.log(`showed ${value}`);
    }
  }
}
