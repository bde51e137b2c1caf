//! Launches that size themselves.

use cuda_embed_runtime::{Launch, args, cuda_kernel};

use crate::case::{Case, Outcome, capability, case, expect, skip_unless, stream};
use crate::cuda_modules::SHAPES;

pub const CASES: &[Case] = &[
    case!(cover_reaches_each_element_once_in_any_dimension),
    case!(for_elements_keeps_to_launch_bounds),
    case!(grid_stride_fills_the_gpu_once),
    case!(a_kernel_with_block_size_counts_its_grid_in_clusters),
];

#[cuda_kernel]
unsafe fn visit(width: u32, height: u32, depth: u32, out: &mut [u32]);
#[cuda_kernel]
unsafe fn visit_bounded(n: u32, out: &mut [u32]);
#[cuda_kernel]
unsafe fn visit_strided(n: u32, out: &mut [u32], blocks: &mut [u32]);

fn cover_reaches_each_element_once_in_any_dimension() -> Outcome {
    let stream = stream()?;
    for (size, block) in
        [([1001, 1, 1], [64, 1, 1]), ([33, 17, 1], [16, 16, 1]), ([9, 8, 7], [4, 4, 4])]
    {
        let [width, height, depth] = size;
        let count = (width * height * depth) as usize;
        let mut out = stream.alloc_zeros::<u32>(count)?;
        // SAFETY: one value for each element.
        unsafe {
            visit(&stream, Launch::cover(size, block), width, height, depth, &mut out)?;
            // An empty problem must add nothing.
            visit(&stream, Launch::cover((width, 0), block), width, height, depth, &mut out)?;
        }
        expect(&stream.clone_dtoh(&out)?, vec![1; count])?;
    }
    Ok(())
}

fn for_elements_keeps_to_launch_bounds() -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros::<u32>(1000)?;
    // SAFETY: one value for each element.
    unsafe { visit_bounded(&stream, Launch::for_elements(1000), 1000, &mut out)? };
    expect(&stream.clone_dtoh(&out)?, [1; 1000])
}

fn grid_stride_fills_the_gpu_once() -> Outcome {
    let stream = stream()?;
    let occupancy = SHAPES.kernel("visit_strided")?.occupancy(stream.context(), 256, 0)?;
    let n = 3 * 256 * occupancy.resident_blocks() + 1;
    let (mut out, mut blocks) = (stream.alloc_zeros::<u32>(n as usize)?, stream.alloc_zeros(1)?);
    // SAFETY: one value for each element, and one counter.
    unsafe { visit_strided(&stream, Launch::grid_stride(n), n, &mut out, &mut blocks)? };
    expect(&stream.clone_dtoh(&blocks)?, [occupancy.resident_blocks()])?;
    expect(&stream.clone_dtoh(&out)?, vec![1; n as usize])
}

fn a_kernel_with_block_size_counts_its_grid_in_clusters() -> Outcome {
    let (stream, kernel) = (stream()?, SHAPES.kernel("count_threads"));
    skip_unless(capability(&stream)? >= 90 && kernel.is_ok(), "sm_90 and a CUDA 13 toolkit")?;
    let kernel = kernel?;
    // A cluster is two blocks of 32 threads.
    for (launch, threads) in [(Launch::new(3, 1), 192), (Launch::for_elements(100), 128)] {
        let mut count = stream.alloc_zeros::<u32>(1)?;
        // SAFETY: it touches one value.
        unsafe { kernel.launch(&stream, launch, args![&mut count])? };
        expect(&stream.clone_dtoh(&count)?, [threads])?;
    }
    Ok(())
}
