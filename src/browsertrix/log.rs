//! The log in Browsertrix Crawler's form, on standard output and in the collection.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::given::Given;
use super::{Names, timestamp};
use crate::job::Progress;

/// One run's log.
pub struct Log {
    file: Mutex<File>,
    levels: Vec<String>,
    contexts: Vec<String>,
    hidden_contexts: Vec<String>,
    stats_file: Option<PathBuf>,
}

impl Log {
    pub(super) fn create(given: &Given, names: &Names) -> std::io::Result<Self> {
        let [levels, contexts, mut hidden_contexts] = ["logLevel", "context", "logExcludeContext"]
            .map(|name| given.words(name).unwrap_or_default());
        hidden_contexts.extend(
            given
                .words("logging")
                .filter(|kinds| !kinds.contains(&"stats".into()))
                .map(|_| "crawlStatus".into()),
        );
        fs::create_dir_all(names.folder.join("logs"))?;
        let file = File::create(names.folder.join(format!("logs/{}.log", timestamp())))?.into();
        Ok(Self {
            file,
            levels,
            contexts,
            hidden_contexts,
            stats_file: given.text("statsFilename").map(|name| names.cwd.join(name)),
        })
    }

    /// Writes one line, unless the options hide its level or context.
    pub fn write(&self, level: &str, context: &str, message: &str, details: Value) {
        let admits =
            |chosen: &[String], word| chosen.is_empty() || chosen.iter().any(|one| one == word);
        if admits(&self.levels, level)
            && admits(&self.contexts, context)
            && !self.hidden_contexts.iter().any(|hidden| hidden == context)
        {
            let line = line(level, context, message, details);
            let _ = self.file.lock().write_all(line.as_bytes());
            let _ = std::io::stdout().write_all(line.as_bytes());
        }
    }

    /// Takes an event of copal's own log.
    pub fn relay(&self, event: &[u8]) {
        let Ok(Value::Object(mut fields)) = serde_json::from_slice(event) else { return };
        let [level, message, target, _] = ["level", "message", "target", "timestamp"]
            .map(|key| fields.shift_remove(key).unwrap_or_default());
        let (level, message) = (
            level.as_str().unwrap_or_default().to_lowercase(),
            message.as_str().unwrap_or_default(),
        );
        match (message, fields.get("url")) {
            ("captured", Some(url)) => self.write(
                "info",
                "pageStatus",
                "Page Finished",
                json!({ "page": url, "status": fields["status"], "gaps": fields["gaps"] }),
            ),
            (_, Some(url)) if message.starts_with("failed: ") => self.write(
                "error",
                "pageStatus",
                "Page Load Failed",
                json!({ "page": url, "msg": message }),
            ),
            _ if level != "info" || target == crate::NOTICE => {
                self.write(&level, "general", message, fields.into())
            }
            _ => {}
        }
    }

    pub(super) fn statistics(&self, progress: &Progress, page_limit: Option<u64>) {
        let (counts, most) = (progress.counts, page_limit.unwrap_or(u64::MAX));
        let total = counts.captured + counts.failed + counts.queued;
        let stats = json!({
            "crawled": counts.captured,
            "total": total.min(most.saturating_add(counts.failed)),
            "pending": progress.visits,
            "failed": counts.failed,
            "limit": { "max": page_limit.unwrap_or(0), "hit": counts.captured + counts.queued > most },
            "pendingPages": [],
        });
        if let Some(Err(error)) =
            self.stats_file.as_ref().map(|path| fs::write(path, format!("{stats:#}")))
        {
            self.write(
                "warn",
                "general",
                &format!("the statistics cannot be written: {error}"),
                json!({}),
            );
        }
        self.write("info", "crawlStatus", "Crawl statistics", stats);
    }
}

/// One line of such a log.
pub fn line(level: &str, context: &str, message: &str, details: Value) -> String {
    let timestamp = format!("{:.3}", Timestamp::now());
    format!(
        "{}\n",
        json!({ "timestamp": timestamp, "logLevel": level, "context": context, "message": message, "details": details })
    )
}
