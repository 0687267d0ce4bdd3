//! The frontier's rows: URLs, their hosts and the scope's roots.

use strum::{EnumString, IntoStaticStr};
use url::Url;

use super::{Db, Result, from_json, parsed, to_json};
use crate::model::{Cookie, Lease, Reach, Skip, UrlId};

/// Where a URL stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// Ready for a visit.
    Queued,
    /// Being visited.
    Leased,
    /// To be tried again later.
    Waiting,
    /// In the archive and the page list.
    Captured,
    /// In the archive as a redirect to another URL.
    Redirected,
    /// Given up on.
    Failed,
    /// Not to be requested.
    Skipped,
}

/// One way of getting to a URL.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    /// The URL.
    pub url: &'a Url,
    /// Clicks from the seed.
    pub depth: u32,
    /// The seed and the page that led here, unless this is a seed.
    pub from: Option<(UrlId, UrlId)>,
    /// How many pages in a row forwarded the browser here.
    pub forwards: u32,
    /// What a request for it may dial.
    pub reach: Reach,
}

/// A URL's row, as it was before [`Db::admit`].
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    /// Its id.
    pub id: UrlId,
    /// Its earlier state, unless it is new.
    pub was: Option<State>,
    /// Whether this way to it is shorter than any before.
    pub is_closer: bool,
}

/// A host that has queued URLs.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    /// Its id.
    pub id: i64,
    /// When its next page may start.
    pub due: i64,
    /// The pause that it asks for between pages, in milliseconds.
    pub delay: i64,
}

impl Db {
    /// Records a sighting. A new or skipped URL is queued unless there is a reason to `skip` it.
    pub fn admit(&self, sighting: Sighting, skip: Option<Skip>) -> Result<Admission> {
        let Sighting { url, depth, from, forwards, reach } = sighting;
        let (seed, referrer) = from.unzip();
        let state: &str = if skip.is_some() { State::Skipped } else { State::Queued }.into();
        let (reason, reach) = (skip.map(<&str>::from), <&str>::from(reach));
        let known = self.first(
            "SELECT id, state, depth, reason IS 'changes_something' FROM urls WHERE url = ?",
            [url.as_str()],
            |row| Ok((row.get(0)?, parsed(row, 1)?, row.get::<_, u32>(2)?, row.get::<_, bool>(3)?)),
        )?;
        let Some((id, was, known_depth, is_risky)) = known else {
            let host = self.host_id(url)?;
            self.run(
                "INSERT INTO urls (url, host, state, reason, depth, seed, referrer, forwards, reach)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (url.as_str(), host, state, reason, depth, seed, referrer, forwards, reach),
            )?;
            return Ok(Admission { id: self.0.last_insert_rowid(), was: None, is_closer: false });
        };
        let is_closer = depth < known_depth;
        // Another link's harmless wording does not make the same URL safe.
        if was == State::Skipped && skip.is_none() && !is_risky {
            self.run(
                "UPDATE urls SET state = 'queued', reason = NULL, detail = NULL,
                     depth = ?, seed = ?, referrer = ?, forwards = ?, reach = ? WHERE id = ?",
                (depth, seed, referrer, forwards, reach, id),
            )?;
        } else if is_closer {
            self.run("UPDATE urls SET depth = ? WHERE id = ?", (depth, id))?;
        }
        Ok(Admission { id, was: Some(was), is_closer })
    }

    fn host_id(&self, url: &Url) -> Result<i64> {
        let name = url.host_str().unwrap_or_default();
        if let Some(id) =
            self.first("SELECT id FROM hosts WHERE name = ?", [name], |row| row.get(0))?
        {
            return Ok(id);
        }
        self.run("INSERT INTO hosts (name) VALUES (?)", [name])?;
        Ok(self.0.last_insert_rowid())
    }

    /// The state of `url`, if it is known.
    pub fn state_of(&self, url: &Url) -> Result<Option<State>> {
        self.first("SELECT state FROM urls WHERE url = ?", [url.as_str()], |row| parsed(row, 0))
    }

    /// The shortest known way to a URL, in clicks.
    pub fn depth_of(&self, id: UrlId) -> Result<Option<u32>> {
        self.first("SELECT depth FROM urls WHERE id = ?", [id], |row| row.get(0))
    }

    /// The host with queued URLs that is due first.
    pub fn next_host(&self) -> Result<Option<Host>> {
        self.first(
            "SELECT id, due, delay FROM hosts WHERE queued > 0 ORDER BY due LIMIT 1",
            [],
            |row| Ok(Host { id: row.get(0)?, due: row.get(1)?, delay: row.get(2)? }),
        )
    }

