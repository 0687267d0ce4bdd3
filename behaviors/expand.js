// Opens what is folded away: details, tabs, accordions, slides and "load more".

const LOADS_MORE = lazyPattern(
  [
    "^(load|show|view|see|display|get)( \\d+)? (more|all|older|next|previous)\\b",
    "^(more|older|next \\d+)( (results|posts|articles|stories|comments|replies|items|products|news|photos|videos))?$",
    "^(mehr|weitere|ältere|alle)( \\p{L}+)? (laden|anzeigen|zeigen|ansehen)$|^mehr$",
    "^(voir|afficher|charger|en voir) (plus|davantage|la suite|tout)|^plus d['’e]",
    "^(ver|cargar|mostrar|carregar|veja) (más|mais|todo)|^(carica|mostra|vedi) (altr|di più|tutt)",
    "^(toon|laad|bekijk) meer|^meer( \\p{L}+)? (laden|tonen|weergeven)|^(visa|ladda) (mer|fler)|^(vis|last|indlæs) (mer|flere)",
    "^(näytä|lataa) lisää|^(pokaż|załaduj|wczytaj|zobacz) więcej|^(načíst|zobrazit|načítať) (další|více|viac)",
    "^(mutass |több ).*(többet|betöltése)|^(încarcă|vezi|arată) mai mult|^daha fazla|^(muat|lihat|tampilkan) lebih|^(xem|tải) thêm",
    "^(показать|загрузить) (ещё|еще|больше)|^(показати|завантажити) (ще|більше)|περισσότερ",
    "もっと見る|もっと読み込む|さらに(表示|読み込む)|(加载|查看|显示|載入|顯示)更多|더 ?보기|(تحميل|عرض) المزيد|(טען|הצג) עוד|और (देखें|लोड)|เพิ่มเติม",
  ].join("|"),
  "u",
);

const MORE_CANDIDATES = `${BUTTONS}, [class*=more i], [id*=more i]`;
const NAMED_LOAD_MORE =
  "[class*=load-more i], [class*=loadmore i], [class*=load_more i], [id*=load-more i], [id*=loadmore i]";
const FOLDED = `[role=tab]:not([aria-selected=true]), [aria-expanded=false]:not([role=combobox], input, select),
  :is([data-toggle], [data-bs-toggle]):is([data-toggle=tab], [data-bs-toggle=tab], [data-toggle=pill], [data-bs-toggle=pill], .collapsed)`;
const NEXT_SLIDE = `.swiper-button-next, .slick-next, .owl-next, .splide__arrow--next, .flickity-button.next, .glide__arrow--right,
  .carousel-control-next, [aria-label*="next slide" i], [aria-label*="next image" i], [aria-label*="next photo" i]`;

const MAX_SLIDES = 60;
/** A page may answer slowly, or a slide may have nothing to load, so one idle press proves nothing. */
const MAX_IDLE_PRESSES = { more: 2, slide: 4 };
const MAX_FOLDS = 300;

/** @type {WeakSet<Element>} */
const unfolded = new WeakSet();
let foldsOpened = 0;
let isGuarded = false;

/**
 * For each kind of repeated control: how often it was pressed, how often in vain, and the page's size then.
 * Pages often replace such a control, so it is known by its words or else its element.
 * @type {Map<string | Element, {presses: number, idle: number, mark: number}>}
 */
const repeats = new Map();

/** Grows when a press brought something. */
function progressMark() {
  return (
    new Set(loaded.map((address) => address.replace(/[?&](_|t|r|ts|cb)=[\d.]+/g, ""))).size +
    document.getElementsByTagName("*").length
  );
}

/**
 * @param {string | Element} key
 * @param {number} maxIdle
 * @param {number} maxPresses
 */
function isWorthRepeating(key, maxIdle, maxPresses) {
  const record = repeats.get(key) ?? { presses: 0, idle: 0, mark: -1 };
  repeats.set(key, record);
  if (record.idle >= maxIdle || record.presses >= maxPresses) return false;
  const mark = progressMark();
  record.idle = mark > record.mark ? 0 : record.idle + 1;
  record.mark = Math.max(mark, record.mark);
  record.presses++;
  return record.idle < maxIdle;
}

/** @param {Element} control */
function leadsElsewhere(control) {
  return /^(?!#(?![/!].)|javascript:|$)/i.test(control.closest("a[href]")?.getAttribute("href") ?? "");
}

/** @param {Element} control */
function loadsMore(control) {
  if (control.childElementCount > 4 || control.querySelector(BUTTONS) || control.ariaExpanded === "true")
    return false;
  const label = labelOf(control);
  // A real link that says "see all" is just a link.
  if (leadsElsewhere(control)) return control.matches(NAMED_LOAD_MORE) || /^load more/.test(label);
  return label.length < 60 && (LOADS_MORE.test(label) || control.matches(NAMED_LOAD_MORE));
}

/**
 * The controls to press, in turn. Each is judged only when its turn comes.
 * @returns {Generator<Element | "unsafe">}
 */
function* folds() {
  const isUsable = (/** @type {Element} */ control) =>
    control.isConnected && isShown(control) && isHarmless(control);
  const more = everywhere(MORE_CANDIDATES).filter(loadsMore);
  for (const control of more.filter(isUsable)) {
    const isAlone = more.filter((other) => labelOf(other) === labelOf(control)).length === 1;
    if (isWorthRepeating(isAlone ? labelOf(control) : control, MAX_IDLE_PRESSES.more, Infinity))
      yield control;
  }
  for (const control of everywhere(NEXT_SLIDE).filter(isUsable)) {
    if (!leadsElsewhere(control) && isWorthRepeating(control, MAX_IDLE_PRESSES.slide, MAX_SLIDES))
      yield control;
  }
  for (const control of everywhere(FOLDED)) {
    if (unfolded.has(control) || foldsOpened >= MAX_FOLDS || leadsElsewhere(control) || !isUsable(control))
      continue;
    // Opening a menu can mark its messages as read, so a member's page loses the right to post first.
    if (OPTIONS.isLoggedIn && !isGuarded) {
      isGuarded = true;
      yield "unsafe";
    }
    unfolded.add(control);
    foldsOpened++;
    yield control;
  }
}

/** @returns {Promise<Deed>} */
async function expand() {
  const closed = everywhere("details:not([open])").filter((details) => !unfolded.has(details));
  for (const details of closed) {
    unfolded.add(details);
    // Details that share a name close each other.
    details.removeAttribute("name");
    details.setAttribute("open", "");
  }
  if (closed.length > 0) return "acted";

  const sliceEnd = realTime() + SLICE_MS;
  let hasActed = false;
  for (const control of folds()) {
    if (control === "unsafe") return control;
    beginExploring();
    control.scrollIntoView({ block: "nearest", behavior: "instant" });
    const deed = await pressAndWatch(control);
    hasActed = true;
    // A slide takes no further press until its transition is over.
    if (control.matches(NEXT_SLIDE)) return "paused";
    if (deed !== "done" || realTime() > sliceEnd) return deed === "paused" ? deed : "acted";
  }
  return hasActed ? "acted" : "done";
}
