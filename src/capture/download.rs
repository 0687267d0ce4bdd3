//! Reads one body to its end, or decides that it will not have one.

use std::io::Write;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Ledger;
use super::body::BodyWriter;
use super::pieces::Source;
use crate::model::{Failure, Problem, ResponseHead};

/// A body that takes long is kept as long as it averages this rate over each window.
const MIN_BYTES_PER_SECOND: u64 = 256;
const RATE_WINDOW: Duration = Duration::from_secs(60);

/// What sort of ending a body can be expected to have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Its length is declared.
    Finite,
    /// It has no length, as with most generated pages.
    Open,
    /// It is an event feed or a broadcast.
    Live,
}

impl Flow {
    pub fn of(head: &ResponseHead) -> Self {
        let mime = head.headers.mime().unwrap_or_default();
        if head.headers.content_length().is_some() {
            Self::Finite
        } else if ["text/event-stream", "multipart/x-mixed-replace"].contains(&mime.as_str())
            || head.headers.iter().any(|(name, _)| name.to_ascii_lowercase().starts_with("icy-"))
        {
            Self::Live
        } else {
            Self::Open
        }
    }
}

/// When a body is given up on.
pub struct Limits {
    /// The longest pause.
    pub silence: Duration,
    /// The largest size.
    pub bytes: u64,
    /// Fires when nobody is watching any more.
    pub page_ended: CancellationToken,
    /// How long a body without a length may trickle on after that.
    pub overtime: Duration,
}

/// Copies the body into `writer`, and finishes that only if the body is whole.
pub(super) async fn download(
    source: &mut Source<'_>,
    mut writer: BodyWriter,
    limits: &Limits,
    ledger: &Ledger,
) -> Result<(), Problem> {
    /// A body without a length that arrives faster than any broadcast is a file being generated.
    const FILE_BYTES_PER_SECOND: u64 = 2_000_000;
    /// Lets a live stream leave a sample even when its page was quick.
    const LIVE_SAMPLE: Duration = Duration::from_secs(1);

    let flow = Flow::of(&source.reply().head);
    let (started, mut total) = (Instant::now(), 0);
    let (mut window_start, mut total_before_window) = (started, 0);
    let mut cut_at = None;
    loop {
        let chunk = tokio::select! {
            chunk = source.chunk() => chunk?,
            () = sleep_until(Instant::now() + limits.silence), if flow != Flow::Live => {
                return Err(Problem::new(Failure::Timeout, "the body stopped arriving"));
            }
            () = limits.page_ended.cancelled(), if cut_at.is_none() && flow != Flow::Finite => {
                cut_at = Some(if flow == Flow::Live { started + LIVE_SAMPLE } else { Instant::now() + limits.overtime });
                continue;
            }
            () = sleep_until(cut_at.unwrap_or(started)), if cut_at.is_some() => {
                if flow == Flow::Live || total < started.elapsed().as_secs() * FILE_BYTES_PER_SECOND {
                    return Err(Problem::new(Failure::EndlessStream, "the body showed no sign of ending"));
                }
                cut_at = None;
                continue;
            }
        };
        let Some(chunk) = chunk else {
            writer.finish();
            return Ok(());
        };
        let fitting = &chunk[..(limits.bytes - total).min(chunk.len() as u64) as usize];
        writer.write_all(fitting).map_err(|error| ledger.fail(error))?;
        total += fitting.len() as u64;
        if fitting.len() < chunk.len() {
            return Err(Problem::new(Failure::TooLarge, "the body is larger than `max_file_size`"));
        }
        if flow != Flow::Live && window_start.elapsed() >= RATE_WINDOW {
            if total - total_before_window < MIN_BYTES_PER_SECOND * RATE_WINDOW.as_secs() {
                return Err(Problem::new(Failure::Timeout, "the body arrived too slowly"));
            }
            (window_start, total_before_window) = (Instant::now(), total);
        }
    }
}
