//! Finds a finished product again, with no compiler run, while all that it read is unchanged.

mod header_search;
mod mentions;
mod miss;
mod record;
mod text_record;

use std::collections::BTreeSet;

use cuda_embed_manifest::json_object;

pub(crate) use self::miss::Miss;
pub(crate) use self::record::{Product, Recordable};
pub(crate) use self::text_record::TextRecord;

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

    pub fn absorb(&mut self, other: Self) {
        self.own.extend(other.own);
        self.foreign.extend(other.foreign);
        self.search_dirs.extend(other.search_dirs);
        self.own_search_dirs.extend(other.own_search_dirs);
        self.forced.extend(other.forced);
        self.is_incomplete |= other.is_incomplete;
    }
}
