//! A whole job: claim a folder, crawl into it, package the result and sum it up.

mod block_lists;
mod folder;
mod login;
mod naming;
mod package;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use folder::Folder;
pub use login::{Method, log_in};
pub use summary::Summary;

use self::naming::SeedSurvey;
use crate::browser::{self, Chromium, Launcher, Pool};
use crate::capture::{BrowserProfile, Identity, Ledger, Login, Recorder, recover_warcs};
use crate::crawl::Engine;
pub use crate::crawl::{Controls, Progress};
use crate::frontier::Frontier;
use crate::model::EndReason;
use crate::settings::{Layer, Mistakes, Settings};
use crate::store::{Counts, Store};
use crate::visit::{RobotsCache, Visitor};

/// Why a job did not start or did not end.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// The request was wrong, and nothing was changed.
    #[error(transparent)]
    Refused(#[from] Mistakes),
    /// Something else went wrong.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

fn refusal(why: String) -> JobError {
    Mistakes(vec![why]).into()
}

/// Refuses, before anything starts, the files that the crawl would fail on.
fn check_files(settings: &Settings) -> Result<(), JobError> {
    let profile = settings.browser_profile.as_deref().map(BrowserProfile::load).transpose();
    let checked = profile.and(browser::load_behaviors(&settings.behavior));
    checked.map(drop).map_err(|error| refusal(format!("{error:#}")))
}

/// What is settled once a crawl's seeds are queued.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Beginning {
    name: String,
    /// The name as it appears in file names.
    slug: String,
    started: Timestamp,
    bad_seed_lines: u64,
}

const BEGINNING_FACT: &str = "beginning";

/// The `tracing` target of messages that the user should see although nothing is wrong.
pub const NOTICE: &str = "copal::notice";

/// What `resume` found in a folder.
pub enum Resumption {
    /// There is work left.
    Unfinished(Box<Job>),
    /// There is none, and this is how it ended.
    Finished(Box<Summary>),
}

/// A crawl that has its folder, and is ready to run.
pub struct Job {
    folder: Folder,
    settings: Arc<Settings>,
    chromium: PathBuf,
    /// The seeds have been checked and are to be queued. A resumed crawl has them in its store.
    seeds: Option<SeedSurvey>,
}

impl Job {
    /// Checks the request and claims its folder, which may hold an unfinished run of the same crawl.
    pub fn new(mut settings: Settings) -> Result<Self, JobError> {
        let seeds = SeedSurvey::take(&settings)?;
        let chromium = browser::find_executable(false)?;
        settings.anchor_paths().map_err(anyhow::Error::from)?;
        check_files(&settings)?;
        let folder = Folder::claim(&settings, &seeds)?;
        Ok(Self { folder, settings: Arc::new(settings), chromium, seeds: Some(seeds) })
    }

    /// Takes up the crawl in `path`, with the settings that it was started with, or with a `new_profile`.
    pub fn resume(path: &Path, new_profile: Option<&PathBuf>) -> Result<Resumption, JobError> {
        if let Some(summary) = folder::final_summary(path) {
            return Ok(Resumption::Finished(summary.into()));
        }
        let folder = Folder::reopen(path)?;
        let mut settings = Settings::from_layers([Layer::from_file(&path.join(folder::SETTINGS))])?;
        settings.browser_profile = new_profile.cloned().or(settings.browser_profile);
        settings.anchor_paths().map_err(anyhow::Error::from)?;
        check_files(&settings)?;
        if new_profile.is_some() {
            folder.update_settings(&settings)?;
        }
        let chromium = browser::find_executable(false)?;
        Ok(Resumption::Unfinished(
            Self { folder, settings: Arc::new(settings), chromium, seeds: None }.into(),
        ))
    }

    /// The crawl folder.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The settings that it runs with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Crawls and packages. Whatever ends it, the folder is left valid and can be resumed.
    pub async fn run(mut self, controls: Controls) -> Result<Summary, JobError> {
        let store = Arc::new(self.folder.open_store()?);
        recover_warcs(&store.lock(), &self.folder.archive())?;
        let mut frontier =
            Frontier::open(store.clone(), self.settings.clone()).map_err(anyhow::Error::from)?;
        let verb = if store.lock().counts().is_ok_and(|counts| counts != Counts::default()) {
            "Resuming"
        } else {
            "Crawling"
        };
        let beginning = self.begin(&store, &mut frontier)?;
        tracing::info!(target: NOTICE, "{verb} {} into {}", beginning.name, self.folder.path().display());
        tracing::info!(target: NOTICE, "Scope: {}", frontier.describe_scope());
        Ok(self.crawl(store, frontier, beginning, controls).await?)
    }

