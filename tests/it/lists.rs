//! Seed lists, extra URLs, and what holds for each seed.

use std::fs;

use serde_json::json;

use crate::support::*;

fn results(crawl: &Crawl, delimiter: u8) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_path(crawl.path("out/seed-results.csv"))
        .unwrap();
    reader
        .byte_records()
        .map(|row| {
            row.unwrap()
                .iter()
                .map(|cell| cell.iter().map(|&byte| char::from(byte)).collect())
                .collect()
        })
        .collect()
}

#[test]
fn r12_r13_a_list_is_visited_exactly_or_with_one_hop() {
    let (site, other) = (Site::start(), Site::other());
    site.page("/a", &links(&["/b", "/no", &other.url("/c")]));
    site.page("/b", &links(&["/further"]));
    other.leaves(&["/c"]);
    let seed = site.url("/a");
    assert_eq!(Crawl::both_ways(&[&seed, "--profile=url-list"]).paths(), ["/a"]);
    let crawl = Crawl::both_ways(&[
        &seed,
        "--scope=page",
        "--extra-hops=1",
        "--exclude-text=/no",
        "--exclude-text=/a",
    ]);
    assert_eq!(crawl.paths(), ["/a", "/b", "/c"]);
    assert_eq!(
        [site.url("/no"), site.url("/further")].map(|url| crawl.reason(&url)),
        ["excluded", "out_of_scope"]
    );
}

#[test]
fn r14_a_list_comes_gzipped_from_a_file_a_pipe_or_a_url() {
    let site = Site::start();
    site.leaves(&["/a", "/b"]);
    let list = gzip(format!("# ours\n{}\n\n{}/b\n", site.url("/a"), site.address));
    site.reply("/export", Reply::redirect(307, "/list"));
    site.reply("/list", Reply::new("application/gzip", list.clone()));
    for source in ["stdin", "-", &site.url("/export")] {
        let crawl = Crawl::new();
        crawl.write("stdin", &list);
        crawl.run(&["--seed-file", source, DIRECT]).expect(0);
        assert_eq!(crawl.paths(), ["/a", "/b"]);
        assert_eq!(
            crawl.page(&site.url("/b"))["gaps"],
            json!(null),
            "without a scheme, http is tried too"
        );
    }
    Crawl::new().run(&["--seed-file", &site.url("/a")]).expect(2).says("a web page, not a list");
}

#[test]
fn a_table_comes_back_with_each_rows_outcome() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/a", "/new"]);
    site.reply("/old", Reply::redirect(301, "/new"));
    let [a, old, gone] = ["/a", "/old", "/gone"].map(|path| site.url(path));
    let text = format!(
        "Seeds for 2027\r\n\r\nName;Web address;Note\r\nCaf?;{a};=1+1\r\nB;{old};\"x; y\"\r\nC;soon;\r\nD;{gone}\r\n"
    );
    crawl.write(
        "list.csv",
        text.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect::<Vec<_>>(),
    );
    crawl
        .run(&["--seed-file=list.csv", "--scope=page", DIRECT])
        .expect(0)
        .says("list.csv:6: not a URL");

    let rows = results(&crawl, b';');
    assert_eq!(
        rows[1][..6],
        ["Name", "Web address", "Note", "outcome", "final_url", "captured_at"]
    );
    assert_eq!(rows[2][..5], ["Café", &a, "'=1+1", "captured", &a]);
    assert_eq!(rows[3][2..5], ["x; y", "captured", &site.url("/new")]);
    assert!(
        crawl.page(&a)["ts"].as_str().unwrap().starts_with(rows[2][5].trim_end_matches('Z'))
            && rows[2][5].len() == 20
    );
    assert_eq!(
        [&rows[4][3], &rows[5][3], &rows[5][6]],
        ["bad_line: not a URL", "http_error", "failed"]
    );

    let again = Crawl::of(&[
        "--seed-file",
        crawl.path("out/seed-results.csv").to_str().unwrap(),
        "--scope=page",
        DIRECT,
    ]);
    assert_eq!(results(&again, b';')[1], rows[1], "the results of an earlier crawl are replaced");
}

#[test]
fn a_workbook_is_read_sheet_by_sheet_and_comes_back_as_one() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/a", "/b", "/c"]);
    let make = "import sys, datetime, openpyxl
book = openpyxl.Workbook()
for row in [['Election sites'], [], ['Added', 'Seed'], [datetime.date(2026, 5, 1), sys.argv[1] + '/a'], [7, 'The party'], [8, 'unknown']]:
    book.active.append(row)
book.active['B5'].hyperlink = sys.argv[1] + '/b'
book.create_sheet('Notes').append(['Ask the town hall'])
book.create_sheet('More').append(['=HYPERLINK({0}{1}/c{0}, {0}Home{0})'.format(chr(34), sys.argv[1])])
book.save(sys.argv[2])";
    succeed(python_tool("python").args(["-c", make, &site.url("")]).arg(crawl.path("list.xlsx")));
    crawl.run(&["--seed-file=list.xlsx", DIRECT]).expect(0).says("list.xlsx[Sheet]:6: not a URL");
    assert_eq!(
        (crawl.paths(), &crawl.summary()["bad_seed_lines"]),
        (["/a", "/b", "/c"].map(String::from).into(), &json!(1))
    );

    let read = "import sys, openpyxl
