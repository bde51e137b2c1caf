//! The declarations for `kernels/spellings.cu`.

use cuda_embed_runtime::cuda_kernel;

#[cuda_kernel(name = "paint<u32, 0x4>")]
pub unsafe fn paint_unsigned(out: &mut [u32]);

#[cuda_kernel(name = "paint<{T}, {N}>")]
pub unsafe fn paint<T, const N: i16>(out: &mut [T]);

#[cuda_kernel(name = "letter<{C}>")]
pub unsafe fn letter<const C: char>();

#[cuda_kernel(name = "letter<{C}>")]
pub unsafe fn signed_letter<const C: i8>();

#[cuda_kernel(name = "letter<{C}>")]
pub unsafe fn byte<const C: u8>();

#[cuda_kernel(name = "fold<{M}>")]
pub unsafe fn fold<const M: u32>();

#[cuda_kernel(name = "pad<{T}>")]
pub unsafe fn pad<T>(out: &mut [T]);

#[cuda_kernel(name = "pad<{T}, {N}>")]
pub unsafe fn pad_by<T, const N: usize>(out: &mut [T]);

#[cuda_kernel(name = "widen<{T}>")]
pub unsafe fn widen<T>(out: &mut [T]);

#[cuda_kernel(name = "op<{T}>")]
pub unsafe fn op<T>();

#[cuda_kernel(name = "fast::op<{T}>")]
pub unsafe fn fast_op<T>();
