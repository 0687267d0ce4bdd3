//! The headers and passwords of the settings, each for its own origin: Basic, Digest and NTLM.

use std::sync::OnceLock;

use base64::prelude::*;
use http_auth::{PasswordClient, PasswordParams};
use ntlmclient::{Flags, Message, NegotiateMessage};
use parking_lot::Mutex;
use url::{Position, Url};

use super::Secrets;
use super::pieces::Asker;
use crate::model::{Failure, Problem, Request, ResponseHead};
use crate::net::Reply;
use crate::settings::{AuthScheme, Settings, Site};

/// A user name and password.
pub(super) struct Account {
    site: Site,
    user: String,
    password: String,
    scheme: AuthScheme,
    realm: Option<String>,
    /// The last Basic or Digest challenge, which later requests answer without being asked.
    challenge: Mutex<Option<PasswordClient>>,
    /// How the first answer to a challenge fared. Later refusals are parts of the site with other passwords.
    is_refused: OnceLock<bool>,
}

/// All of a crawl's.
pub struct Credentials {
    headers: Vec<(Site, String, String)>,
    accounts: Vec<Account>,
}

impl Credentials {
    /// Reads the secrets that `settings` hold or refer to, and adds them to `secrets`.
    pub fn new(settings: &Settings, secrets: &Secrets) -> anyhow::Result<Self> {
        let (mut headers, mut accounts) = (Vec::new(), Vec::new());
        for header in &settings.header {
            let value = header.value.reveal()?;
            anyhow::ensure!(
                !value.contains(char::is_control),
                "the value of the header `{}` is not one line",
                header.name
            );
            secrets.add_header(&header.name, &value);
            headers.extend(header.site.clone().map(|site| (site, header.name.clone(), value)));
        }
        for auth in &settings.auth {
            let (user, password) = auth.login.reveal_login()?;
            secrets.add(&password);
            secrets.add(&BASE64_STANDARD.encode(format!("{user}:{password}")));
            let (scheme, realm) = (settings.auth_scheme, settings.auth_realm.clone());
            let challenge = PasswordClient::try_from("Basic realm=\"\"")
                .ok()
                .filter(|_| scheme == AuthScheme::Basic && realm.is_none())
                .into();
            accounts.extend(auth.site.clone().map(|site| Account {
                site,
                user,
                password,
                scheme,
                realm,
                challenge,
                is_refused: OnceLock::new(),
            }));
        }
        Ok(Self { headers, accounts })
    }

    /// Adds the headers that the site of `request` is to get.
    pub(super) fn add_headers(&self, request: &mut Request) {
        for (_, name, value) in self.headers.iter().filter(|(site, ..)| site.covers(&request.url)) {
            let own = request
                .headers
                .get(name)
                .filter(|_| name == "cookie")
                .map(|cookies| format!("{cookies}; {value}"));
            request.headers.set(name, own.as_deref().unwrap_or(value));
        }
    }

    pub(super) fn account_for(&self, url: &Url) -> Option<&Account> {
        self.accounts.iter().find(|account| account.site.covers(url))
    }

    /// Whether the site of `url` has turned its login down.
    pub fn are_refused_at(&self, url: &Url) -> bool {
        self.account_for(url).is_some_and(|account| account.is_refused.get() == Some(&true))
    }

    /// Whether any of them is for the site of `url`.
    pub(super) fn apply_to(&self, url: &Url) -> bool {
        self.account_for(url).is_some() || self.headers.iter().any(|(site, ..)| site.covers(url))
    }
}

fn authorized(request: &Request, authorization: String) -> Request {
    let mut request = request.clone();
    request.headers.set("authorization", authorization);
    request
}

/// What follows `NTLM` in a challenge, which is nothing at first.
fn ntlm_token(head: &ResponseHead) -> Option<String> {
    let values = head
        .headers
        .all("www-authenticate")
        .map(String::from_utf8_lossy)
        .collect::<Vec<_>>()
        .join(",");
    values.split(',').find_map(|challenge| {
        let (scheme, token) = challenge.trim().split_once(' ').unwrap_or((challenge.trim(), ""));
        scheme.eq_ignore_ascii_case("ntlm").then(|| token.trim().to_owned())
    })
}

