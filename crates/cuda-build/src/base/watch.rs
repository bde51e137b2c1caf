//! Collects what should make Cargo run the build script again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::package::Package;
use crate::base::warnings::warn;

#[derive(Default)]
pub(crate) struct Watch {
    /// Files, and folders with all that is below them.
    pub paths: BTreeSet<PathBuf>,
    /// Paths that would change the build by coming into being.
    pub absent: BTreeSet<PathBuf>,
    /// The folders of the user's files. A file that is moved into place keeps its old date, and only
    /// its folder gets a new one.
    pub source_folders: BTreeSet<PathBuf>,
    /// Folders that the script writes to, besides `OUT_DIR`.
    written: Vec<PathBuf>,
    searched_for_links: BTreeSet<PathBuf>,
    folders_seen: BTreeSet<PathBuf>,
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether `dir` is one of Cargo's output folders.
pub(crate) fn is_build_folder(dir: &Path, package: &Package) -> bool {
    let (dir, out_dir) = (real(dir), real(&package.out_dir));
    dir.join("CACHEDIR.TAG").exists()
        || (out_dir.starts_with(&dir) && !real(&package.dir).starts_with(&dir))
}

impl Watch {
    /// Keeps a folder that the script writes to from being watched.
    pub fn never(&mut self, written: &Path) {
        self.written.push(real(written));
    }

    /// Whether a build changes something under `dir`, so that watching it would rerun for ever.
    pub fn holds_build_output(&self, dir: &Path, package: &Package) -> bool {
        let dir = real(dir);
        real(&package.out_dir).starts_with(&dir)
            || self.written.iter().any(|written| written.starts_with(&dir))
            || dir.join("target/CACHEDIR.TAG").exists()
    }

    /// A file of the user's, and the symbolic links that lead to it.
    pub fn file(&mut self, package: &Package, label: &str) {
        let path = package.locate(label);
        if !path.starts_with(&package.out_dir) {
            self.links_on(&path, package);
            if path.is_file() {
                self.folder_of(&path, package);
            }
        }
        self.system_file(package, label);
    }

    /// A file of the system. Its links are left out, since they lie in folders too large to watch.
    pub fn system_file(&mut self, package: &Package, label: &str) {
        let path = package.locate(label);
        // The script has just written what is in OUT_DIR, so that always looks new.
        if !path.starts_with(&package.out_dir) {
            self.paths.insert(path);
        }
    }

    /// A folder and all below it, as far as that is possible. Returns whether all of it is watched.
    pub fn tree(&mut self, package: &Package, label: &str) -> bool {
        let dir = package.locate(label);
        if dir.starts_with(&package.out_dir) || !self.holds_build_output(&dir, package) {
            self.file(package, label);
            return true;
        }
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let child = entry.path();
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_plain_dir = entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_hidden;
            if is_plain_dir
                && !is_build_folder(&child, package)
                && !self.written.contains(&real(&child))
            {
                self.tree(package, &package.label(&child));
            }
        }
        false
    }

    pub fn globbed(&mut self, package: &Package, label: &str, pattern: &str) {
        if !self.tree(package, label) {
            self.always(
                package,
                &format!("the folder of {pattern:?}, since it holds build output"),
                "Move the sources to a folder of their own",
            );
        }
    }

    /// Cargo reruns a script on every build while a watched path is missing. The files of a downloaded
    /// package never change, so it is spared that.
    fn always(&mut self, package: &Package, what: &str, cure: &str) {
        if !package.is_downloaded() {
            self.paths.insert(package.work_dir().join("rerun-on-every-build"));
            warn(format!(
                "Cargo cannot watch {what}, so the build script runs on every build. {cure}"
            ));
        }
    }

    /// A file that the build would read if it were there, whether or not it is.
    pub fn candidate(&mut self, package: &Package, path: &Path) {
        let climbs = path.components().any(|part| part == Component::ParentDir);
        let is_in_watched_tree = !climbs && path.ancestors().any(|dir| self.paths.contains(dir));
        if is_in_watched_tree || path.starts_with(&package.out_dir) {
            return;
        }
        match path.ancestors().take_while(|part| !part.exists()).last() {
            Some(missing) => _ = self.absent.insert(missing.to_owned()),
            None if path.is_file() => self.file(package, &package.label(path)),
            None => {}
        }
    }

    fn folder_of(&mut self, file: &Path, package: &Package) {
        let is_new = |dir: &&Path| self.folders_seen.insert(dir.to_path_buf());
        let Some(dir) = file.parent().filter(is_new) else { return };
        let holds_other_packages =
            real(&package.dir).parent().is_some_and(|parent| parent.starts_with(real(dir)));
        if !holds_other_packages && !self.holds_build_output(dir, package) {
            self.source_folders.insert(dir.to_owned());
        }
    }

    /// Cargo sees a link's own date only if the link is a watched folder, or lies in one.
    fn links_on(&mut self, path: &Path, package: &Package) {
        for link in path.ancestors() {
            // A link above the package moves the whole checkout, and one at the root is the system's.
            let Some(parent) = link.parent().filter(|parent| parent.parent().is_some()) else {
                return;
            };
            if package.dir.starts_with(link) || !self.searched_for_links.insert(link.to_owned()) {
                return;
            }
            let Ok(target) = fs::read_link(link) else { continue };
            let folder = if link.is_dir() { link } else { parent };
            if self.holds_build_output(folder, package) {
                let what = format!(
                    "the link {}, since {} holds build output",
                    package.label(link),
                    real(folder).display()
                );
                self.always(package, &what, "Use the path that it points to");
            } else {
                self.paths.insert(folder.to_owned());
            }
            self.links_on(&parent.join(target), package);
        }
    }
}
