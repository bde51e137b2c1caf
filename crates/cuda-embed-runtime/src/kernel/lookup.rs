//! Finds a module's kernels by name.

use cuda_embed_names::{Distance, KernelPattern, closest, suggestion};

use super::Kernel;
use crate::entry::{KernelEntry, Params};
use crate::error::{Error, ErrorKind, list};
use crate::module::Module;

impl Module {
    /// Its kernels, for all targets. A ready-made image lists none without the `read-images`
    /// feature.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Kernel<'_>> {
        self.entries().0.iter().map(|entry| Kernel::new(self, entry))
    }

    /// The kernel with this C++ name or symbol. It needs no driver.
    ///
    /// Any spelling will do, so `sum<f32, 256>` finds `ops::sum<float, 256U>`, and `scale(float*)`
    /// one overload.
    ///
    /// # Errors
    /// If the module has no such kernel, or several that fit as well. Where [`Self::kernels`] lists none,
    /// a wrong name shows at the first use instead.
    pub fn kernel(&self, name: impl AsRef<str>) -> Result<Kernel<'_>, Error> {
        let name = name.as_ref();
        self.require_code()?;
        let (entries, is_complete) = self.entries();
        let mut exact = self.entries_named(name);
        if let (Some(entry), None) = (exact.next(), exact.next()) {
            return Ok(Kernel::new(self, entry));
        }

        let pattern = KernelPattern::new(name);
        let found = closest(entries.iter().filter_map(|it| Some((distance(it, &pattern)?, it))));
        match found[..] {
            [entry] => Ok(Kernel::new(self, entry)),
            [] if is_complete => Err(self.unknown_kernel(name)),
            [] => match self.unlisted_entry(name) {
                Some(entry) => Ok(Kernel::new(self, entry)),
                None => Err(self.unknown_kernel(name)),
            },
            _ => {
                let message = format!(
                    "module `{}` has {} kernels named `{name}`. Ask for one by its symbol: {}.",
                    self.name(),
                    found.len(),
                    list(found.iter().map(|entry| entry.symbol.to_string_lossy()))
                );
                Err(Error::new(ErrorKind::UnknownKernel, message))
            }
        }
    }

    fn unknown_kernel(&self, name: &str) -> Error {
        let hint = suggestion(name, self.kernels().map(Kernel::name));
        let message =
            format!("module `{}` has no kernel `{}`{hint}.", self.name(), name.escape_debug());
        Error::new(ErrorKind::UnknownKernel, message)
    }
}

fn distance(entry: &KernelEntry, pattern: &KernelPattern) -> Option<Distance> {
    let symbol = entry.symbol.to_string_lossy();
    let names = [&*entry.name].into_iter().chain(entry.other_names.split_terminator('\t'));
    pattern.distance(&symbol, &Vec::from_iter(names.filter(|name| *name != symbol)), || {
        let Params::Typed(signature) = entry.params else { return None };
        let types = Vec::from_iter(signature.params().map(|param| param.spelling));
        Some(format!("({})", types.join(", ")))
    })
}
