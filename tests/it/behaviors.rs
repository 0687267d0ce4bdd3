//! What the behaviours record, their switches, and behaviours of the user's own.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn f9_each_hash_route_brings_its_own_data() {
    let site = Site::start();
    site.page(
        "/p",
        &format!(
            "{}<script>location.hash[1] == '/' && fetch('/data?' + location.hash[2])</script>",
            links(&["#/a", "#/b", "#top"])
        ),
    );
    site.route("/data", |request| Reply::new("application/json", request.target.clone()));
    let crawl = Crawl::of(&[&site.url("/p#section")]);
    assert_eq!(crawl.paths(), ["/p", "/p#/a", "/p#/b"]);
    assert_eq!(["/data?a", "/data?b"].map(|path| crawl.responses(&site.url(path)).len()), [1, 1]);
}

#[test]
fn f11_every_link_that_ever_existed_is_queued_with_its_text_and_origin() {
    let site = Site::start();
    site.page("/", "<div id=rows><a href=/gone>First row</a></div><button id=more>Show more</button><div style='height:3000px'></div>
        <span id=card style='cursor:pointer'>A card</span><script>
        const add = (href, text) => document.body.insertAdjacentHTML('beforeend', `<a href=${href}>${text}</a>`);
        addEventListener('scroll', () => { rows.remove(); add('/late', 'Late'); }, {once: true});
        more.onclick = () => { more.remove(); add('/hidden', 'Hidden'); };
        card.onclick = () => location = '/card';
        null.property;</script>");
    site.leaves(&["/gone", "/late", "/hidden", "/card"]);
    let crawl = Crawl::of(&[&site.url("/")]);
    assert_eq!(crawl.paths(), ["/", "/card", "/gone", "/hidden", "/late"]);

    let info = crawl.page_info(&site.url("/"));
    let found: Vec<_> = info["links"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| json!([link["text"], link["via"]]))
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["Late", "anchor"],
            ["Hidden", "anchor"],
            ["First row", "removed"],
            ["A card", "click"]
        ])
    );
    assert!(info["scriptErrors"][0].as_str().unwrap().starts_with("TypeError"));
    assert_eq!(Crawl::of(&[&site.url("/"), "--click=false"]).paths(), ["/", "/gone", "/late"]);
}

#[test]
fn f12_every_candidate_of_a_picture_is_stored() {
    let site = Site::start();
    let widths: Vec<_> = (1..=5).map(|n| format!("/picture?{n} {n}00w")).collect();
    site.page(
        "/",
        &format!(
            "<img src=/picture?src srcset='/picture?dense 1.5x'><img srcset='{}'>",
            widths.join(",")
        ),
    );
    site.route("/picture", |request| {
        pause(500);
        Reply::new("image/png", request.target.clone())
    });
    let crawl = Crawl::of(&[&site.url("/"), "--device=laptop"]);
    for name in ["src", "dense", "1", "2", "3", "4", "5"] {
        assert_eq!(crawl.responses(&site.url(&format!("/picture?{name}"))).len(), 1, "{name}");
    }
    let bare = Crawl::of(&[&site.url("/"), "--device=laptop", "--autofetch=false"]);
    assert!(bare.responses(&site.url("/picture?src")).is_empty());
}

#[test]
fn the_answer_to_a_consent_dialog_is_the_chosen_one_and_is_recorded() {
    let site = Site::start();
    site.page("/", "<div role=dialog>We use cookies <button>Subscribe for €3</button><button>Only necessary</button><button>Accept all</button></div>
        <script>onclick = event => { document.title = event.target.textContent; event.target.parentNode.remove() }</script>");
    for (choice, pressed, recorded) in [
        ("auto", json!("Accept all"), json!("accepted")),
        ("reject", json!("Only necessary"), json!("rejected")),
        ("ignore", Value::Null, Value::Null),
    ] {
        let crawl = Crawl::of(&[&site.url("/"), "--consent", choice]);
        assert_eq!(
            [&crawl.page(&site.url("/"))["title"], &crawl.page_info(&site.url("/"))["consent"]],
            [&pressed, &recorded]
        );
    }
}

#[test]
fn screenshots_and_the_dom_are_kept_on_request() {
    let site = Site::start();
    site.page("/", "<body style='margin:0;height:3000px;background:teal'><script>document.write('<h1>Bu' + 'ilt</h1>')</script>");
    let crawl = Crawl::of(&[&site.url("/"), "--screenshot=thumbnail,view,full_page", "--save-dom"]);
    crawl.validate();
    let artifact = |kind: &str| {
        let uri = format!("urn:{kind}:{}", site.url("/"));
        crawl
            .records()
            .into_iter()
            .find(|record| record.field("warc-target-uri") == uri)
            .unwrap()
            .block
    };
    let size =
        |png: Vec<u8>| [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()));
    assert_eq!(size(artifact("view")), [1360, 1020]);
    assert!(matches!(size(artifact("fullPage")), [1360, 3000..3100]));
    assert!(artifact("thumbnail").starts_with(b"\xff\xd8"));
    assert!(String::from_utf8(artifact("dom")).unwrap().contains("<h1>Built</h1>"));
}

