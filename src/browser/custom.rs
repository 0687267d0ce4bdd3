//! The user's own behaviours.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use chromiumoxide_cdp::cdp::js_protocol::runtime::TerminateExecutionParams;
use regex::Regex;
use serde::Deserialize;
use tokio::time::timeout;

use super::frames::{Halt, World};
use super::settle::Settler;

const RUNNER: &str = concat!(
    include_str!("../../behaviors/custom/library.js"),
    include_str!("../../behaviors/custom/run.js")
);

/// One file, with one class in it.
#[derive(Debug)]
pub struct CustomBehavior {
    path: PathBuf,
    /// An expression that starts it, and gives the function that reports on it.
    start: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    links: Vec<String>,
    logs: Vec<String>,
    failure: Option<String>,
    is_done: bool,
}

/// Reads the given files, and the `.js` files in the given folders.
pub fn load_behaviors(paths: &[PathBuf]) -> anyhow::Result<Vec<CustomBehavior>> {
    let mut files = Vec::new();
    for path in paths {
        let Ok(entries) = fs::read_dir(path) else {
            files.push(path.clone());
            continue;
        };
        let mut inside: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        inside.retain(|file| {
            file.extension().is_some_and(|ending| ending == "js" || ending == "json")
        });
        ensure!(!inside.is_empty(), "{}: there is no .js file in this folder", path.display());
        inside.sort();
        files.extend(inside);
    }
    files
        .iter()
        .map(|path| CustomBehavior::load(path).with_context(|| path.display().to_string()))
        .collect()
}

impl CustomBehavior {
    fn load(path: &Path) -> anyhow::Result<Self> {
        ensure!(
            path.extension().is_none_or(|ending| ending != "json"),
            "recorded user flows cannot be run; write a class"
        );
        let source = encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned();
        let declaration =
            Regex::new(r"(?m)^[ \t]*(?:export\s+(?:default\s+)?)?(class\s+([\w$]+))")?;
        let class = declaration
            .captures_iter(&source)
            .last()
            .context("expected a class with a `run` method")?[2]
            .to_owned();
        let source = declaration.replace_all(&source, "$1");
        // The user's code stands outside the runner's scope, so that no name of ours shadows a page's.
        let start = format!(
            "((load) => {{ {RUNNER}\nreturn startBehavior(load); }})(() => {{ {source}\n;return {class}; }})"
        );
        Ok(Self { path: path.to_owned(), start })
    }

    /// Runs it in one frame for up to `limit`, adding to `links`. Returns whether it ended well.
    pub(super) async fn run(
        &self,
        settler: &mut Settler<'_>,
        world: &World,
        limit: Duration,
        links: &mut Vec<String>,
    ) -> Result<bool, Halt> {
        let Some(page) = settler.frames.page_world(world) else { return Ok(true) };
        let handle = format!("self[Symbol.for('{}')]", settler.frames.channel());
        let file = self.path.display().to_string();
        let running = async {
            if let Err(exception) = settler
                .frames
                .evaluate::<()>(&page, format!("void ({handle} = {})", self.start))
                .await?
            {
                return Ok(Some(exception));
            }
            loop {
                let report =
                    settler.frames.evaluate::<Report>(&page, format!("{handle}(false)")).await?;
                let Ok(Some(report)) = report else { return Ok(report.err()) };
                report.logs.iter().for_each(|line| tracing::info!(file, line, "behavior"));
                links.extend(report.links);
                if report.is_done {
                    return Ok(report.failure);
                }
                settler.quiet().await?;
            }
        };
        let failure = match timeout(limit, running).await {
            Ok(Ok(None)) => {
                settler.frames.step::<()>(world, "stir()").await?;
                return settler.quiet().await.map(|()| true);
            }
            Ok(Ok(Some(failure))) => failure,
            Ok(Err(Halt::Hung)) | Err(_) => {
                // Only a script that is really stuck is cut off, since the page's own could be the one running.
                let stopping = settler.frames.evaluate::<Report>(&page, format!("{handle}(true)"));
                if !matches!(timeout(Duration::from_secs(2), stopping).await, Ok(Ok(_))) {
                    page.session.send(TerminateExecutionParams::default());
                }
                "it did not end in time".to_owned()
            }
            Ok(Err(halt)) => return Err(halt),
        };
        tracing::warn!(
            "the behaviour {file} failed: {}",
            failure.lines().next().unwrap_or_default()
        );
        Ok(false)
    }
}
