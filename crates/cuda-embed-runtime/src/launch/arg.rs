//! A launch's arguments, with their types erased.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, ptr};

use cudarc::driver::sys::{CUdeviceptr, CUevent};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use crate::buffer::{Buffer, BufferMut, OptionalBuffer, OptionalBufferMut};

/// When launches must wait on and record a buffer's events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tracking {
    /// While a context manages the order between its streams.
    BetweenStreams,
    /// The host waits on the event too, as it does for unified memory.
    Always,
}

/// A buffer lent to one launch, as [`Buffer`] and [`BufferMut`] give it.
pub struct BufferArg<'a> {
    pub(super) address: CUdeviceptr,
    pub(super) source: Option<Source>,
    borrow: PhantomData<&'a mut ()>,
}

/// The cudarc buffer behind an argument. The pointers are good for the argument's lifetime.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) buffer: *mut (),
    pub(super) stream: *const CudaStream,
    pub(super) tracking: Tracking,
    /// Makes a stream wait for `buffer`'s earlier users. Gives the address, and the event that its
    /// later users wait on, or null. A failed wait is left in the stream's context.
    pub(super) acquire: unsafe fn(*mut (), &CudaStream) -> (CUdeviceptr, *const CudaEvent),
}

impl Source {
    #[inline]
    pub(super) fn owner(&self) -> &Arc<CudaContext> {
        // SAFETY: the borrowed buffer holds an `Arc` of this stream.
        unsafe { &*self.stream }.context()
    }
}

impl<'a> BufferArg<'a> {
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
            acquire: |buffer, stream| unsafe { disarm((*buffer.cast::<B>()).device_ptr(stream)) },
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
                disarm((*buffer.cast::<B>()).device_ptr_mut(stream))
            },
        });
        arg
    }
}

/// Takes the event out of cudarc's guard, which would hide a failed record, and skip the record
/// of unified memory when there is one stream.
#[inline]
fn disarm((address, guard): (CUdeviceptr, SyncOnDrop<'_>)) -> (CUdeviceptr, *const CudaEvent) {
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

/// One argument of a launch.
pub struct Arg<'a>(pub(super) Kind<'a>);

pub(super) enum Kind<'a> {
    Value(*const c_void),
    Buffer {
        buffer: BufferArg<'a>,
        /// Whether this launch waits on and records its events.
        is_tracked: bool,
        /// The event to record after the launch, or null.
        record: CUevent,
    },
}

impl<'a> Arg<'a> {
    /// The bytes of `value`.
    #[inline]
    pub const fn value<T: ?Sized>(value: &'a T) -> Self {
        Self(Kind::Value(ptr::from_ref(value).cast()))
    }

    /// A pointer that the kernel reads through.
    #[inline]
    pub fn shared<T, B: Buffer<T> + ?Sized>(buffer: &'a B) -> Self {
        Self::buffer(buffer.as_arg())
    }

    /// A pointer that the kernel may write through.
    #[inline]
    pub fn unique<T, B: BufferMut<T> + ?Sized>(buffer: &'a mut B) -> Self {
        Self::buffer(buffer.as_arg_mut())
    }

    /// As [`Self::shared`], or null.
    #[inline]
    pub fn optional<T>(buffer: impl OptionalBuffer<T> + 'a) -> Self {
        Self::buffer(buffer.into_arg())
    }

    /// As [`Self::unique`], or null.
    #[inline]
    pub fn optional_mut<T>(buffer: impl OptionalBufferMut<T> + 'a) -> Self {
        Self::buffer(buffer.into_arg_mut())
    }

    #[inline]
    fn buffer(buffer: BufferArg<'a>) -> Self {
        Self(Kind::Buffer { buffer, is_tracked: false, record: ptr::null_mut() })
    }

    /// Whether it needs no check, wait or record in a context that does not track its buffers.
    #[inline(always)]
    pub(super) fn is_plain_in(&self, context: &Arc<CudaContext>) -> bool {
        let Kind::Buffer { buffer: BufferArg { source: Some(source), .. }, .. } = &self.0 else {
            return true;
        };
        source.tracking == Tracking::BetweenStreams && Arc::ptr_eq(source.owner(), context)
    }

    /// As [`Self::pointer`], for a plain argument. A buffer's address is put in `room`.
    #[inline(always)]
    pub(super) fn plain_pointer(&self, stream: &CudaStream, room: &mut CUdeviceptr) -> *mut c_void {
        *room = match &self.0 {
            Kind::Value(value) => return value.cast_mut(),
            Kind::Buffer { buffer, .. } => match buffer.source {
                // SAFETY: the argument still borrows its buffer.
                Some(source) => unsafe { (source.acquire)(source.buffer, stream) }.0,
                None => buffer.address,
            },
        };
        ptr::from_mut(room).cast()
    }

    /// Where the driver finds the argument's bytes.
    #[inline]
    pub(super) fn pointer(&self) -> *mut c_void {
        match &self.0 {
            Kind::Value(value) => value.cast_mut(),
            Kind::Buffer { buffer, .. } => ptr::from_ref(&buffer.address).cast_mut().cast(),
        }
    }
}
