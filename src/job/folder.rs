//! The crawl folder, and who may write to it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use jiff::Timestamp;

use super::naming::SeedSurvey;
use super::{JobError, Summary, refusal};
use crate::settings::{Layer, Settings};
use crate::store::Store;

pub(super) const SETTINGS: &str = "settings.yaml";
pub(super) const SUMMARY: &str = "summary.json";
/// Starts the comment that ends the settings, by which a changed seed file is noticed.
const SEED_MARK: &str = "# digest of the seeds: ";
const DATABASE: &str = "crawl.db";
const LOG: &str = "crawl.log";
const ARCHIVE: &str = "archive";

/// A crawl folder that this process alone is using.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// The lock on the log is the lock on the folder. The kernel lifts it if we are killed.
    log: File,
}

/// How the crawl in `path` ended, if it is finished.
pub(super) fn final_summary(path: &Path) -> Option<Summary> {
    let summary: Summary = serde_json::from_slice(&fs::read(path.join(SUMMARY)).ok()?).ok()?;
    (!summary.end_reason.is_resumable()).then(|| Summary { folder: path.to_owned(), ..summary })
}

impl Folder {
    /// Takes the folder that `settings` name. If it is taken, and the name has placeholders, takes `NAME-2` and so on.
    pub(super) fn claim(settings: &Settings, seeds: &SeedSurvey) -> Result<Self, JobError> {
        let (pattern, now) = (settings.output.to_string_lossy(), Timestamp::now());
        let filled = pattern
            .replace("{date}", &now.strftime("%F").to_string())
            .replace("{time}", &now.strftime("%H%M%S").to_string())
            .replace("{name}", &seeds.slug);
        let mut path = PathBuf::from(&filled);
        for number in 2.. {
            match Self::try_claim(&path, settings, &seeds.digest) {
                Err(JobError::Refused(_)) if filled != pattern => {
                    path = format!("{}-{number}", filled.trim_end_matches('/')).into();
                }
                claimed => return claimed,
            }
        }
        unreachable!("the numbers do not run out")
    }

    fn try_claim(path: &Path, settings: &Settings, seed_digest: &str) -> Result<Self, JobError> {
        let refuse = |why: &str| {
            Err(refusal(format!("{} {why}. Choose another `--output`.", path.display())))
        };
        // Our log comes first, so without one, files with our names are someone else's.
        let is_foreign = |name| path.join(name).exists() && !path.join(LOG).exists();
        if final_summary(path).is_some() {
            return refuse("holds a finished crawl");
        } else if path.is_file() {
            return refuse("is a file");
        } else if !path.join(DATABASE).exists() && [SETTINGS, SUMMARY].into_iter().any(is_foreign) {
            return refuse("holds files that a crawl would overwrite");
        }
        let folder = Self::lock(path)?;
        let seed_mark = format!("{SEED_MARK}{seed_digest}");
        if let Ok(text) = fs::read_to_string(path.join(SETTINGS)) {
            let earlier = Settings::from_layers([Layer::from_file(&path.join(SETTINGS))])?;
            let has_other_list = text.contains(SEED_MARK) && !text.contains(&seed_mark);
            if let Some(key) =
                settings.first_difference(&earlier).or(has_other_list.then(|| "seed_file".into()))
            {
                return refuse(&format!(
                    "holds an unfinished crawl with another `{key}`, which `copal resume` continues"
                ));
            }
        }
        folder.write(SETTINGS, format!("{}{seed_mark}\n", settings.to_yaml()).as_bytes())?;
        Ok(folder)
    }

    /// Rewrites the settings of a crawl that goes on with the same seeds.
    pub(super) fn update_settings(&self, settings: &Settings) -> anyhow::Result<()> {
        let earlier = fs::read_to_string(self.path.join(SETTINGS))?;
        let seed_mark = earlier.find(SEED_MARK).map_or("", |at| &earlier[at..]);
        self.write(SETTINGS, (settings.to_yaml() + seed_mark).as_bytes())
    }

    /// Takes a folder that holds a crawl.
    pub(super) fn reopen(path: &Path) -> Result<Self, JobError> {
        if !path.join(SETTINGS).is_file() {
            return Err(refusal(format!(
                "{} is not a crawl folder: it has no {SETTINGS}",
                path.display()
            )));
        }
        Self::lock(path)
    }

    fn lock(path: &Path) -> Result<Self, JobError> {
        let unwritable = || format!("cannot write to {}", path.display());
        fs::create_dir_all(path.join(ARCHIVE)).with_context(unwritable)?;
        let log = File::options()
            .create(true)
            .append(true)
            .open(path.join(LOG))
            .with_context(unwritable)?;
        match log.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), log }),
            Err(TryLockError::WouldBlock) => {
                Err(refusal(format!("a crawl is running in {}", path.display())))
            }
            Err(TryLockError::Error(error)) => {
                Err(anyhow::Error::from(error).context(unwritable()).into())
            }
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A handle that appends to its log.
    pub fn log(&self) -> io::Result<File> {
        self.log.try_clone()
    }

    pub(super) fn archive(&self) -> PathBuf {
        self.path.join(ARCHIVE)
    }

    pub(super) fn open_store(&self) -> anyhow::Result<Store> {
        let path = self.path.join(DATABASE);
        Store::open(&path).with_context(|| format!("cannot open {}", path.display()))
    }

    /// A summary describes a crawl at rest, so it goes when the crawl goes on.
    pub(super) fn remove_summary(&self) -> io::Result<()> {
        let path = self.path.join(SUMMARY);
        if path.exists() { fs::remove_file(path) } else { Ok(()) }
    }

    pub(super) fn write(&self, name: &str, content: &[u8]) -> anyhow::Result<()> {
        self.replace(name, |mut file| Ok(file.write_all(content).map(|()| file)?))
    }

    /// Writes the file `name` so that it is always either the old one or the whole new one.
    pub(super) fn replace(
        &self,
        name: &str,
        fill: impl FnOnce(File) -> anyhow::Result<File>,
    ) -> anyhow::Result<()> {
        let (path, draft) = (self.path.join(name), self.path.join(format!("{name}.open")));
        let write = || {
            fill(File::create(&draft)?)?.sync_all()?;
            fs::rename(&draft, &path)?;
            anyhow::Ok(File::open(&self.path)?.sync_all()?)
        };
        write()
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .with_context(|| path.display().to_string())
    }
}
