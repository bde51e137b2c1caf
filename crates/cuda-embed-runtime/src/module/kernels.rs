//! A module's table of kernels.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::{Code, Module};
use crate::entry::{KernelEntry, KernelTable, Params};
use crate::error::{Error, ErrorKind};

pub(super) struct Kernels {
    /// `None` for a ready-made image.
    built: Option<&'static KernelTable>,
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
    pub(super) const fn new(built: Option<&'static KernelTable>) -> Self {
        Self {
            built,
            listing: OnceLock::new(),
            by_name: OnceLock::new(),
            unlisted: Mutex::new(BTreeMap::new()),
        }
    }
}

impl Module {
    #[inline]
    pub(crate) fn entry_at(&self, index: usize) -> Result<&KernelEntry, Error> {
        match self.kernels.built.and_then(|table| table.entries().get(index)) {
            Some(entry) if !matches!(self.code, Code::Absent { .. }) => Ok(entry),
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
    pub(crate) fn entries(&self) -> (&[KernelEntry], bool) {
        if let Some(table) = self.kernels.built {
            return (table.entries(), true);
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

    /// The entries whose C++ name is exactly `name`.
    pub(crate) fn entries_named(&self, name: &str) -> impl Iterator<Item = &KernelEntry> {
        let (entries, _) = self.entries();
        let by_name = self.kernels.by_name.get_or_init(|| {
            let mut indices: Box<[_]> = (0..entries.len()).collect();
            indices.sort_by_key(|&index| &entries[index].name);
            indices
        });
        let first = by_name.partition_point(|&index| *entries[index].name < *name);
        by_name[first..].iter().map(|&index| &entries[index]).take_while(move |it| it.name == name)
    }

    /// The entry for a symbol that is in no listing, or `None` if `symbol` holds a NUL.
    pub(crate) fn unlisted_entry(&self, symbol: &str) -> Option<&KernelEntry> {
        let mut unlisted = self.kernels.unlisted.lock().unwrap_or_else(PoisonError::into_inner);
        if !unlisted.contains_key(symbol) {
            let entry = KernelEntry::ready_made(symbol, String::new(), Params::Unknown)?;
            unlisted.insert(symbol.to_owned(), entry.into());
        }
        // SAFETY: the map keeps the `Arc` for as long as `self` lives.
        Some(unsafe { &*Arc::as_ptr(&unlisted[symbol]) })
    }

    /// The entries that [`Self::unlisted_entry`] has made so far.
    pub(crate) fn unlisted_entries(&self) -> Vec<&KernelEntry> {
        let unlisted = self.kernels.unlisted.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the map keeps each `Arc` for as long as `self` lives.
        unlisted.values().map(|entry| unsafe { &*Arc::as_ptr(entry) }).collect()
    }
}
