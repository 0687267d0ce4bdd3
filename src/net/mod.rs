//! The HTTP client, ours down to the connection so that records hold what was really sent.

mod dial;
mod guard;
mod http1;
mod http2;
mod origin;
mod tls;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

pub use guard::Guard;
pub use tls::Session;

use self::dial::Dialer;
use self::origin::{Connection, Origin};
use crate::model::{AddressClass, Failure, Headers, Problem, Request, ResponseHead};
use crate::settings::Settings;

/// How many origins keep idle connections.
const POOLED_ORIGINS: usize = 256;

/// Browsers open this many HTTP/1 connections to an origin, and servers are sized for that.
const LANES_PER_ORIGIN: usize = 6;

trait Transport: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Transport for T {}

/// The far end of a connection.
#[derive(Debug)]
pub struct Peer {
    /// The address that was dialled.
    pub address: IpAddr,
    /// That address's class.
    pub class: AddressClass,
    /// Whether the connection speaks HTTP/2.
    pub is_http2: bool,
    /// The TLS session, if there is one.
    pub tls: Option<Session>,
}

/// A response whose body is still to be read.
pub struct Reply {
    /// The request's headers as they were sent, in HTTP/1 form.
    pub sent: Headers,
    /// The final response's head.
    pub head: ResponseHead,
    /// Who answered.
    pub peer: Arc<Peer>,
    body: Body,
}

enum Body {
    Http1 { body: http1::Body, origin: Arc<Origin>, lane: Option<OwnedSemaphorePermit> },
    Http2(http2::Body),
}

impl Reply {
    /// The next piece of the body, without transfer coding, or nothing at its proper end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        match &mut self.body {
            Body::Http2(body) => body.chunk().await,
            Body::Http1 { body, origin, lane } => {
                let chunk = body.chunk().await;
                if let Some(connection) = body.take_reusable() {
                    origin.keep(connection, self.peer.clone());
                }
                lane.take_if(|_| !matches!(chunk, Ok(Some(_))));
                chunk
            }
        }
    }
}

/// One page's share of HTTP/1 connections.
#[derive(Debug, Default)]
pub struct Lanes(Mutex<HashMap<url::Origin, Arc<Semaphore>>>);

impl Lanes {
    async fn enter(&self, origin: url::Origin) -> OwnedSemaphorePermit {
        let new = || Arc::new(Semaphore::new(LANES_PER_ORIGIN));
        let lanes = self.0.lock().entry(origin).or_insert_with(new).clone();
        lanes.acquire_owned().await.expect("lanes are never closed")
    }
}

/// Sends requests over pooled connections.
pub struct Client {
    dialer: Dialer,
    origins: Cache<url::Origin, Arc<Origin>>,
}

impl Client {
    /// A client with no connections yet.
    pub fn new(settings: &Settings) -> Self {
        Self { dialer: Dialer::new(settings), origins: Cache::new(POOLED_ORIGINS) }
    }

    /// The guard that judges every address.
    pub fn guard(&self) -> &Guard {
        &self.dialer.guard
    }

    /// Sends `request`, and waits up to `patience` for its head. Waiting for a lane does not count.
    /// One that `is_secret` is not sent to a server whose certificate is not trusted.
    pub async fn send(
        &self,
        request: &Request,
        lanes: &Lanes,
        patience: Duration,
        is_secret: bool,
    ) -> Result<Reply, Problem> {
        let key = request.url.origin();
        let Ok(origin) = self
            .origins
            .get_or_insert_with(&key, || Ok::<_, std::convert::Infallible>(Arc::default()));
        let silence = |_| {
            let waited = humantime::format_duration(patience);
            Problem::new(Failure::Timeout, format_args!("no answer in {waited}"))
        };
        let mut may_reuse = true;
        loop {
            let lane = lanes.enter(key.clone()).await;
            let (connection, peer, is_reused) =
                origin.connect(&self.dialer, request, may_reuse).await?;
            if is_secret
                && let Some(Session { certificate_error: Some(error), fingerprint, .. }) = &peer.tls
            {
                let why = format!(
                    "{error}, so it is not given the login; `--trust-certificate {fingerprint}` overrules that"
                );
                return Err(Problem::new(Failure::Untrusted, why));
            }
            let attempt = match connection {
                Connection::Http1(connection) => {
                    let sent =
                        timeout(patience, connection.send(request)).await.map_err(silence)?;
                    let origin = origin.clone();
                    sent.map(|(sent, head, body)| {
                        (sent, head, Body::Http1 { body, origin, lane: Some(lane) })
                    })
                }
                Connection::Http2(connection) => {
                    drop(lane);
                    let sent = timeout(patience, connection.send(request)).await.map_err(silence);
                    // The connection may be dead without our having been told.
                    if !matches!(sent, Ok(Ok(_))) {
                        origin.forget(&peer);
                    }
                    sent?.map(|(sent, head, body)| (sent, head, Body::Http2(body)))
                }
            };
            match attempt {
                Ok((sent, head, body)) => return Ok(Reply { sent, head, peer, body }),
                // Servers close idle connections whenever they like.
                Err(problem) if is_reused && problem.failure == Failure::Connection => {
                    may_reuse = false
                }
                Err(problem) => return Err(problem),
            }
        }
    }
}
