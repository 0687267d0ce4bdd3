//! Fetches what a page names but never loaded: other sizes, unused styles, whole media.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use url::Url;

use super::get;
use crate::browser::Findings;
use crate::capture::{Jar, Purpose, Recorder, Traffic};
use crate::extract::{Expected, read_css};
use crate::model::{AddressClass, Problem, Reach};
use crate::scope::actions::changes_something;

/// As many as a browser has under way on one host.
const AT_ONCE: usize = 6;
const MAX_LISTING_BYTES: u64 = 32_000_000;
const MAX_REDIRECTS: usize = 10;

/// Listings can name listings without end.
const MAX_ROUNDS: usize = 8;

pub(super) struct Fetcher<'a> {
    pub recorder: &'a Arc<Recorder>,
    pub traffic: &'a Arc<Traffic>,
    pub page: &'a Url,
    pub jar: &'a Jar,
    pub reach: Reach,
}

impl Fetcher<'_> {
    /// Returns every address that was named, and whether one of them is a broadcast.
    pub async fn fetch_all(&self, findings: &Findings) -> Result<(HashSet<Url>, bool), Problem> {
        let in_markup = findings
            .named
            .iter()
            .filter_map(|(address, expected)| Some((address.parse().ok()?, *expected)));
        let in_styles = findings
            .styles
            .iter()
            .filter_map(|(base, css)| Some(read_css(css, &base.parse().ok()?)));
        let mut wanted: Vec<(Url, Expected)> = in_markup.chain(in_styles.flatten()).collect();
        let (mut named, mut is_live) = (HashSet::new(), false);
        for _ in 0..MAX_ROUNDS {
            // A file that the page itself is still loading is not asked for twice.
            self.traffic.drain().await;
            for (listing, url, response) in self.traffic.take_listings() {
                let mime = response.head.headers.mime().unwrap_or_default();
                let read = tokio::task::spawn_blocking(move || {
                    listing.read(&url, &mime, &response.content(MAX_LISTING_BYTES))
                });
                let found = read.await.unwrap_or_default();
                is_live |= found.is_live;
                wanted.extend(found.resources);
            }
            let mut missing = Vec::new();
            for (mut url, expected) in wanted.drain(..) {
                url.set_fragment(None);
                if matches!(url.scheme(), "http" | "https")
                    && named.insert(url.clone())
                    && !self.is_known(&url)?
                {
                    missing.push((url, expected));
                }
            }
            if missing.is_empty() {
                break;
            }
            stream::iter(missing)
                .for_each_concurrent(AT_ONCE, |(url, expected)| self.fetch(url, expected))
                .await;
        }
        Ok((named, is_live))
    }

    fn is_known(&self, url: &Url) -> Result<bool, Problem> {
        let ledger = &self.recorder.ledger;
        let recorded = || {
            ledger
                .store()
                .lock()
                .recorded_resource(url.as_str())
                .map_err(|error| ledger.fail(error))
        };
        Ok(self.traffic.has_requested(url) || recorded()?.is_some())
    }

    /// Failures are noted in the traffic, like those of any resource.
    async fn fetch(&self, mut url: Url, expected: Expected) {
        let mut reach = self.reach;
        for _ in 0..MAX_REDIRECTS {
            // Pictures often carry a signature, which is no sign of a command.
            let path = url.join(url.path()).unwrap_or(url.clone());
            if self.recorder.login.is_some() && changes_something(&path, "") {
                return;
            }
            let mut headers = self.recorder.identity.resource_headers(&url, self.page, expected);
            self.jar.add_header(&url, &mut headers);
            let Ok(response) =
                self.recorder.fetch(get(&url, headers, reach), Purpose::Named, self.traffic).await
            else {
                return;
            };
            match super::redirect_target(&url, &response.head).flatten() {
                Some(target) if matches!(target.scheme(), "http" | "https") => url = target,
                _ => return,
            }
            // A public server must not steer a local page's request back inside.
            if response.class == AddressClass::Public {
                reach = Reach::Public;
            }
        }
    }
}
