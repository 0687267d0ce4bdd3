//! Sends `tracing` events to the crawl's log, and the important ones to standard error.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Write};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::progress::Display;
use crate::NOTICE;

/// Who else hears of the events.
pub enum Audience {
    /// Someone who reads standard error.
    Person(Display),
    /// Something that expects Browsertrix Crawler's log.
    Program(std::sync::Arc<crate::browsertrix::Log>),
}

/// The log and the audience of the crawl that is running. One command can run several in turn.
static CURRENT: Mutex<Option<(Option<File>, Audience)>> = Mutex::new(None);

/// Lets go of the log, whose lock is that of the crawl folder.
pub fn close_log() {
    CURRENT.lock().iter_mut().for_each(|(log, _)| *log = None);
}

pub fn direct_to(log: Option<File>, audience: Audience) {
    if CURRENT.lock().replace((log, audience)).is_some() {
        return;
    }
    let chosen = std::env::var("COPAL_LOG").ok().and_then(|filter| filter.parse().ok());
    let to_file = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .log_internal_errors(false)
        .with_writer(|| CurrentLog)
        .with_filter(chosen.unwrap_or_else(|| Targets::new().with_target("copal", Level::INFO)));
    let important =
        Targets::new().with_target("copal", Level::WARN).with_target(NOTICE, Level::INFO);
    tracing_subscriber::registry().with(to_file).with(Messages.with_filter(important)).init();
}

struct CurrentLog;

impl Write for CurrentLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Some((log, audience)) = &mut *CURRENT.lock() else { return Ok(line.len()) };
        if let Audience::Program(theirs) = audience {
            theirs.relay(line);
        }
        log.as_mut().map_or(Ok(line.len()), |log| log.write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Shows each event's message as one plain line.
struct Messages;

impl<S: Subscriber> Layer<S> for Messages {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message"
                && let Some((_, Audience::Person(display))) = &*CURRENT.lock()
            {
                display.say(&format!("{prefix}{value:?}"));
            }
        });
    }
}
