//! Applies the patterns of `Module::only` and `CUDA_EMBED_ONLY` to a module's kernels.

use std::slice;

use cuda_embed_manifest::{Interface, Kernel};

use crate::base::error::{Result, bail, list};
use crate::base::sorted::set_of;
use crate::device::Compilation;
use crate::device::code::Images;
use crate::device::preprocess::Units;
use crate::spec::selection::Patterns;

const MOST_SUGGESTIONS: usize = 5;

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
    let typed = pattern.replace('*', "").to_lowercase();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let plain =
            name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default();
        strsim::damerau_levenshtein(&typed, plain).min(strsim::damerau_levenshtein(&typed, &name))
    };
    let nearest = set_of(kernels.iter().map(|kernel| (distance(kernel.name()), kernel.name())));
    let names = list(nearest.iter().take(MOST_SUGGESTIONS).map(|(_, name)| format!("`{name}`")));
    match kernels {
        [] => bail!(Settings: "{origin} matches no kernel, since there is none{cure}"),
        _ => bail!(Settings: "{origin} matches no kernel. The nearest names are {names}{cure}"),
    }
}

impl Compilation<'_> {
    /// Takes out the kernels that `Module::only` does not name.
    pub(in crate::device) fn restrict(&self, interface: &mut Interface) -> Result<()> {
        let Some(only) = &self.spec.selection.only else { return Ok(()) };
        for pattern in only {
            let origin = format!("`{pattern}` in `.only` of {}", self.spec.title());
            require_match(pattern, &Vec::from_iter(&interface.kernels), &origin, "")?;
        }
        let patterns = Patterns::new(Some(only));
        interface.kernels.retain(|kernel| patterns.matches(kernel));
        Ok(())
    }

    /// The patterns match C++ names, so this waits for the types. `listed` has each target's symbols.
    pub(super) async fn wanted_interface(
        &self,
        units: &Units,
        listed: &Images,
    ) -> Result<Interface> {
        let descriptions = self.describe(units, &self.targets.described).await?;
        let mut interface = self.interface(units, listed, descriptions).await?;
        self.restrict(&mut interface)?;
        let chosen = Patterns::new(self.spec.selection.chosen.as_deref());
        interface.kernels.retain(|kernel| chosen.matches(kernel));
        Ok(interface)
    }

    /// Whether the types alone show that nothing of this module is wanted, which saves its front end.
    pub(super) async fn wants_nothing(&self, units: &Units) -> Result<bool> {
        let Some(chosen) = self.spec.selection.chosen.as_deref() else { return Ok(false) };
        if !self.targets.built_archs().is_subset(&self.targets.described) {
            return Ok(false);
        }
        // Where a match is likely, the front end should not wait for the types.
        for unit in units.values().filter(|unit| unit.arch == self.targets.any()) {
            if Patterns::new(Some(chosen))
                .may_match_in(&String::from_utf8_lossy(&unit.compact.read()?))
            {
                return Ok(false);
            }
        }
        let wanted = self.wanted_interface(units, &Images::default()).await?;
        Ok(wanted.kernels.is_empty() && wanted.globals.is_empty())
    }
}
