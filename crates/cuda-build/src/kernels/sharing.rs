//! Decides which architectures share one run of the front end.

use std::collections::BTreeSet;

use cuda_fatbin::Arch;

use super::ptx;
use crate::base::error::Result;
use crate::exec::{Failure, join};
use crate::product::steps::{front_end_command, front_end_step_with_id};
use crate::product::{Log, Product, Stage};
use crate::sources::preprocess::Units;
use crate::toolkit::front_ends;

const PROBE: &str = include_str!("front_end_probe.cu");
const PROBE_ATTRIBUTES: [(&str, &str); 4] = [
    ("KERNEL", "global"),
    ("DEVICE", "device"),
    ("SHARED", "shared"),
    ("BUILTIN", "device_builtin"),
];
/// The same for all sources, so that the probe runs once for a toolkit and its flags.
const PROBE_ID: &str = "_00000000_8_probe_cu_00000000";

/// Splits `archs` into groups for which cicc would make the same PTX but for its `.target`.
pub(crate) async fn front_end_groups(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
    archs: &BTreeSet<Arch>,
) -> Result<Vec<Vec<Arch>>> {
    let mut groups: Vec<(_, Vec<Arch>)> = Vec::new();
    'archs: for &arch in archs {
        let unit = &units[&(source, arch)];
        let input = (unit.shipped().digest, front_end_options(product, arch)?);
        for (_, group) in
            groups.iter_mut().filter(|(known, _)| *known == input && !unit.reflects_on_target)
        {
            if are_alike(product, log, [group[0], arch]).await? {
                group.push(arch);
                continue 'archs;
            }
        }
        groups.push((input, vec![arch]));
    }
    Ok(groups.into_iter().map(|(_, group)| group).collect())
}

/// cicc's arguments, but for the architecture.
pub(super) fn front_end_options(product: &Product, arch: Arch) -> Result<Vec<String>> {
    let mut command = front_end_command(product, product.recipes.source_mode(), arch)?;
    command.remove_value("-arch");
    Ok(command.args)
}

/// Splits the built architectures into classes for which cicc makes the same PTX of a kernel that
/// has the same fingerprint. Unless the source `has_scoped_atomics`, sm_90 may join the older ones.
pub(super) async fn optimiser_classes(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
    has_scoped_atomics: bool,
) -> Result<Vec<Vec<Arch>>> {
    let (mut classes, version) = (Vec::<Vec<Arch>>::new(), &product.session.toolkit.version);
    'archs: for arch in product.targets.built_archs() {
        let like =
            if has_scoped_atomics { arch } else { front_ends::optimised_like(version, arch) };
        for class in classes.iter_mut().filter(|_| !units[&(source, arch)].reflects_on_target) {
            if front_end_options(product, class[0])? == front_end_options(product, arch)?
                && are_alike(product, log, [class[0], like]).await?
            {
                class.push(arch);
                continue 'archs;
            }
        }
        classes.push(vec![arch]);
    }
    Ok(classes)
}

async fn are_alike(product: &Product<'_>, log: &Log, archs: [Arch; 2]) -> Result<bool> {
    if let Some(known) = front_ends::are_alike(&product.session.toolkit.version, archs) {
        return Ok(known);
    }
    let (first, second) =
        join(probe_ptx(product, log, archs[0]), probe_ptx(product, log, archs[1])).await;
    Ok(first?.zip(second?).is_some_and(|(first, second)| first == second))
}

/// The probe's PTX without its target, or `None` if this cicc refuses the probe.
async fn probe_ptx(product: &Product<'_>, log: &Log, arch: Arch) -> Result<Option<String>> {
    let text = PROBE_ATTRIBUTES.iter().fold(PROBE.to_owned(), |text, (word, name)| {
        match product.host.is_msvc {
            true => text.replace(word, &format!("__declspec(__{name}__)")),
            false => text.replace(word, &format!("__attribute__(({name}))")),
        }
    });
    let text = product.session.workspace().scratch.store(text.as_bytes())?;
    let command = front_end_command(product, product.recipes.source_mode(), arch)?;
    let step = front_end_step_with_id(product, command, PROBE_ID.to_owned(), &text)?;
    let purpose = product.purpose(None, vec![arch], Stage::Bookkeeping, 0);
    let ptx = match product.attempt(step, &purpose).await {
        Err(Failure::Refused(_)) => return Ok(None),
        result => product.conclude(log, &purpose, result)?.first()?.read()?,
    };
    let ptx = ptx::without_step_dir(&String::from_utf8_lossy(&ptx));
    Ok(Some(ptx.replacen(&format!(".target sm_{arch}"), "", 1)))
}
