//! What marks a URL or a page as part of a trap: an endless calendar, a growing path, ever new session ids.

use std::sync::LazyLock;

use regex::Regex;

use url::{Position, Url};

use super::{pattern, stable_hash};

const MAX_TRAP_TEXT_BYTES: usize = 30_000;

/// What URLs that one template makes have in common: the path without its numbers and ids, and the parameters' names.
pub fn shape(url: &Url) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r";[^/]*|\([^/]*\)|[A-Za-z0-9]{20,}|[A-Fa-f]*[0-9][0-9A-Fa-f]*"));
    let mut names: Vec<_> = url.query_pairs().map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    let place = format!("{}#{}", url.path(), url.fragment().unwrap_or_default());
    format!(
        "{}{}?{}",
        &url[Position::BeforeHost..Position::AfterPort],
        VARIABLE.replace_all(&place, "*"),
        names.join("&")
    )
}

/// Whether the URL carries a session id under one of the usual names.
pub fn has_session_id(url: &Url) -> bool {
    static SESSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)[?&;](jsessionid|phpsessid|aspsessionid\w*|session_?id|sessid|sid|cftoken|oscsid|zenid)=[\w.-]{16,}|/\(S\(\w{16,}\)\)",
        )
    });
    SESSION.is_match(url.as_str())
}

/// Whether a segment keeps coming back, or the path has grown beyond any that people make.
pub fn has_runaway_path(url: &Url) -> bool {
    let segments: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let is_word = |segment: &str| !segment.bytes().all(|byte| byte.is_ascii_digit());
    let repeats = |segment: &&str| {
        is_word(segment) && segments.iter().filter(|other| *other == segment).count() >= 3
    };
    segments.len() > 12 || segments.iter().any(repeats)
}

/// The same for two texts that differ only in dates, times, and what their own `url` put there.
pub fn fingerprint(text: &str, url: &Url) -> i64 {
    static CALENDAR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?xi) ^( [0-5]?[0-9](st|nd|rd|th)? | (1[0-9]|2[0-9])[0-9][0-9] | [ap]m
            | (jan|ene|gen|f[eé][bv]|m[aä]r|maart|a[pvb]r|ma[iyg]|mei|ju[nli]|giu|lug|a[ugo][gsû]|ago|se[pt]|o[ckut]t|nov|d[eéi][czs]
               |mon|tue|wed|thu|fri|sat|sun)[[:alpha:]éû]{0,6} )$",
        )
    });

    // A page with this much to say is no empty month, and reading every word of it would cost as much as parsing it.
    if text.len() > MAX_TRAP_TEXT_BYTES {
        return stable_hash(text);
    }
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_own_id = |word: &str| word.len() >= 16 && url.as_str().contains(word);
    stable_hash(
        words.filter(|word| !is_own_id(word) && !CALENDAR.is_match(word)).collect::<String>(),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn empty_months_look_alike_and_one_with_an_event_does_not() {
        let of = |text| fingerprint(text, &"https://example.org/".parse().unwrap());
        assert_eq!(of("March 2031 Mon 1 2 30 31 No events"), of("Février 1987 Tue 1 28 No events"));
        assert_ne!(of("March 2031 No events"), of("March 2031 Concert"));
        assert_ne!(of("Rainfall 104"), of("Rainfall 217"));
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn numbers_and_values_do_not_change_a_shape(year in 1..9999u32, id in "[a-z0-9]{1,30}") {
            let of = |address: String| shape(&address.parse().unwrap());
            prop_assert_eq!(of(format!("https://a.org/on/{year}/?s={id}&v=1")), of("https://a.org/on/7/?v=2&s=".into()));
        }
    }
}
