//! Preprocessing: the only work that reads the user's files. All later steps see just its text.

mod expansion;
pub(crate) mod inline_source;
mod markers;
mod preprocessor;
mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use cuda_fatbin::Arch;

pub(crate) use self::expansion::Expansion;
pub(crate) use self::markers::LineMap;
pub(crate) use self::preprocessor::{HostText, Preprocessed, Preprocessor};
pub(crate) use self::unit::Unit;
use self::unit::UnitRequest;
use super::{Compilation, Purpose, Stage};
use crate::base::error::{Result, bail};
use crate::base::sorted::map_of;
use crate::exec::{Cancel, Command, Failure, Workspace, try_join_all};
use crate::toolkit::Tool;

/// A product's preprocessed sources, by source and architecture.
pub(crate) type Units = BTreeMap<(usize, Arch), Arc<Unit>>;

impl Compilation<'_> {
    /// Every source of a module, for each of `archs`.
    pub async fn preprocess_all(&self, archs: &BTreeSet<Arch>) -> Result<Units> {
        let units = self.preprocess_sources(0..self.spec.sources.len(), archs).await?;
        let is_placed = |instance| units.values().any(|unit| unit.instances.contains(instance));
        if let Some(instance) = self.spec.instances.iter().find(|instance| !is_placed(instance)) {
            bail!(
                "no source of {} names the template of {instance:?}; check its spelling, or add the source that defines it",
                self.spec.title()
            );
        }
        Ok(units)
    }

    /// Sources with device code, for each of `archs`.
    pub async fn preprocess_sources(
        &self,
        sources: Range<usize>,
        archs: &BTreeSet<Arch>,
    ) -> Result<Units> {
        let each =
            sources.flat_map(|source| archs.iter().map(move |arch| self.preprocess(source, *arch)));
        let units = try_join_all(each).await?.into_iter().flatten();
        Ok(map_of(units.map(|unit| ((unit.source, unit.arch), unit))))
    }

    /// `None` if it fails for an architecture that this build does not ship.
    async fn preprocess(&self, source: usize, arch: Arch) -> Result<Option<Arc<Unit>>> {
        let mode = self.recipes.source_mode();
        let front_end = self.recipes.command(mode, arch, Tool::Cicc)?;
        let request = UnitRequest {
            source,
            arch,
            input: self.inputs[source].clone(),
            instances: self.spec.instances.clone(),
            is_only_source: self.spec.sources.len() == 1,
            has_debug_info: front_end.has("-g"),
            has_line_info: front_end.has("-generate-line-info"),
            is_listed: self.session.keep.is_some(),
        };
        let command = self.recipes.preprocess_command(mode, arch, Tool::DevicePreprocessor)?;
        let purpose = self.purpose(Some(source), vec![arch], Stage::Preprocess, 0);
        let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
            request.run(preprocessor, workspace, cancel)
        };
        match self.attempt_preprocessing(command, &purpose, work).await {
            Err(Failure::Refused(log)) if !self.targets.must_compile(arch) => {
                self.dependencies.borrow_mut().is_incomplete = true;
                self.warn_undescribable(&purpose, &log);
                Ok(None)
            }
            result => self.session.engine.conclude(&purpose, result).map(Some),
        }
    }

    /// Runs `work` on a worker thread, and keeps the warnings and the files that it reports.
    pub async fn attempt_preprocessing<T: Clone + Send + 'static>(
        &self,
        command: Command,
        purpose: &Purpose,
        work: impl FnOnce(&Preprocessor, &Workspace, &Cancel) -> Result<Preprocessed<T>, Failure>
        + Send
        + 'static,
    ) -> Result<T, Failure> {
        let source = purpose.source.map(|source| self.inputs[source].as_str());
        let preprocessor = Preprocessor::new(
            command,
            self.session.package.clone(),
            self.host.clone(),
            &self.spec,
            source,
        );
        let work =
            move |workspace: &Workspace, cancel: &Cancel| work(&preprocessor, workspace, cancel);
        let done = self.session.engine.attempt_uncached(purpose, work).await?;
        self.keep_command(&done.command)?;
        self.add_log(purpose, &done.log);
        if let (Some(miss), Some(source)) = (&mut *self.miss.borrow_mut(), purpose.source) {
            miss.note_read(source, &done.dependencies);
        }
        self.dependencies.borrow_mut().absorb(done.dependencies);
        Ok(done.result)
    }
}
