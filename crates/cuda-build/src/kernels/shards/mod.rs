//! Compiles a source's kernels in shards, with nvcc's own instructions.
//!
//! `plan` finds the kernels and what each reaches. `schedule` deals them into runs of the optimiser,
//! by the rules of `grouping`, and `optimise` runs those that the cache lacks. Their PTX is cut into
//! `pieces`, which `assemble` joins into one image, or into several for an incremental build.
//! Whatever goes wrong on the way is a fallback: the source is then compiled whole.

mod assemble;
mod grouping;
mod head_start;
mod left_out;
mod optimise;
mod pieces;
mod plan;
mod schedule;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use self::assemble::Part;
use self::assemble::{Compiled, assemble_parts};
use self::optimise::optimise;
use self::plan::plan_units;
pub(crate) use self::plan::{Plans, types_and_plan_step};
use self::schedule::Schedule;
use super::sharing::optimiser_classes;
use crate::base::error::{Error, Result, list};
use crate::base::sorted::set_of;
use crate::exec::{Workspace, try_join, try_join_all};
use crate::product::{Log, Product, Stage, WHY_LINKED, WHY_WHOLE_FILES};
use crate::sources::preprocess::Units;

/// What is asked of one source.
#[derive(Clone)]
struct Request {
    /// The symbols of the kernels to compile. `None` stands for all.
    wanted: Option<BTreeSet<String>>,
    is_incremental: bool,
    /// Why it must be optimised in one run, if a setting says so.
    why_whole: Option<&'static str>,
    trusts_fingerprints: bool,
}

fn is_wanted(request: &Request) -> impl Fn(&String) -> bool {
    |symbol| request.wanted.as_ref().is_none_or(|wanted| wanted.contains(symbol))
}

/// `None` if the source is to be compiled whole, without a plan.
pub(crate) async fn plan_source(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
) -> Result<Option<Plans>> {
    if product.targets.shipped.is_empty() {
        return Ok(None);
    }
    let plans = match product.reason_not_to_plan()? {
        Some(why) => Err(Error::fallback(why.to_owned())),
        None => {
            let head_start = head_start::start_likely_shards(product, units, source);
            try_join(plan_units(product, log, units, source), head_start)
                .await
                .map(|(plans, ())| plans)
        }
    };
    unless_fallback(product, log, source, plans)
}

/// The images of a planned source, for every built architecture. `wanted` has the symbols of the
/// kernels to compile, if not all. With `are_apart` there may be several parts, and otherwise one.
/// `None` if the source must be compiled whole after all.
pub(crate) async fn compile_planned(
    product: &Product<'_>,
    log: &Log,
    (units, source): (&Units, usize),
    plans: &Plans,
    wanted: Option<BTreeSet<String>>,
    are_apart: bool,
) -> Result<Option<Vec<Part>>> {
    let selection = &product.spec.selection;
    let is_all = |wanted: &BTreeSet<String>| {
        plans.values().flat_map(|plan| plan.kernels.keys()).all(|symbol| wanted.contains(symbol))
    };
    let is_linked = product.spec.is_separately_compiled();
    let request = Request {
        wanted: wanted.filter(|wanted| !is_all(wanted) && !is_linked),
        is_incremental: selection.incremental,
        why_whole: match () {
            _ if is_linked => Some(WHY_LINKED),
            _ if selection.whole_files => Some(WHY_WHOLE_FILES),
            _ if product.session.draft && !selection.incremental => Some("it is a draft"),
            _ => None,
        },
        trusts_fingerprints: !selection.whole_files,
    };
    let parts = async {
        let schedule = schedule(product, log, (units, source), plans, &request).await?;
        let runs = schedule
            .shards
            .iter()
            .map(|it| optimise(product, log, &units[&(source, it.archs[0])], it));
        let remembered = head_start::remember(product, units, source, &schedule);
        let (optimised, ()) = try_join(try_join_all(runs), remembered).await?;
        let ran = optimised.iter().filter(|it| !it.was_cached).count();
        let compiled =
            Compiled { units, source, schedule: &schedule, optimised, request: &request };
        let parts = assemble_parts(product, log, compiled, are_apart).await?;
        explain(product, log, source, (&schedule, &request), ran);
        Ok(parts)
    };
    unless_fallback(product, log, source, parts.await)
}

async fn schedule(
    product: &Product<'_>,
    log: &Log,
    (units, source): (&Units, usize),
    plans: &Plans,
    request: &Request,
) -> Result<Arc<Schedule>> {
    let has_scoped_atomics = plans.values().any(|plan| plan.program.has_scoped_atomics);
    let classes = optimiser_classes(product, log, units, source, has_scoped_atomics).await?;
    let (plans, request) = (plans.clone(), request.clone());
    let work = move |_: &Workspace| {
        let mut schedule = Schedule::default();
        for class in classes {
            schedule.add(
                &Vec::from_iter(class.iter().map(|arch| (*arch, plans[arch].clone()))),
                &request,
            );
        }
        Ok(Arc::new(schedule))
    };
    product
        .run_on_worker(&product.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0), work)
        .await
}

/// Says how many shards ran, or why there was only one.
fn explain(
    product: &Product,
    log: &Log,
    source: usize,
    (schedule, request): (&Schedule, &Request),
    ran: usize,
) {
    let obstacles = set_of(schedule.twins.iter().filter_map(|it| it.plan.obstacle.as_ref()));
    let all = schedule.shards.len();
    let selection = &product.spec.selection;
    if let Some(why) = request.why_whole {
        let is_ignored = why == WHY_LINKED && (selection.incremental || selection.is_restricted());
        say_why_whole(product, log, source, why, is_ignored);
    } else if !obstacles.is_empty() {
        say_why_whole(product, log, source, &list(obstacles), selection.incremental);
    } else if schedule.shards.iter().all(|shard| shard.is_whole) && all > 0 {
        say_why_whole(product, log, source, "it is light", false);
    } else {
        log.note(source, format!("{ran} of {all} shards ran"));
    }
}

fn unless_fallback<T>(
    product: &Product,
    log: &Log,
    source: usize,
    result: Result<T>,
) -> Result<Option<T>> {
    let Some(why) = result.as_ref().err().and_then(Error::fallback_reason) else {
        return result.map(Some);
    };
    let selection = &product.spec.selection;
    say_why_whole(product, log, source, why, selection.incremental || selection.is_restricted());
    Ok(None)
}

/// It is also a warning if the user asked for something else.
fn say_why_whole(product: &Product, log: &Log, source: usize, why: &str, is_warning: bool) {
    log.note(source, format!("compiled whole, since {why}"));
    if is_warning {
        let Product { spec, .. } = product;
        let subject = if spec.is_separately_compiled() {
            spec.title()
        } else {
            spec.sources[source].label.clone()
        };
        log.warn(format!("{subject} is compiled whole, since {why}"));
    }
}
