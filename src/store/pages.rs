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
