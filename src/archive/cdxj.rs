//! Lines of the CDXJ index.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::index_key::{key, key_with_body};

/// What is known of an indexed record before it has a place in a file.
#[derive(Clone, Debug, Default)]
pub struct IndexEntry {
    /// Its target URI.
    pub url: String,
    /// Its date.
    pub date: Timestamp,
    /// Its id, for revisits to refer to.
    pub record_id: String,
    /// The HTTP status, if it records a response.
    pub status: Option<u16>,
    /// The payload's media type.
    pub mime: Option<String>,
    /// Whether the payload is in another record.
    pub is_revisit: bool,
    /// Whether only part of the payload was kept.
    pub is_truncated: bool,
    /// The payload's digest.
    pub digest: String,
    /// The length of its gzip member.
    pub length: u64,
    /// The method, and the request body as a query, unless the method is GET.
    pub non_get: Option<(String, String)>,
}

impl IndexEntry {
    /// The index line, without its line feed, for the record at `offset` in `filename`.
    pub fn line(&self, filename: &str, offset: u64) -> String {
        let mime =
            if self.is_revisit { Some("warc/revisit".to_owned()) } else { self.mime.clone() };
        let (method, query) = self.non_get.clone().unzip();
        let fields = [
            ("url", Some(self.url.clone())),
            ("mime", mime),
            ("status", self.status.map(|status| status.to_string())),
            ("digest", Some(self.digest.clone())),
            ("length", Some(self.length.to_string())),
            ("offset", Some(offset.to_string())),
            ("filename", Some(filename.to_owned())),
            ("method", method),
            ("requestBody", query),
        ];
        let present =
            fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into())));
        let key = match &self.non_get {
            Some((method, query)) => key_with_body(&self.url, method, query),
            None => key(&self.url),
        };
        let timestamp = self.date.strftime("%Y%m%d%H%M%S");
        format!("{key} {timestamp} {}", Value::from(present.collect::<Map<_, _>>()))
    }
}
