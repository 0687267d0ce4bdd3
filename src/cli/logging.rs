//! Sends `tracing` events to the crawl's log, and the important ones to standard error.

use std::fmt::Debug;
use std::fs::File;
use std::sync::Mutex;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::progress::Display;
use crate::job::NOTICE;

pub fn start(log: File, display: Display) {
    let chosen = std::env::var("COPAL_LOG").ok().and_then(|filter| filter.parse().ok());
    let to_file = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .log_internal_errors(false)
        .with_writer(Mutex::new(log))
        .with_filter(chosen.unwrap_or_else(|| Targets::new().with_target("copal", Level::INFO)));
    let important =
        Targets::new().with_target("copal", Level::WARN).with_target(NOTICE, Level::INFO);
    tracing_subscriber::registry()
        .with(to_file)
        .with(Messages(display).with_filter(important))
        .init();
}

/// Shows each event's message as one plain line.
struct Messages(Display);

impl<S: Subscriber> Layer<S> for Messages {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                self.0.say(&format!("{prefix}{value:?}"));
            }
        });
    }
}
