//! The visits under way, and whether there is room for another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use crate::frontier::Room;
use crate::model::{Lease, PageResult, UrlId};
use crate::scope::Rules;
use crate::visit::Visitor;

/// A visit that has waited this long for the network costs next to nothing, and gives up its place.
const WAITING_AFTER: Duration = Duration::from_secs(1);

/// The most visits that wait so.
const MAX_WAITING: usize = 256;

pub(super) type Finished = (Lease, anyhow::Result<PageResult>);

struct Place {
    url: UrlId,
    began: Instant,
    wants_tab: Arc<AtomicBool>,
}

pub(super) struct Visits {
    pub room: Room,
    tasks: JoinSet<Finished>,
    places: Vec<Place>,
}

impl Visits {
    pub fn new(room: Room) -> Self {
        Self { room, tasks: JoinSet::new(), places: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn has_room(&self) -> bool {
        let (now, wants_tab) =
            (Instant::now(), |place: &&Place| place.wants_tab.load(Ordering::Relaxed));
        let is_busy = |place: &&Place| wants_tab(place) || now - place.began < WAITING_AFTER;
        self.places.iter().filter(is_busy).count() < self.room.visits
            && self.places.iter().filter(wants_tab).count() < Room::visits_to_supply(self.room.tabs)
            && self.places.len() < self.room.visits + MAX_WAITING
    }

    pub fn start(&mut self, visitor: Arc<Visitor>, lease: Lease, rules: Rules) {
        let wants_tab = Arc::new(AtomicBool::new(false));
        self.places.push(Place {
            url: lease.id,
            began: Instant::now(),
            wants_tab: wants_tab.clone(),
        });
        self.tasks.spawn(async move {
            let result = visitor.visit(&lease, &rules, &wants_tab).await;
            (lease, result)
        });
    }

    pub async fn next_finished(&mut self) -> Option<Result<Finished, JoinError>> {
        let finished = self.tasks.join_next().await?;
        Some(finished.inspect(|(lease, _)| self.places.retain(|place| place.url != lease.id)))
    }

    pub async fn abandon(&mut self) {
        self.tasks.shutdown().await;
        self.places.clear();
    }
}
