//! Runs the optimiser on one shard, unless the cache has a shard with the same fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::pieces::{self, Kind, Lines, Pieces};
use super::plan::{LOWERED, refusal};
use super::schedule::Shard;
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::cxx::kernel_bodies::{Keep, with_only};
use crate::exec::{Blob, Failure, FunctionInput, Output, Step, Workspace};
use crate::kernels::compile::front_end_purpose;
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Product, Purpose, Stage};
use crate::sources::preprocess::Unit;
use crate::toolkit::{NvccCommand, Tool};

/// Leaving kernels out makes code unreachable or unused, and needs `if constexpr`. Under `-Werror`
/// those warnings would fail the run. The planning pass has the warnings that the user sees.
const WARNINGS_OF_A_SHARD: &str = "--diag_suppress=111,128,177,185,550,2912";

/// What became of one shard.
#[derive(Clone)]
pub(super) struct Optimised {
    /// cicc's own PTX for a whole source. For any other shard, the two files of its pieces.
    pub files: Vec<Blob>,
    pub was_cached: bool,
}

#[derive(Clone)]
enum Lookup {
    Found(Vec<Blob>),
    /// The text to compile, and the name under which to remember the result.
    Missing(Blob, Option<Digest>),
}

pub(super) async fn optimise(
    product: &Product<'_>,
    log: &Log,
    unit: &Arc<Unit>,
    shard: &Shard,
) -> Result<Optimised> {
    let purpose = purpose_of(product, unit, shard);
    let (text, alias) = match look_up(product, unit, shard, &purpose).await? {
        Lookup::Found(files) => return Ok(Optimised { files, was_cached: true }),
        Lookup::Missing(text, alias) => (text, alias),
    };
    let mut step = shard_step(product, unit, &text, shard.is_whole)?;
    let mut output = match product.attempt(step.clone(), &purpose).await {
        Err(Failure::Refused(said)) => return Err(refusal("one of its shards", &said)),
        result => product.session.engine.conclude(&purpose, result)?,
    };
    let warnings = optimisers_messages(&output.log);
    log.add_tool_output(&purpose.at(Stage::FrontEnd), &warnings);
    if !shard.is_whole {
        check_against_plan(product, shard, &output, &purpose).await?;
        step = cut_step(&output.first()?, shard);
        output = run_cut(product, log, step.clone(), &purpose).await?;
    }
    if let Some(alias) = alias.filter(|_| warnings.is_empty()) {
        let ptx = shard.is_whole.then(|| output.first()).transpose()?;
        let remember = move |workspace: &Workspace| {
            if !ptx.map(|ptx| ptx.read()).transpose()?.is_some_and(|ptx| has_numbered_names(&ptx)) {
                workspace.add_alias(&alias, &step);
            }
            Ok(())
        };
        product.run_on_worker(&purpose, remember).await?;
    }
    Ok(Optimised { files: output.files, was_cached: false })
}

/// The error is a fallback if the shard's parser read its kernels otherwise than the planning pass did.
async fn check_against_plan(
    product: &Product<'_>,
    shard: &Shard,
    output: &Output,
    purpose: &Purpose,
) -> Result<()> {
    let (Shard { plan, group, .. }, lowered) = (shard.clone(), output.files[1].clone());
    let compare = move |_: &Workspace| {
        Ok(match plan.program.difference_in_shard(&lowered.read()?, group.symbols()) {
            Ok(difference) => difference.map(|name| {
                let name = cuda_fatbin::cpp_name(&name).unwrap_or(name);
                format!("the meaning of `{name}` depends on which kernel first uses a template")
            }),
            Err(obstacle) => Some(obstacle.why),
        })
    };
    let why = product.run_on_worker(&purpose.at(Stage::Bookkeeping), compare).await?;
    why.map_or(Ok(()), |why| Err(Error::fallback(why)))
}

