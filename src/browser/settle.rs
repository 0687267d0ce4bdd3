//! Decides when a page has nothing more to give, by events and never by a fixed wait.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::crowd::Crowd;
use super::frames::{Expectation, Frames, HANG_TIME, Halt, World};
use super::tab::Tab;
use super::targets::View;
use crate::capture::{Activity, Traffic};

/// How far ahead scheduled work is run, counted from the last thing that brought news.
const HORIZON: Duration = Duration::from_secs(5);

/// How far a page's clock may be moved for a slide show that keeps bringing news.
const MAX_CLOCK_LEAD: Duration = Duration::from_secs(60);

/// How far the clock is moved for a loader that waits for scrolling to pause.
const PAUSE: Duration = Duration::from_millis(600);

/// Work that shows no sign on the network for this long is taken never to end.
const STUCK_TIME: Duration = Duration::from_secs(2);

const FRAME: Duration = Duration::from_millis(16);

/// An announcement follows its resource's arrival within a frame or two, if it ever comes.
const MAX_SILENT_LOOKS: u32 = 2;

/// After this many stops without news, a page's changes are taken for an animation.
const MAX_FRUITLESS_STOPS: u32 = 8;

/// How a world looked across one drawn frame.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Look {
    is_working: bool,
    loaded: Vec<String>,
}

/// A page that is being brought to rest.
pub struct Settler<'a> {
    pub frames: Frames<'a>,
    /// What the page has finished loading.
    pub loaded: HashSet<String>,
    crowd: &'a Crowd,
    activity: watch::Receiver<Activity>,
    view: watch::Receiver<View>,
    /// Frames and resources that are no longer waited for.
    written_off: HashSet<String>,
    /// How often each resource was seen to have arrived without being announced.
    silent_looks: HashMap<String, u32>,
    clock_lead: Duration,
    /// Whether requests never paused. Then the clock must not move, and the horizon has passed in real time.
    is_restless: bool,
}

impl<'a> Settler<'a> {
    pub fn new(tab: &'a Tab, traffic: &Traffic, crowd: &'a Crowd) -> Self {
        Self {
            frames: Frames::new(tab, crowd),
            crowd,
            activity: traffic.watch(),
            view: tab.targets.view.subscribe(),
            loaded: HashSet::new(),
            written_off: HashSet::new(),
            silent_looks: HashMap::new(),
            clock_lead: Duration::ZERO,
            is_restless: false,
        }
    }

    pub fn activity(&self) -> Activity {
        *self.activity.borrow()
    }

    /// When requests that bring no news stop counting as a reason to wait.
    fn polling_from(&self, entered: Instant) -> Option<Instant> {
        let activity = self.activity();
        (activity.awaited_firsts == 0)
            .then(|| (activity.last_news + HORIZON).max(entered + HORIZON / 5))
    }

    fn is_only_polling(&self, entered: Instant) -> bool {
        self.polling_from(entered).is_some_and(|from| from <= Instant::now())
    }

    /// The frames that are still loading their documents.
    fn loading(&self) -> Vec<String> {
        self.view.borrow().loading.difference(&self.written_off).cloned().collect()
    }

    /// The resources that a renderer has asked for and the page has not got yet.
    fn unannounced(&mut self) -> Vec<String> {
        let mut awaited = Vec::new();
        for Expectation { url, may_stay_silent } in &self.frames.expected {
            if self.loaded.contains(url) || self.written_off.contains(url) {
                continue;
            }
            let looks = self.silent_looks.entry(url.clone()).or_default();
            *looks += u32::from(*may_stay_silent);
            awaited.extend((*looks <= MAX_SILENT_LOOKS).then(|| url.clone()));
        }
        awaited
    }

    /// Waits until the proxy has nothing in flight and no frame is loading, as far as that is worth waiting for.
    async fn await_network(&mut self, entered: Instant) {
        /// A frame that is loading without the network may have hung, which only a step can tell.
        const LOADING_CHECK: Duration = Duration::from_millis(250);
        loop {
            let is_idle = self.activity.borrow_and_update().awaited == 0;
            self.view.mark_unchanged();
            if is_idle && self.loading().is_empty() {
                return;
            }
            let limit = if is_idle {
                Some(Instant::now() + LOADING_CHECK)
            } else {
                self.polling_from(entered)
            };
            tokio::select! {
                biased;
                () = sleep_until(limit.unwrap_or(entered)), if limit.is_some() => return,
                _ = self.activity.changed() => {}
                _ = self.view.changed() => {}
            }
            if self.is_only_polling(entered) {
                return;
            }
        }
    }

