//! The planning pass: an unoptimised compile that says which kernels a source has, and what each reaches.
//!
//! It gives both witnesses of what an edit changed. The lowered C is blind to the bits of a NaN, and
//! the unoptimised PTX to `__restrict__` and `#pragma unroll`, so a fingerprint covers both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cuda_fatbin::Arch;

use super::pieces::{self, Lines, Pieces};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};
use crate::base::sorted::{map_of, set_of};
use crate::cxx::inlining;
use crate::cxx::lowered::Kind;
use crate::cxx::outline::Outline;
use crate::cxx::program::{Obstacle, Program};
use crate::exec::{Blob, Failure, Output, Step, Workspace, try_join, try_join_all};
use crate::kernels::compile::front_end_purpose;
use crate::kernels::sharing::front_end_options;
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{Unit, Units};
use crate::toolkit::{NvccCommand, Tool};

pub(super) const LOWERED: &str = "--gen_device_file_name";
const STUB: &str = "--stub_file_name";

/// One source's plan for each built architecture. Architectures with equal text share one.
pub(crate) type Plans = BTreeMap<Arch, Arc<Plan>>;

pub(crate) struct Plan {
    /// The C that registers and launches the kernels, for a library.
    pub stub: Option<Blob>,
    pub kernels: BTreeMap<String, PlannedKernel>,
    pub(super) variables: BTreeSet<String>,
    /// Why the kernels must be optimised in one run and stay in one image, with the source line.
    pub(super) obstacle: Option<String>,
    pub(super) program: Program,
    pub(super) unoptimised: Pieces,
    /// The text of the toolkit's and the system's headers.
    pub(super) headers: Digest,
    /// The bytes of the preprocessed text.
    pub(super) text_len: u64,
}

pub(crate) struct PlannedKernel {
    /// The number of its body in the text.
    pub(super) body: usize,
    /// This tells the instances of one template apart, unless their names print alike.
    pub(super) id: u64,
    pub(super) cost: u64,
    /// Its body must stay the outermost block, so a shard that leaves it out still instantiates it.
    pub(super) has_restricted_locals: bool,
    /// The variables that it reaches, each with whether the host cannot reach it.
    pub(super) variables: BTreeMap<String, bool>,
}

impl Plan {
    /// Covers all that shapes these kernels and variables, by both witnesses.
    pub(super) fn fingerprint<'a>(
        &self,
        symbols: impl Iterator<Item = &'a String> + Clone,
    ) -> Digest {
        let mut key = Key::new("symbols");
        key.add(self.program.fingerprint(symbols.clone()).as_bytes());
        key.add(self.unoptimised.fingerprint(symbols.clone()).as_bytes()).add_all(symbols).finish()
    }

    /// Covers all that shapes the source's PTX, by both witnesses.
    pub(super) fn whole_fingerprint(&self) -> Digest {
        let mut key = Key::new("source");
        key.add(self.program.whole_fingerprint().as_bytes());
        key.add_all(self.unoptimised.all.iter().map(|piece| &piece.text)).finish()
    }
}

/// The error is a fallback if the source cannot be planned.
pub(super) async fn plan_units(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
) -> Result<Plans> {
    let mut alike = Vec::<(_, &Arc<Unit>, Vec<Arch>)>::new();
    let built = product.targets.built_archs();
    // The oldest architecture of a text may be one that is only described. Its types pass serves.
    for unit in units.values().filter(|unit| unit.source == source) {
        let input = (unit.shipped().digest, front_end_options(product, unit.arch)?);
        let at = alike.iter().position(|(known, ..)| *known == input).unwrap_or(alike.len());
        if at == alike.len() {
            alike.push((input, unit, Vec::new()));
        }
        alike[at].2.extend(built.get(&unit.arch));
    }
    alike.retain(|(.., archs)| !archs.is_empty());
    let plans = alike.iter().map(|(_, unit, archs)| plan_unit(product, unit, archs));
    let plans = try_join_all(plans).await?;
    let mut by_arch = Plans::new();
    for ((_, unit, archs), (plan, said)) in alike.iter().zip(plans) {
        // Shards come from the cache by their fingerprints, so only this pass has today's lines.
        log.add_tool_output(&front_end_purpose(product, unit, source, archs.clone()), &said);
        by_arch.extend(archs.iter().map(|arch| (*arch, plan.clone())));
    }
    Ok(by_arch)
}

/// The step that is both a module's types pass and its planning pass, if one step can be.
/// Its outputs are the PTX and the lowered C.
pub(crate) fn types_and_plan_step(product: &Product, unit: &Unit) -> Result<Option<Step>> {
    let is_same_text = unit.described.digest == unit.shipped().digest;
    let Some(text) =
        unit.with_ids.as_ref().filter(|_| is_same_text && product.spec.library.is_none())
    else {
        return Ok(None);
    };
    let shipping = product.recipes.command(product.recipes.source_mode(), unit.arch, Tool::Cicc)?;
    let mut command = front_end_command(product, Mode::Types, unit.arch)?;
    // This flag makes the lowered C differ from a shard's. The debug info needs only `-g`.
    command.args.retain(|arg| arg != "--debug_mode");
    // cicc writes the lowered C only together with the files for host code.
    for flag in ["--gen_c_file_name", STUB, LOWERED] {
        command.args.splice(0..0, [flag.to_owned(), shipping.expect_value(flag)?]);
    }
    let step = front_end_step(product, command, unit.source, text)?;
    Ok(Some(step.output(shipping.expect_value(LOWERED)?)))
}

