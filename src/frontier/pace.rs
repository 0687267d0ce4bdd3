//! The rate of new pages on each host.

use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::settings::Rate;

/// Hosts that have been idle are forgotten after this many turns, so memory follows the active ones.
const TURNS_BETWEEN_SWEEPS: u32 = 4096;

pub(super) struct Pace {
    limiter: Option<DefaultKeyedRateLimiter<i64>>,
    turns: u32,
}

impl Pace {
    /// Spaces pages evenly, with no burst.
    pub fn new(rate: Rate) -> Self {
        let quota = rate
            .0
            .and_then(|per_second| Quota::with_period(Duration::from_secs_f64(per_second.recip())));
        Self { limiter: quota.map(RateLimiter::keyed), turns: 0 }
    }

    /// Uses up a turn on `host`, or says how long until its next one.
    pub fn take_turn(&mut self, host: i64) -> Result<(), Duration> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        self.turns = (self.turns + 1) % TURNS_BETWEEN_SWEEPS;
        if self.turns == 0 {
            limiter.retain_recent();
        }
        limiter.check_key(&host).map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}
