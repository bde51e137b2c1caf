//! Finds the image that holds a kernel or variable, and has the driver load it once.
//!
//! Most modules are one image. An incremental build lays several end to end, and a build with
//! `CUDA_EMBED_ONLY` has none for some kernels.

use std::collections::BTreeSet;
use std::ptr;
use std::sync::PoisonError;

use cudarc::driver::CudaContext;

use super::Module;
use crate::driver::{Driver, Gpu, Handle};
use crate::entry::KernelEntry;
use crate::error::{Error, ErrorKind};

/// Where an image starts among its module's bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub(super) usize);

/// Stands in a module's `places` for a kernel or variable that no image holds.
const LEFT_OUT: u32 = u32::MAX;

impl Module {
    /// The image of `entry`, which is one of this module's kernels.
    pub(crate) fn kernel_place(&self, entry: &KernelEntry) -> Result<Place, Error> {
        if self.places.is_empty() {
            return Ok(Place::default());
        }
        let start = self.entries().0.as_ptr().addr();
        let index = (ptr::from_ref(entry).addr() - start) / size_of::<KernelEntry>();
        self.place(index).ok_or_else(|| self.left_out("kernel", &entry.name))
    }

    /// The `CUlibrary` that holds variable number `index`.
    pub(crate) fn global_library(
        &self,
        index: usize,
        driver: &Driver,
        context: &CudaContext,
    ) -> Result<Handle, Error> {
        let place = match self.places {
            [] => Some(Place::default()),
            _ => self.place(self.entries().0.len() + index),
        };
        let place = place.ok_or_else(|| self.left_out("variable", self.globals[index].name))?;
        self.library(place, driver, context)
    }

    /// Every image that holds something, and the first in any case.
    pub(crate) fn all_places(&self) -> BTreeSet<Place> {
        let listed = (0..self.places.len() / size_of::<u32>()).filter_map(|row| self.place(row));
        listed.chain([Place::default()]).collect()
    }

    fn place(&self, row: usize) -> Option<Place> {
        let offset = u32::from_le_bytes(*self.places.as_chunks().0.get(row)?);
        (offset != LEFT_OUT).then_some(Place(offset as usize))
    }

    #[cold]
    fn left_out(&self, what: &str, name: &str) -> Error {
        let message = format!(
            "the {what} `{name}` of module `{}` was left out, because this program was built with \
             CUDA_EMBED_ONLY set. Rebuild without it, or add a pattern that matches.",
            self.name
        );
        Error::new(ErrorKind::LeftOut, message)
    }

    /// The `CUlibrary` of one image. `context` is current, and only serves to explain a failure.
    pub(crate) fn library(
        &self,
        place: Place,
        driver: &Driver,
        context: &CudaContext,
    ) -> Result<Handle, Error> {
        let mut loaded = self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = loaded.get(&place) {
            return Ok(library.0);
        }
        self.require_code()?;
        let image = self.code.for_driver_at(place, &self.name)?;
        if image.entries().is_empty() {
            return Err(self.no_image(&Gpu::of(driver, context)?));
        }
        // No log buffer is given: the driver may compile lazily, long after this call.
        let (mut library, options, values) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let code = image.bytes().as_ptr().cast();
        // SAFETY: the image is whole, and the driver copies it.
        unsafe {
            driver.cuLibraryLoadData(&mut library, code, options, values, 0, options, values, 0)
        }
        .map_err(|failure| self.explain_at(place, driver, context, failure, None))?;
        loaded.insert(place, Library(library));
        Ok(library)
    }
}

/// A loaded `CUlibrary`.
pub(super) struct Library(Handle);

// SAFETY: a library belongs to no thread and no context.
unsafe impl Send for Library {}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(driver) = Driver::loaded() {
            // SAFETY: no `Kernel` outlives its module. A failure leaves nothing to act on.
            let _ = unsafe { driver.cuLibraryUnload(self.0) };
        }
    }
}
