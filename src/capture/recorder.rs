//! Answers a request from the cache or the site, and records what the site sent.

use std::borrow::Cow;
use std::io::{self, Read};
use std::sync::Arc;

use jiff::Timestamp;
use quick_cache::sync::Cache as BoundedMap;

use super::body::Body;
use super::cache::Cache;
use super::fetch::Fetch;
use super::{Blocking, Identity, Ledger, Login, Traffic};
use crate::archive;
use crate::model::{AddressClass, Failure, Problem, Request, ResponseHead};
use crate::net::{Client, Peer};
use crate::settings::Settings;

/// Who is asking, which decides how patient the recorder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A direct fetch of a page or file. It is answered once it is whole and recorded.
    Page,
    /// An image, style, script, font or frame.
    Asset,
    /// A direct fetch of something that a page names. It too is answered once it is recorded.
    Named,
    /// Anything else that a page asks for, which may be a long poll.
    Data,
}

/// An answer, whose body may still be arriving.
#[derive(Clone, Debug)]
pub struct Response {
    /// Its head.
    pub head: ResponseHead,
    pub(super) body: Body,
    /// Whether it may serve other requests too.
    pub(super) is_reusable: bool,
    /// When it was recorded.
    pub date: Timestamp,
    /// The class of the address that sent it.
    pub class: AddressClass,
    /// How long its head took, unless the cache had it.
    pub latency: Option<std::time::Duration>,
}

impl Response {
    /// The body, with content codings undone.
    pub fn reader(&self) -> io::Result<Box<dyn Read>> {
        archive::decoder(&self.head.headers, self.body.spool.clone().into_reader())
    }

    /// Up to `most` bytes of the body, with content codings undone. A damaged coding ends it early.
    pub fn content(&self, most: u64) -> Vec<u8> {
        let mut content = Vec::new();
        let _: io::Result<_> =
            self.reader().and_then(|decoder| decoder.take(most).read_to_end(&mut content));
        content
    }
}

/// The crawl's only client.
pub struct Recorder {
    /// Where records go.
    pub ledger: Arc<Ledger>,
    /// The browser that sites see.
    pub identity: Identity,
    /// The session, if the crawl has one.
    pub login: Option<Login>,
    /// Whether someone is logging in, so that any request may hold a password and none is recorded.
    pub(super) is_logging_in: bool,
    pub(super) client: Client,
    pub(super) cache: Cache,
    pub(super) blocking: Blocking,
    pub(super) settings: Arc<Settings>,
    warnings: BoundedMap<String, ()>,
}

impl Recorder {
    /// A recorder that writes to `ledger`.
    pub fn new(
        ledger: Arc<Ledger>,
        identity: Identity,
        blocking: Blocking,
        login: Option<Login>,
        settings: Arc<Settings>,
    ) -> Self {
        let (client, cache) = (Client::new(&settings), Cache::new(ledger.clone()));
        Self {
            ledger,
            identity,
            login,
            is_logging_in: false,
            client,
            cache,
            blocking,
            settings,
            warnings: BoundedMap::new(1024),
        }
    }

    /// The same, but recording nothing.
    pub fn for_logging_in(self) -> Self {
        Self { is_logging_in: true, ..self }
    }

    /// A request as it may be written to the archive or the cache.
    pub(super) fn redacted<'a>(&self, request: &'a Request) -> Cow<'a, Request> {
        self.login
            .as_ref()
            .map_or(Cow::Borrowed(request), |login| Cow::Owned(login.redact(request)))
    }

    /// Starts a request as part of `traffic`. It is recorded even if the caller stops waiting.
    pub async fn fetch(
        self: &Arc<Self>,
        mut request: Request,
        purpose: Purpose,
        traffic: &Arc<Traffic>,
    ) -> Result<Response, Problem> {
        request.url.set_fragment(None);
        request.headers.set("user-agent", self.identity.user_agent.as_str());
        // A 304 for a copy that only the browser has would leave nothing to replay.
        request.headers.remove(&["if-none-match", "if-modified-since", "if-range"]);
        if !self.settings.cookies {
            request.headers.remove(&["cookie"]);
        }
        let answered = Fetch::start(self.clone(), traffic, request, purpose);
        answered.await.unwrap_or_else(|_| Err(Problem::new(Failure::Stopped, "the visit ended")))
    }

    pub(super) fn warn_once(&self, host: &str, about: std::fmt::Arguments) {
        let warning = format!("{host} {about}");
        let _ = self.warnings.get_or_insert_with(&warning, || {
            tracing::warn!("{warning}");
            Ok::<_, ()>(())
        });
    }

    /// What the response record says of the connection.
    pub(super) fn connection_fields(
        &self,
        request: &Request,
        peer: &Peer,
    ) -> Vec<(&'static str, String)> {
        let mut fields = Vec::from_iter(peer.is_http2.then(|| ("WARC-Protocol", "h2".to_owned())));
        let Some(session) = &peer.tls else { return fields };
        fields.push(("WARC-Protocol", session.protocol.to_owned()));
        fields.push(("WARC-Cipher-Suite", session.cipher_suite.clone()));
        if let Some(error) = &session.certificate_error {
            fields.push(("Copal-Certificate-Error", error.clone()));
            self.warn_once(
                request.authority(),
                format_args!("is captured although its certificate is not trusted: {error}"),
            );
        }
        fields
    }
}
