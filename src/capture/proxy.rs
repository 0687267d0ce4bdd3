//! A tab's own proxy listener. Whatever arrives on it belongs to the page that the tab is showing.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::prelude::*;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::{HeaderValue, Method, StatusCode};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use rcgen::PublicKeyData;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::relay::{Access, Answer, Relay, empty_answer};
use super::{Recorder, Response, Traffic};
use crate::model::Reach;

const TLS_HANDSHAKE_BYTE: u8 = 0x16;

/// What lets this run's browsers, and nobody else, use the proxies. It is never written down.
pub struct ProxyKey {
    acceptor: TlsAcceptor,
    /// The digest by which Chromium trusts our one certificate for every host.
    pub spki_digest: String,
    /// The proxy password, which goes with any user name.
    pub password: String,
}

impl ProxyKey {
    /// The user name to give with the password.
    pub const USER: &str = "copal";

    /// Makes a new key and password.
    pub fn generate() -> anyhow::Result<Self> {
        let key = rcgen::KeyPair::generate()?;
        let certificate =
            rcgen::CertificateParams::new(["copal.invalid".to_owned()])?.self_signed(&key)?;
        let spki_digest = BASE64_STANDARD.encode(Sha256::digest(key.subject_public_key_info()));
        let private_key = key.serialize_der().try_into().map_err(anyhow::Error::msg)?;
        let mut config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], private_key)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            spki_digest,
            password: Uuid::new_v4().to_string(),
        })
    }

    fn accepts(&self, authorization: Option<&HeaderValue>) -> bool {
        let expected = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", Self::USER, self.password))
        );
        // Comparing digests gives no hint of how much was right.
        authorization.is_some_and(|given| Sha256::digest(given) == Sha256::digest(expected))
    }
}

/// A listener on loopback. Dropping it closes its connections.
pub struct Proxy {
    /// Its port.
    pub port: u16,
    shared: Arc<Shared>,
    _close: DropGuard,
}

struct Shared {
    recorder: Arc<Recorder>,
    key: Arc<ProxyKey>,
    relay: Mutex<Option<Arc<Relay>>>,
    closed: CancellationToken,
}

impl Proxy {
    /// Starts listening.
    pub async fn start(recorder: Arc<Recorder>, key: Arc<ProxyKey>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        recorder.client.guard().set_own_port(port, true);
        let closed = CancellationToken::new();
        let shared =
            Arc::new(Shared { recorder, key, relay: Mutex::default(), closed: closed.clone() });
        shared.spawn(shared.clone().accept(listener));
        Ok(Self { port, shared, _close: closed.drop_guard() })
    }

    /// Records what follows as part of `traffic`, and answers the navigation to a `document` from its recording.
    pub fn attach(
        &self,
        traffic: Arc<Traffic>,
        reach: Reach,
        document: Option<(&url::Url, Response)>,
    ) {
        let relay = Relay::new(self.shared.recorder.clone(), traffic, reach, document);
        *self.shared.relay.lock() = Some(Arc::new(relay));
    }

    /// Narrows what the page may ask for from now on.
    pub fn restrict(&self, access: Access) {
        if let Some(relay) = &*self.shared.relay.lock() {
            *relay.access.lock() = access;
        }
    }

    /// Stops passing requests on. Returns the origins that installed service workers meanwhile.
    pub fn detach(&self) -> Vec<String> {
        self.shared.relay.lock().take().map_or(Vec::new(), |relay| relay.worker_origins())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.recorder.client.guard().set_own_port(self.port, false);
    }
}

impl Shared {
    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(work));
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    let shared = self.clone();
                    self.spawn(serve(stream, move |request| shared.clone().admit(request)));
                }
                Err(error) => {
                    tracing::warn!("the proxy cannot accept a connection: {error}");
                    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                }
            }
        }
    }

    /// Handles a request that is addressed to the proxy itself.
    async fn admit(self: Arc<Self>, request: http::Request<Incoming>) -> Answer {
        if !self.key.accepts(request.headers().get(PROXY_AUTHORIZATION)) {
            let mut challenge = empty_answer(StatusCode::PROXY_AUTHENTICATION_REQUIRED);
            challenge
                .headers_mut()
                .insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"copal\""));
            return challenge;
        }
        let authority = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        if request.method() != Method::CONNECT {
            return self.relay(request, format!("http://{authority}")).await;
        }
        self.spawn(self.clone().tunnel(request, authority));
        empty_answer(StatusCode::OK)
    }

    fn tunnel(
        self: Arc<Self>,
        request: http::Request<Incoming>,
        authority: String,
    ) -> futures_util::future::BoxFuture<'static, anyhow::Result<()>> {
        Box::pin(async move {
            let mut stream = BufReader::new(TokioIo::new(hyper::upgrade::on(request).await?));
            let is_tls = stream.fill_buf().await?.first() == Some(&TLS_HANDSHAKE_BYTE);
            let origin = format!("{}://{authority}", if is_tls { "https" } else { "http" });
            let acceptor = self.key.acceptor.clone();
            let handle = move |request| self.clone().relay(request, origin.clone());
            match is_tls {
                true => serve(acceptor.accept(stream).await?, handle).await,
                false => serve(stream, handle).await,
            }
            Ok(())
        })
    }

    async fn relay(self: Arc<Self>, request: http::Request<Incoming>, origin: String) -> Answer {
        let relay = self.relay.lock().clone();
        match relay {
            Some(relay) => relay.answer(request, &origin).await,
            // Between pages nothing reaches a site, and a navigation that gets 204 goes nowhere.
            None => empty_answer(StatusCode::NO_CONTENT),
        }
    }
}

async fn serve<F: Future<Output = Answer> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handle: impl Fn(http::Request<Incoming>) -> F,
) {
    let mut server = auto::Builder::new(TokioExecutor::new());
    server.http1().auto_date_header(false);
    // Pages cancel requests by the hundred, which these limits would take for an attack.
    server.http2().auto_date_header(false).max_pending_accept_reset_streams(10_000);
    server.http2().max_concurrent_streams(1000).max_header_list_size(256 << 10);
    let service = service_fn(|request| {
        let answer = handle(request);
        async { Ok::<_, Infallible>(answer.await) }
    });
    if let Err(error) = server.serve_connection_with_upgrades(TokioIo::new(stream), service).await {
        tracing::trace!("a browser connection ended: {error}");
    }
}
