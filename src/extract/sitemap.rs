//! Sitemaps, their indexes, text lists, RSS and Atom, streamed.

use std::io::{self, BufRead, BufReader, Read, Take};

use encoding_rs_io::DecodeReaderBytes;
use flate2::bufread::MultiGzDecoder;
use jiff::Timestamp;
use quick_xml::events::{BytesStart, Event};
use url::Url;

use crate::model::parse_date;

/// No tag, text or line of a real sitemap comes near this. Refusing more keeps memory flat.
const MAX_PIECE_BYTES: u64 = 1 << 20;
const MAX_NESTING: usize = 64;

/// One address in a sitemap.
#[derive(Debug, PartialEq)]
pub struct Entry {
    /// The address.
    pub url: Url,
    /// Whether that is another sitemap.
    pub is_sitemap: bool,
    /// When it last changed, from the first to the last instant that its date stands for.
    pub changed: Option<(Timestamp, Timestamp)>,
}

/// Why a sitemap was not read to its end.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    /// It is some other kind of file.
    #[error("it is no sitemap or feed")]
    Foreign,
    /// It breaks off, or breaks a rule.
    #[error("{0}")]
    Damaged(String),
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// How much is accepted.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes, once unpacked.
    pub bytes: u64,
    /// Whether the namespace must be the protocol's.
    pub checks_namespace: bool,
}

/// Hands each entry of the sitemap at `url` to `each`, up to any flaw. Returns its unpacked size.
pub fn read_sitemap(
    content: impl Read,
    url: &Url,
    limits: Limits,
    each: impl FnMut(Entry),
) -> Result<u64, Flaw> {
    // Names and headers say nothing reliable of whether it is packed.
    let mut content = BufReader::new(content);
    let mut unpacked = match content.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(content)) as Box<dyn Read>,
        _ => Box::new(content),
    }
    .take(limits.bytes + 1);
    let read = read_text(
        BufReader::new(DecodeReaderBytes::new(&mut unpacked)).take(MAX_PIECE_BYTES),
        url,
        limits,
        each,
    );
    match unpacked.limit() {
        0 => Err(Flaw::Damaged(format!("it is larger than {} bytes", limits.bytes))),
        left => read.map(|()| limits.bytes + 1 - left),
    }
}

fn read_text(
    mut text: Take<impl BufRead>,
    url: &Url,
    limits: Limits,
    each: impl FnMut(Entry),
) -> Result<(), Flaw> {
    let read = match text.fill_buf()?.iter().find(|byte| byte.is_ascii_graphic()) {
        Some(b'<') => read_xml(&mut text, url, limits, each),
        _ => read_lines(&mut text, each),
    };
    if text.limit() == 0 {
        Err(Flaw::Damaged("one part of it is larger than 1 MB".into()))
    } else {
        read
    }
}

fn read_lines(text: &mut Take<impl BufRead>, mut each: impl FnMut(Entry)) -> Result<(), Flaw> {
    let (mut line, mut has_entry) = (Vec::new(), false);
    while text.read_until(b'\n', &mut line)? > 0 && text.limit() > 0 {
        for address in String::from_utf8_lossy(&line).split('\r') {
            let url = address.trim_start_matches('\u{feff}').parse::<Url>().ok();
            if let Some(url) = url.filter(|url| url.scheme().starts_with("http")) {
                each(Entry { url, is_sitemap: false, changed: None });
                has_entry = true;
            }
        }
        line.clear();
        text.set_limit(MAX_PIECE_BYTES);
    }
    if has_entry { Ok(()) } else { Err(Flaw::Foreign) }
}

/// What has been read of one `url`, `sitemap`, `item` or `entry`.
#[derive(Default)]
struct Item {
    depth: usize,
    /// An extension's `loc` has another prefix than its item, and is no page.
    prefix: Option<String>,
    is_sitemap: bool,
    address: Option<String>,
    fallback: Option<String>,
    date: Option<String>,
}

impl Item {
    fn open_child(&mut self, tag: &BytesStart) {
        let attribute = |name| {
            Some(
                html_escape::decode_html_entities(&tag.try_get_attribute(name).ok()??.value)
                    .into_owned(),
            )
        };
        if tag.local_name().as_ref() == "link"
            && prefix_of(tag.name()) == self.prefix
            && attribute("rel").is_none_or(|rel| rel == "alternate")
        {
            self.address = self.address.take().or(attribute("href"));
        }
    }

    fn close_child(&mut self, name: &str, text: &str) {
        let text = Some(text.to_owned()).filter(|text| !text.is_empty());
        match name {
            "loc" | "link" => self.address = self.address.take().or(text),
            "guid" => self.fallback = text.filter(|text| text.starts_with("http")),
            "lastmod" | "updated" | "modified" | "pubdate" => self.date = text,
            _ => {}
        }
    }

    /// Some indexes have the address as the item's own `text`.
    fn close(self, text: &str, base: &Url) -> Option<Entry> {
        let address =
            self.address.or(self.fallback).or(text.starts_with("http").then(|| text.to_owned()))?;
        let changed = self.date.as_deref().and_then(parse_date);
        Some(Entry { url: base.join(&address).ok()?, is_sitemap: self.is_sitemap, changed })
    }
}

fn prefix_of(name: quick_xml::name::QName) -> Option<String> {
    name.prefix().map(|prefix| prefix.as_ref().to_owned())
}

