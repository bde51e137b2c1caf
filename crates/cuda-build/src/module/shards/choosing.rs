//! Applies the patterns of `Module::only` and `CUDA_EMBED_ONLY` to a module's kernels.

use std::slice;

use cuda_embed_manifest::{Interface, Kernel};
use cuda_embed_names::suggestion;

use crate::base::error::{Result, bail};
use crate::module::interface::describe_module;
use crate::product::{Log, Product};
use crate::sources::preprocess::Units;
use crate::spec::selection::Patterns;

/// `origin` says where the user wrote `pattern`, and `cure` ends the message.
pub(crate) fn require_match(
    pattern: &String,
    kernels: &[&Kernel],
    origin: &str,
    cure: &str,
) -> Result<()> {
    let patterns = Patterns::new(Some(slice::from_ref(pattern)));
    if kernels.iter().any(|kernel| patterns.matches(kernel)) {
        return Ok(());
    }
    let hint = match kernels {
        [] => ", since there is none".to_owned(),
        _ => suggestion(pattern, kernels.iter().map(|kernel| kernel.name())),
    };
    bail!(Settings: "{origin} matches no kernel{hint}{cure}")
}

/// Takes out the kernels that `Module::only` does not name.
pub(crate) fn restrict(product: &Product, interface: &mut Interface) -> Result<()> {
    let Some(only) = &product.spec.selection.only else { return Ok(()) };
    for pattern in only {
        let origin = format!("`{pattern}` in `.only` of {}", product.spec.title());
        require_match(pattern, &Vec::from_iter(&interface.kernels), &origin, "")?;
    }
    let patterns = Patterns::new(Some(only));
    interface.kernels.retain(|kernel| patterns.matches(kernel));
    Ok(())
}

/// The patterns match C++ names, so this waits for the types.
pub(super) async fn wanted_interface(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Interface> {
    let mut interface = describe_module(product, log, units).await?;
    restrict(product, &mut interface)?;
    let chosen = Patterns::new(product.spec.selection.chosen.as_deref());
    interface.kernels.retain(|kernel| chosen.matches(kernel));
    Ok(interface)
}

/// Whether the types alone show that nothing of this module is wanted, which saves its front end.
pub(super) async fn wants_nothing(product: &Product<'_>, log: &Log, units: &Units) -> Result<bool> {
    let Some(chosen) = product.spec.selection.chosen.as_deref() else { return Ok(false) };
    // Where a match is likely, the front end should not wait for the types.
    for unit in units.values().filter(|unit| unit.arch == product.targets.any()) {
        if Patterns::new(Some(chosen)).may_match_in(&String::from_utf8_lossy(&unit.compact.read()?))
        {
            return Ok(false);
        }
    }
    let wanted = wanted_interface(product, log, units).await?;
    Ok(wanted.kernels.is_empty() && wanted.globals.is_empty())
}
