//! The hashes of the files that this run has read. A file can change and keep its size and date, so
//! contents are always hashed.

use std::collections::HashMap;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::base::digest::{self, Digest};
use crate::base::env::lock;

/// A file from outside the build. It counts by its contents, wherever it lies.
#[derive(Clone)]
pub(crate) struct TrackedFile {
    pub path: PathBuf,
    /// `None` if it cannot be read.
    digest: Option<Digest>,
}

impl Hash for TrackedFile {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

#[derive(Default)]
pub(crate) struct Files {
    digests: Mutex<HashMap<PathBuf, Option<(Digest, SystemTime)>>>,
}

impl Files {
    fn seen(&self, path: &Path) -> Option<(Digest, SystemTime)> {
        let read = || changed_at(path).and_then(|at| Some((digest::of_file(path).ok()?, at)));
        *lock(&self.digests).entry(path.to_owned()).or_insert_with(read)
    }

    /// The hash of the file as this run first saw it.
    pub fn hex(&self, path: &Path) -> Option<String> {
        Some(self.seen(path)?.0.to_hex().to_string())
    }

    /// Whether the file is still the one that was hashed.
    pub fn is_unchanged(&self, path: &Path) -> bool {
        self.seen(path).map(|(_, at)| at) == changed_at(path)
    }

    pub fn track(&self, path: &Path) -> TrackedFile {
        TrackedFile { path: path.to_owned(), digest: self.seen(path).map(|(digest, _)| digest) }
    }
}

/// Whether the file may have been written at or after `start`.
pub(crate) fn is_newer(path: &Path, start: SystemTime) -> bool {
    changed_at(path).is_some_and(|at| {
        // File times come from a coarse clock, on some file systems in steps of two seconds.
        let whole = at.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|t| t.subsec_nanos() == 0);
        at + Duration::from_millis(if whole { 2000 } else { 20 }) >= start
    })
}

/// The inode's change time, which no program can set back.
#[cfg(unix)]
fn changed_at(path: &Path) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let at = |file: fs::Metadata| {
        let since = Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + since
    };
    // A link that is pointed elsewhere changes, though its target does not.
    Some(at(fs::metadata(path).ok()?).max(at(fs::symlink_metadata(path).ok()?)))
}

#[cfg(not(unix))]
fn changed_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
