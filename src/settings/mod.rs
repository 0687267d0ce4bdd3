//! Crawl settings.
//!
//! [`Settings`] is the one definition. Its JSON Schema is derived from it, and
//! the YAML keys, flags, help and reference come from that schema.

mod catalog;
mod device;
mod load;
mod seeds;
mod values;
mod yaml;

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use catalog::{Kind, Setting, catalog, reference, schema};
pub use device::{Device, Screen, TimeZone};
pub use load::{Layer, Mistakes};
pub use seeds::{BadLine, Seed, SeedUrl};
pub use values::{AddressRange, Depth, HostOverride, Language, Pattern, Rate, Size, Span};

/// The version of the config format that this release writes.
const FORMAT_VERSION: u32 = 1;

/// The settings of one copal crawl.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The version of the config format.
    #[schemars(extend("x-group" = "Input and output", "x-no-flag" = true))]
    pub version: u32,
    /// The URLs to start from. On the command line they are the arguments.
    #[schemars(extend("x-no-flag" = true))]
    pub seeds: Vec<SeedUrl>,
    /// A text file of further seeds, one a line.
    #[schemars(extend("x-value" = "FILE", "x-path" = true))]
    pub seed_file: Option<PathBuf>,
    /// The crawl folder. `{name}`, `{date}` and `{time}` are filled in.
    #[schemars(extend("x-value" = "DIR", "x-path" = true))]
    pub output: PathBuf,
    /// Exit with code 1 when a seed fails or a line of the seed file is bad.
    pub strict: bool,

    /// The crawl's name, which also names its files. By default, the first seed.
    #[schemars(extend("x-group" = "Description"))]
    pub name: Option<String>,
    /// The archive's title. By default, the name.
    pub title: Option<String>,
    /// What the archive holds.
    pub description: Option<String>,
    /// The person or institution that runs the crawl.
    pub operator: Option<String>,
    /// A URL or e-mail address for site owners, added to the user agent.
    pub contact: Option<String>,

    /// Which links are followed.
    #[schemars(extend("x-group" = "Scope"))]
    pub scope: ScopeKind,
    /// Within the scope, follow only links that match one of these regular expressions.
    pub include: Vec<Pattern>,
    /// Never follow a link or redirect that matches one of these regular expressions.
    pub exclude: Vec<Pattern>,
    /// How many clicks from a seed to go, or `unlimited`. Seeds are at depth 0.
    pub depth: Depth,
    /// Whether robots.txt applies to the pages that links lead to.
    pub robots: RobotsMode,
    /// Stop following calendars, growing paths and session ids once they bring nothing new.
    pub avoid_traps: bool,

    /// Stop after capturing this many pages.
    #[schemars(extend("x-group" = "Limits"))]
    pub max_pages: Option<NonZeroU64>,
    /// Stop after crawling for this long, such as `90m` or `2h`, summed over resumed runs.
    pub time_limit: Option<Span>,
    /// Stop once the WARC files reach this size, such as `500MB` or `10GB`.
    pub size_limit: Option<Size>,
    /// Stop before using more than this many units. A rendered URL costs 3, any other 1.
    pub quota: Option<NonZeroU64>,
    /// Cut any one response off at this size, and report it.
    pub max_file_size: Size,
    /// Pages started a second on each host, or `unlimited`.
    pub rate: Rate,
    /// How often a page is tried again after a network fault, a busy server or a crash.
    pub retries: u32,

    /// How many pages are rendered at once. By default, what the CPU and memory allow.
    #[schemars(extend("x-group" = "Browser"))]
    pub tabs: Option<NonZeroU32>,
    /// The browser's language, such as `de-DE`. Several, as in `de,fr`, give one crawl each.
    #[schemars(extend("x-commas" = true))]
    pub language: Vec<Language>,
    /// The screen to show pages on: `desktop`, `laptop`, `wide`, `tablet` or `mobile`.
    pub device: Device,
    /// The browser's time zone, such as `Europe/Berlin`. By default, this machine's.
    pub time_zone: Option<TimeZone>,
    /// The whole user agent, instead of Chrome's with the bot name added.
    pub user_agent: Option<String>,
    /// The crawler's name in the user agent and in robots.txt.
    pub bot_name: String,
    /// Accept and send cookies.
    pub cookies: bool,
    /// The longest wait for a page to answer, and then to load.
    pub page_timeout: Span,
    /// The longest time spent on scrolling and late content after a page has loaded.
    pub behavior_timeout: Span,
    /// How long a page's request may stay silent. Images, styles, scripts and frames get three times as long.
    pub request_timeout: Span,
    /// Extra time to stay on each page after its behaviours.
    pub page_delay: Span,

    /// A session that `copal login` saved.
    #[schemars(extend("x-group" = "Login", "x-value" = "FILE", "x-path" = true))]
    pub browser_profile: Option<PathBuf>,
    /// Write the session's refreshed cookies back to that file at the end.
    pub save_profile: bool,
    /// Trust the certificate with this SHA-256 fingerprint with passwords and sessions.
    #[schemars(extend("x-value" = "SHA256"))]
    pub trust_certificate: Vec<String>,

    /// Scroll every page and frame to its end.
    #[schemars(extend("x-group" = "Behaviours"))]
    pub autoscroll: bool,
    /// Open tabs, details and "load more", start players, and find the links that only scripts know.
    pub click: bool,
    /// Fetch what markup, styles and playlists name but the page does not load.
    pub autofetch: bool,
    /// How consent dialogs are answered.
    pub consent: ConsentChoice,
    /// A behaviour of your own: a JavaScript file, or a folder of them.
    #[schemars(extend("x-value" = "FILE", "x-path" = true))]
    pub behavior: Vec<PathBuf>,
    /// Pictures to take of each page.
    #[schemars(extend("x-commas" = true))]
    pub screenshot: Vec<Screenshot>,
    /// Keep each page's rendered DOM too.
    pub save_dom: bool,

    /// Load images.
    #[schemars(extend("x-group" = "Blocking"))]
    pub images: bool,
    /// Block the advertising and malware hosts of Steven Black's list, which is downloaded once.
    pub block_ads: bool,
    /// Block the hosts in this hosts file or plain list, given as a path or URL.
    #[schemars(extend("x-value" = "LIST", "x-path" = true))]
    pub block_list: Vec<PathBuf>,
    /// Block a page's resources whose URL matches this regular expression.
    pub block_url: Vec<Pattern>,
    /// Keep no response of this media type, such as `video` or `application/zip`.
    #[schemars(extend("x-value" = "TYPE", "x-commas" = true))]
    pub block_type: Vec<String>,

    /// Connect to this address instead of looking the host up.
    #[schemars(extend("x-group" = "Network and files"))]
    pub resolve: Vec<HostOverride>,
    /// Let any page reach this private, loopback or link-local address or range.
    pub allow_address: Vec<AddressRange>,
    /// Start a new WARC file at this size.
    pub warc_size: Size,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            seeds: Vec::new(),
            seed_file: None,
            output: "crawls/{name}-{date}".into(),
            strict: false,
            name: None,
            title: None,
            description: None,
            operator: None,
            contact: None,
            scope: ScopeKind::Prefix,
            include: Vec::new(),
            exclude: Vec::new(),
            depth: Depth(Some(100)),
            robots: RobotsMode::Obey,
            avoid_traps: true,
            max_pages: None,
            time_limit: None,
            size_limit: None,
            quota: None,
            max_file_size: Size(50_000_000_000),
            rate: Rate(Some(3.0)),
            retries: 2,
            tabs: None,
            language: vec![Language::default()],
            device: Device::default(),
            time_zone: None,
            user_agent: None,
            bot_name: "copal".into(),
            cookies: true,
            page_timeout: Span::seconds(90),
            behavior_timeout: Span::seconds(90),
            request_timeout: Span::seconds(10),
            page_delay: Span::seconds(0),
            browser_profile: None,
            save_profile: false,
            trust_certificate: Vec::new(),
            autoscroll: true,
            click: true,
            autofetch: true,
            consent: ConsentChoice::Auto,
            behavior: Vec::new(),
            screenshot: Vec::new(),
            save_dom: false,
            images: true,
            block_ads: false,
            block_list: Vec::new(),
            block_url: Vec::new(),
            block_type: Vec::new(),
            resolve: Vec::new(),
            allow_address: Vec::new(),
            warc_size: Size(1_000_000_000),
        }
    }
}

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
    /// Do not read it.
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

