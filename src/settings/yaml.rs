//! Reads a config file as keys and texts, each with its line.

use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::load::lookup;

const MAX_CONFIG_BYTES: u64 = 16_000_000;

/// A key of a config file, with its values and the lines that they stand on.
pub(super) struct Entry {
    pub key: String,
    pub line: u64,
    pub values: Vec<(Item, u64)>,
}

/// One value.
pub(super) enum Item {
    Text(String),
    /// A seed with rules of its own.
    Map(Vec<Entry>),
}

pub(super) fn read_entries(path: &Path) -> Result<Vec<Entry>, String> {
    let name = path.display();
    let mut text = String::new();
    File::open(path)
        .and_then(|file| {
            DecodeReaderBytes::new(file).take(MAX_CONFIG_BYTES).read_to_string(&mut text)
        })
        .map_err(|error| format!("{name}: {error}"))?;
    if text.len() as u64 >= MAX_CONFIG_BYTES {
        return Err(format!("{name}: larger than 16 MB. Put long lists in a `seed_file`."));
    }
    parse_entries(text.trim_start_matches('\u{feff}'), name)
}

pub(super) fn parse_entries(text: &str, name: impl Display) -> Result<Vec<Entry>, String> {
    let options = serde_saphyr::options! { strict_booleans: true };
    let entries =
        serde_saphyr::from_str_with_options::<Option<Entries>>(text, options).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let hint = match text.lines().take(line as usize).collect::<String>() {
                start if start.contains('\u{a0}') => {
                    "There is a no-break space here or above, where YAML needs a plain one."
                }
                start if start.contains('\t') || start.contains("```") => {
                    "YAML takes no tabs for indentation, and no Markdown fences."
                }
                _ => "Text with `*`, `\\` or `: ` in it needs 'single quotes'.",
            };
            format!("{name}:{line}: {}. {hint}", error.without_snippet())
        })?;
    Ok(entries.map_or(Vec::new(), |entries| entries.0))
}

struct Entries(Vec<Entry>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("lines of `key: value`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Spanned { value: key, referenced, .. }) =
            map.next_key::<Spanned<String>>()?
        {
            let line = referenced.line();
            let values = match lookup(&key) {
                Some(setting) if setting.is_list => map.next_value_seed(Items {
                    takes_maps: setting.key == "seeds",
                    ..Items::default()
                })?,
                None if !key.eq_ignore_ascii_case("url") => {
                    map.next_value::<IgnoredAny>().map(|_| Vec::new())?
                }
                _ => Vec::from_iter(
                    map.next_value::<Option<String>>()?.map(|text| (Item::Text(text), None)),
                ),
            };
            let values =
                values.into_iter().map(|(text, own)| (text, own.unwrap_or(line))).collect();
            self.0.push(Entry { key, line, values });
        }
        Ok(self)
    }
}

/// Reads a list with the line of each item, or a single value that stands for a list of one.
#[derive(Default)]
struct Items {
    /// Whether an item may be a map. Otherwise it is text as it was typed, even if it looks like a number.
    takes_maps: bool,
    found: Found,
}

type Found = Vec<(Item, Option<u64>)>;

fn single<E>(value: impl Display) -> Result<Found, E> {
    Ok(vec![(Item::Text(value.to_string()), None)])
}

impl<'de> DeserializeSeed<'de> for Items {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Found, D::Error> {
        input.deserialize_any(self)
    }
}

/// An item of a list that takes maps.
struct AnyItem(Found);

impl<'de> Deserialize<'de> for AnyItem {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Items::default()).map(Self)
    }
}

impl<'de> Visitor<'de> for Items {
    type Value = Found;

    fn expecting(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("text, or a list of texts")
    }

    fn visit_unit<E>(self) -> Result<Found, E> {
        Ok(self.found)
    }

    fn visit_bool<E>(self, switch: bool) -> Result<Found, E> {
        single(switch)
    }

    fn visit_str<E>(self, text: &str) -> Result<Found, E> {
        single(text)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Found, E> {
        single(number)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Found, A::Error> {
        Ok(vec![(Item::Map(Entries(Vec::new()).visit_map(map)?.0), None)])
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Found, A::Error> {
        if self.takes_maps {
            while let Some(Spanned { value: AnyItem(items), referenced, .. }) =
                list.next_element()?
            {
                self.found
                    .extend(items.into_iter().map(|(item, _)| (item, Some(referenced.line()))));
            }
        } else {
            while let Some(item) = list.next_element::<Spanned<Option<String>>>()? {
                self.found.extend(
                    item.value.map(|text| (Item::Text(text), Some(item.referenced.line()))),
                );
            }
        }
        Ok(self.found)
    }
}