/// Its outputs are the PTX, the lowered C and, for a library, the stub.
fn plan_step(product: &Product, unit: &Unit) -> Result<Step> {
    let text = unit.with_ids.as_ref().ok_or_else(|| Error::fallback("it is light".to_owned()))?;
    let mut command =
        product.recipes.command(product.recipes.source_mode(), unit.arch, Tool::Cicc)?;
    let (lowered, stub) = (command.expect_value(LOWERED)?, command.expect_value(STUB)?);
    command.args.retain(|arg| !arg.starts_with("--Ofast-compile"));
    command.args.insert(0, "-O0".to_owned());
    let step = front_end_step(product, command, unit.source, text)?.output(lowered);
    Ok(if product.spec.library.is_some() { step.output(stub) } else { step })
}

/// The plan, and the compiler's warnings.
async fn plan_unit(
    product: &Product<'_>,
    unit: &Arc<Unit>,
    archs: &[Arch],
) -> Result<(Arc<Plan>, String)> {
    let (step, stage) = match types_and_plan_step(product, unit)? {
        Some(step) => (step, Stage::Types),
        None => (plan_step(product, unit)?, Stage::Plan),
    };
    let purpose = product.purpose(Some(unit.source), archs.to_vec(), stage, unit.weight);
    let compile = async {
        match product.attempt(step, &purpose).await {
            Err(Failure::Refused(said)) => Err(refusal("its unoptimised compile", &said)),
            result => product.session.engine.conclude(&purpose, result),
        }
    };
    let own = unit.clone();
    let outline = move |_: &Workspace| {
        let text = own.shipped().read()?;
        Ok((Arc::new(Outline::of(&text, &own.own_files, own.exact.is_some())), text.len() as u64))
    };
    let (output, outline) = try_join(compile, product.run_on_worker(&purpose, outline)).await?;
    let plan = read_witnesses(product, unit, &output, outline, &purpose).await?;
    Ok((plan, inlining::restored(&output.log)))
}

/// The fallback for a step of ours that cicc refused. If the source is at fault, the whole compile says so.
pub(super) fn refusal(step: &str, said: &str) -> Error {
    let line = said.lines().find(|line| line.contains("rror")).unwrap_or_default();
    Error::fallback(format!("{step} fails: {}", line.split_once("): ").map_or(line, |it| it.1)))
}

async fn read_witnesses(
    product: &Product<'_>,
    unit: &Arc<Unit>,
    output: &Output,
    (outline, text_len): (Arc<Outline>, u64),
    purpose: &Purpose,
) -> Result<Arc<Plan>> {
    let (output, unit) = (output.clone(), unit.clone());
    let read = move |_: &Workspace| {
        let (ptx, lowered) = (output.files[0].read()?, output.files[1].read()?);
        let lines = if unit.exact.is_some() { Lines::Keep } else { Lines::Drop };
        // Both are on the way from every edit to its shard.
        let (unoptimised, program) = std::thread::scope(|scope| {
            let unoptimised = scope.spawn(|| pieces::read(&String::from_utf8_lossy(&ptx), lines));
            let program = Program::read(&lowered, &outline);
            (unoptimised.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), program)
        });
        let plan = || {
            let (program, unoptimised) = (program.map_err(|it| located(&it, &unit))?, unoptimised?);
            let variables =
                program.symbols(Kind::Variable).filter(|it| unoptimised.get(it).is_some());
            Ok::<_, String>(Arc::new(Plan {
                stub: output.files.get(2).cloned(),
                kernels: planned_kernels(&program, &unoptimised)?,
                variables: set_of(variables.cloned()),
                obstacle: program.obstacle.as_ref().map(|it| located(it, &unit)),
                program,
                unoptimised,
                headers: outline.foreign,
                text_len,
            }))
        };
        Ok(plan())
    };
    product.run_on_worker(purpose, read).await?.map_err(Error::fallback)
}

fn planned_kernels(
    program: &Program,
    ptx: &Pieces,
) -> Result<BTreeMap<String, PlannedKernel>, String> {
    let costs = program.costs();
    let kernels = ptx.all.iter().filter(|piece| piece.kind == pieces::Kind::Kernel).map(|piece| {
        let Some(((body, id), &cost)) = piece.id.zip(costs.get(&piece.name)) else {
            return Err(format!("the body of the kernel `{}` was not found", piece.name));
        };
        let variables = program.variables_of(&piece.name);
        let has_restricted_locals = program.has_restricted_locals(&piece.name);
        Ok((piece.name.clone(), PlannedKernel { body, id, cost, has_restricted_locals, variables }))
    });
    Ok(map_of(kernels.collect::<Result<Vec<_>, _>>()?))
}

fn located(Obstacle { why, file, line }: &Obstacle, unit: &Unit) -> String {
    match unit.lines.locate(*line).filter(|_| unit.exact.is_none()) {
        Some(at) => format!("{why} ({}:{})", at.file, at.line),
        None => format!("{why} ({file}:{line})"),
    }
}
