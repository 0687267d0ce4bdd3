//! Seeds, and the rules that one may have of its own.

use std::fmt::{self, Display, Formatter};
use std::num::NonZeroU64;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Position, Url};

use super::values::text_value;
use super::{Depth, Pattern, ScopeKind, Settings, SitemapSource, Size};

/// A web address as someone typed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeedUrl {
    /// The address. Without a scheme, it is `https`.
    pub url: Url,
    /// Whether it had no scheme, so that `http` may be meant.
    pub is_bare: bool,
}

text_value!(SeedUrl, "URL", "string");

impl SeedUrl {
    /// Whether its host is evidently not a public one.
    pub fn looks_local(&self) -> bool {
        const LOCAL_ENDINGS: [&str; 7] =
            [".localhost", ".local", ".internal", ".lan", ".home.arpa", ".test", ".localdomain"];
        match self.url.host() {
            Some(Host::Domain(name)) => {
                !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
            }
            _ => true,
        }
    }

    /// Without a scheme, words, dates and amounts would pass for hosts too.
    fn is_convincing(&self, typed: &str) -> bool {
        match self.url.host() {
            _ if !self.url.username().is_empty() => false,
            Some(Host::Ipv4(address)) => typed.starts_with(&address.to_string()),
            Some(Host::Domain(name)) if name.contains('.') => {
                self.looks_local()
                    || psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known())
            }
            Some(Host::Domain(name)) => name == "localhost" || self.url.port().is_some(),
            _ => true,
        }
    }
}

impl FromStr for SeedUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.contains(['\t', '\n', '\u{fffd}']) || text.contains(" http") {
            return Err("expected one URL by itself, in UTF-8".into());
        }
        let is_bare = text.split_once("://").is_none_or(|(scheme, _)| scheme.contains('/'));
        let parsed = if is_bare { format!("https://{text}").parse() } else { text.parse() };
        let seed = Self {
            url: parsed.map_err(|error| {
                if is_bare { "not a URL".into() } else { format!("not a URL ({error})") }
            })?,
            is_bare,
        };
        let url = &seed.url;
        if !matches!(url.scheme(), "http" | "https") {
            Err("only http and https URLs can be crawled".into())
        } else if is_bare && !seed.is_convincing(text) {
            Err("not a URL".into())
        } else if url.host_str().unwrap_or_default().contains([',', ';', '"', '(', ')', '*']) {
            Err("not a URL (the host has punctuation in it)".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err("a seed cannot carry a user name or password".into())
        } else {
            Ok(seed)
        }
    }
}

impl Display for SeedUrl {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(if self.is_bare {
            &self.url[Position::BeforeHost..]
        } else {
            self.url.as_str()
        })
    }
}

/// What holds for one seed and the pages that descend from it, in place of the crawl's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SeedRules {
    /// Which links are followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<ScopeKind>,
    /// How many clicks from it to go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<Depth>,
    /// How many clicks beyond its scope to go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_hops: Option<u32>,
    /// Whether every `#fragment` is a page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fragments: Option<bool>,
    /// Replaces the crawl's `sitemap`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sitemap: Vec<SitemapSource>,
    /// Its budget of pages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_pages: Option<NonZeroU64>,
    /// Its budget of bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_limit: Option<Size>,
    /// Replaces the crawl's `include`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Pattern>,
    /// Adds to the crawl's `exclude`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Pattern>,
}

impl SeedRules {
    /// Its fields, which are read as the settings of the same names are.
    pub const KEYS: [&str; 9] = [
        "scope",
        "depth",
        "extra_hops",
        "fragments",
        "sitemap",
        "max_pages",
        "size_limit",
        "include",
        "exclude",
    ];

    /// Whether every `#fragment` is a page for this seed of the `crawl`.
    pub fn keeps_fragments(&self, crawl: &Settings) -> bool {
        self.scope.unwrap_or(crawl.scope) == ScopeKind::Hash
            || self.fragments.unwrap_or(crawl.fragments)
    }
}

/// A seed in the settings.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SeedEntry {
    /// An address alone.
    Plain(SeedUrl),
    /// An address with rules of its own.
    Ruled {
        /// The address.
        url: SeedUrl,
        /// The rules.
        #[serde(flatten)]
        rules: SeedRules,
    },
}

impl SeedEntry {
    /// Its address.
    pub fn address(&self) -> &SeedUrl {
        let (Self::Plain(url) | Self::Ruled { url, .. }) = self;
        url
    }

    /// Its own rules, if it has any.
    pub fn rules(&self) -> Option<&SeedRules> {
        if let Self::Ruled { rules, .. } = self { Some(rules) } else { None }
    }
}
