// Starts the players that name their media only once they play, and reports each such player.
// Media with an address of its own is fetched whole by the crawler, and need not be played.

const PLAY_BUTTONS = `lite-youtube, lite-vimeo, [data-plyr=play], .lty-playbtn, .vjs-big-play-button, .plyr__control--overlaid, .jw-icon-display,
  .mejs__overlay-button, .ytp-large-play-button, .shaka-play-button, .rll-youtube-player [data-id]`;
const SAYS_PLAY =
  /^(play|watch|listen|abspielen|lire|lecture|reproducir|riproduci|afspelen|再生|播放|재생)( (the )?(video|audio|vidéo|episode|now)\b.*)?$/u;
const PLAYER_ADDRESS =
  /youtube(-nocookie)?\.com\/embed|player\.vimeo\.com|dailymotion\.com\/(embed|player)|w\.soundcloud\.com\/player|wistia\.\w+\/embed|players\.brightcove\.net|\/videos\/embed\//;
const MAX_PLAYERS = 30;

/** @type {WeakSet<Element>} */
const started = new WeakSet();
let playersStarted = 0;

const allMedia = () => /** @type {HTMLMediaElement[]} */ (everywhere("video, audio"));

/** @param {HTMLMediaElement} media */
function namesItsMedia(media) {
  return /^(https?|data):/.test(media.currentSrc || media.src || (media.querySelector("source")?.src ?? ""));
}

/** @returns {Promise<Deed>} */
async function startPlayers() {
  const buttons = everywhere(`${PLAY_BUTTONS}, ${BUTTONS}`).filter(
    (control) => control.matches(PLAY_BUTTONS) || SAYS_PLAY.test(labelOf(control)),
  );
  const usable = buttons.filter((control) => isShown(control) && isHarmless(control));
  const next = [...usable, ...allMedia().filter((media) => !namesItsMedia(media))].find(
    (element) => !started.has(element),
  );
  if (!next || playersStarted >= MAX_PLAYERS) return "done";
  started.add(next);
  playersStarted++;
  beginExploring();
  // A page may have one player and many tracks.
  noteNamed(document);
  if (next instanceof HTMLMediaElement) next.play().catch(() => {});
  else press(next);
  return "paused";
}

/** @returns {string[]} The address of each player here whose media the markup does not name. */
function players() {
  const isPlayer = (/** @type {HTMLMediaElement} */ media) =>
    !namesItsMedia(media) &&
    !media.srcObject &&
    (media.currentSrc.startsWith("blob:") || media.clientWidth >= 200);
  const embedded = /** @type {HTMLIFrameElement[]} */ (everywhere("iframe[src]")).map((frame) => frame.src);
  return [
    ...(allMedia().some(isPlayer) ? [location.href] : []),
    ...embedded.filter((address) => PLAYER_ADDRESS.test(address)),
  ];
}
