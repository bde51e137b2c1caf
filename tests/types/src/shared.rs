//! The declarations for `kernels/shared.cu`, in which nothing is written twice.

use cuda_embed_runtime::{Global, cuda_global, cuda_kernel};
use float8::F8E4M3;
use num_complex::Complex;

#[cuda_kernel(name = "store_{T}", types = [F8E4M3 = "f8_e4m3"])]
pub unsafe fn store<T>(out: &mut [f64], value: T);

#[cuda_kernel(name = "cast_{From}_{To}", bound = CastsTo)]
pub unsafe fn cast<From, To>(x: &[From], y: &mut [To]);

#[cuda_kernel(name = "times<{T}, {N}>")]
pub unsafe fn times<T, const N: usize>(out: &mut [f64], value: T);

#[cuda_kernel(name = "family::times<float, {N}>")]
pub unsafe fn floats_times<const N: u32>(out: &mut [f64], value: f32);

pub struct Add;
pub struct Negate;

#[cuda_kernel(name = "signed_one<{O}, {TWICE}>", types = [Add = "Op::Add", Negate = "Op::Negate"])]
pub unsafe fn signed_one<O, const TWICE: bool>(out: &mut [f64]);

#[cuda_kernel]
pub unsafe fn complex_numbers(out: &mut [f64], a: Complex<f32>, b: Complex<f64>);

#[cuda_kernel]
pub unsafe fn standard_complex(out: &mut [f64], a: Complex<f32>, b: Complex<f32>);

#[cuda_kernel]
pub unsafe fn halves(out: &mut [f64], x: &[half::f16]);

#[cuda_global(name = "weights", file = "first.cu")]
pub static FIRST_WEIGHTS: Global<[f32; 4]>;

#[cuda_global(name = "weights", file = "kernels/second.cu")]
pub static SECOND_WEIGHTS: Global<[f32; 4]>;

/// Two calls of `bind!` with options.
#[deny(warnings, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod bound {
    cuda_embed_runtime::bind!(
        "shared",
        only = ["cutlass::*", "weigh", "hal?es", "limit*"],
        read_only = ["lhs"],
        types = [Inner = crate::kinds::Inner],
    );
    cuda_embed_runtime::bind!("linked-pair", only = ["weights"]);
}

/// Constants and exported types, and a struct that another module's `bind!` wrote.
#[deny(warnings, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod facts {
    cuda_embed_runtime::bind!("facts", types = [Inner = crate::bound::Inner]);
}

/// `only` leaves the constants in.
pub mod constants_alone {
    cuda_embed_runtime::bind!("facts", only = []);
}
