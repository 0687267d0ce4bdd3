//! The settings' verdict on a URL. It is the same with and without rendering.

use std::sync::Arc;

use url::Url;

use super::roots::is_within;
use super::stable_hash;
use crate::model::{Link, Role, Skip, Via};
use crate::settings::{Pattern, ScopeKind, SeedRules, Settings};

const MAX_URL_BYTES: usize = 8192;

/// The rules that hold for the pages of one seed.
#[derive(Clone)]
pub struct Rules {
    /// The crawl's.
    pub crawl: Arc<Settings>,
    /// The seed's own, which come first.
    pub seed: Arc<SeedRules>,
}

/// A URL that has been found.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// The URL.
    pub url: &'a Url,
    /// How it was found.
    pub role: Role,
    /// Clicks from the seed.
    pub depth: u32,
    /// Clicks from the scope, if it turns out to lie outside.
    pub hops: u32,
}

/// Why a URL is kept out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The reason.
    pub skip: Skip,
    /// The setting behind it, where the reason alone does not tell.
    pub rule: Option<String>,
}

impl From<Skip> for Refusal {
    fn from(skip: Skip) -> Self {
        Self { skip, rule: None }
    }
}

impl Rules {
    /// Which links are followed.
    pub fn scope(&self) -> ScopeKind {
        self.seed.scope.unwrap_or(self.crawl.scope)
    }

    /// Whether every `#fragment` is a page, and not only routes.
    pub fn keeps_fragments(&self) -> bool {
        self.seed.keeps_fragments(&self.crawl)
    }

    fn extra_hops(&self) -> u32 {
        self.seed.extra_hops.unwrap_or(self.crawl.extra_hops)
    }

    /// Whether the seed stands for itself alone, so that its links are of no interest.
    pub fn is_list(&self) -> bool {
        self.scope() == ScopeKind::Page
            && self.extra_hops() == 0
            && self.crawl.allow_domain.is_empty()
    }

    /// The `allow_domain` that takes `url` into the scope.
    pub fn allowance(&self, url: &Url) -> Option<String> {
        let domain = self.crawl.allow_domain.iter().find(|domain| is_within(url, domain))?;
        Some(format!("allow_domain: {domain}"))
    }

    /// The exclusion that matches `url`.
    pub fn exclusion(&self, url: &Url) -> Option<String> {
        let holds = |text: &&String| url.as_str().contains(*text) || readable(url).contains(*text);
        (first_match(&self.crawl.exclude, url).or_else(|| first_match(&self.seed.exclude, url)))
            .map(|pattern| format!("exclude: {pattern}"))
            .or_else(|| {
                Some(format!("exclude_text: {}", self.crawl.exclude_text.iter().find(holds)?))
            })
            .or_else(|| {
                let domain =
                    self.crawl.exclude_domain.iter().find(|domain| is_within(url, domain))?;
                Some(format!("exclude_domain: {domain}"))
            })
    }

    /// Decides on a URL, which some seed's root may cover. Returns its clicks from the scope.
    pub fn judge(&self, candidate: Candidate, is_covered: bool) -> Result<u32, Refusal> {
        let Candidate { url, role, depth, .. } = candidate;
        if role.is_given() {
            return Ok(0);
        } else if let rule @ Some(_) = self.exclusion(url) {
            return Err(Refusal { skip: Skip::Excluded, rule });
        } else if role.is_sitemap() {
            return Ok(0);
        }
        let hops = self.place(candidate, is_covered)?;
        let max_depth = self.seed.depth.unwrap_or(self.crawl.depth).0;
        // Where a seed sends the visitor is as good as the seed.
        let is_seeds_destination = depth == 0 && role == Role::Attached;
        if !matches!(role, Role::Listed | Role::Picked)
            && max_depth.is_some_and(|most| depth > most)
        {
            Err(Skip::TooDeep.into())
        } else if url.as_str().len() > MAX_URL_BYTES {
            Err(Skip::UrlTooLong.into())
        } else if is_seeds_destination {
            Ok(hops)
        } else if !self.crawl.follow_queries && url.query().is_some() {
            Err(Skip::HasQuery.into())
        } else {
            self.sample(url).map(|()| hops)
        }
    }

