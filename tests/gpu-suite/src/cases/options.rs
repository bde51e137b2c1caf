//! Each option of `Launch`, tensor maps, graphs, attributes and occupancy.

use std::sync::Arc;

use cuda_embed_runtime::{DeviceAddr, ErrorKind, Launch, capture, context, cuda_kernel};
use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUtensorMap};

use super::basics::{ramp, saxpy};
use crate::case::{
    Case, Outcome, Stop, capability, case, driver_version, expect, expect_error, skip_unless,
    stream,
};
use crate::cuda_modules::{BASICS, OPTIONS};
use crate::green::Green;

pub const CASES: &[Case] = &[
    case!(shared_memory_counts_the_static_share),
    case!(all_the_shared_memory_that_attributes_gives_can_be_used),
    case!(a_cooperative_grid_of_full_occupancy_synchronizes),
    case!(a_dependent_launch_sees_the_kernel_ahead_of_it),
    case!(a_tensor_map_is_a_parameter),
    case!(a_captured_launch_runs_with_each_graph_launch),
    case!(a_first_launch_is_captured),
    case!(preload_passes_over_absent_kernels),
    case!(a_cooperative_grid_stride_fits_a_green_context),
];

#[cuda_kernel]
pub unsafe fn reverse(n: u32, values: &mut [u32]);
#[cuda_kernel]
pub unsafe fn rotate_grid(scratch: &mut [u32], out: &mut [u32]);
#[cuda_kernel]
unsafe fn produce(values: &mut [u32]);
#[cuda_kernel]
unsafe fn consume(values: &mut [u32]);
#[cuda_kernel]
unsafe fn copy_tile(x: i32, map: CUtensorMap, y: i32, out: &mut [u32]);

/// Runs a kernel that fills `shared_bytes` of dynamic shared memory.
pub fn check_reverse(stream: &Arc<CudaStream>, shared_bytes: u32) -> Outcome {
    let n = shared_bytes / 4;
    let mut values = stream.clone_htod(&Vec::from_iter(0..n))?;
    // SAFETY: the buffer and the shared memory hold `n` values.
    unsafe { reverse(stream, Launch::new(1, 256).shared_bytes(shared_bytes), n, &mut values)? };
    expect(&stream.clone_dtoh(&values)?, (0..n).map(|index| n - 1 - index + index % 2048))
}

fn shared_memory_counts_the_static_share() -> Outcome {
    check_reverse(&stream()?, 44 * 1024)
}

fn all_the_shared_memory_that_attributes_gives_can_be_used() -> Outcome {
    let stream = stream()?;
    let attributes = OPTIONS.kernel("reverse")?.attributes(stream.context())?;
    check_reverse(&stream, attributes.max_dynamic_shared_bytes())
}

fn a_cooperative_grid_of_full_occupancy_synchronizes() -> Outcome {
    let stream = stream()?;
    let occupancy = OPTIONS.kernel("rotate_grid")?.occupancy(stream.context(), 128, 0)?;
    let blocks = occupancy.resident_blocks();
    let mut scratch = stream.alloc_zeros::<u32>(blocks as usize)?;
    let mut out = stream.alloc_zeros::<u32>(blocks as usize)?;
    // SAFETY: one value for each block.
    unsafe {
        rotate_grid(&stream, Launch::new(blocks, 128).cooperative(), &mut scratch, &mut out)?
    };
    expect(&stream.clone_dtoh(&out)?, (0..blocks).map(|block| 3 * ((block + 1) % blocks) + 1))
}

fn a_dependent_launch_sees_the_kernel_ahead_of_it() -> Outcome {
    let stream = stream()?;
    // Loads it now: a lazy load could wait for `produce`, and so hide a missing wait.
    OPTIONS.kernel("consume")?.attributes(stream.context())?;
    let mut values = stream.alloc_zeros::<u32>(32)?;
    // SAFETY: one value for each thread, and `consume` waits before it reads.
    unsafe {
        produce(&stream, Launch::new(1, 32), &mut values)?;
        consume(&stream, Launch::new(1, 32).dependent(), &mut values)?;
    }
    expect(&stream.clone_dtoh(&values)?, (1..=32).map(|value| 2 * value))
}

