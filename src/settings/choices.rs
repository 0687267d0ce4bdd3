//! The settings that are one of a few words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScopeKind {
    /// None: exactly the seeds.
    Page,
    /// Those to `#fragments` of a seed, each as a page.
    Hash,
    /// Those in a seed's directory and below.
    Prefix,
    /// Those on a seed's host.
    Host,
    /// Those on a seed's host and its subdomains.
    Domain,
    /// All of them.
    Any,
}

/// Whether robots.txt applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RobotsMode {
    /// Skip what it disallows, and keep its `Crawl-delay`.
    Obey,
    /// Crawl what it disallows too, and mark those pages. Keep its `Crawl-delay`.
    Report,
    /// Disregard it.
    Ignore,
}

/// How consent dialogs are answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConsentChoice {
    /// Accept, since rejecting hides content, but reject when logged in.
    Auto,
    /// Accept everything.
    Accept,
    /// Accept only what is necessary.
    Reject,
    /// Leave the dialog as it is.
    Ignore,
}

/// A picture of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Screenshot {
    /// The first screen, 640 pixels wide.
    Thumbnail,
    /// The first screen.
    View,
    /// The whole page, up to 16,384 pixels down.
    FullPage,
}

/// Whether a sitemap must keep to its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SitemapRules {
    /// Take every entry that is in scope.
    Soft,
    /// Take only those in its own folder, from a file of the right namespace and size.
    Strict,
}

/// What happens at a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AtLimit {
    /// Package the files and end.
    Finish,
    /// Wait for `copal set` or `copal stop`. Without a terminal, package and exit with code 3.
    Pause,
}

/// Which pages are shown in Chromium.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RenderMode {
    /// All of them.
    Always,
    /// All but the kinds that were seen to gain nothing from it.
    Auto,
    /// None. Chromium need not be installed.
    Never,
}

/// A scheme of HTTP authentication.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthScheme {
    /// The best that the site offers: NTLM, Digest or Basic.
    Any,
    /// Basic.
    Basic,
    /// Digest.
    Digest,
    /// NTLM version 2.
    Ntlm,
}
