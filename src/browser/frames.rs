//! The frames and workers of a page, and calls to the behaviours in each.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CreateIsolatedWorldParams, GetResourceTreeParams,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId};
use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cdp::{CdpError, Session};
use super::crowd::Crowd;
use super::tab::Tab;
use super::targets::{Role, Target};

/// Every step reports back within a second or so, so this much silence is a hang.
pub const HANG_TIME: Duration = Duration::from_secs(10);

/// Why a page cannot be worked on any further.
#[derive(Debug)]
pub enum Halt {
    /// Its renderer or browser died.
    Gone,
    /// It stopped answering.
    Hung,
    /// Another document has taken its place.
    Replaced,
}

/// A frame's isolated world, or a worker.
#[derive(Clone)]
pub struct World {
    pub session: Session,
    /// Changes with each new document.
    key: (String, String),
    /// A worker has only one world, which needs no naming.
    context: Option<ExecutionContextId>,
}

impl World {
    pub fn is_frame(&self) -> bool {
        self.context.is_some()
    }
}

/// A resource that a renderer has asked for. It is loaded once Resource Timing says so, which
/// is later than it gets a size here: in between, its body is still on its way to the page.
pub struct Expectation {
    pub url: String,
    /// Whether it has arrived and may never be announced, as nothing is that another site's style sheet loads.
    pub may_stay_silent: bool,
}

