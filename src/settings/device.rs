//! The devices of `profiles/devices.yaml`, and time zones.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::Deserialize;

use super::values::text_value;

text_value!(Device, "NAME", "string");
text_value!(TimeZone, "ZONE", "string");

/// The screen that pages are shown on.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    name: String,
    /// What pages can tell of it.
    pub screen: Screen,
}

/// A device's viewport and kind.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Screen {
    /// In CSS pixels.
    pub width: i64,
    /// In CSS pixels.
    pub height: i64,
    /// Device pixels to a CSS pixel.
    pub scale: f64,
    /// Whether it is an Android device with a touch screen.
    #[serde(default)]
    pub touch: bool,
    /// Whether its user agent says `Mobile`.
    #[serde(default)]
    pub phone: bool,
}

impl Default for Device {
    fn default() -> Self {
        "desktop".parse().expect("it is shipped")
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static SHIPPED: std::sync::LazyLock<BTreeMap<String, Screen>> =
            std::sync::LazyLock::new(|| {
                serde_saphyr::from_str(include_str!("../../profiles/devices.yaml"))
                    .expect("the shipped file is valid")
            });
        let name = text.to_lowercase();
        match SHIPPED.get(&name) {
            Some(&screen) => Ok(Self { name, screen }),
            None => Err(format!(
                "expected one of {}",
                Vec::from_iter(SHIPPED.keys().cloned()).join(", ")
            )),
        }
    }
}

impl Display for Device {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.name.fmt(out)
    }
}

/// An IANA time zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(String);

impl FromStr for TimeZone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name =
            jiff::tz::TimeZone::get(text).ok().and_then(|zone| Some(zone.iana_name()?.to_owned()));
        name.map(Self).ok_or("expected a time zone such as Europe/Berlin or UTC")
    }
}

impl Display for TimeZone {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
