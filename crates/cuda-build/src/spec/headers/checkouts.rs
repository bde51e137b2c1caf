//! Fetched commits on disk. A commit's folder appears by one rename, and a digest beside it shows
//! any later change.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::base::digest::{self, Key};
use crate::base::error::{Cannot, Result, bail};
use crate::exec::create_private_dir;

const SUBFOLDER: &str = "headers-v1";
/// The age given to fetched files, in seconds since 1970. Cargo would run the build script again
/// if they were newer than its start.
const FILE_TIME: u64 = 1_000_000_000;

/// The commits that `Headers::git` has fetched into a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
        self.lock_file(commit).is_ok() || self.is_intact(commit)
    }

    fn digest_file(&self, commit: &str) -> PathBuf {
        self.dir.join(format!("{commit}.digest"))
    }

    fn is_intact(&self, commit: &str) -> bool {
        fs::read_to_string(self.digest_file(commit))
            .is_ok_and(|recorded| recorded == digest_of_tree(&self.folder(commit)))
    }

    /// When the commit was fetched, if its files are still as they were then.
    pub(super) fn intact_since(&self, commit: &str) -> Option<SystemTime> {
        self.fetch_time(commit).filter(|_| self.is_intact(commit))
    }

    pub(super) fn fetch_time(&self, commit: &str) -> Option<SystemTime> {
        self.digest_file(commit).metadata().and_then(|file| file.modified()).ok()
    }

    fn lock_file(&self, commit: &str) -> io::Result<File> {
        create_private_dir(&self.dir)?;
        File::create(self.dir.join(format!("{commit}.lock")))
    }

    /// Unless the commit is here and intact, calls `fill` with a scratch folder and the folder to
    /// fill. Other builds that want the commit wait meanwhile. If the commit's files had changed,
    /// returns the folder that they were moved to.
    pub(super) fn fill_once(
        &self,
        commit: &str,
        fill: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<Option<PathBuf>> {
        let (folder, lock) = (self.folder(commit), self.lock_file(commit));
        let partial_prefix = format!("{commit}.partial");
        // Where the file system has no locks, each build fetches for itself.
        if lock.as_ref().is_ok_and(|lock| lock.lock().is_ok()) {
            for leftover in self.named(|name| name.starts_with(&partial_prefix)) {
                let _ = fs::remove_dir_all(leftover);
            }
        }
        if self.is_intact(commit) {
            return Ok(None);
        }
        let _lock = lock.cannot("write to", &self.dir)?;
        // The name is new each time, because the git of a killed build may still be writing.
        let partial = self
            .dir
            .join(format!("{partial_prefix}{:x}", RandomState::new().hash_one(commit) as u32));
        let tree = partial.join("tree");
        fs::create_dir_all(&tree).cannot("create", &tree)?;
        let filled = fill(&partial.join("git"), &tree);
        if !tree.is_dir() {
            let _ = fs::remove_dir_all(&partial);
            bail!(Io: "{} was removed while headers were fetched into it. Build again", self.dir.display());
        }
        let outcome = filled.and_then(|()| self.publish(commit, &tree, &folder));
        let _ = fs::remove_dir_all(&partial);
        outcome
    }

    fn publish(&self, commit: &str, tree: &Path, folder: &Path) -> Result<Option<PathBuf>> {
        backdate(tree);
        let (digest, digest_file) = (digest_of_tree(tree), self.digest_file(commit));
        let has_changed = folder.exists() && digest_of_tree(folder) != digest;
        // The change may be someone's work, made after an editor led them into a header.
        let numbered = (2..).map(|number| format!("changed-{number}"));
        let mut names =
            ["changed".to_owned()].into_iter().chain(numbered).map(|it| folder.with_extension(it));
        let aside = names.find(|name| !name.exists()).filter(|_| has_changed);
        if let Some(aside) = &aside {
            fs::rename(folder, aside).cannot("move", folder)?;
        }
        fs::write(&digest_file, digest).cannot("write", &digest_file)?;
        match fs::rename(tree, folder) {
            Err(_) if folder.is_dir() => Ok(aside),
            renamed => renamed.cannot("create", folder).map(|()| aside),
        }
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

/// Covers the name and contents of each file, and the name and target of each link.
fn digest_of_tree(tree: &Path) -> String {
    let mut files = BTreeMap::new();
    walk(tree, &mut |path, metadata| {
        if !metadata.is_dir() {
            let digest = metadata.is_file().then(|| digest::of_file(path).ok()).flatten();
            let contents = (digest.map(|digest| *digest.as_bytes()), fs::read_link(path).ok());
            files.insert(path.strip_prefix(tree).unwrap_or(path).to_owned(), contents);
        }
    });
    let mut key = Key::new("tree");
    for (name, (digest, target)) in files {
        key.add(name.as_os_str().as_encoded_bytes()).add(digest.unwrap_or_default());
        key.add(target.unwrap_or_default().as_os_str().as_encoded_bytes());
    }
    key.hex()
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
