//! A finished module, found again by the files that it last reached, with no compiler run.

use std::collections::BTreeMap;
use std::time::SystemTime;

use cuda_embed_manifest::{json, json_object};

use super::files::{self, Files};
use super::header_search::HeaderSearch;
use super::{Entry, Store};
use crate::base::digest::Digest;
use crate::base::package::Package;
use crate::compiled::{Compiled, Facts};

struct Record {
    /// Labels and hashes.
    files: BTreeMap<String, String>,
    search: HeaderSearch,
    facts: Facts,
}

json_object!(Record: files, search, facts);

pub(crate) struct Records<'a> {
    pub store: &'a Store,
    pub files: &'a Files,
    pub package: &'a Package,
}

impl Records<'_> {
    pub fn find(&self, key: &Digest) -> Option<Compiled> {
        let Entry { note, payload, .. } = self.store.get(key)?;
        let record: Record = json::parse(&note).ok()?;
        let is_same = |(label, digest): (&String, &String)| {
            self.files.hex(&self.package.locate(label)).as_ref() == Some(digest)
        };
        (record.files.iter().all(is_same) && record.search.is_unchanged(self.package))
            .then_some(Compiled { fatbin: payload, facts: record.facts })
    }

    /// Saves nothing if a file changed after `start`, when preprocessing began: we could not tell
    /// which version was compiled.
    pub fn save(&self, key: &Digest, compiled: &Compiled, start: SystemTime) -> Option<()> {
        let reach = &compiled.facts.reach;
        self.store.dir().filter(|_| !reach.is_incomplete)?;
        let search = HeaderSearch::of(reach, self.package, self.files, start)?;
        let steady = |label: &String| {
            let path = self.package.locate(label);
            let digest: String = self.files.hex(&path)?;
            let is_steady = self.files.is_unchanged(&path) && !files::is_newer(&path, start);
            is_steady.then(|| (label.clone(), digest))
        };
        let files = reach.files().map(steady).collect::<Option<_>>()?;
        let record = Record { files, search, facts: compiled.facts.clone() };
        self.store.put(key, &Entry::new(json::compact(&record), compiled.fatbin.clone()));
        Some(())
    }
}
