//! One URL to one page result.
//!
//! The document is fetched directly first, hop by hop under the crawl's rules.
//! A tab is taken only if it turns out to be a page, and is served the recording.

mod named;
mod players;
mod robots;
mod session;
mod summary;
mod walls;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Method;
use url::Url;

pub use robots::RobotsCache;
pub use session::shows_session;

use crate::browser::{Document, Pool, PoolError, Rendering};
use crate::capture::{Jar, Purpose, Recorder, Response, Traffic};
use crate::model::{
    Failure, Gap, Headers, Lease, Outcome, PageResult, Problem, Reach, Request, ResponseHead, Skip,
};
use crate::scope::actions::changes_something;
use crate::scope::{is_excluded, page_url};
use crate::settings::Settings;
use crate::store::State;

/// Chromium's limit.
const MAX_REDIRECTS: usize = 20;

/// How often a page may set a cookie and send the browser on within one visit.
const MAX_COOKIE_HANDOVERS: usize = 3;

/// The longest that a site's `Retry-After` is honoured.
const MAX_HOST_PAUSE: Duration = Duration::from_secs(3600);

/// What visits share.
pub struct Visitor {
    /// The crawl's settings.
    pub settings: Arc<Settings>,
    /// The way to the network.
    pub recorder: Arc<Recorder>,
    /// The tabs.
    pub pool: Pool,
    /// Each origin's robots.txt.
    pub robots: RobotsCache,
    /// yt-dlp, if it is installed.
    pub ytdlp: Option<std::path::PathBuf>,
}

/// A visit that is under way.
struct Visit<'a> {
    visitor: &'a Visitor,
    lease: &'a Lease,
    traffic: Arc<Traffic>,
    jar: Jar,
    /// The hop that it has reached.
    url: Url,
    reach: Reach,
}

impl Visitor {
    /// Visits a URL. An error means that no browser can be started any more.
    pub async fn visit(&self, lease: &Lease) -> anyhow::Result<PageResult> {
        let traffic = Traffic::new();
        let _abandon = traffic.abandoned.clone().drop_guard();
        let login = self.recorder.login.as_ref();
        let at_start = login.map_or_else(|| lease.cookies.clone(), |login| login.profile().cookies);
        let (jar, url) = (Jar::new(&at_start), lease.url.clone());
        let mut visit = Visit { visitor: self, lease, traffic, jar, url, reach: lease.reach };
        let outcome = visit.run().await?;
        // By now the rules for the page's links are known too, so those need not be queued to be refused.
        let crawl_delay = match outcome {
            Outcome::Captured(ref page) if !page.links.is_empty() => {
                self.robots.crawl_delay(&visit.url, visit.reach).await
            }
            _ => None,
        };
        let mut cookies = visit.jar.cookies();
        if let Some(login) = login {
            // They stay in memory, and out of the store.
            login.update(&at_start, &std::mem::take(&mut cookies));
        }
        Ok(PageResult { landing: visit.url, reach: visit.reach, outcome, cookies, crawl_delay })
    }
}

