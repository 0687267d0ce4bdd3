//! Seeds, from the settings and from a list file that is never held in memory.

use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytes;
use url::{Host, Url};

use super::Settings;
use super::values::text_value;
use crate::model::Reach;

const MAX_LINE_BYTES: usize = 64 << 10;

/// A web address as someone typed it. Without a scheme, it is `https`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeedUrl(pub Url);

text_value!(SeedUrl, "URL", "string");

impl FromStr for SeedUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.contains(['\t', '\n', '\u{fffd}']) || text.contains(" http") {
            return Err("expected one URL by itself, in UTF-8".into());
        }
        let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        let parsed = if has_scheme { text.parse() } else { format!("https://{text}").parse() };
        let url: Url = parsed.map_err(|error| format!("not a URL ({error})"))?;
        let host = url.host_str().unwrap_or_default();
        let looks_like_host =
            host.contains(['.', ':']) || host == "localhost" || url.port().is_some();
        let is_number = text.chars().all(|c| c.is_ascii_digit());
        if !matches!(url.scheme(), "http" | "https") {
            Err("only http and https URLs can be crawled".into())
        } else if !has_scheme && (!looks_like_host || is_number || !url.username().is_empty()) {
            Err("not a URL".into())
        } else if host.contains([',', ';', '"', '(', ')', '*']) {
            Err("not a URL (the host has punctuation in it)".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Err("a seed cannot carry a user name or password".into())
        } else {
            Ok(Self(url))
        }
    }
}

impl Display for SeedUrl {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A URL to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seed {
    /// Its address.
    pub url: Url,
    /// What it may dial.
    pub reach: Reach,
}

/// A line of the seed file that is no seed. Its text is left out, as it may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {why}", file.display())]
pub struct BadLine {
    file: PathBuf,
    line: u64,
    why: String,
}

impl Settings {
    /// Calls `each` for every seed and every bad line, in order.
    pub fn for_each_seed<E: From<io::Error>>(
        &self,
        mut each: impl FnMut(Result<Seed, BadLine>) -> Result<(), E>,
    ) -> Result<(), E> {
        for SeedUrl(url) in &self.seeds {
            each(Ok(Seed { url: url.clone(), reach: Reach::Local }))?;
        }
        let Some(path) = &self.seed_file else { return Ok(()) };
        let name_file = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
        let mut reader = open_list(path).map_err(name_file)?;
        let is_table = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        let mut line = 0;
        while let Some(text) = next_line(&mut reader).map_err(name_file)? {
            line += 1;
            if let Some(seed) = parse_line(&text, is_table) {
                each(seed.map_err(|why| BadLine { file: path.clone(), line, why }))?;
            }
        }
        Ok(())
    }
}

fn open_list(path: &Path) -> io::Result<impl BufRead> {
    // The list is read once to check it and once to queue it, which a pipe would not survive.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok(BufReader::new(DecodeReaderBytes::new(File::open(path)?)))
}

/// Reads up to the next LF, CRLF or CR.
fn next_line(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    let mut bytes = reader.by_ref().bytes();
    let ending = loop {
        match bytes.next().transpose()? {
            None if line.is_empty() => return Ok(None),
            ending @ (None | Some(b'\n' | b'\r')) => break ending,
            Some(0) => return Err(io::Error::other("not a text file with one URL a line")),
            Some(_) if line.len() >= MAX_LINE_BYTES => {
                return Err(io::Error::other(
                    "a line is longer than 64 kB; expected one URL a line",
                ));
            }
            Some(byte) => line.push(byte),
        }
    };
    if ending == Some(b'\r') && reader.fill_buf()?.first() == Some(&b'\n') {
        reader.consume(1);
    }
    Ok(Some(String::from_utf8_lossy(&line).into_owned()))
}

fn parse_line(line: &str, is_table: bool) -> Option<Result<Seed, String>> {
    let line =
        line.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}\u{1a},;".contains(c));
    let line = line.split(" #").next()?.trim_end();
    let unquoted = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let unquoted = unquoted.filter(|inner| !inner.contains('"'));
    if line.starts_with('#') || unquoted.unwrap_or(line).is_empty() {
        return None;
    }
    let has_words_after =
        line.split_once([',', ';']).is_some_and(|(_, rest)| is_table || rest.contains(' '));
    if has_words_after && unquoted.is_none() {
        return Some(Err("several columns; expected one URL a line".into()));
    }
    Some(unquoted.unwrap_or(line).parse().map(|SeedUrl(url)| {
        // Lists come from others, so a name that merely resolves to a local address opens nothing.
        let reach = if looks_local(&url) { Reach::Local } else { Reach::Public };
        Seed { url, reach }
    }))
}

fn looks_local(url: &Url) -> bool {
    const LOCAL_ENDINGS: [&str; 7] =
        [".localhost", ".local", ".internal", ".lan", ".home.arpa", ".test", ".localdomain"];
    match url.host() {
        Some(Host::Domain(name)) => {
            !name.contains('.') || LOCAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(bytes: &[u8]) -> Vec<Result<(String, Reach), u64>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let settings = Settings { seed_file: Some(file.path().into()), ..Settings::default() };
        let mut found = Vec::new();
        let collect = |seed: Result<Seed, BadLine>| {
            found.push(seed.map(|seed| (seed.url.into(), seed.reach)).map_err(|bad| bad.line));
            io::Result::Ok(())
        };
        settings.for_each_seed(collect).unwrap();
        found
    }

    #[test]
    fn only_local_looking_names_in_a_list_open_local_addresses() {
        let found =
            read(b"example.org/a\nhttp://wiki/\n10.0.0.7:8080\nMy list\nftp://example.org/");
        let expected = [
            Ok(("https://example.org/a".to_owned(), Reach::Public)),
            Ok(("http://wiki/".to_owned(), Reach::Local)),
            Ok(("https://10.0.0.7:8080/".to_owned(), Reach::Local)),
            Err(4),
            Err(5),
        ];
        assert_eq!(found, expected);
    }

    proptest! {
        #![proptest_config(crate::model::property_config())]

        #[test]
        fn how_a_list_was_saved_changes_nothing(
            paths in prop::collection::vec("[a-zé]{1,8}", 1..5),
            ending in "\n|\r\n|\r",
            padding in " {0,2}",
            utf16: bool,
        ) {
            let lines: Vec<_> = paths.iter().map(|path| format!("https://example.org/{path}")).collect();
            let separator = format!("{padding}{ending}{ending}# note{ending}{padding}");
            let text = format!("\u{feff}{}", lines.join(&separator));
            let saved: Vec<u8> = match utf16 {
                true => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                false => text.into_bytes(),
            };
            prop_assert_eq!(read(&saved), read(lines.join("\n").as_bytes()));
        }
    }
}