fn check_root(root: &BytesStart, limits: Limits) -> Result<(), Flaw> {
    const NAMESPACES: [&str; 2] =
        ["www.sitemaps.org/schemas/sitemap/0.9", "www.google.com/schemas/sitemap/0.84"];
    match root.local_name().as_ref().to_ascii_lowercase().as_str() {
        "urlset" | "sitemapindex"
            if limits.checks_namespace
                && !NAMESPACES.iter().any(|name| root.attributes_raw().contains(name)) =>
        {
            Err(Flaw::Damaged("its namespace is not that of sitemaps".into()))
        }
        "urlset" | "sitemapindex" | "rss" | "feed" | "rdf" => Ok(()),
        _ => Err(Flaw::Foreign),
    }
}

fn read_xml(
    text: &mut Take<impl BufRead>,
    base: &Url,
    limits: Limits,
    mut each: impl FnMut(Entry),
) -> Result<(), Flaw> {
    let mut reader = quick_xml::Reader::from_reader(text);
    let config = reader.config_mut();
    (config.expand_empty_elements, config.allow_dangling_amp, config.check_end_names) =
        (true, true, false);
    let (mut buffer, mut content, mut item) = (Vec::new(), String::new(), None::<Item>);
    let (mut depth, mut has_root) = (0, false);
    while reader.get_ref().limit() > 0
        && content.len() < MAX_PIECE_BYTES as usize
        && depth < MAX_NESTING
    {
        buffer.clear();
        reader.get_mut().set_limit(MAX_PIECE_BYTES);
        match reader
            .read_event_into(&mut buffer)
            .map_err(|error| Flaw::Damaged(error.to_string()))?
        {
            Event::Start(tag) => {
                let name = tag.local_name().as_ref().to_ascii_lowercase();
                depth += 1;
                content.clear();
                match &mut item {
                    _ if depth == 1 => has_root = check_root(&tag, limits).map(|()| true)?,
                    Some(item) if depth == item.depth + 1 => item.open_child(&tag),
                    None if ["url", "sitemap", "item", "entry"].contains(&name.as_str())
                        && (depth == 2 || name == "item") =>
                    {
                        item = Some(Item {
                            depth,
                            prefix: prefix_of(tag.name()),
                            is_sitemap: name == "sitemap",
                            ..Item::default()
                        });
                    }
                    _ => {}
                }
            }
            Event::End(tag) => {
                if let Some(whole) = item.take_if(|item| item.depth == depth) {
                    whole.close(content.trim(), base).into_iter().for_each(&mut each);
                } else if let Some(item) = item
                    .as_mut()
                    .filter(|item| depth == item.depth + 1 && prefix_of(tag.name()) == item.prefix)
                {
                    item.close_child(
                        &tag.local_name().as_ref().to_ascii_lowercase(),
                        content.trim(),
                    );
                }
                content.clear();
                depth = depth.saturating_sub(1);
            }
            Event::Text(text) => content += &text.xml10_content(),
            Event::CData(text) => content += &text.xml10_content(),
            // Entities that the file declares itself are never expanded.
            Event::GeneralRef(name) => {
                content +=
                    &html_escape::decode_html_entities(&format!("&{};", name.xml10_content()))
            }
            Event::Eof if !has_root => return Err(Flaw::Foreign),
            Event::Eof if depth == 0 => return Ok(()),
            Event::Eof => break,
            _ => {}
        }
    }
    Err(Flaw::Damaged("it breaks off, or is not well-formed".into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(content: &[u8]) -> (Vec<String>, Result<u64, Flaw>) {
        let (mut found, limits) = (Vec::new(), Limits { bytes: 1 << 24, checks_namespace: false });
        let end = read_sitemap(content, &"https://a.org/".parse().unwrap(), limits, |entry| {
            found.push(entry.url.into())
        });
        (found, end)
    }

    #[test]
    fn pictures_and_a_feeds_own_links_are_no_pages() {
        for xml in [
            "<urlset><url><image:image><image:loc>/i</image:loc></image:image><x:link href='/x'/><loc> /p?a&b&amp;c </loc></url></urlset>",
            "<rss><channel><link>/</link><image><url>/i</url></image><item><link><![CDATA[/p?a&b&c]]></link></item></channel></rss>",
            "<feed><link href='/'/><entry><link rel='edit' href='/e'/><link href='/p?a&amp;b&#38;c'/></entry></feed>",
        ] {
            assert_eq!(read(xml.as_bytes()).0, ["https://a.org/p?a&b&c"], "{xml}");
        }
    }

    #[test]
    fn an_endless_piece_is_refused() {
        let (found, end) = read(
            format!("<urlset><url><loc>/a</loc></url>{}</urlset>", " ".repeat(3 << 20)).as_bytes(),
        );
        assert!(found.len() == 1 && matches!(end, Err(Flaw::Damaged(_))));
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn a_cut_file_gives_its_whole_entries_and_a_flaw(count in 1..6usize, cut in 1..120usize) {
            let xml = format!("<urlset>{}</urlset>", "<url><loc>https://a.org/page</loc></url>".repeat(count));
            let start = &xml[..xml.len().saturating_sub(cut)];
            let (found, end) = read(start.as_bytes());
            prop_assert!(end.is_err());
            prop_assert_eq!(found, vec!["https://a.org/page"; start.matches("</url>").count()]);
        }
    }
}
