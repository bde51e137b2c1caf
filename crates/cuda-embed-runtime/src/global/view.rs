//! A variable as a cudarc buffer, for copies that do not wait.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{Access, Global, check_range};
use crate::error::Error;
use crate::types::public::{AnyBits, DeviceAddr, DeviceType};

/// A variable, or a part of one, as the source of cudarc's copies: `memcpy_dtod`, `memcpy_dtoh` and
/// `clone_dtoh`. They are queued on their stream, and a graph can hold a copy between devices.
pub struct GlobalView<T> {
    address: DeviceAddr<T>,
    len: usize,
    /// Keeps the context alive, and with it this copy of the variable.
    stream: Arc<CudaStream>,
}

/// A variable, or a part of one, as the destination of cudarc's copies: `memcpy_htod`,
/// `memcpy_dtod` and `memset_zeros`.
///
/// ```no_run
/// # use cuda_embed_runtime::{Error, Global, cudarc::driver::{CudaSlice, CudaStream}};
/// # fn run(FILTER: &Global<[f32; 64]>, stream: &std::sync::Arc<CudaStream>, weights: &CudaSlice<f32>) -> Result<(), Error> {
/// stream.memcpy_dtod(weights, &mut FILTER.slice_mut(stream, ..weights.len())?)?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct GlobalViewMut<T>(GlobalView<T>);

impl<T: DeviceType> Global<T> {
    /// The variable in the context of `stream`, as a buffer of one `T` to copy from.
    ///
    /// # Errors
    /// If the module cannot be loaded.
    pub fn view(&self, stream: &Arc<CudaStream>) -> Result<GlobalView<T>, Error>
    where
        T: AnyBits,
    {
        self.elements(Access::Read, stream, .., 1)
    }

    /// The variable in the context of `stream`, as a buffer of one `T` to copy to.
    ///
    /// # Errors
    /// If the variable is `const`, or the module cannot be loaded.
    pub fn view_mut(&self, stream: &Arc<CudaStream>) -> Result<GlobalViewMut<T>, Error> {
        self.elements(Access::Write, stream, .., 1).map(GlobalViewMut)
    }

    /// A range of the variable, which consists of `len` values of type `E`.
    fn elements<E>(
        &self,
        access: Access,
        stream: &Arc<CudaStream>,
        range: impl RangeBounds<usize>,
        len: usize,
    ) -> Result<GlobalView<E>, Error> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        self.access(access, || {
            check_range(start, end, len)?;
            let address = self.address(stream.context())?.cast().offset(start as isize);
            Ok(GlobalView { address, len: end - start, stream: stream.clone() })
        })
    }
}

impl<E: DeviceType, const N: usize> Global<[E; N]> {
    /// As [`Self::view`], for a range of the array's elements.
    ///
    /// # Errors
    /// If `range` passes the end of the array, and as [`Self::view`].
    pub fn slice(
        &self,
        stream: &Arc<CudaStream>,
        range: impl RangeBounds<usize>,
    ) -> Result<GlobalView<E>, Error>
    where
        E: AnyBits,
    {
        self.elements(Access::Read, stream, range, N)
    }

    /// As [`Self::view_mut`], for a range of the array's elements.
    ///
    /// # Errors
    /// If `range` passes the end of the array, and as [`Self::view_mut`].
    pub fn slice_mut(
        &self,
        stream: &Arc<CudaStream>,
        range: impl RangeBounds<usize>,
    ) -> Result<GlobalViewMut<E>, Error> {
        self.elements(Access::Write, stream, range, N).map(GlobalViewMut)
    }
}

impl<T> DeviceSlice<T> for GlobalView<T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl<T> DevicePtr<T> for GlobalView<T> {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address.get(), SyncOnDrop::Record(None))
    }
}

impl<T> DeviceSlice<T> for GlobalViewMut<T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }
}

// There is no `DevicePtr`: through it, safe code could read a `T` with invalid bits.
impl<T> DevicePtrMut<T> for GlobalViewMut<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> fmt::Debug for GlobalView<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GlobalView({} at {:?})", self.len, self.address)
    }
}
