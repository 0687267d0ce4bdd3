//! Reads a config file as keys and texts, each with its line.

use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::load::lookup;

const MAX_CONFIG_BYTES: u64 = 16_000_000;

/// A key of a config file, with its values and the lines that they stand on.
pub(super) struct Entry {
    pub key: String,
    pub line: u64,
    pub values: Vec<(String, u64)>,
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
    let text = text.trim_start_matches('\u{feff}');
    let options = serde_saphyr::options! { strict_booleans: true };
    let entries =
        serde_saphyr::from_str_with_options::<Option<Entries>>(text, options).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            format!(
                "{name}:{line}: {}. Text with `*`, `\\` or `: ` in it needs 'single quotes'.",
                error.without_snippet()
            )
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
                Some(setting) if setting.is_list => map.next_value::<Items>()?.0,
                Some(_) => {
                    Vec::from_iter(map.next_value::<Option<String>>()?.map(|text| (text, None)))
                }
                None => map.next_value::<IgnoredAny>().map(|_| Vec::new())?,
            };
            let values =
                values.into_iter().map(|(text, own)| (text, own.unwrap_or(line))).collect();
            self.0.push(Entry { key, line, values });
        }
        Ok(self)
    }
}

/// A list with the line of each item, or a single value that stands for a list of one.
#[derive(Default)]
struct Items(Vec<(String, Option<u64>)>);

impl Items {
    fn single<E>(value: impl Display) -> Result<Self, E> {
        Ok(Self(vec![(value.to_string(), None)]))
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Items::default())
    }
}

impl<'de> Visitor<'de> for Items {
    type Value = Self;

    fn expecting(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("text, or a list of texts")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Self::single(text)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Self::single(number)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(item) = list.next_element::<Spanned<Option<String>>>()? {
            self.0.extend(item.value.map(|text| (text, Some(item.referenced.line()))));
        }
        Ok(self)
    }
}