impl Settings {
    /// The language of a crawl that [`Self::for_each_language`] gave.
    pub fn main_language(&self) -> Language {
        self.language.first().cloned().unwrap_or_default()
    }

    /// One crawl for each language. One URL can differ by language, so they cannot share an archive.
    pub fn for_each_language(self) -> Vec<Self> {
        if self.language.len() < 2 {
            return vec![self];
        }
        let only = |language: &Language| {
            let output =
                format!("{}-{language}", self.output.to_string_lossy().trim_end_matches('/'))
                    .into();
            Self { language: vec![language.clone()], output, ..self.clone() }
        };
        self.language.iter().map(only).collect()
    }

    /// Makes the paths absolute, so that they hold when the settings are read from the crawl folder.
    pub fn anchor_paths(&mut self) -> std::io::Result<()> {
        let paths = self
            .seed_file
            .iter_mut()
            .chain(&mut self.browser_profile)
            .chain(&mut self.behavior)
            .chain(&mut self.block_list);
        for path in paths.filter(|path| !path.to_string_lossy().contains("://")) {
            *path = std::path::absolute(&path)?;
        }
        Ok(())
    }

    /// A config file that repeats this crawl.
    pub fn to_yaml(&self) -> String {
        let mut values = self.to_map();
        // The folder can be moved, so it does not name itself.
        values.shift_remove("output");
        values.retain(|_, value| !value.is_null());
        serde_saphyr::to_string(&values).expect("settings are plain values")
    }

    /// The first setting that makes this another crawl than `earlier`. The pace and the way to the site do not.
    pub fn first_difference(&self, earlier: &Self) -> Option<String> {
        const MEANS: [&str; 9] = [
            "output",
            "rate",
            "tabs",
            "retries",
            "strict",
            "browser_profile",
            "resolve",
            "allow_address",
            "trust_certificate",
        ];
        let theirs = earlier.to_map();
        let differs = |key: &str, value| {
            !MEANS.contains(&key) && !key.ends_with("timeout") && theirs[key] != value
        };
        self.to_map()
            .into_iter()
            .find(|(key, value)| differs(key, value.clone()))
            .map(|(key, _)| key)
    }

    fn to_map(&self) -> serde_json::Map<String, serde_json::Value> {
        serde_json::to_value(self).and_then(serde_json::from_value).expect("settings are a map")
    }
}