    /// Queues the seeds, all or none, unless an earlier run has.
    fn begin(&mut self, store: &Store, frontier: &mut Frontier) -> Result<Beginning, JobError> {
        let earlier: Option<Beginning> =
            store.lock().fact(BEGINNING_FACT).map_err(anyhow::Error::from)?;
        let seeds = match (self.seeds.take(), &earlier) {
            (Some(seeds), _) => seeds,
            (None, Some(earlier)) => return Ok(earlier.clone()),
            (None, None) => SeedSurvey::take(&self.settings)?,
        };
        self.settings.for_each_seed(|seed| match seed {
            Ok(seed) => frontier.add_seed(seed).map_err(anyhow::Error::from),
            Err(bad_line) => {
                tracing::warn!("{bad_line}");
                Ok(())
            }
        })?;
        let SeedSurvey { name, slug, bad_lines, .. } = seeds;
        let fresh = Beginning { name, slug, started: Timestamp::now(), bad_seed_lines: bad_lines };
        let beginning =
            earlier.map_or(fresh, |earlier| Beginning { bad_seed_lines: bad_lines, ..earlier });
        let db = store.lock();
        db.set_fact(BEGINNING_FACT, &beginning)
            .and_then(|()| db.commit())
            .map_err(anyhow::Error::from)?;
        Ok(beginning)
    }

    async fn crawl(
        self,
        store: Arc<Store>,
        frontier: Frontier,
        beginning: Beginning,
        controls: Controls,
    ) -> anyhow::Result<Summary> {
        let settings = &self.settings;
        let (blocking, behaviors) =
            (block_lists::load(settings).await?, browser::load_behaviors(&settings.behavior)?);
        let (launcher, chromium) =
            Launcher::start(self.chromium.clone(), &settings.main_language(), false).await?;
        if let Some(reason) = launcher.unsandboxed_because {
            tracing::warn!("Chromium runs without its sandbox: {reason}");
        }
        let login = settings
            .browser_profile
            .as_deref()
            .map(BrowserProfile::load)
            .transpose()?
            .map(Login::new);
        let identity = Identity::new(settings, chromium.major_version());
        let warcinfo = self.warcinfo(&beginning, &identity, &launcher, &chromium);
        let archive = self.folder.archive();
        let ledger = Arc::new(Ledger::new(
            store.clone(),
            &archive,
            beginning.slug.clone(),
            warcinfo,
            settings.warc_size.0,
        )?);
        let recorder =
            Arc::new(Recorder::new(ledger.clone(), identity, blocking, login, settings.clone()));
        let tabs =
            settings.tabs.map_or_else(browser::default_tab_count, |tabs| tabs.get() as usize);
        tracing::info!(tabs, chromium = chromium.version, "started");
        let visitor = Arc::new(Visitor {
            settings: settings.clone(),
            robots: RobotsCache::new(recorder.clone(), settings),
            pool: Pool::new(
                launcher,
                chromium,
                recorder.clone(),
                settings.clone(),
                behaviors,
                tabs,
            ),
            ytdlp: which::which("yt-dlp").ok(),
            recorder,
        });

        self.folder.remove_summary()?;
        let mut end_reason =
            Engine::new(frontier, visitor.clone(), tabs, controls.clone())?.run().await;
        let ((), closed) = tokio::join!(visitor.pool.close(), ledger.close());
        if let Some(fault) = ledger.fault() {
            tracing::error!("{} cannot be written: {fault}", self.folder.path().display());
            end_reason = EndReason::StorageFailed;
        }
        closed.context("cannot finish the WARC files")?;
        if let (Some(login), Some(path)) = (&visitor.recorder.login, &settings.browser_profile)
            && settings.save_profile
            && end_reason != EndReason::LoginLost
        {
            login.profile().save(path).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }

        let mut wacz = None;
        if end_reason != EndReason::StorageFailed {
            match package::write(&store.lock(), &self.folder, settings, &beginning, &controls.hurry)
            {
                Ok(written) => wacz = written,
                Err(_) if controls.hurry.is_cancelled() => end_reason = EndReason::Interrupted,
                Err(error) => {
                    tracing::error!("the WACZ file cannot be written: {error:#}");
                    end_reason = EndReason::StorageFailed;
                }
            }
        }
        let elapsed = controls.progress.borrow().elapsed;
        let summary = Summary::gather(
            &store.lock(),
            self.folder.path(),
            &beginning,
            end_reason,
            wacz,
            elapsed,
        )?;
        tracing::info!(%end_reason, "ended");
        match self.folder.write(folder::SUMMARY, &serde_json::to_vec_pretty(&summary)?) {
            Err(error) if end_reason != EndReason::StorageFailed => Err(error),
            _ => Ok(summary),
        }
    }

    fn warcinfo(
        &self,
        beginning: &Beginning,
        identity: &Identity,
        launcher: &Launcher,
        chromium: &Chromium,
    ) -> Vec<(&'static str, String)> {
        let settings = &self.settings;
        let sandbox = if launcher.unsandboxed_because.is_some() { "off" } else { "on" };
        let fields = [
            ("software", Some(crate::SOFTWARE.to_owned())),
            ("isPartOf", Some(beginning.name.clone())),
            ("title", settings.title.clone()),
            ("description", settings.description.clone()),
            ("operator", settings.operator.clone()),
            ("robots", Some(settings.robots.to_string())),
            ("http-header-user-agent", Some(identity.user_agent.clone())),
            ("browser", Some(format!("Chromium/{}", chromium.version))),
            ("browser-sandbox", Some(sandbox.to_owned())),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
