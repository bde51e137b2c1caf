//! A kernel's driver handles, for calls that this crate does not wrap.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUfunction, CUkernel};

use super::Kernel;
use crate::driver::Driver;
use crate::error::Error;

impl Kernel<'_> {
    /// The driver's handle, which serves every context for as long as the module lives. This loads
    /// the module, and makes `context` current.
    ///
    /// # Errors
    /// If the kernel cannot be loaded on the GPU of `context`.
    pub fn cu_kernel(self, context: &CudaContext) -> Result<CUkernel, Error> {
        let driver = Driver::get()?;
        driver.bind(context)?;
        Ok(self.on_gpu(driver, context)?.kernel().cast())
    }

    /// The kernel's function in `context`, for graph nodes and `cuFuncSetAttribute`. It is valid
    /// for as long as both the context and the module live.
    ///
    /// # Errors
    /// As [`Self::cu_kernel`].
    pub fn cu_function(self, context: &CudaContext) -> Result<CUfunction, Error> {
        let (kernel, driver) = (self.cu_kernel(context)?, Driver::get()?);
        let function = driver.function(kernel.cast());
        Ok(function.map_err(|failure| self.explain(driver, context, failure))?.cast())
    }
}
