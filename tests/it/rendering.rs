//! Settling, scrolling, frames and the browser's identity.

use serde_json::Value;

use crate::support::*;

/// A script statement that adds a link which the source does not show.
fn add_link(path: &str) -> String {
    format!("document.body.append(Object.assign(document.createElement('a'), {{href: '{path}'}}));")
}

fn on_sight(action: &str) -> String {
    format!(
        "<p id=spot>.</p><script>new IntersectionObserver(seen => {{ if (seen.at(-1).isIntersecting) {{ {action} }} }}).observe(spot)</script>"
    )
}

#[test]
fn links_come_from_every_frame() {
    let (site, other) = (Site::start(), Site::other());
    let script = |path: &str| format!("<body><script>{}</script>", add_link(&site.url(path)));
    site.page("/", &format!(
        "<iframe src=/near></iframe><iframe sandbox src=/scriptless></iframe><iframe srcdoc='<a href=/from-srcdoc>'></iframe>
         <script>setTimeout(() => document.body.append(Object.assign(document.createElement('iframe'), {{src: '{}'}})), 2000)</script>",
        other.url("/far")
    ));
    site.page("/near", &script("/from-near"));
    site.page("/scriptless", &links(&["/from-sandbox"]));
    other.page(
        "/far",
        &format!("<iframe src={}></iframe>{}", site.url("/nested"), script("/from-far")),
    );
    site.page("/nested", &script("/from-nested"));
    let leaves = ["/from-far", "/from-near", "/from-nested", "/from-sandbox", "/from-srcdoc"];
    site.leaves(&leaves);
    let crawl = Crawl::of(&[&site.url("/")]);
    assert_eq!(crawl.paths()[1..], leaves);
    assert_eq!(crawl.summary()["gaps"], serde_json::json!({}));
}

/// Such a page once got none of our scripts, and was taken to have navigated away.
#[test]
fn pages_without_scripts_or_forbidden_any_are_rendered_too() {
    let site = Site::start();
    site.page("/", "<a href=/sandboxed>plain</a>");
    site.reply(
        "/sandboxed",
        Reply::html("boxed").header("Content-Security-Policy", "sandbox; default-src 'none'"),
    );
    let pages = Crawl::of(&[&site.url("/")]).pages();
    assert_eq!(
        pages.iter().map(|page| (&page["text"], &page["gaps"])).collect::<Vec<_>>(),
        [(&"plain".into(), &Value::Null), (&"boxed".into(), &Value::Null)]
    );
}

#[test]
fn scrolling_reveals_content_unless_it_is_switched_off() {
    let site = Site::start();
    site.page(
        "/",
        &format!(
            "<div style='height:4000px'></div>{}<div style='height:4000px'></div>",
            on_sight(&add_link("/late"))
        ),
    );
    site.leaves(&["/late"]);
    assert_eq!(Crawl::of(&[&site.url("/")]).paths(), ["/", "/late"]);
    assert_eq!(Crawl::of(&[&site.url("/"), "--autoscroll=false"]).paths(), ["/"]);
}

#[test]
fn timers_within_the_horizon_run_and_the_page_delay_reaches_further() {
    let site = Site::start();
    site.page("/", &format!("<body><script>setTimeout(() => {{ {} }}, 4500); setTimeout(() => {{ {} }}, 20000)</script>", add_link("/soon"), add_link("/later")));
    site.leaves(&["/soon", "/later"]);
    assert_eq!(Crawl::of(&[&site.url("/")]).paths(), ["/", "/soon"]);
    let crawl = Crawl::of(&[&site.url("/"), "--page-delay=16s", "--depth=0"]);
    assert_eq!(crawl.reason(&site.url("/later")), "too_deep");
}

/// A timer that fell due by itself, just as the page was found idle, once went unnoticed.
#[test]
fn a_timer_is_noticed_whenever_it_fires() {
    let site = Site::start();
    // Pages that all say the same would be taken for a trap.
    site.web(80, |n| format!("text{n}<script>onload = () => setTimeout(() => fetch('/word').then(r => r.text()).then(word => document.title = word), {})</script>", n * 2));
    site.route("/word", |_| {
        pause(30);
        Reply::new("text/plain", "arrived")
    });
    let pages = Crawl::of(&[&site.url("/0"), "--scope=host", "--tabs", "8"]).pages();
    assert_eq!(titles(&pages), ["arrived"; 80]);
}

/// A module whose last bytes were still on their way through the browser was once taken for loaded.
#[test]
fn a_large_import_is_awaited_to_its_last_byte() {
    let site = Site::start();
    site.web(12, |n| format!("<script>onload = () => import('/large.js?{n}').then(() => document.title = 'ran')</script>"));
    site.reply(
        "/large.js",
        Reply::new("text/javascript", format!("/*{}*/", " ".repeat(12_000_000))),
    );
    let pages = Crawl::of(&[&site.url("/0"), "--scope=host", "--tabs", "6"]).pages();
    assert_eq!(titles(&pages), ["ran"; 12]);
}

