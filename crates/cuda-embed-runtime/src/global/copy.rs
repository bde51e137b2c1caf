//! Copies between a variable and the host, which wait for the stream.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;

use super::{Access, Global, check_range};
use crate::driver::{Driver, Failure};
use crate::error::{Error, ErrorKind};
use crate::types::public::{AnyBits, DeviceType};

/// The largest value that `read` returns on the stack. An unoptimised call holds up to five copies
/// of it, and Rust gives a new thread 2 MiB.
const STACK_LIMIT: usize = 256 << 10;

impl<T: DeviceType> Global<T> {
    /// Sets the variable after the work queued on `stream`, and waits until that is done.
    ///
    /// # Errors
    /// If the variable is `const`, the module cannot be loaded, or `stream` is being captured.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<(), Error> {
        // SAFETY: both sides hold a `T`.
        self.access(Access::Write, || unsafe {
            self.upload(stream, 0, ptr::from_ref(value).cast(), size_of::<T>())
        })
    }

    /// The variable's value once the work queued on `stream` is done.
    ///
    /// A `T` of more than 256 KiB could overflow the stack, so this does not compile for one. Use
    /// [`Self::read_boxed`].
    ///
    /// ```compile_fail,E0080
    /// # use cuda_embed_runtime::{Error, Global, cudarc::driver::CudaStream};
    /// fn first(table: &Global<[u8; 16 << 20]>, stream: &CudaStream) -> Result<u8, Error> {
    ///     Ok(table.read(stream)?[0])
    /// }
    /// # std::hint::black_box(first as fn(_, _) -> _);
    /// ```
    ///
    /// # Errors
    /// If the module cannot be loaded, or `stream` is being captured.
    pub fn read(&self, stream: &CudaStream) -> Result<T, Error>
    where
        T: AnyBits,
    {
        // SAFETY: any bytes are a `T`.
        unsafe { self.read_unchecked(stream) }
    }

    /// As [`Self::read`], into the heap. It takes a variable of any size.
    ///
    /// # Errors
    /// As [`Self::read`].
    pub fn read_boxed(&self, stream: &CudaStream) -> Result<Box<T>, Error>
    where
        T: AnyBits,
    {
        // SAFETY: any bytes are a `T`.
        unsafe { self.read_boxed_unchecked(stream) }
    }

    /// As [`Self::read`], for a type with invalid bit patterns, such as `bool` or an enum.
    ///
    /// # Errors
    /// As [`Self::read`].
    ///
    /// # Safety
    /// The variable must hold a valid `T`.
    pub unsafe fn read_unchecked(&self, stream: &CudaStream) -> Result<T, Error> {
        const {
            assert!(
                size_of::<T>() <= STACK_LIMIT,
                "`Global::read` would put more than 256 KiB on the stack; use `read_boxed` or `read_at`"
            );
        }
        // SAFETY: the caller's promise.
        Ok(*unsafe { self.read_boxed_unchecked(stream) }?)
    }

    /// As [`Self::read_unchecked`], into the heap.
    ///
    /// # Errors
    /// As [`Self::read`].
    ///
    /// # Safety
    /// The variable must hold a valid `T`.
    pub unsafe fn read_boxed_unchecked(&self, stream: &CudaStream) -> Result<Box<T>, Error> {
        let mut value = Box::<T>::new_uninit();
        // SAFETY: both sides hold a `T`, and the copy fills the box with what the caller vouches for.
        self.access(Access::Read, || unsafe {
            self.download(stream, 0, value.as_mut_ptr().cast(), size_of::<T>())?;
            Ok(value.assume_init())
        })
    }

    /// # Safety
    /// `from` must be readable for `bytes`, and so many must follow `offset` in the variable.
    unsafe fn upload(
        &self,
        stream: &CudaStream,
        offset: usize,
        from: *const c_void,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise, and `copy_and_wait` returns only when the copy is done.
        self.copy_and_wait(stream, |driver, address| unsafe {
            driver.cuMemcpyHtoDAsync_v2(address + offset as u64, from, bytes, stream.cu_stream())
        })
    }

    /// # Safety
    /// `to` must be writable for `bytes`, and so many must follow `offset` in the variable.
    unsafe fn download(
        &self,
        stream: &CudaStream,
        offset: usize,
        to: *mut c_void,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise, and `copy_and_wait` returns only when the copy is done.
        self.copy_and_wait(stream, |driver, address| unsafe {
            driver.cuMemcpyDtoHAsync_v2(to, address + offset as u64, bytes, stream.cu_stream())
        })
    }

    /// Runs `queue` with the variable's address, and waits for the stream.
    fn copy_and_wait(
        &self,
        stream: &CudaStream,
        queue: impl FnOnce(&Driver, u64) -> Result<(), Failure>,
    ) -> Result<(), Error> {
        let driver = Driver::get()?;
        driver.bind(stream.context())?;
        if driver.is_capturing(stream)? {
            let message = "the stream is being captured into a graph, which would keep a pointer \
                           to host memory. Do this outside the capture, or copy between a device \
                           buffer and the variable's `view_mut` or `view`.";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        queue(driver, self.address(stream.context())?.get())?;
        // SAFETY: `stream` keeps its handle alive.
        Ok(unsafe { driver.cuStreamSynchronize(stream.cu_stream()) }?)
    }
}

impl<E: DeviceType, const N: usize> Global<[E; N]> {
    /// As [`Self::write`], for the elements from number `start` on.
    ///
    /// # Errors
    /// If `values` would pass the end of the array, and as [`Self::write`].
    pub fn write_at(&self, stream: &CudaStream, start: usize, values: &[E]) -> Result<(), Error> {
        self.access(Access::Write, || {
            check_range(start, start.saturating_add(values.len()), N)?;
            let (offset, from) = (start * size_of::<E>(), values.as_ptr().cast());
            // SAFETY: the range lies inside the array.
            unsafe { self.upload(stream, offset, from, size_of_val(values)) }
        })
    }

    /// Fills `values` with the elements from number `start` on, once the work queued on `stream` is
    /// done.
    ///
    /// # Errors
    /// If `values` would pass the end of the array, and as [`Self::read`].
    pub fn read_at(&self, stream: &CudaStream, start: usize, values: &mut [E]) -> Result<(), Error>
    where
        E: AnyBits,
    {
        self.access(Access::Read, || {
            check_range(start, start.saturating_add(values.len()), N)?;
            let (offset, bytes) = (start * size_of::<E>(), size_of_val(values));
            // SAFETY: the range lies inside the array, and any bytes are an `E`.
            unsafe { self.download(stream, offset, values.as_mut_ptr().cast(), bytes) }
        })
    }
}
