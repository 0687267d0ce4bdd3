//! Setting values that are typed as text and checked as they are read.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::IpNet;
use language_tags::LanguageTag;
use regex::Regex;

/// Gives a `FromStr + Display` type its serde and JSON Schema forms.
macro_rules! text_value {
    ($type:ident, $placeholder:literal, $json_types:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": $json_types, "x-value": $placeholder })
            }
        }
    };
}
pub(super) use text_value;

text_value!(Span, "TIME", ["string", "number"]);
text_value!(Size, "SIZE", ["string", "number"]);
text_value!(Rate, "N", ["string", "number"]);
text_value!(Depth, "N", ["string", "number"]);
text_value!(Pattern, "REGEX", "string");
text_value!(Language, "TAG", "string");
text_value!(HostOverride, "HOST=IP", "string");
text_value!(AddressRange, "RANGE", "string");

const UNLIMITED: &str = "unlimited";

/// A length of time. A bare number counts seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps sums of deadlines far from overflow.
    const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

    pub(super) const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let duration = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            // To humantime, `M` is months, which nobody means here.
            Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
        };
        let duration = duration.filter(|duration| *duration <= Self::LONGEST);
        duration.map(Self).ok_or("expected a time such as 90s, 15m or 2h, up to 10 years")
    }
}

impl Display for Span {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(out)
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.parse().ok().map(|size: ByteSize| size.0).filter(|&bytes| bytes > 0);
        bytes.map(Self).ok_or("expected a size above 0, such as 500MB or 1.5GB")
    }
}

impl Display for Size {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (unit, name) = [(1_000_000_000, "GB"), (1_000_000, "MB"), (1_000, "kB")]
            .into_iter()
            .find(|(unit, _)| self.0.is_multiple_of(*unit))
            .unwrap_or((1, ""));
        write!(out, "{}{name}", self.0 / unit)
    }
}

fn parse_or_unlimited<T: FromStr>(text: &str) -> Result<Option<T>, T::Err> {
    if text.eq_ignore_ascii_case(UNLIMITED) { Ok(None) } else { text.parse().map(Some) }
}

fn write_or_unlimited(limit: Option<impl Display>, out: &mut Formatter) -> fmt::Result {
    match limit {
        Some(limit) => limit.fmt(out),
        None => out.write_str(UNLIMITED),
    }
}

/// Pages a second, or no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub Option<f64>);

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sensible = |rate: &Option<f64>| rate.is_none_or(|rate| (1e-5..=1e6).contains(&rate));
        let rate = parse_or_unlimited(text).ok().filter(sensible);
        rate.map(Self).ok_or("expected pages a second above 0, such as 3 or 0.5, or `unlimited`")
    }
}

impl Display for Rate {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_or_unlimited(self.0, out)
    }
}

/// Clicks from a seed, or no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depth(pub Option<u32>);

impl FromStr for Depth {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_or_unlimited(text).map(Self).or(Err("expected a number from 0 up, or `unlimited`"))
    }
}

impl Display for Depth {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write_or_unlimited(self.0, out)
    }
}

/// A regular expression, matched anywhere in a URL.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// In Rust's syntax.
    Rust(Regex),
    /// In JavaScript's, which has look-around and back-references. Its text is kept beside it.
    Script(String, Box<regress::Regex>),
}

impl Pattern {
    /// What a pattern in JavaScript's syntax begins with.
    pub const SCRIPT_MARK: &str = "(?js)";
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.is_empty() {
            return Err("an empty pattern would match every URL".into());
        }
        if let Some(source) = text.strip_prefix(Self::SCRIPT_MARK) {
            let regex = regress::Regex::new(source)
                .map_err(|error| format!("not a regular expression: {error}"))?;
            return Ok(Self::Script(text.to_owned(), regex.into()));
        }
        let is_list = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .is_some_and(|inner| inner.contains(',') && !inner.contains(']'));
        if is_list {
            return Err(
                "this would match any one of its characters; give each pattern by itself".into()
            );
        }
        Regex::new(text).map(Self::Rust).map_err(|error| {
            let explanation = error.to_string();
            let cause = explanation.rsplit("error: ").next().unwrap_or_default();
            format!("not a regular expression: {cause}")
        })
    }
}

impl Display for Pattern {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Rust(regex) => regex.fmt(out),
            Self::Script(text, _) => text.fmt(out),
        }
    }
}

/// A BCP 47 language tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Language(LanguageTag);

impl Language {
    /// The tag, then its bare language if that differs, as browsers list them.
    pub fn preferences(&self) -> Vec<&str> {
        let mut tags = vec![self.0.as_str(), self.0.primary_language()];
        tags.dedup();
        tags
    }
}

impl Default for Language {
    fn default() -> Self {
        "en-US".parse().expect("a valid tag")
    }
}

impl FromStr for Language {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let tag = LanguageTag::parse(&text.replace('_', "-")).ok().filter(LanguageTag::is_valid);
        tag.map(Self).ok_or("expected one language tag, such as de or pt-BR")
    }
}

impl Display for Language {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// An address to use for a host instead of asking DNS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostOverride {
    /// The host, spelt as in a parsed URL.
    pub host: String,
    /// Where to connect.
    pub address: IpAddr,
}

impl FromStr for HostOverride {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(host, address): (&str, &str)| {
            Some(Self {
                host: url::Host::parse(host.trim()).ok()?.to_string(),
                address: address.trim().trim_matches(['[', ']']).parse().ok()?,
            })
        };
        text.split_once('=').and_then(parse).ok_or("expected HOST=IP, as in example.org=192.0.2.7")
    }
}

impl Display for HostOverride {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}={}", self.host, self.address)
    }
}

/// One IP address, or a range in CIDR notation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressRange(pub IpNet);

impl FromStr for AddressRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).or(Err("expected an IP address, or a range such as 10.1.0.0/16"))
    }
}

impl Display for AddressRange {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        for text in ["90", "90s", "90 seconds", "1m30s", "1M 30S", "1.5m"] {
            assert_eq!(text.parse(), Ok(Span::seconds(90)), "{text}");
        }
        for text in ["", "soon", "-1", "1e30", "NaN"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn saved_values_read_back_unchanged(count in 1..5000u64, power in 0..4u32) {
            let size = Size(count * 1000u64.pow(power));
            prop_assert_eq!(size.to_string().parse(), Ok(size));
            let span = Span(Duration::from_millis(count * 100u64.pow(power)));
            prop_assert_eq!(span.to_string().parse(), Ok(span));
        }
    }
}
