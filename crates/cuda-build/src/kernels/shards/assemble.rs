//! Joins the PTX of a source's shards, and runs ptxas on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cuda_fatbin::Arch;

use super::grouping::{Group, Tie, deal, inseparable_groups, shard_limit};
use super::left_out::stand_ins;
use super::optimise::{Optimised, optimise, pieces_of, purpose_of};
use super::pieces::{Pieces, Selection};
use super::schedule::{Schedule, Shard, Twins};
use super::{Request, is_wanted};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::exec::{Blob, Workspace, try_join_all};
use crate::kernels::compile::{Assembled, attempt_assembly, retarget, with_portable_paths};
use crate::kernels::ptx::with_target;
use crate::product::{Log, Product, Purpose, Stage};
use crate::sources::preprocess::Units;
use crate::spec::selection::ONLY_VARIABLE;

/// ptxas takes about a second for this many bytes, and from there on is worth several threads.
const LARGE_PTX: u64 = 1 << 20;

/// What goes into one fatbin.
pub(crate) struct Part {
    /// Its kernels and variables. This is empty if it is the only part.
    pub symbols: BTreeSet<String>,
    pub code: BTreeMap<Arch, Assembled>,
}

/// A source whose shards have been optimised.
pub(super) struct Compiled<'a> {
    pub units: &'a Units,
    pub source: usize,
    pub schedule: &'a Schedule,
    /// For each shard of the schedule.
    pub optimised: Vec<Optimised>,
    pub request: &'a Request,
}

/// The pieces of some shards, each with the symbols to take from it.
type Takes = Vec<(Arc<Pieces>, BTreeSet<String>)>;

pub(super) async fn assemble_parts(
    product: &Product<'_>,
    log: &Log,
    compiled: Compiled<'_>,
    are_apart: bool,
) -> Result<Vec<Part>> {
    let symbols = Arc::new(if are_apart {
        symbols_of_parts(product, &compiled)
    } else {
        vec![BTreeSet::new()]
    });
    let for_twins = async |twins: &Twins| {
        let ptx = ptx_of_parts(product, log, &compiled, twins, symbols.clone()).await?;
        let unit = &compiled.units[&(compiled.source, twins.archs[0])];
        let is_large = |ptx: &Blob| ptx.path.metadata().is_ok_and(|file| file.len() >= LARGE_PTX);
        let is_heavy =
            compiled.request.why_whole.is_none() && matches!(&ptx[..], [ptx] if is_large(ptx));
        let assemble = async |part: usize, arch: Arch| {
            let weight = unit.weight / symbols.len() as u64;
            let purpose = product.purpose(Some(unit.source), vec![arch], Stage::Assemble, weight);
            let purpose = Purpose { uses_threads: is_heavy, ..purpose };
            let ptx = match arch == unit.arch {
                true => ptx[part].clone(),
                false => retarget(product, log, &ptx[part], arch, &purpose).await?,
            };
            let assembled =
                attempt_assembly(product, log, product.recipes.source_mode(), &ptx, &purpose).await;
            let cubin = product.conclude(log, &purpose, assembled)?.first()?;
            Ok((part, arch, Assembled { ptx, stub: None, cubin, purpose }))
        };
        let each =
            (0..symbols.len()).flat_map(|part| twins.archs.iter().map(move |arch| (part, *arch)));
        try_join_all(each.map(|(part, arch)| assemble(part, arch))).await
    };
    let assembled = try_join_all(compiled.schedule.twins.iter().map(for_twins)).await?;
    let mut parts = Vec::from_iter(
        symbols.iter().map(|it| Part { symbols: it.clone(), code: BTreeMap::new() }),
    );
    for (part, arch, code) in assembled.into_iter().flatten() {
        parts[part].code.insert(arch, code);
    }
    Ok(parts)
}

/// A kernel is in the same part on every architecture.
fn symbols_of_parts(
    product: &Product,
    Compiled { schedule, request, .. }: &Compiled,
) -> Vec<BTreeSet<String>> {
    let (plans, is_wanted) =
        (Vec::from_iter(schedule.twins.iter().map(|it| &*it.plan)), is_wanted(request));
    let limit = plans.first().map_or(0, |plan| shard_limit(plan, true));
    let groups = deal(&inseparable_groups(&plans, &is_wanted, Tie::AnyVariable), limit);
    let mut parts = Vec::from_iter(groups.iter().map(|group| set_of(group.symbols().cloned())));
    let left_out = set_of(
        plans.iter().flat_map(|plan| plan.kernels.keys()).filter(|it| !is_wanted(it)).cloned(),
    );
    parts.extend(Some(left_out).filter(|it| !it.is_empty() && product.spec.library.is_some()));
    if parts.len() == 1 { vec![BTreeSet::new()] } else { parts }
}

