//! `copal check`.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn r10_r46_it_counts_links_both_ways_names_each_rule_and_estimates() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page(
        "/docs/",
        &(links(&["a", "/outside"]) + "<script>document.write('<a href=b>b</a>')</script>"),
    );
    site.reply(
        "/robots.txt",
        Reply::new("text/plain", "User-agent: *\nDisallow: /docs/private\nSitemap: /map"),
    );
    site.reply(
        "/map",
        Reply::new(
            "text/plain",
            (0..97).map(|n| site.url(&format!("/docs/{n}\n"))).collect::<String>(),
        ),
    );
    let urls = ["/docs/", "/docs/x", "/outside", "/docs/print", "/docs/private/1"]
        .map(|path| site.url(path));
    let arguments = [
        &["check", "--json", "--exclude=print", "--rate=0.1"],
        &urls.each_ref().map(String::as_str)[..],
    ]
    .concat();
    let check: Value = serde_json::from_str(&crawl.copal(&arguments).expect(0).stdout).unwrap();

    assert_eq!(
        [&check["status"], &check["links_in_source"], &check["links_rendered"]],
        [&json!(200), &json!({"found": 2, "followed": 1}), &json!({"found": 3, "followed": 2})]
    );
    let verdicts: Vec<_> = check["verdicts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|verdict| format!("{} {}", verdict["reason"], verdict["rule"].as_str().unwrap()))
        .collect();
    let scope = format!("scope: everything under {}/docs/", site.address);
    assert_eq!(
        verdicts,
        [
            format!("null {scope}"),
            format!("\"out_of_scope\" {scope}"),
            "\"excluded\" exclude: print".into(),
            "\"robots\" Disallow: /docs/private".into()
        ]
    );
    assert_eq!(
        ["pages", "seconds", "quota"].map(|key| check["estimate"][key].as_f64().unwrap()),
        [100.0, 1000.0, 300.0]
    );
    assert!(
        !crawl.path("crawls").exists() && crawl.temporary_files() == 0 && site.hits("/docs/a") == 0
    );
}

#[test]
fn r10_a_start_url_that_is_excluded_or_gives_no_page_is_a_fault() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/shop/"]);
    crawl.write("crawl.yaml", format!("seeds: {}\nrender: never\nrate: 10", site.url("/shop/")));
    crawl
        .copal(&["check", "--config=crawl.yaml", "--pages=36000", &site.url("/blog")])
        .expect(0)
        .says("about 1h")
        .says("rejected as out_of_scope");
    crawl
        .copal(&["check", "--config=crawl.yaml", "--exclude=shop"])
        .expect(1)
        .says("the start URL matches `exclude: shop`");
    crawl.copal(&["check", &site.url("/gone")]).expect(1).says("status 404");
}