/// The planning pass repeats the parser's messages, which have a number and indented details, but not these.
fn optimisers_messages(log: &str) -> String {
    let is_parsers = |line: &str| {
        line.starts_with(char::is_whitespace) || line.starts_with("Remark: ") || line.contains(" #")
    };
    log.split_inclusive('\n').filter(|line| !is_parsers(line)).collect()
}

pub(super) fn purpose_of(product: &Product, unit: &Unit, shard: &Shard) -> Purpose {
    let purpose = front_end_purpose(product, unit, unit.source, shard.archs.clone());
    if shard.is_whole { purpose } else { purpose.at(Stage::Shard) }
}

/// Its outputs are the PTX and, unless it is whole, the lowered C.
pub(super) fn shard_step(
    product: &Product,
    unit: &Unit,
    text: &Blob,
    is_whole: bool,
) -> Result<Step> {
    let mode = product.recipes.source_mode();
    if is_whole {
        let command = front_end_command(product, mode, unit.arch)?;
        return front_end_step(product, command, unit.source, text);
    }
    let mut command = product.recipes.command(mode, unit.arch, Tool::Cicc)?;
    command.args.insert(0, WARNINGS_OF_A_SHARD.to_owned());
    let lowered = command.expect_value(LOWERED)?;
    Ok(front_end_step(product, command, unit.source, text)?.output(lowered))
}

async fn look_up(
    product: &Product<'_>,
    unit: &Arc<Unit>,
    shard: &Shard,
    purpose: &Purpose,
) -> Result<Lookup> {
    let step = shard_step(product, unit, unit.shipped(), shard.is_whole)?;
    // The numbers of a whole source's files change with its host code.
    let is_trusted =
        !(product.spec.selection.whole_files || (shard.is_whole && unit.exact.is_some()));
    let (unit, shard, device) = (unit.clone(), shard.clone(), product.host.attribute("device"));
    let look_up = move |workspace: &Workspace| {
        let alias = (is_trusted && workspace.store.dir().is_some()).then(|| {
            let Shard { plan, group, .. } = &shard;
            let code = if shard.is_whole {
                plan.whole_fingerprint()
            } else {
                plan.fingerprint(group.symbols())
            };
            // The step brings the tool, its arguments and the module's id.
            let step = step.with_blobs_known_by(code).key();
            Key::versioned("shard").add(step.as_bytes()).add(plan.headers.as_bytes()).finish()
        });
        if let Some(output) = alias.map(|it| workspace.cached_by_alias(&it)).transpose()?.flatten()
        {
            return Ok(Lookup::Found(output.files));
        }
        let mut text = unit.shipped().clone();
        if !shard.is_whole {
            let keep = kept_bodies(&shard, unit.bodies.len());
            text =
                workspace.scratch.store(&with_only(&text.read()?, &unit.bodies, &keep, &device))?;
        }
        Ok(Lookup::Missing(text, alias))
    };
    product.run_on_worker(purpose, look_up).await
}

pub(super) fn kept_bodies(Shard { plan, group, .. }: &Shard, count: usize) -> Vec<Keep> {
    let mut bodies = BTreeMap::<usize, (BTreeSet<u64>, bool)>::new();
    let kept = group.kernels.iter().map(|symbol| &plan.kernels[symbol]);
    let outermost = set_of(kept.filter(|it| it.has_restricted_locals).map(|it| it.body));
    for (symbol, kernel) in &plan.kernels {
        let (ids, has_others) = bodies.entry(kernel.body).or_default();
        match group.kernels.contains(symbol) {
            true => _ = ids.insert(kernel.id),
            false => *has_others = true,
        }
    }
    let keep = |body: usize| match bodies.remove(&body) {
        // A template without instances costs nothing.
        None | Some((_, false)) => Keep::All,
        // Another kernel's body may be what instantiates an idle variable.
        Some((ids, true)) if group.has_idle_variables || outermost.contains(&body) => {
            Keep::Instances(ids)
        }
        Some((ids, true)) if ids.is_empty() => Keep::Nothing,
        Some((ids, true)) => Keep::InstancesAlone(ids),
    };
    (0..count).map(keep).collect()
}

