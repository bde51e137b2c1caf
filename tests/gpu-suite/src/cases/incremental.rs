//! Modules that are built kernel by kernel, or with only some kernels.

use cuda_embed_runtime::{Global, Launch, Module, args, cuda_global, cuda_kernel};

use crate::case::{Case, Outcome, case, expect, stream};
use crate::cuda_modules::{SELECTED, SHARDS};

pub const CASES: &[Case] = &[
    case!(kernels_of_different_images_run),
    case!(the_ptx_of_each_image_runs, environment: Some(("CUDA_FORCE_PTX_JIT", "1"))),
    case!(kernels_and_the_host_share_the_variables_of_an_incremental_module),
    case!(a_kernel_chosen_by_only_runs),
];

#[cuda_kernel]
unsafe fn add_to_tally();
#[cuda_kernel]
unsafe fn get_tally(out: &mut [u32]);
#[cuda_global(module = "shards")]
static STRIDE: Global<u32>;
#[cuda_global(module = "shards")]
static TALLY: Global<u32>;

/// Runs each kernel in turn on the numbers below 32.
fn check(module: &Module, kernels: &[&str], expected: fn(u32) -> u32) -> Outcome {
    let stream = stream()?;
    let mut values = stream.clone_htod(&Vec::from_iter(0..32u32))?;
    for name in kernels {
        // SAFETY: one value for each thread.
        unsafe { module.kernel(name)?.launch(&stream, Launch::new(1, 32), args![&mut values])? };
    }
    expect(&stream.clone_dtoh(&values)?, (0..32).map(expected))
}

fn kernels_of_different_images_run() -> Outcome {
    let first_image = Module::from_bytes(SHARDS.bytes())?;
    assert!(first_image.bytes().len() < SHARDS.bytes().len(), "the module is one image");
    check(&SHARDS, &["cubes", "negated_cubes"], |x| x.wrapping_pow(9).wrapping_neg())
}

fn the_ptx_of_each_image_runs() -> Outcome {
    SHARDS.preload(stream()?.context())?;
    kernels_of_different_images_run()
}

fn kernels_and_the_host_share_the_variables_of_an_incremental_module() -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros::<u32>(1)?;
    STRIDE.write(&stream, &3)?;
    TALLY.write(&stream, &100)?;
    // SAFETY: the second kernel writes one value.
    unsafe {
        add_to_tally(&stream, Launch::new(2, 32))?;
        get_tally(&stream, Launch::new(1, 1), &mut out)?;
    }
    expect(&[stream.clone_dtoh(&out)?[0], TALLY.read(&stream)?], [100 + 64 * 3; 2])
}

fn a_kernel_chosen_by_only_runs() -> Outcome {
    check(&SELECTED, &["cubes"], |x| x.pow(3))
}
