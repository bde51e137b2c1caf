//! One kernel of a module.

mod attributes;
mod on_gpu;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{fmt, ptr};

use cudarc::driver::CudaContext;

pub use attributes::{Attributes, Occupancy};
use on_gpu::GpuList;
pub(crate) use on_gpu::{OnGpu, OptIn};

use crate::driver::{Driver, Failure, Handle};
use crate::error::Error;
use crate::module::{Module, Wanted};
use crate::types::Signature;

/// What a module holds for each of its kernels.
pub struct KernelEntry {
    /// The `CUkernel`, which serves every context; null until the first use.
    handle: AtomicPtr<c_void>,
    gpus: GpuList,
    pub(crate) name: Cow<'static, str>,
    pub(crate) symbol: Cow<'static, CStr>,
    /// The architectures known to have it, as in `80 90a`.
    archs: Cow<'static, str>,
    params: Params,
    /// The first argument types that `Kernel::launch` accepted, which it need not compare again.
    accepted: OnceLock<Box<[TypeKey]>>,
}

/// How an argument is passed, and the address of its type's description.
pub(crate) type TypeKey = (u8, usize);

/// What is known of a kernel's parameters.
pub(crate) enum Params {
    /// Built by `cuda-build`.
    Typed(Signature),
    /// Read from a ready-made image.
    #[cfg_attr(not(feature = "read-images"), allow(dead_code))]
    Sizes(Box<[usize]>),
    Unknown,
}

impl KernelEntry {
    /// A kernel that the build described.
    pub const fn new(
        name: &'static str,
        symbol: &'static CStr,
        archs: &'static str,
        signature: Signature,
    ) -> Self {
        Self {
            handle: AtomicPtr::new(ptr::null_mut()),
            gpus: GpuList::new(),
            name: Cow::Borrowed(name),
            symbol: Cow::Borrowed(symbol),
            archs: Cow::Borrowed(archs),
            params: Params::Typed(signature),
            accepted: OnceLock::new(),
        }
    }

    /// A kernel of a ready-made image. No symbol holds a NUL.
    pub(crate) fn ready_made(symbol: &str, archs: String, params: Params) -> Option<Self> {
        Some(Self {
            handle: AtomicPtr::default(),
            gpus: GpuList::new(),
            name: symbol.to_owned().into(),
            symbol: CString::new(symbol).ok()?.into(),
            archs: archs.into(),
            params,
            accepted: OnceLock::new(),
        })
    }
}

/// A kernel of a [`Module`], for names that are chosen at run time. Prints as its name.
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
        let library = self.module.library(driver, context)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the library is loaded for as long as the module lives.
        unsafe { driver.cuLibraryGetKernel(&mut handle, library, self.symbol().as_ptr()) }
            .map_err(|failure| self.explain(driver, context, failure))?;
        self.entry.handle.store(handle, Ordering::Release);
        Ok(handle)
    }

    /// `context` is current.
    pub(crate) fn on_gpu(self, driver: &Driver, context: &CudaContext) -> Result<&'m OnGpu, Error> {
        let known = self.entry.gpus.get_or_query(driver, context, self.handle(driver, context)?);
        known.map_err(|failure| self.explain(driver, context, failure))
    }

    /// Whether an earlier launch has shown that so much dynamic shared memory can be had.
    #[inline]
    pub(crate) fn is_ready_for(self, context: &CudaContext, shared_bytes: i64) -> bool {
        self.entry.gpus.get(context).is_some_and(|known| known.is_ready_for(shared_bytes))
    }

    /// Loads the kernel into `context`, which is current.
    pub(crate) fn load(self, driver: &Driver, context: &CudaContext) -> Result<(), Error> {
        let function = on_gpu::function(driver, self.handle(driver, context)?);
        function.map(drop).map_err(|failure| self.explain(driver, context, failure))
    }

    /// With lazy loading, any call on a kernel can be the one that finds its image unfit.
    pub(crate) fn explain(self, driver: &Driver, context: &CudaContext, failure: Failure) -> Error {
        let wanted = Wanted { what: "kernel", name: self.name(), archs: &self.entry.archs };
        self.module.explain(driver, context, failure, Some(wanted))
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
