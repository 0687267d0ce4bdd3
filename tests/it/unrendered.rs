//! `--render never` and `--render auto`.

use serde_json::json;

use crate::support::*;

#[test]
fn r33_r49_without_chromium_pages_get_their_resources_text_and_replay() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page("/", "<title>Home</title><link rel=stylesheet href=/a.css><script src=/a.js></script><p>Hello <b>there</b><img src=/1.png srcset='/2.png 2x'><iframe src=/frame></iframe>");
    site.reply("/a.css", Reply::new("text/css", "@import '/b.css';"));
    site.reply("/b.css", Reply::new("text/css", "p { background: url(/3.png) }"));
    site.reply("/a.js", Reply::new("text/javascript", "document.body?.remove()"));
    site.page("/frame", "<iframe srcdoc='<img src=/4.png>'></iframe><a href=/from-frame>on</a>");
    site.page("/from-frame", "<meta http-equiv=refresh content='9;url=/end'>");
    site.leaves(&["/end"]);
    let pictures = ["/1.png", "/2.png", "/3.png", "/4.png"];
    pictures.iter().for_each(|path| site.reply(path, Reply::new("image/png", *path)));
    let mut command = crawl.command(&["crawl", &site.url("/"), DIRECT, "--output=out"]);
    command.env("COPAL_CHROMIUM", "/nowhere");
    crawl.spawn(command).wait().expect(0);

    assert_eq!(crawl.paths(), ["/", "/end", "/from-frame"]);
    assert_eq!(pictures.map(|path| crawl.responses(&site.url(path)).len()), [1; 4]);
    let page = crawl.page(&site.url("/"));
    assert_eq!(
        [&page["title"], &page["text"], &page["renderReason"], &crawl.summary()["quota_used"]],
        [&json!("Home"), &json!("Hello there"), &json!("never"), &json!(3)]
    );
    crawl.validate();
    crawl.replay(&site.url("/"), "Hello there");

    Crawl::of(&[&site.url("/"), DIRECT, "--images=false"]);
    assert_eq!((pictures.map(|path| site.hits(path)), site.hits("/b.css")), ([1; 4], 2));
    Crawl::new()
        .run(&[&site.url("/"), DIRECT, "--screenshot=view"])
        .expect(2)
        .says("needs a browser");
}

/// A chain of pages with one script, which fetches something on those that `gain`.
fn chain(pages: usize, gain: &str, markup: impl Fn(usize) -> &'static str) -> Site {
    let site = Site::start();
    for n in 0..pages {
        site.page(
            &format!("/{n}"),
            &format!(
                "<script defer src=/app.js></script>text{n}{}{}",
                links(&[format!("/{}", (n + 1) % pages)]),
                markup(n)
            ),
        );
    }
    site.reply("/app.js", Reply::new("text/javascript", format!("fetch('/menu'); const n = +location.pathname.slice(1); if ({gain}) fetch('/data?' + n)")));
    site.leaves(&["/menu", "/data"]);
    site
}

#[test]
fn auto_fetches_what_gains_nothing_and_renders_what_looks_different() {
    let site = chain(60, "document.querySelector('.map, #map, [data-kind=map]')", |n| match n {
        33 => "<p class=map>",
        34 => "<p id=map>",
        35 => "<p data-kind=map>",
        _ => "<p id=text data-kind=text>",
    });
    let crawl = Crawl::of(&[&site.url("/0"), "--scope=host", "--render=auto"]);
    let summary = crawl.summary();
    assert_eq!(
        summary["render_reasons"],
        json!({"learning": 5, "no_gain": 50, "sample": 2, "unfamiliar": 3})
    );
    assert_eq!((&summary["quota_used"], site.hits("/data?33")), (&json!(50 + 3 * 10), 1));
    assert_eq!(crawl.page(&site.url("/33"))["renderReason"], "unfamiliar");
}

#[test]
fn auto_goes_back_when_a_sample_surprises_it() {
    let site = chain(30, "n > 10", |_| "");
    let crawl = Crawl::of(&[&site.url("/0"), "--scope=host", "--render=auto"]);
    assert!((11..30).all(|n| crawl.responses(&site.url(&format!("/data?{n}"))).len() == 1));
    let summary = crawl.summary();
    assert_eq!(
        [&summary["pages"]["captured"], &summary["pages"]["rendered"], &summary["quota_used"]],
        [30, 30, 90]
    );
    assert_eq!((crawl.pages().len(), site.hits("/12"), &summary["gaps"]), (30, 2, &json!({})));

    // At a limit, the pages that it could not go back to say so.
    let crawl = Crawl::of(&[&site.url("/0"), "--scope=host", "--render=auto", "--max-pages=25"]);
    assert_eq!((crawl.pages().len(), &crawl.summary()["gaps"]), (25, &json!({"not_rendered": 19})));
}
