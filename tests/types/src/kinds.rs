//! The twins of `kernels/kinds.cu`, in each of the forms that a user may choose.

use std::ffi::c_void;
use std::marker::PhantomData;

use cuda_embed_runtime::vector::{double2, float4, half2, uchar3};
use cuda_embed_runtime::{DeviceAddr, DeviceType, Global, cuda_global, cuda_kernel};
use cudarc::driver::sys::CUtensorMap;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

type Real = f32;

#[derive(Clone, Copy, DeviceType)]
#[repr(transparent)]
pub struct Meters(PhantomData<()>, f64);

impl Meters {
    pub fn new(meters: f64) -> Self {
        Self(PhantomData, meters)
    }
}

#[cuda_kernel]
pub unsafe fn scalars(
    result: &mut [f64],
    a: bool,
    b: u8,
    c: i8,
    d: u16,
    e: std::ffi::c_int,
    f: usize,
    g: i64,
    h: Real,
    i: Meters,
    j: i128,
);

#[cuda_kernel]
pub unsafe fn small_floats(out: &mut [f64], h: f16, b: bf16, e4: F8E4M3, e5: F8E5M2);

#[cuda_kernel]
pub unsafe fn vectors(out: &mut [f64], tag: i8, v: float4, c: uchar3, d: double2, h: half2);

#[derive(Clone, Copy, DeviceType)]
#[repr(u8)]
pub enum Mode {
    Add = 1,
    Negate = 200,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub enum Flags {
    Nothing,
    Minus = -1,
}

#[cuda_kernel]
pub unsafe fn enums(out: &mut [f64], mode: Mode, flags: Flags);

#[cuda_kernel(name = "enums")]
pub unsafe fn enums_as_integers(out: &mut [f64], mode: u8, flags: u32);

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Tag;

#[cuda_kernel]
pub unsafe fn empty_struct(out: &mut [f64], _: Tag, after: i32);

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
pub struct Inner {
    pub id: i16,
    pub weight: f64,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Params {
    pub on: bool,
    pub inner: Inner,
    pub matrix: [[f32; 2]; 2],
}

#[cuda_kernel]
pub unsafe fn nested(out: &mut [f64], p: Params);

/// Other names, padding written out, a flat array, and a type parameter.
#[derive(DeviceType)]
#[repr(C)]
pub struct OtherParams<T, const N: usize>(bool, Padded, [T; N]);

#[derive(DeviceType)]
#[repr(C)]
pub struct Padded {
    key: i16,
    _pad: [u8; 6],
    mass: Meters,
}

#[cuda_kernel(name = "nested")]
pub unsafe fn nested_otherwise(out: &mut [f64], p: OtherParams<f32, 4>);

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Base {
    pub count: i32,
    pub scale: f32,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Derived {
    pub base: Base,
    pub last: i8,
}

#[cuda_kernel]
pub unsafe fn inherited(out: &mut [f64], d: Derived);

#[derive(DeviceType)]
#[repr(C)]
pub struct Flattened {
    tag: Tag,
    count: i32,
    scale: f32,
    last: u8,
}

#[cuda_kernel(name = "inherited")]
pub unsafe fn inherited_flat(out: &mut [f64], d: Flattened);

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub union Word {
    pub bits: u32,
    pub number: f32,
}

/// Rust uses only one member of the unnamed union.
#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Tagged {
    pub is_float: i32,
    pub part: f32,
}

#[cuda_kernel]
pub unsafe fn unions(out: &mut [f64], w: Word, t: Tagged);

#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(32))]
pub struct Wide {
    pub first: i8,
    pub _pad: [u8; 15],
    pub second: f32,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(C, packed)]
pub struct Packed {
    pub first: i8,
    pub second: i32,
}

#[cuda_kernel]
pub unsafe fn aligned(out: &mut [f64], before: i8, w: Wide, p: Packed);

#[cuda_kernel]
pub unsafe fn bit_fields(out: &mut [f64], b: u32);

#[derive(Clone, Copy, DeviceType)]
#[repr(C)]
pub struct Node {
    pub value: f32,
    pub next: DeviceAddr<Self>,
}

#[cuda_kernel]
pub unsafe fn linked_list(out: &mut [f64], head: Node);

#[derive(DeviceType)]
#[repr(C)]
pub struct GenericNode<T> {
    value: T,
    next: DeviceAddr<GenericNode<T>>,
}

#[cuda_kernel(name = "linked_list")]
pub unsafe fn generic_list(out: DeviceAddr<c_void>, head: GenericNode<f32>);

/// Not a `DeviceType`.
pub struct Foreign(pub [u64; 2]);

#[cuda_kernel(name = "linked_list")]
pub unsafe fn unchecked_list(#[unchecked] out: &[String], #[unchecked] head: Foreign);

#[cuda_kernel]
pub unsafe fn pointers<T>(
    out: &mut [f64],
    x: &mut [Real],
    raw: &[T],
    rows: &[DeviceAddr<f32>],
    #[read_only] lax: &[f32],
    absent: Option<&[f32]>,
    spare: Option<&mut [i32]>,
);

#[cuda_kernel]
pub unsafe fn grid_constant(out: &mut [f64], inner: Inner, map: CUtensorMap);

#[cuda_global]
pub static COEFFS: Global<[f32; 4]>;

#[cuda_global(name = "state", module = "kinds")]
pub static CURRENT: Global<Inner>;

#[cuda_kernel]
pub unsafe fn globals(out: &mut [f64]);
