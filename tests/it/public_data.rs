//! Other projects' robots.txt files and sitemaps, with the results that their `EXPECTED.md` states.
//! They are not ours to ship, so these tests run only where `PUBLIC_DATA` names their folder.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// Each row of a set's table, with the file that it is about.
fn expectations(set: &str) -> Vec<(PathBuf, Vec<String>)> {
    let folder = PathBuf::from(std::env::var("PUBLIC_DATA").unwrap()).join(set);
    let (table, mut name) =
        (fs::read_to_string(folder.join("EXPECTED.md")).unwrap(), String::new());
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').skip(1).map(|cell| cell.trim().to_owned()).collect();
        name = cells[0].split_whitespace().next().unwrap_or(&name).to_owned();
        (folder.join(&name), cells)
    };
    table.lines().filter(|line| line.starts_with('|')).skip(2).map(row).collect()
}

#[test]
#[ignore = "needs PUBLIC_DATA"]
fn sitemaps_give_their_entries() {
    let rows = expectations("sitemaps");
    assert_eq!(rows.len(), 17);
    for (file, cells) in rows {
        let (site, crawl) = (Site::start(), Crawl::new());
        site.reply("/map", Reply::new("application/octet-stream", fs::read(&file).unwrap()));
        // Everything is excluded, so that the entries are counted and nothing is asked of their hosts.
        crawl.run(&["--sitemap", &site.url("/map"), DIRECT, "--exclude=^https?://[a-z]"]).expect(1);
        let expected: u64 = cells[1].split(' ').next().unwrap().parse().unwrap();
        assert_eq!(
            [&crawl.events("sitemap")[0]["entries"], &crawl.summary()["skipped"]["excluded"]],
            [expected; 2],
            "{file:?}"
        );
    }
}

#[test]
#[ignore = "needs PUBLIC_DATA"]
fn robots_files_give_their_verdicts_but_for_those_that_go_beyond_the_rfc() {
    let (site, crawl, mut differing) = (Site::start(), Crawl::new(), Vec::new());
    site.leaves(&["/start"]);
    for (file, cells) in expectations("robots-crawler-commons") {
        let quoted = |cell: &str| {
            Vec::from_iter(cell.split('`').skip(1).step_by(2).map(|path| site.url(path)))
        };
        let (allowed, denied) = (quoted(&cells[2]), quoted(&cells[3]));
        for agent in cells[1].split(", ") {
            // A name cannot have digits, so the file's agents are renamed with the crawler.
            let rename = |text: &[u8]| {
                (1..=4).fold(text.to_vec(), |text, n| {
                    let pattern = regex::bytes::Regex::new(&format!("bot{n}")).unwrap();
                    pattern
                        .replace_all(&text, format!("bot{}", "x".repeat(n)).as_bytes())
                        .into_owned()
                })
            };
            crawl.write("robots.txt", rename(&fs::read(&file).unwrap()));
            let mut command = crawl.command(&[
                "check",
                "--json",
                DIRECT,
                "--scope=host",
                "--sitemap=off",
                "--robots-file=robots.txt",
                &site.url("/start"),
            ]);
            command
                .arg("--bot-name")
                .arg(String::from_utf8(rename(agent.as_bytes())).unwrap())
                .args(&allowed)
                .args(&denied);
            let check: Value =
                serde_json::from_str(&crawl.spawn(command).wait().expect(0).stdout).unwrap();
            for (verdict, place) in check["verdicts"].as_array().unwrap().iter().zip(0..) {
                if verdict["admitted"] != (place < allowed.len()) {
                    differing.push(format!(
                        "{agent} {}",
                        verdict["url"].as_str().unwrap().replace(&site.url(""), "")
                    ));
                }
            }
        }
    }
    // RFC 9309 knows no such keys, and by its section 2.2.2 `Disallow: /*` is longer than `Allow: /`.
    assert_eq!(differing, ["bot1 /desallow/", "bot1 /dissalow/", "bot3 /useg-agent/", "wget /"]);
}
