//! Seeds: their rules, roots and cookies, what they have used, and how each ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::urls::key_of;
use super::{Db, Result, from_json, parsed, to_json, unsigned};
use crate::model::{Cookie, UrlId};
use crate::scope::Root;
use crate::settings::SeedRules;

/// Whether all that descends from a seed was visited.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SeedStatus {
    /// It was.
    Finished,
    /// Some of it is still queued.
    Unfinished,
    /// Its budget ran out.
    BudgetReached,
    /// Some of it lies too deep.
    DepthReached,
    /// The seed itself gave no page, or an error page.
    Failed,
}

/// What became of a seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeedResult {
    /// Its address.
    pub url: String,
    /// `captured`, `not_visited`, `status_404` and the like, or the reason why it failed or was skipped.
    pub outcome: String,
    /// Where its redirects ended.
    pub final_url: Option<String>,
    /// When that was captured.
    pub captured_at: Option<Timestamp>,
    /// Whether all that descends from it was visited.
    pub status: SeedStatus,
    /// How many pages descend from it, itself included.
    pub pages: u64,
    /// The size of their records.
    pub bytes: u64,
}

const RESULTS: &str = "SELECT seed.url,
        CASE WHEN status >= 400 THEN 'status_' || status WHEN status THEN 'captured'
             ELSE coalesce(landing.reason, 'not_visited') END,
        iif(seed.state IN ('queued', 'leased', 'waiting'), NULL, landing.url), date,
        CASE WHEN landing.state IN ('failed', 'skipped') OR status >= 400 THEN 'failed'
             WHEN status IS NULL THEN 'unfinished' ELSE coalesce(leftover, 'finished') END AS ending,
        coalesce(seeds.pages, 0), coalesce(bytes, 0)
    FROM urls AS seed JOIN urls AS landing ON landing.id = coalesce(seed.target, seed.id)
    LEFT JOIN pages ON pages.url = landing.id LEFT JOIN seeds ON seeds.url = seed.id
    LEFT JOIN leftovers ON leftovers.seed = seed.id WHERE seed.is_sitemap = 0";

fn read_result(row: &rusqlite::Row) -> Result<SeedResult> {
    Ok(SeedResult {
        url: row.get(0)?,
        outcome: row.get(1)?,
        final_url: row.get(2)?,
        captured_at: parsed(row, 3).ok(),
        status: parsed(row, 4)?,
        pages: unsigned(row, 5)?,
        bytes: unsigned(row, 6)?,
    })
}

impl Db {
    /// Keeps what sets a seed apart.
    pub fn describe_seed(&self, seed: UrlId, rules: &SeedRules, is_bare: bool) -> Result<()> {
        let sql = "INSERT INTO seeds (url, rules, is_bare) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET rules = ?2";
        self.run(sql, (seed, to_json(rules)?, is_bare))
    }

    /// A seed's address and rules.
    pub fn seed(&self, seed: UrlId) -> Result<(Url, SeedRules)> {
        let sql = "SELECT urls.url, coalesce(rules, '{}') FROM urls LEFT JOIN seeds ON seeds.url = id WHERE id = ?";
        let found = self.first(sql, [seed], |row| Ok((parsed(row, 0)?, from_json(row, 1)?)))?;
        found.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    /// Whether `url` is a seed or an extra URL.
    pub fn is_seed(&self, url: &Url) -> Result<bool> {
        Ok(self
            .first(
                "SELECT 1 FROM urls WHERE hash = ? AND url = ? AND is_sitemap = 0 AND seed IS NULL",
                key_of(url),
                |_| Ok(()),
            )?
            .is_some())
    }

    /// Keeps the cookies that a seed's pages start with.
    pub fn set_seed_cookies(&self, seed: UrlId, cookies: &[Cookie]) -> Result<()> {
        let sql = "INSERT INTO seeds (url, cookies) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cookies = ?2";
        self.run(sql, (seed, to_json(&cookies)?))
    }

    /// Adds to what a seed has used.
    pub fn charge_seed(&self, seed: UrlId, pages: u32, bytes: u64) -> Result<()> {
        let sql = "INSERT INTO seeds (url, pages, bytes) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET pages = pages + ?2, bytes = bytes + ?3";
        self.run(sql, (seed, pages, bytes as i64))
    }

    /// The pages and bytes that a seed has used.
    pub fn seed_usage(&self, seed: UrlId) -> Result<(u64, u64)> {
        let read = |row: &rusqlite::Row| Ok((unsigned(row, 0)?, unsigned(row, 1)?));
        Ok(self
            .first("SELECT pages, bytes FROM seeds WHERE url = ?", [seed], read)?
            .unwrap_or_default())
    }

    /// Keeps a root of the scope.
    pub fn add_root(&self, root: &Root, seed: UrlId) -> Result<()> {
        self.run("INSERT OR IGNORE INTO scope_roots VALUES (?, ?)", (&root.0, seed))
    }

    /// The seed that has this root.
    pub fn seed_of_root(&self, root: &Root) -> Result<Option<UrlId>> {
        self.first("SELECT seed FROM scope_roots WHERE root = ?", [&root.0], |row| row.get(0))
    }

    /// The first roots of the scope.
    pub fn roots(&self, most: u32) -> Result<Vec<Root>> {
        self.all("SELECT root FROM scope_roots LIMIT ?", [most], |row| row.get(0).map(Root))
    }

    /// Works out what is left of each seed. The results that follow are as of this call.
    pub fn take_stock_of_seeds(&self) -> Result<()> {
        self.0.execute_batch(
            "DROP TABLE IF EXISTS leftovers;
             CREATE TEMP TABLE leftovers (seed INTEGER PRIMARY KEY, leftover TEXT);
             INSERT INTO leftovers SELECT seed,
                 CASE WHEN max(reason IS NULL OR reason = 'robots_unreachable') THEN 'unfinished'
                      WHEN max(reason = 'seed_budget') THEN 'budget_reached' ELSE 'depth_reached' END
             FROM urls WHERE seed IS NOT NULL AND (state IN ('queued', 'leased', 'waiting')
                 OR reason IN ('seed_budget', 'too_deep', 'robots_unreachable')) GROUP BY seed",
        )
    }

    /// What became of the seed at `url`.
    pub fn seed_result(&self, url: &Url) -> Result<Option<SeedResult>> {
        static SQL: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| format!("{RESULTS} AND seed.hash = ? AND seed.url = ?"));
        self.first(&SQL, key_of(url), read_result)
    }

    /// What became of the first seeds.
    pub fn seed_results(&self, most: u32) -> Result<Vec<SeedResult>> {
        self.all(
            &format!("{RESULTS} AND seed.seed IS NULL ORDER BY seed.id LIMIT ?"),
            [most],
            read_result,
        )
    }

    /// How many seeds have each status.
    pub fn seed_statuses(&self) -> Result<std::collections::BTreeMap<String, u64>> {
        self.histogram(&format!(
            "SELECT ending, count(*) FROM ({RESULTS} AND seed.seed IS NULL) GROUP BY 1"
        ))
    }
}
