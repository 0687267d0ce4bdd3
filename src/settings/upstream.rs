//! The value of `proxy`.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use url::{Position, Url};

use super::values::text_value;
use super::{Domain, Secret};

text_value!(Upstream, "URL", "string");

/// The proxy for a domain, or for everything.
#[derive(Clone, Debug)]
pub struct Upstream {
    /// The domain.
    pub domain: Option<Domain>,
    /// The proxy's scheme, host and port. Nothing stands for a direct connection.
    pub server: Option<Url>,
    /// `USER:PASSWORD`, if the proxy asks for that.
    pub login: Option<Secret>,
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected http://HOST:PORT, socks5://HOST:PORT or `direct`, alone or after a domain and a space";
        let split = text
            .split_once(' ')
            .filter(|(_, rest)| rest.contains("://") || rest.trim() == "direct");
        let (domain, proxy) =
            split.map_or((None, text), |(domain, proxy)| (Some(domain), proxy.trim()));
        let domain = domain.map(str::parse).transpose()?;
        if proxy == "direct" {
            return Ok(Self { domain, server: None, login: None });
        }
        let (scheme, rest) = proxy.split_once("://").ok_or(EXPECTED)?;
        let (login, address) =
            rest.rsplit_once('@').map_or((None, rest), |(login, address)| (Some(login), address));
        let server: Url =
            format!("{}://{address}", scheme.to_lowercase().replace("socks5h", "socks5"))
                .parse()
                .or(Err(EXPECTED))?;
        if !matches!(server.scheme(), "http" | "socks5")
            || !server.has_host()
            || server.path().len() > 1
        {
            return Err(EXPECTED.into());
        }
        let login = login.map(|login| {
            Secret(percent_encoding::percent_decode_str(login).decode_utf8_lossy().into_owned())
        });
        Ok(Self { domain, server: Some(server), login })
    }
}

impl Display for Upstream {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.domain.iter().try_for_each(|domain| write!(out, "{domain} "))?;
        let Some(server) = &self.server else { return out.write_str("direct") };
        let address = &server[Position::BeforeHost..Position::AfterPort];
        let login = self
            .login
            .as_ref()
            .map_or(String::new(), |login| login.stand_in(&["proxy", address]) + "@");
        write!(out, "{}://{login}{address}", server.scheme())
    }
}
