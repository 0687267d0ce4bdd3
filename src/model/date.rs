//! Dates as sitemaps and feeds write them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

/// The first and last instant of a W3C or RFC 822 date, which may be a whole year, month or day.
/// Without a zone it is UTC.
pub fn parse_date(text: &str) -> Option<(Timestamp, Timestamp)> {
    let text = text.trim();
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let (missing, length) = match text.len() {
        4 => ("-01-01", 1.year()),
        7 => ("-01", 1.month()),
        10 => ("", 1.day()),
        _ => {
            let instant = (text.parse().ok())
                .or_else(|| in_utc(text.parse().ok()?))
                .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()))?;
            return Some((instant, instant));
        }
    };
    let first: Date = format!("{text}{missing}").parse().ok()?;
    let next = in_utc(first.checked_add(length).ok()?.into())?;
    Some((in_utc(first.into())?, next - SignedDuration::from_nanos(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_gives_an_extent_that_holds_it() {
        let noon: Timestamp = "2017-01-05T12:30:00Z".parse().unwrap();
        for text in [
            "2017",
            "2017-01",
            "2017-01-05",
            "2017-01-05T13:30+01:00",
            "2017-01-05 12:30:00",
            "Thu, 05 Jan 17 13:30:00 +0100",
        ] {
            let (first, last) = parse_date(text).expect(text);
            assert!((first..=last).contains(&noon), "{text}");
        }
        assert_eq!(parse_date("05/01/2017"), None);
    }
}
