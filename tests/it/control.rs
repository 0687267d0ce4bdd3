//! Steering a crawl from another process.

use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn site_of(pages: usize) -> Site {
    let site = Site::start();
    site.page("/", &links(&Vec::from_iter((0..pages).map(|n| format!("/p?{n}")))));
    site.route("/p", |request| Reply::html(&format!("text{}", &request.target[3..])));
    site
}

fn actions(crawl: &Crawl) -> Vec<String> {
    crawl
        .rows("reports/changes.jsonl")
        .iter()
        .map(|change| change["action"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn r42_r43_a_crawl_is_paused_changed_and_resumed_and_the_archive_says_so() {
    let (site, crawl) = (site_of(30), Crawl::new());
    site.leaves(&["/urgent"]);
    let running = crawl.start(&[&site.url("/"), "--rate", "0.2", "--sitemap=off", "--tabs", "1"]);
    crawl.wait_for_pages(1);
    crawl.steer("pause", &[]).expect(0);
    wait_until("no page is under way", || crawl.status()["visits"] == 0);
    let (status, requests) = (crawl.status(), site.log().len());
    assert_eq!(
        (
            &status["state"],
            status["pages"]["queued"].as_u64().unwrap()
                + status["pages"]["captured"].as_u64().unwrap()
        ),
        (&json!("paused"), 31)
    );

    crawl.steer("set", &["tabs=2"]).expect(2).says("cannot change during a crawl");
    crawl.steer("set", &["rate=fast"]).expect(2).says("bad value for `rate`");
    crawl.steer("set", &["rate=unlimited", r"exclude=\?2\d$"]).expect(0);
    crawl.steer("set", &["exclude_text=?19"]).expect(0);
    crawl.steer("add", &[&site.url("/urgent"), &site.url("/p?25")]).expect(0);
    pause(500);
    assert_eq!((site.log().len(), &crawl.status()["seconds"]), (requests, &status["seconds"]));
    crawl.steer("resume", &[]).expect(0);
    running.wait().expect(0);

    let mut first: Vec<_> =
        site.log()[requests..requests + 2].iter().map(|request| request.target.clone()).collect();
    first.sort();
    assert_eq!((first, crawl.pages().len()), (["/p?25", "/urgent"].map(String::from).into(), 22));
    assert_eq!(actions(&crawl), ["pause", "set", "set", "add", "resume"]);
    let change = crawl
        .records()
        .into_iter()
        .find(|record| record.field("warc-target-uri") == "urn:change:2")
        .unwrap();
    let change: serde_json::Value = serde_json::from_slice(&change.block).unwrap();
    assert_eq!(
        (&change["settings"]["rate"], &change["dropped"]),
        (&json!({"from": "0.2", "to": "unlimited"}), &json!(10))
    );
    assert!(std::fs::read_to_string(crawl.path("out/settings.yaml")).unwrap().contains("?19"));
    crawl.steer("pause", &[]).expect(2).says("no crawl is running");
    crawl.validate();
}

#[test]
fn stop_packages_what_there_is_and_cancel_does_not() {
    for (order, code, reason) in [("stop", 0, "user_requested"), ("cancel", 1, "user_cancelled")] {
        let (site, crawl) = (site_of(500), Crawl::new());
        let running = crawl.start(&[&site.url("/"), "--rate", "3"]);
        crawl.wait_for_pages(2);
        crawl.steer(order, &["--json"]).expect(0).says(reason);
        assert_eq!(crawl.summary()["wacz"].is_string(), order == "stop");
        running.wait().expect(code);
        crawl.steer("resume", &[]).expect(0).says("nothing to resume");
        crawl.steer("stop", &[]).expect(0);
        crawl.validate();
    }
}

#[test]
fn a_killed_crawl_says_so_and_is_packaged_without_a_browser_or_a_request() {
    let (site, crawl) = (site_of(500), Crawl::new());
    let running = crawl.start(&[&site.url("/"), "--rate", "3"]);
    crawl.wait_for_pages(5);
    running.signal(Signal::KILL);
    running.wait();
    let (requests, mut stop) = (site.log().len(), crawl.command(&["stop", "out"]));
    assert_eq!(crawl.status()["state"], "killed");
    stop.env("COPAL_CHROMIUM", "/nowhere");
    crawl.spawn(stop).wait().expect(0);
    assert_eq!((site.log().len(), &crawl.status()["state"]), (requests, &json!("finished")));
    crawl.validate();
}

#[test]
fn r37_r38_raising_a_limit_lets_a_finished_crawl_go_on() {
    let site = Site::start();
    site.web(15, |_| String::new());
    for (limit, reason, raised) in [
        ("--max-pages=3", "max_url_reached", "max_pages=unlimited"),
        ("--depth=1", "max_depth_reached", "depth=9"),
        ("--quota=4", "quota_reached", "quota=15"),
        ("--seed-max-pages=4", "finished", "seed_max_pages=15"),
        ("--exclude=/[1-7]$", "finished", "exclude="),
    ] {
        let crawl = Crawl::of(&[&site.url("/0"), "--scope=host", DIRECT, limit]);
        assert!(crawl.summary()["end_reason"] == reason && crawl.pages().len() < 5, "{limit}");
        crawl.steer("set", &[raised]).expect(0).says("copal resume out");
        crawl.steer("resume", &[]).expect(0);
        let summary = crawl.summary();
        assert_eq!(
            (crawl.pages().len(), &summary["end_reason"], &summary["quota_used"]),
            (15, &json!("finished"), &json!(15)),
            "{limit}"
        );
        assert_eq!(actions(&crawl), ["set"]);
    }
}

#[test]
fn r41_a_crawl_that_pauses_at_a_limit_waits_on_a_terminal_and_otherwise_exits() {
    let (site, crawl) = (site_of(9), Crawl::new());
    let arguments = [&site.url("/"), DIRECT, "--max-pages=3", "--at-limit=pause"];
    crawl.run(&arguments).expect(3).says("Paused at the page limit");
    assert_eq!(crawl.pages().len(), 3);

    let crawl = Crawl::new();
    let mut on_terminal: Command = python_tool("python");
    on_terminal.args([
        "-c",
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
        env!("CARGO_BIN_EXE_copal"),
    ]);
    on_terminal.args(["crawl", "--output=out", "--rate=unlimited"]).args(arguments);
    let running = crawl.spawn(on_terminal);
    for pages in [3, 6] {
        wait_until("it pauses", || {
            Some(crawl.status()).is_some_and(|status| {
                status["limit"] == "max_url_reached" && status["pages"]["captured"] == pages
            })
        });
        crawl.steer("resume", &[]).expect(2).says("paused at `max_pages`");
        crawl.steer("set", &["max_pages=6"]).expect(0);
    }
    crawl.steer("stop", &[]).expect(0);
    running.wait().expect(0);
    assert_eq!(crawl.pages().len(), 6);
}
