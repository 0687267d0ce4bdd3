//! The pace on each host. A busy machine can only lengthen the times that these tests set a floor for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::*;

fn with_files(site: &Site, count: usize) {
    site.page("/", &links(&Vec::from_iter((0..count).map(|n| format!("/file?{n}")))));
    site.reply("/file", Reply::new("text/plain", "file"));
}

/// The time from the request for one file to that for another.
fn between(site: &Site, first: usize, last: usize) -> Duration {
    site.requests(&format!("/file?{last}"))[0].at - site.requests(&format!("/file?{first}"))[0].at
}

#[test]
fn r45_the_rate_binds_each_host_and_so_does_a_crawl_delay() {
    for (robots, rate) in [("", "4"), ("User-agent: *\nCrawl-delay: 0.25", "unlimited")] {
        let site = Site::start();
        site.reply("/robots.txt", Reply::new("text/plain", robots));
        with_files(&site, 13);
        assert_eq!(Crawl::of(&[&site.url("/"), "--rate", rate]).pages().len(), 14);
        assert!(
            site.requests("/file?12")[0].at - site.requests("/robots.txt")[0].at
                >= Duration::from_secs(3)
        );
    }
}

#[test]
fn a_host_that_a_hop_leads_to_gets_its_crawl_delay_from_the_first_page() {
    let (site, other) = (Site::start(), Site::other());
    site.page("/", &links(&[0, 1, 2].map(|n| other.url(&format!("/file?{n}")))));
    with_files(&other, 0);
    other.reply("/robots.txt", Reply::new("text/plain", "User-agent: *\nCrawl-delay: 1"));
    Crawl::of(&[&site.url("/"), DIRECT, "--extra-hops=1"]);
    assert!(between(&other, 0, 2) >= Duration::from_secs(2));
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let site = Site::start();
    site.route("/", |request| match request.earlier {
        0 => Reply::html("slow down").status(429).header("Retry-After", "2"),
        _ => Reply::html("ready"),
    });
    let crawl = Crawl::of(&[&site.url("/")]);
    let requests = site.requests("/");
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
    assert_eq!(
        (crawl.page(&site.url("/"))["text"].as_str(), crawl.summary()["quota_used"].as_u64()),
        (Some("ready"), Some(3))
    );
}

#[test]
fn a_host_that_is_overloaded_or_grows_slow_is_slowed() {
    for (status, delay, cause) in
        [(503, 0, "says that it is overloaded"), (200, 1500, "answers more slowly")]
    {
        let (site, crawl) = (Site::start(), Crawl::new());
        with_files(&site, 9);
        site.route("/file", move |request| {
            let is_strained = ["/file?0", "/file?1", "/file?2"].contains(&request.target.as_str())
                && request.earlier == 0;
            pause(if is_strained { delay } else { 0 });
            Reply::new("text/plain", "file").status(if is_strained { status } else { 200 })
        });
        crawl.run(&[&site.url("/"), DIRECT, "--tabs", "1", "--sitemap=off"]).expect(0).says(cause);
        assert_eq!(crawl.pages().len(), 10);
        assert!(between(&site, 3, 8) >= Duration::from_millis(900), "{status}");
    }
}

#[test]
fn a_host_that_never_answers_or_never_loads_does_not_stall_another() {
    let (stuck, lively, crawl) = (Site::start(), Site::other(), Crawl::new());
    let is_released = Arc::new(AtomicBool::new(false));
    let release = is_released.clone();
    stuck.route("/hold", move |_| {
        wait_until("the other host is done", || release.load(Ordering::SeqCst));
        Reply::html("at last")
    });
    stuck.page("/page", "<img src=/hold>");
    lively.web(12, |_| String::new());
    let held =
        (0..10).map(|n| stuck.url(&format!("/{}?{n}\n", if n % 2 == 0 { "page" } else { "hold" })));
    crawl.write(
        "list.txt",
        held.chain((0..12).map(|n| lively.url(&format!("/{n}\n")))).collect::<String>(),
    );
    let running = crawl.start(&[
        "--seed-file=list.txt",
        "--scope=page",
        "--tabs",
        "4",
        "--rate",
        "5",
        "--page-timeout=1h",
        "--request-timeout=1h",
    ]);
    crawl.wait_for_pages(12);
    is_released.store(true, Ordering::SeqCst);
    running.wait().expect(0);
    assert_eq!(crawl.pages().len(), 22);
}

#[test]
fn two_thousand_hosts_take_turns() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.reply("/file", Reply::new("text/plain", "file"));
    let rows = (0..4000)
        .map(|n| site.named_url(&format!("h{}.localhost", n / 2), &format!("/file?{}\n", n % 2)));
    crawl.write("list.txt", rows.collect::<String>());
    crawl
        .run(&["--seed-file=list.txt", "--scope=page", DIRECT, "--max-pages=2000", "--rate", "3"])
        .expect(0);
    assert_eq!((site.hits("/file?0"), site.hits("/file?1")), (2000, 0));
}

#[test]
fn r47_no_more_pages_are_fetched_at_once_than_there_are_tabs() {
    let site = Site::start();
    with_files(&site, 6);
    site.route("/file", |_| {
        pause(300);
        Reply::new("text/plain", "file")
    });
    Crawl::of(&[&site.url("/"), DIRECT, "--tabs", "2"]);
    assert!(between(&site, 0, 5) >= Duration::from_millis(500));
}
