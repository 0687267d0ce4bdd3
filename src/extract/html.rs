//! Links and the title from recorded HTML, for pages that a tab could not finish.

use std::cell::RefCell;

use encoding_rs::{Encoding, UTF_8};
use html_escape::decode_html_entities;
use lol_html::{AsciiCompatibleEncoding, HtmlRewriter, element, text};
use url::Url;

use crate::model::{FoundLink, Via};

/// What a document's source says.
#[derive(Debug, Default, PartialEq)]
pub struct Source {
    /// Its title.
    pub title: String,
    /// Its links.
    pub links: Vec<FoundLink>,
}

/// Reads the `html` that was served at `url` with the given `Content-Type`.
pub fn read_html(html: &[u8], url: &Url, content_type: &str) -> Source {
    let declared = content_type.parse::<mime::Mime>().ok().and_then(|parsed| {
        Encoding::for_label(parsed.get_param(mime::CHARSET)?.as_str().as_bytes())
    });
    let encoding = declared.and_then(AsciiCompatibleEncoding::new);
    let (mut title, mut base, targets) = (String::new(), None, RefCell::new(Vec::new()));
    let mut is_title_whole = false;
    let handlers = lol_html::Settings::new()
        .with_encoding(encoding.unwrap_or(AsciiCompatibleEncoding::utf_8()))
        .with_adjust_charset_on_meta_tag(declared.is_none())
        .with_strict(false)
        .append_element_content_handler(element!("base[href]", |tag| {
            base = base.take().or(tag.get_attribute("href"));
            Ok(())
        }))
        .append_element_content_handler(element!("a[href], area[href]", |tag| {
            let attribute = |name| tag.get_attribute(name).unwrap_or_default();
            targets.borrow_mut().push((attribute("href"), attribute("type")));
            Ok(())
        }))
        .append_element_content_handler(text!("title", |chunk| {
            if !is_title_whole {
                title += chunk.as_str();
                is_title_whole = chunk.last_in_text_node();
            }
            Ok(())
        }));
    let mut parser = HtmlRewriter::new(handlers, |_: &[u8]| {});
    if let Err(error) = parser.write(html).and_then(|()| parser.end()) {
        tracing::warn!(%url, "only part of the HTML could be read: {error}");
    }

    // Browsers spell a query in the document's own encoding.
    let encode: url::EncodingOverride = Some(&|query| declared.unwrap_or(UTF_8).encode(query).0);
    let resolve = |base: &Url, target: &str| {
        let options = Url::options().base_url(Some(base)).encoding_override(encode);
        options.parse(&decode_html_entities(target)).ok()
    };
    let base = base.and_then(|href| resolve(url, &href)).unwrap_or_else(|| url.clone());
    let absolute = |(href, declared_type): (String, String)| {
        Some(FoundLink { declared_type, ..FoundLink::bare(resolve(&base, &href)?, Via::Source) })
    };
    Source {
        title: decode_html_entities(&title).split_whitespace().collect::<Vec<_>>().join(" "),
        links: targets.into_inner().into_iter().filter_map(absolute).collect(),
    }
}

/// Where a `Refresh` header or element sends the visitor, unless it merely reloads.
pub fn refresh_target(content: &str, base: &Url) -> Option<Url> {
    let rest = content.trim_start().strip_prefix(|c: char| c.is_ascii_digit() || c == '.')?;
    let rest = rest
        .trim_start_matches(|c: char| c.is_ascii_digit() || c.is_whitespace() || ".;,".contains(c));
    let labelled =
        rest.split_once('=').filter(|(label, _)| label.trim().eq_ignore_ascii_case("url"));
    let target = labelled.map_or(rest, |(_, target)| target).trim().trim_matches(['"', '\'']);
    base.join(target).ok().filter(|_| !target.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(html: &[u8], content_type: &str) -> Source {
        read_html(html, &"https://example.org/a/b".parse().unwrap(), content_type)
    }

    #[test]
    fn links_resolve_against_the_base_element() {
        let source = read(b"<title> A &amp;\nB</title><base href=/><a href='c?x=1&amp;y=2'>", "");
        assert_eq!(source.title, "A & B");
        assert_eq!(source.links[0].address, "https://example.org/c?x=1&y=2");
    }

    #[test]
    fn a_query_keeps_the_encoding_of_its_page() {
        let source = read(b"<a href='\xe9?q=\xe9'>", "text/html; charset=latin1");
        assert_eq!(source.links[0].address, "https://example.org/a/%C3%A9?q=%E9");
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn a_link_is_found_whatever_follows_it(rest in prop::collection::vec(any::<u8>(), 0..200)) {
            let source = read(&[b"<a href='https://example.org/x'>", &rest[..]].concat(), "text/html");
            prop_assert_eq!(&source.links[0].address, "https://example.org/x");
        }
    }
}
