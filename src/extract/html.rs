//! What a document's source says, for pages that no tab shows.

use std::cell::RefCell;
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use html_escape::decode_html_entities;
use lol_html::html_content::{Element, TextChunk, TextType};
use lol_html::{AsciiCompatibleEncoding, HtmlRewriter, doc_text, element};
use url::Url;

use super::traits::Traits;
use super::{Expected, naming, read_css};
use crate::model::{FoundLink, Via};

const MAX_TEXT_BYTES: usize = 2_000_000;
const MAX_TITLE_CHARS: usize = 1000;
const MAX_LINK_TEXT_CHARS: usize = 200;

/// What a document's source says.
#[derive(Debug, Default, PartialEq)]
pub struct Source {
    /// Its title.
    pub title: String,
    /// Its text, whether or not styles would show it.
    pub text: String,
    /// Its links.
    pub links: Vec<FoundLink>,
    /// The resources that it names.
    pub named: Vec<(Url, Expected)>,
    /// Where its `<meta http-equiv=refresh>` leads.
    pub refresh: Option<Url>,
    /// Its `<meta name>` elements that may be for robots, each as `name: content`.
    pub robots: Vec<String>,
    /// How many password fields it has.
    pub password_fields: u32,
    /// What scripts could make something of, if that was asked for.
    pub traits: Option<Traits>,
}

/// The state of one pass. Addresses stay as they were written until the base is known.
#[derive(Default)]
struct Reading {
    source: Source,
    base: Option<String>,
    targets: Vec<(String, Expected)>,
    refresh: Option<String>,
    styles: Vec<String>,
    /// The text of `noscript` and `noframes`, which is markup in its turn.
    fallbacks: String,
    /// The element whose raw text is being read, and that text so far.
    raw: (String, String),
    /// Where the text of the last link began.
    link_start: usize,
    has_title: bool,
}

/// Reads the `html` that was served at `url` with the given `Content-Type`.
pub fn read_html(html: &[u8], url: &Url, content_type: &str, wants_traits: bool) -> Source {
    let declared = content_type.parse::<mime::Mime>().ok().and_then(|parsed| {
        Encoding::for_label(parsed.get_param(mime::CHARSET)?.as_str().as_bytes())
    });
    let state = Rc::new(RefCell::new(Reading::default()));
    state.borrow_mut().source.traits = wants_traits.then(Traits::default);
    if let Err(error) = parse(html, declared, &state) {
        tracing::warn!(%url, "only part of the HTML could be read: {error}");
    }
    let fallbacks = std::mem::take(&mut state.borrow_mut().fallbacks);
    if !fallbacks.is_empty() {
        let _ = parse(fallbacks.as_bytes(), Some(UTF_8), &state);
    }
    state.take().finish(url, declared.unwrap_or(UTF_8))
}

fn parse(
    html: &[u8],
    declared: Option<&'static Encoding>,
    state: &Rc<RefCell<Reading>>,
) -> Result<(), lol_html::errors::RewritingError> {
    let encoding = declared.and_then(AsciiCompatibleEncoding::new);
    let handlers = lol_html::Settings::new()
        .with_encoding(encoding.unwrap_or(AsciiCompatibleEncoding::utf_8()))
        .with_adjust_charset_on_meta_tag(declared.is_none())
        .with_strict(false)
        .append_element_content_handler(element!("*", |tag| {
            open(tag, state);
            Ok(())
        }))
        .append_document_content_handler(doc_text!(|chunk| {
            state.borrow_mut().add_text(chunk);
            Ok(())
        }));
    let mut parser = HtmlRewriter::new(handlers, |_: &[u8]| {});
    parser.write(html).and_then(|()| parser.end())
}

fn open(tag: &mut Element, state: &Rc<RefCell<Reading>>) {
    let (name, mut reading) = (tag.tag_name(), state.borrow_mut());
    let attributes: Vec<_> =
        tag.attributes().iter().map(|attribute| (attribute.name(), attribute.value())).collect();
    let place = reading.source.traits.as_mut().and_then(|traits| traits.open(&name, &attributes));
    let is_link = reading.open(&name, &attributes);
    if let Some(handlers) = tag.end_tag_handlers().filter(|_| is_link || place.is_some()) {
        let state = state.clone();
        handlers.push(Box::new(move |_| {
            let mut reading = state.borrow_mut();
            reading
                .source
                .traits
                .iter_mut()
                .zip(place)
                .for_each(|(traits, place)| traits.close(place));
            if is_link {
                reading.close_link();
            }
            Ok(())
        }));
    }
}

