//! The list of settings, read off the JSON Schema of [`Settings`].

use std::fmt::Write;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Settings;

/// How a setting's text is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `true` or `false`.
    Switch,
    /// A whole number, from this minimum up.
    Count(u64),
    /// One of these words, each with its meaning.
    Choice(Vec<(String, String)>),
    /// A file or folder. In a config file it is relative to that file.
    Path,
    /// Text that the setting's own type checks.
    Text,
}

/// What a parser, a form or a manual needs to know of one setting.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The YAML key.
    pub key: String,
    /// The long flag without its dashes, unless the setting has none.
    pub flag: Option<String>,
    /// The heading that it is listed under.
    pub group: String,
    /// What it does.
    pub help: String,
    /// What stands for its value in help.
    pub placeholder: String,
    /// The default, if there is one worth showing.
    pub default: Option<String>,
    /// How each value is read.
    pub kind: Kind,
    /// Whether it takes several values.
    pub is_list: bool,
    /// Whether commas may separate those.
    pub takes_commas: bool,
    /// Whether `copal set` can change it during a crawl.
    pub is_live: bool,
}

/// The JSON Schema of a config file.
pub fn schema() -> Value {
    let inlined = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    inlined.into_generator().into_root_schema_for::<Settings>().to_value()
}

/// Every setting, in the order of its definition.
pub fn catalog() -> &'static [Setting] {
    static CATALOG: LazyLock<Vec<Setting>> = LazyLock::new(|| {
        let schema = schema();
        let mut group = "";
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties
            .map(|(key, property)| {
                // A heading holds until the next one.
                group = property["x-group"].as_str().unwrap_or(group);
                describe(key, property, group)
            })
            .collect()
    });
    &CATALOG
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn describe(key: &str, property: &Value, group: &str) -> Setting {
    let is_list = property["type"] == "array";
    let item = if is_list { &property["items"] } else { property };
    let has_type = |name: &str| item["type"] == name || item["type"][0] == name;
    let (kind, placeholder) = if has_type("boolean") {
        (Kind::Switch, "BOOL")
    } else if has_type("integer") {
        (Kind::Count(item["minimum"].as_u64().unwrap_or(0)), "N")
    } else if let Some(choices) = item["oneOf"].as_array() {
        let explain = |choice: &Value| (text(&choice["const"]), text(&choice["description"]));
        (Kind::Choice(choices.iter().map(explain).collect()), "KIND")
    } else if property["x-path"] == true {
        (Kind::Path, "PATH")
    } else {
        (Kind::Text, "TEXT")
    };
    let default = if is_list { &property["default"][0] } else { &property["default"] };
    Setting {
        key: key.to_owned(),
        flag: (property["x-no-flag"] != true).then(|| key.replace('_', "-")),
        group: group.to_owned(),
        help: text(&property["description"]),
        placeholder: property["x-value"]
            .as_str()
            .or(item["x-value"].as_str())
            .unwrap_or(placeholder)
            .to_owned(),
        default: (!default.is_null()).then(|| text(default)),
        kind,
        is_list,
        takes_commas: property["x-commas"] == true,
        is_live: property["x-live"] == true,
    }
}

/// The settings as Markdown tables, one for each group.
pub fn reference() -> String {
    let mut out = String::new();
    for group in catalog().chunk_by(|one, next| one.group == next.group) {
        let _ = writeln!(out, "\n### {}\n", group[0].group);
        out += "| Key | Flag | Default | Meaning |\n|---|---|---|---|\n";
        for setting in group {
            let code =
                |text: Option<String>| text.map_or(String::new(), |text| format!("`{text}`"));
            let flag = setting.flag.as_ref().map(|flag| match setting.kind {
                Kind::Switch => format!("--{flag}[=false]"),
                _ => format!("--{flag} {}", setting.placeholder),
            });
            let mut meaning = setting.help.clone();
            if let Kind::Choice(choices) = &setting.kind {
                meaning.extend(choices.iter().map(|(word, help)| format!("<br>`{word}`: {help}")));
            }
            if setting.is_list {
                meaning += " A list.";
            }
            if setting.is_live {
                meaning += " Live.";
            }
            let (key, flag, default) = (&setting.key, code(flag), code(setting.default.clone()));
            let _ = writeln!(out, "| `{key}` | {flag} | {default} | {meaning} |");
        }
    }
    out
}
