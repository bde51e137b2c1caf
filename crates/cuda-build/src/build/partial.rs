//! What `CUDA_EMBED_ONLY` means for a whole `compile` call.

use cuda_embed_manifest::{Code, Kernel, Module};

use crate::base::error::{Result, bail};
use crate::base::package::Package;
use crate::base::warnings::warn;
use crate::kernels::choosing::require_match;
use crate::spec::Spec;
use crate::spec::selection::{Choice, ONLY_VARIABLE, Patterns};

const SCOPE_CURE: &str =
    "\nTo aim a pattern at one package, module or library, write `name/pattern`";

/// The kernels of a product that `CUDA_EMBED_ONLY` can choose from.
pub(super) struct Candidates {
    pub product: String,
    pub kernels: Vec<Kernel>,
    /// Those that it does not choose have no code.
    pub is_partial: bool,
}

/// A prebuilt folder holds finished code, and each source as one image. It trusts no fingerprint.
pub(super) fn for_prebuilding(specs: &[Spec], is_draft: bool) -> Result<Vec<Spec>> {
    if specs.iter().any(|spec| spec.selection.chosen.is_some()) {
        bail!(Settings: "{ONLY_VARIABLE} is set, and a partial build cannot be prebuilt. Unset it");
    }
    if is_draft {
        bail!(Settings: "CUDA_EMBED_DRAFT is set, and a draft cannot be prebuilt. Unset it");
    }
    let mut specs = specs.to_vec();
    for Spec { selection, .. } in &mut specs {
        (selection.incremental, selection.whole_files) = (false, true);
    }
    Ok(specs)
}

/// Refuses a pattern that matched in no product, and warns of what is left out.
pub(super) fn report(
    package: &Package,
    specs: &[Spec],
    modules: &[Module],
    mut products: Vec<Candidates>,
) -> Result<()> {
    if specs.iter().all(|spec| spec.selection.chosen.is_none()) {
        return Ok(());
    }
    let compiled = modules.iter().filter(|module| !matches!(module.code, Code::Absent { .. }));
    products.extend(compiled.map(|module| Candidates {
        product: module.name.clone(),
        kernels: module.interface.iter().flat_map(|it| &it.kernels).cloned().collect(),
        is_partial: matches!(module.code, Code::Shards { .. }),
    }));
    if products.is_empty() {
        return Ok(());
    }
    for choice in Choice::from_env(package, &Vec::from_iter(specs.iter().map(|it| &*it.name))) {
        let in_scope = products.iter().filter(|it| choice.is_for(&it.product));
        let origin = format!("`{}` in {ONLY_VARIABLE}", choice.typed);
        let cure = if choice.typed == choice.pattern { SCOPE_CURE } else { "" };
        require_match(
            &choice.pattern,
            &Vec::from_iter(in_scope.flat_map(|it| &it.kernels)),
            &origin,
            cure,
        )?;
    }
    let left_out = |Candidates { product, kernels, is_partial }: &Candidates| {
        let spec = specs.iter().find(|spec| spec.name == *product && *is_partial);
        let chosen = Patterns::new(spec.and_then(|spec| spec.selection.chosen.as_deref()));
        kernels.iter().filter(|kernel| !chosen.matches(kernel)).count()
    };
    let all = products.iter().map(|it| it.kernels.len()).sum::<usize>();
    let left_out = products.iter().map(left_out).sum::<usize>();
    if left_out > 0 {
        warn(format!(
            "{ONLY_VARIABLE} is set, so {} of {all} kernels were built, and launching any other \
             will fail. Unset it for a real build",
            all - left_out
        ));
    }
    Ok(())
}
