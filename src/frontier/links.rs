//! Admits a captured page's links.

use url::Url;

use super::{Frontier, traps};
use crate::model::{Link, LinkKind, Role, Skip, UrlId, Via};
use crate::scope::actions::changes_something;
use crate::scope::{Candidate, Refusal, Rules, is_same_host, page_url, without_parameters};
use crate::settings::ScopeKind;
use crate::store::{Db, PageLinks, Result, Sighting};

/// How many pages in a row may forward the browser out of scope, or without going deeper.
const MAX_FORWARDS: u32 = 5;

/// The line of a robots.txt that is at hand and forbids a URL.
pub type IsDisallowed<'a> = &'a dyn Fn(&Url) -> Option<String>;

/// What holds for all the links of one page.
struct Origin<'a> {
    page: &'a PageLinks,
    rules: &'a Rules,
    /// Whether the page is one that was asked for, so that its documents are too.
    is_wanted: bool,
    /// Whether it only repeats earlier pages.
    is_stale: bool,
    is_disallowed: IsDisallowed<'a>,
}

impl Frontier {
    pub(super) fn admit_links(
        &self,
        db: &Db,
        first: PageLinks,
        is_stale: bool,
        is_disallowed: IsDisallowed,
    ) -> Result<()> {
        if first.depth == 0 {
            if let Some(forward) = first.links.iter().find(|link| link.kind == LinkKind::Forward) {
                self.follow_seed(db, first.seed, &first.url, &forward.url)?;
            }
            self.warn_of_narrow_scope(db, &first)?;
        }
        // Visits end out of order, so a page can turn out to be closer to a seed than was thought. Then so are its links.
        let mut closer = self.admit_links_of(db, &first, is_stale, is_disallowed)?;
        while let Some(id) = closer.pop() {
            if let Some(page) = db.links_of(id, None)? {
                closer.extend(self.admit_links_of(db, &page, false, is_disallowed)?);
            }
        }
        Ok(())
    }

    /// Does so for a URL that has come closer, if it is captured already.
    pub(super) fn admit_links_again(&self, db: &Db, id: UrlId) -> Result<()> {
        db.links_of(id, None)?.map_or(Ok(()), |page| self.admit_links(db, page, false, &|_| None))
    }

    /// Returns the known URLs that this brings closer.
    fn admit_links_of(
        &self,
        db: &Db,
        page: &PageLinks,
        is_stale: bool,
        is_disallowed: IsDisallowed,
    ) -> Result<Vec<UrlId>> {
        let rules = &self.scopes.home(db, page.seed)?.rules;
        let is_covered = self.scopes.owner(db, &page.url, page.seed)?.is_some();
        let is_list = rules.is_list() && !is_covered;
        let is_wanted = page.depth == 0 || is_covered || rules.allowance(&page.url).is_some();
        let (origin, mut closer) =
            (Origin { page, rules, is_wanted, is_stale, is_disallowed }, Vec::new());
        for link in &page.links {
            // A forward is a redirect by other means, so it goes no deeper and may leave the scope.
            let is_forward = link.kind == LinkKind::Forward && page.forwards < MAX_FORWARDS;
            if is_forward || !is_list {
                closer.extend(self.admit_link(db, &origin, link, is_forward)?);
            }
        }
        Ok(closer)
    }

    fn admit_link(
        &self,
        db: &Db,
        origin: &Origin,
        link: &Link,
        is_forward: bool,
    ) -> Result<Option<UrlId>> {
        let Origin { page, rules, is_wanted, .. } = *origin;
        let Some(url) = page_url(link.url.clone(), rules.keeps_fragments()) else {
            return Ok(None);
        };
        let url = &if is_forward { url } else { without_parameters(url, &rules.crawl) };
        let is_attached = (is_forward && (is_wanted || page.forwards > 0))
            || (is_wanted && link.kind == LinkKind::Document);
        let step = u32::from(!is_forward);
        let role = if is_attached { Role::Attached } else { Role::Link };
        let candidate = Candidate {
            url,
            role,
            depth: page.depth + step,
            hops: (page.hops + step).max((!is_attached).into()),
        };
        let verdict = self.scopes.judge(db, candidate, page.seed)?;

        let is_risky = rules.crawl.is_logged_in()
            && (link.via == Via::Action || changes_something(url, &link.text));
        let of_link =
            is_risky.then_some(Skip::ChangesSomething).or(rules.judge_link(link, page.is_nofollow));
        let mut refusal = of_link.map(Refusal::from).or(verdict.refusal).or_else(|| {
            let rule = (origin.is_disallowed)(url).filter(|_| candidate.depth > 0)?;
            Some(Refusal { skip: Skip::Robots, rule: Some(rule) })
        });
        if refusal.is_none() && origin.is_stale && !is_attached && traps::leads_deeper(db, url)? {
            refusal = Some(Skip::Trap.into());
        }
        let sighting = Sighting {
            candidate: Candidate { hops: verdict.hops, ..candidate },
            from: Some((verdict.seed, page.id)),
            forwards: if is_forward { page.forwards + 1 } else { 0 },
            reach: page.reach,
        };
        let row = db.admit(sighting, refusal.as_ref())?;
        Ok(row.is_closer.then_some(row.id))
    }

    fn warn_of_narrow_scope(&self, db: &Db, seed: &PageLinks) -> Result<()> {
        const ENOUGH_LINKS: usize = 5;
        let rules = &self.scopes.home(db, seed.seed)?.rules;
        if rules.scope() != ScopeKind::Prefix
            || self.scopes.owner(db, &seed.url, seed.seed)?.is_none()
        {
            return Ok(());
        }
        let (mut all, mut outside) = (0, 0);
        for link in seed
            .links
            .iter()
            .filter(|link| link.kind == LinkKind::Anchor && is_same_host(&link.url, &seed.url))
        {
            all += 1;
            outside += usize::from(
                self.scopes.owner(db, &link.url, seed.seed)?.is_none()
                    && rules.allowance(&link.url).is_none(),
            );
        }
        if outside >= ENOUGH_LINKS && 2 * outside > all {
            tracing::warn!(
                "{outside} of the {all} links from {} to its own host are outside the scope; `--scope host` would follow them",
                seed.url
            );
        }
        Ok(())
    }
}