impl Visit<'_> {
    async fn run(&mut self) -> anyhow::Result<Outcome> {
        let mut handovers = 0..MAX_COOKIE_HANDOVERS;
        loop {
            let response = match self.follow_redirects().await {
                Ok(response) => response,
                Err(outcome) => return Ok(*outcome),
            };
            let rendering = match is_page(&response) {
                false => None,
                true => match self.render(&response).await {
                    Ok(rendering) => Some(rendering),
                    Err(PoolError::Browser(error)) => return Err(error),
                    Err(PoolError::Page(problem)) if self.may_retry() => {
                        return Ok(self.give_up(problem, None));
                    }
                    Err(PoolError::Page(_)) => {
                        Some(Rendering { gaps: [Gap::Crashed].into(), ..Rendering::default() })
                    }
                },
            };
            match rendering.as_ref().and_then(|rendering| self.take_cookies(rendering)) {
                Some(destination) if handovers.next().is_some() => self.url = destination,
                _ if self.traffic.marks().saw_cut && self.may_retry() => {
                    let problem = Problem::new(
                        Failure::Cut,
                        "a resource broke off while the page was using it",
                    );
                    return Ok(Outcome::Retry { problem, pause_host: None });
                }
                _ => {
                    let page = self.conclude(&response, rendering).await;
                    // It is the page that was asked for that must be visited again, not the form or wall that it led to.
                    if page.as_ref().is_err_and(|problem| {
                        matches!(problem.failure, Failure::LoggedOut | Failure::Blocked)
                    }) {
                        self.url = self.lease.url.clone();
                    }
                    return Ok(page.map_or_else(Outcome::Failed, Outcome::Captured));
                }
            }
        }
    }

    async fn render(&self, response: &Response) -> Result<Rendering, PoolError> {
        let (url, traffic) = (&self.url, &self.traffic);
        self.visitor
            .pool
            .render(Document {
                url,
                response: response.clone(),
                cookies: self.jar.cookies(),
                traffic,
            })
            .await
    }

    /// Takes the cookies that a page left. If it set some and then made for another
    /// address at once, as gates do, returns that address: only this visit has the cookies.
    fn take_cookies(&mut self, rendering: &Rendering) -> Option<Url> {
        let (before, after) = (self.jar.cookies(), rendering.cookies.as_ref()?);
        self.jar = Jar::new(after);
        let is_new = |name: &str, value: &str| {
            !before.iter().any(|old| old.name == name && old.value == value)
        };
        let destination = page_url(
            rendering.findings.as_ref()?.early_destination.as_ref()?.parse().ok()?,
            self.visitor.settings.scope,
        )?;
        let is_gate = after.iter().any(|cookie| is_new(&cookie.name, &cookie.value));
        (is_gate
            && self.visitor.settings.cookies
            && !is_excluded(&self.visitor.settings.exclude, &destination))
        .then_some(destination)
    }

    /// Fetches hop after hop, up to a response that is worth keeping as a page or file.
    async fn follow_redirects(&mut self) -> Result<Response, Box<Outcome>> {
        for _ in 0..=MAX_REDIRECTS {
            self.check_rules().await?;
            let response = self.fetch().await.map_err(|problem| self.give_up(problem, None))?;
            self.jar.absorb(&self.url, &response.head.headers);
            self.reach = response.class.into();
            let Some(target) = redirect_target(&self.url, &response.head) else {
                return self.check_status(&response).map(|()| response);
            };
            let nowhere = || {
                Outcome::Failed(Problem::new(Failure::BadRedirect, "it redirects to no web URL"))
            };
            self.url = target
                .and_then(|url| page_url(url, self.visitor.settings.scope))
                .ok_or_else(nowhere)?;
        }
        self.url = self.lease.url.clone();
        Err(Outcome::Failed(Problem::new(Failure::BadRedirect, "its redirects do not end")).into())
    }

    async fn check_rules(&self) -> Result<(), Box<Outcome>> {
        let Visitor { settings, recorder, robots, .. } = self.visitor;
        if self.url != self.lease.url {
            if is_excluded(&settings.exclude, &self.url) {
                return Err(Outcome::Skipped(Skip::Excluded).into());
            }
            if recorder.login.is_some() && changes_something(&self.url, "") {
                return Err(Outcome::Skipped(Skip::ChangesSomething).into());
            }
            let state = recorder.ledger.store().lock().state_of(&self.url);
            // With a login, landing on a known page may mean having been sent to log in.
            if state.map_err(|error| Outcome::Failed(recorder.ledger.fail(error)))?
                == Some(State::Captured)
                && recorder.login.is_none()
            {
                return Err(Outcome::AlreadyCaptured.into());
            }
        }
        // Seeds are never blocked, and neither is where they lead.
        if self.lease.depth == 0 {
            return Ok(());
        }
        match robots.allows(&self.url, self.reach).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Outcome::Skipped(Skip::Robots).into()),
            // The page would fail in the same way, and that is the more useful thing to report.
            Err(problem) if matches!(problem.failure, Failure::Dns | Failure::AddressBlocked) => {
                Err(Outcome::Failed(problem).into())
            }
            Err(_) => Err(Outcome::Skipped(Skip::RobotsUnreachable).into()),
        }
    }

    async fn fetch(&self) -> Result<Response, Problem> {
        let recorder = &self.visitor.recorder;
        let mut headers = recorder.identity.navigation_headers(&self.url);
        self.jar.add_header(&self.url, &mut headers);
        recorder.fetch(get(&self.url, headers, self.reach), Purpose::Page, &self.traffic).await
    }

    /// An HTML error page is a page, unless the server may yet give the real one.
    fn check_status(&self, response: &Response) -> Result<(), Box<Outcome>> {
        let status = response.head.status;
        let problem = |failure| Problem::new(failure, format_args!("status {status}"));
        let asked_pause = retry_after(&response.head.headers);
        let outcome = match status {
            400.. if let Some(sign) = walls::sign_of_wall(&response.head, "", "") => {
                Outcome::Failed(Problem::new(Failure::Blocked, sign))
            }
            429 => self.give_up(
                problem(Failure::RateLimited),
                asked_pause.or(Some(Duration::from_secs(5))),
            ),
            502..=504 if self.may_retry() => {
                Outcome::Retry { problem: problem(Failure::HttpError), pause_host: asked_pause }
            }
            401 if self.visitor.recorder.login.is_some() => return Ok(()),
            400.. if !is_page(response) => Outcome::Failed(problem(Failure::HttpError)),
            _ => return Ok(()),
        };
        Err(outcome.into())
    }

    fn may_retry(&self) -> bool {
        self.lease.attempts < self.visitor.settings.retries
    }

    fn give_up(&self, problem: Problem, pause_host: Option<Duration>) -> Outcome {
        if problem.failure == Failure::BlockRule {
            Outcome::Skipped(Skip::BlockRule)
        } else if problem.failure.is_transient() && self.may_retry() {
            Outcome::Retry { problem, pause_host }
        } else {
            Outcome::Failed(problem)
        }
    }
}

