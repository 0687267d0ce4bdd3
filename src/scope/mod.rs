//! URL rules: what counts as one page, which links are followed, and robots.txt.

pub mod actions;
mod links;
mod robots;
pub mod traps;

use std::collections::HashSet;
use std::fmt;

use url::Url;

pub use links::{link, page_url};
pub use robots::Robots;

use crate::model::Skip;
use crate::settings::{Pattern, ScopeKind, Settings};

const MAX_URL_BYTES: usize = 8192;

/// The part of the web that a crawl covers: the union of its seeds' scopes.
///
/// Each seed adds a *root*, a piece of text that its URLs are looked up by.
/// Roots name no scheme and no `www.`, so those twins count as one site.
#[derive(Debug)]
pub struct Scope {
    kind: ScopeKind,
    roots: HashSet<String>,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    max_depth: Option<u32>,
}

impl Scope {
    /// A scope that has no roots yet.
    pub fn new(settings: &Settings) -> Self {
        Self {
            kind: settings.scope,
            roots: HashSet::new(),
            include: settings.include.clone(),
            exclude: settings.exclude.clone(),
            max_depth: settings.depth.0,
        }
    }

    /// The root that `seed` stands for, if this kind of scope has roots.
    pub fn root_of(&self, seed: &Url) -> Option<String> {
        match self.kind {
            ScopeKind::Page | ScopeKind::Any => None,
            ScopeKind::Hash => Some(document_of(seed)),
            ScopeKind::Prefix => Some(site_of(seed) + &directory_of(seed.path())),
            ScopeKind::Host => Some(site_of(seed) + "/"),
            ScopeKind::Domain => Some(bare_host(seed).to_owned()),
        }
    }

    /// The root that a seed's redirect adds: the landing page's, if the site
    /// merely moved the section. Another site, or a parent directory such as
    /// a login page's, would widen the crawl beyond what was asked.
    pub fn root_after_redirect(&self, seed: &Url, landing: &Url) -> Option<String> {
        let root = self.root_of(landing)?;
        let widens = self.root_of(seed)?.starts_with(&root);
        (site_of(seed) == site_of(landing) && !self.covers(landing) && !widens).then_some(root)
    }

    /// Adds a root. Returns whether it is new.
    pub fn add_root(&mut self, root: String) -> bool {
        self.roots.insert(root)
    }

    /// Whether some seed's scope covers `url`, patterns and depth aside.
    pub fn covers(&self, url: &Url) -> bool {
        match self.kind {
            ScopeKind::Page => false,
            ScopeKind::Any => true,
            ScopeKind::Hash => self.roots.contains(&document_of(url)),
            ScopeKind::Prefix | ScopeKind::Host => {
                let place = format!("{}{}/", site_of(url), url.path());
                place.match_indices('/').any(|(at, _)| self.roots.contains(&place[..=at]))
            }
            ScopeKind::Domain => {
                let host = bare_host(url);
                self.roots.contains(host)
                    || host.match_indices('.').any(|(at, _)| self.roots.contains(&host[at + 1..]))
            }
        }
    }

