//! Compiles a module of one source by its plan, and tells the runtime where each kernel and variable is.

use std::collections::BTreeSet;

use cuda_embed_manifest::Interface;

use super::images::{Images, finished_images};
use super::interface::describe_module;
use crate::base::error::Result;
use crate::base::sorted::set_of;
use crate::exec::try_join_all;
use crate::kernels::choosing::{marks_of_part, restrict};
use crate::kernels::placement::Placement;
use crate::kernels::shards::{Part, compile_planned, plan_source};
use crate::product::{Log, Product};
use crate::sources::preprocess::Units;
use crate::spec::selection::Patterns;

const LEFT_OUT: u32 = u32::MAX;

/// The symbols and the images of each part. `None` if the module is to be compiled whole.
pub(super) async fn planned_images(
    module: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Option<Vec<(BTreeSet<String>, Images)>>> {
    let Some(plans) = plan_source(module, log, units, 0).await? else { return Ok(None) };
    let (wanted, are_apart) =
        (wanted_kernels(module, log, units).await?, module.spec.selection.incremental);
    let Some(parts) = compile_planned(module, log, (units, 0), &plans, wanted, are_apart).await?
    else {
        return Ok(None);
    };
    let pack = async |(index, Part { symbols, code }): (usize, Part)| {
        let name = (are_apart.then_some(index), marks_of_part(module));
        let images =
            code.into_values().map(|assembled| finished_images(module, log, assembled, name));
        Ok((symbols, Images::joined(try_join_all(images).await?)))
    };
    try_join_all(parts.into_iter().enumerate().map(pack)).await.map(Some)
}

/// `None` stands for all. The patterns match C++ names, so this waits for the types.
async fn wanted_kernels(
    module: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Option<BTreeSet<String>>> {
    if !module.spec.selection.is_restricted() {
        return Ok(None);
    }
    let mut interface = describe_module(module, log, units).await?;
    restrict(&module.spec, &mut interface.kernels)?;
    let chosen = Patterns::new(module.spec.selection.chosen.as_deref());
    let wanted = interface.kernels.into_iter().filter(|kernel| chosen.matches(kernel));
    Ok(Some(set_of(wanted.map(|kernel| kernel.symbol))))
}

/// The table that the runtime reads, for an incremental or a partial build.
pub(super) fn places(
    module: &Product,
    placement: &Placement,
    interface: &Interface,
) -> Option<Vec<u8>> {
    let selection = &module.spec.selection;
    let chosen = Patterns::new(selection.chosen.as_deref());
    // What no built target has is looked up in the first image, and fails as it does by default.
    let offset = |symbol: &String| placement.offsets.get(symbol).copied().unwrap_or(0);
    let kernels = interface
        .kernels
        .iter()
        .map(|kernel| if chosen.matches(kernel) { offset(&kernel.symbol) } else { LEFT_OUT });
    let places = kernels.chain(interface.globals.iter().map(|global| offset(&global.symbol)));
    (selection.incremental || selection.chosen.is_some())
        .then(|| places.flat_map(u32::to_le_bytes).collect())
}
