//! Records the results that the simulator can only approximate, and compares two such records.
//!
//! A record has a line for each row: its name, a colon, and the bits of its `f32` values in hex.

use cuda_embed_runtime::{Launch, cuda_kernel};

use crate::case::{Outcome, capability, stream};

const ROW: usize = 256;
const APPROXIMATE: [&str; 12] = [
    "ex2.approx.f32",
    "lg2.approx.f32",
    "sin.approx.f32",
    "cos.approx.f32",
    "tanh.approx.f32",
    "rcp.approx.f32",
    "sqrt.approx.f32",
    "rsqrt.approx.f32",
    "div.approx.f32",
    "div.full.f32",
    "rcp.approx.ftz.f64",
    "mul.f32 then sub.f32",
];
/// The last two need sm_80.
const TENSOR_SUMS: [&str; 4] =
    ["wmma f16 into f32", "wmma f16 into f16", "wmma bf16 into f32", "wmma tf32 into f32"];
/// No rounding explains a larger error, even in a sum of `f16` values.
const FAR: f32 = 0.02;

#[cuda_kernel]
unsafe fn approximate(xs: &[f32], ys: &[f32], out: &mut [f32]);
#[cuda_kernel]
unsafe fn tensor_sums(xs: &[f32], ys: &[f32], out: &mut [f32]);

/// Values of both signs from 1/128 to 2, with all their fraction bits in use.
fn inputs(seed: u32) -> Vec<f32> {
    let value = |index: u32| {
        let bits = (index + seed).wrapping_mul(2_654_435_761).rotate_left(13).wrapping_mul(40_503);
        f32::from_bits(bits & 0x83ff_ffff | 120 << 23)
    };
    (0..ROW as u32).map(value).collect()
}

/// Prints this GPU's record.
pub fn record() -> Outcome {
    let (stream, xs, ys) = (stream()?, inputs(1), inputs(1000));
    let (x, y) = (stream.clone_htod(&xs)?, stream.clone_htod(&ys)?);
    let mut out = stream.alloc_zeros::<f32>((APPROXIMATE.len() + TENSOR_SUMS.len()) * ROW)?;
    // SAFETY: each kernel reads one row of each input, and writes a row for each of its names.
    unsafe {
        approximate(&stream, Launch::new(1, ROW), &x, &y, &mut out)?;
        let mut sums = out.slice_mut(APPROXIMATE.len() * ROW..);
        tensor_sums(&stream, Launch::new(1, 32), &x, &y, &mut sums)?;
    }
    let sums = &TENSOR_SUMS[..if capability(&stream)? >= 80 { 4 } else { 2 }];
    let values = [xs, ys, stream.clone_dtoh(&out)?].concat();
    let names = ["input x", "input y"].iter().chain(&APPROXIMATE).chain(sums);
    for (name, row) in names.zip(values.chunks(ROW)) {
        let words = String::from_iter(row.iter().map(|value| format!(" {:08x}", value.to_bits())));
        println!("{name}:{words}");
    }
    Ok(())
}

/// The rows of a record. Other lines, such as a driver's warnings, are passed over.
fn rows(record: &str) -> impl Iterator<Item = (&str, Vec<f32>)> {
    record.lines().filter_map(|line| {
        let (name, words) = line.split_once(':')?;
        let value = |word| u32::from_str_radix(word, 16).ok().map(f32::from_bits);
        let values: Vec<_> = words.split_whitespace().map(value).collect::<Option<_>>()?;
        (values.len() == ROW).then_some((name, values))
    })
}

/// Prints how far each row of the GPU's is from the simulator's. Fails if rounding cannot explain that.
pub fn compare(gpu: &str, simulator: &str) -> Result<(), String> {
    let (mut far, mut compared) = (Vec::new(), 0);
    println!("{:22} {:>10} {:>12} {:>14}", "", "equal bits", "most ULPs", "largest error");
    for (name, on_gpu) in rows(gpu) {
        let Some((_, simulated)) = rows(simulator).find(|(other, _)| *other == name) else {
            return Err(format!("the simulator's record lacks {name}"));
        };
        let pairs = || on_gpu.iter().zip(&simulated);
        let equal = pairs().filter(|(a, b)| a.to_bits() == b.to_bits()).count();
        let ulps = pairs().map(|(a, b)| rank(*a).abs_diff(rank(*b))).max().unwrap_or(0);
        // The error is relative above 1 and absolute below. A NaN sorts last.
        let errors = pairs().map(|(a, b)| ((a - b) / b.abs().max(1.0)).abs());
        let error = errors.max_by(f32::total_cmp).unwrap_or(0.0);
        println!("{name:22} {equal:>6}/{ROW} {ulps:>12} {error:>14.1e}");
        far.extend((error.is_nan() || error > FAR).then_some(name));
        compared += 1;
    }
    match &far[..] {
        [] if compared == 0 => Err("the GPU's record is empty".to_owned()),
        [] => Ok(()),
        _ => Err(format!("the GPU and the simulator are far apart in {}", far.join(", "))),
    }
}

/// The place of a value among all `f32` values.
fn rank(value: f32) -> i32 {
    let magnitude = value.abs().to_bits() as i32;
    if value.is_sign_negative() { -magnitude } else { magnitude }
}
