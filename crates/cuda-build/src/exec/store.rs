//! The cache on disk. Whatever goes wrong in it costs time and nothing else.
//!
//! Each entry is written whole or not at all and carries a checksum, so builds can
//! share the folder. Its locks only spare them equal work.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use super::Cancel;
use super::turn::Turn;
use crate::base::digest::{Digest, Key};
use crate::base::env;
use crate::base::error::{Cannot, Result, bail};
use crate::base::sorted::sort_by;

/// All that we ever write to or delete from the user's folder is under this name.
const SUBFOLDER: &str = "entries-v1";
/// The extension of an entry that is being written, and of the lock on one that is being made.
const PARTIAL: &str = "partial";
const DEFAULT_CAP: u64 = 5 << 30;

pub(crate) struct Entry {
    /// A tool's messages, or the record of a whole product.
    pub note: String,
    /// Contents, with their hashes.
    pub files: Vec<(Vec<u8>, Digest)>,
}

impl Entry {
    pub fn new(note: String, files: Vec<Vec<u8>>) -> Self {
        let hashed = |bytes: Vec<u8>| {
            let digest = blake3::hash(&bytes);
            (bytes, digest)
        };
        Self { note, files: files.into_iter().map(hashed).collect() }
    }

    fn checksum(&self, key: &Digest) -> Digest {
        let digests = self.files.iter().map(|(_, digest)| digest.as_bytes());
        Key::new("entry").add(key.as_bytes()).add(&self.note).add_all(digests).finish()
    }

    /// The checksum comes first, then the note and each file after its length.
    fn write(&self, key: &Digest, mut file: &File) -> io::Result<()> {
        file.write_all(self.checksum(key).as_bytes())?;
        let contents = self.files.iter().map(|(bytes, _)| &bytes[..]);
        for part in [self.note.as_bytes()].into_iter().chain(contents) {
            file.write_all(&(part.len() as u64).to_le_bytes())?;
            file.write_all(part)?;
        }
        Ok(())
    }

    fn read(key: &Digest, bytes: &[u8]) -> Option<Self> {
        let (checksum, mut rest) = bytes.split_first_chunk::<32>()?;
        let mut next = || {
            let (len, after) = rest.split_first_chunk::<8>()?;
            let (part, after) =
                after.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
            rest = after;
            Some(part.to_vec())
        };
        let entry = Self::new(String::from_utf8(next()?).ok()?, std::iter::from_fn(next).collect());
        (entry.checksum(key) == *checksum).then_some(entry)
    }
}

/// The cache that the environment chooses.
pub struct Store {
    dir: Option<PathBuf>,
    cap: u64,
    has_grown: AtomicBool,
}

/// How much a cache holds.
pub struct Usage {
    /// Results of steps and of modules.
    pub entries: usize,
    /// Their size.
    pub bytes: u64,
}

impl Store {
    /// A relative `CUDA_EMBED_CACHE` counts from `base`.
    pub fn from_env(base: &Path) -> Result<Self> {
        let dir = match env::text("CUDA_EMBED_CACHE") {
            Some(value) if env::truth(&value) == Some(false) => None,
            Some(value) if value.eq_ignore_ascii_case("none") => None,
            Some(value) if value.starts_with(['$', '%']) => bail!(
                "CUDA_EMBED_CACHE is {value:?}, and no shell has expanded that variable; write the \
                 path out, or start it with ~"
            ),
            Some(value) if env::truth(&value).is_none() => {
                env::path("CUDA_EMBED_CACHE").map(|dir| base.join(dir))
            }
            _ => dirs::cache_dir().map(|dir| dir.join("cuda-embed")),
        };
        let cap = match env::text("CUDA_EMBED_CACHE_SIZE") {
            None => DEFAULT_CAP,
            Some(text) => match parse_size(&text) {
                Some(cap) => cap,
                None => bail!("CUDA_EMBED_CACHE_SIZE is {text:?}; write a size like 500M or 10G"),
            },
        };
        Ok(Self { dir, cap, has_grown: AtomicBool::new(false) })
    }

