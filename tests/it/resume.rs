//! Stopping, killing and resuming, and who may write to a folder.

use std::fs;
use std::io::Write;
use std::process::Command;

use rustix::process::Signal;

use crate::support::*;

fn site_of(pages: usize) -> Site {
    let site = Site::start();
    site.web(pages, |n| format!("<script>fetch('/data?{n}'); fetch('/same?{n}')</script>"));
    site.route("/data", |request| {
        Reply::new(
            "application/octet-stream",
            [request.target.as_bytes(), &noise(5, 50_000)].concat(),
        )
    });
    site.reply("/same", Reply::new("text/plain", "the same every time"));
    site
}

/// Every page is listed once, and every resource that it lists has a record.
fn assert_whole(crawl: &Crawl, site: &Site, pages: usize) {
    let mut expected: Vec<_> = (0..pages).map(|n| format!("/{n}")).collect();
    expected.sort();
    assert_eq!(crawl.paths(), expected);
    let recorded: Vec<_> =
        crawl.records().iter().map(|record| record.field("warc-target-uri").to_owned()).collect();
    for path in
        (0..pages).flat_map(|n| [format!("/{n}"), format!("/data?{n}"), format!("/same?{n}")])
    {
        assert!(recorded.contains(&site.url(&path)), "{path} has no record");
    }
    assert_eq!(crawl.summary()["quota_used"], 3 * pages);
    assert_eq!(crawl.temporary_files(), 0);
    crawl.validate();
}

#[test]
fn f17_resuming_repeats_only_the_pages_in_flight() {
    for (signal, code) in [(Signal::INT, Some(3)), (Signal::KILL, None)] {
        let (site, crawl) = (site_of(50), Crawl::new());
        let running =
            crawl.start(&[&site.url("/0"), "--scope=host", "--tabs", "2", "--rate", "10"]);
        crawl.wait_for_pages(20);
        running.signal(signal);
        assert_eq!(running.wait().code, code);
        if signal == Signal::KILL {
            let mut open = fs::File::options().append(true).open(&crawl.warcs()[0]).unwrap();
            open.write_all(b"\x1f\x8b\x08 half a record").unwrap();
        } else {
            assert_eq!(crawl.summary()["end_reason"], "interrupted");
            crawl.validate();
        }
        fs::rename(crawl.path("out"), crawl.path("moved")).unwrap();
        crawl.copal(&["resume", "moved"]).expect(0);
        fs::rename(crawl.path("moved"), crawl.path("out")).unwrap();

        assert_whole(&crawl, &site, 50);
        // Three visits run at once, and as many again may have been waiting for their sync.
        let repeats = (0..50).filter(|n| site.hits(&format!("/{n}")) > 1).count();
        assert!(
            repeats <= if signal == Signal::KILL { 8 } else { 3 },
            "{repeats} pages were fetched again"
        );
    }
}

#[test]
fn twenty_kills_at_random_moments_lose_nothing() {
    let (site, crawl) = (site_of(250), Crawl::new());
    let arguments = [&site.url("/0"), "--scope=host", "--rate", "12", "--warc-size=300kB"];
    for (moment, round) in noise(20, 20).into_iter().zip(0..) {
        // Both ways of resuming get their turn.
        let by_resume = round % 2 == 1 && crawl.path("out/settings.yaml").exists();
        let running = if by_resume {
            crawl.spawn(crawl.command(&["resume", "out"]))
        } else {
            crawl.start(&arguments)
        };
        pause(u64::from(moment) * 7);
        running.signal(Signal::KILL);
        assert_eq!(running.wait().code, None, "the crawl had ended before kill {round}");
    }
    assert!(!crawl.events("captured").is_empty(), "every kill came before the first page");
    crawl.copal(&["resume", "out"]).expect(0);
    assert_whole(&crawl, &site, 250);
}

#[test]
fn a_write_error_stops_the_crawl_resumably() {
    let (site, crawl) = (site_of(50), Crawl::new());
    // With its signal ignored, a limit on file size fails writes as a full disk does. Chromium is exempt.
    crawl.write("chromium", "#!/bin/sh\nulimit -S -f unlimited\nexec \"$REAL\" \"$@\"\n");
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "chmod +x chromium; trap '' XFSZ; ulimit -S -f 3000; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_copal"),
    ]);
    limited.args([
        "crawl",
        &site.url("/0"),
        "--scope=host",
        "--output=out",
        "--rate=unlimited",
        "--tabs=3",
    ]);
    limited
        .env("REAL", std::env::var("COPAL_CHROMIUM").unwrap_or("chromium-headless-shell".into()));
    limited.env("COPAL_CHROMIUM", crawl.path("chromium"));
    crawl.spawn(limited).wait().expect(3).says("cannot be written");

    crawl.copal(&["resume", "out"]).expect(0);
    assert_whole(&crawl, &site, 50);
}

#[test]
fn a_running_finished_or_different_crawl_is_never_touched() {
    let site = Site::start();
    site.page("/", "<script>fetch('/hold')</script>");
    site.stall("/hold", "");
    let (crawl, bystander) = (Crawl::new(), Crawl::new());
    let (seed, folder) = (site.url("/"), crawl.path("out").display().to_string());
    let running = crawl.start(&[&seed]);
    wait_until("the page is open", || site.hits("/hold") > 0);
    bystander.copal(&["crawl", &seed, "--output", &folder]).expect(2).says("is running");
    bystander.copal(&["resume", &folder]).expect(2).says("is running");
    running.signal(Signal::KILL);
    running.wait();

    site.leaves(&["/hold"]);
    crawl.run(&[&site.url("/another")]).expect(2).says("another `seeds`");
    crawl.run(&[&seed, "--operator=Someone"]).expect(2).says("another `operator`");
    crawl.run(&[&seed]).expect(0).says("Resuming");
    let (wacz, requests) = (fs::read(crawl.wacz()).unwrap(), site.log().len());
    crawl.run(&[&seed]).expect(2).says("finished crawl");
    crawl.copal(&["resume", "out"]).expect(0).says("is finished");
    assert_eq!((fs::read(crawl.wacz()).unwrap(), site.log().len()), (wacz, requests));
    crawl.copal(&["resume", "tmp"]).expect(2).says("not a crawl folder");
}

#[test]
fn a_signal_that_arrives_twice_counts_once_and_a_changed_list_is_another_crawl() {
    let (site, crawl) = (site_of(50), Crawl::new());
    crawl.write("list.txt", site.url("/0"));
    let arguments = ["--seed-file=list.txt", "--scope=host", "--rate", "5"];
    let running = crawl.start(&arguments);
    crawl.wait_for_pages(2);
    running.signal(Signal::INT);
    running.signal(Signal::TERM);
    running.wait().expect(3);
    assert!(crawl.rows("reports/problems.jsonl").iter().any(|row| row["reason"] == "not_visited"));

    crawl.write("list.txt", site.url("/1"));
    crawl.run(&arguments).expect(2).says("another `seed_file`");
}

#[test]
fn a_folder_name_with_placeholders_is_numbered() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/"]);
    for folder in ["crawls/amber", "crawls/amber-2"] {
        crawl.copal(&["crawl", &site.url("/"), "--name=amber", "--output=crawls/{name}"]).expect(0);
        assert!(crawl.path(folder).join("amber.wacz").exists());
    }
}
