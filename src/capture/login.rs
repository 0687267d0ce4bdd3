//! A browser profile, and the keeping of its secrets out of everything that is written.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{Cookie, Headers, Request};

const REDACTED: &str = "REDACTED";

/// Shorter values are flags and names, which occur in too many other places to be replaced.
const MIN_TOKEN_CHARS: usize = 16;

/// An origin's web storage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Storage {
    /// `localStorage`.
    pub local: BTreeMap<String, String>,
    /// `sessionStorage`.
    pub session: BTreeMap<String, String>,
}

/// The file that `copal login` writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrowserProfile {
    /// The version of this format.
    pub version: u32,
    /// When it was last written.
    pub saved: Timestamp,
    /// Where the login form was.
    pub login_url: Url,
    /// A page whose source shows a link to log out for as long as the session lasts, if there is one.
    pub check_url: Option<Url>,
    /// Its cookies.
    pub cookies: Vec<Cookie>,
    /// Its storage, by origin.
    pub storage: BTreeMap<String, Storage>,
}

impl BrowserProfile {
    /// The version that this release writes.
    pub const VERSION: u32 = 1;

    /// Reads the file at `path`.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let value: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)
                .ok()
                .context("`copal login` did not write this")?;
            ensure!(
                value["version"].as_u64() <= Some(Self::VERSION.into()),
                "it needs a newer copal"
            );
            serde_json::from_value(value).ok().context("`copal login` did not write this")
        };
        read().with_context(|| format!("cannot use the browser profile {}", path.display()))
    }

    /// Replaces the file at `path` with one that only its owner can read.
    pub fn save(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(
                std::path::absolute(path)?.parent().context("it is no file name")?,
            )?;
            draft.write_all(&serde_json::to_vec_pretty(&Self {
                saved: Timestamp::now(),
                ..self.clone()
            })?)?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The session that a crawl's visits share.
#[derive(Debug)]
pub struct Login {
    profile: Mutex<BrowserProfile>,
    tokens: Mutex<BTreeSet<String>>,
}

impl Login {
    /// Takes up the session in `profile`.
    pub fn new(profile: BrowserProfile) -> Self {
        let login = Self { profile: profile.clone().into(), tokens: Mutex::default() };
        let stored = profile
            .storage
            .values()
            .flat_map(|storage| storage.local.values().chain(storage.session.values()));
        profile
            .cookies
            .iter()
            .map(|cookie| &cookie.value)
            .chain(stored)
            .for_each(|value| login.learn(value));
        login
    }

    /// A stored value is often JSON with a token somewhere in it.
    fn learn(&self, value: &str) {
        let words = value.split(|c: char| !c.is_ascii_alphanumeric() && !"._-+/=%~".contains(c));
        let is_token = |word: &&str| {
            word.len() >= MIN_TOKEN_CHARS
                && word.contains(|c: char| c.is_ascii_digit())
                && !word.starts_with('/')
        };
        self.tokens.lock().extend(words.filter(is_token).map(str::to_owned));
    }

    /// The profile as it stands now.
    pub fn profile(&self) -> BrowserProfile {
        self.profile.lock().clone()
    }

    /// Takes in what one visit changed, and nothing that it merely had an older copy of.
    pub fn update(&self, before: &[Cookie], after: &[Cookie]) {
        let is_same = |one: &Cookie, other: &Cookie| {
            (&one.name, &one.domain, &one.path) == (&other.name, &other.domain, &other.path)
        };
        let changed = after
            .iter()
            .filter(|new| !before.iter().any(|old| is_same(old, new) && old.value == new.value));
        let cookies = &mut self.profile.lock().cookies;
        cookies.retain(|held| {
            !before.iter().any(|old| is_same(old, held))
                || after.iter().any(|new| is_same(new, held))
        });
        for cookie in changed {
            cookies.retain(|held| !is_same(held, cookie));
            cookies.push(cookie.clone());
            if cookie.http_only {
                self.learn(&cookie.value);
            }
        }
    }

    /// Whether `bytes` hold one of the session's tokens.
    pub fn is_echoed_in(&self, bytes: &[u8]) -> bool {
        self.tokens
            .lock()
            .iter()
            .any(|token| memchr::memmem::find(bytes, token.as_bytes()).is_some())
    }

    /// Whether `request` would give the session to whoever answers it.
    pub(super) fn is_carried_by(&self, request: &Request) -> bool {
        let host = request.url.host_str().unwrap_or_default();
        let is_ours = self
            .profile
            .lock()
            .cookies
            .iter()
            .any(|cookie| host.ends_with(cookie.domain.trim_start_matches('.')));
        (is_ours && request.headers.get("cookie").is_some())
            || self.is_echoed_in(&[&request.headers.serialize(""), &request.body[..]].concat())
    }

    fn without_tokens(&self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for token in self.tokens.lock().iter() {
            // The length stays, so that `Content-Length` still holds.
            for at in memchr::memmem::find_iter(&bytes, token).collect::<Vec<_>>() {
                bytes[at..at + token.len()]
                    .copy_from_slice(format!("{REDACTED:_<0$}", token.len()).as_bytes());
            }
        }
        bytes
    }

    /// The headers as they may be written down.
    pub(super) fn redact_headers(&self, headers: &Headers) -> Headers {
        let blank = |pair: &str| {
            format!("{}={REDACTED}", pair.split_once('=').map_or("", |(name, _)| name))
        };
        let mut redacted = Headers::default();
        for (name, value) in headers.iter() {
            let text = String::from_utf8_lossy(value);
            let (first, attributes) = text.split_at(text.find(';').unwrap_or(text.len()));
            redacted.push(
                name,
                match name.to_ascii_lowercase().as_str() {
                    "cookie" => text.split(';').map(blank).collect::<Vec<_>>().join(";").into(),
                    "set-cookie" => (blank(first) + attributes).into(),
                    name if ["authorization", "token", "secret", "api-key", "csrf", "session"]
                        .iter()
                        .any(|part| name.contains(part)) =>
                    {
                        REDACTED.into()
                    }
                    _ => self.without_tokens(value),
                },
            );
        }
        redacted
    }

    /// The request as it may be written down.
    pub(super) fn redact(&self, request: &Request) -> Request {
        Request {
            headers: self.redact_headers(&request.headers),
            body: self.without_tokens(&request.body).into(),
            ..request.clone()
        }
    }
}
