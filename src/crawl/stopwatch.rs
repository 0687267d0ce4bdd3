//! The time spent crawling, without the pauses.

use std::time::{Duration, Instant};

pub(super) struct Stopwatch {
    before: Duration,
    since: Option<Instant>,
}

impl Stopwatch {
    pub fn running_from(before: Duration) -> Self {
        Self { before, since: Some(Instant::now()) }
    }

    pub fn elapsed(&self) -> Duration {
        self.before + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn stop(&mut self) {
        (self.before, self.since) = (self.elapsed(), None);
    }

    pub fn start(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }
}
