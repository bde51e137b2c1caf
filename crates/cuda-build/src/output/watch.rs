//! What makes Cargo run the script again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::package::Package;
use crate::preprocess::Reach;

#[derive(Default)]
pub(crate) struct Watch {
    paths: BTreeSet<PathBuf>,
    /// Folders that the script writes to, besides `OUT_DIR`.
    written: Vec<PathBuf>,
    pub warnings: Vec<String>,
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
    pub fn never(&mut self, written: &Path) {
        self.written.push(real(written));
    }

    /// Whether a build changes something under `dir`, so that watching it would rerun for ever.
    fn is_restless(&self, dir: &Path, package: &Package) -> bool {
        let dir: PathBuf = real(dir);
        real(&package.out_dir).starts_with(&dir)
            || self.written.iter().any(|written| written.starts_with(&dir))
            || dir.join("target/CACHEDIR.TAG").exists()
    }

    pub fn file(&mut self, package: &Package, label: &str) {
        let path: PathBuf = package.locate(label);
        // The script has just written what is in OUT_DIR, so that always looks new.
        if !path.starts_with(&package.out_dir) {
            self.paths.insert(path);
        }
    }

    /// A folder and all below it, as far as that is possible. Returns whether it all is.
    pub fn tree(&mut self, package: &Package, label: &str) -> bool {
        let dir: PathBuf = package.locate(label);
        if dir.starts_with(&package.out_dir) || !self.is_restless(&dir, package) {
            self.file(package, label);
            return true;
        }
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let child: PathBuf = entry.path();
            let is_hidden: bool = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_plain_dir: bool =
                entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_hidden;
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
            self.warnings.push(format!(
                "Cargo cannot watch the folder of {pattern:?}, since it holds build output, so a \
                 file added there is not noticed. Move the sources to a folder of their own"
            ));
        }
    }

    pub fn reached(&mut self, package: &Package, reach: &Reach) {
        reach.files().for_each(|label| self.file(package, label));
        for dir in reach.own_search_dirs.iter().filter(|dir| package.locate(dir).is_dir()) {
            self.tree(package, dir);
        }
        // A new header beside a source shadows those of the include folders.
        for dir in reach.own.iter().filter_map(|label| Path::new(label).parent()) {
            let label: String = package.label(dir);
            // The package, or a folder above it or far from it, holds much else that changes.
            let is_for_sources: bool = dir.is_relative() && dir.file_name().is_some();
            if is_for_sources && !self.is_restless(&package.locate(&label), package) {
                self.file(package, &label);
            }
        }
    }

    pub fn tell_cargo(&self) {
        let paths = self.paths.iter().filter_map(|path| path.to_str());
        for path in paths.filter(|path| !path.contains(['\n', '\r'])) {
            println!("cargo::rerun-if-changed={path}");
        }
        for name in env::names_read() {
            println!("cargo::rerun-if-env-changed={name}");
        }
    }
}
