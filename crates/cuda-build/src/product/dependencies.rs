//! The files that a product was made from, and those of them that have changed.

use std::collections::{BTreeSet, HashMap};

use cuda_embed_manifest::json_object;

/// The files that a product's text came from, by their labels.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    pub own: BTreeSet<String>,
    /// The toolkit's and the host compiler's.
    pub foreign: BTreeSet<String>,
    pub search_dirs: BTreeSet<String>,
    pub own_search_dirs: BTreeSet<String>,
    /// Names given to `-include`.
    pub forced: BTreeSet<String>,
    /// Something was read that is not listed here, so no record can be kept.
    pub is_incomplete: bool,
}

json_object!(Dependencies: own, foreign, search_dirs, own_search_dirs, forced, is_incomplete);

impl Dependencies {
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.foreign)
    }

    pub fn merge(&mut self, other: Self) {
        self.own.extend(other.own);
        self.foreign.extend(other.foreign);
        self.search_dirs.extend(other.search_dirs);
        self.own_search_dirs.extend(other.own_search_dirs);
        self.forced.extend(other.forced);
        self.is_incomplete |= other.is_incomplete;
    }
}

/// Why the cache did not serve a product whole. This only explains a build, and never steers one.
#[derive(Default)]
pub(crate) struct Miss {
    /// The labels of the files that differ from the product's record.
    pub changed: BTreeSet<String>,
    /// For each source, those of them that it includes.
    pub changed_by_source: HashMap<usize, BTreeSet<String>>,
    /// No file differs, but one has appeared or gone where the preprocessor looks.
    pub header_search_differs: bool,
}

impl Miss {
    pub fn note_read(&mut self, source: usize, read: &Dependencies) {
        let changed = read.files().filter(|label| self.changed.contains(*label)).cloned();
        self.changed_by_source.entry(source).or_default().extend(changed);
    }
}
