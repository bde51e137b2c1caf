//! Stand-ins for a twin that rustc would pass in other registers than C++ passes the original.
//!
//! `bind!` then writes a function that copies the twin's bytes into the first carrier that goes
//! where C++ looks. An optimised build removes the copy.

use std::mem::{ManuallyDrop, MaybeUninit, offset_of};

use super::footprint::LARGEST;
use super::{Call, Footprint, Form, Route};
use crate::model::{Field, Shape, Type, TypeRef};
use crate::{DeviceType, Unaligned};

/// The number of the twin itself.
pub const TWIN: usize = 0;
const OVERSIZED: usize = 1;
/// The number of no carrier.
pub const NONE: usize = 2;
const REALIGNED: usize = 29;

/// One of the carriers, by its number.
pub struct Numbered<const NUMBER: usize>;

/// Whether there is a carrier. A function that `bind!` writes has a bound that only `Found<true>` meets.
pub struct Found<const IS_FOUND: bool>;

pub trait Carries<T> {
    type Carrier;
}

/// What crosses the border in place of a `T`.
pub type Carrier<T, const NUMBER: usize> = <Numbered<NUMBER> as Carries<T>>::Carrier;

#[repr(C)]
pub struct Pair<A, B>(A, B);

// SAFETY: it is a `repr(C)` struct of two `DeviceType`s.
unsafe impl<A: DeviceType, B: DeviceType> DeviceType for Pair<A, B> {
    const TYPE: TypeRef = TypeRef::new(
        &const {
            let fields = &const {
                [
                    Field { name: "0", offset: 0, ty: A::TYPE },
                    Field { name: "1", offset: offset_of!(Self, 1), ty: B::TYPE },
                ]
            };
            Type::of::<Self>("", Shape::Struct(fields))
        },
    );
}

/// A `T` that has a member aligned to 16 bytes.
type Wide<T> = Pair<[u128; 0], T>;

/// It has `REST` bytes more than three, and System V passes it on the stack.
type Misaligned<const REST: usize> = Pair<Pair<u8, Unaligned<u16>>, [u8; REST]>;

/// On AArch64, `MaybeUninit` would move an over-aligned twin to an even register.
impl<T> Carries<T> for Numbered<TWIN> {
    type Carrier = T;
}

/// No convention has registers for it.
impl<T> Carries<T> for Numbered<OVERSIZED> {
    type Carrier = MaybeUninit<Pair<T, [u8; LARGEST + 1]>>;
}

/// The alignment of a `CUtensorMap` in the newest toolkits, which its twin lacks.
#[repr(align(128))]
pub struct TensorMapAlign;

impl<T> Carries<T> for Numbered<REALIGNED> {
    type Carrier = Pair<[TensorMapAlign; 0], T>;
}

impl<T> Carries<T> for Numbered<NONE> {
    type Carrier = ();
}

macro_rules! carriers {
    ($($number:literal $carrier:ty,)*) => {
        const CARRIERS: &[(usize, TypeRef)] = &[$(($number, <$carrier>::TYPE)),*];
        $(impl<T> Carries<T> for Numbered<$number> {
            type Carrier = MaybeUninit<$carrier>;
        })*
    };
}

// Those that fill their registers come first, since a narrower one would drop bytes.
carriers! {
    3 [u8; 0], 4 u64, 5 f64, 6 Pair<u64, u64>, 7 Pair<u64, f64>, 8 Pair<f64, u64>, 9 Pair<f64, f64>,
    10 Wide<Pair<u64, u64>>, 11 Wide<Pair<u64, f64>>, 12 Wide<Pair<f64, u64>>, 13 Wide<Pair<f64, f64>>,
    14 Wide<u64>, 15 Wide<f64>, 16 Misaligned<5>, 17 Misaligned<13>, 18 Wide<Misaligned<13>>,
    19 Pair<f64, [f64; 2]>, 20 Pair<f64, [f64; 3]>,
    21 f32, 22 Pair<f32, f32>, 23 Pair<f32, [f32; 2]>, 24 Pair<f32, [f32; 3]>,
    25 i8, 26 u8, 27 i16, 28 u16,
}

impl Call {
    /// The number of the carrier for `twin`. The call must have a footprint.
    pub const fn carrier(&self, twin: TypeRef) -> usize {
        let (Some(cpp), twin) = (&self.footprint, twin.get()) else { return NONE };
        if self.carries(&Footprint::of(twin, &[]), cpp) {
            return TWIN;
        }
        let mut carriers = CARRIERS;
        while let [(number, carrier), rest @ ..] = carriers {
            if self.carries(&Footprint::of(carrier.get(), &[]), cpp) {
                return *number;
            }
            carriers = rest;
        }
        let oversized = in_memory(twin.size + LARGEST + 1, twin.align);
        let realigned = in_memory(twin.size, align_of::<TensorMapAlign>());
        match self.passing(cpp).route {
            Route::Address if self.delivers(&oversized, cpp) => OVERSIZED,
            _ if twin.size % realigned.align == 0
                && twin.size > 0
                && self.delivers(&realigned, cpp) =>
            {
                REALIGNED
            }
            _ => NONE,
        }
    }

    const fn carries(&self, rust: &Footprint, cpp: &Footprint) -> bool {
        let is_in_memory = matches!(self.passing(cpp).route, Route::Address);
        !rust.has(0, LARGEST, b"t")
            && self.delivers(rust, cpp)
            && rust.gap_over(cpp).is_none()
            && (rust.size >= cpp.size || !is_in_memory)
    }
}

const fn in_memory(size: usize, align: usize) -> Footprint {
    Footprint::new(size, "", align, align, Form::Plain)
}

/// The bytes of `from`, cut short or followed by zeros.
///
/// # Safety
///
/// Those bytes are a valid `To`.
#[inline(always)]
pub unsafe fn recast<From, To>(from: From) -> To {
    let (from, mut to) = (ManuallyDrop::new(from), MaybeUninit::<To>::zeroed());
    let len = size_of::<From>().min(size_of::<To>());
    // SAFETY: both have `len` bytes, and the caller vouches for the value.
    unsafe {
        to.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping((&raw const from).cast(), len);
        to.assume_init()
    }
}