impl Reading {
    /// Returns whether the element is a link whose text follows.
    fn open(&mut self, name: &str, attributes: &[(String, String)]) -> bool {
        let get = |wanted: &str| {
            attributes.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
        };
        let has_rel = |word: &str| naming::lists(get("rel"), word);
        let mut via = None;
        match name {
            "a" | "area" => {
                via = Some(
                    if ["data-method", "data-turbo-method"]
                        .into_iter()
                        .any(|name| get(name).is_some())
                    {
                        Via::Action
                    } else {
                        Via::Source
                    },
                )
            }
            "link" if has_rel("canonical") => via = Some(Via::Canonical),
            "link" if has_rel("alternate") && !has_rel("stylesheet") && !has_rel("icon") => {
                via = Some(Via::Alternate)
            }
            "link" if has_rel("next") || has_rel("prev") => via = Some(Via::Source),
            "base" => self.base = self.base.take().or(get("href").map(str::to_owned)),
            "meta" if naming::lists(get("http-equiv"), "refresh") => {
                self.refresh = self.refresh.take().or(get("content").map(str::to_owned))
            }
            "meta" => self.source.robots.extend(
                get("name")
                    .zip(get("content"))
                    .map(|(name, content)| format!("{name}: {}", content.replace(':', "="))),
            ),
            "input" => {
                self.source.password_fields += u32::from(naming::lists(get("type"), "password"))
            }
            "title" | "style" | "script" | "noscript" | "noframes" | "noembed" | "iframe"
            | "textarea" => self.raw.0 = name.to_owned(),
            "p" | "div" | "br" | "li" | "tr" | "td" | "th" | "dt" | "dd" | "pre" | "option"
            | "section" | "article" | "nav" | "footer" | "blockquote" | "h1" | "h2" | "h3"
            | "h4" | "h5" | "h6" => self.source.text.push('\n'),
            _ => {}
        }
        naming::each_target(name, attributes, |target, expected| {
            self.targets.push((target.to_owned(), expected))
        });
        self.styles.extend(
            get("style")
                .filter(|style| style.contains('('))
                .map(|style| decode_html_entities(style).into_owned()),
        );
        let Some((via, address)) = via.zip(get("href").or(get("xlink:href"))) else { return false };
        let described = get("aria-label").or(get("title")).or(get("alt")).unwrap_or_default();
        self.source.links.push(FoundLink {
            declared_type: get("type").unwrap_or_default().to_owned(),
            nofollow: has_rel("nofollow"),
            text: tidy(described, MAX_LINK_TEXT_CHARS),
            ..FoundLink::bare(address, via)
        });
        self.link_start = self.source.text.len();
        name == "a"
    }

    fn close_link(&mut self) {
        let text = &self.source.text[self.link_start..];
        if let Some(link) =
            self.source.links.last_mut().filter(|_| text.contains(char::is_alphanumeric))
        {
            link.text = tidy(
                &text[..text.floor_char_boundary(8 * MAX_LINK_TEXT_CHARS)],
                MAX_LINK_TEXT_CHARS,
            );
        }
    }

    fn add_text(&mut self, chunk: &TextChunk) {
        if chunk.text_type() == TextType::Data {
            self.source.traits.iter_mut().for_each(|traits| traits.add_text(chunk.as_str()));
            return self.source.text.push_str(chunk.as_str());
        }
        self.raw.1 += chunk.as_str();
        if chunk.last_in_text_node() {
            let (name, text) = std::mem::take(&mut self.raw);
            match name.as_str() {
                "title" if !std::mem::replace(&mut self.has_title, true) => {
                    self.source.title = tidy(&text, MAX_TITLE_CHARS)
                }
                "style" => self.styles.push(text),
                "script" => {
                    self.source.traits.iter_mut().for_each(|traits| traits.add_script(&text))
                }
                "noscript" | "noframes" => self.fallbacks += &text,
                _ => {}
            }
        }
    }

    fn finish(self, url: &Url, encoding: &'static Encoding) -> Source {
        let Self { mut source, base, targets, refresh, styles, .. } = self;
        // Browsers spell a query in the document's own encoding.
        let encode: url::EncodingOverride = Some(&|query| encoding.encode(query).0);
        let resolve = |base: &Url, target: &str| {
            Url::options()
                .base_url(Some(base))
                .encoding_override(encode)
                .parse(&decode_html_entities(target))
                .ok()
        };
        let base = base.and_then(|href| resolve(url, &href)).unwrap_or_else(|| url.clone());
        let is_placeholder = |target: &str| target.contains("{{") || target.contains("${");
        source.links.retain_mut(|link| {
            let url = resolve(&base, &link.address).filter(|_| !is_placeholder(&link.address));
            url.map(|url| link.address = url.into()).is_some()
        });
        let is_file = |target: &str| {
            !target.trim().is_empty()
                && !target.starts_with('#')
                && !target.starts_with("data:")
                && !is_placeholder(target)
        };
        let in_markup = targets
            .iter()
            .filter(|(target, _)| is_file(target))
            .filter_map(|(target, expected)| Some((resolve(&base, target)?, *expected)));
        source.named =
            in_markup.chain(styles.iter().flat_map(|css| read_css(css, &base))).collect();
        source.refresh =
            refresh.and_then(|content| refresh_target(&decode_html_entities(&content), &base));
        source.text = paragraphs(&decode_html_entities(
            &source.text[..source.text.floor_char_boundary(MAX_TEXT_BYTES)],
        ));
        source
    }
}

fn tidy(text: &str, most: usize) -> String {
    decode_html_entities(text)
        .split_whitespace()
        .flat_map(|word| word.chars().chain([' ']))
        .take(most)
        .collect::<String>()
        .trim_end()
        .to_owned()
}

/// `text` without empty lines and indentation.
fn paragraphs(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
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
        read_html(html, &"https://example.org/a/b".parse().unwrap(), content_type, false)
    }

    #[test]
    fn links_resolve_against_the_base_element() {
        let source = read(b"<title> A &amp;\nB</title><base href=/><a href='c?x=1&amp;y=2'>", "");
        assert_eq!(source.title, "A & B");
        assert_eq!(source.links[0].address, "https://example.org/c?x=1&y=2");
    }

    #[test]
    fn text_links_and_resources_come_from_markup_and_not_from_scripts() {
        let html = b"<style>p{background:url(s.png)}</style><p>One &amp; <a href=x rel='NoFollow'>two <b>more</b></a>
            <script>'<a href=no>'</script><img srcset='i.png 1x,j,k.png 2x'><noscript><img src=n.png></noscript>";
        let source = read(html, "");
        let names: Vec<_> = source.named.iter().map(|(url, _)| &url.path()[3..]).collect();
        assert_eq!(
            (source.text.as_str(), names),
            ("One & two more", vec!["i.png", "j,k.png", "n.png", "s.png"])
        );
        assert!(matches!(&source.links[..], [link] if link.text == "two more" && link.nofollow));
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
