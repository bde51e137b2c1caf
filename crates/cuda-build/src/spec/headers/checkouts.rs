//! Fetched commits on disk. A commit's folder appears by one rename, so it is whole or absent.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::base::error::{Cannot, Result};

const SUBFOLDER: &str = "headers-v1";
/// The age given to fetched files, in seconds since 1970. Cargo would run the build script again
/// if they were newer than its start.
const FILE_TIME: u64 = 1_000_000_000;

/// The commits that `Headers::git` has fetched into a cache.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Checkouts {
    dir: PathBuf,
}

impl Checkouts {
    /// Those in the cache at `cache`.
    pub fn in_cache(cache: &Path) -> Self {
        Self { dir: cache.join(SUBFOLDER) }
    }

    pub(super) fn folder(&self, commit: &str) -> PathBuf {
        self.dir.join(commit)
    }

    /// False for a read-only cache that lacks the commit.
    pub(super) fn can_hold(&self, commit: &str) -> bool {
        self.folder(commit).is_dir() || self.lock_file(commit).is_ok()
    }

    fn lock_file(&self, commit: &str) -> io::Result<File> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.dir)?;
        File::create(self.dir.join(format!("{commit}.lock")))
    }

    /// Unless the commit is here, calls `fill` with a scratch folder and the folder to fill. Other
    /// builds that want the commit wait meanwhile.
    pub(super) fn fill_once(
        &self,
        commit: &str,
        fill: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        let folder = self.folder(commit);
        if folder.is_dir() {
            return Ok(());
        }
        let lock = self.lock_file(commit).cannot("write to", &self.dir)?;
        let partial_prefix = format!("{commit}.partial");
        // Where the file system has no locks, each build fetches for itself.
        if lock.lock().is_ok() {
            for leftover in self.named(|name| name.starts_with(&partial_prefix)) {
                let _ = fs::remove_dir_all(leftover);
            }
        }
        if folder.is_dir() {
            return Ok(());
        }
        // The name is new each time, because the git of a killed build may still be writing.
        let partial = self
            .dir
            .join(format!("{partial_prefix}{:x}", RandomState::new().hash_one(commit) as u32));
        let tree = partial.join("tree");
        fs::create_dir_all(&tree).cannot("create", &tree)?;
        let outcome = fill(&partial.join("git"), &tree).and_then(|()| {
            backdate(&tree);
            match fs::rename(&tree, &folder) {
                Err(_) if folder.is_dir() => Ok(()),
                renamed => renamed.cannot("create", &folder),
            }
        });
        let _ = fs::remove_dir_all(&partial);
        outcome
    }

    fn named(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let wanted = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted));
        wanted.map(|entry| entry.path()).collect()
    }

    /// How many commits there are.
    pub fn count(&self) -> usize {
        self.named(|name| !name.contains('.')).len()
    }

    /// The size of all their files.
    pub fn bytes(&self) -> u64 {
        let mut bytes = 0;
        walk(&self.dir, &mut |_, metadata| {
            bytes += if metadata.is_file() { metadata.len() } else { 0 }
        });
        bytes
    }

    /// Removes them all. The next build that needs one fetches it again.
    pub fn clear(&self) -> Result<()> {
        // Renamed first, so that an interrupted removal leaves no half of a commit in use.
        let doomed = self.dir.with_extension("removed");
        let remove = || match doomed.exists() {
            true => fs::remove_dir_all(&doomed).cannot("remove", &doomed),
            false => Ok(()),
        };
        remove()?;
        if self.dir.exists() {
            fs::rename(&self.dir, &doomed).cannot("remove", &self.dir)?;
        }
        remove()
    }
}

/// Visits `path` and all below it, but follows no link.
fn walk(path: &Path, visit: &mut impl FnMut(&Path, &fs::Metadata)) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    if metadata.is_dir() {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            walk(&entry.path(), visit);
        }
    }
    visit(path, &metadata);
}

/// A file that keeps its time costs only one more run of the build script, so errors are ignored.
fn backdate(tree: &Path) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(FILE_TIME);
    walk(tree, &mut |path, metadata| {
        if !metadata.is_symlink() {
            let file = File::options().read(true).write(metadata.is_file()).open(path);
            let _ = file.and_then(|file| file.set_modified(time));
        }
    });
}
