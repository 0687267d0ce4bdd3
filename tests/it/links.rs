//! The rules for links, which mean the same with and without rendering.

use serde_json::json;

use crate::support::*;

#[test]
fn r18_the_hash_scope_takes_a_seeds_fragments_for_pages() {
    let site = Site::start();
    site.page("/p", &links(&["#one", "#two", "/p/q"]));
    assert_eq!(
        Crawl::both_ways(&[&site.url("/p"), "--scope=hash"]).paths(),
        ["/p", "/p#one", "/p#two"]
    );
}

#[test]
fn r22_to_r24_domains_and_prefixes_are_allowed_and_blocked() {
    let site = Site::start();
    let places = [
        ("town.test", "/help/1"),
        ("town.test", "/helper"),
        ("a.wide.test", "/2"),
        ("ads.wide.test", "/3"),
        ("narrow.test", "/4"),
        ("a.narrow.test", "/5"),
        ("secure.test", "/6"),
    ];
    site.page("/docs/", &links(&places.map(|(host, path)| site.named_url(host, path))));
    site.leaves(&places.map(|(_, path)| path));
    let mut arguments =
        vec![site.named_url("town.test", "/docs/"), "--exclude-domain=ads.wide.test".into()];
    arguments.extend(
        ["town.test/help", "*.wide.test", "http://narrow.test", "https://secure.test"]
            .map(|domain| format!("--allow-domain={domain}")),
    );
    arguments.extend(places.map(|(host, _)| format!("--resolve={host}=127.0.0.1")));
    let crawl = Crawl::both_ways(&Vec::from_iter(arguments.iter().map(String::as_str)));
    assert_eq!(crawl.paths(), ["/2", "/4", "/docs/", "/help/1"]);
    assert_eq!(crawl.summary()["skipped"], json!({"excluded": 1, "out_of_scope": 3}));
}

#[test]
fn r25_one_hop_leaves_the_scope_from_every_page_in_it() {
    let (site, other) = (Site::start(), Site::other());
    site.page("/", &links(&["/in"]));
    site.page("/in", &links(&[other.url("/out")]));
    other.page("/out", &links(&["/further", &site.url("/back")]));
    site.leaves(&["/back"]);
    assert_eq!(
        Crawl::both_ways(&[&site.url("/"), "--extra-hops=1"]).paths(),
        ["/", "/back", "/in", "/out"]
    );
}

#[test]
fn r27_text_excludes_anywhere_and_a_pattern_only_what_it_says() {
    let site = Site::start();
    site.page("/", &links(&["/about/", "/aboutme/"]));
    site.leaves(&["/about/", "/aboutme/"]);
    assert_eq!(Crawl::of(&[&site.url("/"), DIRECT, "--exclude-text=about"]).paths(), ["/"]);
    assert_eq!(
        Crawl::of(&[&site.url("/"), DIRECT, r"--exclude=\babout\/?\b"]).paths(),
        ["/", "/aboutme/"]
    );
}

#[test]
fn r28_r29_queries_are_variants_unless_they_are_refused_or_filtered() {
    let site = Site::start();
    site.page("/", &links(&["/p?id=1&utm_source=a", "/p?utm_medium=b&id=1", "/p?sort=up"]));
    site.leaves(&["/p"]);
    let paths = |flag| Crawl::both_ways(&[&site.url("/"), flag]).paths();
    assert_eq!(paths("--follow-queries").len(), 4);
    assert_eq!(paths("--follow-queries=false"), ["/"]);
    assert_eq!(paths("--remove-param=utm_*,other"), ["/", "/p?id=1", "/p?sort=up"]);
    assert_eq!(paths("--keep-param=id"), ["/", "/p", "/p?id=1"]);
}

