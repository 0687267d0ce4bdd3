//! Browsertrix Crawler's seeds as copal's. Each of its scopes is a list of patterns for that seed alone.

use serde_json::{Map, Value, json};
use url::{Position, Url};

use super::given::{Given, items_of, refusal, text_of};
use crate::settings::Pattern;

/// A seed's keys, and the option that each takes its default from.
const KEYS: [(&str, &str); 7] = [
    ("scopeType", "scopeType"),
    ("include", "scopeIncludeRx"),
    ("exclude", "scopeExcludeRx"),
    ("allowHash", "allowHashUrls"),
    ("depth", "depth"),
    ("extraHops", "extraHops"),
    ("sitemap", "useSitemap"),
];

/// The patterns in `value`, marked as JavaScript's.
pub(super) fn patterns(value: &Value) -> Vec<String> {
    let sources = items_of(value).iter().map(text_of).filter(|source| !source.is_empty());
    sources.map(|source| format!("{}{source}", Pattern::SCRIPT_MARK)).collect()
}

/// Whether the options alone make every seed stand for itself and no more.
pub(super) fn is_plain_list(given: &Given) -> bool {
    let is_unset = |name| matches!(given.value(name), Value::Null | Value::Bool(false));
    given.value("scopeType") == "page"
        && given.amount("extraHops").is_none()
        && is_unset("useSitemap")
}

/// copal's seed for one of Browsertrix Crawler's, and its `auth` setting if it has a login.
pub(super) fn translate(seed: &Value, given: &Given) -> Result<(Value, Option<String>), String> {
    let mut own =
        seed.as_object().cloned().unwrap_or_else(|| Map::from_iter([("url".into(), seed.clone())]));
    if let Some(key) = own.keys().find(|key| {
        !["url", "auth"].contains(&key.as_str()) && KEYS.iter().all(|known| known.0 != *key)
    }) {
        return Err(refusal(key, "a seed has no such key"));
    }
    for (key, option) in KEYS {
        own.entry(key).or_insert_with(|| given.value(option).clone());
    }
    let own = Value::from(own);
    let url = text_of(&own["url"])
        .trim()
        .trim_matches(['"', '\''])
        .parse::<Url>()
        .ok()
        .filter(|url| url.scheme().starts_with("http"));
    let mut url = url.ok_or("it is not a URL that begins with http:// or https://")?;
    let in_url = url.password().map(|password| {
        percent_encoding::percent_decode_str(&format!("{}:{password}", url.username()))
            .decode_utf8_lossy()
            .into_owned()
    });
    let _ = url.set_username("").and(url.set_password(None));
    let auth = own["auth"]
        .as_str()
        .map(str::to_owned)
        .or(in_url)
        .map(|login| format!("{} {login}", &url[..Position::BeforePath]));

    let (mut include, hops) = (patterns(&own["include"]), number(&own, "extraHops")?.unwrap_or(0));
    let scope =
        own["scopeType"].as_str().unwrap_or(if include.is_empty() { "prefix" } else { "custom" });
    include.insert(0, scope_pattern(scope, &url)?);
    // There, hops also go beyond the depth.
    let depth =
        if scope == "page" { Some(hops) } else { number(&own, "depth")?.map(|depth| depth + hops) };
    let sitemap = match &own["sitemap"] {
        Value::String(address) => {
            url.join(address).map_err(|error| format!("its sitemap is no URL: {error}"))?.into()
        }
        other => if *other == true { "auto" } else { "off" }.to_owned(),
    };
    let fragments = own["allowHash"] == true || scope.starts_with("page");
    let exclude = patterns(&own["exclude"]);
    let seed = match depth {
        Some(0) if sitemap == "off" => {
            json!({ "url": url, "fragments": fragments, "exclude": exclude })
        }
        _ => json!({
            "url": url,
            "scope": "any",
            "include": include,
            "exclude": exclude,
            "depth": depth.map_or("unlimited".into(), |depth| depth.to_string()),
            "extra_hops": hops,
            "fragments": fragments,
            "sitemap": sitemap,
        }),
    };
    Ok((seed, auth))
}

/// Nothing if it is missing or negative.
fn number(seed: &Value, key: &str) -> Result<Option<u32>, String> {
    let number = if seed[key].is_null() { Ok(-1.0) } else { text_of(&seed[key]).parse::<f64>() };
    number
        .map(|number| (number >= 0.0).then_some(number as u32))
        .map_err(|_| format!("its `{key}` is no number"))
}

/// The scheme and a leading `www` or `www2` make no difference.
fn scope_pattern(scope: &str, seed: &Url) -> Result<String, String> {
    let site = &seed[Position::BeforeHost..Position::AfterPort];
    let bare = site
        .strip_prefix("www")
        .and_then(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('.'));
    let site = regex::escape(bare.unwrap_or(site));
    let (twins, page) = (
        format!(r"^https?://(www\d*\.)?{site}"),
        regex::escape(&seed[Position::BeforePath..Position::AfterQuery]),
    );
    Ok(match scope {
        "page" | "custom" => format!("{twins}{page}$"),
        "page-spa" => format!("{twins}{page}($|#)"),
        "prefix" => format!("{twins}{}", regex::escape(seed.path().trim_end_matches(|c| c != '/'))),
        "host" => format!("{twins}/"),
        "domain" => format!(r"^https?://([^/]+\.)?{site}/"),
        "any" => ".".into(),
        other => return Err(format!("`{other}` is no scopeType")),
    })
}
