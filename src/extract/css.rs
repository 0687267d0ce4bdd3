//! The addresses in a style sheet, whichever rules apply.

use cssparser::{ParseError, Parser, Token};
use url::Url;

use super::Expected;

const MAX_NESTING: u32 = 32;

/// Everything that `css`, which may also be a list of declarations, refers to.
pub fn read_css(css: &str, base: &Url) -> Vec<(Url, Expected)> {
    let mut found = Vec::new();
    walk(&mut Parser::new(css), Expected::Image, false, 0, &mut found);
    let is_elsewhere = |target: &str| !target.trim().is_empty() && !target.starts_with('#');
    let resolve = |(target, expected): (String, Expected)| {
        Some((base.join(&target).ok().filter(|_| is_elsewhere(&target))?, expected))
    };
    found.into_iter().filter_map(resolve).collect()
}

/// `takes_strings` holds within the functions whose plain strings are addresses.
fn walk(
    parser: &mut Parser,
    within: Expected,
    takes_strings: bool,
    depth: u32,
    found: &mut Vec<(String, Expected)>,
) {
    let mut at_rule = String::new();
    while let Ok(token) = parser.next() {
        let expected = match at_rule.as_str() {
            "import" => Expected::Style,
            "font-face" => Expected::Other,
            _ => within,
        };
        // These name vocabularies and pages, not files.
        let is_name =
            matches!(at_rule.as_str(), "namespace" | "document" | "-moz-document" | "supports");
        let (inner_takes_strings, ends_rule) = match token {
            Token::AtKeyword(name) => {
                at_rule = name.to_ascii_lowercase();
                continue;
            }
            Token::Semicolon => {
                at_rule.clear();
                continue;
            }
            Token::UnquotedUrl(target) if !is_name => {
                found.push((target.to_string(), expected));
                continue;
            }
            Token::QuotedString(target) if takes_strings || at_rule == "import" => {
                found.push((target.to_string(), expected));
                continue;
            }
            Token::Function(name) if !is_name => {
                let name = name.to_ascii_lowercase();
                (name == "url" || name.ends_with("image-set"), false)
            }
            Token::CurlyBracketBlock => (false, true),
            _ => continue,
        };
        if depth < MAX_NESTING {
            let _: Result<(), ParseError<()>> = parser.parse_nested_block(|inner| {
                walk(inner, expected, inner_takes_strings, depth + 1, found);
                Ok(())
            });
        }
        if ends_rule {
            at_rule.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn paths(css: &str) -> Vec<String> {
        read_css(css, &"https://example.org/css/".parse().unwrap())
            .iter()
            .map(|(url, _)| url.path().to_owned())
            .collect()
    }

    #[test]
    fn every_way_of_naming_a_file_is_read_and_nothing_else() {
        let css = r#"@namespace url(http://www.w3.org/1999/xhtml); @import "a.css"; /* url(no) */
            @media print { p::after { content: "no"; mask: URL( ../b\.png ), url(#no) } }
            @font-face { src: url("c.woff") format("woff") } a { background: image-set("d.png" 2x type("image/png")) }"#;
        assert_eq!(paths(css), ["/css/a.css", "/b.png", "/css/c.woff", "/css/d.png"]);
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn an_address_is_found_whatever_follows_it(rest in "[{}()\\[\\]\"'@;\\\\a-c/* ]{0,300}") {
            prop_assert_eq!(&paths(&format!("a {{ b: url(/x) }} {rest}"))[0], "/x");
        }
    }
}
