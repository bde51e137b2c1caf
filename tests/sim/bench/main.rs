//! Prints the least milliseconds of each kernel and of its Rust loop, after checking that they agree.

use std::hint::black_box;
use std::time::Instant;

use cuda_embed_runtime::Launch;

cuda_embed_runtime::embed!();
cuda_embed_runtime::bind!("kernels");

fn least_ms(mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64() * 1e3
    };
    (0..7).map(time).fold(f64::MAX, f64::min)
}

fn main() {
    const LEN: usize = 1 << 20;
    let stream = cuda_embed_runtime::context(0).unwrap().default_stream();
    let values = Vec::from_iter((0..LEN).map(|i| (i * 7 % 13) as f32 / 4.0));
    let x = stream.clone_htod(&values).unwrap();
    let compare = |name: &str, kernel: &dyn Fn(&mut cudarc::driver::CudaSlice<f32>), plain: &dyn Fn(&[f32], &mut [f32])| {
        let (mut y, mut wanted) = (stream.alloc_zeros::<f32>(LEN).unwrap(), vec![0.0; LEN]);
        println!("{name} {} {}", least_ms(|| kernel(&mut y)), least_ms(|| plain(black_box(&values), black_box(&mut wanted))));
        assert!(stream.clone_dtoh(&y).unwrap().iter().zip(wanted).all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs()));
    };
    compare(
        "saxpy",
        &|y| unsafe { saxpy(&stream, Launch::for_elements(LEN), LEN as u32, 2.0, &x, y) }.unwrap(),
        &|x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y += 2.0 * x),
    );
    compare(
        "matmul",
        &|c| unsafe { matmul(&stream, Launch::new((16, 16), (16, 16)), 256, &x, &x, c) }.unwrap(),
        &|a, c| {
            let n = black_box(256);
            (0..n * n).for_each(|at| c[at] = (0..n).map(|k| a[at / n * n + k] * a[k * n + at % n]).sum());
        },
    );
    compare(
        "softmax",
        &|y| unsafe { softmax(&stream, Launch::new(1024, 256), 1024, &x, y) }.unwrap(),
        &|x, y| {
            for (x, y) in x.chunks(1024).zip(y.chunks_mut(1024)) {
                let most = x.iter().copied().fold(f32::MIN, f32::max);
                y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - most).exp());
                let sum: f32 = y.iter().sum();
                y.iter_mut().for_each(|y| *y /= sum);
            }
        },
    );
}