    /// Decides on a link. One that `belongs_to_page` need not be covered.
    pub fn judge(&self, url: &Url, depth: u32, belongs_to_page: bool) -> Result<(), Skip> {
        if is_excluded(&self.exclude, url) {
            Err(Skip::Excluded)
        } else if !belongs_to_page && !self.covers(url) {
            Err(Skip::OutOfScope)
        } else if depth > 0 && !self.include.is_empty() && !matches_any(&self.include, url) {
            Err(Skip::NotIncluded)
        } else if self.max_depth.is_some_and(|most| depth > most) {
            Err(Skip::TooDeep)
        } else if url.as_str().len() > MAX_URL_BYTES {
            Err(Skip::UrlTooLong)
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN_ROOTS: usize = 3;
        let mut roots: Vec<_> = self.roots.iter().map(String::as_str).collect();
        roots.sort_unstable();
        let mut listed = roots[..roots.len().min(SHOWN_ROOTS)].join(", ");
        if roots.len() > SHOWN_ROOTS {
            listed += &format!(" and {} more", roots.len() - SHOWN_ROOTS);
        }
        match self.kind {
            ScopeKind::Page => write!(out, "exactly the seeds"),
            ScopeKind::Hash => write!(out, "the fragments of {listed}"),
            ScopeKind::Prefix | ScopeKind::Host => write!(out, "everything under {listed}"),
            ScopeKind::Domain => write!(out, "{listed}, with subdomains"),
            ScopeKind::Any => write!(out, "every link, on any site"),
        }
    }
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}

/// Whether an `exclude` pattern matches.
pub fn is_excluded(exclude: &[Pattern], url: &Url) -> bool {
    matches_any(exclude, url)
}

/// People write `/über/` or `/my page` where the URL has escapes, so both spellings count.
fn matches_any(patterns: &[Pattern], url: &Url) -> bool {
    let readable = || percent_encoding::percent_decode_str(url.as_str()).decode_utf8_lossy();
    patterns
        .iter()
        .any(|Pattern(regex)| regex.is_match(url.as_str()) || regex.is_match(&readable()))
}

/// Whether two URLs name one host, taking `www.` and the bare name as one.
pub fn is_same_host(one: &Url, other: &Url) -> bool {
    bare_host(one) == bare_host(other)
}

fn bare_host(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default();
    // `www.example` alone is a name under a top-level domain, not a twin of that domain.
    host.strip_prefix("www.").filter(|rest| rest.contains('.')).unwrap_or(host)
}

fn site_of(url: &Url) -> String {
    match url.port() {
        Some(port) => format!("{}:{port}", bare_host(url)),
        None => bare_host(url).to_owned(),
    }
}

fn document_of(url: &Url) -> String {
    site_of(url) + &url[url::Position::BeforePath..url::Position::AfterQuery]
}

/// `/a/b` means the directory `/a/b/`, while `/a/b.html` is a file in `/a/`.
fn directory_of(path: &str) -> String {
    let (parent, last) = path.rsplit_once('/').unwrap_or_default();
    if last.is_empty() || links::extension(last).is_some() {
        format!("{parent}/")
    } else {
        format!("{path}/")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn scope(kind: ScopeKind, seed: &str) -> Scope {
        let mut scope = Scope::new(&Settings { scope: kind, ..Settings::default() });
        scope.roots.extend(scope.root_of(&seed.parse().unwrap()));
        scope
    }

    #[test]
    fn each_kind_covers_what_it_says() {
        use ScopeKind::*;
        for (kind, seed, url, covered) in [
            (Prefix, "https://a.org/path", "https://a.org/path/more", true),
            (Prefix, "https://a.org/path", "https://a.org/path?page=2", true),
            (Prefix, "https://a.org/path", "https://a.org/path3", false),
            (Prefix, "https://a.org/v/index.html", "http://www.a.org/v/x", true),
            (Prefix, "https://a.org/docs/3.11", "https://a.org/docs/3.12/", false),
            (Host, "https://www.a.org/x/", "https://a.org/y", true),
            (Host, "https://a.org/", "https://b.a.org/", false),
            (Host, "https://a.org/", "https://a.org:8443/", false),
            (Domain, "https://www.a.org/", "https://c.b.a.org/", true),
            (Domain, "https://a.org/", "https://nota.org/", false),
            (Domain, "https://www.org/", "https://a.org/", false),
            (Hash, "https://a.org/p", "https://a.org/p#two", true),
            (Hash, "https://a.org/p", "https://a.org/p/q", false),
            (Page, "https://a.org/", "https://a.org/x", false),
            (Any, "https://a.org/", "https://b.org/", true),
        ] {
            assert_eq!(scope(kind, seed).covers(&url.parse().unwrap()), covered, "{seed} {url}");
        }
    }

    #[test]
    fn a_redirect_adds_a_moved_section_but_never_a_parent_or_another_site() {
        let seed = "https://a.org/old/";
        let scope = scope(ScopeKind::Prefix, seed);
        let added =
            |to: &str| scope.root_after_redirect(&seed.parse().unwrap(), &to.parse().unwrap());
        assert_eq!(added("https://www.a.org/new/").as_deref(), Some("a.org/new/"));
        for landing in ["https://a.org/login.php", "https://b.org/old/", "https://a.org/old/en/"] {
            assert_eq!(added(landing), None, "{landing}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn a_scope_covers_its_seed_and_all_that_a_narrower_one_covers(
            seed in "https?://(www\\.)?[ab]\\.org(/[ab](\\.html)?){0,3}/?",
            url in "https?://(www\\.|a\\.)?[ab]\\.org(/[ab](\\.html)?){0,3}/?",
        ) {
            use ScopeKind::*;
            let scopes = [Hash, Prefix, Host, Domain].map(|kind| scope(kind, &seed));
            prop_assert!(scopes.iter().all(|scope| scope.covers(&seed.parse().unwrap())));
            prop_assert!(scopes.map(|scope| scope.covers(&url.parse().unwrap())).is_sorted());
        }
    }
}
