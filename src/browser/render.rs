//! One document's time in a tab, from its cookies going in to its links coming out.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use tokio::time::timeout;
use url::Url;

use super::cdp::CdpError;
use super::crowd::Crowd;
use super::frames::{HANG_TIME, Halt};
use super::settle::Settler;
use super::tab::Tab;
use crate::capture::{Response, Traffic};
use crate::model::{Cookie, Failure, Gap, Problem};
use crate::settings::Settings;

/// A page that has been fetched and is to be shown.
pub struct Document<'a> {
    /// Its address.
    pub url: &'a Url,
    /// Its recorded response.
    pub response: Response,
    /// The cookies that the visit has so far.
    pub cookies: Vec<Cookie>,
    /// The visit's requests.
    pub traffic: &'a Arc<Traffic>,
}

/// What the behaviours found in a frame.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// Its title.
    pub title: String,
    /// Its visible text.
    pub text: String,
    /// Each link's address and `type` attribute.
    pub links: Vec<(String, String)>,
    /// Where it would send the visitor without a click.
    pub forwards: Vec<String>,
    /// Everything that it loaded, cached or not.
    pub loaded: Vec<String>,
    /// Whether it tried to submit a form.
    pub tried_to_submit: bool,
}

/// What came of showing a page.
#[derive(Debug, Default)]
pub struct Rendering {
    /// The findings of all its frames together, unless the tab could not be asked.
    pub findings: Option<Findings>,
    /// Where it tried to go while it was still loading.
    pub early_destination: Option<String>,
    /// The cookies that it left, if the tab could be asked.
    pub cookies: Option<Vec<Cookie>>,
    /// What was given up on.
    pub gaps: BTreeSet<Gap>,
}

impl Rendering {
    pub(super) fn leaves_tab_usable(&self) -> bool {
        self.cookies.is_some() && !self.gaps.contains(&Gap::FrameLost)
    }
}

impl From<CdpError> for Halt {
    fn from(error: CdpError) -> Self {
        tracing::debug!("a tab refused a command: {error}");
        Self::Gone
    }
}

/// Shows `document`. An error means that the tab died, and that another might do better.
pub async fn render(
    tab: &mut Tab,
    document: Document<'_>,
    settings: &Settings,
    crowd: &Crowd,
) -> Result<Rendering, Problem> {
    let mut rendering = Rendering::default();
    let halt = show(tab, document, settings, crowd, &mut rendering).await.err();
    tab.proxy.detach();
    match halt {
        None => {}
        Some(Halt::Replaced) => _ = rendering.gaps.insert(Gap::NavigatedAway),
        // A browser that hangs makes all of its pages look hung.
        Some(Halt::Hung) if tab.browser().check_pulse().await => {
            _ = rendering.gaps.insert(Gap::Unresponsive)
        }
        Some(Halt::Hung | Halt::Gone) => {
            let victim = if tab.browser().is_alive() { "tab" } else { "browser" };
            return Err(Problem::new(Failure::Crashed, format_args!("the {victim} died")));
        }
    }
    Ok(rendering)
}

async fn show(
    tab: &mut Tab,
    document: Document<'_>,
    settings: &Settings,
    crowd: &Crowd,
    rendering: &mut Rendering,
) -> Result<(), Halt> {
    let Document { url, response, cookies, traffic } = document;
    tab.proxy.attach(traffic.clone(), url, response);
    let opening = async { tab.set_cookies(&cookies).await.and(tab.navigate(url).await) };
    // The page has not run yet, so a hang here is the previous page's doing.
    if let Some(refusal) = crowd.timeout(HANG_TIME, opening).await.ok_or(Halt::Gone)?? {
        // A dying browser aborts its navigations before it closes the pipe.
        if !tab.browser().check_pulse().await || !tab.is_alive() {
            return Err(Halt::Gone);
        }
        tracing::info!(%url, "Chromium will not show the page: {refusal}");
        rendering.gaps.insert(Gap::NotRendered);
        return Ok(());
    }

    let mut settler = Settler::new(tab, traffic, crowd);
    match timeout(settings.page_timeout.0, settler.quiet()).await {
        Ok(settled) => settled?,
        Err(_) => _ = rendering.gaps.insert(Gap::LoadTimeout),
    }
    // A page that never answered within its time has no world to ask.
    let top = settler.frames.worlds.first().cloned().ok_or(Halt::Hung)?;
    rendering.early_destination = settler.frames.step(&top, "destination()").await?;
    match timeout(settings.behavior_timeout.0, settler.exhaust(settings.autoscroll)).await {
        Ok(exhausted) => exhausted?,
        Err(_) => _ = rendering.gaps.insert(Gap::BehaviorTimeout),
    }
    if !settings.page_delay.0.is_zero() {
        settler.linger(settings.page_delay.0).await?;
    }

    let Settler { frames, loaded, .. } = settler;
    let mut findings: Findings = frames.step(&top, "finish()").await?.ok_or(Halt::Replaced)?;
    for world in frames.worlds.iter().skip(1).filter(|world| world.is_frame()) {
        findings.absorb(frames.step(world, "finish()").await?.unwrap_or_default());
    }
    findings
        .links
        .extend(tab.targets.view.borrow().popups.iter().map(|url| (url.clone(), String::new())));
    let lost_frame = tab.targets.view.borrow().lost_frame || frames.has_hung_part();
    rendering.gaps.extend(lost_frame.then_some(Gap::FrameLost));
    rendering.gaps.extend(findings.tried_to_submit.then_some(Gap::FormNotSubmitted));
    findings.loaded.extend(frames.resources.into_iter().chain(loaded));
    rendering.findings = Some(findings);

    let tidying = async {
        for origin in tab.proxy.detach() {
            tab.remove_service_workers(origin).await?;
        }
        tab.read_cookies().await
    };
    rendering.cookies = Some(crowd.timeout(HANG_TIME, tidying).await.ok_or(Halt::Hung)??);
    Ok(())
}

impl Findings {
    fn absorb(&mut self, frame: Self) {
        if !frame.text.trim().is_empty() {
            self.text.extend(["\n", &frame.text]);
        }
        self.links.extend(frame.links);
        self.loaded.extend(frame.loaded);
    }
}
