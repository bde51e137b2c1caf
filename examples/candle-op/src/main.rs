//! A custom operation for candle, launched on candle's own stream and buffers.

mod argument_lists;

use std::ops::Range;

use candle_core::{CpuStorage, CudaStorage, CustomOp1, Device, Error, Layout, Result, Shape, Tensor};
use cuda_embed_runtime::{Launch, cuda_kernel};

cuda_embed_runtime::embed!();

#[cuda_kernel]
unsafe fn softplus_f32(n: usize, x: &[f32], y: &mut [f32]);

struct Softplus;

fn elements(layout: &Layout) -> Result<Range<usize>> {
    let offsets = layout.contiguous_offsets().ok_or(Error::RequiresContiguous { op: "softplus" })?;
    Ok(offsets.0..offsets.1)
}

impl CustomOp1 for Softplus {
    fn name(&self) -> &'static str {
        "softplus"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let x: &[f32] = &storage.as_slice()?[elements(layout)?];
        Ok((CpuStorage::F32(x.iter().map(|x| x.exp().ln_1p()).collect()), layout.shape().clone()))
    }

    fn cuda_fwd(&self, storage: &CudaStorage, layout: &Layout) -> Result<(CudaStorage, Shape)> {
        let x = storage.as_cuda_slice::<f32>()?.slice(elements(layout)?);
        let (device, n) = (&storage.device, x.len());
        let mut y = device.alloc_zeros::<f32>(n)?;
        // SAFETY: both buffers hold `n` elements.
        unsafe { softplus_f32(&device.cuda_stream(), Launch::for_elements(n), n, &x, &mut y) }
            .map_err(Error::wrap)?;
        Ok((CudaStorage::wrap_cuda_slice(y, device.clone()), layout.shape().clone()))
    }
}

fn main() -> Result<()> {
    let on = |device: &Device| Tensor::arange(-8f32, 8.0, device)?.apply_op1(Softplus)?.to_vec1::<f32>();
    let device = Device::new_cuda(0)?;
    let (cpu, gpu) = (on(&Device::Cpu)?, on(&device)?);
    assert!(cpu.iter().zip(&gpu).all(|(a, b)| (a - b).abs() < 1e-5), "{gpu:?}");
    let stream = device.as_cuda_device()?.cuda_stream();
    assert_eq!(argument_lists::run(&cuda_modules::OPS, &stream).map_err(Error::wrap)?, [28.0]);
    println!("candle-op: the GPU agrees with the CPU");
    Ok(())
}
