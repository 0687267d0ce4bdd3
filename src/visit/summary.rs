//! The end of a visit: waits for its last records, and describes the page.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;
use url::Url;

use super::Visitor;
use crate::browser::{Findings, Rendering};
use crate::capture::{Response, Traffic};
use crate::extract::read_html;
use crate::model::{Gap, Link, LinkKind, Page, Problem, Resource};
use crate::scope::{link, page_url};
use crate::settings::ScopeKind;

/// How much of a document is searched for links when no tab could.
const MAX_SOURCE_BYTES: u64 = 64_000_000;

/// Describes the page at `url`, and records the list of its resources. A file has no `rendering`.
pub(super) async fn conclude(
    visitor: &Visitor,
    url: &Url,
    response: &Response,
    rendering: Option<Rendering>,
    traffic: &Traffic,
) -> Result<Page, Problem> {
    let mut page = Page {
        id: traffic.page_id.clone(),
        date: response.date,
        status: response.head.status,
        mime: response.head.headers.mime(),
        ..Page::default()
    };
    let mut resources = traffic.finish().await;
    let Some(Rendering { findings, gaps, .. }) = rendering else { return Ok(page) };
    let findings = findings.unwrap_or_else(|| from_source(url, response));
    add_cached(visitor, &findings.loaded, &mut resources)?;

    page.rendered = !gaps.contains(&Gap::NotRendered) && !gaps.contains(&Gap::Crashed);
    page.gaps = gaps;
    page.gaps.extend(
        resources
            .values()
            .any(|resource| resource.error.is_some())
            .then_some(Gap::MissingResources),
    );
    page.links = links(&findings, visitor.settings.scope);
    (page.title, page.text) = (findings.title, findings.text);

    let info = json!({
        "version": 1,
        "pageid": page.id,
        "url": url,
        "ts": format!("{:.3}", page.date),
        "tsStatus": page.status,
        "gaps": page.gaps,
        "urls": resources,
    });
    visitor
        .recorder
        .ledger
        .record_json(format!("urn:pageinfo:{url}"), page.id.clone(), info)
        .await?;
    Ok(page)
}

fn from_source(url: &Url, response: &Response) -> Findings {
    let content_type = response.head.headers.get("content-type").unwrap_or_default();
    let source = read_html(&response.content(MAX_SOURCE_BYTES), url, &content_type);
    Findings { title: source.title, links: source.links, ..Findings::default() }
}

/// Adds what the browser took from its own cache, which the proxy saw for an earlier page.
fn add_cached(
    visitor: &Visitor,
    loaded: &[String],
    resources: &mut BTreeMap<String, Resource>,
) -> Result<(), Problem> {
    let ledger = &visitor.recorder.ledger;
    for address in loaded {
        let address = address.split('#').next().unwrap_or_default();
        if !resources.contains_key(address) {
            let recorded = ledger
                .store()
                .lock()
                .recorded_resource(address)
                .map_err(|error| ledger.fail(error))?;
            resources.extend(recorded.map(|resource| (address.to_owned(), resource)));
        }
    }
    Ok(())
}

fn links(findings: &Findings, scope: ScopeKind) -> Vec<Link> {
    let forward = |address: &String| {
        Some(Link { url: page_url(address.parse().ok()?, scope)?, kind: LinkKind::Forward })
    };
    let clickable = findings
        .links
        .iter()
        .filter_map(|(address, declared_type)| link(address, declared_type, scope));
    let mut seen = HashSet::new();
    findings
        .forwards
        .iter()
        .filter_map(forward)
        .chain(clickable)
        .filter(|link| seen.insert(link.clone()))
        .collect()
}
