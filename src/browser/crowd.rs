//! Timeouts that allow for tabs competing for the CPU.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// The tabs that are rendering right now.
#[derive(Debug)]
pub struct Crowd {
    busy: AtomicUsize,
    cores: usize,
}

/// Counts one tab as busy while it lives.
pub struct Presence<'a>(&'a Crowd);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Crowd {
    pub fn new() -> Self {
        Self { busy: AtomicUsize::new(0), cores: super::capacity::cores() }
    }

    pub fn join(&self) -> Presence<'_> {
        self.busy.fetch_add(1, Ordering::Relaxed);
        Presence(self)
    }

    /// How much of `elapsed` one tab can be sure to have had a core for.
    pub fn share_of(&self, elapsed: Duration) -> Duration {
        let busy = self.busy.load(Ordering::Relaxed).max(self.cores);
        elapsed.mul_f64(self.cores as f64 / busy as f64)
    }

    /// Runs `work` until it has had its share of `limit`. A heavy page on a busy machine is not a hung one.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        const TICK: Duration = Duration::from_millis(250);
        let expiry = async {
            let mut used = Duration::ZERO;
            while used < limit {
                tokio::time::sleep(TICK).await;
                used += self.share_of(TICK);
            }
        };
        tokio::select! {
            biased;
            result = work => Some(result),
            () = expiry => None,
        }
    }
}