#[test]
fn the_documented_example_behaviour_runs() {
    let site = Site::start();
    site.page(
        "/",
        "<select id=year onchange='fetch(`/list?${value}`)'><option>2025<option>2026</select>",
    );
    site.leaves(&["/list"]);
    let example = repository("docs/examples/archive-years.js");
    let crawl = Crawl::of(&[&site.url("/"), "--behavior", example.to_str().unwrap()]);
    assert_eq!(crawl.paths(), ["/", "/?year=2025", "/?year=2026"]);
    assert!(site.hits("/list?2025") > 0 && crawl.events("behavior")[0]["line"] == "showed 2025");
}

#[test]
fn a_behaviour_that_throws_or_overruns_costs_only_its_own_step() {
    let (site, other, crawl) = (Site::start(), Site::other(), Crawl::new());
    let page = format!(
        "<ul><li>a<li>b</ul><iframe src={}></iframe><div style='height:3000px'></div><script>var pageGlobal = '/from-page'; onscroll = () => document.title = 'scrolled'</script>",
        other.url("/frame")
    );
    site.reply(
        "/",
        Reply::html(&page).header("Content-Security-Policy", "script-src 'unsafe-inline'"),
    );
    other.page("/frame", "<script>var pageGlobal = '/from-frame'</script>");
    site.leaves(&["/from-page", "/from-frame"]);
    crawl
        .write("own/1-throws.js", "class Throws { async run() { throw new Error('on purpose') } }");
    crawl.write("own/2-spins.js", "class Spins { async run() { for (;;); } }");
    crawl.write(
        "own/3-waits.js",
        "class Waits { async* run({Lib}) { for (;;) yield await Lib.sleep(100) } }",
    );
    crawl.write("own/4-typo.js", "class Typo { run( { }");
    // In the shape that Browsertrix Crawler documents.
    crawl.write("own/5-foreign.js", format!("class Foreign {{
        static id = 'Foreign'; static runInIframe = true;
        static isMatch() {{ return 'pageGlobal' in window }}
        static init() {{ return {{ state: {{ items: 0 }} }} }}
        onPageInit() {{ self.verb = 'saw ' }}
        async awaitPageLoad(ctx) {{ await ctx.Lib.sleep(5) }}
        async* run(ctx) {{
            for (const item of ctx.Lib.xpathNodes('//li')) yield ctx.Lib.getState(ctx, verb + item.textContent, 'items');
            await self.__bx_addLink('{}' + pageGlobal);
        }} }}", site.url("")));
    (crawl.run(&[&site.url("/"), "--behavior=own", "--behavior-timeout=4s"]).expect(0))
        .says("1-throws.js failed: Error: on purpose")
        .says("2-spins.js failed: it did not end in time")
        .says("3-waits.js failed: it did not end in time")
        .says("4-typo.js failed: SyntaxError");

    assert_eq!(crawl.paths(), ["/", "/from-frame", "/from-page"]);
    let page = crawl.page(&site.url("/"));
    assert_eq!([&page["title"], &page["gaps"]], [&json!("scrolled"), &json!(["behavior_failed"])]);
    assert!(
        crawl
            .events("behavior")
            .iter()
            .any(|event| event["line"] == r#"{"state":{"items":2},"msg":"saw b"}"#)
    );
}
