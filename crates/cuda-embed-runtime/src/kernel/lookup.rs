//! Finds a module's kernels by name.

use super::Kernel;
use super::name::Name;
use crate::entry::KernelEntry;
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
    /// Template arguments are compared by value, so `sum<float, 256>` finds `sum<float, 256U>`.
    ///
    /// # Errors
    /// If the module has no such kernel, or several overloads. Where [`Self::kernels`] lists none,
    /// a wrong name shows at the first use instead.
    pub fn kernel(&self, name: impl AsRef<str>) -> Result<Kernel<'_>, Error> {
        let name = name.as_ref();
        self.require_code()?;
        let (entries, is_complete) = self.entries();
        let mut exact = self.entries_named(name);
        if let (Some(entry), None) = (exact.next(), exact.next()) {
            return Ok(Kernel::new(self, entry));
        }

        let by_symbol = entries.iter().find(|entry| entry.symbol.to_bytes() == name.as_bytes());
        let found = by_symbol.map_or_else(|| matching(entries, name), |entry| vec![entry]);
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
        const SUGGESTIONS: usize = 3;
        // The comparison is quadratic, and no name that is typed is this long.
        let typed: String = name.chars().take(200).flat_map(char::to_lowercase).collect();
        let mut names: Vec<_> = self.kernels().map(Kernel::name).collect();
        names.sort_by_cached_key(|&known| {
            (strsim::levenshtein(&typed, &known.to_lowercase()), known)
        });
        names.dedup();
        let nearest = list(names.iter().take(SUGGESTIONS).map(|name| format!("`{name}`")));
        let hint = match names.len() {
            0 => String::new(),
            1..=SUGGESTIONS => format!(" It has {nearest}."),
            count => format!(" The nearest of its {count} are {nearest}."),
        };
        let message =
            format!("module `{}` has no kernel `{}`.{hint}", self.name(), name.escape_debug());
        Error::new(ErrorKind::UnknownKernel, message)
    }
}

/// The entries that `name` spells but for spaces or, if there are none, that it means.
fn matching<'e>(entries: &'e [KernelEntry], name: &str) -> Vec<&'e KernelEntry> {
    let wanted = Name::new(name);
    let spelled: Vec<_> = entries.iter().filter(|entry| wanted.spells(&entry.name)).collect();
    if !spelled.is_empty() {
        return spelled;
    }
    entries.iter().filter(|entry| wanted.means(&entry.name)).collect()
}
