//! The record of a finished product, in the cache.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use cuda_embed_manifest::{json, json_object};

use super::header_search::{self, HeaderSearch};
use super::mentions::{self, Mentions};
use super::{Dependencies, Miss};
use crate::base::error::Result;
use crate::base::package::Package;
use crate::base::sorted::{map_of, set_of};
use crate::device::{Compilation, KernelFigures, Stage};
use crate::exec::{Cancel, Entry, Files, Workspace, is_newer};

/// What a record can hold.
pub(crate) trait Recordable: Sized {
    fn to_files(&self) -> Vec<Vec<u8>>;
    fn from_files(files: Vec<Vec<u8>>) -> Option<Self>;
}

/// A finished module or library, or one source of a library.
pub(crate) struct Product<T> {
    pub contents: T,
    pub warnings: Vec<String>,
    /// Empty unless it has a budget.
    pub figures: Vec<KernelFigures>,
    pub dependencies: Dependencies,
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
    figures: Vec<KernelFigures>,
}

json_object!(Record: files, search, search_state, dependencies, warnings, [figures]);

impl Record {
    /// Also says whether the record can be kept. It cannot if a file changed after `start`, when
    /// preprocessing began, since we could not tell which version was compiled.
    pub fn new(
        dependencies: Dependencies,
        mut warnings: Vec<String>,
        figures: Vec<KernelFigures>,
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
            Self { files: hashes, search, search_state, dependencies, warnings, figures },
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

    fn into_product<T>(self, contents: T, package: &Package) -> Product<T> {
        let candidates = self.search.own_candidates(&self.dependencies.own_search_dirs, package);
        let Self { warnings, figures, dependencies, .. } = self;
        Product { contents, warnings, figures, dependencies, candidates }
    }
}

fn uncached_note(place: &str, word: &str) -> String {
    format!(
        "{place} uses {word}, whose value no cache can check. Its sources are preprocessed whenever \
         the build script runs, and Cargo does not rerun the script for that value alone"
    )
}

impl Compilation<'_> {
    /// The product from its record, or else from `compile`.
    pub async fn recorded_or<T: Recordable>(
        &self,
        compile: impl Future<Output = Result<T>>,
    ) -> Result<Product<T>> {
        let result = match self.recorded() {
            Ok(product) => Ok(product),
            Err(miss) => {
                self.miss.replace(Some(miss));
                let compile = async {
                    self.begin_keeping()?;
                    compile.await
                };
                self.compile_and_record(compile).await
            }
        };
        // A failed step has already told the engine what may go on.
        result.inspect_err(|error| {
            if !error.is_consequence() {
                self.session.engine.stop();
            }
        })
    }

    /// What `compile` makes of one source. It has a record of its own, so that an edit to another
    /// source costs this one next to nothing.
    pub async fn source_recorded_or<T: Recordable>(
        &self,
        source: usize,
        compile: impl AsyncFnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let part = self.part(source);
        let product = match part.recorded() {
            Ok(product) => product,
            Err(_) => part.compile_and_record(compile(&part)).await?,
        };
        Ok(self.absorb(source, product))
    }

    fn recorded<T: Recordable>(&self) -> Result<Product<T>, Miss> {
        let (workspace, package) = (self.session.workspace(), &*self.session.package);
        // Kept files come from the steps, which a record skips.
        let entry = workspace.store.get(&self.key).filter(|_| self.session.keep.is_none());
        let entry = entry.ok_or_else(Miss::default)?;
        let record = json::parse::<Record>(&entry.note).map_err(|_| Miss::default())?;
        if let Some(miss) = record.miss(package, &workspace.files) {
            return Err(miss);
        }
        let contents = T::from_files(entry.files.into_iter().map(|(bytes, _)| bytes).collect());
        Ok(record.into_product(contents.ok_or_else(Miss::default)?, package))
    }

    async fn compile_and_record<T: Recordable>(
        &self,
        compile: impl Future<Output = Result<T>>,
    ) -> Result<Product<T>> {
        let start = SystemTime::now();
        let contents = compile.await?;
        let flags = self.spec.flags.for_arch(self.targets.any())?;
        let mut settings = self.spec.defines.values().map(String::as_str).chain(flags);
        if let Some(word) = settings.find_map(mentions::volatile_word) {
            self.forgo_record(uncached_note(&format!("a macro of {}", self.spec.title()), word));
        }
        let (dependencies, warnings) = (self.dependencies.take(), self.take_warnings());
        let figures = Vec::from_iter(self.figures.take());
        let (key, package, tools, files) =
            (self.key, self.session.package.clone(), self.tools.clone(), contents.to_files());
        let save = move |workspace: &Workspace, _: &Cancel| {
            let (record, can_be_kept) =
                Record::new(dependencies, warnings, figures, &package, &workspace.files, start);
            if can_be_kept && tools.iter().all(|tool| workspace.files.is_unchanged(tool)) {
                workspace.store.put(&key, &Entry::new(json::compact(&record), files));
            }
            Ok(Arc::new(record))
        };
        let (engine, purpose) =
            (&self.session.engine, self.purpose(None, Vec::new(), Stage::Bookkeeping, 0));
        let record = engine.conclude(&purpose, engine.attempt_uncached(&purpose, save).await)?;
        Ok(Arc::unwrap_or_clone(record).into_product(contents, &self.session.package))
    }

    /// Keeps the product out of the cache, and tells the user `why`.
    pub fn forgo_record(&self, why: String) {
        self.dependencies.borrow_mut().is_incomplete = true;
        self.warn(why);
    }
}
