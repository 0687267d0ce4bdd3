//! The engine: lease, visit, commit, stop.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::capture::Ledger;
use crate::frontier::{Frontier, Next};
use crate::model::{EndReason, Failure, Lease, Outcome, PageResult};
use crate::store::Counts;
use crate::visit::Visitor;

/// How long the visits under way get after a limit. They stay queued if they need more.
const GRACE_AFTER_LIMIT: Duration = Duration::from_secs(15);

/// The same after a signal, leaving time to finish the files before `docker stop` loses patience.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(5);

/// Pages that end within this time share one sync of the disk.
const CHECKPOINT_SPACING: Duration = Duration::from_millis(200);

/// How often the size limit and the progress are looked at while no visit ends.
const TICK: Duration = Duration::from_millis(250);

const MAX_TURNED_AWAY: u32 = 3;

const ELAPSED_FACT: &str = "elapsed";

/// How far a crawl has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The URLs in each state.
    pub counts: Counts,
    /// The size of the WARC files.
    pub bytes: u64,
    /// The time spent crawling, over all runs.
    pub elapsed: Duration,
}

/// How the outside asks a crawl to stop, and learns of its progress.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    /// Start nothing new, and let the pages under way finish.
    pub stop: CancellationToken,
    /// Do not wait for those either.
    pub hurry: CancellationToken,
    /// The latest progress.
    pub progress: watch::Sender<Progress>,
}

type Finished = (Lease, anyhow::Result<PageResult>);

/// One run of a crawl.
pub struct Engine {
    frontier: Frontier,
    visitor: Arc<Visitor>,
    ledger: Arc<Ledger>,
    controls: Controls,
    visits: JoinSet<Finished>,
    max_visits: usize,
    started: Instant,
    elapsed_before: Duration,
    /// How many pages in a row asked to log in.
    turned_away: u32,
    /// Why no more visits start, and when those under way are dropped.
    stopping: Option<(EndReason, Instant)>,
}

impl Engine {
    /// An engine that keeps `tabs` tabs supplied.
    pub fn new(
        frontier: Frontier,
        visitor: Arc<Visitor>,
        tabs: usize,
        controls: Controls,
    ) -> anyhow::Result<Self> {
        let ledger = visitor.recorder.ledger.clone();
        let elapsed_before = ledger.store().lock().fact(ELAPSED_FACT)?.unwrap_or_default();
        Ok(Self {
            frontier,
            visitor,
            ledger,
            controls,
            visits: JoinSet::new(),
            // The extra visits fetch documents and finish slow downloads, which need no tab.
            max_visits: tabs + tabs.div_ceil(2),
            started: Instant::now(),
            elapsed_before,
            turned_away: 0,
            stopping: None,
        })
    }

    /// Crawls until the queue is empty or something says stop.
    pub async fn run(mut self) -> EndReason {
        let committed = Arc::new(Notify::new());
        let _checkpoints =
            AbortOnDropHandle::new(tokio::spawn(keep_safe(self.ledger.clone(), committed.clone())));
        let ended = self.crawl(&committed).await;
        self.visits.shutdown().await;
        ended.unwrap_or_else(|error| {
            self.ledger.fail(error);
            EndReason::StorageFailed
        })
    }

    async fn crawl(&mut self, committed: &Notify) -> anyhow::Result<EndReason> {
        loop {
            self.report_progress()?;
            self.look_for_reasons_to_stop();
            let mut wake = Instant::now() + TICK;
            if let Some((reason, deadline)) = self.stopping {
                if self.visits.is_empty()
                    || deadline <= Instant::now()
                    || self.controls.hurry.is_cancelled()
                {
                    return Ok(self
                        .frontier
                        .natural_end()?
                        .filter(|_| reason != EndReason::StorageFailed)
                        .unwrap_or(reason));
                }
            } else {
                while self.visits.len() < self.max_visits {
                    match self.frontier.next()? {
                        Next::Visit(lease) => self.start(lease),
                        Next::End(reason) => return Ok(reason),
                        Next::Wait(wait) => {
                            wake = Instant::now() + wait.unwrap_or(TICK).min(TICK);
                            break;
                        }
                    }
                }
            }
            tokio::select! {
                Some(finished) = self.visits.join_next() => {
                    self.commit(finished?);
                    committed.notify_one();
                }
                () = self.controls.stop.cancelled(), if self.stopping.is_none() => {}
                () = sleep_until(wake) => {}
            }
        }
    }

    fn start(&mut self, lease: Lease) {
        let visitor = self.visitor.clone();
        self.visits.spawn(async move {
            let result = visitor.visit(&lease).await;
            (lease, result)
        });
    }

    fn commit(&mut self, (lease, result): Finished) {
        let result = match result {
            Ok(result) => result,
            Err(error) => {
                tracing::error!("{error:#}");
                return self.stop(EndReason::BrowserFailed, GRACE_AFTER_SIGNAL);
            }
        };
        match &result.outcome {
            Outcome::Failed(problem) if problem.failure == Failure::LoggedOut => {
                self.turned_away += 1
            }
            Outcome::Captured(page) if page.rendered => self.turned_away = 0,
            _ => {}
        }
        // The lock is held until any fault is noted, so that no checkpoint commits half a page.
        let db = self.ledger.store().lock();
        if self.ledger.fault().is_none() {
            let is_disallowed = |url: &url::Url| self.visitor.robots.is_known_to_disallow(url);
            let committed = self.frontier.commit(&db, &lease, result, is_disallowed);
            if let Err(error) = committed.and_then(|()| db.set_fact(ELAPSED_FACT, &self.elapsed()))
            {
                self.ledger.fail(error);
            }
        }
    }

    fn elapsed(&self) -> Duration {
        self.elapsed_before + self.started.elapsed()
    }

    fn report_progress(&self) -> anyhow::Result<()> {
        let counts = self.ledger.store().lock().counts()?;
        self.controls.progress.send_replace(Progress {
            counts,
            bytes: self.ledger.bytes(),
            elapsed: self.elapsed(),
        });
        Ok(())
    }

    fn look_for_reasons_to_stop(&mut self) {
        let settings = self.visitor.settings.clone();
        if self.ledger.fault().is_some() {
            self.stopping = Some((EndReason::StorageFailed, Instant::now()));
        } else if self.controls.stop.is_cancelled() {
            self.stop(EndReason::Interrupted, GRACE_AFTER_SIGNAL);
        } else if self.turned_away >= MAX_TURNED_AWAY {
            self.stop(EndReason::LoginLost, GRACE_AFTER_SIGNAL);
        } else if settings.time_limit.is_some_and(|limit| self.elapsed() >= limit.0) {
            self.stop(EndReason::TimeLimitReached, GRACE_AFTER_LIMIT);
        } else if settings.size_limit.is_some_and(|limit| self.ledger.bytes() >= limit.0) {
            self.stop(EndReason::SizeLimitReached, GRACE_AFTER_LIMIT);
        }
    }

    /// The first reason and the earliest deadline hold.
    fn stop(&mut self, reason: EndReason, grace: Duration) {
        let deadline = Instant::now() + grace;
        let (_, earliest) = self.stopping.get_or_insert((reason, deadline));
        *earliest = deadline.min(*earliest);
    }
}

async fn keep_safe(ledger: Arc<Ledger>, committed: Arc<Notify>) {
    while ledger.checkpoint().await.is_ok() {
        tokio::time::sleep(CHECKPOINT_SPACING).await;
        committed.notified().await;
    }
}
