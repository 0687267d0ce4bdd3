//! Joins a file that its server will only send in pieces, since replay drops partial responses.

use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::credentials::Account;
use crate::model::{Failure, Problem, Request, ResponseHead};
use crate::net::{Client, Lanes, Reply};

/// A reply's body, continued by further requests if need be.
pub(super) struct Source<'a> {
    reply: Reply,
    rest: Option<Rest<'a>>,
    received: u64,
}

/// How to ask for what follows.
struct Rest<'a> {
    asker: Asker<'a>,
    request: Request,
    total: u64,
}

/// What sending a request takes.
#[derive(Clone, Copy)]
pub(super) struct Asker<'a> {
    pub client: &'a Client,
    pub lanes: &'a Lanes,
    pub patience: Duration,
    pub is_secret: bool,
    pub account: Option<&'a Account>,
}

impl Asker<'_> {
    pub async fn send(&self, request: &Request) -> Result<Reply, Problem> {
        match self.account {
            Some(account) => Box::pin(account.send(*self, request)).await,
            None => self.send_once(request).await,
        }
    }

    pub async fn send_once(&self, request: &Request) -> Result<Reply, Problem> {
        self.client.send(request, self.lanes, self.patience, self.is_secret).await
    }
}

/// Where a 206 starts, and the length of the whole.
fn extent(head: &ResponseHead) -> Option<(u64, u64)> {
    let value = head.headers.get("content-range").filter(|_| head.status == 206)?;
    let (range, total) = value.trim_start_matches("bytes").trim().split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()?))
}

impl<'a> Source<'a> {
    /// If `reply` is only the first piece, its head is rewritten to describe the whole.
    pub fn new(mut reply: Reply, request: &Request, asker: Asker<'a>) -> Self {
        let total = extent(&reply.head)
            .filter(|(start, _)| *start == 0 && request.method == Method::GET)
            .map(|(_, total)| total);
        let rest = total.map(|total| {
            let head = &mut reply.head;
            (head.status, head.reason) = (200, "OK".into());
            ["content-range", "content-length"]
                .iter()
                .for_each(|name| head.headers.rename(name, "x-orig-"));
            head.headers.push("Content-Length", total.to_string());
            Rest { asker, request: request.clone(), total }
        });
        Self { reply, rest, received: 0 }
    }

    /// The first reply, until the body has been read.
    pub fn reply(&mut self) -> &mut Reply {
        &mut self.reply
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        let mut has_just_asked = false;
        loop {
            if let Some(chunk) = self.reply.chunk().await? {
                self.received += chunk.len() as u64;
                return Ok(Some(chunk));
            }
            let Some(rest) = self.rest.as_mut().filter(|rest| self.received < rest.total) else {
                return Ok(None);
            };
            rest.request.headers.set("range", format!("bytes={}-", self.received));
            let next = rest.asker.send(&rest.request).await?;
            let is_same_file = next.head.headers.get("etag") == self.reply.head.headers.get("etag");
            if std::mem::replace(&mut has_just_asked, true)
                || !is_same_file
                || extent(&next.head) != Some((self.received, rest.total))
            {
                return Err(Problem::new(Failure::Cut, "the server did not send the next piece"));
            }
            self.reply = next;
        }
    }
}
