//! A launch's arguments, with their types erased.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUdeviceptr, CUevent};
use cudarc::driver::{CudaContext, CudaStream};

use crate::buffer::{Buffer, BufferArg, BufferMut, OptionalBuffer, OptionalBufferMut, Tracking};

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

    #[inline(always)]
    pub(crate) fn buffer(buffer: BufferArg<'a>) -> Self {
        Self(Kind::Buffer { buffer, is_tracked: false, record: ptr::null_mut() })
    }

    /// Whether the argument needs no check and no event, given that `context` tracks no buffers.
    #[inline(always)]
    pub(super) fn is_untracked_in(&self, context: &Arc<CudaContext>) -> bool {
        let Kind::Buffer { buffer: BufferArg { source: Some(source), .. }, .. } = &self.0 else {
            return true;
        };
        source.tracking == Tracking::BetweenStreams && Arc::ptr_eq(source.owner(), context)
    }

    /// As [`Self::pointer`], for an untracked argument. A buffer's address is written to `slot`.
    #[inline(always)]
    pub(super) fn untracked_pointer(
        &self,
        stream: &CudaStream,
        slot: &mut CUdeviceptr,
    ) -> *mut c_void {
        *slot = match &self.0 {
            Kind::Value(value) => return value.cast_mut(),
            Kind::Buffer { buffer, .. } => match buffer.source {
                // SAFETY: the argument still borrows its buffer.
                Some(source) => unsafe { (source.acquire)(source.buffer, stream) }.0,
                None => buffer.address,
            },
        };
        ptr::from_mut(slot).cast()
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
