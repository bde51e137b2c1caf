//! The driver's linker.

use std::ffi::CString;
use std::{fmt, ptr, slice};

use cuda_fatbin::{Image, ImageKind};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUjitInputType;

use crate::driver::{Driver, Failure, Gpu, Handle, JitLog, code};
use crate::error::{Error, ErrorKind, list};
use crate::module::{Code, Module};

/// Links pieces of device code that are known only at run time, with the driver's JIT linker.
///
/// ```no_run
/// # use cuda_embed_runtime::{Error, Linker};
/// # fn link(kernel_ptx: &str, plugin_ptx: &str) -> Result<(), Error> {
/// let context = cuda_embed_runtime::context(0)?;
/// let module = Linker::new(&context).add(kernel_ptx).add(plugin_ptx).link()?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Linker<'c> {
    context: &'c CudaContext,
    inputs: Vec<Result<Code, Error>>,
}

impl<'c> Linker<'c> {
    /// A linker that makes machine code for the GPU of `context`.
    pub fn new(context: &'c CudaContext) -> Self {
        Self { context, inputs: Vec::new() }
    }

    /// Copies code that has not been linked yet: PTX, a cubin or a fatbin from `nvcc -rdc=true`, or
    /// a [`Module`] built with `.relocatable(true)`. [`Self::link`] reports what is wrong with it.
    ///
    /// A module built with `.rdc(true)` does not serve: the build has already linked it.
    #[allow(clippy::should_implement_trait)]
    pub fn add(mut self, image: impl AsRef<[u8]>) -> Self {
        self.inputs.push(Code::copy(&input_name(self.inputs.len()), image.as_ref()));
        self
    }

    /// Compiles and links the inputs.
    ///
    /// # Errors
    /// If an input is no image or has no code for the GPU, or, with the linker's log, if it does
    /// not compile or a symbol is missing or defined twice.
    pub fn link(self) -> Result<Module, Error> {
        if self.inputs.is_empty() {
            let message = "the linker has no input. Call `add` before `link`.";
            return Err(Error::new(ErrorKind::InvalidImage, message));
        }
        let inputs = self.inputs.into_iter().collect::<Result<Vec<_>, _>>()?;
        let driver = Driver::get()?;
        driver.bind(self.context)?;
        let (result, log) = JitLog::collect(|log| {
            let mut state = ptr::null_mut();
            // SAFETY: the log outlives the state, which is destroyed after its last use.
            unsafe {
                driver.cuLinkCreate_v2(log.count, log.options, log.values, &mut state)?;
                let result = link(driver, self.context, state, &inputs);
                let destroyed = driver.cuLinkDestroy(state);
                result.and_then(|module| Ok(destroyed.map(|()| module)?))
            }
        });
        result.map_err(|error| error.during(format_args!("cannot link")).with_log(&log))
    }
}

const UNLINKED: &str = "Each input must be unlinked code, from `nvcc -rdc=true` or from a module \
                        with `.relocatable(true)`; `.rdc(true)` links a module at build time.";

fn input_name(index: usize) -> String {
    format!("input {}", index + 1)
}

/// # Safety
/// `state` is a live link state of the current context.
unsafe fn link(
    driver: &Driver,
    context: &CudaContext,
    state: Handle,
    inputs: &[Code],
) -> Result<Module, Error> {
    for (index, input) in inputs.iter().enumerate() {
        let name = input_name(index);
        let image = input.for_driver(&name)?;
        let (data, len) = (image.bytes().as_ptr().cast_mut().cast(), image.bytes().len());
        let (kind, len) = match image.kind() {
            ImageKind::Ptx => (CUjitInputType::CU_JIT_INPUT_PTX, len + 1),
            ImageKind::Cubin => (CUjitInputType::CU_JIT_INPUT_CUBIN, len),
            _ => (CUjitInputType::CU_JIT_INPUT_FATBINARY, len),
        };
        let label = CString::new(name.as_str()).unwrap_or_default();
        let (options, values) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the driver only reads the image, PTX with its NUL, and keeps no pointer.
        unsafe {
            driver.cuLinkAddData_v2(state, kind as _, data, len, label.as_ptr(), 0, options, values)
        }
        .map_err(|failure| {
            refused(driver, context, &image, failure).during(format_args!("{name}"))
        })?;
    }
    let (mut cubin, mut len) = (ptr::null_mut(), 0);
    // SAFETY: the caller's promise.
    unsafe { driver.cuLinkComplete(state, &mut cubin, &mut len) }.map_err(|failure| {
        if failure.code == code::OUT_OF_MEMORY || code::fault(failure.code).is_some() {
            return failure.into();
        }
        // Drivers give an undefined symbol various codes.
        let message = format!(
            "the driver's linker failed. {UNLINKED} Each symbol must be defined once. {}",
            failure.quote()
        );
        Error::new(ErrorKind::Jit, message).with_code(failure.code)
    })?;
    // SAFETY: the state owns these bytes, and they are copied before it is destroyed.
    Module::copy("linked image", unsafe { slice::from_raw_parts(cubin.cast(), len) })
}

fn refused(driver: &Driver, context: &CudaContext, image: &Image<'_>, failure: Failure) -> Error {
    if failure.code == code::NO_BINARY_FOR_GPU
        && let Ok(gpu) = Gpu::of(driver, context)
    {
        let targets = list(image.entries().iter().map(|entry| entry.target()));
        let number = gpu.capability;
        let message = format!(
            "it has code for {targets}; {gpu} is sm_{number}. Compile it again with -rdc=true \
             -arch=sm_{number}."
        );
        return Error::new(ErrorKind::NoImage, message).with_code(failure.code);
    }
    if matches!(failure.code, code::INVALID_IMAGE | code::INVALID_VALUE) {
        let message = format!("the driver's linker refused it. {UNLINKED} {}", failure.quote());
        return Error::new(ErrorKind::InvalidImage, message).with_code(failure.code);
    }
    failure.into()
}

impl fmt::Debug for Linker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linker").field("inputs", &self.inputs.len()).finish_non_exhaustive()
    }
}
