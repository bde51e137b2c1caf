//! One argument together with its type.

use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, slice};

use crate::buffer::{Buffer, BufferArg, BufferMut, Null, OptionalBuffer, OptionalBufferMut};
use crate::entry::TypeKey;
use crate::launch::Arg;
use crate::types::private::{Passed, TypeRef};
use crate::types::public::DeviceType;

/// One argument and its type. It owns a value, so that `args![n + 1]` can outlive its statement.
#[doc(hidden)]
pub struct Argument<'a> {
    pub(super) passed: Passed,
    /// The type of the value, or of the buffer's elements.
    pub(super) ty: TypeRef,
    data: Data<'a>,
}

/// A value of at most this size needs no allocation.
const INLINE_BYTES: usize = 32;

/// What the driver reads for an empty struct. In C++ that has a byte, or as many as its alignment.
static EMPTY_STRUCT: [u8; 4096] = [0; 4096];

type InlineValue = [MaybeUninit<u8>; INLINE_BYTES];

// A tag of its own, apart from the buffer's fields, is easier for the compiler to fold away.
#[repr(u64)]
enum Data<'a> {
    Empty,
    Inline(InlineValue),
    Boxed(Box<[MaybeUninit<u8>]>),
    Buffer(BufferArg<'a>),
}

impl<'a> Argument<'a> {
    #[inline(always)]
    fn buffer<T: DeviceType>(passed: Passed, buffer: BufferArg<'a>) -> Self {
        Self { passed, ty: T::TYPE, data: Data::Buffer(buffer) }
    }

    #[inline(always)]
    pub(super) fn key(&self) -> TypeKey {
        (self.passed as u8, std::ptr::from_ref(self.ty.get()).addr())
    }

    /// The bytes that the kernel gets.
    pub(super) fn size(&self) -> usize {
        if matches!(self.data, Data::Buffer(_)) { size_of::<u64>() } else { self.ty.get().size }
    }

    /// Whether the argument owns no heap memory.
    #[inline(always)]
    pub(super) fn is_inline(&self) -> bool {
        !matches!(self.data, Data::Boxed(_))
    }

    /// Lends the argument to one launch.
    pub(super) fn lend(&mut self) -> Arg<'_> {
        match &mut self.data {
            Data::Empty => Arg::value(&EMPTY_STRUCT),
            Data::Inline(bytes) => Arg::value(bytes),
            Data::Boxed(bytes) => Arg::value(&**bytes),
            Data::Buffer(buffer) => Arg::buffer(buffer.reborrow()),
        }
    }

    /// Moves an inline argument out. A value goes to `slot`, so that nothing points into `self` and
    /// the compiler can keep `self` in registers.
    #[inline(always)]
    pub(super) fn take_inline<'s>(&mut self, slot: &'s mut MaybeUninit<InlineValue>) -> Arg<'s>
    where
        'a: 's,
    {
        match &mut self.data {
            Data::Empty => Arg::value(&EMPTY_STRUCT),
            Data::Inline(bytes) => Arg::value(slot.write(*bytes)),
            Data::Boxed(_) => unreachable!("the caller checked `is_inline`"),
            Data::Buffer(buffer) => {
                Arg::buffer(std::mem::replace(buffer, BufferArg::from_address(0)))
            }
        }
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.passed, self.ty).fmt(f)
    }
}

/// What `args!` accepts. `How` only keeps the implementations apart, and is inferred.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's argument",
    note = "pass a `DeviceType` by value, a device buffer as `&buffer` or `&mut buffer`, or `Null`",
    note = "unlike cudarc's `arg(&n)`, a number goes without `&`",
    note = "copy host data to the GPU first, with `stream.clone_htod(..)`"
)]
pub trait IntoArgument<'a, How> {
    fn into_argument(self) -> Argument<'a>;
}

impl<'a, T: DeviceType> IntoArgument<'a, ()> for T {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        let value = ManuallyDrop::new(self);
        // SAFETY: these are the value's own bytes, and `MaybeUninit` allows for its padding.
        let bytes = unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        // The driver copies the bytes, so their alignment does not matter.
        let data = if bytes.is_empty() {
            Data::Empty
        } else if bytes.len() <= INLINE_BYTES {
            let mut inline = [MaybeUninit::uninit(); INLINE_BYTES];
            inline[..bytes.len()].copy_from_slice(bytes);
            Data::Inline(inline)
        } else {
            Data::Boxed(bytes.into())
        };
        Argument { passed: Passed::Value, ty: T::TYPE, data }
    }
}

impl<'a, T: DeviceType, B: Buffer<T> + ?Sized> IntoArgument<'a, [T; 0]> for &'a B {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Shared, B::as_arg(self))
    }
}

impl<'a, T: DeviceType, B: BufferMut<T> + ?Sized> IntoArgument<'a, [T; 0]> for &'a mut B {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Unique, B::as_arg_mut(self))
    }
}

impl<'a, T: DeviceType, B: Buffer<T> + ?Sized> IntoArgument<'a, [T; 0]> for Option<&'a B> {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Shared, OptionalBuffer::<T>::into_arg(self))
    }
}

impl<'a, T: DeviceType, B: BufferMut<T> + ?Sized> IntoArgument<'a, [T; 0]> for Option<&'a mut B> {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<T>(Passed::Unique, OptionalBufferMut::<T>::into_arg_mut(self))
    }
}

impl<'a> IntoArgument<'a, Null> for Null {
    #[inline(always)]
    fn into_argument(self) -> Argument<'a> {
        Argument::buffer::<c_void>(Passed::Unique, BufferArg::from_address(0))
    }
}