#[test]
fn r30_each_kind_of_link_has_its_switch() {
    let site = Site::start();
    site.reply("/start", Reply::redirect(302, "/start/"));
    site.page("/start/", "<link rel=canonical href=canonical><link rel=alternate hreflang=de href=alternate><link rel=alternate href=both><a href=both>a</a><a href=moved>b</a>");
    site.reply("/start/moved", Reply::redirect(301, "target"));
    site.leaves(&["/start/canonical", "/start/alternate", "/start/both", "/start/target"]);
    for (kind, missing) in [
        ("links", "target"),
        ("redirects", "target"),
        ("alternate", "alternate"),
        ("canonical", "canonical"),
    ] {
        let expected = ["", "alternate", "both", "canonical", "target"]
            .into_iter()
            .filter(|name| *name != missing);
        let crawl = Crawl::both_ways(&[&site.url("/start"), &format!("--follow-{kind}=false")]);
        assert_eq!(
            crawl.paths(),
            Vec::from_iter(expected.map(|name| format!("/start/{name}"))),
            "{kind}"
        );
        assert_eq!(crawl.summary()["skipped"], json!({"link_kind": 1}));
    }
}

#[test]
fn r31_nofollow_and_noindex_are_recorded_and_obeyed_on_request() {
    let site = Site::start();
    site.page("/", "<a rel='external NOFOLLOW' href=/marked>a</a><a rel=nofollow href=/meta>b</a><a href=/meta>c</a><a href=/header>d</a>");
    site.page("/meta", "<meta name=ROBOTS content='max-snippet: 5, nofollow'><meta name=otherbot content=noindex><a href=/under-meta>e</a>");
    site.reply(
        "/header",
        Reply::html(&links(&["/under-header"])).header("X-Robots-Tag", "copal: noindex"),
    );
    site.leaves(&["/marked", "/under-meta", "/under-header"]);
    let crawl = Crawl::both_ways(&[&site.url("/")]);
    assert_eq!(
        (crawl.pages().len(), &crawl.summary()["robots"]),
        (6, &json!({"nofollow": 1, "noindex": 1}))
    );
    assert_eq!(
        Crawl::both_ways(&[&site.url("/"), "--obey-nofollow"]).paths(),
        ["/", "/header", "/meta", "/under-header"]
    );
    let crawl = Crawl::both_ways(&[&site.url("/"), "--obey-noindex"]);
    assert_eq!((crawl.pages().len(), crawl.reason(&site.url("/header"))), (5, "noindex".into()));
}

#[test]
fn r32_a_page_group_is_sampled_alike_in_every_crawl() {
    let site = Site::start();
    site.page(
        "/",
        &links(&Vec::from_iter((0..400).map(|n| format!("/search?{n}")).chain(["/other".into()]))),
    );
    site.leaves(&["/search", "/other"]);
    let [first, second] =
        [(); 2].map(|()| Crawl::of(&[&site.url("/"), DIRECT, "--page-group=/search=25%"]));
    assert!(
        first.paths() == second.paths()
            && (55..150).contains(&first.pages().len())
            && first.paths()[1] == "/other"
    );
    assert_eq!(first.summary()["skipped"]["sampled_out"], 402 - first.pages().len());
}

#[test]
fn the_seo_profile_is_a_phone_that_follows_only_real_links_and_lies_under_the_flags() {
    let site = Site::start();
    site.page(
        "/",
        "<a href=/real>a</a><a rel=nofollow href=/paid>b</a><p data-href=/scripted>c</p>",
    );
    site.leaves(&["/real", "/paid", "/scripted"]);
    assert_eq!(Crawl::of(&[&site.url("/"), "--profile=seo"]).paths(), ["/", "/real"]);
    assert!(site.requests("/real")[0].header("user-agent").contains("Mobile"));
    assert_eq!(
        Crawl::of(&[&site.url("/"), "--profile=seo", "--follow-scripted"]).paths(),
        ["/", "/real", "/scripted"]
    );
    let crawl = Crawl::of(&[&site.url("/"), "--profile=archive", "--tag=town,2027"]);
    assert_eq!((crawl.pages().len(), &crawl.summary()["tags"]), (4, &json!(["town", "2027"])));
    Crawl::new()
        .run(&[&site.url("/"), "--profile=sep"])
        .expect(2)
        .says("archive, url-list, seo, staging");
}
