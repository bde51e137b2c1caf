//! A buffer lent to one launch, with its type erased.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, ptr};

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

/// When launches must wait on and record a buffer's events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tracking {
    /// While a context manages the order between its streams.
    BetweenStreams,
    /// The host waits on the event too, as it does for unified memory.
    Always,
}

/// A buffer lent to one launch, as [`Buffer`](super::Buffer) and
/// [`BufferMut`](super::BufferMut) give it.
pub struct BufferArg<'a> {
    pub(crate) address: CUdeviceptr,
    pub(crate) source: Option<Source>,
    borrow: PhantomData<&'a mut ()>,
}

/// The cudarc buffer behind an argument. The pointers are good for the argument's lifetime.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub(crate) buffer: *mut (),
    pub(crate) stream: *const CudaStream,
    pub(crate) tracking: Tracking,
    /// Makes a stream wait for `buffer`'s earlier users. Gives the address, and the event that its
    /// later users wait on, or null. A failed wait is left in the stream's context.
    pub(crate) acquire: unsafe fn(*mut (), &CudaStream) -> (CUdeviceptr, *const CudaEvent),
}

impl Source {
    #[inline]
    pub(crate) fn owner(&self) -> &Arc<CudaContext> {
        // SAFETY: the borrowed buffer holds an `Arc` of this stream.
        unsafe { &*self.stream }.context()
    }
}

impl<'a> BufferArg<'a> {
    /// The same buffer, for one of several launches.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> BufferArg<'_> {
        BufferArg { address: self.address, source: self.source, borrow: PhantomData }
    }

    /// Memory that cudarc does not own. The launch neither checks its GPU nor orders it between
    /// streams.
    #[inline]
    pub const fn from_address(address: u64) -> Self {
        Self { address, source: None, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn shared<T, B: DevicePtr<T>>(buffer: &'a B, tracking: Tracking) -> Self {
        let mut arg = Self::from_address(0);
        arg.source = Some(Source {
            stream: &raw const **buffer.stream(),
            buffer: ptr::from_ref(buffer).cast_mut().cast(),
            tracking,
            // SAFETY: `buffer` is the `&B` above, and its events live as long as it does.
            acquire: |buffer, stream| unsafe {
                take_event((*buffer.cast::<B>()).device_ptr(stream))
            },
        });
        arg
    }

    #[inline]
    pub(crate) fn unique<T, B>(buffer: &'a mut B, tracking: Tracking) -> Self
    where
        B: DevicePtr<T> + DevicePtrMut<T>,
    {
        let mut arg = Self::from_address(0);
        arg.source = Some(Source {
            stream: &raw const **buffer.stream(),
            buffer: ptr::from_mut(buffer).cast(),
            tracking,
            // SAFETY: `buffer` is the `&mut B` above, and its events live as long as it does.
            acquire: |buffer, stream| unsafe {
                take_event((*buffer.cast::<B>()).device_ptr_mut(stream))
            },
        });
        arg
    }
}

/// Takes the event out of cudarc's guard, so that the launch can record it. The guard would hide a
/// failed record, and would skip the record for unified memory when there is only one stream.
#[inline]
fn take_event((address, guard): (CUdeviceptr, SyncOnDrop<'_>)) -> (CUdeviceptr, *const CudaEvent) {
    let event = match guard {
        SyncOnDrop::Record(Some((event, _))) => event,
        _ => ptr::null(),
    };
    std::mem::forget(guard);
    (address, event)
}

impl fmt::Debug for BufferArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferArg").finish_non_exhaustive()
    }
}
