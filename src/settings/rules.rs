//! The values of the settings that say where a crawl goes.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use jiff::Timestamp;
use url::Url;

use super::values::text_value;
use super::{Pattern, SeedUrl, Span};
use crate::model::parse_date;

text_value!(Domain, "DOMAIN", "string");
text_value!(PageGroup, "REGEX=PERCENT", "string");
text_value!(SitemapSource, "URL", "string");
text_value!(Moment, "DATE", ["string", "number"]);

/// A host, which may be narrowed to a scheme, port and path, or widened to its subdomains.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain {
    typed: String,
    /// The host, port and path.
    pub place: Url,
    /// Whether the scheme of `place` was given, and so must match.
    pub has_scheme: bool,
    /// Whether it began with `*.`.
    pub has_subdomains: bool,
}

impl FromStr for Domain {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected example.org, *.example.org or https://example.org/path/";
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let bare = rest.strip_prefix("*.").or(rest.strip_prefix('.'));
        let has_scheme = !scheme.is_empty();
        let address =
            format!("{}://{}", if has_scheme { scheme } else { "https" }, bare.unwrap_or(rest));
        let place = address.parse::<SeedUrl>().or(Err(EXPECTED))?.url;
        if text.contains(['?', '#']) || place.path().contains('*') {
            return Err(EXPECTED);
        }
        Ok(Self { typed: text.to_owned(), place, has_scheme, has_subdomains: bare.is_some() })
    }
}

impl Display for Domain {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.typed.fmt(out)
    }
}

/// Pages of which only a share is crawled.
#[derive(Clone, Debug)]
pub struct PageGroup {
    /// What their URLs match.
    pub pattern: Pattern,
    /// The share, from 0 to 100.
    pub percent: f64,
}

impl FromStr for PageGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let split = text.rsplit_once('=').and_then(|(pattern, share)| {
            let percent = share.trim().strip_suffix('%')?.trim().parse().ok()?;
            (0.0..=100.0).contains(&percent).then_some((pattern, percent))
        });
        let (pattern, percent) =
            split.ok_or("expected a pattern and a share, as in /search=10%")?;
        Ok(Self { pattern: pattern.trim().parse()?, percent })
    }
}

impl Display for PageGroup {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}={}%", self.pattern, self.percent)
    }
}

/// Where sitemaps come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SitemapSource {
    /// From robots.txt and the customary places.
    Auto,
    /// From nowhere.
    Off,
    /// This one.
    At(Url),
}

impl SitemapSource {
    /// The sitemap that it names, if it names one.
    pub fn url(&self) -> Option<&Url> {
        if let Self::At(url) = self { Some(url) } else { None }
    }
}

impl FromStr for SitemapSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "auto" | "on" | "true" | "yes" => Ok(Self::Auto),
            "off" | "false" | "no" => Ok(Self::Off),
            _ => (text.parse::<SeedUrl>().map(|seed| Self::At(seed.url)))
                .map_err(|why| format!("expected `auto`, `off` or a URL: {why}")),
        }
    }
}

impl Display for SitemapSource {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Auto => out.write_str("auto"),
            Self::Off => out.write_str("off"),
            Self::At(url) => url.fmt(out),
        }
    }
}

/// A date, or a time before the crawl.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    typed: String,
    /// The first and the last instant that it stands for.
    pub extent: (Timestamp, Timestamp),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ago = || {
            let span = text.parse::<Span>().ok().filter(|_| text.ends_with(char::is_alphabetic))?;
            Timestamp::now().checked_sub(span.0).ok().map(|then| (then, then))
        };
        let extent = parse_date(text).or_else(ago);
        Ok(Self {
            typed: text.to_owned(),
            extent: extent
                .ok_or("expected a date such as 2026-05-31 or 2026-05, or an age such as 30d")?,
        })
    }
}

impl Display for Moment {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.typed.fmt(out)
    }
}
