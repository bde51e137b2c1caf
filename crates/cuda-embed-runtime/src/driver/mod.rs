//! The CUDA driver: loading it, and small safe wrappers over its calls.

mod api;
pub(crate) mod code;
mod explain;
mod gpu;
mod green;
mod jit_log;
mod library;

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_int, c_uint};
use std::sync::OnceLock;
use std::{fmt, ptr};

use cudarc::driver::{CudaContext, CudaStream};

pub(crate) use api::{Driver, Failure, Handle, LaunchAttribute, LaunchConfig};
pub(crate) use gpu::Gpu;
pub(crate) use jit_log::JitLog;

use crate::error::{Error, ErrorKind};

/// Every load and launch uses the `cuLibrary` calls, which came with CUDA 12.0.
const OLDEST: u32 = 12000;

static DRIVER: OnceLock<Driver> = OnceLock::new();

impl Driver {
    /// Loads the driver on first use. A failure is not remembered.
    #[inline]
    pub(crate) fn get() -> Result<&'static Self, Error> {
        match DRIVER.get() {
            Some(driver) => Ok(driver),
            None => Self::load(),
        }
    }

    #[cold]
    fn load() -> Result<&'static Self, Error> {
        if library::is_static_program() {
            let message = "this program is linked statically, so it cannot load NVIDIA's driver, \
                           which is a shared library. Build it for a `-gnu` target, without \
                           `-C target-feature=+crt-static`.";
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        let no_driver = |found: String| {
            let cure = "Install NVIDIA's driver; in a container, pass the GPU in (`docker run \
                        --gpus all`).";
            Error::new(ErrorKind::NoDriver, format!("no NVIDIA driver: {found}. {cure}"))
        };
        let name = library::NAME;
        let library =
            library::find().ok_or_else(|| no_driver(format!("{name} could not be loaded")))?;
        let lacks = |call| no_driver(format!("the library loaded for {name} has no `{call}`"));

        type GetVersion = unsafe extern "system" fn(*mut c_int) -> c_uint;
        let call = "cuDriverGetVersion";
        // SAFETY: this is the call's type in `cuda.h`.
        let get_version = *unsafe { library.get::<GetVersion>(call) }.map_err(|_| lacks(call))?;
        let mut version = 0;
        // SAFETY: it only writes `version`, and needs no `cuInit`.
        match unsafe { get_version(&mut version) } {
            0 => {}
            code::STUB_LIBRARY => return Err(Error::stub(library::path_of(get_version as _))),
            code => return Err(Failure { call, code }.into()),
        }
        let version = version as u32;
        if version < OLDEST {
            let message = format!(
                "the NVIDIA driver supports CUDA {}, and this program needs 12.0. Update the \
                 driver to release 525 or later.",
                Version(version)
            );
            return Err(Error::new(ErrorKind::DriverTooOld, message));
        }
        let newer = api::NewerCalls::resolve(library).ok().filter(|_| version >= 12040);
        let driver = Self::resolve(library, version, std::process::id(), newer).map_err(lacks)?;
        Ok(DRIVER.get_or_init(|| driver))
    }

    /// The driver, if something has loaded it.
    pub(crate) fn loaded() -> Option<&'static Self> {
        DRIVER.get()
    }

    /// Makes `context` current. Unlike cudarc's `bind_to_thread`, it writes no shared memory.
    #[inline(always)]
    pub(crate) fn bind(&self, context: &CudaContext) -> Result<(), Failure> {
        let mut current = ptr::null_mut();
        // SAFETY: `current` is writable, and `context` keeps its handle alive.
        unsafe {
            self.cuCtxGetCurrent(&mut current)?;
            if current != context.cu_ctx() {
                self.cuCtxSetCurrent(context.cu_ctx())?;
            }
        }
        Ok(())
    }

    /// Whether `stream`, whose context is current, is being captured into a graph.
    #[inline]
    pub(crate) fn is_capturing(&self, stream: &CudaStream) -> Result<bool, Failure> {
        let mut status = 0;
        // SAFETY: `status` is writable, and `stream` keeps its handle alive.
        unsafe { self.cuStreamIsCapturing(stream.cu_stream(), &mut status)? };
        Ok(status != 0)
    }

    /// Loads `kernel` into the current context. The result is valid only while that context lives.
    pub(crate) fn function(&self, kernel: Handle) -> Result<Handle, Failure> {
        let mut function = ptr::null_mut();
        // SAFETY: `kernel` belongs to a loaded library.
        unsafe { self.cuKernelGetFunction(&mut function, kernel)? };
        Ok(function)
    }

    /// The symbols of the kernels in `module`. `None` if the driver cannot list them.
    pub(crate) fn kernels_in(&self, module: Handle) -> Option<BTreeSet<CString>> {
        let (calls, mut count) = (self.since_12_4.as_ref()?, 0);
        // SAFETY: `module` is loaded, and `count` is writable.
        unsafe { calls.cuModuleGetFunctionCount(&mut count, module).ok()? };
        let mut functions = vec![ptr::null_mut(); count as usize];
        if count > 0 {
            // SAFETY: `functions` has room for `count` handles.
            unsafe {
                calls.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, module).ok()?
            };
        }
        let symbol = |function| {
            let mut name = ptr::null();
            // SAFETY: on success `name` is a string that lasts as long as the module.
            unsafe {
                calls.cuFuncGetName(&mut name, function).map(|()| CStr::from_ptr(name).into())
            }
        };
        functions.into_iter().map(symbol).collect::<Result<_, _>>().ok()
    }

    /// The driver's name and words for `code`.
    pub(crate) fn describe(&self, code: u32) -> Option<(String, String)> {
        let (mut name, mut text) = (ptr::null(), ptr::null());
        // SAFETY: on success each pointer is to a static string.
        unsafe {
            self.cuGetErrorName(code, &mut name).ok()?;
            self.cuGetErrorString(code, &mut text).ok()?;
            let own = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            (!name.is_null() && !text.is_null()).then(|| (own(name), own(text)))
        }
    }
}

/// Prints the driver's 12040 as `12.4`.
pub(crate) struct Version(pub(crate) u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}