/// The pieces of what `optimise` returned.
pub(super) async fn pieces_of(
    product: &Product<'_>,
    log: &Log,
    shard: &Shard,
    optimised: &Optimised,
    purpose: &Purpose,
) -> Result<Arc<Pieces>> {
    let files = match shard.is_whole {
        true => run_cut(product, log, cut_step(&optimised.files[0], shard), purpose).await?.files,
        false => optimised.files.clone(),
    };
    let read = move |_: &Workspace| {
        Ok(Arc::new(Pieces::from_files(&files[0].read()?, &files[1].read()?)?))
    };
    product.run_on_worker(purpose, read).await
}

async fn run_cut(
    product: &Product<'_>,
    log: &Log,
    step: Step,
    purpose: &Purpose,
) -> Result<Output> {
    let output = product.run(log, step, &purpose.at(Stage::Bookkeeping)).await?;
    match &output.files[..] {
        [why] => Err(Error::fallback(String::from_utf8_lossy(&why.read()?).into_owned())),
        _ => Ok(output),
    }
}

/// Its outputs are the files of the shard's own pieces, or else one that says what is wrong.
fn cut_step(ptx: &Blob, Shard { group, .. }: &Shard) -> Step {
    let cut = |input: &FunctionInput| {
        let [kernels, variables] = [0, 1]
            .map(|at| Vec::from_iter(input.args[at].split_terminator(',').map(str::to_owned)));
        Ok(own_pieces(&input.text(0), &kernels, &variables).unwrap_or_else(|why| vec![why.into()]))
    };
    let args = [&group.kernels, &group.variables]
        .map(|names| Vec::from_iter(names.iter().cloned()).join(","));
    Step::function("cut into pieces", cut, [ptx.clone()], args.into())
}

fn own_pieces(ptx: &str, kernels: &[String], variables: &[String]) -> Result<Vec<Vec<u8>>, String> {
    let pieces = pieces::read(ptx, Lines::Keep)?;
    if let Some(kernel) = kernels.iter().find(|it| pieces.get(it).is_none_or(|it| it.is_left_out)) {
        return Err(format!("a shard lacks its kernel `{kernel}`"));
    }
    let own = pieces.reached_from(kernels.iter().chain(variables));
    if let Some(piece) =
        own.iter().find(|it| it.kind != Kind::Kernel && has_numbered_names(it.name.as_bytes()))
    {
        return Err(format!("it has a variable that nvcc only numbers, `{}`", piece.name));
    }
    let roots = pieces.all.iter().filter(|it| it.kind != Kind::Function).map(|it| &it.name);
    let used = set_of(pieces.reached_from(roots).into_iter().map(|it| &it.name));
    if let Some(kept) =
        pieces.all.iter().find(|it| it.text.starts_with(".visible") && !used.contains(&it.name))
    {
        return Err(format!("a flag keeps the function `{}`, which no kernel calls", kept.name));
    }
    Ok(Pieces::to_files(&pieces.header, &own))
}

/// The fingerprint ignores the numbers in names such as `__T7`, so the PTX must not have any.
fn has_numbered_names(ptx: &[u8]) -> bool {
    let (mut at, len) = (0, ptx.len());
    while at + 3 < len {
        if ptx[at] == b'_' && ptx[at + 1] == b'_' {
            let is_word = at == 0 || !(ptx[at - 1].is_ascii_alphanumeric() || ptx[at - 1] == b'_');
            let is_numbered = matches!(ptx[at + 2], b'T' | b'C') && ptx[at + 3].is_ascii_digit();
            if (is_word && is_numbered) || ptx[at..].starts_with(b"__cuda_local_var_") {
                return true;
            }
        }
        at += 1;
    }
    false
}
