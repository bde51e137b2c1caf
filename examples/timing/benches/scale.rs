//! `cargo bench -p timing`: criterion's statistics, on times from the GPU's own clock.

use criterion::{BenchmarkId, Criterion, Throughput};
use cuda_embed_runtime::{Error, Timer, testing};
use timing::scale;

fn main() -> Result<(), Error> {
    let Some(gpu) = testing::gpu() else { return Ok(()) };
    let stream = gpu.default_stream();
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("scale");
    for n in [1 << 16, 1 << 24] {
        let mut x = stream.alloc_zeros::<f32>(n)?;
        let mut launch = || scale(&stream, 2.0, &mut x);
        // A quick figure needs only this line. It also loads the kernel.
        eprintln!("{n} values: {}", Timer::new().run(&stream, &mut launch)?);

        // Each value is read once and written once.
        group.throughput(Throughput::Bytes((2 * n * size_of::<f32>()) as u64));
        group.bench_function(BenchmarkId::from_parameter(n), |bencher| {
            // `iter` would time only the queueing on the host.
            bencher.iter_custom(|calls| {
                let calls = u32::try_from(calls).expect("fewer than 4 billion calls");
                let timer = Timer::new().warm_up(0).samples(1).batch(calls);
                timer.run(&stream, &mut launch).expect("the launch works").median() * calls
            });
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
