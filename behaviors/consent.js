// Answers consent dialogs, and opens the embeds that wait for consent of their own.

/** The buttons of widespread consent tools, which need no reading. */
const CONSENT_BUTTONS = {
  accept: `#onetrust-accept-btn-handler, #CybotCookiebotDialogBodyLevelButtonLevelOptinAllowAll,
    #CybotCookiebotDialogBodyButtonAccept, #didomi-notice-agree-button, [data-testid=uc-accept-all-button],
    .uc-accept-button, .sp_choice_type_11, #truste-consent-button, .cmplz-accept, .cky-btn-accept, .fc-cta-consent,
    .iubenda-cs-accept-btn, .cmpboxbtnyes, #tarteaucitronPersonalize2, .cm__btn[data-role=all], .cc-allow,
    .cm-btn-accept-all, .cm-btn-success, a[data-cookie-accept-all], [data-action-type=accept], #rcc-confirm-button, .brlbs-btn-accept-all, .qc-cmp2-summary-buttons [mode=primary]`,
  reject: `#onetrust-reject-all-handler, #CybotCookiebotDialogBodyButtonDecline, #didomi-notice-disagree-button,
    [data-testid=uc-deny-all-button], .uc-deny-button, .sp_choice_type_13, #truste-consent-required, .cmplz-deny,
    .cky-btn-reject, .fc-cta-do-not-consent, .iubenda-cs-reject-btn, .cmpboxbtnno, #tarteaucitronAllDenied2,
    .cm__btn[data-role=necessary], .cc-deny, .cn-decline, a[data-cookie-refuse], #disagree-btn, #rcc-decline-button, .brlbs-btn-accept-only-essential`,
};

const REFUSES = lazyPattern(
  "reject|decline|deny|refus|disagree|\\bnot\\b|without|\\bonly\\b|necessary|essential|ablehnen|\\bnur\\b|notwendig|\\bsans\\b" +
    "|rechaz|\\bsolo\\b|rifiut|\\bsenza\\b|weiger|alleen|rejeit|recusar|odrzu|avvis|afvis|hylkää|odmít|reddet|отклон|拒否|拒绝|거부",
  "u",
);
const AGREES = lazyPattern(
  "accept|agree|allow|^(i )?consent$|got it|understand|^ok(ay)?$|^yes\\b|akzeptier|zustimm|stimme zu|einverstanden|annehmen" +
    "|erlauben|zulassen|autoriser|d['’]accord|acept|permitir|accett|acconsent|akkoord|toestaan|aceit|concordo|akcept|zgadzam|godkänn" +
    "|godta|tillad|hyväksy|přijm|souhlas|elfogad|kabul|αποδοχ|приня|соглас|прийня|同意|接受|承諾|許可|동의|수락|موافق|قبول|מאשר|स्वीकार",
  "u",
);
const ABOUT_CONSENT =
  /cookie|consent|gdpr|privacy|datenschutz|einwillig|confidentialité|traceurs|privacidad|ciastecz|eväste|çerez|куки|クッキー|쿠키|ملفات تعريف|עוגיות/iu;

const ABOUT_TERMS =
  /\bterms\b|contract|conditions|bedingungen|\bagb\b|términos|condizioni|voorwaarden|規約|条款/iu;

const OPENS_EMBED = lazyPattern(
  "^(always |accept (and|&) |click to )?(load|show|allow|unblock|enable|activate|display) (this |the |all )?(external |embedded |third party )?" +
    "(\\w+ )?(videos?|maps?|content|embeds?|media|post|tweet)$|^(externe[n]? )?(inhalte?|video|karte|medien) (laden|anzeigen|entsperren|aktivieren)$" +
    "|^(charger|afficher|autoriser) (la vidéo|la carte|le contenu)|^(cargar|mostrar) (el )?(vídeo|video|mapa|contenido)|^carica (il )?(video|contenuto)",
  "u",
);
const EMBED_BUTTONS =
  ".c-l-b, .tarteaucitronAllow[id^=Eng], ._brlbs-btn, .cmplz-accept-service, .brlbs-cmpnt-cb-btn";

/** @type {"accepted" | "rejected" | undefined} */
let consentGiven;
/** @type {WeakSet<Element>} */
const answered = new WeakSet();

/**
 * "Accept" also stands under contracts and invitations, so the box around it must be about cookies, and small.
 * @param {Element} control
 */
function isInConsentBox(control) {
  const MAX_DIALOG_CHARS = 6000;
  /** @type {Element | null | undefined} */
  let box = control;
  for (
    ;
    box && box !== document.documentElement;
    box = box.parentElement ?? /** @type {ShadowRoot} */ (box.getRootNode()).host
  ) {
    if (box === document.body && self === top) return false;
    if (/cookie|consent|gdpr|\bcmp/i.test(`${box.id} ${box.getAttribute("class")} ${box.ariaLabel}`))
      return true;
    const text = box.textContent ?? "";
    const floats =
      self !== top ||
      box.matches("dialog, [role$=dialog], [aria-modal]") ||
      /fixed|sticky/.test(getComputedStyle(box).position);
    if (floats && text.length < MAX_DIALOG_CHARS && ABOUT_CONSENT.test(text))
      return /cookie/i.test(text) || !ABOUT_TERMS.test(text);
  }
  return false;
}

/** @param {"accept" | "reject"} choice */
function findConsentButton(choice) {
  const isUsable = (/** @type {Element} */ control) =>
    !answered.has(control) && isShown(control) && isHarmless(control);
  const fits = (/** @type {string} */ label) =>
    label.length < 60 &&
    (choice === "reject" ? REFUSES.test(label) : AGREES.test(label) && !REFUSES.test(label));
  const byWords = () =>
    everywhere(BUTTONS).filter(
      (control) => fits(labelOf(control)) && isUsable(control) && isInConsentBox(control),
    );
  const saysAll = (/** @type {Element} */ control) =>
    Number(/\b(all\w*|tou\w+|tod\w+|tutt\w)\b/.test(labelOf(control)));
  return (
    everywhere(CONSENT_BUTTONS[choice]).find(isUsable) ??
    byWords().sort((one, other) => saysAll(other) - saysAll(one))[0]
  );
}

/** @returns {Promise<Deed>} */
async function answerConsent() {
  if (OPTIONS.consent === "ignore") return "done";
  const button = consentGiven ? undefined : findConsentButton(OPTIONS.consent);
  if (button) {
    consentGiven = OPTIONS.consent === "accept" ? "accepted" : "rejected";
    answered.add(button);
    press(button);
    return "paused";
  }
  if (OPTIONS.consent !== "accept") return "done";
  const opensEmbed = (/** @type {Element} */ control) =>
    control.matches(EMBED_BUTTONS) || OPENS_EMBED.test(labelOf(control));
  const embeds = everywhere(`${BUTTONS}, ${EMBED_BUTTONS}`).filter(
    (control) => !answered.has(control) && opensEmbed(control),
  );
  const usable = embeds.filter((control) => isShown(control) && isHarmless(control));
  for (const control of usable) {
    answered.add(control);
    press(control);
  }
  return usable.length > 0 ? "paused" : "done";
}
