//! Embedded players whose media the page did not give away, and yt-dlp, which may know how to get it.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use url::Url;

use crate::capture::{Proxy, ProxyKey, Recorder, Traffic};
use crate::model::Reach;

const MAX_TIME: Duration = Duration::from_secs(3600);

/// Replay plays up to 720 lines.
const FORMAT: &str = "best[height<=?720]/bestvideo[height<=?720],bestaudio/best";

/// Has yt-dlp download the player's media through a proxy, which records it. The download itself is thrown away.
pub(super) async fn fetch_with_ytdlp(
    ytdlp: &Path,
    player: &Url,
    recorder: &Arc<Recorder>,
    traffic: &Arc<Traffic>,
    reach: Reach,
) -> anyhow::Result<()> {
    let key = Arc::new(ProxyKey::generate()?);
    let proxy = Proxy::start(recorder.clone(), key.clone()).await?;
    proxy.attach(traffic.clone(), reach, None);
    let scratch = crate::browser::Scratch::create()?;
    // In the environment, other users cannot read the password.
    let address = format!("http://{}:{}@127.0.0.1:{}", ProxyKey::USER, key.password, proxy.port);
    let mut command = Command::new(ytdlp);
    command
        .args([
            "--ignore-config",
            "--no-cache-dir",
            "--no-playlist",
            "--no-check-certificates",
            "--quiet",
        ])
        .args(["--downloader", "native", "--fixup", "never", "--format", FORMAT])
        .args(["--output", "%(format_id).40B.media", "--", player.as_str()])
        .current_dir(scratch.path())
        .envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, &address)))
        .env("no_proxy", "")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(MAX_TIME, command.output()).await??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "{}", complaint.lines().last().unwrap_or("it failed"));
    Ok(())
}
