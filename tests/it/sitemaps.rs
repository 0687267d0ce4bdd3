//! Sitemaps: discovery, formats, dates and rules.

use serde_json::json;

use crate::support::*;

fn listing(site: &Site, root: &str, item: &str, paths: &[&str]) -> String {
    let entry = |path: &&str| {
        let (path, date) = path.split_once(' ').unwrap_or((path, ""));
        format!(
            "<{item}><loc><![CDATA[{}]]></loc><lastmod>{date}</lastmod></{item}>",
            site.url(path)
        )
    };
    format!(
        "<?xml version='1.0'?><{root} xmlns='http://www.sitemaps.org/schemas/sitemap/0.9'>{}</{root}>",
        paths.iter().map(entry).collect::<String>()
    )
}

fn urlset(site: &Site, paths: &[&str]) -> String {
    listing(site, "urlset", "url", paths)
}

fn xml(content: impl Into<Vec<u8>>) -> Reply {
    Reply::new("application/xml", content)
}

#[test]
fn sitemaps_are_found_unless_the_crawl_is_a_list_or_limited_in_depth() {
    let site = Site::start();
    site.leaves(&["/docs/", "/docs/orphan", "/docs/own", "/docs/news", "/docs/plain"]);
    site.reply("/sitemap.xml", xml(urlset(&site, &["/docs/orphan", "/elsewhere"])));
    site.reply("/docs/sitemap.xml", xml(urlset(&site, &["/docs/own"])));
    let seed = site.url("/docs/");
    let crawl = Crawl::both_ways(&[&seed]);
    assert_eq!(crawl.paths(), ["/docs/", "/docs/orphan", "/docs/own"]);
    assert_eq!(crawl.responses(&site.url("/sitemap.xml")).len(), 1);
    for flag in ["--depth=3", "--scope=page", "--sitemap=off", "--seed-file=stdin"] {
        let crawl = Crawl::new();
        crawl.write("stdin", &seed);
        crawl.run(&[&seed, DIRECT, flag]).expect(0);
        assert_eq!(crawl.paths(), ["/docs/"], "{flag}");
    }

    site.reply("/robots.txt", Reply::new("text/plain", "Sitemap: /feed\nsitemap: /list.txt"));
    site.reply(
        "/feed",
        xml(format!(
            "<rss><channel><item><link>{}</link></item></channel></rss>",
            site.url("/docs/news")
        )),
    );
    site.reply("/list.txt", Reply::new("text/plain", site.url("/docs/plain\r\n")));
    assert_eq!(
        Crawl::of(&[&seed, DIRECT, "--depth=0", "--sitemap=auto"]).paths(),
        ["/docs/", "/docs/news", "/docs/own", "/docs/plain"]
    );
}

#[test]
fn r15_a_sitemap_alone_is_a_list_and_dates_filter_it() {
    let site = Site::start();
    site.reply(
        "/index.xml",
        xml(listing(&site, "sitemapindex", "sitemap", &["/new.xml 2026-12-01", "/old.xml 2019"])),
    );
    site.reply(
        "/new.xml",
        xml(urlset(
            &site,
            &[
                "/early 2026-04-30T23:00:00Z",
                "/may 2026-05-31T18:00:00+00:00",
                "/year 2026",
                "/late 2026-06-01",
                "/undated",
                "/private",
            ],
        )),
    );
    site.page("/may", &links(&["/linked"]));
    site.leaves(&["/year", "/undated", "/fresh"]);
    site.reply("/old.xml", xml(urlset(&site, &["/fresh 2026-05-02"])));
    site.reply("/robots.txt", Reply::new("text/plain", "User-agent: *\nDisallow: /private"));
    let crawl = Crawl::both_ways(&[
        "--sitemap",
        &site.url("/index.xml"),
        "--sitemap-since=2026-05",
        "--sitemap-until=2026-05-31",
    ]);
    assert_eq!(
        (crawl.paths(), site.not_found()),
        (["/fresh", "/may", "/undated", "/year"].map(String::from).into(), vec![])
    );
    Crawl::new()
        .run(&["--sitemap", &site.url("/gone.xml"), DIRECT])
        .expect(1)
        .says("gone.xml could not be read in full: status 404");
}

#[test]
fn r69_strict_rules_keep_a_sitemap_to_its_folder_unless_robots_txt_names_it() {
    let site = Site::start();
    site.leaves(&["/", "/maps/in", "/out"]);
    site.reply("/maps/a.xml", xml(urlset(&site, &["/maps/in", "/out"])));
    let (seed, named) = (site.url("/"), format!("--sitemap={}", site.url("/maps/a.xml")));
    assert_eq!(Crawl::of(&[&seed, DIRECT, &named]).pages().len(), 3);
    assert_eq!(
        Crawl::of(&[&seed, DIRECT, &named, "--sitemap-rules=strict"]).reason(&site.url("/out")),
        "sitemap_rules"
    );
    site.reply("/robots.txt", Reply::new("text/plain", "Sitemap: /maps/a.xml"));
    assert_eq!(Crawl::of(&[&seed, DIRECT, "--sitemap-rules=strict"]).pages().len(), 3);
}

#[test]
fn f21_good_urls_are_queued_and_each_bad_file_gives_one_warning() {
    let (site, crawl) = (Site::start(), Crawl::new());
    let parts = [
        "/cdata.xml",
        "/real.gz",
        "/plain.gz",
        "/corrupt.gz",
        "/huge.gz",
        "/bomb.gz",
        "/sitemap.xml",
    ];
    site.reply("/sitemap.xml", xml(listing(&site, "sitemapindex", "sitemap", &parts)));
    site.reply("/cdata.xml", xml(urlset(&site, &["/a"])));
    site.reply("/real.gz", xml(gzip(urlset(&site, &["/b"]))));
    site.reply("/plain.gz", xml(gzip(urlset(&site, &["/c"]))).header("Content-Encoding", "gzip"));
    site.reply("/corrupt.gz", xml([&[0x1f, 0x8b, 8][..], &noise(1, 500)].concat()));
    let padding = format!("<!--{}-->", " ".repeat(100_000)).repeat(3000);
    site.reply(
        "/huge.gz",
        xml(gzip(urlset(&site, &["/d"]).replace("<url>", &(padding + "<url>")))),
    );
    site.reply(
        "/bomb.gz",
        xml(gzip(urlset(&site, &["/e"]).replace("</urlset>", &" ".repeat(300_000_000)))),
    );
    site.leaves(&["/", "/a", "/b", "/c", "/d", "/e"]);
    let run = crawl.run(&[&site.url("/"), DIRECT]).expect(0);

    assert_eq!(crawl.paths(), ["/", "/a", "/b", "/c", "/d", "/e"]);
    assert_eq!(
        parts.map(|part| run.stderr.matches(&format!("sitemap {} ", site.url(part))).count()),
        [0, 0, 0, 1, 1, 1, 0]
    );
    assert_eq!(
        (&crawl.summary()["failed"], site.hits("/sitemap.xml")),
        (&json!({"bad_sitemap": 2}), 1)
    );
    assert!(run.peak_memory < 150 << 20, "{}", run.peak_memory);
}
