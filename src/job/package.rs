//! Builds the WACZ file from the store and the finished WARC files.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Folder;
use super::naming::Beginning;
use crate::archive::{Package, Spool, WaczWriter};
use crate::settings::Settings;
use crate::store::Db;

/// Returns the file's name, or nothing if there is no page to package. Fails once `hurry` fires.
pub(super) fn write(
    db: &Db,
    folder: &Folder,
    settings: &Settings,
    beginning: &Beginning,
    crawl_name: &str,
    hurry: &CancellationToken,
) -> anyhow::Result<Option<String>> {
    let spool = || Spool::new(folder.archive().into());
    let [index, pages, problems, changes] = [(); 4].map(|()| spool());
    add_line(&problems, &json!({ "format": "copal-problems", "version": 1 }))?;
    add_line(&changes, &json!({ "format": "copal-changes", "version": 1 }))?;
    db.changes()?.iter().try_for_each(|change| add_line(&changes, change))?;
    let mut main_page: Option<(u32, String, Timestamp)> = None;
    db.each_page(|row| {
        if main_page.as_ref().is_none_or(|(depth, ..)| row.depth < *depth) {
            main_page = Some((row.depth, row.url.clone(), row.ts));
        }
        if settings.obey_noindex && row.robots.iter().any(|mark| mark == "noindex") {
            return add_line(
                &problems,
                &json!({ "url": row.url, "state": "captured", "reason": "noindex" }),
            );
        }
        add_line(&pages, &row)
    })?;
    let Some((_, main_page_url, main_page_date)) = main_page else { return Ok(None) };
    db.each_index_line(|line| Ok(index.append((line + "\n").as_bytes())?))?;

    db.each_trouble(u64::MAX, |trouble| add_line(&problems, &trouble))?;

    let package = Package {
        name: beginning.slug.clone(),
        title: settings.title.clone().unwrap_or_else(|| crawl_name.to_owned()),
        description: settings.description.clone(),
        operator: settings.operator.clone(),
        crawl_name: crawl_name.to_owned(),
        keywords: settings.tag.clone(),
        created: Timestamp::from_second(beginning.started.as_second())?,
        main_page_url,
        main_page_date,
    };
    let name = file_name(beginning);
    folder.replace(&name, |file| {
        let mut wacz = WaczWriter::new(file);
        for (warc, _) in db.warcs()? {
            anyhow::ensure!(!hurry.is_cancelled(), "interrupted");
            wacz.add_warc(&folder.archive(), &warc)?;
        }
        wacz.add_index(&index)?;
        wacz.add_pages(&pages)?;
        wacz.add_spool("reports/problems.jsonl", &problems)?;
        wacz.add_spool("reports/changes.jsonl", &changes)?;
        Ok(wacz.finish(&package)?)
    })?;
    Ok(Some(name))
}

pub(super) fn file_name(beginning: &Beginning) -> String {
    format!("{}.wacz", beginning.slug)
}

fn add_line(spool: &Spool, row: &impl Serialize) -> anyhow::Result<()> {
    Ok(spool.append((serde_json::to_string(row)? + "\n").as_bytes())?)
}
