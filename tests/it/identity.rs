//! Devices, languages and the rest of who the crawler is, and what it blocks.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_device_time_zone_and_bot_name_reach_the_site() {
    let site = Site::start();
    site.reply("/robots.txt", Reply::new("text/plain", "User-agent: citybot\nDisallow: /private"));
    site.page("/", "<meta name=viewport content='width=device-width'><a href=/private>x</a><script>
        document.title = [screen.width, devicePixelRatio, navigator.maxTouchPoints > 0, Intl.DateTimeFormat().resolvedOptions().timeZone, /Mobile.*citybot/.test(navigator.userAgent)];
        addEventListener('load', () => document.title += ',' + innerWidth)</script>");
    let crawl = Crawl::of(&[
        &site.url("/"),
        "--device=mobile",
        "--time-zone=asia/tokyo",
        "--bot-name=citybot",
    ]);
    assert_eq!(crawl.page(&site.url("/"))["title"], "412,2.625,true,Asia/Tokyo,true,412");
    assert!(site.log().iter().all(|request| request.header("user-agent").contains("Android")
        && !request.header("user-agent").contains("copal")));
    assert_eq!(crawl.reason(&site.url("/private")), "robots");

    site.leaves(&["/private"]);
    Crawl::of(&[&site.url("/private"), "--user-agent=Plain/1"]);
    assert_eq!(site.hits("/private"), 1);
    assert_eq!(site.requests("/private")[0].header("user-agent"), "Plain/1");
}

#[test]
fn each_language_gets_a_crawl_whether_the_site_chooses_by_header_path_or_cookie() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.route("/", |request| {
        let language = &request.header("accept-language")[..2];
        Reply::redirect(302, &format!("/{language}/"))
            .header("Set-Cookie", &format!("lang={language}"))
    });
    for path in ["/de/", "/fr/"] {
        site.page(path, &format!("<title>{path}</title>{}", links(&["/by-cookie", "/by-header"])));
    }
    site.route("/by-cookie", |request| {
        Reply::html(&format!("<title>{}</title>", request.header("cookie")))
    });
    site.route("/by-header", |request| {
        Reply::html(&format!("<title>{}</title>", request.header("accept-language")))
    });
    crawl.run(&[&site.url("/"), "--language=de,fr"]).expect(0);

    for language in ["de", "fr"] {
        let _ = fs::remove_dir_all(crawl.path("out"));
        fs::rename(crawl.path(&format!("out-{language}")), crawl.path("out")).unwrap();
        let titles: Vec<_> = crawl.pages().iter().map(|page| page["title"].clone()).collect();
        assert_eq!(
            titles,
            [format!("/{language}/"), format!("lang={language}"), language.to_owned()]
        );
        assert_eq!(crawl.events("captured").len(), 3);
    }
}

#[test]
fn cookies_can_be_switched_off() {
    let site = Site::start();
    site.reply("/", Reply::html("<a href=/next>on</a><script>document.cookie = 'b=2'; document.title = 'has ' + document.cookie; fetch('/api')</script>").header("Set-Cookie", "a=1"));
    site.leaves(&["/next", "/api"]);
    let crawl = Crawl::of(&[&site.url("/"), "--cookies=false"]);
    assert_eq!((&crawl.page(&site.url("/"))["title"], site.hits("/api")), (&json!("has"), 1));
    assert!(site.log().iter().all(|request| request.header("cookie").is_empty()));
}

#[test]
fn block_rules_keep_things_out_without_making_a_page_incomplete() {
    let (site, lists) = (Site::start(), Site::other());
    let ad = site.named_url("cdn.ads.test", "/ad.js");
    site.page("/", &format!("<script src={ad}></script><script src=/track.js></script><script src=/app.js></script><img src=/a.png srcset='/b.png 2x'><video src=/film></video><a href=/film?linked>film</a>"));
    site.reply("/app.js", Reply::new("text/javascript", ""));
    site.reply("/film", Reply::new("video/mp4", "film"));
    lists.reply(
        "/hosts",
        Reply::new(
            "text/plain",
            "# ads\n127.0.0.1 localhost\n0.0.0.0 0.0.0.0\n0.0.0.0 Ads.test # tracker\n",
        ),
    );
    let cache = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let crawl = Crawl::new();
        let mut command = crawl.command(&[
            "crawl",
            &site.url("/"),
            "--output=out",
            "--resolve=cdn.ads.test=127.0.0.1",
            "--block-list",
            &lists.url("/hosts"),
        ]);
        command
            .args(["--block-url=track", "--block-type=video", "--images=false"])
            .env("XDG_CACHE_HOME", cache.path());
        crawl.spawn(command).wait().expect(0).says("block_rule: 1");
        assert_eq!(
            [
                &crawl.page_info(&site.url("/"))["urls"][&ad]["error"],
                &crawl.page(&site.url("/"))["gaps"]
            ],
            [&json!("block_rule"), &Value::Null]
        );
        assert!(crawl.responses(&site.url("/film")).is_empty());
    }
    assert_eq!((site.not_found().len(), site.hits("/app.js"), lists.hits("/hosts")), (0, 2, 1));
}
