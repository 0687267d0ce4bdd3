//! Reads the seed list beside the crawl, so that a long one does not hold up the start.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::frontier::Frontier;
use crate::list::{Entry, Seed, SeedList};
use crate::store::{Db, Result};

const BATCH_ROWS: u64 = 2000;

/// No page starts before this many rows are queued, so that a list of the usual length is known whole.
const ROWS_BEFORE_START: u64 = 20_000;

/// How far the list has been queued.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loading {
    /// The rows so far.
    rows: u64,
    /// The seeds among them.
    pub seeds: u64,
    /// The bad lines among them.
    pub bad_lines: u64,
    /// Whether there are no more.
    pub is_done: bool,
    /// Whether that is because the list breaks off.
    pub is_broken: bool,
}

impl Loading {
    const FACT: &str = "loading";

    /// As the store has it.
    pub fn of(db: &Db) -> Result<Self> {
        Ok(db.fact(Self::FACT)?.unwrap_or_default())
    }
}

#[derive(Default)]
pub(super) struct Batch {
    rows: u64,
    seeds: Vec<Seed>,
    complaints: Vec<String>,
    /// How the reading ended, in the last batch.
    end: Option<anyhow::Result<()>>,
}

pub(super) struct Feed {
    pub loading: Loading,
    batches: mpsc::Receiver<Batch>,
}

impl Feed {
    /// Goes on where `loading` left off.
    pub fn start(list: Option<SeedList>, mut loading: Loading) -> Self {
        let (sender, batches) = mpsc::channel(2);
        loading.is_done |= list.is_none();
        if let Some(list) = list.filter(|_| !loading.is_done) {
            std::thread::spawn(move || read(&list, loading.rows, &sender));
        }
        Self { loading, batches }
    }

    pub fn allows_start(&self) -> bool {
        self.loading.is_done || self.loading.rows >= ROWS_BEFORE_START
    }

    pub async fn next(&mut self) -> Option<Batch> {
        self.batches.recv().await
    }

    pub fn queue(&mut self, db: &Db, frontier: &Frontier, batch: Batch) -> Result<()> {
        let (has_started, loading) = (self.allows_start(), &mut self.loading);
        batch.complaints.iter().for_each(|complaint| tracing::warn!("{complaint}"));
        loading.rows += batch.rows;
        loading.seeds += batch.seeds.len() as u64;
        loading.bad_lines += batch.complaints.len() as u64;
        batch.seeds.into_iter().try_for_each(|seed| frontier.add_seed(db, seed))?;
        if let Some(end) = batch.end {
            (loading.is_done, loading.is_broken) = (true, end.is_err());
            end.unwrap_or_else(|error| {
                tracing::error!("the rest of the list cannot be read: {error:#}")
            });
            tracing::info!(loading.seeds, loading.bad_lines, "the list is queued");
            if has_started {
                frontier.take_in_late_seeds(db)?;
            }
        }
        db.set_fact(Loading::FACT, loading)
    }
}

fn read(list: &SeedList, mut known_rows: u64, batches: &mpsc::Sender<Batch>) {
    let mut batch = Batch::default();
    let end = list.read(&mut |row| {
        if known_rows > 0 {
            known_rows -= 1;
            return ControlFlow::Continue(());
        }
        batch.rows += 1;
        match row.entry {
            Entry::Seed(seed) => batch.seeds.push(seed),
            Entry::Bad(ref why) => batch.complaints.push(list.complaint(&row, why)),
            _ => {}
        }
        let is_unwanted =
            batch.rows == BATCH_ROWS && batches.blocking_send(std::mem::take(&mut batch)).is_err();
        if is_unwanted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let _ = batches.blocking_send(Batch { end: Some(end), ..batch });
}
