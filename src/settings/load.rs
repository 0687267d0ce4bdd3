//! Turns config files, flags and `--set` into checked [`Settings`].
//!
//! Every source gives text, which is checked in one way. That also spares us
//! YAML's guesses, such as that the language `no` is a boolean.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::yaml::{Entry, read_entries};
use super::{FORMAT_VERSION, Kind, Setting, Settings, catalog};

const MAX_TABS: u32 = 512;

/// Everything that is wrong with the settings, each with its place.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Mistakes(pub Vec<String>);

/// The values from one source. A later layer's value replaces an earlier one's.
#[derive(Debug, Default)]
pub struct Layer {
    values: Map<String, Value>,
    mistakes: Vec<String>,
}

impl Layer {
    /// Reads a YAML config file.
    pub fn from_file(path: &Path) -> Self {
        let mut layer = Self::default();
        let entries = read_entries(path).unwrap_or_else(|mistake| {
            layer.mistakes.push(mistake);
            Vec::new()
        });
        let base = path.parent().unwrap_or(Path::new(""));
        for Entry { key, line, values } in entries {
            let place = |line| format!("{}:{line}", path.display());
            let Some(setting) = layer.find(&key, &place(line)) else { continue };
            for (text, line) in values {
                layer.assign(setting, &text, &place(line), base);
            }
        }
        layer
    }

    /// Takes one value from the command line. `place` names the flag in mistakes.
    pub fn set(&mut self, key: &str, text: &str, place: &str) {
        if let Some(setting) = self.find(key, place) {
            self.assign(setting, text, place, Path::new(""));
        }
    }

    /// Takes the `KEY=VALUE` of a `--set`.
    pub fn set_pair(&mut self, pair: &str) {
        match pair.split_once('=') {
            Some((key, text)) => self.set(key, text, "--set"),
            None => self.mistakes.push(format!("--set: expected KEY=VALUE, found `{pair}`")),
        }
    }

    fn find(&mut self, key: &str, place: &str) -> Option<&'static Setting> {
        let found = lookup(key);
        if found.is_none() {
            let keys = catalog().iter().map(|setting| setting.key.as_str());
            let nearest = nearest(key, keys);
            self.mistakes
                .push(format!("{place}: unknown setting `{key}`. Did you mean `{nearest}`?"));
        }
        found
    }

    fn assign(&mut self, setting: &Setting, text: &str, place: &str, base: &Path) {
        if let Some((first, rest)) = text.split_once(',').filter(|_| setting.takes_commas) {
            self.assign(setting, first, place, base);
            return self.assign(setting, rest, place, base);
        }
        let key = &setting.key;
        match (checked_value(setting, text, base), self.values.get_mut(key)) {
            (Err(why), _) => self.mistakes.push(format!("{place}: bad value for `{key}`: {why}")),
            (Ok(Value::Array(more)), Some(Value::Array(list))) => list.extend(more),
            (Ok(value), Some(earlier)) if value != *earlier => {
                self.mistakes
                    .push(format!("{place}: `{key}` is given twice, with different values"));
            }
            (Ok(value), _) => drop(self.values.insert(key.clone(), value)),
        }
    }
}

impl Settings {
    /// Lays the layers over the defaults, in order.
    pub fn from_layers(layers: impl IntoIterator<Item = Layer>) -> Result<Self, Mistakes> {
        let (mut values, mut mistakes) = (Map::new(), Vec::new());
        for layer in layers {
            values.extend(layer.values);
            mistakes.extend(layer.mistakes);
        }
        if !mistakes.is_empty() {
            return Err(Mistakes(mistakes));
        }
        serde_json::from_value(values.into()).map_err(|error| Mistakes(vec![error.to_string()]))
    }

