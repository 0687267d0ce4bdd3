//! What goes into a visit, and what comes out.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Failure, Gap, Problem, Reach, Skip};

/// A URL's row in the store.
pub type UrlId = i64;

/// A queued URL, handed out for one visit.
#[derive(Clone, Debug)]
pub struct Lease {
    /// Its row.
    pub id: UrlId,
    /// Its address, with a fragment if that names a route.
    pub url: Url,
    /// Clicks from a seed.
    pub depth: u32,
    /// The seed that it descends from, which may be itself.
    pub seed: UrlId,
    /// How many pages in a row forwarded the browser to get here.
    pub forwards: u32,
    /// Visits that failed before this one.
    pub attempts: u32,
    /// What its first request may dial.
    pub reach: Reach,
    /// The cookies that its seed set.
    pub cookies: Vec<Cookie>,
}

/// A cookie, in the shape that Chromium reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are the attributes of RFC 6265")]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// Starts with a dot when subdomains get the cookie too.
    pub domain: String,
    pub path: String,
    pub secure: bool,
    pub http_only: bool,
    pub same_site: Option<String>,
}

/// How a page points at a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    /// An ordinary link.
    Anchor,
    /// A link to a PDF or office file.
    Document,
    /// A refresh or script that sends the visitor on without a click.
    Forward,
}

/// How a link was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// As an `a` or `area` element of the rendered page.
    #[default]
    Anchor,
    /// As such an element that the page has since removed or changed.
    Removed,
    /// In an attribute such as `data-href`.
    Attribute,
    /// As an element that its framework marks as a command, such as `data-method`.
    Action,
    /// By pressing a control.
    Click,
    /// As a window that the page opened.
    Popup,
    /// As a refresh or a script's redirect.
    Forward,
    /// By a custom behaviour.
    Behavior,
    /// In the recorded HTML.
    Source,
    /// In a PDF file.
    Pdf,
}

/// A link as a page gave it, before any rule has seen it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundLink {
    /// Its absolute address, of any scheme.
    pub address: String,
    /// Its `type` attribute.
    pub declared_type: String,
    /// Its anchor text.
    pub text: String,
    /// How it was found.
    pub via: Via,
}

impl FoundLink {
    /// A link of which only the address is known.
    pub fn bare(address: impl Into<String>, via: Via) -> Self {
        Self { address: address.into(), via, ..Self::default() }
    }
}

/// A URL that a page points at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Where to.
    pub url: Url,
    /// What the scope makes of it.
    pub kind: LinkKind,
    /// Its anchor text.
    pub text: String,
    /// How it was found.
    pub via: Via,
}

/// What became of one URL that a page loaded.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Resource {
    /// The HTTP status, if there was an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The media type, without parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime: Option<String>,
    /// Why the archive has no whole record of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// A captured page or file, whose records are written.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Its id in the page list and in its records' `WARC-Page-ID`.
    pub id: String,
    /// When its main response was recorded.
    pub date: Timestamp,
    /// The status of its main response.
    pub status: u16,
    /// The media type of its main response.
    pub mime: Option<String>,
    /// Whether a tab showed it.
    pub rendered: bool,
    /// Its title, or nothing.
    pub title: String,
    /// The text that a visitor sees, or nothing.
    pub text: String,
    /// Its links, from every frame.
    pub links: Vec<Link>,
    /// Whether it loaded a resource whose payload the crawl did not have yet.
    pub has_new_resources: bool,
    /// What copal gave up on.
    pub gaps: BTreeSet<Gap>,
}

/// How a visit ended.
#[derive(Debug)]
pub enum Outcome {
    /// The page or file is in the archive.
    Captured(Page),
    /// A redirect led to a page that was captured before.
    AlreadyCaptured,
    /// A rule forbade the request.
    Skipped(Skip),
    /// There is no whole response, and no attempt left.
    Failed(Problem),
    /// The visit should be repeated.
    Retry {
        /// What went wrong this time.
        problem: Problem,
        /// How long the host asked to be left alone.
        pause_host: Option<Duration>,
    },
}

/// Everything that a visit found out.
#[derive(Debug)]
pub struct PageResult {
    /// Where the redirects ended. The outcome is this URL's.
    pub landing: Url,
    /// What the links found there may dial.
    pub reach: Reach,
    /// How it ended.
    pub outcome: Outcome,
    /// The cookies at the end of the visit.
    pub cookies: Vec<Cookie>,
    /// The host's `Crawl-delay`.
    pub crawl_delay: Option<Duration>,
}
