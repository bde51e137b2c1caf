//! The way of one launch to the driver.
//!
//! A plain launch of a loaded kernel reads one atomic and makes two driver calls. It is not checked
//! against the kernel's limits: the driver does that, and `options` explains a refusal afterwards.

mod arg;
mod check;
mod config;
mod dims;
mod occupancy;
mod options;
mod ordering;

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::{CudaContext, CudaStream};

pub use arg::Arg;
pub use config::Launch;
pub use dims::{Count, Dims};
pub use occupancy::Occupancy;
use options::prepare;

use crate::driver::{Driver, Failure, Handle};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::module::Module;

/// Launches kernel number `kernel` of `module`.
///
/// # Safety
/// `args` must match the kernel's parameters, and the kernel must be sound to run with them.
#[inline(always)]
pub unsafe fn launch<const N: usize>(
    module: &'static Module,
    kernel: usize,
    stream: &CudaStream,
    launch: Launch,
    args: [Arg<'_>; N],
) -> Result<(), Error> {
    let kernel = Kernel::new(module, module.entry_at(kernel)?);
    // SAFETY: the caller's promise.
    unsafe { kernel.launch_args(stream, launch, args) }
}

impl Kernel<'_> {
    /// Launches with arguments that were checked already.
    ///
    /// # Safety
    /// As for [`launch`].
    #[inline(always)]
    pub(crate) unsafe fn launch_args<const N: usize>(
        self,
        stream: &CudaStream,
        launch: Launch,
        args: [Arg<'_>; N],
    ) -> Result<(), Error> {
        let (context, pointers) = (stream.context(), &mut [ptr::null_mut(); N]);
        let mut addresses = [0; N];
        // Each slow path moves `args`, which lets the plain one keep them in registers.
        // SAFETY: the caller's promise.
        let result = unsafe {
            if !self.is_plain(&launch, context) {
                self.submit_checked(stream, &launch, &mut { args }, pointers)
            } else if !context.is_managing_stream_synchronization()
                && args.iter().all(|arg| arg.is_plain_in(context))
            {
                for index in 0..N {
                    pointers[index] = args[index].plain_pointer(stream, &mut addresses[index]);
                }
                self.submit_plain(stream, &launch, pointers)
            } else {
                self.submit_ordered(stream, &launch, &mut { args }, pointers)
            }
        };
        result.map_err(|error| self.launch_failed(error))
    }

    /// Whether `launch` can go to the driver as it is.
    #[inline(always)]
    fn is_plain(self, launch: &Launch, context: &CudaContext) -> bool {
        launch.has_plain_shape
            && (launch.shared_bytes == 0 || self.is_ready_for(context, launch.shared_bytes))
    }

    /// Makes the stream's context current, and gives the `CUkernel`.
    #[inline(always)]
    fn enter(self, stream: &CudaStream) -> Result<(&'static Driver, Handle), Error> {
        let driver = Driver::get()?;
        driver.bind(stream.context())?;
        Ok((driver, self.handle(driver, stream.context())?))
    }

    /// A plain launch whose buffers need no events.
    #[inline]
    unsafe fn submit_plain(
        self,
        stream: &CudaStream,
        launch: &Launch,
        pointers: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let (driver, handle) = self.enter(stream)?;
        // SAFETY: the caller's promise.
        unsafe {
            enqueue(driver, handle, stream, launch, pointers)
                .or_else(|failure| options::recover(self, failure, stream, launch, pointers))
        }
    }

    /// A plain launch with any buffers.
    #[inline(never)]
    unsafe fn submit_ordered(
        self,
        stream: &CudaStream,
        launch: &Launch,
        args: &mut [Arg<'_>],
        pointers: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let (driver, handle) = self.enter(stream)?;
        ordering::acquire(driver, stream, args)?;
        point_at(args, pointers);
        // SAFETY: the caller's promise.
        unsafe {
            enqueue(driver, handle, stream, launch, pointers)
                .or_else(|failure| options::recover(self, failure, stream, launch, pointers))?;
        }
        ordering::release(driver, stream, args)
    }

    /// Any launch.
    #[inline(never)]
    unsafe fn submit_checked(
        self,
        stream: &CudaStream,
        launch: &Launch,
        args: &mut [Arg<'_>],
        pointers: &mut [*mut c_void],
    ) -> Result<(), Error> {
        check::shape(launch)?;
        if launch.grid.contains(&0) {
            return self.module().require_code();
        }
        let (driver, _) = self.enter(stream)?;
        let on_gpu = prepare(self, driver, stream.context(), launch)?;
        ordering::acquire(driver, stream, args)?;
        point_at(args, pointers);
        // SAFETY: the caller's promise.
        unsafe {
            options::enqueue(driver, on_gpu, stream, launch, pointers)
                .or_else(|failure| options::recover(self, failure, stream, launch, pointers))?;
        }
        ordering::release(driver, stream, args)
    }

    #[cold]
    fn launch_failed(self, error: Error) -> Error {
        error.during(format_args!("cannot launch `{}`", self.name()))
    }
}

/// Parameters go as pointers, never as one packed buffer: their offsets differ by target.
#[inline(always)]
fn point_at(args: &[Arg<'_>], pointers: &mut [*mut c_void]) {
    for (pointer, arg) in pointers.iter_mut().zip(args) {
        *pointer = arg.pointer();
    }
}

/// Launches without attributes. The sizes are known to fit 32 bits.
#[inline]
unsafe fn enqueue(
    driver: &Driver,
    kernel: Handle,
    stream: &CudaStream,
    launch: &Launch,
    pointers: &mut [*mut c_void],
) -> Result<(), Failure> {
    let Launch { grid, block, shared_bytes, .. } = launch;
    // SAFETY: a `CUkernel` may stand for a `CUfunction` here; the rest is the caller's promise.
    unsafe {
        driver.cuLaunchKernel(
            kernel,
            grid[0] as _,
            grid[1] as _,
            grid[2] as _,
            block[0] as _,
            block[1] as _,
            block[2] as _,
            *shared_bytes as _,
            stream.cu_stream(),
            parameters(pointers),
            ptr::null_mut(),
        )
    }
}

/// An empty slice's pointer dangles, so the driver gets null instead.
#[inline]
fn parameters(pointers: &mut [*mut c_void]) -> *mut *mut c_void {
    if pointers.is_empty() { ptr::null_mut() } else { pointers.as_mut_ptr() }
}
