//! Bytes of any length in flat memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use sha2::{Digest, Sha256};

const MEMORY_BYTES: usize = 1 << 20;
const BLOCK_BYTES: u64 = 256 << 10;

/// An append-only buffer that moves to a nameless file once it is large, so
/// nothing is left behind after a kill. It can be read while it grows.
#[derive(Debug)]
pub struct Spool {
    folder: Arc<Path>,
    storage: RwLock<Storage>,
}

#[derive(Debug)]
enum Storage {
    Memory(Vec<u8>),
    Disk { file: File, len: u64 },
}

impl Spool {
    /// An empty spool that overflows into `folder`.
    pub fn new(folder: Arc<Path>) -> Self {
        Self { folder, storage: RwLock::new(Storage::Memory(Vec::new())) }
    }

    /// An empty spool that overflows to the same place as this one.
    pub fn sibling(&self) -> Self {
        Self::new(self.folder.clone())
    }

    /// How many bytes it holds.
    pub fn len(&self) -> u64 {
        match &*self.storage.read() {
            Storage::Memory(bytes) => bytes.len() as u64,
            Storage::Disk { len, .. } => *len,
        }
    }

    /// Adds bytes at the end.
    pub fn append(&self, more: &[u8]) -> io::Result<()> {
        let mut storage = self.storage.write();
        match &mut *storage {
            Storage::Memory(bytes) if bytes.len() + more.len() <= MEMORY_BYTES => {
                bytes.extend(more)
            }
            Storage::Memory(bytes) => {
                let mut file = tempfile::tempfile_in(&self.folder)?;
                file.write_all(bytes)?;
                file.write_all(more)?;
                *storage = Storage::Disk { file, len: (bytes.len() + more.len()) as u64 };
            }
            Storage::Disk { file, len } => {
                file.write_all(more)?;
                *len += more.len() as u64;
            }
        }
        Ok(())
    }

    /// The next block from `offset`, going no further than `end`. Empty when there is none yet.
    pub fn block(&self, offset: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut block =
            vec![0; end.min(self.len()).saturating_sub(offset).min(BLOCK_BYTES) as usize];
        self.read_exact_at(&mut block, offset)?;
        Ok(block)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &*self.storage.read() {
            Storage::Memory(bytes) => {
                bytes.get(offset as usize..).unwrap_or_default().read_exact(buffer)
            }
            Storage::Disk { file, .. } => file.read_exact_at(buffer, offset),
        }
    }

    /// Hands every byte to `each`, in large blocks.
    pub fn for_each_block(&self, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if let Storage::Memory(bytes) = &*self.storage.read() {
            return each(bytes);
        }
        let mut offsets = (0..self.len()).step_by(BLOCK_BYTES as usize);
        offsets.try_for_each(|offset| each(&self.block(offset, u64::MAX)?))
    }

    /// The labelled digest of `prefix` followed by these bytes.
    pub fn digest(&self, prefix: &[u8]) -> io::Result<String> {
        let mut hasher = Sha256::new_with_prefix(prefix);
        self.for_each_block(|block| {
            hasher.update(block);
            Ok(())
        })?;
        Ok(super::labelled(hasher))
    }

    /// Reads from the start.
    pub fn reader(&self) -> impl Read {
        Reader { spool: self, offset: 0 }
    }

    /// The same, for a reader that must outlive its caller.
    pub fn into_reader(self: Arc<Self>) -> impl Read {
        Reader { spool: self, offset: 0 }
    }
}

impl Write for &Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Reader<S> {
    spool: S,
    offset: u64,
}

impl<S: std::ops::Deref<Target = Spool>> Read for Reader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.spool.len() - self.offset).min(buffer.len() as u64);
        self.spool.read_exact_at(&mut buffer[..count as usize], self.offset)?;
        self.offset += count;
        Ok(count as usize)
    }
}
