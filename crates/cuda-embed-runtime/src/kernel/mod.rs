//! One kernel of a module.

mod lookup;
mod preload;
mod raw;

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::{fmt, ptr};

use cudarc::driver::CudaContext;

use crate::driver::{Driver, Failure, Handle};
use crate::entry::{Attributes, KernelEntry, OnGpu, Params, TypeKey};
use crate::error::Error;
use crate::module::{Module, Wanted};

/// A kernel of a [`Module`], for names that are chosen at run time. Prints as its name.
///
/// ```no_run
/// # use cuda_embed_runtime::{Launch, Module, args};
/// # let stream = cuda_embed_runtime::context(0)?.default_stream();
/// # let mut y = stream.alloc_zeros::<f32>(1000)?;
/// # let (module, dtype) = (Module::from_file("math.fatbin")?, "f32");
/// let fill = module.kernel(format!("fill_{dtype}"))?;
/// unsafe { fill.launch(&stream, Launch::for_elements(1000), args![1000u32, 0.5f32, &mut y])? };
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Kernel<'m> {
    module: &'m Module,
    entry: &'m KernelEntry,
}

impl<'m> Kernel<'m> {
    #[inline]
    pub(crate) fn new(module: &'m Module, entry: &'m KernelEntry) -> Self {
        Self { module, entry }
    }

    /// Its name in C++, such as `img::fill<float, 4>`. For a ready-made image this is its symbol.
    pub fn name(self) -> &'m str {
        &self.entry.name
    }

    /// The name that the driver and profilers know, mangled unless it is `extern "C"`.
    pub fn symbol(self) -> &'m CStr {
        &self.entry.symbol
    }

    /// The module that holds it.
    pub fn module(self) -> &'m Module {
        self.module
    }

    /// The kernel's resources and limits on the GPU of `context`.
    ///
    /// # Errors
    /// If the kernel cannot be loaded there.
    pub fn attributes(self, context: &CudaContext) -> Result<Attributes, Error> {
        let driver = Driver::get()?;
        driver.bind(context)?;
        Ok(self.on_gpu(driver, context)?.attributes)
    }

    pub(crate) fn params(self) -> &'m Params {
        &self.entry.params
    }

    #[inline]
    pub(crate) fn accepted(self) -> &'m OnceLock<Box<[TypeKey]>> {
        &self.entry.accepted
    }

    /// The `CUkernel`. `context` only serves to explain a failure.
    #[inline]
    pub(crate) fn handle(self, driver: &Driver, context: &CudaContext) -> Result<Handle, Error> {
        let handle = self.entry.handle.load(Ordering::Acquire);
        if handle.is_null() { self.look_up(driver, context) } else { Ok(handle) }
    }

    /// Threads that race here get the same handle from the driver.
    #[cold]
    fn look_up(self, driver: &Driver, context: &CudaContext) -> Result<Handle, Error> {
        let library =
            self.module.library(self.module.kernel_place(self.entry)?, driver, context)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the library is loaded for as long as the module lives.
        unsafe { driver.cuLibraryGetKernel(&mut handle, library, self.symbol().as_ptr()) }
            .map_err(|failure| self.explain(driver, context, failure))?;
        self.entry.handle.store(handle, Ordering::Release);
        Ok(handle)
    }

    /// Loads the kernel and reads its limits, unless that was done. `context` is current.
    pub(crate) fn on_gpu(
        self,
        driver: &'static Driver,
        context: &CudaContext,
    ) -> Result<&'m OnGpu, Error> {
        let handle = self.handle(driver, context)?;
        let known = self.entry.gpus.get_or_query(driver, context, handle, self.entry.block_size);
        known.map_err(|failure| self.explain(driver, context, failure))
    }

    /// What an earlier [`Self::on_gpu`] found.
    #[inline(always)]
    pub(crate) fn known_on(self, context: &CudaContext) -> Option<&'m OnGpu> {
        self.entry.gpus.get(context)
    }

    /// Loads the kernel into `context`, which is current.
    pub(crate) fn load(self, driver: &Driver, context: &CudaContext) -> Result<(), Error> {
        let function = driver.function(self.handle(driver, context)?);
        function.map(drop).map_err(|failure| self.explain(driver, context, failure))
    }

    /// With lazy loading, any call on a kernel can be the one that finds its image unfit.
    pub(crate) fn explain(self, driver: &Driver, context: &CudaContext, failure: Failure) -> Error {
        let wanted = Wanted { what: "kernel", name: self.name(), archs: &self.entry.archs };
        let place = self.module.kernel_place(self.entry).unwrap_or_default();
        self.module.explain_at(place, driver, context, failure, Some(wanted))
    }
}

impl fmt::Display for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?} in {:?})", self.name(), self.module.name())
    }
}
