//! `copal check`.

use std::time::Duration;

use clap::ArgMatches;

use super::progress::Display;
use super::{Exit, arguments, logging, print, report};
use crate::job::{Check, JobError, Verdict};
use crate::settings::{Mistakes, SeedEntry, SeedUrl};

pub fn run(matches: &ArgMatches, as_json: bool) -> Result<Exit, JobError> {
    let mut settings = arguments::settings(matches)?;
    let mut asked = Vec::new();
    for (text, position) in matches.get_many::<String>("words").into_iter().flatten().zip(1..) {
        let seed: SeedUrl =
            text.parse().map_err(|why| Mistakes(vec![format!("URL {position}: {why}")]))?;
        match settings.seeds.is_empty() && settings.seed_file.is_none() {
            true => settings.seeds.push(SeedEntry::Plain(seed)),
            false => asked.push(seed.url),
        }
    }
    logging::direct_to(None, logging::Audience::Person(Display::new(None)));
    let checking = Check::prepare(settings, asked, matches.get_one("pages").copied())?;
    let check = super::block_on(checking)??;
    print(&if as_json { format!("{:#}\n", serde_json::json!(check)) } else { describe(&check) });
    Ok(if check.faults.is_empty() { Exit::Done } else { Exit::Failed })
}

fn describe(check: &Check) -> String {
    let mut rows = vec![("Start URL", check.url.to_string())];
    rows.extend((check.final_url != check.url).then(|| ("Leads to", check.final_url.to_string())));
    rows.extend(check.status.map(|status| ("Status", status.to_string())));
    rows.extend(
        (!check.title.is_empty()).then(|| ("Title", check.title.replace(char::is_control, " "))),
    );
    rows.push(("Scope", check.scope.clone()));
    for (label, links) in
        [("Source links", &check.links_in_source), ("Rendered links", &check.links_rendered)]
    {
        rows.extend(links.as_ref().map(|links| {
            (label, format!("{}, of which {} are followed", links.found, links.followed))
        }));
    }
    let estimate = &check.estimate;
    let time = humantime::format_duration(Duration::from_secs(estimate.seconds as u64));
    rows.push(("Pages", format!("{} ({})", estimate.pages, estimate.basis)));
    rows.push(("Time", format!("about {time}, bound by {}", estimate.bound_by)));
    rows.push(("Quota", format!("up to {} units", estimate.quota)));
    let mut text = report::table(
        if check.faults.is_empty() { "The crawl can start." } else { "The crawl has a fault." },
        &rows,
    );
    for Verdict { url, reason, rule, .. } in &check.verdicts {
        let verdict =
            reason.as_ref().map_or("admitted".to_owned(), |reason| format!("rejected as {reason}"));
        text += &format!("{url}\n  {verdict} ({})\n", rule.replace(char::is_control, " "));
    }
    text.extend(
        check
            .faults
            .iter()
            .map(|fault| format!("Fault: {}\n", fault.replace(char::is_control, " "))),
    );
    text
}
