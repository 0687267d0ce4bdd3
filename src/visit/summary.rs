//! The end of a visit: fetches what is still lacking, waits for the last records, and describes the page.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;
use url::Url;

use super::named::Fetcher;
use super::{Visit, players, walls};
use crate::browser::{Findings, Rendering};
use crate::capture::Response;
use crate::extract::{read_html, read_pdf, refresh_target};
use crate::model::{Failure, FoundLink, Gap, Link, Page, Problem, Resource, Via};
use crate::scope::link;
use crate::settings::ScopeKind;

/// How much of a document is read to find its links.
const MAX_SOURCE_BYTES: u64 = 100_000_000;

impl Visit<'_> {
    /// Describes the page, and records what is known of it. A file has no `rendering`.
    pub(super) async fn conclude(
        &self,
        response: &Response,
        rendering: Option<Rendering>,
    ) -> Result<Page, Problem> {
        let mut page = Page {
            id: self.traffic.page_id.clone(),
            date: response.date,
            status: response.head.status,
            mime: response.head.headers.mime(),
            ..Page::default()
        };
        let Some(Rendering { findings, gaps, script_errors, artifacts, .. }) = rendering else {
            self.check_session(response, None).await?;
            if page.status >= 400 {
                return Err(Problem::new(
                    Failure::HttpError,
                    format_args!("status {}", page.status),
                ));
            }
            self.read_file(response, &mut page).await;
            return Ok(page);
        };
        let mut findings = findings.unwrap_or_else(|| from_source(&self.url, response));
        if let Some(sign) = walls::sign_of_wall(&response.head, &findings.title, &findings.text) {
            return Err(Problem::new(Failure::Blocked, sign));
        }
        self.check_session(response, Some(&findings)).await?;
        page.rendered = !gaps.contains(&Gap::NotRendered) && !gaps.contains(&Gap::Crashed);
        page.gaps = gaps;
        let mut players = Vec::new();
        if self.visitor.settings.autofetch {
            let fetcher = Fetcher {
                recorder: &self.visitor.recorder,
                traffic: &self.traffic,
                page: &self.url,
                jar: &self.jar,
                reach: self.reach,
            };
            let (named, is_live) = fetcher.fetch_all(&findings).await?;
            findings.loaded.extend(named.into_iter().map(String::from));
            page.gaps.extend(is_live.then_some(Gap::LiveMedia));
            players = self.players_without_media(&findings).await;
            page.gaps.extend((!players.is_empty()).then_some(Gap::MediaNotCaptured));
        }
        let mut resources = self.traffic.finish().await;
        self.add_cached(&findings.loaded, &mut resources)?;
        let is_missing = |resource: &Resource| {
            resource.error.is_some_and(|failure| failure != Failure::BlockRule)
        };
        let marks = self.traffic.marks();
        page.gaps.extend(
            (marks.saw_cut || resources.values().any(is_missing)).then_some(Gap::MissingResources),
        );
        page.has_new_resources = marks.has_new_resources;
        let in_header = response
            .head
            .headers
            .get("refresh")
            .and_then(|content| refresh_target(&content, &self.url));
        let in_markup = findings
            .refresh
            .and_then(|(content, base)| refresh_target(&content, &base.parse().ok()?));
        findings.forwards.extend(in_header.or(in_markup).map(String::from));
        let forwards =
            findings.forwards.into_iter().map(|address| FoundLink::bare(address, Via::Forward));
        page.links = distinct_links(forwards.chain(findings.links), self.visitor.settings.scope);
        (page.title, page.text) = (findings.title, findings.text);

        let info = json!({
            "version": 1,
            "pageid": page.id,
            "url": self.url,
            "ts": format!("{:.3}", page.date),
            "tsStatus": page.status,
            "gaps": page.gaps,
            "consent": findings.consent,
            "playersWithoutMedia": players,
            "scriptErrors": script_errors,
            "urls": resources,
            "links": page.links,
        });
        let artifacts =
            artifacts.into_iter().map(|artifact| (artifact.kind, artifact.mime, artifact.content));
        for (kind, mime, content) in
            artifacts.chain([("pageinfo", "application/json", info.to_string().into())])
        {
            let uri = format!("urn:{kind}:{}", self.url);
            self.visitor
                .recorder
                .ledger
                .record_artifact(uri, mime, page.id.clone(), content)
                .await?;
        }
        Ok(page)
    }

    /// A linked file can lead on too: a PDF file to pages, and a playlist to its segments.
    async fn read_file(&self, response: &Response, page: &mut Page) {
        let (settings, recorder) = (&self.visitor.settings, &self.visitor.recorder);
        if settings.autofetch {
            let fetcher = Fetcher {
                recorder,
                traffic: &self.traffic,
                page: &self.url,
                jar: &self.jar,
                reach: self.reach,
            };
            let is_live =
                fetcher.fetch_all(&Findings::default()).await.is_ok_and(|(_, is_live)| is_live);
            page.gaps.extend(is_live.then_some(Gap::LiveMedia));
            let is_missing =
                self.traffic.finish().await.values().any(|resource| resource.error.is_some());
            page.gaps.extend(is_missing.then_some(Gap::MissingResources));
        }
        if settings.scope != ScopeKind::Page && response.content(5) == b"%PDF-" {
            let (response, url) = (response.clone(), self.url.clone());
            match tokio::task::spawn_blocking(move || {
                read_pdf(&response.content(MAX_SOURCE_BYTES), &url)
            })
            .await
            {
                Ok(Ok(urls)) => {
                    page.links = distinct_links(
                        urls.into_iter().map(|url| FoundLink::bare(url, Via::Pdf)),
                        settings.scope,
                    )
                }
                _ => _ = page.gaps.insert(Gap::LinksNotRead),
            }
        }
    }

    async fn players_without_media(&self, findings: &Findings) -> Vec<Url> {
        let fed = self.traffic.marks().media_origins;
        let players: HashSet<Url> =
            findings.players.iter().filter_map(|address| address.parse().ok()).collect();
        let mut left = Vec::new();
        for player in players
            .into_iter()
            .filter(|url| url.scheme().starts_with("http") && !fed.contains(&url.origin()))
        {
            if let Some(ytdlp) = &self.visitor.ytdlp {
                match players::fetch_with_ytdlp(
                    ytdlp,
                    &player,
                    &self.visitor.recorder,
                    &self.traffic,
                    self.reach,
                )
                .await
                {
                    Ok(()) => continue,
                    Err(error) => tracing::info!(%player, "yt-dlp found no media: {error:#}"),
                }
            }
            left.push(player);
        }
        left
    }

    /// Adds what the page used without asking the proxy, which saw it for an earlier page.
    fn add_cached(
        &self,
        loaded: &[String],
        resources: &mut BTreeMap<String, Resource>,
    ) -> Result<(), Problem> {
        let ledger = &self.visitor.recorder.ledger;
        for address in loaded {
            if !resources.contains_key(address) {
                let recorded = ledger
                    .store()
                    .lock()
                    .recorded_resource(address)
                    .map_err(|error| ledger.fail(error))?;
                resources.extend(recorded.map(|resource| (address.clone(), resource)));
            }
        }
        Ok(())
    }
}

fn from_source(url: &Url, response: &Response) -> Findings {
    let content_type = response.head.headers.get("content-type").unwrap_or_default();
    let source = read_html(&response.content(MAX_SOURCE_BYTES), url, &content_type);
    Findings { title: source.title, links: source.links, ..Findings::default() }
}

fn distinct_links(found: impl Iterator<Item = FoundLink>, scope: ScopeKind) -> Vec<Link> {
    let mut seen = HashSet::new();
    found
        .filter_map(|found| link(found, scope))
        .filter(|link| seen.insert((link.url.clone(), link.kind)))
        .collect()
}
