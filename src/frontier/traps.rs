//! Lets traps end by themselves. A link is refused only when its page brought nothing new
//! *and* its URL looks like more of the same, so neither sign alone loses a page.

use url::Url;

use crate::model::Page;
use crate::scope::traps::{has_runaway_path, has_session_id, shape};
use crate::store::{Db, Result};

/// How many pages of one shape in a row may bring nothing: four empty years of a calendar.
const MAX_STALE_RUN: u32 = 50;

/// Notes a captured page, and returns whether it only repeats earlier ones.
pub(super) fn note_page(db: &Db, url: &Url, page: &Page) -> Result<bool> {
    let Some(fingerprint) = page.fingerprint else { return Ok(false) };
    let is_stale = !db.add_fingerprint(fingerprint)? && !page.has_new_resources;
    db.note_shape(&shape(url), is_stale)?;
    Ok(is_stale)
}

/// Whether a link from a stale page leads further into a trap.
pub(super) fn leads_deeper(db: &Db, link: &Url) -> Result<bool> {
    let allowed_run = if has_session_id(link) { 1 } else { MAX_STALE_RUN };
    Ok(has_runaway_path(link) || db.stale_run(&shape(link))? >= allowed_run)
}