impl Account {
    /// Sends `request`, and answers a challenge. The challenge is no part of the site, so only the last reply is returned.
    pub async fn send(&self, asker: Asker<'_>, request: &Request) -> Result<Reply, Problem> {
        let answered = self.answer(request);
        let reply = asker.send_once(answered.as_ref().unwrap_or(request)).await?;
        if reply.head.status != 401 {
            return Ok(reply);
        } else if self.allows(AuthScheme::Ntlm) && ntlm_token(&reply.head).is_some() {
            drop(reply);
            return self.send_with_ntlm(asker, request).await.inspect(|reply| self.judge_by(reply));
        }
        let Some(challenge) = self.best_challenge(&reply.head) else { return Ok(reply) };
        // A Digest nonce grows stale, but Basic would only be refused again, and may lock the account.
        let is_refused = answered.is_some() && matches!(challenge, PasswordClient::Basic(_));
        *self.challenge.lock() = Some(challenge);
        let reply = match self.answer(request) {
            None => return Ok(reply),
            Some(_) if is_refused => reply,
            Some(answered) => {
                drop(reply);
                asker.send_once(&answered).await?
            }
        };
        self.judge_by(&reply);
        Ok(reply)
    }

    fn judge_by(&self, reply: &Reply) {
        self.is_refused.get_or_init(|| reply.head.status == 401);
    }

    fn allows(&self, scheme: AuthScheme) -> bool {
        self.scheme == AuthScheme::Any || self.scheme == scheme
    }

    fn best_challenge(&self, head: &ResponseHead) -> Option<PasswordClient> {
        let values: Vec<_> =
            head.headers.all("www-authenticate").map(String::from_utf8_lossy).collect();
        let challenges =
            values.iter().flat_map(|value| http_auth::parse_challenges(value).unwrap_or_default());
        let fits = |client: &PasswordClient| {
            let (scheme, realm) = match client {
                PasswordClient::Basic(basic) => (AuthScheme::Basic, basic.realm()),
                PasswordClient::Digest(digest) => (AuthScheme::Digest, digest.realm()),
                _ => return false,
            };
            self.allows(scheme) && self.realm.as_ref().is_none_or(|wanted| wanted == realm)
        };
        let clients = challenges.filter_map(|challenge| PasswordClient::try_from(&challenge).ok());
        clients.filter(fits).min_by_key(|client| matches!(client, PasswordClient::Basic(_)))
    }

    /// `request` with the answer to the last challenge. A page's own `Authorization` is left alone.
    pub fn answer(&self, request: &Request) -> Option<Request> {
        let uri = &request.url[Position::BeforePath..Position::AfterQuery];
        let given = PasswordParams {
            username: &self.user,
            password: &self.password,
            uri,
            method: request.method.as_str(),
            body: Some(&request.body),
        };
        let answer = self.challenge.lock().as_mut()?.respond(&given).ok()?;
        request.headers.get("authorization").is_none().then(|| authorized(request, answer))
    }

    /// The connection that this authenticates goes on to serve the site's other requests.
    async fn send_with_ntlm(&self, asker: Asker<'_>, request: &Request) -> Result<Reply, Problem> {
        let flags = Flags::NEGOTIATE_UNICODE
            | Flags::REQUEST_TARGET
            | Flags::NEGOTIATE_NTLM
            | Flags::NEGOTIATE_ALWAYS_SIGN
            | Flags::NEGOTIATE_NTLM2_KEY;
        let carrying = |message: Message| {
            let bytes =
                message.to_bytes().map_err(|error| Problem::new(Failure::Unsupported, error))?;
            Ok(authorized(request, format!("NTLM {}", BASE64_STANDARD.encode(bytes))))
        };
        let (supplied_domain, supplied_workstation, os_version) = Default::default();
        let opening = carrying(Message::Negotiate(NegotiateMessage {
            flags,
            supplied_domain,
            supplied_workstation,
            os_version,
        }))?;
        let reply = asker.client.send_alone(&opening, asker.patience, true).await?;
        let token = ntlm_token(&reply.head).and_then(|token| BASE64_STANDARD.decode(token).ok());
        let Some(Ok(Message::Challenge(challenge))) = token.as_deref().map(Message::try_from)
        else {
            return Ok(reply);
        };
        let (domain, username) = self.user.split_once('\\').unwrap_or(("", &self.user));
        let login = ntlmclient::Credentials {
            username: username.into(),
            password: self.password.clone(),
            domain: domain.into(),
        };
        let target: Vec<_> =
            challenge.target_information.iter().flat_map(|entry| entry.to_bytes()).collect();
        let proof = ntlmclient::respond_challenge_ntlm_v2(
            challenge.challenge,
            &target,
            ntlmclient::get_ntlm_time(),
            &login,
        );
        reply.follow_with(&carrying(proof.to_message(&login, "", flags))?, asker.patience).await
    }
}
