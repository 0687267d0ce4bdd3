//! Upstream HTTP and SOCKS5 proxies. Names are looked up by the proxy, never here.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_socks::tcp::Socks5Stream;
use url::Url;

use crate::model::{Failure, Headers, Problem, ResponseHead};
use crate::scope::is_within;
use crate::settings::{Domain, Settings};

const MAX_HEAD_BYTES: usize = 64 << 10;

/// A proxy that is restarting gets these pauses before it counts as failed.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// One proxy.
pub(super) struct Proxy {
    server: Url,
    login: Option<(String, String)>,
}

/// The way to each domain. The first that fits decides, and one without a domain fits last.
pub(super) struct Routes(Vec<(Option<Domain>, Option<Arc<Proxy>>)>);

impl Routes {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut routes = Vec::new();
        for upstream in &settings.proxy {
            let login = upstream.login.as_ref().map(|login| login.reveal_login()).transpose()?;
            routes.push((
                upstream.domain.clone(),
                upstream.server.clone().map(|server| Arc::new(Proxy { server, login })),
            ));
        }
        routes.sort_by_key(|(domain, _)| domain.is_none());
        Ok(Self(routes))
    }

    pub fn proxy_for(&self, url: &Url) -> Option<&Arc<Proxy>> {
        self.0
            .iter()
            .find(|(domain, _)| domain.as_ref().is_none_or(|domain| is_within(url, domain)))?
            .1
            .as_ref()
    }
}

impl Proxy {
    pub fn speaks_http(&self) -> bool {
        self.server.scheme() == "http"
    }

    /// The headers that a request to the proxy itself needs.
    pub fn headers(&self) -> Headers {
        let mut headers = Headers::default();
        if let Some((user, password)) = &self.login {
            headers.push(
                "Proxy-Authorization",
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
            );
        }
        headers
    }

    fn fault(&self, why: impl std::fmt::Display) -> Problem {
        Problem::new(
            Failure::Proxy,
            format_args!("{}: {why}", self.server.as_str().trim_end_matches('/')),
        )
    }

    /// Connects to the proxy itself.
    pub async fn connect(&self, patience: Duration) -> Result<TcpStream, Problem> {
        let address = format!(
            "{}:{}",
            self.server.host_str().unwrap_or_default(),
            self.server.port_or_known_default().unwrap_or(1080)
        );
        let mut pauses = PAUSES.into_iter();
        loop {
            let connected = timeout(patience, TcpStream::connect(&address))
                .await
                .unwrap_or_else(|late| Err(late.into()));
            match (
                connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream)),
                pauses.next(),
            ) {
                (Ok(stream), _) => return Ok(stream),
                (Err(error), None) => return Err(self.fault(error)),
                (Err(_), Some(pause)) => sleep(pause).await,
            }
        }
    }

    /// Has the proxy connect `stream` on to `host` and `port`.
    pub async fn tunnel(
        &self,
        stream: TcpStream,
        host: &str,
        port: u16,
    ) -> Result<TcpStream, Problem> {
        if self.speaks_http() {
            self.tunnel_by_http(stream, &format!("{host}:{port}")).await
        } else {
            self.tunnel_by_socks(stream, (host.trim_matches(['[', ']']), port)).await
        }
    }

    async fn tunnel_by_http(
        &self,
        mut stream: TcpStream,
        target: &str,
    ) -> Result<TcpStream, Problem> {
        let (mut headers, mut answer) = (self.headers(), Vec::new());
        headers.push("Host", target);
        let exchange = async {
            stream.write_all(&headers.serialize(&format!("CONNECT {target} HTTP/1.1"))).await?;
            // Byte by byte, since what follows the head is the site's.
            while !answer.ends_with(b"\n\r\n")
                && !answer.ends_with(b"\n\n")
                && answer.len() < MAX_HEAD_BYTES
            {
                answer.push(stream.read_u8().await?);
            }
            std::io::Result::Ok(())
        };
        exchange.await.map_err(|error| self.fault(error))?;
        match ResponseHead::parse(&answer).status {
            _ if !answer.starts_with(b"HTTP/") => Err(self.fault("it is no HTTP proxy")),
            200..300 => Ok(stream),
            status => Err(self.refusal(status)),
        }
    }

    fn refusal(&self, status: u16) -> Problem {
        match status {
            // Tinyproxy says 401 to a wrong password.
            401 | 407 => self.fault("it asks for another user name or password"),
            _ => Problem::new(
                Failure::Connection,
                format_args!("the proxy answers with status {status}"),
            ),
        }
    }

    /// Keeps an answer that the proxy made up from passing for the site's.
    pub fn check_answer(&self, head: &ResponseHead) -> Result<(), Problem> {
        let reports_error = head.headers.get("x-squid-error").is_some()
            || head.headers.get("server").is_some_and(|name| name.starts_with("tinyproxy"))
            || head.headers.get("proxy-status").is_some_and(|status| status.contains("error="));
        if head.status == 407 || (head.status >= 400 && reports_error) {
            Err(self.refusal(head.status))
        } else {
            Ok(())
        }
    }

    async fn tunnel_by_socks(
        &self,
        stream: TcpStream,
        target: (&str, u16),
    ) -> Result<TcpStream, Problem> {
        use tokio_socks::Error::*;
        let tunnel = match &self.login {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(stream, target).await,
        };
        tunnel.map(Socks5Stream::into_inner).map_err(|error| match error {
            InvalidResponseVersion
            | NoAcceptableAuthMethods
            | UnknownAuthMethod
            | InvalidAuthValues(_)
            | PasswordAuthFailure(_)
            | AuthorizationRequired => self.fault(error),
            // `ssh -D` says that a site cannot be reached by hanging up.
            _ => Problem::new(
                Failure::Connection,
                format_args!("the proxy cannot reach it ({error})"),
            ),
        })
    }
}
