//! Takes a launch to the driver.
//!
//! A kernel's first launch on a GPU reads the kernel's limits. After that a plain launch goes
//! straight to the driver, which checks it; `refusal` then explains what the driver refused.

mod arg;
mod check;
mod config;
mod dims;
mod enqueue;
mod needs;
mod occupancy;
mod ordering;
mod prepare;
mod refusal;

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::{CudaContext, CudaStream};

pub use arg::Arg;
pub use config::Launch;
pub use dims::{Count, Dims};
pub use occupancy::Occupancy;

use crate::driver::Driver;
use crate::entry::OnGpu;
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
    unsafe { kernel.launch_array(stream, launch, args) }
}

impl<'m> Kernel<'m> {
    /// Launches with arguments whose types were checked already.
    ///
    /// The slow paths get copies of `launch` and `args`. If they borrowed them, the fast path would
    /// have to store them in memory too.
    ///
    /// # Safety
    /// As for [`launch`].
    #[inline(always)]
    pub(crate) unsafe fn launch_array<const N: usize>(
        self,
        stream: &CudaStream,
        launch: Launch,
        args: [Arg<'_>; N],
    ) -> Result<(), Error> {
        let (context, pointers) = (stream.context(), &mut [ptr::null_mut(); N]);
        let is_untracked = !context.is_managing_stream_synchronization()
            && args.iter().all(|arg| arg.is_untracked_in(context));
        let (true, Some(on)) = (is_untracked, self.ready_for(&launch, context)) else {
            // SAFETY: the caller's promise.
            return unsafe { self.launch_slice(stream, &{ launch }, &mut { args }, pointers) };
        };
        let mut addresses = [0; N];
        for index in 0..N {
            pointers[index] = args[index].untracked_pointer(stream, &mut addresses[index]);
        }
        on.driver.bind(context).map_err(|failure| self.launch_failed(failure.into()))?;
        // SAFETY: the caller's promise.
        unsafe {
            match enqueue::plain(on, stream, &launch, pointers) {
                Ok(()) => Ok(()),
                Err(failure) => refusal::recover(self, on, failure, stream, &{ launch }, pointers)
                    .map_err(|error| self.launch_failed(error)),
            }
        }
    }

    /// Makes any launch. `pointers` is scratch space of the length of `args`.
    ///
    /// # Safety
    /// As for [`launch`].
    #[inline(never)]
    pub(crate) unsafe fn launch_slice(
        self,
        stream: &CudaStream,
        launch: &Launch,
        args: &mut [Arg<'_>],
        pointers: &mut [*mut c_void],
    ) -> Result<(), Error> {
        let context = stream.context();
        let mut run = || {
            let fitted;
            let (on, launch) = match self.ready_for(launch, context) {
                Some(on) => {
                    on.driver.bind(context)?;
                    (on, launch)
                }
                None => {
                    check::shape(launch)?;
                    if launch.grid.contains(&0) {
                        return self.module().require_code();
                    }
                    let driver = Driver::get()?;
                    driver.bind(context)?;
                    let on = self.on_gpu(driver, context)?;
                    fitted = prepare::launch(on, launch, stream)?;
                    (on, &fitted)
                }
            };
            ordering::acquire(on.driver, stream, args)?;
            // Each argument goes as a pointer, since offsets in a packed buffer differ by target.
            for (pointer, arg) in pointers.iter_mut().zip(&*args) {
                *pointer = arg.pointer();
            }
            // SAFETY: the caller's promise.
            unsafe {
                enqueue::with_options(on, stream, launch, pointers).or_else(|failure| {
                    refusal::recover(self, on, failure, stream, launch, pointers)
                })?;
            }
            ordering::release(on.driver, stream, args)
        };
        run().map_err(|error| self.launch_failed(error))
    }

    /// The kernel on the GPU of `context`, if `launch` can go to the driver as it is.
    #[inline(always)]
    fn ready_for(self, launch: &Launch, context: &CudaContext) -> Option<&'m OnGpu> {
        let on = self.known_on(context)?;
        let is_ready = launch.has_plain_shape
            && (launch.problem.is_none() || !on.has_own_shape)
            && (launch.shared_bytes == 0 || on.has_shared_memory(launch.shared_bytes));
        is_ready.then_some(on)
    }

    #[cold]
    fn launch_failed(self, error: Error) -> Error {
        error.during(format_args!("cannot launch `{}`", self.name()))
    }
}