fn a_tensor_map_is_a_parameter() -> Outcome {
    const SIDE: u32 = 32;
    let stream = stream()?;
    skip_unless(capability(&stream)? >= 90, "sm_90")?;
    let matrix = stream.clone_htod(&Vec::from_iter(0..SIDE * SIDE))?;
    let mut tile = stream.alloc_zeros::<u32>(64)?;
    // SAFETY: the map describes `matrix`, and the kernel's tile lies inside it.
    unsafe {
        let mut map = std::mem::zeroed();
        sys::cuTensorMapEncodeTiled(
            &mut map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            2,
            DeviceAddr::of(&matrix, &stream).get() as _,
            [u64::from(SIDE); 2].as_ptr(),
            [u64::from(SIDE) * 4].as_ptr(),
            [8, 8].as_ptr(),
            [1, 1].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        .result()?;
        copy_tile(&stream, Launch::new(1, 1), 8, map, 16, &mut tile)?;
    }
    expect(&stream.clone_dtoh(&tile)?, (0..64).map(|at| (16 + at / 8) * SIDE + 8 + at % 8))
}

fn a_captured_launch_runs_with_each_graph_launch() -> Outcome {
    let context = context(0)?;
    let stream = context.new_stream()?;
    let (x, mut y) = (stream.clone_htod(&ramp(64))?, stream.alloc_zeros::<f32>(64)?);
    BASICS.preload(&context)?;
    // SAFETY: both buffers hold 64 values and outlive the graph, and there is one stream.
    let graph = unsafe {
        let mut record = || saxpy(&stream, Launch::for_elements(64), 64, 1.0, &x, &mut y);
        expect_error(capture(&stream, &mut record), ErrorKind::Capture, "disable_event_tracking")?;
        context.disable_event_tracking();
        capture(&stream, record)?
    };
    (0..3).try_for_each(|_| graph.launch())?;
    expect(&stream.clone_dtoh(&y)?, ramp(64).iter().map(|value| 3.0 * value))
}

/// The load and the opt-in for shared memory both happen in the capture.
fn a_first_launch_is_captured() -> Outcome {
    const N: u32 = 12 * 1024;
    let context = context(0)?;
    skip_unless(driver_version()? >= 12030, "a driver that loads in a capture")?;
    // SAFETY: there is one stream.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream()?;
    let mut values = stream.clone_htod(&Vec::from_iter(0..N))?;
    let launch = Launch::new(1, 256).shared_bytes(4 * N);
    // SAFETY: the buffer and the shared memory hold `N` values, and the buffer outlives the graph.
    let graph = unsafe { capture(&stream, || reverse(&stream, launch, N, &mut values))? };
    graph.launch()?;
    expect(&stream.clone_dtoh(&values)?, (0..N).map(|index| N - 1 - index + index % 2048))
}

/// Under compute-sanitizer, this also shows that no driver call fails on the way.
fn preload_passes_over_absent_kernels() -> Outcome {
    let stream = stream()?;
    skip_unless(driver_version()? >= 12040, "a driver that lists a module's kernels")?;
    OPTIONS.preload(stream.context())?;
    check_reverse(&stream, 1024)
}

fn a_cooperative_grid_stride_fits_a_green_context() -> Outcome {
    let missing = || Stop::Skipped("needs green contexts and their streams".to_owned());
    skip_unless(driver_version()? >= 12050, "a driver with streams of green contexts")?;
    let green = Green::new(&context(0)?).ok_or_else(missing)?;
    let own = green.context().ok_or_else(missing)?;
    let occupancy = OPTIONS.kernel("rotate_grid")?.occupancy(&own, 256, 0)?;
    let blocks = occupancy.blocks_per_multiprocessor() * green.multiprocessors;
    expect(&[occupancy.resident_blocks()], [blocks])?;
    for stream in [own.default_stream(), green.stream().ok_or_else(missing)?] {
        // There is room for a grid that fills the whole GPU, should that be launched after all.
        let (mut scratch, mut out) = (stream.alloc_zeros(1 << 16)?, stream.alloc_zeros(1 << 16)?);
        let launch = Launch::grid_stride(1 << 24).cooperative();
        // SAFETY: one value for each block.
        unsafe { rotate_grid(&stream, launch, &mut scratch, &mut out)? };
        let written = stream.clone_dtoh(&out.slice(..blocks as usize))?;
        expect(&written, (0..blocks).map(|block| 3 * ((block + 1) % blocks) + 1))?;
    }
    Ok(())
}
