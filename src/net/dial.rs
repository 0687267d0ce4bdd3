//! From a URL to an open connection: overrides, DNS, the guard, TCP and TLS.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use super::guard::classify;
use super::{Guard, Peer, Transport, tls};
use crate::model::{Failure, Problem, Reach};
use crate::settings::Settings;

/// How long one address gets before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) struct Dialer {
    pub guard: Guard,
    tls: tls::Connector,
    patience: Duration,
}

impl Dialer {
    pub fn new(settings: &Settings) -> Self {
        let patience = settings.request_timeout.0;
        Self {
            guard: Guard::new(settings),
            tls: tls::Connector::new(&settings.trust_certificate),
            patience,
        }
    }

    pub async fn dial(
        &self,
        url: &Url,
        reach: Reach,
    ) -> Result<(Box<dyn Transport>, Peer), Problem> {
        let late = |_| Problem::new(Failure::Timeout, "no connection in time");
        let (stream, address) =
            timeout(self.patience, self.connect(url, reach)).await.map_err(late)??;
        let mut peer = Peer { address, class: classify(address), is_http2: false, tls: None };
        if url.scheme() != "https" {
            return Ok((Box::new(stream), peer));
        }
        let handshake =
            timeout(self.patience, self.tls.connect(url, stream)).await.map_err(late)?;
        let (stream, session, is_http2) =
            handshake.map_err(|error| Problem::new(Failure::Tls, error))?;
        (peer.tls, peer.is_http2) = (Some(session), is_http2);
        Ok((stream, peer))
    }

    async fn connect(&self, url: &Url, reach: Reach) -> Result<(TcpStream, IpAddr), Problem> {
        let host = url.host_str().unwrap_or_default();
        let mut refusal = Problem::new(Failure::Dns, format_args!("{host} has no address"));
        let mut addresses = self.resolve(url).await?;
        addresses.retain(|&address| {
            self.guard.check(host, address, reach).map_err(|problem| refusal = problem).is_ok()
        });
        if addresses.is_empty() {
            return Err(refusal);
        }
        let attempts = addresses.into_iter().zip(0..).map(|(address, place)| {
            Box::pin(async move {
                if place > 0 {
                    sleep(HEAD_START * place).await;
                }
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                std::io::Result::Ok((stream, address.ip()))
            })
        });
        let connected = select_ok(attempts).await;
        connected.map(|(first, _)| first).map_err(|error| Problem::new(Failure::Connection, error))
    }

    async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Problem> {
        let port = url.port_or_known_default().unwrap_or_default();
        let given = self.guard.override_for(url.host_str().unwrap_or_default());
        let addresses: Vec<IpAddr> = match (given, url.host()) {
            (Some(address), _) => vec![address],
            (_, None) => vec![],
            (_, Some(Host::Ipv4(address))) => vec![address.into()],
            (_, Some(Host::Ipv6(address))) => vec![address.into()],
            // Browsers keep these names to themselves, as RFC 6761 allows.
            (_, Some(Host::Domain(name)))
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            (_, Some(Host::Domain(name))) => {
                let found = lookup_host((name, port)).await;
                let found = found.map_err(|error| Problem::new(Failure::Dns, error))?;
                found.map(|address| address.ip()).collect()
            }
        };
        Ok(addresses.into_iter().map(|address| (address, port).into()).collect())
    }
}
