//! `__device__`, `__constant__` and `__managed__` variables.

use cuda_embed_runtime::{Global, Launch, context, cuda_global, cuda_kernel, device_count};

use crate::case::{Case, Outcome, case, expect, stream};

pub const CASES: &[Case] = &[
    case!(variables_are_written_and_read),
    case!(a_part_of_a_variable_is_copied_in_stream_order),
    case!(all_gpus_share_a_managed_variable),
];

#[cuda_kernel]
unsafe fn sum_weights();
#[cuda_kernel]
unsafe fn count_visits();
#[cuda_global]
static WEIGHTS: Global<[f32; 4]>;
#[cuda_global]
static WEIGHT_SUM: Global<f32>;
#[cuda_global]
static VISITS: Global<u32>;

fn variables_are_written_and_read() -> Outcome {
    let (stream, weights) = (stream()?, [1.0, 2.0, 4.0, 8.0]);
    WEIGHTS.write(&stream, &weights)?;
    // SAFETY: it touches only its variables.
    unsafe { sum_weights(&stream, Launch::new(1, 1))? };
    expect(&[WEIGHT_SUM.read(&stream)?], [weights.iter().sum()])
}

fn a_part_of_a_variable_is_copied_in_stream_order() -> Outcome {
    let stream = stream()?;
    let (middle, mut sums) = (stream.clone_htod(&[16f32, 32.0])?, stream.alloc_zeros::<f32>(2)?);
    WEIGHTS.write(&stream, &[1.0, 2.0, 4.0, 8.0])?;
    WEIGHTS.write_at(&stream, 3, &[64.0])?;
    for index in 0..2 {
        // SAFETY: it touches only its variables.
        unsafe { sum_weights(&stream, Launch::new(1, 1))? };
        stream.memcpy_dtod(&WEIGHT_SUM.view(&stream)?, &mut sums.slice_mut(index..=index))?;
        stream.memcpy_dtod(&middle, &mut WEIGHTS.slice_mut(&stream, 1..3)?)?;
    }
    expect(&stream.clone_dtoh(&sums)?, [71.0, 113.0])
}

fn all_gpus_share_a_managed_variable() -> Outcome {
    let gpus = device_count().min(2);
    VISITS.write(&*stream()?, &100)?;
    for gpu in 0..gpus {
        let stream = context(gpu)?.default_stream();
        // SAFETY: it touches only its variable, and is done before the next launch.
        unsafe { count_visits(&stream, Launch::new(1, 7))? };
        stream.synchronize()?;
    }
    expect(&[VISITS.read(&*stream()?)?], [100 + 7 * gpus as u32])
}
