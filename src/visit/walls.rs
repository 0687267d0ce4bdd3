//! Recognises bot walls, so that they are reported instead of passing for the site.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::ResponseHead;

/// A page with more text than this has content, even if it speaks of robots.
const MAX_WALL_CHARS: usize = 1200;

/// The sign that this page is a challenge or a block, if there is one.
pub(super) fn sign_of_wall(head: &ResponseHead, title: &str, text: &str) -> Option<String> {
    // A form's captcha says these too, so on a page with status 200 they count only as its opening words.
    static PLEAS: LazyLock<Regex> = LazyLock::new(|| {
        let plea = r"(please )?(verify|verifying|confirm|prove)( that)? you('re| are) (a )?(human|not a (ro)?bot)|are you a (robot|human)\?";
        Regex::new(&format!("(?i){plea}")).expect("a valid pattern")
    });
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            r"checking (your browser|if the site connection is secure)",
            r"making sure you're not a bot|press (&|and) hold to confirm",
            r"enable javascript and cookies to continue|please enable js and disable any ad blocker",
            r"attention required! \| cloudflare|sorry, you have been blocked|ddos-guard",
            r"pardon our interruption|incapsula incident id|unusual traffic from your computer",
            r"access denied.*reference #[0-9a-f.]+|the requested url was rejected\. please consult",
        ];
        Regex::new(&format!("(?is){}", phrases.join("|"))).expect("a valid pattern")
    });
    let declared = ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"]
        .into_iter()
        .find(|name| head.headers.get(name).is_some());
    let words = || {
        let short = (text.len() <= MAX_WALL_CHARS).then(|| format!("{title} {text}"))?;
        let plea = |part| PLEAS.find(part).filter(|found| found.start() == 0 || head.status != 200);
        Some(format!("it says \"{}\"", WORDS.find(&short).or(plea(title)).or(plea(text))?.as_str()))
    };
    declared.map(|name| format!("it has the header {name}")).or_else(words)
}
