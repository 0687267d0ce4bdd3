//! `status`, `pause`, `resume`, `stop`, `cancel`, `set` and `add`.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::{Exit, arguments, print, report, run_job, say};
use crate::job::{Job, JobError, Order, Phase, Remote, Resumption, Standing};
use crate::settings::{Mistakes, SeedUrl, Settings};

fn folder(matches: &ArgMatches) -> &Path {
    matches.get_one::<PathBuf>("folder").expect("it is required")
}

fn words(matches: &ArgMatches) -> Vec<String> {
    matches.get_many("words").into_iter().flatten().cloned().collect()
}

pub fn status(matches: &ArgMatches, as_json: bool) -> Result<Exit, JobError> {
    let remote = Remote::open(folder(matches))?;
    let standing = remote.standing();
    print(&report::standing(&standing, folder(matches), as_json));
    if !matches!(standing, Standing::Live(_)) && remote.has_pending_orders() {
        say(&format!("Changes are waiting. {}", report::how_to_resume(folder(matches))));
    }
    Ok(Exit::Done)
}

pub fn pause(matches: &ArgMatches) -> Result<Exit, JobError> {
    Remote::open(folder(matches))?.give(Order::Pause)?;
    say(&format!(
        "Paused; the pages under way will finish. {}",
        report::how_to_resume(folder(matches))
    ));
    Ok(Exit::Done)
}

/// Returns the job, if there is one for this process to run.
pub fn resume(matches: &ArgMatches, as_json: bool) -> Result<Option<Job>, JobError> {
    let remote = Remote::open(folder(matches))?;
    if let Standing::Live(status) = remote.standing()
        && status.state == Phase::Paused
    {
        if let Some(key) = status.limit.and_then(|limit| limit.limit()) {
            return Err(Mistakes(vec![format!("the crawl is paused at `{key}`. Raise that with `copal set`, or finish with `copal stop`.")]).into());
        }
        remote.give(Order::Resume)?;
        say("The crawl is going on.");
        return Ok(None);
    }
    match Job::resume(folder(matches), arguments::settings(matches)?)? {
        Resumption::Unfinished(job) => Ok(Some(*job)),
        Resumption::Finished(summary) => {
            say(
                "This crawl is finished; there is nothing to resume. `copal set` or `copal add` reopens it.",
            );
            print(&report::render(&summary, as_json));
            Ok(None)
        }
    }
}

/// Ends a crawl, running or not, and waits for its files.
pub fn end(matches: &ArgMatches, order: Order, as_json: bool) -> Result<Exit, JobError> {
    let remote = Remote::open(folder(matches))?;
    let is_over = matches!(remote.standing(), Standing::AtRest(summary) if !summary.is_resumable() && summary.wacz.is_some());
    if is_over {
        say("This crawl is finished already.");
    } else if remote.give(order)? {
        remote.wait_for_end();
    } else if let Resumption::Unfinished(job) = Job::resume(folder(matches), Settings::default())? {
        run_job(*job)?;
    }
    let standing = remote.standing();
    print(&report::standing(&standing, folder(matches), as_json));
    Ok(if matches!(standing, Standing::AtRest(summary) if !summary.is_resumable()) {
        Exit::Done
    } else {
        Exit::Resumable
    })
}

pub fn set(matches: &ArgMatches) -> Result<Exit, JobError> {
    change(folder(matches), Order::Set(words(matches)))
}

pub fn add(matches: &ArgMatches) -> Result<Exit, JobError> {
    let parse = |(text, position): (String, usize)| {
        text.parse::<SeedUrl>().map_err(|why| Mistakes(vec![format!("URL {position}: {why}")]))
    };
    change(
        folder(matches),
        Order::Add(words(matches).into_iter().zip(1..).map(parse).collect::<Result<_, _>>()?),
    )
}

fn change(folder: &Path, order: Order) -> Result<Exit, JobError> {
    match Remote::open(folder)?.give(order)? {
        true => say("The crawl has taken the change."),
        false => say(&format!(
            "The crawl is not running, and will take the change when it is. {}",
            report::how_to_resume(folder)
        )),
    }
    Ok(Exit::Done)
}