    pub(crate) fn off() -> Self {
        Self { dir: None, cap: 0, has_grown: AtomicBool::new(false) }
    }

    #[cfg(test)]
    pub(super) fn at(dir: &Path) -> Self {
        Self { dir: Some(dir.to_owned()), ..Self::off() }
    }

    /// `None` if the cache is off.
    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// The size in bytes past which the entries longest unused are removed.
    pub fn cap(&self) -> u64 {
        self.cap
    }

    fn entries_dir(&self) -> Option<PathBuf> {
        Some(self.dir()?.join(SUBFOLDER))
    }

    pub(crate) fn get(&self, key: &Digest) -> Option<Entry> {
        let path: PathBuf = self.entries_dir()?.join(key.to_string());
        let bytes = fs::read(&path).ok()?;
        // The date says when the entry was last used.
        let _ = File::options().write(true).open(&path).map(|f| f.set_modified(SystemTime::now()));
        Entry::read(key, &bytes)
    }

    pub(crate) fn put(&self, key: &Digest, entry: &Entry) {
        let Some(dir) = self.entries_dir() else { return };
        // Random, since builds in different containers may have one process id.
        let partial: PathBuf =
            dir.join(format!("{:x}.{PARTIAL}", RandomState::new().hash_one(key)));
        let write = || -> io::Result<()> {
            create_private_dir(&dir)?;
            let file = File::create_new(&partial)?;
            // The lock tells this file from the leftover of a killed build.
            let _ = file.try_lock();
            entry.write(key, &file)?;
            fs::rename(&partial, dir.join(key.to_string()))
        };
        self.has_grown.store(true, Ordering::Relaxed);
        let _ = write().or_else(|_| fs::remove_file(&partial));
    }

    /// Waits until no other build is making this entry, and makes others wait until the turn ends.
    pub(super) fn take_turn(&self, key: &Digest, cancel: &Cancel) -> Option<Turn> {
        let dir = self.entries_dir().filter(|dir| create_private_dir(dir).is_ok())?;
        Turn::take(dir.join(format!("{key}.{PARTIAL}")), cancel)
    }

    /// Every file, the leftovers of killed builds too, with its last use and its size.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let listing = self.entries_dir().and_then(|dir| fs::read_dir(dir).ok());
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        listing.into_iter().flatten().filter_map(describe).collect()
    }

    /// What it holds now.
    pub fn usage(&self) -> Usage {
        let files = self.files();
        Usage { entries: files.len(), bytes: files.iter().map(|(_, size, _)| size).sum() }
    }

    pub(crate) fn evict(&self) {
        if !self.has_grown.load(Ordering::Relaxed) {
            return;
        }
        let mut files = self.files();
        sort_by(&mut files, |a, b| b.cmp(a));
        let mut total: u64 = 0;
        for (_, size, path) in files {
            total += size;
            if total > self.cap || is_abandoned(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Removes every entry, and nothing else in the folder.
    pub fn clear(&self) -> Result<()> {
        // One by one, since a running build may add and remove entries meanwhile.
        self.files().into_iter().try_for_each(|(_, _, path)| match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.cannot("remove", &path),
        })
    }
}

fn is_abandoned(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == PARTIAL)
        && File::open(path).is_ok_and(|file| file.try_lock().is_ok())
}

pub(crate) fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Reads a size with its unit, such as `1.5 GiB`.
pub fn parse_size(text: &str) -> Option<u64> {
    let lower: String = text.to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic)?);
    let power =
        ["k", "m", "g", "t"].iter().position(|u| *u == unit.trim_end_matches(['i', 'b']))?;
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    Some((number * 1024f64.powi(power as i32 + 1)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        assert_eq!(parse_size("500M"), Some(500 << 20));
        assert_eq!(parse_size("1.5 GiB"), Some(3 << 29));
        assert_eq!(parse_size("2kb"), Some(2048));
        assert_eq!(["500", "G", "-1G", "1x"].map(parse_size), [None; 4]);
    }
}