    fn place(&self, candidate: Candidate, is_covered: bool) -> Result<u32, Skip> {
        let Candidate { url, role, depth, hops } = candidate;
        let include =
            if self.seed.include.is_empty() { &self.crawl.include } else { &self.seed.include };
        let is_included = include.is_empty()
            || (depth == 0 && role == Role::Attached)
            || first_match(include, url).is_some();
        let is_inside = is_covered || role == Role::Picked || self.allowance(url).is_some();
        if is_inside && is_included {
            Ok(0)
        } else if (role == Role::Attached && is_included)
            || (role != Role::Listed && (1..=self.extra_hops()).contains(&hops))
        {
            Ok(hops)
        } else if is_inside || role == Role::Attached {
            Err(Skip::NotIncluded)
        } else {
            Err(Skip::OutOfScope)
        }
    }

    /// A URL's lot depends on nothing but itself, so every crawl draws the same sample.
    fn sample(&self, url: &Url) -> Result<(), Refusal> {
        let lot = || stable_hash(url.as_str()).rem_euclid(1_000_000) as f64 / 10_000.0;
        match self.crawl.page_group.iter().find(|group| matches(&group.pattern, url)) {
            Some(group) if lot() >= group.percent => {
                Err(Refusal { skip: Skip::SampledOut, rule: Some(format!("page_group: {group}")) })
            }
            _ => Ok(()),
        }
    }

    /// Why this very link is not followed, wherever it leads.
    pub fn judge_link(&self, link: &Link, is_page_nofollow: bool) -> Option<Skip> {
        let crawl = &self.crawl;
        let is_followed = match link.via {
            Via::Anchor | Via::Removed | Via::Action | Via::Source | Via::Pdf => crawl.follow_links,
            Via::Attribute | Via::Click | Via::Popup => crawl.follow_links && crawl.follow_scripted,
            Via::Alternate => crawl.follow_alternate,
            Via::Canonical => crawl.follow_canonical,
            Via::Forward => crawl.follow_redirects,
            Via::Behavior => true,
        };
        let is_nofollow = link.nofollow || (is_page_nofollow && link.via != Via::Forward);
        (!is_followed)
            .then_some(Skip::LinkKind)
            .or((crawl.obey_nofollow && is_nofollow).then_some(Skip::Nofollow))
    }
}

fn readable(url: &Url) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(url.as_str()).decode_utf8_lossy()
}

/// People write `/über/` or `/my page` where the URL has escapes, so both spellings count.
fn matches(pattern: &Pattern, url: &Url) -> bool {
    match pattern {
        Pattern::Rust(regex) => regex.is_match(url.as_str()) || regex.is_match(&readable(url)),
        Pattern::Script(_, regex) => regex.find(with_sorted_query(url).as_str()).is_some(),
    }
}

/// Browsertrix Crawler matches its patterns against this.
fn with_sorted_query(url: &Url) -> Url {
    let mut pairs = Vec::from_iter(url.query().unwrap_or_default().split('&'));
    pairs.sort_by_key(|pair| pair.split('=').next());
    let mut sorted = url.clone();
    sorted.set_query(url.query().map(|_| pairs.join("&")).as_deref());
    sorted
}

/// The first of `patterns` that matches anywhere in `url`.
pub fn first_match<'a>(patterns: &'a [Pattern], url: &Url) -> Option<&'a Pattern> {
    patterns.iter().find(|pattern| matches(pattern, url))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn admits(crawl: &Settings, address: &str) -> bool {
        let candidate =
            Candidate { url: &address.parse().unwrap(), role: Role::Link, depth: 1, hops: 1 };
        Rules { crawl: crawl.clone().into(), seed: Arc::default() }.judge(candidate, true).is_ok()
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn a_larger_sample_holds_the_smaller_one(page in "[a-z]{1,9}", small in 0..100u32, more in 0..100u32) {
            let at = |percent: u32| {
                let group = format!("/s/={}%", percent.min(100)).parse().unwrap();
                admits(&Settings { page_group: vec![group], ..Settings::default() }, &format!("https://a.org/s/{page}"))
            };
            prop_assert!([at(0), at(small), at(small + more), at(100)].is_sorted() && !at(0) && at(100));
        }

        #[test]
        fn a_text_exclusion_is_no_pattern(path in "[ab.+(]{0,6}", text in "[ab.+(]{1,3}") {
            let settings = Settings { exclude_text: vec![text.clone()], ..Settings::default() };
            let address = format!("http://x/_{path}");
            prop_assert_eq!(admits(&settings, &address), !address.contains(&text));
        }
    }
}
