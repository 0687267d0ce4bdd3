//! Traps, rate limits and bot walls.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

#[test]
fn an_endless_calendar_ends_after_its_last_event() {
    let site = Site::start();
    site.route("/calendar", |request| {
        let month: u32 = request.target.split('=').nth(1).unwrap().parse().unwrap();
        let event = if month == 40 { "Concert" } else { "No events" };
        Reply::html(&format!(
            "{}/{}: {event} {}",
            month % 12 + 1,
            2000 + month / 12,
            links(&[format!("?month={}", month + 1)])
        ))
    });
    let crawl = Crawl::of(&[&site.url("/calendar?month=0"), "--depth=unlimited"]);
    assert_eq!((crawl.pages().len(), &crawl.summary()["skipped"]), (91, &json!({"trap": 1})));
}

#[test]
fn growing_paths_and_session_ids_end_without_losing_a_page() {
    let site = Site::start();
    let sessions = std::sync::Arc::new(AtomicU64::new(1));
    for name in ["a", "b", "c"] {
        let sessions = sessions.clone();
        site.route(&format!("/{name}"), move |_| {
            let id = sessions.fetch_add(1, Ordering::SeqCst);
            Reply::html(&format!(
                "Page {name} {}",
                links(&["a", "b", "c"].map(|to| format!("/{to}?PHPSESSID={id:032x}")))
            ))
        });
    }
    (0..30).for_each(|depth| {
        site.page(&format!("/{}", "more/".repeat(depth)), &links(&["more/", "/a"]))
    });
    let crawl = Crawl::of(&[&site.url("/")]);
    let paths = crawl.paths();
    assert!(paths.len() < 40 && paths.iter().any(|path| path.starts_with("/c?")), "{paths:?}");
    assert_eq!(crawl.reason(&site.url("/more/more/more/")), "trap");
}

#[test]
fn pages_that_differ_only_in_their_pictures_are_no_trap() {
    let site = Site::start();
    site.route("/photo", |request| {
        let number: u32 = request.target[7..].parse().unwrap();
        Reply::html(&format!(
            "<img src=/picture?{number}>{}",
            links(&[format!("/photo?{}", (number + 1) % 70)])
        ))
    });
    site.route("/picture", |request| Reply::new("image/png", request.target.clone()));
    assert_eq!(Crawl::of(&[&site.url("/photo?0")]).pages().len(), 70);
}

#[test]
fn f19_no_page_starts_on_a_host_until_its_retry_after() {
    for as_date in [false, true] {
        let site = Site::start();
        site.page("/", &links(&(0..10).map(|n| format!("/file?{n}")).collect::<Vec<_>>()));
        site.route("/file", move |request| {
            let until = if as_date {
                httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(4))
            } else {
                "3".into()
            };
            match (request.target.as_str(), request.earlier) {
                ("/file?5", 0) => {
                    Reply::html("slow down").status(429).header("Retry-After", &until)
                }
                _ => Reply::new("text/plain", "file"),
            }
        });
        assert_eq!(Crawl::of(&[&site.url("/"), "--rate", "2"]).pages().len(), 11);
        let refused = site.requests("/file?5")[0].at;
        assert!(
            site.log().iter().all(|request| request.at <= refused
                || request.at - refused >= Duration::from_millis(2900))
        );
    }
}

#[test]
fn f19_challenge_pages_are_reported_as_blocked() {
    let site = Site::start();
    site.page("/", &links(&["/a", "/b", "/c", "/d", "/article", "/contact"]));
    ["/a", "/b"].iter().for_each(|path| {
        site.page(path, "<title>One moment</title>Checking your browser before accessing the site.")
    });
    site.reply("/c", Reply::html("…").status(403).header("cf-mitigated", "challenge"));
    site.page(
        "/article",
        &format!("Why sites keep checking your browser. {}", "At length. ".repeat(200)),
    );
    site.page("/d", "Please verify you are human");
    site.page("/contact", "Write to us. <form>Verify you are human</form>");
    let crawl = Crawl::new();
    crawl.run(&[&site.url("/")]).expect(3).says("blocked: 4");
    assert_eq!(crawl.paths(), ["/", "/article", "/contact"]);
}
