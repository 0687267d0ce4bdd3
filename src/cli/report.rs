//! The closing summary.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use serde_json::json;

use crate::job::Summary;
use crate::model::EndReason;

const SHOWN_PROBLEMS: usize = 10;

pub fn render(summary: &Summary, as_json: bool) -> String {
    if as_json {
        let mut value = json!(summary);
        value["folder"] = json!(summary.folder.to_string_lossy());
        return format!("{value:#}\n");
    }
    let Summary { pages, folder, .. } = summary;
    let time = humantime::format_duration(Duration::from_secs(summary.seconds.ceil() as u64));
    let size = ByteSize(summary.bytes).display().si();
    let mut rows = vec![
        ("Captured", format!("{} ({} rendered), {size} in {time}", pages.captured, pages.rendered)),
        ("Failed", with_reasons(pages.failed, &summary.failed)),
        ("Skipped", with_reasons(pages.skipped, &summary.skipped)),
    ];
    let mut add_if =
        |is_relevant: bool, label, text| rows.extend(is_relevant.then_some((label, text)));
    add_if(pages.queued > 0, "Not visited", pages.queued.to_string());
    add_if(!summary.gaps.is_empty(), "Incomplete", reasons(&summary.gaps));
    add_if(!summary.error_pages.is_empty(), "Error pages", reasons(&summary.error_pages));
    add_if(summary.failed_seeds > 0, "Failed seeds", summary.failed_seeds.to_string());
    add_if(summary.bad_seed_lines > 0, "Bad seed lines", summary.bad_seed_lines.to_string());
    rows.extend(
        summary.wacz.as_ref().map(|name| ("WACZ", folder.join(name).display().to_string())),
    );
    if !summary.warcs.is_empty() {
        rows.push((
            "WARC files",
            format!("{} in {}", summary.warcs.len(), folder.join("archive").display()),
        ));
    }
    rows.push(("Details", folder.join("summary.json").display().to_string()));

    let mut text = format!("{}\n", headline(summary.end_reason));
    text.extend(rows.iter().map(|(label, value)| format!("  {label:<15}{value}\n")));
    text.extend((!summary.problems.is_empty()).then_some("Failed or incomplete:\n"));
    for problem in summary.problems.iter().take(SHOWN_PROBLEMS) {
        text += &format!("  {} ({})\n", problem.url, problem.reason);
    }
    text.extend(
        (summary.problems.len() > SHOWN_PROBLEMS).then_some("  and more, which the details list\n"),
    );
    if summary.end_reason.is_resumable() {
        let needs = if summary.end_reason == EndReason::LoginLost {
            " --browser-profile NEW_FILE"
        } else {
            ""
        };
        text += &format!("{}{needs}\n", how_to_resume(folder));
    }
    text
}

pub fn how_to_resume(folder: &std::path::Path) -> String {
    format!("To continue: copal resume {}", shell_word(&folder.to_string_lossy()))
}

fn headline(reason: EndReason) -> &'static str {
    match reason {
        EndReason::Finished => "Finished.",
        EndReason::MaxUrlReached => "Finished at the page limit.",
        EndReason::MaxDepthReached => "Finished at the depth limit.",
        EndReason::QuotaReached => "Finished: the quota is used up.",
        EndReason::TimeLimitReached => "Finished at the time limit.",
        EndReason::SizeLimitReached => "Finished at the size limit.",
        EndReason::NoFetchedUrls => "Nothing could be captured.",
        EndReason::Interrupted => "Interrupted.",
        EndReason::RobotsUnreachable => {
            "Stopped: robots.txt could not be read, so most pages were not visited."
        }
        EndReason::SiteUnreachable => "Stopped: the site stopped answering, so most pages failed.",
        EndReason::LoginLost => {
            "Stopped: the session has ended. Log in again, and resume with `--browser-profile`."
        }
        EndReason::StorageFailed => "Stopped: the crawl folder could not be written.",
        EndReason::BrowserFailed => "Stopped: Chromium could not be started again.",
    }
}

fn reasons(counts: &BTreeMap<String, u64>) -> String {
    counts.iter().map(|(reason, count)| format!("{reason}: {count}")).collect::<Vec<_>>().join(", ")
}

fn with_reasons(total: u64, counts: &BTreeMap<String, u64>) -> String {
    if total == 0 { total.to_string() } else { format!("{total} ({})", reasons(counts)) }
}

/// `text` as it can be pasted into a shell.
fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), String::from)
}
