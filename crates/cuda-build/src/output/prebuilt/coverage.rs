//! Chooses the packs of a record that serve the GPUs which were asked for.

use std::collections::BTreeSet;

use cuda_fatbin::{Target, Version};

use super::Record;
use super::inputs::{TARGETS, shown};
use crate::base::error::list;
use crate::base::sorted::set_of;
use crate::product::matching::{asked_targets, best_for, can_serve, gpu_of};
use crate::spec::Spec;
use crate::spec::arch_list::ArchList;
use crate::toolkit::native::Driver;
use crate::toolkit::release_of;

/// The list that the record was made for. `None` is the default.
pub(crate) fn stored_list(record: &Record) -> Option<ArchList> {
    ArchList::parse(&record.settings.get(TARGETS)?.join(" "), "the prebuilt folder").ok()
}

/// The error says which GPU the record cannot serve.
pub(crate) fn choose(record: &Record, spec: &Spec) -> Result<BTreeSet<Target>, String> {
    let offered = set_of(record.device_packs().into_keys());
    if offered.is_empty() {
        return Err("the folder holds its types, and no code".to_owned());
    }
    let (stored, asked) = (record.settings.get(TARGETS), spec.asked_archs());
    let spelling = asked.map(|list| vec![list.to_string()]);
    let is_same_list = stored == spelling.as_ref();
    let has_native = asked.is_some_and(ArchList::has_native);
    let cure = spec.chosen_archs.as_ref().map(|list| format!("; try with {} unset", list.origin));
    // The author's own list must be the stored one, or an edit to it would go unnoticed.
    let mut chosen = match asked_targets(spec) {
        Ok(Some(wanted)) if has_native || (spec.chosen_archs.is_some() && !is_same_list) => {
            cover(&wanted, &offered, spec).map_err(|lacking| {
                let (offered, cure) = (list(&offered), cure.unwrap_or_default());
                format!("targets: prebuilt with `{offered}`, which does not serve {lacking}{cure}")
            })?
        }
        _ if is_same_list => offered.clone(),
        Ok(None) if spec.supports.as_ref() == Some(&offered) => offered.clone(),
        Err(error) => return Err(format!("{error}{}", cure.unwrap_or_default())),
        _ => {
            let (was, is) = (shown(stored), shown(spelling.as_ref()));
            let cure =
                cure.unwrap_or("; CUDA_EMBED_ARCHS can ask for the GPUs that it serves".into());
            return Err(format!("targets: prebuilt with {was}, now {is}{cure}"));
        }
    };
    if has_native {
        check_driver(record, &chosen)?;
    }
    // The simulator runs PTX.
    if let Some(gpu) = spec.simulated_gpu {
        chosen.extend(offered.iter().filter(|target| target.is_virtual() && target.runs_on(gpu)));
    }
    // As in a compile, a device link needs one cubin.
    if spec.library.is_some() && spec.linked && chosen.iter().all(|target| target.is_virtual()) {
        chosen.extend(offered.first());
    }
    Ok(chosen)
}

/// The error is a wanted target that a compile would serve and `offered` does not.
fn cover(
    wanted: &BTreeSet<Target>,
    offered: &BTreeSet<Target>,
    spec: &Spec,
) -> Result<BTreeSet<Target>, Target> {
    let has_ptx = |targets: &[Target]| targets.iter().any(|target| target.is_virtual());
    let mut chosen = BTreeSet::new();
    for &target in wanted.iter().filter(|target| can_serve(spec, **target)) {
        let compiled = spec.supports.as_ref().map_or(vec![target], |all| best_for(target, all));
        let best = best_for(target, offered);
        if best.is_empty() || (target.is_virtual() && has_ptx(&compiled) && !has_ptx(&best)) {
            return Err(target);
        }
        chosen.extend(best);
    }
    Ok(chosen)
}

/// A build for this machine's GPUs must get code that this machine's driver can load.
fn check_driver(record: &Record, chosen: &BTreeSet<Target>) -> Result<(), String> {
    let Ok(Driver { version, gpus: Ok(gpus) }) = Driver::ask() else { return Ok(()) };
    let (driver, built) = (Version::from_driver(version.unsigned_abs()), release_of(&record.nvcc));
    let has_cubin =
        |target: Target| chosen.iter().any(|it| !it.is_virtual() && it.runs_on(gpu_of(target)));
    let needs_ptx = !gpus.iter().all(|gpu| has_cubin(Target::sm(gpu.arch)));
    let needed = if needs_ptx { built } else { Version::new(built.major(), 0) };
    if driver < needed {
        return Err(format!(
            "it needs a driver for CUDA {needed}, and this machine's is for {driver}"
        ));
    }
    Ok(())
}