/// The PTX of each part, for the first of the twins.
async fn ptx_of_parts(
    product: &Product<'_>,
    log: &Log,
    compiled: &Compiled<'_>,
    twins: &Twins,
    parts: Arc<Vec<BTreeSet<String>>>,
) -> Result<Vec<Blob>> {
    let unit = &compiled.units[&(compiled.source, twins.archs[0])];
    let purpose = product.purpose(Some(unit.source), twins.archs.clone(), Stage::Bookkeeping, 0);
    if let Some(whole) = twins.whole.filter(|_| parts.len() == 1) {
        let ptx = compiled.optimised[whole].files[0].clone();
        return Ok(vec![
            with_portable_paths(product, log, product.recipes.source_mode(), unit, ptx, &purpose)
                .await?,
        ]);
    }
    let take = async |(index, symbols): (&usize, &BTreeSet<String>)| {
        let (shard, optimised) = (&compiled.schedule.shards[*index], &compiled.optimised[*index]);
        Ok((pieces_of(product, log, shard, optimised, &purpose).await?, symbols.clone()))
    };
    let mut takes = try_join_all(twins.takes.iter().map(take)).await?;
    if product.spec.library.is_some() && compiled.request.wanted.is_some() {
        takes.push(left_out_kernels(product, compiled, twins)?);
    }
    let disputing = match join(product, twins, &takes, &parts, &purpose).await? {
        Ok(ptx) => return Ok(ptx),
        Err(kernels) => kernels,
    };
    let groups =
        inseparable_groups(&[&twins.plan], &is_wanted(compiled.request), Tie::PrivateState);
    let group = Group::joined(groups.iter().filter(|group| !group.kernels.is_disjoint(&disputing)));
    log.note(unit.source, format!("{} kernels were optimised again, together, since they share a function that is not inlined", group.kernels.len()));
    let shard =
        Shard { archs: twins.archs.clone(), plan: twins.plan.clone(), group, is_whole: false };
    let optimised = optimise(product, log, unit, &shard).await?;
    let pieces =
        pieces_of(product, log, &shard, &optimised, &purpose_of(product, unit, &shard)).await?;
    takes
        .iter_mut()
        .for_each(|(_, symbols)| symbols.retain(|it| !shard.group.kernels.contains(it)));
    takes.insert(0, (pieces, set_of(shard.group.symbols().cloned())));
    join(product, twins, &takes, &parts, &purpose).await?.map_err(|_| {
        Error::fallback("its shards disagree about a function or a variable".to_owned())
    })
}

fn left_out_kernels(
    product: &Product,
    compiled: &Compiled,
    twins: &Twins,
) -> Result<(Arc<Pieces>, BTreeSet<String>)> {
    let cause = match &product.spec.selection {
        selection if selection.only.is_none() => ONLY_VARIABLE.to_owned(),
        selection if selection.chosen.is_none() => "`.only` in build.rs".to_owned(),
        _ => format!("`.only` in build.rs, or by {ONLY_VARIABLE}"),
    };
    let why = format!("this kernel was left out of {} by {cause}", product.spec.title());
    let (label, is_wanted) =
        (&product.spec.sources[compiled.source].label, is_wanted(compiled.request));
    let symbols = set_of(twins.plan.kernels.keys().filter(|it| !is_wanted(it)).cloned());
    Ok((Arc::new(stand_ins(&twins.plan, &is_wanted, label, &why)?), symbols))
}

/// The PTX of each part, or else the kernels that must be optimised together first.
async fn join(
    product: &Product<'_>,
    twins: &Twins,
    takes: &Takes,
    parts: &Arc<Vec<BTreeSet<String>>>,
    purpose: &Purpose,
) -> Result<Result<Vec<Blob>, BTreeSet<String>>> {
    let (plan, arch, takes, parts) =
        (twins.plan.clone(), twins.archs[0], takes.clone(), parts.clone());
    let join = move |workspace: &Workspace| {
        let taken = Vec::from_iter(
            takes.iter().map(|(pieces, symbols)| (&**pieces, symbols.iter().collect())),
        );
        let selection = Selection::of(&taken);
        let disputing = selection.disputing_kernels();
        if !disputing.is_empty() {
            return Ok(Err(set_of(disputing.into_iter().map(str::to_owned))));
        }
        let header = with_target(
            &takes.first().map_or(&plan.unoptimised, |(pieces, _)| pieces).header,
            &arch.to_string(),
        )?;
        let store = |symbols: &BTreeSet<String>| {
            let symbols = Some(symbols).filter(|_| parts.len() > 1);
            workspace
                .scratch
                .store(selection.module(&header, symbols, &plan.unoptimised).as_bytes())
        };
        parts.iter().map(store).collect::<Result<_>>().map(Ok)
    };
    product.run_on_worker(purpose, join).await
}
