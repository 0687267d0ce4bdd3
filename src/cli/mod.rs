//! The command line: parse, call, print, and choose the exit code.

mod arguments;
mod logging;
mod progress;
mod report;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ArgMatches;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use self::progress::Display;
use crate::job::{Controls, Job, JobError, NOTICE, Resumption, Summary};
use crate::model::EndReason;
use crate::settings;

/// Every way in which the process ends.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadUsage = 2,
    Resumable = 3,
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let exit = run(&arguments::command().get_matches()).unwrap_or_else(|error| {
        let (lines, exit) = match error {
            JobError::Refused(mistakes) => (mistakes.0, Exit::BadUsage),
            failed => (vec![failed.to_string()], Exit::Failed),
        };
        for line in lines {
            let _ = writeln!(std::io::stderr(), "error: {line}");
        }
        exit
    });
    ExitCode::from(exit as u8)
}

fn run(matches: &ArgMatches) -> Result<Exit, JobError> {
    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    let as_json = matches.get_flag("json");
    let job = match name {
        "crawl" => Job::new(arguments::settings(matches)?)?,
        "resume" => {
            match Job::resume(matches.get_one::<PathBuf>("folder").expect("it is required"))? {
                Resumption::Unfinished(job) => *job,
                Resumption::Finished(summary) => {
                    let _ = writeln!(
                        std::io::stderr(),
                        "This crawl is finished; there is nothing to resume."
                    );
                    print(&report::render(&summary, as_json));
                    return Ok(Exit::Done);
                }
            }
        }
        _ => {
            print(&if as_json {
                format!("{:#}\n", settings::schema())
            } else {
                settings::reference()
            });
            return Ok(Exit::Done);
        }
    };
    let is_strict = job.settings().strict;
    let summary = run_job(job)?;
    print(&report::render(&summary, as_json));
    Ok(exit_after(&summary, is_strict))
}

/// A reader that has gone away is no failure of ours.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

fn run_job(job: Job) -> Result<Summary, JobError> {
    // Tabs, connections and spools together need more than the customary 1,024 files.
    let files = getrlimit(Resource::Nofile);
    let wanted = files.maximum.unwrap_or(u64::MAX).min(65_536).max(files.current.unwrap_or(0));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..files });

    let display = Display::new(job.settings().max_pages);
    logging::start(job.folder().log().map_err(anyhow::Error::from)?, display.clone());
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from)?;
    let result = runtime.block_on(async {
        let controls = Controls::default();
        tokio::spawn(stop_on_signals(controls.clone()).map_err(anyhow::Error::from)?);
        tokio::spawn(display.clone().follow(controls.progress.subscribe()));
        job.run(controls).await
    });
    // A DNS look-up cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    display.clear();
    result
}

fn stop_on_signals(controls: Controls) -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        let stages = [
            (controls.stop, "Stopping after the pages under way. Interrupt again to stop at once."),
            (controls.hurry, "Stopping now."),
        ];
        for (token, notice) in stages {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            tracing::info!(target: NOTICE, "{notice}");
            token.cancel();
        }
    })
}

fn exit_after(summary: &Summary, is_strict: bool) -> Exit {
    let has_bad_seed = summary.failed_seeds + summary.bad_seed_lines > 0;
    if summary.end_reason.is_resumable() && summary.end_reason != EndReason::NoFetchedUrls {
        Exit::Resumable
    } else if summary.pages.captured == 0 || (is_strict && has_bad_seed) {
        Exit::Failed
    } else {
        Exit::Done
    }
}