/// A request without a body.
pub fn get(url: &Url, headers: Headers, reach: Reach) -> Request {
    Request { method: Method::GET, url: url.clone(), headers, body: Bytes::new(), reach }
}

/// Nothing if `head` is no redirect. Otherwise where it leads, if that is a URL.
fn redirect_target(from: &Url, head: &ResponseHead) -> Option<Option<Url>> {
    let location = head
        .headers
        .all("location")
        .next()
        .filter(|_| matches!(head.status, 301..=303 | 307 | 308))?;
    // Browsers escape the bytes as they stand, whatever encoding the server had in mind.
    let location =
        percent_encoding::percent_encode(location, percent_encoding::CONTROLS).to_string();
    Some(from.join(&location).ok().map(|mut target| {
        if target.fragment().is_none() {
            target.set_fragment(from.fragment());
        }
        target
    }))
}

fn retry_after(headers: &Headers) -> Option<Duration> {
    let value = headers.get("retry-after")?;
    let until_date =
        || httpdate::parse_http_date(&value).ok()?.duration_since(SystemTime::now()).ok();
    Some(value.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(MAX_HOST_PAUSE))
}

/// Whether a browser would show this response as a document that can load more.
fn is_page(response: &Response) -> bool {
    let headers = &response.head.headers;
    let disposition = headers.get("content-disposition").unwrap_or_default().to_ascii_lowercase();
    let start = String::from_utf8_lossy(&response.content(1024)).to_ascii_lowercase();
    if start.is_empty() || disposition.starts_with("attachment") || response.head.status == 205 {
        return false;
    }
    match headers.mime().as_deref() {
        Some("text/html" | "application/xhtml+xml" | "image/svg+xml") => true,
        Some("text/xml" | "application/xml") => {
            start.contains("<?xml-stylesheet") || start.contains("<html")
        }
        None | Some("unknown/unknown" | "application/unknown" | "*/*") => start
            .trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
            .starts_with('<'),
        Some(_) => false,
    }
}
