//! What to visit next: order, politeness, limits and quota, over the store's rows.

mod commit;
mod ending;
mod pace;
mod traps;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::pace::Pace;
use crate::model::{EndReason, Lease};
use crate::scope::{Scope, page_url};
use crate::settings::{Seed, Settings};
use crate::store::{Db, Result, Sighting, Store};

/// What a rendered URL costs. This much is held back for every visit under way.
const RENDERED_UNITS: u32 = 3;

/// What any other URL costs.
const PLAIN_UNITS: u32 = 1;

/// What the engine should do next.
#[derive(Debug)]
pub enum Next {
    /// Visit this.
    Visit(Lease),
    /// Wait for a visit to end, or for this long at most.
    Wait(Option<Duration>),
    /// Stop. No visit is under way.
    End(EndReason),
}

/// The queue of one crawl.
pub struct Frontier {
    store: Arc<Store>,
    settings: Arc<Settings>,
    scope: Scope,
    pace: Pace,
    leased: u64,
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_micros().div_ceil(1000) as i64
}

impl Frontier {
    /// Takes up the queue where the last run left it.
    pub fn open(store: Arc<Store>, settings: Arc<Settings>) -> Result<Self> {
        let mut scope = Scope::new(&settings);
        let db = store.lock();
        db.release_leases()?;
        ending::give_another_chance(&db)?;
        for root in db.scope_roots()? {
            scope.add_root(root);
        }
        drop(db);
        Ok(Self { pace: Pace::new(settings.rate), store, settings, scope, leased: 0 })
    }

    /// Queues a seed, whatever the rules say of it, and widens the scope to cover it.
    pub fn add_seed(&mut self, seed: Seed) -> Result<()> {
        let Some(url) = page_url(seed.url, self.settings.scope) else { return Ok(()) };
        let store = self.store.clone();
        let db = store.lock();
        self.add_root(&db, self.scope.root_of(&url))?;
        db.admit(Sighting { url: &url, depth: 0, from: None, forwards: 0, reach: seed.reach }, None)
            .map(drop)
    }

    fn add_root(&mut self, db: &Db, root: Option<String>) -> Result<()> {
        match root {
            Some(root) if self.scope.add_root(root.clone()) => db.add_scope_root(&root),
            _ => Ok(()),
        }
    }

    /// The scope in force, in words.
    pub fn describe_scope(&self) -> String {
        self.scope.to_string()
    }

    /// Leases the next URL that may start now, breadth first on each host.
    pub fn next(&mut self) -> Result<Next> {
        let db = self.store.lock();
        let counts = db.counts()?;
        let units_if_all_render = counts.quota + (self.leased + 1) * u64::from(RENDERED_UNITS);
        let obstacle = if counts.queued == 0 {
            return ending::natural_end(&db).map(Next::End);
        } else if self
            .settings
            .max_pages
            .is_some_and(|most| counts.captured + self.leased >= most.get())
        {
            Some(EndReason::MaxUrlReached)
        } else if self.settings.quota.is_some_and(|most| units_if_all_render > most.get()) {
            Some(EndReason::QuotaReached)
        } else {
            None
        };
        if let Some(reason) = obstacle {
            // A visit under way may yet fail or cost less, and so make room.
            return Ok(if self.leased == 0 { Next::End(reason) } else { Next::Wait(None) });
        }

        loop {
            let now = now();
            let next_retry = db.wake_waiting(now)?;
            let next_host = db.next_host()?;
            let Some(host) = next_host.filter(|host| host.due <= now) else {
                let due = next_retry.into_iter().chain(next_host.map(|host| host.due)).min();
                return Ok(Next::Wait(due.map(|due| Duration::from_millis(due.abs_diff(now)))));
            };
            if let Err(wait) = self.pace.take_turn(host.id) {
                db.postpone_host(host.id, now + milliseconds(wait).max(1))?;
                continue;
            }
            // This also sends the host to the back of the line.
            db.postpone_host(host.id, now + host.delay)?;
            let lease = db.lease(host.id)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            self.leased += 1;
            return Ok(Next::Visit(lease));
        }
    }

    /// Why the crawl has ended by itself, if nothing is left to visit.
    pub fn natural_end(&self) -> Result<Option<EndReason>> {
        let db = self.store.lock();
        (db.counts()?.queued == 0).then(|| ending::natural_end(&db)).transpose()
    }
}
