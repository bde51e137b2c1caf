//! What this run has read of files on disk. Contents are always hashed: a size and a date prove
//! nothing.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::header_search::Mentions;
use crate::base::digest::{self, Digest};
use crate::base::env::lock;

#[derive(Default)]
pub(crate) struct Files {
    digests: Mutex<HashMap<PathBuf, Option<(Digest, SystemTime)>>>,
    mentions: Mutex<HashMap<PathBuf, Arc<Mentions>>>,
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

    pub(super) fn mentions(&self, path: &Path) -> Arc<Mentions> {
        let scan = || {
            Arc::new(Mentions::in_text(&String::from_utf8_lossy(
                &fs::read(path).unwrap_or_default(),
            )))
        };
        lock(&self.mentions).entry(path.to_owned()).or_insert_with(scan).clone()
    }
}

/// Whether the file may have been written at or after `start`.
pub(super) fn is_newer(path: &Path, start: SystemTime) -> bool {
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
