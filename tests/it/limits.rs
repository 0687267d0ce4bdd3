//! Limits, quota, politeness and timeouts.

use std::io::Write;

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

#[test]
fn r39_a_queue_that_cannot_finish_in_time_is_announced_with_its_cause() {
    for (robots, rate, cause) in [
        ("", "1", "`rate` allows 127.0.0.1 1 a second"),
        ("User-agent: *\nCrawl-delay: 9", "unlimited", "has a Crawl-delay of 9s"),
    ] {
        let (site, crawl) = (Site::start(), Crawl::new());
        site.reply("/robots.txt", Reply::new("text/plain", robots));
        site.page("/", &links(&Vec::from_iter((0..500).map(|n| format!("/?{n}")))));
        let running = crawl.start(&[&site.url("/"), DIRECT, "--rate", rate, "--time-limit=5m"]);
        wait_until("it warns", || {
            std::fs::read_to_string(crawl.path("out/crawl.log"))
                .is_ok_and(|log| log.contains(cause))
        });
        running.signal(Signal::INT);
        running.wait().expect(3).says("and the time limit leaves");
    }
}

#[test]
fn r40_the_first_limit_ends_the_crawl_and_an_unrendered_page_costs_one_unit() {
    let site = Site::start();
    site.web(30, |_| String::new());
    let summary =
        Crawl::of(&[&site.url("/0"), "--scope=host", DIRECT, "--quota=7", "--max-pages=9"])
            .summary();
    assert_eq!(
        [&summary["end_reason"], &summary["quota_used"], &summary["pages"]["captured"]],
        [&json!("quota_reached"), &json!(7), &json!(7)]
    );
}

#[test]
fn f18_the_disk_guard_counts_free_bytes_and_keeps_room_for_packaging() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page("/", &links(&Vec::from_iter((1..=12).map(|n| format!("/file?{n}")))));
    site.route("/file", |request| {
        Reply::new("application/zip", noise(request.target[6..].parse().unwrap(), 2_000_000))
    });
    // A volume of 40 MB, in a mount namespace of its own, cannot hold the 24 MB and their copy.
    let mut small = std::process::Command::new("unshare");
    let script = "mkdir small && mount -t tmpfs -o size=40m none small && { \"$@\"; code=$?; cp -r small/out out; exit $code; }";
    small.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        env!("CARGO_BIN_EXE_copal"),
        "crawl",
        &site.url("/"),
        DIRECT,
    ]);
    small.args(["--output=small/out", "--rate=unlimited", "--tabs=1", "--min-free-disk=8MB"]);
    crawl.spawn(small).wait().expect(3).says("packaging with `min_free_disk` to spare needs");
    assert!(crawl.summary()["end_reason"] == "disk_low" && (5..12).contains(&crawl.pages().len()));
    crawl.validate();
    crawl.steer("resume", &[]).expect(0);
    assert_eq!(crawl.pages().len(), 13);
}

#[test]
fn f18_packaging_that_finds_no_room_can_be_run_again_alone() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/"]);
    std::fs::create_dir(crawl.path("out")).unwrap();
    std::os::unix::fs::symlink("/dev/full", crawl.path("out/a.wacz.open")).unwrap();
    crawl.run(&[&site.url("/"), "--name=a"]).expect(3).says("No space left");
    let requests = site.log().len();
    crawl.steer("resume", &[]).expect(0);
    assert_eq!((site.log().len(), &crawl.summary()["end_reason"]), (requests, &json!("finished")));
    crawl.validate();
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
