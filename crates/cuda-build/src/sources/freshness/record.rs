//! The record of a finished product, in the cache.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use cuda_embed_manifest::{json, json_object};

use super::header_search::HeaderSearch;
use super::mentions::Mentions;
use super::{header_search, mentions};
use crate::base::digest::{Digest, Key};
use crate::base::error::Result;
use crate::base::package::Package;
use crate::base::sorted::{map_of, set_of};
use crate::exec::{Entry, Files, Workspace, is_newer};
use crate::product::keep::begin_keeping;
use crate::product::{Dependencies, Log, Miss, Product, ResourceUsage, Stage, Summary};

/// What a record can hold.
pub(crate) trait Recordable: Sized {
    fn to_files(&self) -> Vec<Vec<u8>>;
    fn from_files(files: Vec<Vec<u8>>) -> Option<Self>;
}

/// A finished module or library, or one source of a library.
pub(crate) struct Compiled<T> {
    pub contents: T,
    pub summary: Summary,
    /// The paths in the user's folders that the preprocessor could try.
    pub candidates: Vec<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Record {
    /// The hash of each dependency, by its label.
    files: BTreeMap<String, Option<String>>,
    search: HeaderSearch,
    search_state: String,
    dependencies: Dependencies,
    warnings: Vec<String>,
    usage: Vec<ResourceUsage>,
}

json_object!(Record: files, search, search_state, dependencies, warnings, [usage]);

impl Record {
    /// Also says whether the record can be kept. It cannot if a file changed after `start`, when
    /// preprocessing began, since we could not tell which version was compiled.
    pub fn new(
        Summary { dependencies, mut warnings, usage }: Summary,
        package: &Package,
        files: &Files,
        start: SystemTime,
    ) -> (Self, bool) {
        let search = HeaderSearch::of(&dependencies, package, files);
        let existing = search.existing(package);
        let hash = |label: &String| (label.clone(), files.hex(&package.locate(label)));
        let hashes = map_of(dependencies.files().map(hash));
        let search_state = header_search::state(&existing, files);
        let mut read = hashes
            .keys()
            .map(|label| package.locate(label))
            .chain(existing.into_iter().map(|(_, path)| path));
        let is_steady = read.all(|path| files.is_unchanged(&path) && !is_newer(&path, start));
        let volatile = dependencies.own.iter().find_map(|label| {
            Some(uncached_note(
                label,
                Mentions::in_file(&package.locate(label), true, files).volatile?,
            ))
        });
        let is_known = hashes.values().all(Option::is_some)
            && !dependencies.is_incomplete
            && volatile.is_none();
        warnings.extend(volatile);
        (
            Self { files: hashes, search, search_state, dependencies, warnings, usage },
            is_steady && is_known,
        )
    }

    /// `None` if the record still holds.
    pub fn miss(&self, package: &Package, files: &Files) -> Option<Miss> {
        let changed =
            self.files.iter().filter(|(label, old)| files.hex(&package.locate(label)) != **old);
        let changed = set_of(changed.map(|(label, _)| label.clone()));
        let header_search_differs = changed.is_empty()
            && header_search::state(&self.search.existing(package), files) != self.search_state;
        (header_search_differs || !changed.is_empty()).then(|| Miss {
            changed,
            header_search_differs,
            ..Miss::default()
        })
    }

    fn into_compiled<T>(self, contents: T, package: &Package) -> Compiled<T> {
        let candidates = self.search.own_candidates(&self.dependencies.own_search_dirs, package);
        let Self { warnings, usage, dependencies, .. } = self;
        Compiled { contents, summary: Summary { dependencies, warnings, usage }, candidates }
    }
}

fn uncached_note(place: &str, word: &str) -> String {
    format!(
        "{place} uses {word}, whose value no cache can check. Its sources are preprocessed whenever \
         the build script runs, and Cargo does not rerun the script for that value alone"
    )
}

/// The product from its record, or else from `compile`, which must write to `log`.
pub(crate) async fn recorded_or<T: Recordable>(
    product: &Product<'_>,
    log: &Log,
    compile: impl Future<Output = Result<T>>,
) -> Result<Compiled<T>> {
    let result = match recorded(product, product.key) {
        Ok(compiled) => Ok(compiled),
        Err(miss) => {
            log.miss.replace(Some(miss));
            let compile = async {
                begin_keeping(product)?;
                compile.await
            };
            compile_and_record(product, log, product.key, compile).await
        }
    };
    // A failed step has already told the engine what may go on.
    result.inspect_err(|error| {
        if !error.is_consequence() {
            product.session.engine.stop();
        }
    })
}

/// What `compile` makes of one source. It has a record of its own, so that an edit to another
/// source costs this one next to nothing.
pub(crate) async fn source_recorded_or<T: Recordable>(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    compile: impl AsyncFnOnce(&Log) -> Result<T>,
) -> Result<T> {
    let key = Key::new("source").add(product.key.as_bytes()).add_value(&source).finish();
    let own_log = log.for_source();
    let compiled = match recorded(product, key) {
        Ok(compiled) => compiled,
        Err(_) => compile_and_record(product, &own_log, key, compile(&own_log)).await?,
    };
    log.merge(source, compiled.summary);
    Ok(compiled.contents)
}

fn recorded<T: Recordable>(product: &Product, key: Digest) -> Result<Compiled<T>, Miss> {
    let (workspace, package) = (product.session.workspace(), &*product.session.package);
    // Kept files come from the steps, which a record skips.
    let entry = workspace.store.get(&key).filter(|_| product.session.keep.is_none());
    let entry = entry.ok_or_else(Miss::default)?;
    let record = json::parse::<Record>(&entry.note).map_err(|_| Miss::default())?;
    if let Some(miss) = record.miss(package, &workspace.files) {
        return Err(miss);
    }
    let contents = T::from_files(entry.files.into_iter().map(|(bytes, _)| bytes).collect());
    Ok(record.into_compiled(contents.ok_or_else(Miss::default)?, package))
}

async fn compile_and_record<T: Recordable>(
    product: &Product<'_>,
    log: &Log,
    key: Digest,
    compile: impl Future<Output = Result<T>>,
) -> Result<Compiled<T>> {
    let (start, spec) = (SystemTime::now(), &product.spec);
    let contents = compile.await?;
    let flags = spec.flags.for_arch(product.targets.any())?;
    let mut settings = spec.defines.values().map(String::as_str).chain(flags);
    if let Some(word) = settings.find_map(mentions::volatile_word) {
        log.forgo_record();
        log.warn(uncached_note(&format!("a macro of {}", spec.title()), word));
    }
    let (summary, files) = (log.take(), contents.to_files());
    let (package, tools) = (product.session.package.clone(), product.tools.clone());
    let save = move |workspace: &Workspace| {
        let (record, can_be_kept) = Record::new(summary, &package, &workspace.files, start);
        if can_be_kept && tools.iter().all(|tool| workspace.files.is_unchanged(tool)) {
            workspace.store.put(&key, &Entry::new(json::compact(&record), files));
        }
        Ok(Arc::new(record))
    };
    let purpose = product.purpose(None, Vec::new(), Stage::Bookkeeping, 0);
    let record = product.run_on_worker(&purpose, save).await?;
    Ok(Arc::unwrap_or_clone(record).into_compiled(contents, &product.session.package))
}
