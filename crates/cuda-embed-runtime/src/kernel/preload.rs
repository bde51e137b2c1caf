//! Loads a module's kernels ahead of their first launches.

use std::collections::BTreeSet;
use std::ptr;

use cudarc::driver::CudaContext;

use super::Kernel;
use crate::driver::Driver;
use crate::error::{Error, ErrorKind};
use crate::module::Module;

impl Module {
    /// Loads the module and its kernels into `context` now, and not at their first launches.
    ///
    /// Call it to learn at start-up whether the GPU can run the module, before a graph capture, and
    /// before kernels that wait for each other. Kernels not built for this GPU are passed over.
    /// For a ready-made image without `read-images`, it covers the kernels looked up so far.
    ///
    /// # Errors
    /// As a first launch would.
    pub fn preload(&self, context: &CudaContext) -> Result<(), Error> {
        let driver = Driver::get()?;
        driver.bind(context)?;
        let mut present = Some(BTreeSet::new());
        for place in self.all_places() {
            let (library, mut module) = (self.library(place, driver, context)?, ptr::null_mut());
            // SAFETY: the library is loaded for as long as `self` lives.
            unsafe { driver.cuLibraryGetModule(&mut module, library) }
                .map_err(|failure| self.explain_at(place, driver, context, failure, None))?;
            present = present.zip(driver.kernels_in(module)).map(|(mut all, symbols)| {
                all.extend(symbols);
                all
            });
        }
        // compute-sanitizer reports each failed call, so a kernel known to be absent is not asked for.
        let may_exist =
            |kernel: &Kernel| present.as_ref().is_none_or(|all| all.contains(kernel.symbol()));
        let unlisted = self.unlisted_entries().into_iter().map(|entry| Kernel::new(self, entry));
        for kernel in self.kernels().chain(unlisted).filter(may_exist) {
            match kernel.load(driver, context) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::KernelNotBuilt | ErrorKind::UnknownKernel | ErrorKind::LeftOut
                    ) => {}
                other => other?,
            }
        }
        Ok(())
    }
}
