//! Captured pages.

use url::Url;

use super::{Db, Result, State, from_json, parsed, to_json};
use crate::archive::PageRow;
use crate::model::{Link, Page, Reach, UrlId};

impl Db {
    /// Marks a URL captured, and keeps what was found there.
    pub fn add_page(&self, url: UrlId, page: &Page, reach: Reach) -> Result<()> {
        self.set_state(url, State::Captured, None, None)?;
        self.add_to_count("rendered", page.rendered.into())?;
        self.run(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                url,
                &page.id,
                page.date.to_string(),
                page.status,
                &page.mime,
                page.rendered,
                <&str>::from(reach),
                to_json(&page.gaps)?,
                &page.title,
                to_json(&page.links)?,
                &page.text,
            ),
        )
    }

    /// Keeps a page's fingerprint. Returns whether it is new.
    pub fn add_fingerprint(&self, value: i64) -> Result<bool> {
        self.run("INSERT OR IGNORE INTO fingerprints VALUES (?)", [value])
            .map(|()| self.0.changes() > 0)
    }

    /// Lengthens or ends the run of stale pages of one URL shape.
    pub fn note_shape(&self, shape: &str, is_stale: bool) -> Result<()> {
        let sql = match is_stale {
            true => {
                "INSERT INTO stale_runs VALUES (?, 1) ON CONFLICT DO UPDATE SET length = length + 1"
            }
            false => "DELETE FROM stale_runs WHERE shape = ?",
        };
        self.run(sql, [shape])
    }

    /// The length of that run.
    pub fn stale_run(&self, shape: &str) -> Result<u32> {
        Ok(self
            .first("SELECT length FROM stale_runs WHERE shape = ?", [shape], |row| row.get(0))?
            .unwrap_or(0))
    }

    /// A captured page's address and links, and what those may dial.
    pub fn links_of(&self, url: UrlId) -> Result<Option<(Url, Vec<Link>, Reach)>> {
        self.first(
            "SELECT urls.url, links, pages.reach FROM pages JOIN urls ON urls.id = pages.url WHERE pages.url = ?",
            [url],
            |row| Ok((parsed(row, 0)?, from_json(row, 1)?, parsed(row, 2)?)),
        )
    }

    /// Hands every page to `each`, in the order in which they were found.
    pub fn each_page(&self, each: impl FnMut(PageRow) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let sql = "SELECT pages.id, urls.url, date, title, status, mime, depth, gaps, text
                   FROM pages JOIN urls ON urls.id = pages.url ORDER BY pages.url";
        let read = |row: &rusqlite::Row| {
            Ok(PageRow {
                id: row.get(0)?,
                url: row.get(1)?,
                ts: parsed(row, 2)?,
                title: row.get(3)?,
                status: row.get(4)?,
                mime: row.get(5)?,
                depth: row.get(6)?,
                seed: row.get::<_, u32>(6)? == 0,
                gaps: from_json(row, 7)?,
                text: row.get(8)?,
            })
        };
        self.each(sql, read, each)
    }
}
