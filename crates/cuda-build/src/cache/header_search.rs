//! Which files would change a module by merely existing: a header that shadows one in use, or one
//! that `__has_include` asks for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cuda_embed_manifest::json_object;

use super::files::{self, Files};
use crate::base::digest::Key;
use crate::base::package::{Package, slashed};
use crate::preprocess::Reach;

/// The headers that a file names, whether or not the preprocessor got to those lines.
#[derive(Default, Debug)]
pub(super) struct Mentions {
    quoted: BTreeSet<String>,
    angled: BTreeSet<String>,
    /// It has `#include MACRO`.
    computes_include: bool,
    /// Its text depends on something that we cannot check without preprocessing.
    is_volatile: bool,
}

impl Mentions {
    pub fn in_text(text: &str) -> Self {
        let mut mentions = Self::default();
        // The second finds wrappers such as CCCL's `_CCCL_HAS_INCLUDE`.
        for (at, word) in text.match_indices("include").chain(text.match_indices("HAS_INCLUDE")) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let after: &str = after.strip_prefix("_next").unwrap_or(after).trim_start();
            let operand: &str = after.strip_prefix('(').unwrap_or(after).trim_start();
            let name = |open: char, close: char| {
                Some(operand.strip_prefix(open)?.lines().next()?.split_once(close)?.0.to_owned())
            };
            if let Some(name) = name('"', '"') {
                mentions.quoted.insert(name);
            } else if let Some(name) = name('<', '>') {
                mentions.angled.insert(name);
            } else if before.ends_with("__has_") && after.starts_with('(') {
                mentions.is_volatile = true;
            } else if before.trim_end().ends_with('#') {
                mentions.computes_include = true;
            }
        }
        mentions
    }
}

pub(super) struct HeaderSearch {
    /// Each name is looked for in each folder.
    dirs: Vec<String>,
    names: BTreeSet<String>,
    /// Quoted names, beside the files that name them.
    beside: BTreeSet<String>,
    /// A hash of which of all those exist.
    present: String,
}

json_object!(HeaderSearch: dirs, names, beside, present);

impl HeaderSearch {
    /// `None` if the search cannot be repeated reliably, or its result changed after `start`.
    pub fn of(reach: &Reach, package: &Package, files: &Files, start: SystemTime) -> Option<Self> {
        let dirs: Vec<String> = reach.search_dirs.iter().cloned().collect();
        let mut names: BTreeSet<String> = reach.forced.clone();
        let mut beside: BTreeSet<String> = reach.forced.clone();
        let mut computing: BTreeSet<&Path> = BTreeSet::new();
        for label in reach.files() {
            let path: PathBuf = package.locate(label);
            let (mentions, dir) = (files.mentions(&path), Path::new(label).parent()?);
            if reach.own.contains(label) && (mentions.is_volatile || uses_the_clock(&path)) {
                return None;
            }
            names.extend(mentions.quoted.iter().chain(&mentions.angled).cloned());
            beside.extend(mentions.quoted.iter().map(|name| slashed(&dir.join(name))));
            computing.extend(mentions.computes_include.then_some(dir));
            // A computed name is known only from the file that it led to.
            let below = dirs.iter().filter_map(|dir| path.strip_prefix(package.locate(dir)).ok());
            names.extend(below.map(slashed));
        }
        for dir in computing {
            beside.extend(names.iter().map(|name| slashed(&dir.join(name))));
        }
        let mut search = Self { dirs, names, beside, present: String::new() };
        let existing: Vec<(usize, PathBuf)> = search.existing(package);
        search.present = presence(&existing);
        (!existing.iter().any(|(_, path)| files::is_newer(path, start))).then_some(search)
    }

    pub fn is_unchanged(&self, package: &Package) -> bool {
        presence(&self.existing(package)) == self.present
    }

    fn existing(&self, package: &Package) -> Vec<(usize, PathBuf)> {
        let dirs = self.dirs.iter().map(|dir| package.locate(dir));
        let searched = dirs.flat_map(|dir| self.names.iter().map(move |name| dir.join(name)));
        let candidates = searched.chain(self.beside.iter().map(|label| package.locate(label)));
        candidates.enumerate().filter(|(_, path)| path.is_file()).collect()
    }
}

fn presence(existing: &[(usize, PathBuf)]) -> String {
    Key::new("present").add_all(existing.iter().map(|(index, _)| index.to_le_bytes())).hex()
}

fn uses_the_clock(path: &Path) -> bool {
    let bytes: Vec<u8> = std::fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    ["__TIME", "__DATE__"].iter().any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_header_is_found() {
        let mentions = Mentions::in_text(
            "#include \"a.h\"\r\n# include_next <b/c.h>\n#if __has_include( <d> )\n\
             // we include nothing here\n#if _CCCL_HAS_INCLUDE(\"e.h\")",
        );
        assert_eq!(Vec::from_iter(&mentions.quoted), ["a.h", "e.h"]);
        assert_eq!(Vec::from_iter(&mentions.angled), ["b/c.h", "d"]);
        assert!(!mentions.computes_include && !mentions.is_volatile);
        assert!(Mentions::in_text("#include CONFIG").computes_include);
        assert!(Mentions::in_text("#if __has_include(CONFIG)").is_volatile);
    }
}
