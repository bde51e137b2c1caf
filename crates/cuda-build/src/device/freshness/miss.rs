//! Why the cache did not serve a product whole. This only explains a build, and never steers one.

use std::collections::{BTreeMap, BTreeSet};

use super::Dependencies;

#[derive(Default)]
pub(crate) struct Miss {
    /// The labels of the files that differ from the product's record.
    pub changed: BTreeSet<String>,
    /// For each source, those of them that it includes.
    pub changed_by_source: BTreeMap<usize, BTreeSet<String>>,
    /// No file differs, but one has appeared or gone where the preprocessor looks.
    pub header_search_differs: bool,
}

impl Miss {
    pub fn note_read(&mut self, source: usize, read: &Dependencies) {
        let changed = read.files().filter(|label| self.changed.contains(*label)).cloned();
        self.changed_by_source.entry(source).or_default().extend(changed);
    }
}
