//! Finds a module's kernels by number or by name.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Code, Module};
use crate::error::{Error, ErrorKind, list};
use crate::kernel::{Kernel, KernelEntry, Params};

pub(super) struct Kernels {
    /// `None` for a ready-made image.
    built: Option<&'static [KernelEntry]>,
    /// What could be read from a ready-made image.
    listing: OnceLock<Listing>,
    /// Indices of the entries, sorted by name.
    by_name: OnceLock<Box<[usize]>>,
    /// Names that only the driver can confirm. None is ever removed.
    unlisted: Mutex<BTreeMap<String, Arc<KernelEntry>>>,
}

#[derive(Default)]
pub(super) struct Listing {
    pub(super) kernels: Vec<KernelEntry>,
    /// Whether the image has no others.
    pub(super) is_complete: bool,
}

impl Kernels {
    pub(super) const fn new(built: Option<&'static [KernelEntry]>) -> Self {
        Self {
            built,
            listing: OnceLock::new(),
            by_name: OnceLock::new(),
            unlisted: Mutex::new(BTreeMap::new()),
        }
    }
}

impl Module {
    /// Its kernels, for all targets. A ready-made image lists none without the `read-images`
    /// feature.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Kernel<'_>> {
        self.entries().0.iter().map(|entry| Kernel::new(self, entry))
    }

    /// The kernel with this C++ name or symbol. It needs no driver.
    ///
    /// # Errors
    /// If the module has no such kernel, or several overloads. Where [`Self::kernels`] lists none,
    /// a wrong name shows at the first use instead.
    pub fn kernel(&self, name: impl AsRef<str>) -> Result<Kernel<'_>, Error> {
        let name = name.as_ref();
        self.require_code()?;
        let (entries, is_complete) = self.entries();
        let by_name = self.kernels.by_name.get_or_init(|| {
            let mut indices: Box<[usize]> = (0..entries.len()).collect();
            indices.sort_by_key(|&index| &entries[index].name);
            indices
        });
        let first = by_name.partition_point(|&index| *entries[index].name < *name);
        let mut exact =
            by_name[first..].iter().map(|&index| &entries[index]).take_while(|it| it.name == name);
        if let (Some(entry), None) = (exact.next(), exact.next()) {
            return Ok(Kernel::new(self, entry));
        }

        let is_meant = |entry: &&KernelEntry| without_spaces(&entry.name).eq(without_spaces(name));
        let by_symbol = entries.iter().find(|entry| entry.symbol.to_bytes() == name.as_bytes());
        let found: Vec<_> = match by_symbol {
            Some(entry) => vec![entry],
            None => entries.iter().filter(is_meant).collect(),
        };
        match found[..] {
            [entry] => Ok(Kernel::new(self, entry)),
            [] if is_complete => Err(self.unknown_kernel(name)),
            [] => self.unlisted_kernel(name),
            _ => {
                let message = format!(
                    "module `{}` has {} kernels named `{name}`. Ask for one by its symbol: {}.",
                    self.name,
                    found.len(),
                    list(found.iter().map(|entry| entry.symbol.to_string_lossy()))
                );
                Err(Error::new(ErrorKind::UnknownKernel, message))
            }
        }
    }

    #[inline]
    pub(crate) fn kernel_at(&self, index: usize) -> Result<Kernel<'_>, Error> {
        match self.kernels.built.and_then(|entries| entries.get(index)) {
            Some(entry) if !matches!(self.code, Code::Absent { .. }) => {
                Ok(Kernel::new(self, entry))
            }
            _ => Err(self.nothing_at(index)),
        }
    }

    #[cold]
    pub(crate) fn nothing_at(&self, index: usize) -> Error {
        self.require_code().err().unwrap_or_else(|| {
            let message = format!("module `{}` has no entry {index}. Build it again.", self.name);
            Error::new(ErrorKind::UnknownKernel, message)
        })
    }

    /// Whether `cuda-build` made it, so that its targets can be chosen.
    pub(super) fn is_built(&self) -> bool {
        self.kernels.built.is_some()
    }

    /// The known kernels, and whether there are no others.
    fn entries(&self) -> (&[KernelEntry], bool) {
        if let Some(entries) = self.kernels.built {
            return (entries, true);
        }
        let listing = self.kernels.listing.get_or_init(|| {
            #[cfg(feature = "read-images")]
            if let Ok(image) = self.code.image() {
                return super::listing::read(&image);
            }
            Listing::default()
        });
        (&listing.kernels, listing.is_complete)
    }

    fn unlisted_kernel(&self, name: &str) -> Result<Kernel<'_>, Error> {
        let mut unlisted = self.kernels.unlisted.lock().unwrap_or_else(PoisonError::into_inner);
        if !unlisted.contains_key(name) {
            let entry = KernelEntry::ready_made(name, String::new(), Params::Unknown);
            unlisted
                .insert(name.to_owned(), entry.ok_or_else(|| self.unknown_kernel(name))?.into());
        }
        Ok(self.lend(&unlisted[name]))
    }

    pub(super) fn unlisted_kernels(&self) -> Vec<Kernel<'_>> {
        let unlisted = self.kernels.unlisted.lock().unwrap_or_else(PoisonError::into_inner);
        unlisted.values().map(|entry| self.lend(entry)).collect()
    }

    /// `entry` is one of `self`'s unlisted kernels.
    fn lend(&self, entry: &Arc<KernelEntry>) -> Kernel<'_> {
        // SAFETY: the map keeps the `Arc` for as long as `self` lives.
        Kernel::new(self, unsafe { &*Arc::as_ptr(entry) })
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
            format!("module `{}` has no kernel `{}`.{hint}", self.name, name.escape_debug());
        Error::new(ErrorKind::UnknownKernel, message)
    }
}

fn without_spaces(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !c.is_whitespace())
}
