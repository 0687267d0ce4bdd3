//! Whether the queue can finish within the time limit.

use std::time::Duration;

use super::Frontier;
use crate::store::Result;

impl Frontier {
    /// Says why the queue needs more than the time that is `left`, if it does.
    /// `pages_per_second` is the speed so far, once that has been seen for long enough.
    pub fn forecast(
        &self,
        left: Duration,
        pages_per_second: Option<f64>,
    ) -> Result<Option<String>> {
        let (db, settings) = (self.store.lock(), self.settings());
        let counts = db.counts()?;
        let allowed =
            settings.max_pages.map_or(u64::MAX, |most| most.get().saturating_sub(counts.captured));
        let mut needs = Vec::new();
        if let Some((host, name)) = db.slowest_host(self.pace.interval().as_secs_f64() * 1000.0)? {
            let delay = Duration::from_millis(host.delay.unsigned_abs());
            let causes = [
                (self.pace.interval(), format!("`rate` allows {name} {} a second", settings.rate)),
                (
                    delay,
                    format!(
                        "the robots.txt of {name} has a Crawl-delay of {}",
                        humantime::format_duration(delay)
                    ),
                ),
                (
                    self.pace.backoff(host.id),
                    format!("{name} is under strain, and has been slowed"),
                ),
            ];
            let slowest = causes.into_iter().max_by_key(|(pause, _)| *pause);
            needs.extend(
                slowest
                    .map(|(pause, cause)| (host.queued.min(allowed), pause.as_secs_f64(), cause)),
            );
        }
        needs.extend(pages_per_second.map(|speed| {
            (
                counts.queued.min(allowed),
                speed.recip(),
                format!("the crawl manages {speed:.1} a second"),
            )
        }));
        let overrun =
            needs.into_iter().find(|(pages, each, _)| *pages as f64 * each > left.as_secs_f64());
        Ok(overrun.map(|(pages, each, cause)| {
            let time = |seconds: f64| humantime::format_duration(Duration::from_secs(seconds.ceil().min(1e12) as u64));
            let (needed, left) = (time(pages as f64 * each), time(left.as_secs_f64()));
            format!("{pages} queued pages need about {needed}, and the time limit leaves {left}: {cause}")
        }))
    }
}
