//! What the user does not want requested or kept: ads, URLs, media types and images.

use std::collections::HashSet;

use crate::model::{Failure, Problem, Request, ResponseHead};
use crate::scope::first_match;
use crate::settings::{Pattern, Settings};

/// The block rules of one crawl.
#[derive(Debug, Default)]
pub struct Blocking {
    hosts: HashSet<String>,
    urls: Vec<Pattern>,
    types: Vec<String>,
    blocks_images: bool,
}

impl Blocking {
    /// The rules in `settings`, with no hosts yet.
    pub fn new(settings: &Settings) -> Self {
        let types =
            settings.block_type.iter().map(|kind| kind.to_lowercase().replace("/*", "")).collect();
        Self {
            hosts: HashSet::new(),
            urls: settings.block_url.clone(),
            types,
            blocks_images: !settings.images,
        }
    }

    /// Adds a hosts file, or a plain list of hosts. Returns how many hosts it names.
    pub fn add_hosts(&mut self, list: &str) -> usize {
        let words = list
            .lines()
            .flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
        let is_host = |word: &&str| {
            word.contains('.')
                && !word.starts_with("localhost")
                && matches!(url::Host::parse(word), Ok(url::Host::Domain(_)))
        };
        let hosts: Vec<_> = words.filter(is_host).map(str::to_lowercase).collect();
        let count = hosts.len();
        self.hosts.extend(hosts);
        count
    }

    /// Judges a page's request before it is sent.
    pub(super) fn check_request(&self, request: &Request) -> Result<(), Problem> {
        let host = request.url.host_str().unwrap_or_default();
        let mut domains = std::iter::successors(Some(host), |name| Some(name.split_once('.')?.1));
        let wants_image =
            request.headers.get("accept").is_some_and(|accepted| accepted.starts_with("image/"));
        let is_blocked = domains.any(|domain| self.hosts.contains(domain))
            || first_match(&self.urls, &request.url).is_some()
            || (self.blocks_images && wants_image);
        refuse_if(is_blocked)
    }

    /// Judges any response before its body is read.
    pub(super) fn check_response(&self, head: &ResponseHead) -> Result<(), Problem> {
        let mime = head.headers.mime().unwrap_or_default();
        refuse_if(
            self.types
                .iter()
                .any(|kind| *kind == mime || Some(kind.as_str()) == mime.split('/').next()),
        )
    }
}

fn refuse_if(is_blocked: bool) -> Result<(), Problem> {
    if is_blocked { Err(Problem::new(Failure::BlockRule, "a block rule matches")) } else { Ok(()) }
}
