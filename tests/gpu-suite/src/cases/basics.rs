//! Embedded modules and each kind of buffer.

use std::sync::Arc;

use cuda_embed_runtime::{DeviceAddr, Launch, Null, cuda_kernel};
use cudarc::driver::CudaStream;

use crate::case::{Case, Outcome, capability, case, expect, stream};
use crate::cuda_modules::BASICS;

const FORCE_JIT: Option<(&str, &str)> = Some(("CUDA_FORCE_PTX_JIT", "1"));

pub const CASES: &[Case] = &[
    case!(saxpy_matches_the_cpu),
    case!(a_module_also_loads_eagerly, environment: Some(("CUDA_MODULE_LOADING", "EAGER"))),
    case!(a_call_across_files_is_linked),
    case!(the_ptx_fallback_runs, environment: FORCE_JIT),
    case!(a_linked_module_has_a_ptx_fallback, environment: FORCE_JIT),
    case!(views_and_addresses_point_into_their_buffer),
    case!(optional_buffers_may_be_null),
    case!(the_host_waits_before_it_reads_unified_memory),
];

#[cuda_kernel]
pub unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
#[cuda_kernel]
pub unsafe fn slow_copy(from: &[f32], to: &mut [f32]);
#[cuda_kernel]
unsafe fn compiled_arch(out: &mut [u32]);
#[cuda_kernel]
unsafe fn add_bias(bias: Option<&[u32]>, values: &mut [u32], copy: Option<&mut [u32]>);
#[cuda_kernel]
unsafe fn mix_all(values: &mut [u32]);

/// Small whole numbers, so that a fused multiply-add changes nothing.
pub fn ramp(count: usize) -> Vec<f32> {
    (0..count).map(|index| (index % 1000 + 1) as f32).collect()
}

/// Shows that `stream` can run a kernel.
pub fn check_saxpy(stream: &Arc<CudaStream>) -> Outcome {
    let host = ramp(100_003);
    let (x, mut y) = (stream.clone_htod(&host)?, stream.clone_htod(&host)?);
    // SAFETY: both buffers hold `n` values.
    unsafe { saxpy(stream, Launch::for_elements(x.len()), x.len() as u32, 2.0, &x, &mut y)? };
    expect(&stream.clone_dtoh(&y)?, host.iter().map(|value| value + 2.0 * value))
}

fn saxpy_matches_the_cpu() -> Outcome {
    check_saxpy(&stream()?)
}

fn a_module_also_loads_eagerly() -> Outcome {
    saxpy_matches_the_cpu()
}

fn a_call_across_files_is_linked() -> Outcome {
    let stream = stream()?;
    let mut values = stream.clone_htod(&Vec::from_iter(0..64u32))?;
    // SAFETY: one value for each thread.
    unsafe { mix_all(&stream, Launch::new(1, 64), &mut values)? };
    let mix = |value: u32| value.wrapping_mul(2_654_435_761) ^ 0x5bd1_e995;
    expect(&stream.clone_dtoh(&values)?, (0..64).map(mix))
}

fn the_ptx_fallback_runs() -> Outcome {
    let stream = stream()?;
    let mut arch = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: it writes one value.
    unsafe { compiled_arch(&stream, Launch::new(1, 1), &mut arch)? };
    let gpu = capability(&stream)?;
    let ptx = BASICS.targets().filter(|target| target.is_virtual());
    let nearest = ptx.map(|target| target.arch().number()).filter(|&arch| arch <= gpu).max();
    expect(&stream.clone_dtoh(&arch)?, nearest)?;
    check_saxpy(&stream)
}

fn a_linked_module_has_a_ptx_fallback() -> Outcome {
    a_call_across_files_is_linked()
}

fn views_and_addresses_point_into_their_buffer() -> Outcome {
    let stream = stream()?;
    let x = Arc::new(stream.clone_htod(&ramp(8))?);
    let mut y = stream.alloc_zeros::<f32>(8)?;
    let mut last_two = DeviceAddr::of(&y, &stream).offset(6);
    let two = Launch::for_elements(2);
    // SAFETY: each launch touches two values that exist.
    unsafe {
        saxpy(&stream, two, 2, 1.0, &x.slice(4..), &mut y.slice_mut(1..))?;
        saxpy(&stream, two, 2, 10.0, &x, &mut last_two)?;
    }
    expect(&stream.clone_dtoh(&y)?, [0.0, 5.0, 6.0, 0.0, 0.0, 0.0, 10.0, 20.0])
}

fn optional_buffers_may_be_null() -> Outcome {
    let stream = stream()?;
    let bias = stream.clone_htod(&[1u32, 2])?;
    let (mut values, mut copy) = (stream.alloc_zeros::<u32>(2)?, stream.alloc_zeros::<u32>(2)?);
    // SAFETY: one value for each thread.
    unsafe {
        add_bias(&stream, Launch::new(1, 2), Some(&bias), &mut values, Some(&mut copy))?;
        add_bias(&stream, Launch::new(1, 2), Null, &mut values, Null)?;
    }
    expect(&stream.clone_dtoh(&copy)?, [1, 2])?;
    expect(&stream.clone_dtoh(&values)?, [1001, 1002])
}

fn the_host_waits_before_it_reads_unified_memory() -> Outcome {
    let stream = stream()?;
    let from = stream.clone_htod(&ramp(32))?;
    // SAFETY: it is filled before it is read.
    let mut to = unsafe { stream.context().alloc_unified::<f32>(32, true)? };
    stream.synchronize()?;
    to.as_mut_slice()?.fill(0.0);
    // SAFETY: one value for each thread.
    unsafe { slow_copy(&stream, Launch::new(1, 32), &from, &mut to)? };
    expect(to.as_slice()?, ramp(32))
}
