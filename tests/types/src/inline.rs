//! Inline kernels. `Params` and `Inner` are defined in a forced include.

use cuda_embed_runtime::vector::float4;
use cuda_embed_runtime::{DeviceAddr, cuda_kernel};
use half::f16;

use crate::kinds::{Inner, Params};

#[cuda_kernel]
pub unsafe fn inline_structs(
    out: &mut [f64],
    p: Params,
    more: Option<&[Inner]>,
    h: f16,
    v: float4,
) {
    r#"*out = p.inner.weight + float(h) + v.z;
       if (more) *out += more[0].id; // may be null"#
}

#[cuda_kernel(name = "every_scalar")]
pub unsafe fn inline_scalars(
    a: i8,
    b: u8,
    c: i16,
    d: u16,
    e: i32,
    f: u32,
    g: i64,
    h: u64,
    i: isize,
    j: usize,
    k: bool,
    rows: &[[f32; 3]],
    table: &mut [DeviceAddr<u128>],
) {
    "table[0][0] = a + b + c + d + e + f + g + h + i + j + k + int(rows[0][2]);"
}
