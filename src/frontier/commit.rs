//! Takes in a visit's result: its outcome, its cost and its links.

use std::time::Duration;

use url::Url;

use super::{Frontier, PLAIN_UNITS, RENDERED_UNITS, milliseconds, now, traps};
use crate::model::{
    Failure, Lease, Link, LinkKind, Outcome, PageResult, Problem, Reach, Skip, UrlId, Via,
};
use crate::scope::actions::changes_something;
use crate::scope::is_same_host;
use crate::settings::ScopeKind;
use crate::store::{Db, Result, Sighting, State};

/// How many pages in a row may forward the browser out of scope, or without going deeper.
const MAX_FORWARDS: u32 = 5;

/// A captured page, as the origin of links.
struct Source {
    id: UrlId,
    url: Url,
    links: Vec<Link>,
    depth: u32,
    forwards: u32,
    reach: Reach,
    /// Whether it only repeats earlier pages.
    is_stale: bool,
}

impl Frontier {
    /// Records the end of a visit. `is_disallowed` says what robots.txt is already known to forbid.
    pub fn commit(
        &mut self,
        db: &Db,
        lease: &Lease,
        result: PageResult,
        is_disallowed: impl Fn(&Url) -> bool,
    ) -> Result<()> {
        self.leased -= 1;
        // Another URL's redirect got there first.
        if db.state_of(&lease.url)? == Some(State::Captured) {
            return Ok(());
        }
        let PageResult { landing, reach, outcome, cookies, crawl_delay } = result;
        if let Outcome::Retry { problem, pause_host } = &outcome {
            return retry(db, lease, &landing, problem, *pause_host);
        }
        if let Some(delay) = crawl_delay {
            db.set_host_delay(&landing, milliseconds(delay), now())?;
        }
        if lease.depth == 0 && !cookies.is_empty() && self.settings.scope != ScopeKind::Page {
            db.set_seed_cookies(lease.seed, &cookies)?;
        }
        let (id, was) = if landing == lease.url {
            (lease.id, None)
        } else {
            self.redirect(db, lease, &landing, reach)?
        };
        db.charge(match &outcome {
            Outcome::Captured(page) if page.rendered && was != Some(State::Captured) => {
                RENDERED_UNITS
            }
            Outcome::Skipped(_) if id == lease.id => 0,
            _ => PLAIN_UNITS,
        })?;

        // A landing that is known in its own right gets its own verdict, unless this visit has captured it.
        let is_ours = matches!(was, None | Some(State::Skipped));
        let url = landing.as_str();
        match outcome {
            Outcome::Captured(page) if was != Some(State::Captured) => {
                let gaps = page.gaps.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
                tracing::info!(url, page = page.id, status = page.status, gaps, "captured");
                db.add_page(id, &page, reach)?;
                let depth = db.depth_of(id)?.unwrap_or(lease.depth);
                let is_stale = self.settings.avoid_traps && traps::note_page(db, &landing, &page)?;
                let source = Source {
                    is_stale,
                    id,
                    url: landing,
                    links: page.links,
                    depth,
                    forwards: lease.forwards,
                    reach,
                };
                self.admit_links(db, lease.seed, source, is_disallowed)
            }
            Outcome::Failed(Problem { failure, detail }) if is_ours => {
                let hint = if failure == Failure::Tls && lease.depth == 0 {
                    "; the site may speak only http://"
                } else {
                    ""
                };
                tracing::warn!(url, reason = %failure, "failed: {url} ({detail}{hint})");
                db.set_state(id, State::Failed, Some(failure.into()), Some(&detail))
            }
            Outcome::Skipped(reason) if is_ours => {
                tracing::info!(url, %reason, "skipped");
                db.set_state(id, State::Skipped, Some(reason.into()), None)
            }
            _ => Ok(()),
        }
    }

    /// Links a URL to where it led. Returns the landing's row, and its state before.
    fn redirect(
        &mut self,
        db: &Db,
        lease: &Lease,
        landing: &Url,
        reach: Reach,
    ) -> Result<(UrlId, Option<State>)> {
        tracing::info!(url = lease.url.as_str(), to = landing.as_str(), "redirected");
        if lease.depth == 0 {
            self.follow_seed(db, &lease.url, landing)?;
        }
        let from = Some((lease.seed, lease.id));
        let row = db.admit(
            Sighting { url: landing, depth: lease.depth, from, forwards: lease.forwards, reach },
            None,
        )?;
        db.set_redirected(lease.id, row.id)?;
        Ok((row.id, row.was))
    }