/// The worlds of the page that a tab is showing, the top frame's first.
pub struct Frames<'a> {
    pub tab: &'a Tab,
    crowd: &'a Crowd,
    pub worlds: Vec<World>,
    /// Every resource that the renderers have listed.
    pub resources: BTreeSet<String>,
    /// Those of the last survey that had not failed.
    pub expected: Vec<Expectation>,
    /// The sessions of frames and workers that stopped answering.
    hung: parking_lot::Mutex<HashSet<String>>,
    /// Whether one of our own steps failed.
    pub has_thrown: AtomicBool,
    was_refused: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tree {
    frame: Frame,
    #[serde(default)]
    child_frames: Vec<Tree>,
    resources: Vec<TreeResource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame {
    id: String,
    loader_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TreeResource {
    url: String,
    r#type: String,
    content_size: f64,
    failed: bool,
    canceled: bool,
}

impl<'a> Frames<'a> {
    pub fn new(tab: &'a Tab, crowd: &'a Crowd) -> Self {
        Self {
            tab,
            crowd,
            worlds: Vec::new(),
            resources: BTreeSet::new(),
            expected: Vec::new(),
            hung: Default::default(),
            has_thrown: false.into(),
            was_refused: false.into(),
        }
    }

    /// Whether any frame or worker stopped answering.
    pub fn has_hung_part(&self) -> bool {
        !self.hung.lock().is_empty()
    }

    /// The id of the top frame.
    pub fn top_id(&self) -> Option<&str> {
        self.worlds.first().map(|world| world.key.0.as_str())
    }

    /// Awaits an answer from `session`. Only trouble in the page's own process ends the visit.
    pub async fn hear<T>(
        &self,
        session: &Session,
        answer: impl Future<Output = Result<T, CdpError>>,
    ) -> Result<Option<T>, Halt> {
        let is_own = session.id == self.tab.session.id;
        if self.hung.lock().contains(&session.id) {
            return Ok(None);
        }
        match self.crowd.timeout(HANG_TIME, answer).await {
            Some(Ok(value)) => return Ok(Some(value)),
            Some(Err(CdpError::Gone)) if is_own => return Err(Halt::Gone),
            None if is_own => return Err(Halt::Hung),
            None => _ = self.hung.lock().insert(session.id.clone()),
            // Frames come and go at any moment.
            Some(Err(error)) => {
                tracing::debug!("a frame did not answer: {error}");
                self.was_refused.store(true, Ordering::Relaxed);
            }
        }
        Ok(None)
    }

    /// Finds the worlds and resources that there are now. Returns whether any world is new.
    ///
    /// The renderer's own list shows requests that neither the hooks nor the proxy
    /// know of yet, such as dynamic imports, at far less cost than the Network domain.
    pub async fn survey(&mut self) -> Result<bool, Halt> {
        let mut targets: Vec<_> =
            self.tab.targets.view.borrow().targets.values().cloned().collect();
        targets.retain(|target| target.role != Role::StartingWorker);
        targets.sort_by_key(|target| target.session.id != self.tab.session.id);
        let (mut worlds, mut resources) = (Vec::new(), Vec::new());
        for found in join_all(targets.iter().map(|target| self.survey_target(target))).await {
            let (more_worlds, more_resources) = found?;
            worlds.extend(more_worlds);
            resources.extend(more_resources);
        }
        let top = worlds.first().filter(|world| world.session.id == self.tab.session.id);
        match (top, self.worlds.first()) {
            (None, _) if !self.tab.is_alive() => return Err(Halt::Gone),
            (None, _) => return Err(Halt::Replaced),
            (Some(now), Some(before)) if now.key != before.key => return Err(Halt::Replaced),
            _ => {}
        }
        resources.retain(|resource| resource.url.starts_with("http"));
        self.expected =
            (resources.iter().filter(|resource| !resource.failed && !resource.canceled))
                .map(|resource| Expectation {
                    url: resource.url.clone(),
                    may_stay_silent: resource.content_size > 0.0 && resource.r#type != "Script",
                })
                .collect();
        self.resources.extend(resources.into_iter().map(|resource| resource.url));
        let has_new = worlds.iter().any(|world| self.known(&world.key).is_none());
        self.worlds = worlds;
        Ok(has_new)
    }

    fn known(&self, key: &(String, String)) -> Option<&World> {
        self.worlds.iter().find(|world| world.key == *key)
    }

    async fn survey_target(
        &self,
        target: &Target,
    ) -> Result<(Vec<World>, Vec<TreeResource>), Halt> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            frame_tree: Tree,
        }
        let session = &target.session;
        let (mut worlds, mut resources) = (Vec::new(), Vec::new());
        if target.role == Role::Worker {
            worlds.push(World {
                session: session.clone(),
                key: (session.id.clone(), String::new()),
                context: None,
            });
            return Ok((worlds, resources));
        }
        let answer = self
            .hear(session, session.call_as::<Answer, _>(GetResourceTreeParams::default()))
            .await?;
        let mut trees = Vec::from_iter(answer.map(|answer| answer.frame_tree));
        while let Some(tree) = trees.pop() {
            trees.extend(tree.child_frames.into_iter().rev());
            resources.extend(tree.resources);
            let key = (tree.frame.id, tree.frame.loader_id);
            if let Some(known) = self.known(&key) {
                worlds.push(known.clone());
                continue;
            }
            worlds.extend(self.enter(session, key).await?);
        }
        Ok((worlds, resources))
    }

    /// The world exists already, and asking for it by name gives its id.
    async fn enter(&self, session: &Session, key: (String, String)) -> Result<Option<World>, Halt> {
        let world_name = Some(self.channel().to_owned());
        let request = CreateIsolatedWorldParams {
            world_name,
            ..CreateIsolatedWorldParams::new(key.0.clone())
        };
        let created = self.hear(session, session.call(request)).await?;
        Ok(created.map(|created| World {
            session: session.clone(),
            key,
            context: Some(created.execution_context_id),
        }))
    }

    /// The name of this run's scripts.
    pub fn channel(&self) -> &str {
        &self.tab.kit.scripts.channel
    }

    /// The page's own world in the same frame as `world`.
    pub fn page_world(&self, world: &World) -> Option<World> {
        let id = *self.tab.targets.view.borrow().page_worlds.get(&world.key.0)?;
        Some(World { context: Some(ExecutionContextId::new(id)), ..world.clone() })
    }

    /// The value of `expression`, or what it threw. Nothing comes of a world that has gone.
    pub async fn evaluate<T: DeserializeOwned>(
        &self,
        world: &World,
        expression: String,
    ) -> Result<Result<Option<T>, String>, Halt> {
        let evaluation = world.session.call_as::<Value, _>(EvaluateParams {
            context_id: world.context,
            await_promise: Some(true),
            return_by_value: Some(true),
            ..EvaluateParams::new(expression)
        });
        let Some(mut answer) = self.hear(&world.session, evaluation).await? else {
            return Ok(Ok(None));
        };
        Ok(
            match answer.pointer("/exceptionDetails/exception/description").and_then(Value::as_str)
            {
                Some(exception) => Err(exception.to_owned()),
                None => Ok(serde_json::from_value(answer["result"]["value"].take()).ok()),
            },
        )
    }

    /// Runs one step, such as `act()`, in one world.
    pub async fn step<T: DeserializeOwned>(
        &self,
        world: &World,
        call: &str,
    ) -> Result<Option<T>, Halt> {
        let expression = format!("globalThis.{}?.{call}", self.channel());
        let mut answer = self.evaluate(world, expression.clone()).await?;
        // An XSLT style sheet or a `javascript:` URL swaps the document without a navigation, and the world with it.
        if self.was_refused.swap(false, Ordering::Relaxed)
            && matches!(answer, Ok(None))
            && world.is_frame()
            && let Some(world) = self.enter(&world.session, world.key.clone()).await?
        {
            answer = self.evaluate(&world, expression).await?;
        }
        Ok(answer.unwrap_or_else(|exception| {
            // Its arguments may be credentials.
            tracing::warn!(
                "the step {} threw {exception}",
                call.split('(').next().unwrap_or_default()
            );
            self.has_thrown.store(true, Ordering::Relaxed);
            None
        }))
    }

    /// Runs one step in every world at once.
    pub async fn step_everywhere<T: DeserializeOwned>(&self, call: &str) -> Result<Vec<T>, Halt> {
        let answers = join_all(self.worlds.iter().map(|world| self.step(world, call))).await;
        answers.into_iter().filter_map(Result::transpose).collect()
    }
}
