//! What a launcher accepts for a pointer parameter.

mod arg;

use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, MappedBuffer, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

pub use arg::BufferArg;
pub(crate) use arg::{Source, Tracking};

use crate::types::public::DeviceAddr;

/// Device memory that a kernel may read, for a parameter declared `&[T]`.
///
/// A wrapper forwards to the buffer that it holds:
///
/// ```
/// use cuda_embed_runtime::{Buffer, BufferArg, cudarc::driver::CudaSlice};
///
/// struct Tensor(CudaSlice<f32>);
///
/// // SAFETY: the slice holds `f32`s, and lives as long as the tensor.
/// unsafe impl Buffer<f32> for Tensor {
///     fn as_arg(&self) -> BufferArg<'_> {
///         self.0.as_arg()
///     }
/// }
/// ```
///
/// # Safety
/// The result must stand for memory that holds `T`s and that a kernel may read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device buffer of `{T}`",
    label = "the kernel reads `{T}`s in device memory",
    note = "pass a `&CudaSlice<{T}>`, a view, a `&UnifiedSlice<{T}>` or a `&DeviceAddr<{T}>`",
    note = "copy host data to the GPU first, with `stream.clone_htod(..)`",
    note = "a `CudaSlice<{T}>` must come from cudarc 0.19; `cargo tree -i cudarc` shows the versions"
)]
pub unsafe trait Buffer<T> {
    /// Lends the memory to one launch.
    fn as_arg(&self) -> BufferArg<'_>;
}

/// Device memory that a kernel may write, for a parameter declared `&mut [T]`.
///
/// # Safety
/// The result must stand for memory that holds `T`s and that a kernel may read and write.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device buffer of `{T}`",
    label = "the kernel writes `{T}`s in device memory",
    note = "pass a `&mut` to a `CudaSlice<{T}>`, a `CudaViewMut`, a `UnifiedSlice<{T}>` or a \
            `DeviceAddr<{T}>`",
    note = "copy host data to the GPU first, with `stream.clone_htod(..)`",
    note = "a `CudaSlice<{T}>` must come from cudarc 0.19; `cargo tree -i cudarc` shows the versions"
)]
pub unsafe trait BufferMut<T> {
    /// Lends the memory to one launch.
    fn as_arg_mut(&mut self) -> BufferArg<'_>;
}

/// `Some(&buffer)`, `buffer.as_ref()` or [`Null`], for a parameter declared `Option<&[T]>`.
///
/// # Safety
/// As for [`Buffer`], unless the result is the null address.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an optional device buffer of `{T}`",
    label = "the kernel reads `{T}`s in device memory, or takes a null pointer",
    note = "pass `Some(&buffer)`, `option.as_ref()` or `Null`"
)]
pub unsafe trait OptionalBuffer<T> {
    /// Lends the memory, if any, to one launch.
    fn into_arg<'a>(self) -> BufferArg<'a>
    where
        Self: 'a;
}

/// `Some(&mut buffer)`, `buffer.as_mut()` or [`Null`], for a parameter declared `Option<&mut [T]>`.
///
/// # Safety
/// As for [`BufferMut`], unless the result is the null address.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an optional writable device buffer of `{T}`",
    label = "the kernel writes `{T}`s in device memory, or takes a null pointer",
    note = "pass `Some(&mut buffer)`, `option.as_mut()` or `Null`"
)]
pub unsafe trait OptionalBufferMut<T> {
    /// Lends the memory, if any, to one launch.
    fn into_arg_mut<'a>(self) -> BufferArg<'a>
    where
        Self: 'a;
}

/// The null pointer for an optional buffer. A bare `None` would leave the buffer's type unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Null;

macro_rules! buffers {
    ($trait:ident::$method:ident($receiver:ty): $($type:ty => |$it:ident| $arg:expr,)*) => {$(
        // SAFETY: each type below stands for device memory of `T`s.
        unsafe impl<T> $trait<T> for $type {
            #[inline]
            fn $method(self: $receiver) -> BufferArg<'_> {
                let $it = self;
                $arg
            }
        }
    )*};
}

buffers! { Buffer::as_arg(&Self):
    CudaSlice<T> => |it| BufferArg::shared(it, Tracking::BetweenStreams),
    CudaView<'_, T> => |it| BufferArg::shared(it, Tracking::BetweenStreams),
    CudaViewMut<'_, T> => |it| BufferArg::shared(it, Tracking::BetweenStreams),
    UnifiedSlice<T> => |it| BufferArg::shared(it, Tracking::Always),
    UnifiedView<'_, T> => |it| BufferArg::shared(it, Tracking::Always),
    UnifiedViewMut<'_, T> => |it| BufferArg::shared(it, Tracking::Always),
    DeviceAddr<T> => |it| BufferArg::from_address(it.get()),
}

buffers! { BufferMut::as_arg_mut(&mut Self):
    CudaSlice<T> => |it| BufferArg::unique(it, Tracking::BetweenStreams),
    CudaViewMut<'_, T> => |it| BufferArg::unique(it, Tracking::BetweenStreams),
    UnifiedSlice<T> => |it| BufferArg::unique(it, Tracking::Always),
    UnifiedViewMut<'_, T> => |it| BufferArg::unique(it, Tracking::Always),
    DeviceAddr<T> => |it| BufferArg::from_address(it.get()),
}

// SAFETY: a mapped buffer is device memory of bytes.
unsafe impl Buffer<u8> for MappedBuffer {
    fn as_arg(&self) -> BufferArg<'_> {
        BufferArg::shared(self, Tracking::Always)
    }
}

macro_rules! pointers_to_buffers {
    ($trait:ident::$method:ident($receiver:ty): $($type:ty),*) => {$(
        // SAFETY: it forwards to the buffer that it points to.
        #[diagnostic::do_not_recommend]
        unsafe impl<T, B: $trait<T> + ?Sized> $trait<T> for $type {
            #[inline]
            fn $method(self: $receiver) -> BufferArg<'_> {
                B::$method(self)
            }
        }
    )*};
}

pointers_to_buffers!(Buffer::as_arg(&Self): &B, &mut B, Box<B>, Rc<B>, Arc<B>);
pointers_to_buffers!(BufferMut::as_arg_mut(&mut Self): &mut B, Box<B>);

// SAFETY: it forwards to the buffer, or gives null.
unsafe impl<T, B: Buffer<T> + ?Sized> OptionalBuffer<T> for Option<&B> {
    #[inline]
    fn into_arg<'a>(self) -> BufferArg<'a>
    where
        Self: 'a,
    {
        self.map_or(BufferArg::from_address(0), |buffer| B::as_arg(buffer))
    }
}

// SAFETY: it forwards to the buffer, or gives null.
unsafe impl<T, B: BufferMut<T> + ?Sized> OptionalBufferMut<T> for Option<&mut B> {
    #[inline]
    fn into_arg_mut<'a>(self) -> BufferArg<'a>
    where
        Self: 'a,
    {
        self.map_or(BufferArg::from_address(0), |buffer| B::as_arg_mut(buffer))
    }
}

// SAFETY: it gives null.
unsafe impl<T> OptionalBuffer<T> for Null {
    #[inline]
    fn into_arg<'a>(self) -> BufferArg<'a> {
        BufferArg::from_address(0)
    }
}

// SAFETY: it gives null.
unsafe impl<T> OptionalBufferMut<T> for Null {
    #[inline]
    fn into_arg_mut<'a>(self) -> BufferArg<'a> {
        BufferArg::from_address(0)
    }
}
