//! robots.txt in its four modes.

use serde_json::json;

use crate::support::*;

fn site_with(robots: Reply) -> Site {
    let site = Site::start();
    site.reply("/robots.txt", robots);
    site.page("/", &links(&["/a", "/b"]));
    site.leaves(&["/a", "/b"]);
    site
}

#[test]
fn r34_to_r36_it_is_obeyed_replaced_reported_or_ignored() {
    let site = site_with(Reply::new("text/plain", "User-agent: *\nDisallow: /a"));
    let seed = site.url("/");
    assert_eq!(
        Crawl::both_ways(&[&seed, "--robots-text=User-agent: copal\nDisallow: /b"]).paths(),
        ["/", "/a"]
    );
    let crawl = Crawl::new();
    crawl.write("ours.txt", "User-agent: *\r\nDisallow: /b\r\n");
    crawl
        .run(&[&seed, "--robots-file=ours.txt", "--robots=report", DIRECT])
        .expect(0)
        .says("disallowed: 1");
    assert_eq!(
        (&crawl.page(&site.url("/b"))["robots"], site.hits("/robots.txt")),
        (&json!(["disallowed"]), 0)
    );

    Crawl::new()
        .run(&[&seed, "--robots-text=Disallow: /b"])
        .expect(2)
        .says("needs `User-agent: *`");

    let crawl = Crawl::both_ways(&[&seed]);
    assert_eq!(crawl.paths(), ["/", "/b"]);
    assert_eq!(crawl.rows("reports/problems.jsonl")[0]["detail"], "Disallow: /a");
    assert_eq!(
        Crawl::both_ways(&[&seed, "--robots=report"]).page(&site.url("/a"))["robots"],
        json!(["disallowed"])
    );
    let crawl = Crawl::both_ways(&[&seed, "--profile=staging"]);
    assert_eq!((crawl.pages().len(), &crawl.summary()["robots"]), (3, &json!({})));
}

#[test]
fn f22_its_oddities_have_their_results_and_reasons() {
    let closed = Reply::new("text/plain", "\u{feff}User-agent: *\nDisallow: /");
    for (robots, code, reason) in [
        (closed.clone(), 0, "robots"),
        (Reply::html("busy").status(503), 3, "robots_unreachable"),
        (Reply::html("none").status(404), 0, ""),
        (Reply::redirect(302, "/rules"), 0, "robots"),
    ] {
        let (site, crawl) = (site_with(robots), Crawl::new());
        site.reply("/rules", closed.clone());
        crawl.run(&[&site.url("/"), DIRECT, "--retries=0"]).expect(code);
        assert_eq!(
            (crawl.reason(&site.url("/a")).as_str(), site.hits("/a")),
            (reason, reason.is_empty().into())
        );
    }
}
