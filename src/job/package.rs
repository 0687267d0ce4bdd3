//! Builds the WACZ file from the store and the finished WARC files.

use jiff::Timestamp;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Beginning, Folder};
use crate::archive::{Package, Spool, WaczWriter};
use crate::settings::Settings;
use crate::store::Db;

/// Returns the file's name, or nothing if there is no page to package. Fails once `hurry` fires.
pub(super) fn write(
    db: &Db,
    folder: &Folder,
    settings: &Settings,
    beginning: &Beginning,
    hurry: &CancellationToken,
) -> anyhow::Result<Option<String>> {
    let spool = || Spool::new(folder.archive().into());
    let (index, pages, problems) = (spool(), spool(), spool());
    let mut main_page: Option<(u32, String, Timestamp)> = None;
    db.each_page(|row| {
        if main_page.as_ref().is_none_or(|(depth, ..)| row.depth < *depth) {
            main_page = Some((row.depth, row.url.clone(), row.ts));
        }
        add_line(&pages, &row)
    })?;
    let Some((_, main_page_url, main_page_date)) = main_page else { return Ok(None) };
    db.each_index_line(|line| Ok(index.append((line + "\n").as_bytes())?))?;
    add_line(&problems, &serde_json::json!({ "format": "copal-problems", "version": 1 }))?;
    db.each_trouble(u64::MAX, |trouble| add_line(&problems, &trouble))?;

    let package = Package {
        name: beginning.slug.clone(),
        title: settings.title.clone().unwrap_or_else(|| beginning.name.clone()),
        description: settings.description.clone(),
        operator: settings.operator.clone(),
        crawl_name: beginning.name.clone(),
        created: Timestamp::from_second(beginning.started.as_second())?,
        main_page_url,
        main_page_date,
    };
    let name = format!("{}.wacz", beginning.slug);
    folder.replace(&name, |file| {
        let mut wacz = WaczWriter::new(file);
        for (warc, _) in db.warcs()? {
            anyhow::ensure!(!hurry.is_cancelled(), "interrupted");
            wacz.add_warc(&folder.archive(), &warc)?;
        }
        wacz.add_index(&index)?;
        wacz.add_pages(&pages)?;
        wacz.add_spool("reports/problems.jsonl", &problems)?;
        Ok(wacz.finish(&package)?)
    })?;
    Ok(Some(name))
}

fn add_line(spool: &Spool, row: &impl Serialize) -> anyhow::Result<()> {
    Ok(spool.append((serde_json::to_string(row)? + "\n").as_bytes())?)
}
