//! Matches the GPUs that an application asks for with the targets that a product offers.
//! This needs no toolkit, so it also serves prebuilt folders.

use std::collections::BTreeSet;

use cuda_fatbin::{Arch, Gpu, Target};

use crate::base::error::{Error, Result, list};
use crate::base::sorted::set_of;
use crate::spec::Spec;
use crate::spec::arch_list::{ArchList, Entry};
use crate::toolkit::native;

/// Jetson Orin runs other GPUs' machine code only under a new driver.
const ORIN: u32 = 87;

/// The list without `native`, and the GPUs that this word stood for.
pub(crate) fn resolve_native(list: &ArchList) -> Result<(ArchList, Vec<native::Gpu>)> {
    if !list.has_native() {
        return Ok((list.clone(), Vec::new()));
    }
    let gpus = match (native::Driver::ask().and_then(|driver| driver.gpus), list.without_gpu()) {
        (Ok(gpus), _) => gpus,
        (Err(_), Some(fallback)) => return Ok((fallback, Vec::new())),
        (Err(why), None) => {
            return Err(Error::new(format!(
                "{} asks for `native`, but {why}. Name the targets instead, such as \"86\", or \
                 write \"native or 86\"",
                list.origin
            )));
        }
    };
    let each = |kind: fn(Arch) -> Target| {
        Vec::from_iter(gpus.iter().map(|gpu| Entry::Target(kind(gpu.arch))))
    };
    let entries = set_of(list.entries.iter().flat_map(|entry| match entry {
        Entry::NativeSm => each(Target::sm),
        Entry::NativePtx => each(Target::compute),
        other => vec![*other],
    }));
    Ok((ArchList { entries, fallback: BTreeSet::new(), origin: list.origin }, gpus))
}

/// The targets that are asked of a product. `None` if nobody names any, or the list has `all`.
pub(crate) fn asked_targets(spec: &Spec) -> Result<Option<BTreeSet<Target>>> {
    let Some(list) = spec.asked_archs() else { return Ok(None) };
    Ok(resolve_native(list)?.0.literal())
}

pub(crate) fn gpu_of(target: Target) -> Gpu {
    let number = target.arch().number();
    Gpu::new(number / 10, number % 10)
}

/// The targets of `offered` to take for `wanted`: the one that a driver would choose on that GPU,
/// or the best PTX if PTX is wanted and offered. Empty if none runs there.
pub(crate) fn best_for(wanted: Target, offered: &BTreeSet<Target>) -> Vec<Target> {
    let gpu = gpu_of(wanted);
    let fitting = || offered.iter().copied().filter(|target| target.runs_on(gpu));
    let best = fitting().max_by_key(|target| target.rank_on(gpu));
    let ptx = fitting().filter(|target| target.is_virtual()).max_by_key(|it| it.rank_on(gpu));
    match best {
        _ if wanted.is_virtual() => Vec::from_iter(ptx.or(best)),
        Some(best) if gpu.number() == ORIN && gpu_of(best) != gpu => {
            [best].into_iter().chain(ptx).collect()
        }
        _ => Vec::from_iter(best),
    }
}

/// Whether `.min_arch` and `.supports` let the product have code for the GPU of `wanted`.
pub(crate) fn can_serve(spec: &Spec, wanted: Target) -> bool {
    let has_match = |supported| !best_for(wanted, supported).is_empty();
    spec.is_new_enough(wanted) && spec.supports.as_ref().is_none_or(has_match)
}

/// What the product supports, in words that follow its title.
fn limits(spec: &Spec) -> String {
    match (&spec.supports, spec.min_arch) {
        (Some(supported), _) => format!("supports {}", list(supported)),
        (None, oldest) => format!("needs sm_{} or later", oldest.map_or(0, Arch::number)),
    }
}

/// Why the product can serve none of the GPUs that are asked for, if that is so.
pub(crate) fn why_left_out(spec: &Spec) -> Option<String> {
    // A build script whose own `.archs` and `.min_arch` leave nothing has a mistake.
    let origin =
        spec.chosen_archs.as_ref().or(spec.supports.as_ref().and(spec.asked_archs()))?.origin;
    let asked = asked_targets(spec).ok()??;
    let cause = format!("it {}, and {origin} asks for {}", limits(spec), list(&asked));
    (!asked.iter().any(|wanted| can_serve(spec, *wanted))).then_some(cause)
}

/// A warning for the GPUs that the environment asks for and `shipped` cannot serve.
pub(crate) fn unserved_gpus(spec: &Spec, shipped: &BTreeSet<Target>) -> Option<String> {
    let asked = spec.environment_archs.as_ref()?;
    let targets = resolve_native(asked).ok()?.0.literal()?;
    let unserved = targets.into_iter().filter(|it| best_for(*it, shipped).is_empty());
    let gpus = set_of(unserved.filter(|it| spec.is_new_enough(*it)).map(gpu_of));
    let cause = match spec.chosen_archs {
        Some(_) => format!("it {}", limits(spec)),
        None => {
            "its own `.archs` fixes its targets; `.supports` would let the variable choose".into()
        }
    };
    (!gpus.is_empty()).then(|| {
        let (title, origin) = (spec.title(), asked.origin);
        format!("{title} has no code for {}, which {origin} asks for: {cause}", list(gpus))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gpu_gets_the_target_that_its_driver_would_choose() {
        let offered = ArchList::parse("80+PTX 90a 100f", "X").unwrap().literal().unwrap();
        for (wanted, expected) in [
            ("75", ""),
            ("80", "sm_80"),
            ("86", "sm_80"),
            ("87", "sm_80, compute_80"),
            ("90", "sm_90a"),
            ("103a", "sm_100f"),
            ("120", "compute_80"),
            ("compute_90", "compute_80"),
            ("compute_75", ""),
        ] {
            assert_eq!(list(best_for(wanted.parse().unwrap(), &offered)), expected, "{wanted}");
        }
    }
}