book = openpyxl.load_workbook(sys.argv[1])
print([book['Sheet'][at].value for at in ['A4', 'A5', 'C3', 'C5', 'D5']], book['More']['B2'].value)";
    let shown =
        succeed(python_tool("python").args(["-c", read]).arg(crawl.path("out/seed-results.xlsx")));
    assert_eq!(
        shown.trim(),
        format!("['2026-05-01', 7, 'outcome', 'captured', '{}'] captured", site.url("/b"))
    );
}

#[test]
fn a_long_list_is_queued_whole_beside_the_crawl_and_its_late_seeds_widen_the_scope() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.page("/first/", &links(&["/last/page"]));
    let filler: String = (0..150_000).map(|n| site.url(&format!("/x/{n}\n"))).collect();
    crawl.write("list.txt", format!("{}\n{filler}{}", site.url("/first/"), site.url("/last/")));
    (crawl.run(&["--seed-file=list.txt", "--max-pages=1", DIRECT]).expect(0))
        .says("links will be followed from each of the 100000 or more seeds")
        .says("`max_pages` will end the crawl before");
    let summary = crawl.summary();
    assert_eq!([&summary["pages"]["queued"], &summary["pages"]["skipped"]], [150_002, 0]);
    assert_eq!(summary["name"], format!("{} (+150002)", site.url("/first/")));
    assert_eq!(results(&crawl, b',').len(), 150_003);
}

#[test]
fn a_list_that_breaks_off_never_passes_for_whole() {
    let (site, crawl) = (Site::start(), Crawl::new());
    site.leaves(&["/"]);
    for (rows, code) in [(2000, 2), (150_000, 1)] {
        let list = gzip((0..rows).map(|n| site.url(&format!("/?{n}\n"))).collect::<String>());
        crawl.write("list.gz", &list[..list.len() - 100]);
        crawl
            .run(&["--seed-file=list.gz", "--max-pages=1", "--scope=page", DIRECT])
            .expect(code)
            .says("list.gz: ");
    }
    assert_eq!(crawl.summary()["end_reason"], "list_unreadable");
}

#[test]
fn r16_an_extra_url_is_visited_without_widening_the_scope() {
    let site = Site::start();
    site.leaves(&["/docs/"]);
    site.page("/imprint/", &links(&["/imprint/more"]));
    let crawl = Crawl::both_ways(&[
        &site.url("/docs/"),
        "--extra-url",
        &site.url("/imprint/"),
        "--exclude=imprint",
    ]);
    assert_eq!(crawl.paths(), ["/docs/", "/imprint/"]);
}

#[test]
fn each_seed_has_its_own_scope_depth_and_budgets_and_says_whether_it_finished() {
    let (site, crawl) = (Site::start(), Crawl::new());
    for name in ["whole", "alone", "shallow", "few", "small"] {
        site.page(&format!("/{name}/"), &links(&["1", "2", "3"]));
        site.page(&format!("/{name}/1"), &links(&["4"]));
        site.leaves(&[2, 3, 4].map(|n| format!("/{name}/{n}")).each_ref().map(String::as_str));
    }
    let at = site.url("");
    crawl.write("crawl.yaml", format!("seed_file: more.csv\nseeds:\n- {at}/whole/\n- {{url: '{at}/alone/', scope: page}}\n- url: {at}/shallow/\n  depth: 1\n"));
    crawl.write(
        "more.csv",
        format!("url,seed_max_pages,Seed size limit\n{at}/few/,3,\n{at}/small/,,100\n"),
    );
    crawl.run(&["--config=crawl.yaml", DIRECT]).expect(0);
    let ends: Vec<_> = results(&crawl, b',')[1..]
        .iter()
        .map(|row| format!("{} {} {}", &row[0][at.len()..], row[6], row[7]))
        .collect();
    assert_eq!(
        ends,
        [
            "/few/ budget_reached 3",
            "/small/ budget_reached 1",
            "/whole/ finished 5",
            "/alone/ finished 1",
            "/shallow/ depth_reached 4"
        ]
    );
    assert_eq!(
        (crawl.pages().len(), crawl.reason(&site.url("/few/3"))),
        (14, "seed_budget".into())
    );

    // The settings as run keep each seed's rules.
    assert!(fs::read_to_string(crawl.path("out/settings.yaml")).unwrap().contains("scope: page"));
    crawl
        .copal(&["crawl", "--config=out/settings.yaml", "--output=again", "--rate=unlimited"])
        .expect(0)
        .says("Captured       14 ");
    crawl.write("bad.yaml", format!("seeds:\n- url: {at}\n  rate: 2\n- url: {at}\n  depth: far\n"));
    crawl
        .run(&["--config=bad.yaml"])
        .expect(2)
        .says("bad.yaml:2: a seed cannot have a `rate`")
        .says("bad.yaml:5: bad value for `depth`");
}
