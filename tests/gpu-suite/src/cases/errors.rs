//! A real driver's refusals get the right kind, and the next launch works.

use cuda_embed_runtime::testing::is_simulated;
use cuda_embed_runtime::{DeviceAddr, Error, ErrorKind, Launch, cuda_kernel};

use super::basics::check_saxpy;
use super::hardware::rotate_cluster;
use super::options::{reverse, rotate_grid};
use crate::case::{Case, Outcome, capability, case, expect_error, skip_unless, stream};

pub const CASES: &[Case] = &[
    case!(a_module_for_another_gpu_names_both, provokes_errors: true),
    case!(a_kernel_for_later_gpus_names_them, provokes_errors: true),
    case!(a_launch_past_a_limit_names_it, provokes_errors: true),
    case!(an_earlier_fault_is_reported_as_earlier, provokes_errors: true),
];

#[cuda_kernel]
unsafe fn turing_only();
#[cuda_kernel]
unsafe fn narrow(out: &mut [u32]);
#[cuda_kernel]
unsafe fn store(out: &mut [u32]);

fn a_module_for_another_gpu_names_both() -> Outcome {
    let stream = stream()?;
    skip_unless(capability(&stream)? >= 80, "sm_80")?;
    // SAFETY: the kernel does nothing.
    let result = unsafe { turing_only(&stream, Launch::new(1, 1)) };
    expect_error(result, ErrorKind::NoImage, "has code for sm_75")?;
    check_saxpy(&stream)
}

fn a_kernel_for_later_gpus_names_them() -> Outcome {
    let stream = stream()?;
    skip_unless(capability(&stream)? < 90, "a GPU before sm_90")?;
    let mut out = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: one value for each block.
    let result = unsafe { rotate_cluster(&stream, Launch::new(1, 1), &mut out) };
    expect_error(result, ErrorKind::KernelNotBuilt, "sm_90")?;
    check_saxpy(&stream)
}

fn a_launch_past_a_limit_names_it() -> Outcome {
    use ErrorKind::*;
    const BLOCKS: usize = 1 << 20;
    let stream = stream()?;
    let (mut a, mut b) = (stream.alloc_zeros::<u32>(BLOCKS)?, stream.alloc_zeros::<u32>(BLOCKS)?);
    let (shared, all) = (Launch::new(1, 1).shared_bytes(1 << 24), Launch::new(BLOCKS, 128));
    // SAFETY: the buffers are large enough, should one of these run after all.
    unsafe {
        expect_error(narrow(&stream, Launch::new(1, 256), &mut a), TooManyThreads, "allows 128")?;
        expect_error(reverse(&stream, shared, 0, &mut a), TooMuchSharedMemory, "at most")?;
        expect_error(narrow(&stream, Launch::new(1u64 << 32, 1), &mut a), GridTooLarge, "allows")?;
        let result = rotate_grid(&stream, all.cooperative(), &mut a, &mut b);
        expect_error(result, GridTooLarge, "cooperative")?;
    }
    check_saxpy(&stream)
}

fn an_earlier_fault_is_reported_as_earlier() -> Outcome {
    let stream = stream()?;
    let mut good = stream.alloc_zeros::<u32>(1)?;
    // SAFETY: no memory is mapped at null, so the write faults and harms only this process.
    let faulty = unsafe { store(&stream, Launch::new(1, 1), &mut DeviceAddr::<u32>::null()) };
    // The simulator runs a kernel within its launch, so that call fails already.
    faulty.or_else(|error| if is_simulated(stream.context()) { Ok(()) } else { Err(error) })?;
    expect_error(stream.synchronize().map_err(Error::from), ErrorKind::EarlierFault, "earlier")?;
    // SAFETY: it writes one value.
    let result = unsafe { store(&stream, Launch::new(1, 1), &mut good) };
    expect_error(result, ErrorKind::EarlierFault, "illegal address")
}
