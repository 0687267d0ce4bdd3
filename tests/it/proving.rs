//! The proving ground, whose sites speak TLS and HTTP/2 and know what a full capture holds.

use crate::support::*;

fn prove(set: &[&str]) -> Crawl {
    prove_with("", set)
}

fn prove_with(flags: &str, set: &[&str]) -> Crawl {
    let crawl = Crawl::new();
    let command = format!(
        "{} crawl --seed-file {{seeds}} --output {{out}}/../out --rate unlimited {flags}",
        env!("CARGO_BIN_EXE_copal")
    );
    let mut prover = python_tool("python");
    prover
        .arg(repository("tests/proving/prove.py"))
        .args(set)
        .arg("--keep")
        .arg(crawl.path("kept"));
    // The scorer reads its own folder, and the test reads `out`.
    succeed(prover.args(["--run", &format!("{command} && cp -r {{out}}/../out/archive {{out}}")]));
    crawl
}

#[test]
fn a_news_site_is_whole_and_its_records_name_the_connection() {
    let crawl = prove(&["portal", "--pages=21"]);
    crawl.validate();
    let record = crawl.records().into_iter().find(|record| record.kind() == "response").unwrap();
    assert!(
        record.field("warc-cipher-suite").starts_with("TLS_")
            && !record.field("copal-certificate-error").is_empty()
    );
    assert_eq!(record.field("warc-ip-address"), "127.0.0.1");
}

#[test]
fn every_way_of_hiding_content_is_captured() {
    assert_eq!(prove(&["cases"]).summary()["end_reason"], "finished");
}

#[test]
fn so_are_the_same_ways_in_other_forms() {
    let forms = repository("tests/proving/site/forms.mjs");
    assert_eq!(
        prove(&["cases", "--cases", forms.to_str().unwrap()]).summary()["end_reason"],
        "finished"
    );
}

#[test]
fn auto_renders_every_kind_of_page_that_gains() {
    for set in ["news", "shop"] {
        assert_eq!(
            prove_with("--render auto", &[set, "--pages=40"]).summary()["pages"]["rendered"],
            40
        );
    }
}

#[test]
fn a_client_rendered_shop_is_whole_and_replays() {
    let crawl = prove(&["shop", "--pages=21"]);
    let page = crawl.pages().remove(0);
    crawl.replay(
        page["url"].as_str().unwrap(),
        page["text"].as_str().unwrap().lines().next().unwrap(),
    );
}
