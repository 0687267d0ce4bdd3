//! Which URLs are visited: scopes, redirects, patterns, depth and robots.txt.

use serde_json::json;

use crate::support::*;

#[test]
fn the_default_is_the_seeds_directory_and_the_documents_that_it_links_to() {
    let (site, other) = (Site::start(), Site::other());
    let typed = format!("<a type=application/pdf href={}>report</a>", other.url("/get?7"));
    site.page(
        "/docs",
        &(links(&["/docs/a", "/docs2", "/", &other.url("/paper.PDF"), &other.url("/page")])
            + &typed),
    );
    site.leaves(&["/docs/a"]);
    ["/paper.PDF", "/get"]
        .iter()
        .for_each(|path| other.reply(path, Reply::new("application/pdf", *path)));
    let crawl = Crawl::new();
    crawl
        .run(&[&site.url("/docs")])
        .expect(0)
        .says(&format!("Scope: everything under {}/docs/", site.address));

    assert_eq!(crawl.paths(), ["/docs", "/docs/a", "/get?7", "/paper.PDF"]);
    assert_eq!([site.not_found(), other.not_found()].concat(), [""; 0]);
    assert_eq!((other.hits("/get?7"), &crawl.summary()["pages"]["rendered"]), (1, &json!(2)));
}

#[test]
fn host_and_domain_scopes_differ_in_subdomains() {
    let site = Site::start();
    site.page(
        "/a/",
        &links(&[
            "/b",
            &site.named_url("blog.town.test", "/c"),
            &site.named_url("uptown.test", "/d"),
        ]),
    );
    site.leaves(&["/b", "/c"]);
    let seed = site.named_url("town.test", "/a/");
    let paths = |scope| {
        Crawl::of(&[
            &seed,
            scope,
            "--resolve=town.test=127.0.0.1",
            "--resolve=blog.town.test=127.0.0.1",
            "--resolve=uptown.test=127.0.0.1",
        ])
        .paths()
    };
    assert_eq!(paths("--scope=host"), ["/a/", "/b"]);
    assert_eq!(paths("--scope=domain"), ["/a/", "/b", "/c"]);
}

#[test]
fn the_page_scope_visits_exactly_the_list_and_where_it_redirects() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page("/a", &links(&["/a/b", "/a/c.pdf"]));
    site.reply("/moved", Reply::redirect(301, "/refresh"));
    site.page("/refresh", "<meta http-equiv=refresh content='30; URL=/script'>");
    site.page("/script", "<script>location.replace('/end')</script>");
    site.leaves(&["/end"]);
    crawl.write("list.txt", [site.url("/a"), site.url("/moved"), site.url("/a")].join("\n"));
    crawl.run(&["--seed-file=list.txt", "--scope=page"]).expect(0);
    assert_eq!(crawl.paths(), ["/a", "/end", "/refresh", "/script"]);
    assert_eq!((site.not_found().len(), site.hits("/a"), site.hits("/robots.txt")), (0, 1, 0));
}

#[test]
fn patterns_narrow_the_scope_and_never_drop_a_seed() {
    let site = Site::start();
    site.page("/", &links(&["/news/1", "/news/2?print=1", "/news/über", "/shop"]));
    site.leaves(&["/news/1"]);
    let crawl =
        Crawl::of(&[&site.url("/"), "--include=/news/", "--exclude=print=", "--exclude=über"]);
    assert_eq!(crawl.paths(), ["/", "/news/1"]);
    assert_eq!(crawl.summary()["skipped"], json!({"excluded": 2, "not_included": 1}));
}

#[test]
fn depth_counts_the_shortest_way_whichever_is_found_first() {
    let site = Site::start();
    site.page("/", &links(&["/slow", "/quick"]));
    site.page("/quick", &links(&["/detour"]));
    site.page("/detour", &links(&["/two"]));
    site.page("/two", &links(&["/three"]));
    site.page("/three", &links(&["/four"]));
    let crawl = Crawl::new();
    let log = crawl.path("out/crawl.log");
    site.route("/slow", move |_| {
        wait_until("the long way is done", || {
            std::fs::read_to_string(&log).unwrap().contains("/two\"")
        });
        Reply::html(&links(&["/two"]))
    });
    crawl.run(&[&site.url("/"), "--depth=3"]).expect(0);
    assert_eq!(crawl.page(&site.url("/three"))["depth"], 3);
    assert_eq!(
        (crawl.reason(&site.url("/four")), &crawl.summary()["end_reason"]),
        ("too_deep".into(), &json!("max_depth_reached"))
    );
}

#[test]
fn f7_a_seed_may_move_to_its_www_twin_but_not_take_over_another_site() {
    let (site, other) = (Site::start(), Site::other());
    let many: Vec<_> = (0..100).map(|n| format!("/p?{n}")).collect();
    let twin = site.named_url("www.town.test", "/");
    let (home, moved) = (Reply::html(&links(&many)), Reply::redirect(301, &twin));
    site.route("/", move |request| {
        if request.header("host").starts_with("www.") { home.clone() } else { moved.clone() }
    });
    site.leaves(&["/p"]);
    site.reply("/away", Reply::redirect(302, &other.url("/")));
    other.page("/", &links(&many));
    let crawl = Crawl::new();
    let seeds = [site.named_url("town.test", "/"), site.url("/away")];
    let arguments = [
        &seeds[0],
        &seeds[1],
        "--max-pages=10",
        "--resolve=town.test=127.0.0.1",
        "--resolve=www.town.test=127.0.0.1",
    ];
    crawl
        .run(&arguments)
        .expect(0)
        .says(&format!("leads to {}, which is outside the scope", other.url("/")));

    let on = |start: &str| {
        crawl.pages().iter().filter(|page| page["url"].as_str().unwrap().starts_with(start)).count()
    };
    assert_eq!((on(&twin), on(&other.url("/")), crawl.pages().len()), (9, 1, 10));
    assert_eq!(
        (other.not_found().len(), &crawl.summary()["end_reason"]),
        (0, &json!("max_url_reached"))
    );
}

