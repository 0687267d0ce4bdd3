//! The in-page scripts of `behaviors/`, joined into one bundle for each world.

macro_rules! files {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../behaviors/", $name, ".js")), "\n"),+)
    };
}

const HOOKS: &str = files!(
    "bridge",
    "hooks/wrap",
    "hooks/work",
    "hooks/workers",
    "hooks/clock",
    "hooks/shadow-roots"
);
const AGENT: &str = files!("bridge", "agent", "loads", "settle");
const BEHAVIORS: &str = files!("dom", "links", "stay", "autoscroll", "describe");

/// The bundles of one run.
#[derive(Debug)]
pub struct Scripts {
    /// Names the isolated world, the events between worlds, and the object that holds the steps.
    pub channel: String,
    /// For the page's own world.
    pub hooks: String,
    /// For the isolated world.
    pub behaviors: String,
    /// For a worker's only world.
    pub worker: String,
}

impl Scripts {
    pub fn new() -> Self {
        let channel = format!("c{}", uuid::Uuid::new_v4().simple());
        let bundle = |parts: &[&str]| {
            format!("((CHANNEL) => {{ 'use strict';\n{}}})('{channel}');", parts.concat())
        };
        let hooks = bundle(&[HOOKS]);
        Self {
            behaviors: bundle(&[AGENT, BEHAVIORS]),
            worker: bundle(&[AGENT]) + &hooks,
            hooks,
            channel,
        }
    }
}