    /// Keeps the scope with a seed that has moved, or says that it cannot.
    fn follow_seed(&mut self, db: &Db, seed: &Url, landing: &Url) -> Result<()> {
        self.add_root(db, self.scope.root_after_redirect(seed, landing))?;
        if self.settings.scope != ScopeKind::Page && !self.scope.covers(landing) {
            tracing::warn!(
                "the seed {seed} leads to {landing}, which is outside the scope. \
                 Only that page is captured; make it a seed to crawl on from there."
            );
        }
        Ok(())
    }

    fn admit_links(
        &mut self,
        db: &Db,
        seed: UrlId,
        first: Source,
        is_disallowed: impl Fn(&Url) -> bool,
    ) -> Result<()> {
        let is_list = self.settings.scope == ScopeKind::Page;
        if first.depth == 0 && !is_list {
            if let Some(forward) = first.links.iter().find(|link| link.kind == LinkKind::Forward) {
                self.follow_seed(db, &first.url, &forward.url)?;
            }
            self.warn_of_narrow_scope(&first);
        }
        let mut sources = vec![first];
        while let Some(source) = sources.pop() {
            let is_wanted = source.depth == 0 || self.scope.covers(&source.url);
            for Link { url, kind, text, via } in &source.links {
                // A forward is a redirect by other means, so it goes no deeper and may leave the scope.
                let is_forward = *kind == LinkKind::Forward && source.forwards < MAX_FORWARDS;
                if is_list && !is_forward {
                    continue;
                }
                let (depth, forwards) = if is_forward {
                    (source.depth, source.forwards + 1)
                } else {
                    (source.depth + 1, 0)
                };
                let belongs_to_page = (is_forward && (is_wanted || source.forwards > 0))
                    || (is_wanted && *kind == LinkKind::Document);
                let skip = self.scope.judge(url, depth, belongs_to_page).err();
                let skip =
                    skip.or_else(|| (depth > 0 && is_disallowed(url)).then_some(Skip::Robots));
                let is_risky = self.settings.browser_profile.is_some()
                    && (*via == Via::Action || changes_something(url, text));
                let skip = skip.or(is_risky.then_some(Skip::ChangesSomething));
                let is_trap = skip.is_none()
                    && source.is_stale
                    && !belongs_to_page
                    && traps::leads_deeper(db, url)?;
                let skip = skip.or(is_trap.then_some(Skip::Trap));
                let row = db.admit(
                    Sighting {
                        url,
                        depth,
                        from: Some((seed, source.id)),
                        forwards,
                        reach: source.reach,
                    },
                    skip,
                )?;
                // Visits end out of order, so a page can turn out to be closer to a seed than was thought. Then so are its links.
                if row.is_closer
                    && let Some((url, links, reach)) = db.links_of(row.id)?
                {
                    sources.push(Source {
                        is_stale: false,
                        id: row.id,
                        url,
                        links,
                        depth,
                        forwards,
                        reach,
                    });
                }
            }
        }
        Ok(())
    }

    fn warn_of_narrow_scope(&self, seed: &Source) {
        const ENOUGH_LINKS: usize = 5;
        let on_host = seed
            .links
            .iter()
            .filter(|link| link.kind == LinkKind::Anchor && is_same_host(&link.url, &seed.url));
        let (inside, outside): (Vec<_>, Vec<_>) =
            on_host.partition(|link| self.scope.covers(&link.url));
        if self.settings.scope == ScopeKind::Prefix
            && self.scope.covers(&seed.url)
            && outside.len() >= ENOUGH_LINKS.max(inside.len() + 1)
        {
            let (count, all) = (outside.len(), outside.len() + inside.len());
            tracing::warn!(
                "{count} of the {all} links from {} to its own host are outside the scope; `--scope host` would follow them",
                seed.url
            );
        }
    }
}

fn retry(
    db: &Db,
    lease: &Lease,
    landing: &Url,
    problem: &Problem,
    pause_host: Option<Duration>,
) -> Result<()> {
    tracing::info!(url = lease.url.as_str(), reason = %problem.failure, detail = problem.detail, "will be retried");
    let backoff = match problem.failure {
        Failure::Crashed => Duration::ZERO,
        _ => Duration::from_secs(1 << (2 * lease.attempts.min(4))),
    };
    if let Some(pause) = pause_host {
        db.postpone_host_of(landing, now() + milliseconds(pause))?;
    }
    db.set_waiting(lease.id, now() + milliseconds(pause_host.unwrap_or_default().max(backoff)))
}