    /// Starts no page on a host before `due`.
    pub fn postpone_host(&self, host: i64, due: i64) -> Result<()> {
        self.run("UPDATE hosts SET due = max(due, ?) WHERE id = ?", (due, host))
    }

    /// Starts no page on the host of `url` before `due`.
    pub fn postpone_host_of(&self, url: &Url, due: i64) -> Result<()> {
        self.postpone_host(self.host_id(url)?, due)
    }

    /// Sets the pause between pages on the host of `url`. A new pause starts `now`.
    pub fn set_host_delay(&self, url: &Url, delay: i64, now: i64) -> Result<()> {
        self.run(
            "UPDATE hosts SET delay = ?1, due = max(due, ?1 + ?2) WHERE id = ?3 AND delay != ?1",
            (delay, now, self.host_id(url)?),
        )
    }

    /// Hands out the shallowest, oldest queued URL of a host.
    pub fn lease(&self, host: i64) -> Result<Option<Lease>> {
        let lease = self.first(
            "SELECT id, url, depth, coalesce(urls.seed, id), forwards, attempts, reach,
                 coalesce((SELECT cookies FROM seed_cookies WHERE seed = urls.seed), '[]')
             FROM urls WHERE state = 'queued' AND host = ? ORDER BY depth, id LIMIT 1",
            [host],
            |row| {
                Ok(Lease {
                    id: row.get(0)?,
                    url: parsed(row, 1)?,
                    depth: row.get(2)?,
                    seed: row.get(3)?,
                    forwards: row.get(4)?,
                    attempts: row.get(5)?,
                    reach: parsed(row, 6)?,
                    cookies: from_json(row, 7)?,
                })
            },
        )?;
        if let Some(lease) = &lease {
            self.set_state(lease.id, State::Leased, None, None)?;
        }
        Ok(lease)
    }

    /// Moves a URL to `state`, for a reason if it failed or was skipped.
    pub fn set_state(
        &self,
        id: UrlId,
        state: State,
        reason: Option<&str>,
        detail: Option<&str>,
    ) -> Result<()> {
        let values = (<&str>::from(state), reason, detail, id);
        self.run("UPDATE urls SET state = ?, reason = ?, detail = ? WHERE id = ?", values)
    }

    /// Notes that a URL redirects to `target`.
    pub fn set_redirected(&self, id: UrlId, target: UrlId) -> Result<()> {
        self.run("UPDATE urls SET state = 'redirected', target = ? WHERE id = ?", (target, id))
    }

    /// Counts a failed attempt, and queues the URL again at `due`.
    pub fn set_waiting(&self, id: UrlId, due: i64) -> Result<()> {
        self.run(
            "UPDATE urls SET state = 'waiting', attempts = attempts + 1, due = ? WHERE id = ?",
            (due, id),
        )
    }

    /// Queues the waiting URLs that are due, and returns when the next one is.
    pub fn wake_waiting(&self, now: i64) -> Result<Option<i64>> {
        self.run("UPDATE urls SET state = 'queued' WHERE state = 'waiting' AND due <= ?", [now])?;
        self.first("SELECT due FROM urls WHERE state = 'waiting' ORDER BY due LIMIT 1", [], |row| {
            row.get(0)
        })
    }

    /// Queues the URLs whose visits never ended.
    pub fn release_leases(&self) -> Result<()> {
        self.run("UPDATE urls SET state = 'queued' WHERE state = 'leased'", [])
    }

    /// Queues, with fresh attempts, the URLs that failed or were skipped for one of these reasons.
    /// Each failed one gets back the `units` that it was charged.
    pub fn requeue(&self, reasons: &[&str], units: u32) -> Result<()> {
        self.run(
            "UPDATE counts SET value = value - ?2 * (SELECT count(*) FROM urls
                 WHERE state = 'failed' AND reason IN (SELECT value FROM json_each(?1)))
             WHERE name = 'quota'",
            (to_json(&reasons)?, units),
        )?;
        self.run(
            "UPDATE urls SET state = 'queued', reason = NULL, detail = NULL, attempts = 0
             WHERE reason IN (SELECT value FROM json_each(?))",
            [to_json(&reasons)?],
        )
    }

    /// Keeps the cookies that a seed's pages start with.
    pub fn set_seed_cookies(&self, seed: UrlId, cookies: &[Cookie]) -> Result<()> {
        self.run("REPLACE INTO seed_cookies VALUES (?, ?)", (seed, to_json(&cookies)?))
    }

    /// Keeps a root of the scope.
    pub fn add_scope_root(&self, root: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO scope_roots VALUES (?)", [root])
    }

    /// Every root of the scope.
    pub fn scope_roots(&self) -> Result<Vec<String>> {
        self.all("SELECT root FROM scope_roots", |row| row.get(0))
    }
}
