//! Hosts lists, from files or downloaded once and cached.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};
use url::Url;

use crate::capture::Blocking;
use crate::model::{Headers, Reach, Request};
use crate::net::{Client, Lanes};
use crate::settings::Settings;

const AD_LIST: &str = "https://raw.githubusercontent.com/StevenBlack/hosts/master/hosts";

/// Where the Docker image has that list.
const INSTALLED_AD_LIST: &str = "/usr/share/copal/hosts";

const MAX_LIST_BYTES: usize = 200_000_000;
const PATIENCE: Duration = Duration::from_secs(60);

/// The crawl's block rules, with their lists loaded.
pub(super) async fn load(settings: &Settings) -> anyhow::Result<Blocking> {
    let ad_list = if Path::new(INSTALLED_AD_LIST).exists() { INSTALLED_AD_LIST } else { AD_LIST };
    let mut blocking = Blocking::new(settings);
    for source in settings
        .block_list
        .iter()
        .map(PathBuf::as_path)
        .chain(settings.block_ads.then_some(Path::new(ad_list)))
    {
        let read = async {
            let list = match source.to_string_lossy().parse() {
                Ok(url) => download_once(&url, settings).await?,
                Err(_) => fs::read(source)?,
            };
            ensure!(
                blocking.add_hosts(&encoding_rs::UTF_8.decode(&list).0) > 0,
                "it names no host"
            );
            Ok(())
        };
        read.await.with_context(|| format!("cannot use the block list {}", source.display()))?;
    }
    Ok(blocking)
}

async fn download_once(url: &Url, settings: &Settings) -> anyhow::Result<Vec<u8>> {
    let home = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = home.context("there is no home folder to keep it in")?.join("copal");
    let cached = folder.join(format!("hosts-{}", hex::encode(&Sha256::digest(url.as_str())[..8])));
    if let Ok(list) = fs::read(&cached) {
        return Ok(list);
    }
    let request = Request {
        method: http::Method::GET,
        url: url.clone(),
        headers: Headers::default(),
        body: Default::default(),
        reach: Reach::Local,
    };
    let mut reply =
        Client::new(settings).send(&request, &Lanes::default(), PATIENCE, false).await?;
    if let Some(error) =
        reply.peer.tls.as_ref().and_then(|session| session.certificate_error.as_ref())
    {
        bail!("its certificate is not trusted: {error}");
    }
    ensure!(reply.head.status == 200, "status {}", reply.head.status);
    let mut list = Vec::new();
    while let Some(chunk) = tokio::time::timeout(PATIENCE, reply.chunk()).await?? {
        list.extend(chunk);
        ensure!(list.len() <= MAX_LIST_BYTES, "it is larger than 200 MB");
    }
    fs::create_dir_all(&folder)?;
    let draft = tempfile::NamedTempFile::new_in(&folder)?;
    fs::write(&draft, &list)?;
    draft.persist(cached)?;
    Ok(list)
}
