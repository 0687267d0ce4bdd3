//! Tabs and browsers that hang or die.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn is_browser(command: &str) -> bool {
    command.contains("--remote-debugging-pipe") && !command.contains("--type=")
}

#[test]
fn f1_frozen_pages_end_with_a_reason_and_their_links_are_followed() {
    let site = Site::start();
    site.page("/", &links(&["/spin", "/spin2", "/ok"]));
    site.page("/spin", "<title>Spin</title><a href=/beyond>on</a><script>for (;;);</script>");
    site.page("/spin2", "<script>onload = () => setTimeout(() => { for (;;); })</script>");
    site.leaves(&["/ok", "/beyond"]);
    let crawl = Crawl::new();
    crawl.run(&[&site.url("/"), "--tabs", "1"]).expect(0).says("unresponsive: 2");

    assert_eq!(crawl.paths(), ["/", "/beyond", "/ok", "/spin", "/spin2"]);
    assert_eq!(crawl.page(&site.url("/spin"))["title"], "Spin");
    assert_eq!(crawl.page(&site.url("/ok"))["text"], "/ok");
    assert_eq!(
        ["/spin", "/spin2", "/ok"].map(|path| crawl.reason(&site.url(path))),
        ["unresponsive", "unresponsive", ""]
    );
    assert_eq!(crawl.temporary_files(), 0);
}

#[test]
fn a_page_that_hangs_as_it_is_left_does_not_spoil_the_next() {
    let site = Site::start();
    site.page("/", "<a href=/next>on</a><script>onpagehide = () => { for (;;); }</script>");
    site.page("/next", "<script>document.write('ren' + 'dered')</script>");
    let crawl = Crawl::of(&[&site.url("/"), "--tabs", "1"]);
    assert_eq!(crawl.page(&site.url("/next"))["text"], "rendered");
}

#[test]
fn a_frozen_frame_from_another_site_costs_only_itself() {
    let (site, advertiser) = (Site::start(), Site::other());
    site.page(
        "/",
        &format!(
            "<iframe src={}></iframe><script>document.write('ren' + 'dered')</script>",
            advertiser.url("/ad")
        ),
    );
    advertiser.page("/ad", "<script>onload = () => setTimeout(() => { for (;;); })</script>");
    let page = Crawl::of(&[&site.url("/")]).page(&site.url("/"));
    assert_eq!([&page["text"], &page["gaps"]], [&json!("rendered"), &json!(["frame_lost"])]);
}

/// Crawls 30 pages, and does `harm` while one that waits for it is open.
fn survives(harm: impl Fn(&Crawl)) {
    let site = Site::start();
    let videos: String = (0..10).map(|n| format!("<video src=/video?{n}></video>")).collect();
    site.web(30, |n| match n {
        5 => videos.clone(),
        10 => "<script>fetch('/hold').then(r => r.text()).then(text => document.title = text)</script>".into(),
        _ => String::new(),
    });
    site.reply("/video", Reply::new("video/mp4", noise(2, 5_000_000)));
    site.raw("/hold", |request, out| match request.earlier {
        0 => out.read_exact(&mut [0]),
        _ => Reply::new("text/plain", "second try").send(out),
    });
    let crawl = Crawl::new();
    let running = crawl.start(&[&site.url("/0"), "--scope=host"]);
    wait_until("the page is open", || site.hits("/hold") > 0);
    harm(&crawl);
    running.wait().expect(0);

    let mut expected: Vec<_> = (0..30).map(|n| format!("/{n}")).collect();
    expected.sort();
    assert_eq!(crawl.paths(), expected);
    assert_eq!(crawl.page(&site.url("/10"))["title"], "second try");
    let summary = crawl.summary();
    assert_eq!([&summary["gaps"], &summary["quota_used"]], [&json!({}), &json!(90)]);
    assert_eq!(crawl.temporary_files(), 0);
    crawl.validate();
}

#[test]
fn f1_a_killed_renderer_costs_a_retry() {
    survives(|crawl| {
        crawl.signal_browser(Signal::KILL, |command| command.contains("--type=renderer"))
    });
}

#[test]
fn f2_a_killed_browser_costs_a_retry() {
    survives(|crawl| crawl.signal_browser(Signal::KILL, is_browser));
}

#[test]
fn a_frozen_browser_costs_a_retry() {
    survives(|crawl| crawl.signal_browser(Signal::STOP, is_browser));
}

#[test]
fn dialogs_are_answered() {
    let site = Site::start();
    site.page("/", "<a href=/next>on</a><script>alert(1); prompt(2); document.title = confirm(3); onbeforeunload = () => 'stay'</script>");
    site.leaves(&["/next"]);
    let crawl = Crawl::of(&[&site.url("/"), "--tabs", "1"]);
    assert_eq!(
        [&crawl.page(&site.url("/"))["title"], &crawl.page(&site.url("/next"))["text"]],
        ["true", "/next"]
    );
}

#[test]
fn nothing_outlives_a_killed_copal_and_the_next_run_clears_its_files() {
    let site = Site::start();
    site.page("/", "<script>fetch('/hold')</script>");
    site.stall("/hold", "");
    let crawl = Crawl::new();
    let running = crawl.start(&[&site.url("/")]);
    wait_until("the page is open", || site.hits("/hold") > 0);
    // A stopped browser cannot notice that its pipe has closed.
    crawl.signal_browser(Signal::STOP, is_browser);
    running.signal(Signal::KILL);
    running.wait();
    assert_eq!(crawl.temporary_files(), 1);

    site.leaves(&["/hold"]);
    crawl.copal(&["resume", "out"]).expect(0);
    assert_eq!(crawl.temporary_files(), 0);
}

#[test]
fn the_proxy_serves_nobody_but_the_browser() {
    let site = Site::start();
    site.page("/", "<script>fetch('/hold')</script>");
    site.stall("/hold", "");
    let crawl = Crawl::new();
    let running = crawl.start(&[&site.url("/")]);
    wait_until("the page is open", || site.hits("/hold") > 0);

    let ports = running.listening_ports();
    assert_eq!(ports.len(), 1);
    let mut proxy = TcpStream::connect(("127.0.0.1", ports[0])).unwrap();
    write!(proxy, "GET {} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n", site.url("/secret"))
        .unwrap();
    assert!(std::io::read_to_string(proxy).unwrap().starts_with("HTTP/1.1 407"));
    assert_eq!(site.hits("/secret"), 0);
}

#[test]
fn without_chromium_the_error_says_how_to_install_it() {
    let crawl = Crawl::new();
    let mut command = crawl.command(&["crawl", &Site::start().url("/")]);
    command.env("PATH", crawl.path("tmp")).env_remove("COPAL_CHROMIUM");
    crawl
        .spawn(command)
        .wait()
        .expect(1)
        .says("apt install chromium-headless-shell")
        .says("COPAL_CHROMIUM");
    assert!(!crawl.path("crawls").exists());
}