    /// Waits until nothing is in flight, in the page or on the network. Timers may still be pending.
    pub async fn quiet(&mut self) -> Result<(), Halt> {
        let entered = Instant::now();
        self.is_restless = false;
        let (mut calm_rounds, mut stuck_for) = (0, Duration::ZERO);
        if self.frames.worlds.is_empty() {
            self.frames.survey().await?;
        }
        loop {
            let (round_start, changes_before_wait) = (Instant::now(), self.activity().changes);
            self.await_network(entered).await;
            let changes = self.activity().changes;
            let looks = self.frames.step_everywhere::<Look>("settle()").await?;
            let is_working = looks.iter().any(|look| look.is_working);
            self.loaded.extend(looks.into_iter().flat_map(|look| look.loaded));
            // While requests come and go, another round is certain, and the survey can wait for it.
            let is_moving = self.activity().changes != changes && !self.is_only_polling(entered);
            // A worker that starts during the survey is not in it, and no longer loading after it.
            let mut unfinished = self.loading();
            let has_new_world = !is_moving && self.frames.survey().await?;
            unfinished.extend(self.loading());

            unfinished.extend(self.unannounced());

            let activity = self.activity();
            if activity.changes != changes_before_wait {
                (calm_rounds, stuck_for) = (0, Duration::ZERO);
            }
            if activity.changes != changes || activity.awaited > 0 || has_new_world {
                calm_rounds = 0;
                if self.is_only_polling(entered) {
                    self.is_restless = true;
                    return Ok(());
                }
            } else if is_working || !unfinished.is_empty() {
                calm_rounds = 0;
                // Nothing announces the end of such work, so it is looked at again a frame later.
                sleep_until(round_start + FRAME).await;
                if activity.changes == changes_before_wait {
                    stuck_for += self.crowd.share_of(round_start.elapsed());
                }
                let is_parsing =
                    unfinished.iter().any(|id| Some(id.as_str()) == self.frames.top_id());
                if stuck_for > if is_parsing { HANG_TIME } else { STUCK_TIME }
                    || self.is_past_caring(entered)
                {
                    tracing::info!(?unfinished, "stopped waiting for work that showed no progress");
                    self.written_off.extend(unfinished);
                    self.frames.step_everywhere::<IgnoredAny>("forgive()").await?;
                    return Ok(());
                }
            } else {
                // A message between two worlds can be under way while each of them looks idle.
                calm_rounds += 1;
                if calm_rounds >= self.frames.worlds.len().min(2) {
                    return Ok(());
                }
            }
        }
    }

    /// Polling restarts the count of stuck time, so a page with both needs a limit of its own.
    fn is_past_caring(&self, entered: Instant) -> bool {
        self.polling_from(entered)
            .is_some_and(|from| self.crowd.share_of(from.elapsed()) > HANG_TIME)
    }

    /// Runs one frame's short timers, as a visitor would by pausing after a scroll or a click.
    pub async fn pause(&mut self, world: &World) -> Result<(), Halt> {
        let mut call = format!("advance({}, false)", PAUSE.as_millis());
        while !self.is_restless
            && self.frames.step::<u64>(world, &call).await?.is_some_and(|jump| jump > 0)
        {
            self.quiet().await?;
            call = "advance(null, false)".into();
        }
        Ok(())
    }

    /// Runs the timers that fall within the horizon, without waiting for them. The clock
    /// moves only while nothing is in flight, so no request times out early. Returns whether any ran.
    pub async fn run_clock(&mut self) -> Result<bool, Halt> {
        let (mut has_run, mut fruitless_stops, mut known_news) = (false, 0, None);
        while !self.is_restless {
            let news = self.activity().news;
            let renews = known_news.replace(news) != Some(news) && self.clock_lead < MAX_CLOCK_LEAD;
            fruitless_stops = if renews { 0 } else { fruitless_stops + 1 };
            let renewal = if renews { HORIZON.as_millis().to_string() } else { "null".into() };
            let call = format!("advance({renewal}, {})", fruitless_stops < MAX_FRUITLESS_STOPS);
            let jumps = self.frames.step_everywhere::<u64>(&call).await?;
            let Some(longest) = jumps.into_iter().max().filter(|&jump| jump > 0) else {
                return Ok(has_run);
            };
            self.clock_lead += Duration::from_millis(longest);
            has_run = true;
            self.quiet().await?;
        }
        Ok(true)
    }

    /// Stays on the page for `delay`, then lets whatever that started finish.
    pub async fn linger(&mut self, delay: Duration) -> Result<(), Halt> {
        tokio::time::sleep(delay).await;
        timeout(HANG_TIME, self.quiet()).await.unwrap_or(Ok(()))
    }
}
