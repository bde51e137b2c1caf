//! Preprocessing: the only work that reads the user's files. All later steps see just its text.

mod expansion;

mod preprocessor;
mod unit;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use cuda_fatbin::Arch;

pub(crate) use self::expansion::Expansion;
pub(crate) use self::preprocessor::{HostText, Preprocessed, Preprocessor};
pub(crate) use self::unit::Unit;
use self::unit::{Planning, UnitRequest};
use crate::base::error::{Result, bail};
use crate::base::sorted::map_of;
use crate::exec::{Cancel, Command, Failure, Workspace, try_join_all};
use crate::product::keep::keep_command;
use crate::product::report::warn_undescribable;
use crate::product::{Log, Product, Purpose, Stage};
use crate::spec::data_model::DataModel;
use crate::toolkit::Tool;

/// A product's preprocessed sources, by source and architecture.
pub(crate) type Units = BTreeMap<(usize, Arch), Arc<Unit>>;

/// Every source of a module, for each of `archs`.
pub(crate) async fn preprocess_all(
    product: &Product<'_>,
    log: &Log,
    archs: &BTreeSet<Arch>,
) -> Result<Units> {
    let units = preprocess_sources(product, log, 0..product.spec.sources.len(), archs).await?;
    let is_placed = |instance| units.values().any(|unit| unit.instances.contains(instance));
    if let Some(instance) = product.spec.instances.iter().find(|instance| !is_placed(instance)) {
        bail!(
            "no source of {} names the template of {instance:?}; check its spelling, or add the source that defines it",
            product.spec.title()
        );
    }
    Ok(units)
}

/// Sources with device code, for each of `archs`.
pub(crate) async fn preprocess_sources(
    product: &Product<'_>,
    log: &Log,
    sources: Range<usize>,
    archs: &BTreeSet<Arch>,
) -> Result<Units> {
    let each = sources
        .flat_map(|source| archs.iter().map(move |arch| preprocess(product, log, source, *arch)));
    let units = try_join_all(each).await?.into_iter().flatten();
    Ok(map_of(units.map(|unit| ((unit.source, unit.arch), unit))))
}

/// `None` if it fails for an architecture that this build does not ship.
async fn preprocess(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    arch: Arch,
) -> Result<Option<Arc<Unit>>> {
    let (spec, mode) = (&product.spec, product.recipes.source_mode());
    let front_end = product.recipes.command(mode, arch, Tool::Cicc)?;
    let request = UnitRequest {
        source,
        arch,
        input: product.inputs[source].clone(),
        instances: product.spec.instances.clone(),
        is_only_source: product.spec.sources.len() == 1,
        has_debug_info: front_end.has("-g"),
        has_line_info: front_end.has("-generate-line-info"),
        is_listed: product.session.keep.is_some(),
        planning: match product.reason_not_to_plan()? {
            Some(_) => Planning::Never,
            None if spec.library.is_some()
                || spec.selection.incremental
                || spec.selection.is_restricted() =>
            {
                Planning::Always
            }
            None => Planning::UnlessTiny,
        },
        foreign_long_size: Some(product.spec.data_model.long_size)
            .filter(|size| *size != DataModel::of_build_machine().long_size),
    };
    let command = product.recipes.preprocess_command(mode, arch, Tool::DevicePreprocessor)?;
    let purpose = product.purpose(Some(source), vec![arch], Stage::Preprocess, 0);
    let work = move |preprocessor: &Preprocessor, workspace: &Workspace, cancel: &Cancel| {
        request.run(preprocessor, workspace, cancel)
    };
    match attempt_preprocessing(product, log, command, &purpose, work).await {
        Err(Failure::Refused(said)) if !product.targets.must_compile(arch) => {
            log.forgo_record();
            warn_undescribable(product, log, &purpose, &said);
            Ok(None)
        }
        result => product.session.engine.conclude(&purpose, result).map(Some),
    }
}

/// Runs `work` on a worker thread, and keeps the warnings and the files that it reports.
pub(crate) async fn attempt_preprocessing<T: Clone + Send + 'static>(
    product: &Product<'_>,
    log: &Log,
    command: Command,
    purpose: &Purpose,
    work: impl FnOnce(&Preprocessor, &Workspace, &Cancel) -> Result<Preprocessed<T>, Failure>
    + Send
    + 'static,
) -> Result<T, Failure> {
    let source = purpose.source.map(|source| product.inputs[source].as_str());
    let preprocessor = Preprocessor::new(
        command,
        product.session.package.clone(),
        product.host.clone(),
        &product.spec,
        source,
    );
    let work = move |workspace: &Workspace, cancel: &Cancel| work(&preprocessor, workspace, cancel);
    let done = product.session.engine.attempt_uncached(purpose, work).await?;
    keep_command(product, &done.command)?;
    log.add_tool_output(purpose, &done.log);
    log.add_dependencies(purpose.source, done.dependencies);
    Ok(done.result)
}
