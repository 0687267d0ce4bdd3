//! What a document offers its scripts to work on. Two pages with the same scripts and the same
//! traits are likely to behave alike in a browser.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::naming::lists;

/// The traits of one document.
#[derive(Debug, Default, PartialEq)]
pub struct Traits {
    /// Hashes of its tags, attributes, classes, ids, handlers and inline scripts.
    pub features: HashSet<u64>,
    /// The addresses of its scripts, as they are written.
    pub scripts: Vec<String>,
    /// Whether it embeds another document, which may have scripts of its own.
    pub has_frames: bool,
    /// A section with an id and nothing in it so far. One that stays so is a place for a script to fill.
    vacancy: Option<u64>,
    is_in_inert_script: bool,
}

/// Numbers in a name tell instances apart, not kinds.
fn feature(kind: &str, name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    kind.hash(&mut hasher);
    name.split(|c: char| c.is_ascii_digit()).for_each(|piece| hasher.write(piece.as_bytes()));
    hasher.finish()
}

fn exact_feature(code: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    code.hash(&mut hasher);
    hasher.finish()
}

impl Traits {
    pub(super) fn open(&mut self, tag: &str, attributes: &[(String, String)]) {
        self.vacancy = None;
        self.features.insert(feature("<", tag));
        self.has_frames |= matches!(tag, "iframe" | "frame" | "object" | "embed");
        self.is_in_inert_script = false;

        let is_section =
            attributes.iter().any(|(name, value)| name == "class" && lists(Some(value), "section"));
        let is_landmark = is_section
            || matches!(
                tag,
                "a" | "span" | "section" | "dt" | "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6"
            );
        for (name, value) in attributes {
            self.features.insert(feature("=", name));
            match (tag, name.as_str()) {
                (_, "class") => self
                    .features
                    .extend(value.split_ascii_whitespace().map(|class| feature(".", class))),
                ("div" | "section", "id") if is_landmark => {
                    self.vacancy = Some(feature("#", value));
                }
                // Headings and anchors have ids for readers, and anything else may have one for a script.
                (_, "id") if !is_landmark => _ = self.features.insert(feature("#", value)),
                (_, "type" | "role" | "rel" | "is") | ("meta" | "input", "name")
                    if tag != "script" =>
                {
                    _ = self.features.insert(feature(name, value))
                }
                _ if name.starts_with("data-") => {
                    _ = self.features.insert(exact_feature(&format!("{name}={value}")))
                }
                ("script", "src") => self.scripts.push(value.clone()),
                ("script", "type") => self.is_in_inert_script = value == "application/ld+json",
                _ if name.starts_with("on") || value.starts_with("javascript:") => {
                    _ = self.features.insert(exact_feature(value))
                }
                _ => {}
            }
        }
    }

    pub(super) fn close(&mut self) {
        self.features.extend(self.vacancy.take());
    }

    pub(super) fn add_text(&mut self, text: &str) {
        self.vacancy.take_if(|_| !text.trim().is_empty());
    }

    pub(super) fn add_script(&mut self, code: &str) {
        self.features.extend((!self.is_in_inert_script).then(|| exact_feature(code)));
    }
}
