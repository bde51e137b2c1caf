//! Applies the patterns of `.only` and `CUDA_EMBED_ONLY` to a product's kernels.

use std::collections::BTreeSet;
use std::slice;

use cuda_embed_manifest::{Kernel, Marks};
use cuda_embed_names::suggestion;

use crate::base::error::{Result, bail};
use crate::base::sorted::set_of;
use crate::product::Product;
use crate::spec::Spec;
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

/// Takes out the kernels that `.only` does not name.
pub(crate) fn restrict(spec: &Spec, kernels: &mut Vec<Kernel>) -> Result<()> {
    let Some(only) = &spec.selection.only else { return Ok(()) };
    for pattern in only {
        let origin = format!("`{pattern}` in `.only` of {}", spec.title());
        require_match(pattern, &Vec::from_iter(&*kernels), &origin, "")?;
    }
    let patterns = Patterns::new(Some(only));
    kernels.retain(|kernel| patterns.matches(kernel));
    Ok(())
}

/// A library's kernels, of which only the names are known.
pub(crate) fn kernels_named<'a>(symbols: impl IntoIterator<Item = &'a String>) -> Vec<Kernel> {
    let kernel = |symbol: &String| Kernel {
        symbol: symbol.clone(),
        names: cuda_fatbin::cpp_name(symbol).into_iter().collect(),
        ..Kernel::default()
    };
    set_of(symbols).into_iter().map(kernel).collect()
}

/// Those of a library's kernels that are to be compiled. `None` stands for all.
pub(crate) fn wanted_symbols<'a>(
    spec: &Spec,
    symbols: impl Iterator<Item = &'a String>,
) -> Option<BTreeSet<String>> {
    let selection = Some(&spec.selection).filter(|it| it.is_restricted())?;
    let lists = [&selection.only, &selection.chosen].map(|list| Patterns::new(list.as_deref()));
    let wanted =
        kernels_named(symbols).into_iter().filter(|it| lists.iter().all(|list| list.matches(it)));
    Some(set_of(wanted.map(|kernel| kernel.symbol)))
}

/// The marks of an image that was compiled by a plan.
pub(crate) fn marks_of_part(product: &Product) -> Marks {
    let selection = &product.spec.selection;
    let is_split = !product.spec.is_separately_compiled();
    let (shard, partial) =
        (is_split && selection.incremental, is_split && selection.chosen.is_some());
    Marks { shard, partial, ..product.marks() }
}
