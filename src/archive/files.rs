//! WARC files on disk. One that is being written ends in `.open`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;

use super::Spool;

const OPEN_SUFFIX: &str = ".open";

fn open_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{OPEN_SUFFIX}"))
}

/// The WARC file that records are being added to.
#[derive(Debug)]
pub struct OpenWarc {
    /// Its name once it is finished.
    pub name: String,
    /// How many bytes have been written.
    pub len: u64,
    /// The handle, for syncing.
    pub file: File,
}

impl OpenWarc {
    /// Starts the file `name` with its compressed warcinfo record.
    pub fn create(folder: &Path, name: String, warcinfo: &[u8]) -> io::Result<Self> {
        let mut file = File::create_new(open_path(folder, &name))?;
        file.write_all(warcinfo)?;
        File::open(folder)?.sync_all()?;
        Ok(Self { name, len: warcinfo.len() as u64, file })
    }

    /// Adds gzip members, and returns the offset of the first.
    pub fn append(&mut self, members: &Spool) -> io::Result<u64> {
        let offset = self.len;
        members.for_each_block(|block| self.file.write_all(block))?;
        self.len += members.len();
        Ok(offset)
    }
}

/// Cuts the file `name` back to its `safe_len` and gives it its final name,
/// unless that was done before. Fails if less than that is left.
pub fn finish_warc(folder: &Path, name: &str, safe_len: u64) -> io::Result<()> {
    let (open, finished) = (open_path(folder, name), folder.join(name));
    let path = if open.exists() { &open } else { &finished };
    let name_file =
        |why: &dyn std::fmt::Display| io::Error::other(format!("{}: {why}", path.display()));
    let found = path.metadata().map_err(|error| name_file(&error))?.len();
    if found < safe_len {
        return Err(name_file(&format_args!("has {found} bytes, but {safe_len} were written")));
    }
    if path == &open {
        let file = File::options().write(true).open(&open)?;
        file.set_len(safe_len)?;
        file.sync_all()?;
        fs::rename(&open, finished)?;
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// Deletes the files that are still open once the known ones are finished: nothing refers to them.
pub fn remove_unfinished_warcs(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.to_string_lossy().ends_with(&format!(".warc.gz{OPEN_SUFFIX}")) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// Reads the `length` bytes of payload from the response record at `offset` in the file `name`.
pub fn read_payload(
    folder: &Path,
    name: &str,
    offset: u64,
    length: u64,
) -> io::Result<impl Read + use<>> {
    // In this order, a rename between the two attempts does no harm.
    let mut file =
        File::open(open_path(folder, name)).or_else(|_| File::open(folder.join(name)))?;
    file.seek(SeekFrom::Start(offset))?;
    let mut record = BufReader::new(GzDecoder::new(BufReader::with_capacity(32 << 10, file)));
    let (mut line, mut heads_left) = (Vec::new(), 2);
    while heads_left > 0 {
        line.clear();
        if record.read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::other(format!("{name}: the record at {offset} has no payload")));
        }
        heads_left -= u8::from(line == b"\r\n");
    }
    Ok(record.take(length))
}
