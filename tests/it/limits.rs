//! Limits, quota, politeness and timeouts.

use std::io::Write;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn f3_the_time_limit_ends_a_crawl_that_waits_for_a_stalled_body() {
    let site = Site::start();
    site.page("/", "<a href=/never>on</a><script>fetch('/stall')</script>");
    site.stall("/stall", "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nstart");
    let crawl = Crawl::new();
    crawl.run(&[&site.url("/"), "--time-limit", "5s"]).expect(0).says("time limit");
    crawl.validate();

    assert_eq!(
        (&crawl.summary()["end_reason"], site.hits("/never")),
        (&json!("time_limit_reached"), 0)
    );
    let stalled = crawl.responses(&site.url("/stall")).remove(0);
    assert_eq!((stalled.field("warc-truncated"), stalled.payload()), ("time", &b"start"[..]));
    assert_eq!(crawl.page_info(&site.url("/"))["urls"][site.url("/stall")]["error"], "timeout");
    assert_eq!(crawl.reason(&site.url("/")), "missing_resources");
}

#[test]
fn f3_the_time_limit_holds_even_against_a_page_that_may_wait_longer() {
    let site = Site::start();
    site.page("/", &links(&["/stall"]));
    site.stall("/stall", "");
    let crawl = Crawl::of(&[&site.url("/"), "--time-limit", "5s", "--page-timeout", "1h"]);
    assert_eq!(crawl.summary()["pages"]["queued"], 1);
    crawl.validate();
}

#[test]
fn f15_every_file_is_valid_however_the_crawl_is_stopped() {
    let site = Site::start();
    site.web(400, |n| format!("<script>fetch('/asset?{n}')</script>"));
    site.raw("/asset", |request, out| {
        out.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n")?;
        noise(request.target[7..].parse::<u64>().unwrap() + 1, 5_000_000)
            .chunks(500_000)
            .try_for_each(|piece| {
                pause(100);
                out.write_all(piece)
            })
    });
    for (limit, end_reason, code) in [
        ("--size-limit=12MB", "size_limit_reached", 0),
        ("--time-limit=3s", "time_limit_reached", 0),
        ("--depth=100", "interrupted", 3),
    ] {
        let crawl = Crawl::new();
        let running = crawl.start(&[
            &site.url("/0"),
            "--scope=host",
            "--tabs",
            "4",
            "--warc-size=1MB",
            limit,
        ]);
        if code == 3 {
            crawl.wait_for_pages(3);
            running.signal(Signal::TERM);
        }
        running.wait().expect(code);
        assert_eq!(crawl.summary()["end_reason"], end_reason);
        assert!(crawl.warcs().len() > 1);
        crawl.validate();
    }
}

#[test]
fn a_rendered_url_costs_three_units_and_any_other_one() {
    let site = Site::start();
    site.page("/", &links(&["/a.txt", "/b.txt", "/c", "/d", "/e"]));
    ["/a.txt", "/b.txt"].iter().for_each(|path| site.reply(path, Reply::new("text/plain", *path)));
    site.leaves(&["/c", "/d", "/e"]);
    let crawl = Crawl::of(&[&site.url("/"), "--quota", "10"]);

    assert_eq!(crawl.paths(), ["/", "/a.txt", "/b.txt", "/c"]);
    let summary = crawl.summary();
    assert_eq!(
        [&summary["end_reason"], &summary["quota_used"], &summary["pages"]["queued"]],
        [&json!("quota_reached"), &json!(8), &json!(2)]
    );
}

/// From the first request to the last. A busy machine can only lengthen it.
fn span_of_files(site: &Site, started: Instant) -> Duration {
    site.log()
        .iter()
        .filter(|request| request.target.starts_with("/file"))
        .map(|request| request.at - started)
        .max()
        .unwrap()
}

#[test]
fn the_rate_binds_each_host_and_so_does_a_crawl_delay() {
    for (robots, rate) in [("", "4"), ("User-agent: *\nCrawl-delay: 0.25", "unlimited")] {
        let site = Site::start();
        site.reply("/robots.txt", Reply::new("text/plain", robots));
        site.page("/", &links(&(0..13).map(|n| format!("/file?{n}")).collect::<Vec<_>>()));
        site.reply("/file", Reply::new("text/plain", "file"));
        let crawl = Crawl::of(&[&site.url("/"), "--rate", rate]);
        assert_eq!(crawl.summary()["pages"]["captured"], 14);
        assert!(span_of_files(&site, site.requests("/robots.txt")[0].at) >= Duration::from_secs(3));
    }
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
        [&crawl.page(&site.url("/"))["text"], &crawl.summary()["quota_used"]],
        [&json!("ready"), &json!(3)]
    );
}

#[test]
fn a_page_that_never_finishes_loading_still_gets_its_behaviours() {
    let site = Site::start();
    site.page("/", "<img src=/slow><div style='height:5000px'></div><script>onscroll = () => document.title = 'scrolled'</script>");
    site.stall("/slow", "");
    let crawl = Crawl::of(&[&site.url("/"), "--page-timeout=3s", "--request-timeout=2s"]);
    let page = crawl.page(&site.url("/"));
    assert_eq!(
        [&page["title"], &page["gaps"]],
        [&json!("scrolled"), &json!(["load_timeout", "missing_resources"])]
    );
}

#[test]
fn an_endless_feed_ends_at_the_behaviour_timeout() {
    let site = Site::start();
    site.page("/", "<body style='height:3000px'><script>onscroll = () => document.body.style.height = scrollY + 3000 + 'px'</script>");
    let crawl = Crawl::of(&[&site.url("/"), "--behavior-timeout=2s"]);
    assert_eq!(crawl.reason(&site.url("/")), "behavior_timeout");
}

#[test]
fn a_body_past_the_size_limit_is_cut_and_reported() {
    let site = Site::start();
    site.page("/", &links(&["/big"]));
    site.reply("/big", Reply::new("application/zip", noise(3, 3_000_000)));
    let crawl = Crawl::of(&[&site.url("/"), "--max-file-size=2MB"]);
    let record = crawl.responses(&site.url("/big")).remove(0);
    assert_eq!((record.field("warc-truncated"), record.payload().len()), ("length", 2_000_000));
    assert_eq!(crawl.reason(&site.url("/big")), "too_large");
}
