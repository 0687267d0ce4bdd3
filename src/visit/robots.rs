//! Fetches and remembers each origin's robots.txt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use url::{Origin, Url};

use super::{get, redirect_target};
use crate::capture::{Jar, Purpose, Recorder, Traffic};
use crate::model::{Failure, Problem, Reach};
use crate::scope::Robots;
use crate::settings::{RobotsMode, ScopeKind, Settings};

const KEPT_ORIGINS: usize = 4096;
const MAX_REDIRECTS: usize = 5;
const RULES_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const FAILURE_LIFETIME: Duration = Duration::from_secs(60);
const MAX_CRAWL_DELAY: Duration = Duration::from_secs(3600);

struct Reading {
    rules: Result<Robots, Problem>,
    expires: Instant,
}

/// The rules of the origins that were met most recently.
pub struct RobotsCache {
    recorder: Arc<Recorder>,
    readings: Cache<Origin, Arc<Reading>>,
    agent: String,
    applies: bool,
    retries: u32,
}

impl RobotsCache {
    /// An empty cache.
    pub fn new(recorder: Arc<Recorder>, settings: &Settings) -> Self {
        // A list crawl finds no pages of its own, so there is nothing for the rules to bind.
        let applies = settings.robots == RobotsMode::Obey && settings.scope != ScopeKind::Page;
        Self {
            recorder,
            readings: Cache::new(KEPT_ORIGINS),
            agent: settings.bot_name.clone(),
            applies,
            retries: settings.retries,
        }
    }

    /// Whether `url` may be requested, or why its robots.txt cannot be read.
    pub(super) async fn allows(&self, url: &Url, reach: Reach) -> Result<bool, Problem> {
        let Some(reading) = self.read(url, reach).await else { return Ok(true) };
        reading.rules.as_ref().map(|rules| rules.allows(url)).map_err(Problem::clone)
    }

    pub(super) async fn crawl_delay(&self, url: &Url, reach: Reach) -> Option<Duration> {
        Some(self.read(url, reach).await?.rules.as_ref().ok()?.crawl_delay?.min(MAX_CRAWL_DELAY))
    }

    /// Whether rules that are at hand already disallow `url`.
    pub fn is_known_to_disallow(&self, url: &Url) -> bool {
        let reading = self.readings.get(&url.origin());
        reading.is_some_and(|reading| reading.rules.as_ref().is_ok_and(|rules| !rules.allows(url)))
    }

    async fn read(&self, url: &Url, reach: Reach) -> Option<Arc<Reading>> {
        let (origin, file) = (url.origin(), url.join("/robots.txt").ok().filter(|_| self.applies)?);
        self.readings.remove_if(&origin, |reading| reading.expires <= Instant::now());
        let fetching = async {
            let rules = self.fetch_patiently(&file, reach).await;
            let lifetime = match &rules {
                Ok(_) => RULES_LIFETIME,
                // That says something about the page that asked, and nothing about the site.
                Err(problem) if problem.failure == Failure::AddressBlocked => Duration::ZERO,
                Err(problem) => {
                    tracing::warn!(
                        "{file} cannot be read ({problem}), so links to that site are not followed"
                    );
                    FAILURE_LIFETIME
                }
            };
            Ok::<_, ()>(Arc::new(Reading { rules, expires: Instant::now() + lifetime }))
        };
        self.readings.get_or_insert_async(&origin, fetching).await.ok()
    }

    async fn fetch_patiently(&self, file: &Url, reach: Reach) -> Result<Robots, Problem> {
        let mut pauses =
            (0..self.retries).map(|attempt| Duration::from_millis(500 << attempt.min(5)));
        loop {
            match (self.fetch(file.clone(), reach).await, pauses.next()) {
                (Err(problem), Some(pause)) if problem.failure != Failure::AddressBlocked => {
                    tokio::time::sleep(pause).await
                }
                (result, _) => return result,
            }
        }
    }

    async fn fetch(&self, mut url: Url, mut reach: Reach) -> Result<Robots, Problem> {
        let (traffic, mut jar) = (Traffic::new(), Jar::default());
        let _abandon = traffic.abandoned.clone().drop_guard();
        for _ in 0..=MAX_REDIRECTS {
            let mut headers = self.recorder.identity.navigation_headers(&url);
            jar.add_header(&url, &mut headers);
            let response =
                self.recorder.fetch(get(&url, headers, reach), Purpose::Page, &traffic).await?;
            jar.absorb(&url, &response.head.headers);
            let target = redirect_target(&url, &response.head).flatten();
            match (
                response.head.status,
                target.filter(|url| matches!(url.scheme(), "http" | "https")),
            ) {
                (_, Some(target)) => (url, reach) = (target, response.class.into()),
                (200..300, _) => {
                    return Ok(Robots::parse(
                        &response.content(Robots::MAX_BYTES as u64),
                        &self.agent,
                    ));
                }
                (status @ (429 | 500..), _) => {
                    return Err(Problem::new(Failure::HttpError, format_args!("status {status}")));
                }
                _ => break,
            }
        }
        Ok(Robots::default())
    }
}