/// The renderer gives a module its size before the page has its body, which once ended one such page in twenty.
#[test]
fn a_chain_of_imports_is_awaited_to_its_end() {
    let site = Site::start();
    site.web(60, |n| format!("text{n}<script>onload = () => import('/first.js?{n}')</script>"));
    site.reply(
        "/first.js",
        Reply::new(
            "text/javascript",
            "import '/second.js'; document.title = await (await fetch('/word')).text()",
        ),
    );
    site.reply("/second.js", Reply::new("text/javascript", "export {}"));
    site.reply("/word", Reply::new("text/plain", "ran"));
    let pages = Crawl::of(&[&site.url("/0"), "--scope=host", "--tabs", "16"]).pages();
    assert_eq!(titles(&pages), ["ran"; 60]);
}

#[test]
fn what_a_foreign_style_sheet_loads_is_not_taken_for_stuck_work() {
    let (site, other) = (Site::start(), Site::other());
    site.page("/", &format!("<link rel=stylesheet href={}>text", other.url("/a.css")));
    other.reply("/a.css", Reply::new("text/css", "@import '/b.css';"));
    other.reply("/b.css", Reply::new("text/css", "body { color: red }"));
    assert!(
        Crawl::of(&[&site.url("/")])
            .events("stopped waiting for work that showed no progress")
            .is_empty()
    );
    assert_eq!(other.hits("/b.css"), 1);
}

fn titles(pages: &[serde_json::Value]) -> Vec<&str> {
    pages.iter().filter_map(|page| page["title"].as_str()).collect()
}

#[test]
fn the_language_reaches_headers_frames_and_workers_alike() {
    let (site, other) = (Site::start(), Site::other());
    let report = |from: &str| {
        format!(
            "fetch('/report?' + ['{from}', navigator.languages, new Intl.NumberFormat().resolvedOptions().locale, (1234.5).toLocaleString()].join(';'))"
        )
    };
    site.page(
        "/",
        &format!(
            "<script>{}; new Worker('/worker.js')</script><iframe src={}></iframe>",
            report("page"),
            other.url("/frame")
        ),
    );
    site.reply("/worker.js", Reply::new("text/javascript", report("worker")));
    other.page("/frame", &format!("<script>{}</script>", report("frame")));
    Crawl::of(&[&site.url("/"), "--language=de-DE"]);

    for (server, from) in [(&site, "page"), (&site, "worker"), (&other, "frame")] {
        assert_eq!(
            server.hits(&format!("/report?{from};de-DE,de;de-DE;1.234,5")),
            1,
            "{:?}",
            server.not_found()
        );
    }
    for request in [site.log(), other.log()].concat() {
        assert_eq!(request.header("accept-language"), "de-DE,de;q=0.9", "{}", request.target);
    }
}

#[test]
fn a_service_worker_is_recorded_but_never_answers_for_a_page() {
    let site = Site::start();
    site.page(
        "/",
        "<a href=/next>on</a><script>navigator.serviceWorker.register('/sw.js')</script>",
    );
    site.reply(
        "/sw.js",
        Reply::new(
            "text/javascript",
            "
        oninstall = event => event.waitUntil(fetch('/precached').then(() => skipWaiting()));
        onfetch = event => event.respondWith(new Response('from the worker'));",
        ),
    );
    site.leaves(&["/next", "/precached"]);
    let crawl = Crawl::of(&[&site.url("/"), "--tabs", "1"]);
    assert_eq!(crawl.page(&site.url("/next"))["text"], "/next");
    assert_eq!(crawl.responses(&site.url("/precached")).len(), 1);
}

#[test]
fn hash_routes_are_pages_and_anchors_are_not() {
    let site = Site::start();
    site.page(
        "/",
        &format!(
            "{}<script>document.title = 'at ' + location.hash</script>",
            links(&["#/a", "#!/b", "#top"])
        ),
    );
    let crawl = Crawl::of(&[&site.url("/#section"), "--tabs", "1"]);
    assert_eq!(
        crawl.pages().iter().map(|page| &page["title"]).collect::<Vec<_>>(),
        ["at", "at #/a", "at #!/b"]
    );
}

#[test]
fn workers_in_many_tabs_at_once_are_each_waited_for() {
    let site = Site::start();
    site.web(60, |n| {
        format!("text{n}<script>new Worker('/worker.js?{n}').onmessage = () => fetch('/late?{n}')</script>")
    });
    site.reply(
        "/worker.js",
        Reply::new("text/javascript", "setTimeout(() => postMessage(1), 3000)"),
    );
    site.reply("/late", Reply::new("text/plain", "x"));
    let crawl = Crawl::of(&[&site.url("/0"), "--scope=host", "--tabs", "12"]);
    let missed = (0..60).filter(|n| crawl.responses(&site.url(&format!("/late?{n}"))).is_empty());
    assert_eq!(missed.collect::<Vec<_>>(), [0; 0]);
}
