//! A thin session layer for chromiumoxide's command types, over Chromium's DevTools pipe.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use chromiumoxide_types::Command;
use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};

/// Why a command has no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CdpError {
    /// Its target crashed or closed, or the browser died.
    #[error("the tab or its browser is gone")]
    Gone,
    /// Chromium refused it, or its answer was not understood.
    #[error("{0}")]
    Refused(String),
}

/// An event, left undecoded until someone wants it.
#[derive(Debug)]
pub struct Event {
    /// The session that it came from.
    pub session: String,
    /// Its name, such as `Page.frameDetached`.
    pub method: String,
    params: Box<RawValue>,
}

impl Event {
    /// Its parameters. A failure is logged, since it means that the protocol has moved.
    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        let decoded = decode(&self.params);
        decoded
            .inspect_err(|error| tracing::warn!("cannot read Chromium's {}: {error}", self.method))
            .ok()
    }
}

type Answer = Result<Box<RawValue>, CdpError>;

#[derive(Default)]
struct Routes {
    last_id: u64,
    calls: HashMap<u64, (String, oneshot::Sender<Answer>)>,
    /// The living sessions. The browser's own has the empty id.
    sessions: HashMap<String, Option<mpsc::UnboundedSender<Event>>>,
}

/// The browser, or one of its targets.
#[derive(Clone)]
pub struct Session {
    /// Empty for the browser itself.
    pub id: String,
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    routes: Arc<Mutex<Routes>>,
}

impl Session {
    /// The browser's own session on a fresh pipe.
    pub fn connect(mut output: pipe::Sender, input: pipe::Receiver) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let routes = Arc::new(Mutex::new(Routes::default()));
        routes.lock().sessions.insert(String::new(), None);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while queue.recv_many(&mut batch, 64).await > 0
                && output.write_all(&batch.concat()).await.is_ok()
            {
                batch.clear();
            }
        });
        let shared = routes.clone();
        tokio::spawn(async move {
            let mut messages = BufReader::with_capacity(64 << 10, input).split(0);
            while let Ok(Some(message)) = messages.next_segment().await {
                match serde_json::from_str(&String::from_utf8_lossy(&message)) {
                    Ok(envelope) => shared.lock().deliver(envelope),
                    Err(error) => tracing::warn!("cannot read a message from Chromium: {error}"),
                }
            }
            *shared.lock() = Routes::default();
        });
        Self { id: String::new(), outgoing, routes }
    }

    /// The session `id`, whose events go to `listener` from now on.
    pub fn child(&self, id: String, listener: mpsc::UnboundedSender<Event>) -> Self {
        if let Some(route) = self.routes.lock().sessions.get_mut(&id) {
            *route = Some(listener);
        }
        Self { id, ..self.clone() }
    }

    /// Whether commands can still reach it.
    pub fn is_alive(&self) -> bool {
        self.routes.lock().sessions.contains_key(&self.id)
    }

    /// Sends a command at once, so that several can be under way before the first is awaited.
    pub fn call<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Response, CdpError>> + use<C> {
        self.call_as(command)
    }

    /// Sends a command whose result does not matter.
    pub fn send(&self, command: impl Command) {
        drop(self.call_as::<IgnoredAny, _>(command));
    }

    /// Like [`Self::call`], with a result type of our own where chromiumoxide's is too strict.
    pub fn call_as<T: DeserializeOwned, C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<T, CdpError>> + use<T, C> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Call<'a, C> {
            id: u64,
            method: &'a str,
            params: &'a C,
            #[serde(skip_serializing_if = "str::is_empty")]
            session_id: &'a str,
        }
        let (answer, answered) = oneshot::channel();
        let mut routes = self.routes.lock();
        if routes.sessions.contains_key(&self.id) {
            routes.last_id += 1;
            let id = routes.last_id;
            let call =
                Call { id, method: &command.identifier(), params: &command, session_id: &self.id };
            let mut message = serde_json::to_vec(&call).expect("commands are plain data");
            message.push(0);
            routes.calls.insert(id, (self.id.clone(), answer));
            let _ = self.outgoing.send(message);
        }
        async move {
            let result = answered.await.or(Err(CdpError::Gone))??;
            decode(&result).map_err(|error| CdpError::Refused(error.to_string()))
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    #[serde(default)]
    session_id: String,
}

impl Routes {
    fn deliver(&mut self, envelope: Envelope) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct About {
            session_id: String,
        }
        if let Some((_, answer)) = envelope.id.and_then(|id| self.calls.remove(&id)) {
            let refusal = || CdpError::Refused(envelope.error.unwrap_or_default().to_string());
            let _ = answer.send(envelope.result.ok_or_else(refusal));
            return;
        }
        let Some(method) = envelope.method else { return };
        let event = Event {
            session: envelope.session_id,
            method,
            params: envelope.params.unwrap_or_default(),
        };
        let listener = self.sessions.get(&event.session).cloned().flatten();
        let subject = || event.decode().map(|About { session_id }| session_id);
        let ended = match event.method.as_str() {
            "Target.attachedToTarget" => {
                self.sessions.extend(subject().map(|id| (id, None)));
                None
            }
            "Target.detachedFromTarget" => subject(),
            "Inspector.targetCrashed" => Some(event.session.clone()),
            _ => None,
        };
        if let Some(ended) = ended {
            self.sessions.remove(&ended);
            self.calls.retain(|_, (session, _)| *session != ended);
        }
        if let Some(listener) = listener {
            let _ = listener.send(event);
        }
    }
}

/// Pages can hold halves of surrogate pairs, which Chromium passes on and JSON parsers refuse.
fn decode<T: DeserializeOwned>(json: &RawValue) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("a valid pattern")
    });
    serde_json::from_str(json.get()).or_else(|_| {
        let repair = |found: &Captures| match found.get(1) {
            Some(_) => Cow::from("\u{fffd}"),
            None => Cow::from(found[0].to_owned()),
        };
        serde_json::from_str(&ESCAPE.replace_all(json.get(), repair))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let envelope: Envelope =
            serde_json::from_str(r#"{"id":1,"result":"\ud83d \ud83d\ude00 \\ud83d"}"#).unwrap();
        assert_eq!(decode::<String>(&envelope.result.unwrap()).unwrap(), "\u{fffd} 😀 \\ud83d");
    }
}