#[test]
fn f8_no_kind_of_redirect_reaches_an_excluded_url() {
    let (site, other) = (Site::start(), Site::other());
    let leaving = [
        format!("<script>location.href = '{}'</script>", other.url("/script")),
        format!("<meta http-equiv=refresh content='0;url={}'>", other.url("/refresh")),
        format!("<script>open('{}')</script>", other.url("/popup")),
    ];
    site.web(20, |n| links(&["/share"]) + leaving.get(n).map_or("", String::as_str));
    site.reply("/share", Reply::redirect(307, &other.url("/header")));
    let crawl = Crawl::new();
    crawl
        .run(&[&site.url("/0"), "--scope=host", "--exclude", &other.url("/")])
        .expect(0)
        .says("excluded: 4");

    assert_eq!((other.log().len(), site.hits("/share"), crawl.pages().len()), (0, 1, 20));
    assert_eq!(crawl.reason(&other.url("/header")), "excluded");
}

#[test]
fn f10_relative_links_resolve_against_the_right_base() {
    let (site, other) = (Site::start(), Site::other());
    site.page("/a/b", &format!("<base href=/>{}", links(&["c", "dir/", "away"])));
    site.page("/dir/", &links(&["sub/"]));
    site.reply("/away", Reply::redirect(302, &other.url("/landing")));
    other.page("/landing", &links(&["/x"]));
    site.leaves(&["/c", "/dir/sub/"]);
    other.leaves(&["/x"]);
    let crawl = Crawl::of(&[&site.url("/a/b"), "--scope=any"]);
    assert_eq!(crawl.paths(), ["/a/b", "/c", "/dir/", "/dir/sub/", "/landing", "/x"]);
    assert_eq!([site.not_found(), other.not_found()].concat(), [""; 0]);
}

#[test]
fn f25_a_page_that_every_seed_links_to_is_crawled_once() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page("/seed", &links(&["/"]));
    site.route("/", |request| Reply::html(&format!("{:?}", request.at)));
    crawl
        .write("list.txt", (0..200).map(|n| site.url(&format!("/seed?{n}\n"))).collect::<String>());
    crawl.run(&["--seed-file=list.txt", "--scope=host"]).expect(0);
    assert_eq!((site.hits("/"), crawl.pages().len()), (1, 201));
}

#[test]
fn redirects_to_one_page_list_it_once_and_a_loop_fails() {
    let site = Site::start();
    site.page("/", &links(&["/old", "/older", "/new", "/loop"]));
    site.reply("/old", Reply::redirect(301, "/new"));
    site.reply("/older", Reply::redirect(308, "/old"));
    site.reply("/loop", Reply::redirect(302, "/loop"));
    site.leaves(&["/new"]);
    let crawl = Crawl::of(&[&site.url("/")]);
    assert_eq!(crawl.paths(), ["/", "/new"]);
    assert_eq!(
        (crawl.reason(&site.url("/loop")), &crawl.summary()["pages"]["redirected"]),
        ("bad_redirect".into(), &json!(2))
    );
}

#[test]
fn robots_txt_binds_links_but_not_seeds_or_resources() {
    let site = Site::start();
    site.reply("/robots.txt", Reply::redirect(301, "/rules"));
    site.reply(
        "/rules",
        Reply::new("text/plain", "\u{feff}User-agent: *\nDisallow: /\nAllow: /open"),
    );
    site.page(
        "/",
        &format!("{}<script src=/app.js></script>", links(&["/open", "/open-door", "/closed"])),
    );
    site.reply("/open-door", Reply::redirect(302, "/closed-too"));
    site.leaves(&["/open", "/closed", "/closed-too", "/app.js"]);
    let crawl = Crawl::new();
    crawl.run(&[&site.url("/")]).expect(0).says("robots: 2");
    assert_eq!(crawl.paths(), ["/", "/open"]);
    assert_eq!(
        (site.hits("/app.js"), site.hits("/robots.txt"), site.hits("/closed-too")),
        (1, 1, 0)
    );
    assert_eq!(Crawl::of(&[&site.url("/"), "--robots=ignore"]).pages().len(), 4);
}

#[test]
fn an_unreachable_robots_txt_stops_the_crawl_resumably() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.reply("/robots.txt", Reply::html("busy").status(503));
    site.page("/", &links(&["/a", "/b"]));
    site.leaves(&["/a", "/b"]);
    crawl.run(&[&site.url("/")]).expect(3).says("robots_unreachable: 3");

    site.reply("/robots.txt", Reply::html("none").status(404));
    crawl.copal(&["resume", "out"]).expect(0);
    assert_eq!(crawl.paths(), ["/", "/a", "/b"]);
}
