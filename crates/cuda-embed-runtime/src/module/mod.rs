//! A module: one image, loaded once for every GPU.

mod explain;
mod image;
mod included;
mod kernels;
#[cfg(feature = "read-images")]
mod listing;

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};
use std::{fmt, ptr};

use cuda_fatbin::Target;
use cudarc::driver::CudaContext;

pub(crate) use explain::Wanted;
pub use image::Aligned;
pub(crate) use image::Code;
pub use included::Included;
use kernels::Kernels;

use crate::driver::{Driver, Gpu, Handle};
use crate::entry::{GlobalEntry, KernelEntry};
use crate::error::{Error, ErrorKind};

/// Device code: a module of [`embed!`](crate::embed), or a ready-made cubin, fatbin or PTX.
///
/// It is loaded on first use, once, and then serves every GPU, context and thread. A load that
/// failed is tried again at the next use. Dropping a module unloads it, so keep it for as long as
/// its kernels run or a graph holds them.
pub struct Module {
    name: Cow<'static, str>,
    library: Mutex<Library>,
    code: Code,
    kernels: Kernels,
    pub(crate) globals: &'static [GlobalEntry],
}

/// A module that `cuda-build` compiled. `fatbin` is aligned to 8.
pub const fn embedded_module(
    name: &'static str,
    fatbin: &'static [u8],
    kernels: &'static [KernelEntry],
    globals: &'static [GlobalEntry],
) -> Module {
    Module::new(Cow::Borrowed(name), Code::Static(fatbin), Some(kernels), globals)
}

/// A module of a check-only build, which `variable` asked for.
pub const fn absent_module(
    name: &'static str,
    variable: &'static str,
    kernels: &'static [KernelEntry],
    globals: &'static [GlobalEntry],
) -> Module {
    Module::new(Cow::Borrowed(name), Code::Absent { variable }, Some(kernels), globals)
}

/// A ready-made image. `bytes` is aligned to 8, and PTX ends in a NUL.
pub const fn image_module(name: &'static str, bytes: &'static [u8]) -> Module {
    Module::new(Cow::Borrowed(name), Code::Static(bytes), None, &[])
}

impl Module {
    const fn new(
        name: Cow<'static, str>,
        code: Code,
        kernels: Option<&'static [KernelEntry]>,
        globals: &'static [GlobalEntry],
    ) -> Self {
        Self {
            name,
            code,
            kernels: Kernels::new(kernels),
            globals,
            library: Mutex::new(Library(ptr::null_mut())),
        }
    }

    /// The name from `build.rs`, or that of a ready-made image's file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The fatbin, cubin or PTX text. Empty in a check-only build.
    pub fn bytes(&self) -> &[u8] {
        self.code.image().map_or(self.code.raw(), |image| image.bytes())
    }

    /// The targets that it has code for: machine code from old to new, then PTX.
    pub fn targets(&self) -> impl ExactSizeIterator<Item = Target> + use<> {
        let image = self.code.image().ok();
        let entries = image.iter().flat_map(|image| image.entries());
        let mut targets: Vec<_> = entries.map(|entry| entry.target()).collect();
        targets.sort_unstable();
        targets.dedup();
        targets.into_iter()
    }

    /// Fails in a check-only build.
    pub(crate) fn require_code(&self) -> Result<(), Error> {
        let Code::Absent { variable } = self.code else { return Ok(()) };
        let message = format!(
            "module `{}` has no device code, because this program was built with {variable} set. \
             Rebuild without it.",
            self.name
        );
        Err(Error::new(ErrorKind::CheckOnly, message))
    }

    /// The `CUlibrary`. `context` is current, and only serves to explain a failure.
    pub(crate) fn library(&self, driver: &Driver, context: &CudaContext) -> Result<Handle, Error> {
        let mut loaded = self.library.lock().unwrap_or_else(PoisonError::into_inner);
        if !loaded.0.is_null() {
            return Ok(loaded.0);
        }
        self.require_code()?;
        let image = self.code.for_driver(&self.name)?;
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
        .map_err(|failure| self.explain(driver, context, failure, None))?;
        loaded.0 = library;
        Ok(library)
    }
}

/// A `CUlibrary`, or null.
struct Library(Handle);

// SAFETY: a library belongs to no thread and no context.
unsafe impl Send for Library {}

impl Drop for Library {
    fn drop(&mut self) {
        if let Some(driver) = Driver::loaded().filter(|_| !self.0.is_null()) {
            // SAFETY: no `Kernel` outlives its module. A failure leaves nothing to act on.
            let _ = unsafe { driver.cuLibraryUnload(self.0) };
        }
    }
}

/// The same as [`Module::bytes`], so that a [`Linker`](crate::Linker) takes a module.
impl AsRef<[u8]> for Module {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let targets: Vec<_> = self.targets().map(|target| target.to_string()).collect();
        f.debug_struct("Module").field("name", &self.name).field("targets", &targets).finish()
    }
}
