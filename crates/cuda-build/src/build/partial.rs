//! What `CUDA_EMBED_ONLY` means for a whole `compile` call.

use cuda_embed_manifest::{Code, Kernel, Module};

use super::pipeline::Pipeline;
use crate::base::error::{Result, bail};
use crate::base::warnings::warn;
use crate::module::shards::choosing::require_match;
use crate::spec::Spec;
use crate::spec::selection::{Choice, ONLY_VARIABLE, Patterns};

const SCOPE_CURE: &str = "\nTo aim a pattern at one package or module, write `name/pattern`";

fn kernels(module: &Module) -> impl Iterator<Item = &Kernel> {
    module.interface.iter().flat_map(|interface| &interface.kernels)
}

/// A prebuilt folder holds finished code, and each module as one image.
pub(super) fn for_prebuilding(specs: &[Spec], is_draft: bool) -> Result<Vec<Spec>> {
    if specs.iter().any(|spec| spec.selection.chosen.is_some()) {
        bail!(Settings: "{ONLY_VARIABLE} is set, and a partial build cannot be prebuilt. Unset it");
    }
    if is_draft {
        bail!(Settings: "CUDA_EMBED_DRAFT is set, and a draft cannot be prebuilt. Unset it");
    }
    let mut specs = specs.to_vec();
    specs.iter_mut().for_each(|spec| spec.selection.incremental = false);
    Ok(specs)
}

impl Pipeline<'_> {
    /// Refuses a pattern that matched in no module, and warns of what is left out.
    pub(super) fn report_partial_build(
        &mut self,
        specs: &[Spec],
        modules: &[Module],
    ) -> Result<()> {
        if modules.iter().all(|module| matches!(module.code, Code::Absent { .. })) {
            return Ok(());
        }
        let names = Vec::from_iter(modules.iter().map(|module| module.name.as_str()));
        for choice in Choice::from_env(self.package, &names) {
            let in_scope = modules.iter().filter(|module| choice.is_for(&module.name));
            let origin = format!("`{}` in {ONLY_VARIABLE}", choice.typed);
            let cure = if choice.typed == choice.pattern { SCOPE_CURE } else { "" };
            require_match(
                &choice.pattern,
                &Vec::from_iter(in_scope.flat_map(kernels)),
                &origin,
                cure,
            )?;
        }
        let left_out = |module: &Module| {
            let spec = specs
                .iter()
                .find(|spec| spec.name == module.name)
                .filter(|_| matches!(module.code, Code::Shards { .. }));
            let chosen = Patterns::new(spec.and_then(|spec| spec.selection.chosen.as_deref()));
            kernels(module).filter(|kernel| !chosen.matches(kernel)).count()
        };
        let (all, left_out) =
            (modules.iter().flat_map(kernels).count(), modules.iter().map(left_out).sum::<usize>());
        if left_out > 0 {
            warn(format!(
                "{ONLY_VARIABLE} is set, so {} of {all} kernels were built, and launching any other \
                 will fail. Unset it for a real build",
                all - left_out
            ));
        }
        Ok(())
    }
}
