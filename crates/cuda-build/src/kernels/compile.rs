//! Compiles one source for many architectures.

use std::collections::{BTreeMap, BTreeSet};

use cuda_fatbin::Arch;

use super::sharing::front_end_groups;
use super::{ptx, simulated, threads};
use crate::base::error::Result;
use crate::base::sorted::map_of;
use crate::exec::{Blob, Failure, Output, try_join_all};
use crate::product::steps::{assemble_step, front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{Unit, Units};
use crate::toolkit::{NvccCommand, Tool};

/// What the front end made of one source for one architecture.
#[derive(Clone)]
pub(crate) struct FrontEndOutput {
    /// PTX, or in [`Mode::Ir`] link-time IR.
    pub code: Blob,
    /// The C that registers and launches the kernels, for a library.
    pub stub: Option<Blob>,
}

/// One source, compiled for one architecture.
pub(crate) struct Assembled {
    pub ptx: Blob,
    pub stub: Option<Blob>,
    pub cubin: Blob,
    pub purpose: Purpose,
}

/// Runs `front_end` and ptxas on one source for each architecture, and `finish` on each result.
/// Even PTX that ships alone is assembled, or its errors would wait for the program's user.
pub(crate) async fn compile_source<T>(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
    archs: &BTreeSet<Arch>,
    front_end: impl AsyncFn(&Unit, &Purpose) -> Result<FrontEndOutput>,
    finish: impl AsyncFn(Arch, Assembled) -> Result<T>,
) -> Result<BTreeMap<Arch, T>> {
    let mode = product.recipes.source_mode();
    let compile_group = async |group: Vec<Arch>| {
        let unit = &units[&(source, group[0])];
        let shared =
            front_end(unit, &front_end_purpose(product, unit, source, group.clone())).await?;
        let compile = async |arch: Arch| {
            let purpose = product.purpose(Some(source), vec![arch], Stage::Assemble, unit.weight);
            let FrontEndOutput { code: mut ptx, stub } = shared.clone();
            if arch != group[0] {
                ptx = retarget(product, log, &shared.code, arch, &purpose).await?;
            }
            let assembled = attempt_assembly(product, log, mode, &ptx, &purpose).await;
            let cubin = product.conclude(log, &purpose, assembled)?.first()?;
            Ok((arch, finish(arch, Assembled { ptx, stub, cubin, purpose }).await?))
        };
        try_join_all(group.iter().map(|arch| compile(*arch))).await
    };
    let groups = front_end_groups(product, log, units, source, archs).await?;
    let compiled = try_join_all(groups.into_iter().map(compile_group)).await?;
    Ok(map_of(compiled.into_iter().flatten()))
}

pub(crate) fn front_end_purpose(
    product: &Product,
    unit: &Unit,
    source: usize,
    archs: Vec<Arch>,
) -> Purpose {
    let lines = unit.exact.is_none().then(|| unit.lines.clone());
    Purpose { lines, ..product.purpose(Some(source), archs, Stage::FrontEnd, unit.weight) }
}

/// Runs cicc on a whole source, for the purpose's first architecture.
pub(crate) async fn run_front_end(
    product: &Product<'_>,
    log: &Log,
    mode: Mode,
    unit: &Unit,
    purpose: &Purpose,
) -> Result<FrontEndOutput> {
    let step_of = |command| front_end_step(product, command, unit.source, unit.shipped());
    let step = if product.spec.library.is_some() {
        let command = product.recipes.command(mode, purpose.archs[0], Tool::Cicc)?;
        let stub = command.expect_value("--stub_file_name")?;
        step_of(command)?.output(stub)
    } else {
        step_of(front_end_command(product, mode, purpose.archs[0])?)?
    };
    let output = product.run(log, step, purpose).await?;
    let code = with_portable_paths(product, log, mode, unit, output.first()?, purpose).await?;
    Ok(FrontEndOutput { code, stub: output.files.get(1).cloned() })
}

/// Takes the step's folder out of PTX that has line information.
pub(crate) async fn with_portable_paths(
    product: &Product<'_>,
    log: &Log,
    mode: Mode,
    unit: &Unit,
    code: Blob,
    purpose: &Purpose,
) -> Result<Blob> {
    if mode == Mode::Ir || unit.exact.is_none() {
        return Ok(code);
    }
    product
        .run(log, ptx::without_step_dir_step(&code), &purpose.at(Stage::Bookkeeping))
        .await?
        .first()
}

pub(crate) async fn retarget(
    product: &Product<'_>,
    log: &Log,
    ptx: &Blob,
    arch: Arch,
    purpose: &Purpose,
) -> Result<Blob> {
    product.run(log, ptx::retarget_step(ptx, arch), &purpose.at(Stage::Bookkeeping)).await?.first()
}

/// Whether the PTX uses dynamic parallelism.
pub(crate) async fn launches_kernels(
    product: &Product<'_>,
    log: &Log,
    ptx: &Blob,
    purpose: &Purpose,
) -> Result<bool> {
    product
        .run(log, ptx::find_launches_step(ptx), &purpose.at(Stage::Bookkeeping))
        .await?
        .first()?
        .parse()
}

/// Runs ptxas for the purpose's first architecture.
pub(crate) async fn attempt_assembly(
    product: &Product<'_>,
    log: &Log,
    mode: Mode,
    ptx: &Blob,
    purpose: &Purpose,
) -> Result<Output, Failure> {
    let is_threaded =
        purpose.uses_threads && threads::can_be_used(product, mode, purpose.archs[0])?;
    let flags = if is_threaded { &threads::FLAGS[..] } else { &[] };
    let mut output = product
        .attempt(assemble_step(product, mode, purpose.archs[0], ptx, flags)?, purpose)
        .await?;
    if is_threaded {
        let step = threads::forget_count_step(&output.first()?);
        output.files = product.run(log, step, &purpose.at(Stage::Bookkeeping)).await?.files;
    }
    // ptxas goes on without an undefined variable, and the kernel would fault.
    if output.log.contains("Unresolved extern variable") {
        return Err(Failure::Refused(output.log));
    }
    let cubin =
        with_ptx_if_simulated(product, log, output.first()?, std::slice::from_ref(ptx), purpose)
            .await?;
    Ok(Output { files: vec![cubin], ..output })
}

/// Appends the PTX of `sources`, if the simulator runs the purpose's first architecture.
pub(crate) async fn with_ptx_if_simulated(
    product: &Product<'_>,
    log: &Log,
    cubin: Blob,
    sources: &[Blob],
    purpose: &Purpose,
) -> Result<Blob> {
    if product.targets.simulated != Some(purpose.archs[0]) {
        return Ok(cubin);
    }
    let step = simulated::attach_ptx_step(&cubin, sources);
    product.run(log, step, &purpose.at(Stage::Bookkeeping)).await?.first()
}
