//! Seven argument lists of candle's CUDA backend, moved from cudarc's builder to checked launches.
//!
//! | candle passes | Write |
//! |---|---|
//! | `0usize` for a null pointer | `Null`, or `None` of an `Option<&CudaSlice<T>>` |
//! | `&out` for a `T*` | `&mut out` |
//! | a `u64` for a pointer | `DeviceAddr::<T>::new(address)` |

use std::sync::Arc;

use cuda_embed_runtime::cudarc::driver::{CudaSlice, CudaStream};
use cuda_embed_runtime::{ArgList, DeviceAddr, Error, Launch, Module, Null, args};

/// Runs the seven kernels of `ops.cu` in a row on `[1, 2, 3, 4]`. A GPU gives `[28]`.
pub fn run(ops: &Module, stream: &Arc<CudaStream>) -> Result<Vec<f64>, Error> {
    let (n, rank, each) = (4usize, 1usize, Launch::grid_stride(4));
    let x = stream.clone_htod(&[1f32, 2.0, 3.0, 4.0])?;
    let (mut a, mut b) = (stream.alloc_zeros::<f32>(n)?, stream.alloc_zeros::<f32>(n)?);
    let mut sum = stream.alloc_zeros::<f64>(1)?;
    let info = stream.clone_htod(&[n, 1])?;
    let strided: Option<&CudaSlice<usize>> = None;
    // candle keeps the indices as a bare address, since their type is known only at run time.
    let indices = stream.clone_htod(&[0u32, 3, 1, 1])?;
    let address: u64 = DeviceAddr::of(&indices, stream).get();
    let ids = DeviceAddr::<u32>::new(address);

    // SAFETY: each kernel touches at most `n` elements, and every index is below `n`.
    unsafe {
        ops.kernel("affine_f32")?.launch(
            stream,
            each,
            args![n, rank, Null, &x, &mut a, 2f32, 1f32],
        )?;
        ops.kernel("uelu_f32")?.launch(stream, each, args![n, rank, strided, 1f32, &a, &mut b])?;
        ops.kernel("badd_f32")?.launch(stream, each, args![n, rank, Null, &x, &b, &mut a])?;
        let choose = args![n, rank, &info, ids, &a, &x, &mut b];
        ops.kernel("where_u32_f32")?.launch(stream, each, choose)?;

        // A list can also grow one argument at a time, as cudarc's builder does.
        let mut select = ArgList::from(args![n, rank, &info]);
        select.push(ids).push(&b).push(&mut a).append(args![1usize, n, n, 1usize]);
        ops.kernel("is_u32_f32")?.launch_list(stream, each, &mut select)?;
        drop(select);

        ops.kernel("fast_sum_f32")?.launch(stream, each, args![n, n, rank, &info, &a, &mut b])?;
        ops.kernel("cast_f32_f64")?.launch(
            stream,
            each,
            args![1usize, rank, Null, &b, &mut sum],
        )?;
    }
    Ok(stream.clone_dtoh(&sum)?)
}