    /// The limits that the types alone do not state. All else is at its default.
    fn check_bounds(&self) -> Result<(), String> {
        let waits = [self.page_timeout, self.behavior_timeout, self.request_timeout];
        if self.version > FORMAT_VERSION {
            Err(format!("this copal reads version {FORMAT_VERSION}; the file needs a newer one"))
        } else if self.tabs.is_some_and(|tabs| tabs.get() > MAX_TABS) {
            Err(format!("the most is {MAX_TABS}"))
        } else if waits.iter().chain(&self.time_limit).any(|span| span.0.is_zero()) {
            Err("expected a time above 0".into())
        } else if self.quota.is_some_and(|quota| quota.get() < 3) {
            Err("a page needs 3 units to start".into())
        } else if self
            .contact
            .iter()
            .chain(&self.user_agent)
            .flat_map(|text| text.chars())
            .any(|c| !(' '..='~').contains(&c))
        {
            Err("it goes into a header, so it must be one line of ASCII".into())
        } else if self.block_type.iter().any(|kind| {
            !kind.contains('/')
                && !["application", "audio", "font", "image", "text", "video"]
                    .contains(&kind.to_lowercase().as_str())
        }) {
            Err("expected a media type such as video/mp4, or its first half".into())
        } else if self.bot_name.is_empty()
            || !self.bot_name.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == '-')
        {
            Err("robots.txt allows only letters, `-` and `_` in a name".into())
        } else {
            Ok(())
        }
    }
}

/// `max_pages`, `max-pages` and `maxPages` are one name.
fn simplify(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

pub(super) fn lookup(key: &str) -> Option<&'static Setting> {
    let wanted = simplify(key);
    catalog().iter().find(|setting| simplify(&setting.key) == wanted)
}

fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let typed = simplify(typed);
    let likeness = |name: &str| {
        let name = simplify(name);
        strsim::jaro_winkler(&typed, &name) + strsim::sorensen_dice(&typed, &name)
    };
    names.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}

/// One value in the form that [`Settings`] deserializes, once it is known to be accepted.
fn checked_value(setting: &Setting, text: &str, base: &Path) -> Result<Value, String> {
    let word = text.trim().to_lowercase();
    let value = match &setting.kind {
        Kind::Switch => match word.as_str() {
            "true" | "yes" | "on" | "1" => json!(true),
            "false" | "no" | "off" | "0" => json!(false),
            _ => return Err(format!("expected true or false, found `{text}`")),
        },
        Kind::Count(least) => match word.replace('_', "").parse::<u64>() {
            Ok(count) if count >= *least => json!(count),
            _ => return Err(format!("expected a whole number from {least} up, found `{text}`")),
        },
        Kind::Choice(choices) => {
            let words: Vec<_> = choices.iter().map(|choice| choice.0.as_str()).collect();
            if !words.contains(&word.as_str()) {
                let (all, nearest) = (words.join(", "), nearest(&word, words.iter().copied()));
                return Err(format!("`{text}` is not one of {all}. Did you mean `{nearest}`?"));
            }
            json!(word)
        }
        Kind::Path if word.is_empty() => return Err("the path is empty".into()),
        Kind::Path if text.contains("://") => json!(text.trim()),
        Kind::Path => json!(base.join(text).to_string_lossy()),
        Kind::Text => json!(text.trim()),
    };
    let value = if setting.is_list { json!([value]) } else { value };
    let alone: Settings = serde_json::from_value(json!({ &setting.key: value }))
        .map_err(|error| error.to_string())?;
    alone.check_bounds().map(|()| value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn load(yaml: &str) -> Result<Settings, Mistakes> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("crawl.yaml");
        std::fs::write(&path, yaml).unwrap();
        Settings::from_layers([Layer::from_file(&path)])
    }

    #[test]
    fn scalars_stay_as_they_were_typed() {
        let settings =
            load("language: no\nname: 1.10\nMax-Pages: 5\nexclude: /x\ntitle:\n").unwrap();
        assert_eq!(settings.main_language().to_string(), "no");
        assert_eq!(settings.name.as_deref(), Some("1.10"));
        assert_eq!(settings.max_pages.map(u64::from), Some(5));
        assert_eq!((settings.exclude.len(), settings.title), (1, None));
    }

    #[test]
    fn an_empty_file_gives_the_defaults() {
        assert_eq!(load("# nothing yet\n").unwrap().to_yaml(), Settings::default().to_yaml());
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn saved_settings_read_back_unchanged(text in "(null|~|no|007|[!-~é]([ -~\né]{0,20}[!-~])?)") {
            let settings = Settings { description: Some(text), ..Settings::default() };
            prop_assert_eq!(load(&settings.to_yaml()).unwrap().description, settings.description);
        }

        #[test]
        fn no_config_causes_a_panic(yaml in "((seeds|rate|tabs|x): ?[ -~]{0,12}\n( +- [ -~]{0,8}\n)?){0,4}") {
            if let Err(Mistakes(mistakes)) = load(&yaml) {
                prop_assert!(mistakes.iter().all(|mistake| mistake.contains("crawl.yaml:")));
            }
        }
    }
}
