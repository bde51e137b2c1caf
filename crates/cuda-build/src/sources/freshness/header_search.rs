//! The files that could change a product though the preprocessor did not enter them: a header that
//! would shadow one in use, one that `__has_include` asks for, or one that `#pragma once` skipped.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cuda_embed_manifest::json_object;

use super::mentions::Mentions;
use crate::base::digest::Key;
use crate::base::package::{Package, slashed};
use crate::exec::Files;
use crate::product::Dependencies;

#[derive(Clone)]
pub(super) struct HeaderSearch {
    /// Each name is looked for in each folder.
    dirs: Vec<String>,
    names: BTreeSet<String>,
    /// Quoted names, beside the user's files that name them.
    beside_own: BTreeSet<String>,
    beside_foreign: BTreeSet<String>,
}

json_object!(HeaderSearch: dirs, names, beside_own, beside_foreign);

impl HeaderSearch {
    pub fn of(dependencies: &Dependencies, package: &Package, files: &Files) -> Self {
        let dirs = Vec::from_iter(dependencies.search_dirs.iter().cloned());
        let located = Vec::from_iter(dirs.iter().map(|dir| package.locate(dir)));
        let mut names = dependencies.forced.clone();
        let mut beside = [dependencies.forced.clone(), BTreeSet::new()];
        let mut computing = BTreeSet::new();
        for label in dependencies.files() {
            let (path, is_own) = (package.locate(label), dependencies.own.contains(label));
            let mentions = Mentions::in_file(&path, is_own, files);
            let (dir, side) =
                (Path::new(label).parent().unwrap_or(Path::new("")), usize::from(!is_own));
            names.extend(mentions.quoted.iter().chain(&mentions.angled).cloned());
            beside[side].extend(mentions.quoted.iter().map(|name| slashed(&dir.join(name))));
            computing.extend(mentions.computes_include.then_some((dir, side)));
            // A computed name is known only from the file that it led to.
            names.extend(located.iter().filter_map(|dir| path.strip_prefix(dir).ok()).map(slashed));
        }
        for (dir, side) in computing {
            beside[side].extend(names.iter().map(|name| slashed(&dir.join(name))));
        }
        let [beside_own, beside_foreign] = beside;
        Self { dirs, names, beside_own, beside_foreign }
    }

    /// The paths in the user's folders that the preprocessor could try.
    pub fn own_candidates(&self, own_dirs: &BTreeSet<String>, package: &Package) -> Vec<PathBuf> {
        self.candidates(own_dirs.iter(), self.beside_own.iter(), package).collect()
    }

    /// The paths that the preprocessor could try and that exist, with their places among all.
    pub fn existing(&self, package: &Package) -> Vec<(usize, PathBuf)> {
        let beside = self.beside_own.iter().chain(&self.beside_foreign);
        self.candidates(self.dirs.iter(), beside, package)
            .enumerate()
            .filter(|(_, path)| path.is_file())
            .collect()
    }

    fn candidates<'a>(
        &'a self,
        dirs: impl Iterator<Item = &'a String>,
        beside: impl Iterator<Item = &'a String>,
        package: &'a Package,
    ) -> impl Iterator<Item = PathBuf> {
        let dirs = dirs.map(|dir| package.locate(dir));
        let searched = dirs.flat_map(|dir| self.names.iter().map(move |name| dir.join(name)));
        searched.chain(beside.map(|label| package.locate(label)))
    }
}

/// A hash of which candidates exist, of their contents, and of which GCC would take for one file.
pub(super) fn state(existing: &[(usize, PathBuf)], files: &Files) -> String {
    let mut key = Key::new("header search");
    let mut first_alike = HashMap::new();
    for (place, path) in existing {
        // `#pragma once` skips a file with the bytes and the second of one already included.
        let modified = fs::metadata(path).and_then(|file| file.modified()).ok();
        let second = modified
            .and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok())
            .map(|at| at.as_secs());
        let digest = files.hex(path);
        key.add_value(&(place, &digest));
        key.add_value(first_alike.entry((digest, second)).or_insert(place));
    }
    key.hex()
}
