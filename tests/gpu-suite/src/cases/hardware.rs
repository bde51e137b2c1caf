//! Clusters, `sm_90a` and dynamic parallelism, which not every GPU has.

use cuda_embed_runtime::{ErrorKind, Launch, cuda_kernel};

use crate::case::{Case, Outcome, capability, case, expect, skip_unless, stream};
use crate::cuda_modules::{NESTED, OPTIONS};

pub const CASES: &[Case] = &[
    case!(blocks_of_a_cluster_share_memory),
    case!(a_cluster_of_sixteen_blocks_is_opted_into, provokes_errors: true),
    case!(a_declared_cluster_rounds_the_grid_up),
    case!(code_for_sm_90a_runs_on_hopper),
    case!(a_kernel_launches_kernels, provokes_errors: true),
];

#[cuda_kernel]
pub unsafe fn rotate_cluster(out: &mut [u32]);
#[cuda_kernel]
unsafe fn rotate_pair(out: &mut [u32]);
#[cuda_kernel]
unsafe fn warp_group(out: &mut [u32]);
#[cuda_kernel]
unsafe fn fill_rows(out: &mut [u32]);

/// Each block gives the number, from 1, of the next block in its cluster.
fn rotated(blocks: u32, cluster: u32) -> impl Iterator<Item = u32> {
    (0..blocks).map(move |block| block / cluster * cluster + (block + 1) % cluster + 1)
}

fn check_rotation(cluster: u32) -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros::<u32>(32)?;
    // SAFETY: one value for each block.
    unsafe { rotate_cluster(&stream, Launch::new(32, 32).cluster(cluster), &mut out)? };
    expect(&stream.clone_dtoh(&out)?, rotated(32, cluster))
}

fn blocks_of_a_cluster_share_memory() -> Outcome {
    skip_unless(capability(&*stream()?)? >= 90, "sm_90")?;
    check_rotation(4)
}

fn a_cluster_of_sixteen_blocks_is_opted_into() -> Outcome {
    let stream = stream()?;
    skip_unless(matches!(capability(&stream)?, 90..110), "sm_90 or sm_100")?;
    let launch = Launch::new(16, 32).cluster(16);
    let fits = match OPTIONS.kernel("rotate_cluster")?.occupancy_of(stream.context(), launch) {
        Err(error) if error.kind() == ErrorKind::InvalidLaunch => false,
        occupancy => occupancy?.resident_clusters() > Some(0),
    };
    skip_unless(fits, "room for a cluster of 16 blocks, which a part of a GPU may lack")?;
    check_rotation(16)
}

fn a_declared_cluster_rounds_the_grid_up() -> Outcome {
    let stream = stream()?;
    skip_unless(capability(&stream)? >= 90, "sm_90")?;
    let mut out = stream.alloc_zeros::<u32>(6)?;
    // SAFETY: five blocks cover the problem, so six are launched.
    unsafe { rotate_pair(&stream, Launch::cover(5 * 32, 32), &mut out)? };
    expect(&stream.clone_dtoh(&out)?, rotated(6, 2))
}

fn code_for_sm_90a_runs_on_hopper() -> Outcome {
    let stream = stream()?;
    skip_unless(capability(&stream)? == 90, "exactly sm_90")?;
    let mut out = stream.alloc_zeros::<u32>(128)?;
    // SAFETY: one value for each thread.
    unsafe { warp_group(&stream, Launch::new(1, 128), &mut out)? };
    expect(&stream.clone_dtoh(&out)?, 900..1028)
}

fn a_kernel_launches_kernels() -> Outcome {
    let stream = stream()?;
    match NESTED.preload(stream.context()) {
        Err(error) if error.kind() == ErrorKind::NoImage => {
            skip_unless(false, "machine code for this GPU, since such a module has no PTX")?;
        }
        loaded => loaded?,
    }
    let mut out = stream.alloc_zeros::<u32>(4 * 32)?;
    // SAFETY: one row of 32 values for each thread.
    unsafe { fill_rows(&stream, Launch::new(1, 4), &mut out)? };
    expect(&stream.clone_dtoh(&out)?, 1..=4 * 32)
}
