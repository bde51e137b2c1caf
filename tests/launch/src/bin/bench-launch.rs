//! Times a warm launch beside cudarc's `launch_builder`, over a driver that does nothing.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the stand-in driver runs no kernel")]

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, thread};

use cuda_embed_runtime::{Launch, args, context};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use launch_tests::cuda_modules::MAIN;
use launch_tests::{cudarc_function, saxpy, wide};
use stand_in_driver::{Gpu, Machine, protocol};

/// Many short rounds, so that the best one is undisturbed even on a busy machine.
const ROUNDS: usize = 100;
/// Times through the whole table, so that every row meets the machine's quiet moments.
const PASSES: usize = 10;
const LAUNCHES: usize = 5000;

/// What one thread launches with.
struct Work {
    stream: Arc<CudaStream>,
    inputs: [CudaSlice<f32>; 3],
    out: CudaSlice<f32>,
    saxpy: CudaFunction,
    wide: CudaFunction,
}

type Way = fn(&mut Work, u32);

struct Row {
    name: &'static str,
    /// The GPU: 0 has only its default stream, and 1 has several, so cudarc tracks its buffers.
    gpu: usize,
    threads: usize,
    ways: [Way; 2],
}

const SAXPY: [Way; 2] = [ours::<0>, builder::<0>];

const ROWS: &[Row] = &[
    Row { name: "4 arguments", gpu: 0, threads: 1, ways: SAXPY },
    Row { name: "9 arguments", gpu: 0, threads: 1, ways: [ours_wide, builder_wide] },
    Row {
        name: "4 arguments, shared memory",
        gpu: 0,
        threads: 1,
        ways: [ours::<1024>, builder::<1024>],
    },
    Row { name: "4 arguments, tracked streams", gpu: 1, threads: 1, ways: SAXPY },
    Row { name: "4 arguments, two threads", gpu: 0, threads: 2, ways: SAXPY },
    Row { name: "4 arguments, two threads, tracked streams", gpu: 1, threads: 2, ways: SAXPY },
    Row {
        name: "4 arguments, `Kernel::launch`",
        gpu: 0,
        threads: 1,
        ways: [ours_by_name, builder::<0>],
    },
];

fn config(n: u32, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (n.div_ceil(256), 1, 1), block_dim: (256, 1, 1), shared_mem_bytes }
}

fn ours<const SHARED: u32>(Work { stream, inputs: [x, ..], out, .. }: &mut Work, n: u32) {
    unsafe { saxpy(stream, Launch::for_elements(n).shared_bytes(SHARED), n, 2.0, x, out) }.unwrap();
}

fn builder<const SHARED: u32>(Work { stream, inputs: [x, ..], out, saxpy, .. }: &mut Work, n: u32) {
    let mut builder = stream.launch_builder(saxpy);
    unsafe { builder.arg(&n).arg(&2f32).arg(&*x).arg(out).launch(config(n, SHARED)) }.unwrap();
}

fn ours_wide(Work { stream, inputs: [a, b, c], out, .. }: &mut Work, n: u32) {
    unsafe { wide(stream, Launch::for_elements(n), a, b, c, out, n, n, n, 1.0, 0.0) }.unwrap();
}

fn builder_wide(Work { stream, inputs: [a, b, c], out, wide, .. }: &mut Work, n: u32) {
    let mut builder = stream.launch_builder(wide);
    builder.arg(&*a).arg(&*b).arg(&*c).arg(out).arg(&n).arg(&n).arg(&n).arg(&1f32).arg(&0f32);
    unsafe { builder.launch(config(n, 0)) }.unwrap();
}

/// The look-up is left out, as the builder's is.
fn ours_by_name(Work { stream, inputs: [x, ..], out, .. }: &mut Work, n: u32) {
    static KERNEL: std::sync::LazyLock<cuda_embed_runtime::Kernel<'static>> =
        std::sync::LazyLock::new(|| MAIN.kernel("saxpy").unwrap());
    unsafe { KERNEL.launch(stream, Launch::for_elements(n), args![n, 2f32, &*x, out]) }.unwrap();
}

/// A barrier that spins: threads woken from sleep would start too far apart to overlap.
struct Start {
    threads: usize,
    arrivals: AtomicUsize,
}

impl Start {
    fn wait(&self) {
        let all =
            (self.arrivals.fetch_add(1, Ordering::Relaxed) + 1).next_multiple_of(self.threads);
        while self.arrivals.load(Ordering::Relaxed) < all {
            std::hint::spin_loop();
        }
    }
}

impl Work {
    fn new(gpu: usize) -> Self {
        let context = context(gpu).unwrap();
        let stream =
            if gpu == 0 { context.default_stream() } else { context.new_stream().unwrap() };
        let buffer = || stream.alloc_zeros(1).unwrap();
        let (inputs, out) = ([buffer(), buffer(), buffer()], buffer());
        let (saxpy, wide) = (cudarc_function(&context, "saxpy"), cudarc_function(&context, "wide"));
        Self { stream, inputs, out, saxpy, wide }
    }

    fn driver_calls(&mut self, way: Way) -> usize {
        way(self, 1);
        stand_in_driver::take_calls();
        way(self, 1);
        stand_in_driver::take_calls().len()
    }

    /// When a round began and ended. All threads start each round together.
    fn rounds(&mut self, ways: [Way; 2], start: &Start) -> Vec<[(Instant, Instant); 2]> {
        let mut round = |way: Way| {
            start.wait();
            let began = Instant::now();
            (0..LAUNCHES).for_each(|_| black_box(way)(self, black_box(1000)));
            (began, Instant::now())
        };
        (0..ROUNDS).map(|_| ways.map(&mut round)).collect()
    }
}

/// Nanoseconds for each launch in the best round, from the first thread's start to the last's end.
fn best(works: &mut [Work], ways: [Way; 2]) -> [f64; 2] {
    let start = &Start { threads: works.len(), arrivals: AtomicUsize::new(0) };
    let threads: Vec<_> = thread::scope(|scope| {
        let spawned: Vec<_> =
            works.iter_mut().map(|work| scope.spawn(move || work.rounds(ways, start))).collect();
        spawned.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    [0, 1].map(|way| {
        let span = |round: usize| {
            let times = threads.iter().map(|rounds| rounds[round][way]);
            times.clone().map(|it| it.1).max().unwrap() - times.map(|it| it.0).min().unwrap()
        };
        (0..ROUNDS).map(span).min().unwrap().as_nanos() as f64 / LAUNCHES as f64
    })
}

fn measure() {
    println!("Driver calls before the first use: {}\n", stand_in_driver::take_calls().len());
    let mut prepared: Vec<_> = (ROWS.iter())
        .map(|row| {
            let mut works: Vec<_> = (0..row.threads).map(|_| Work::new(row.gpu)).collect();
            (row, row.ways.map(|way| works[0].driver_calls(way)), works, [f64::MAX; 2])
        })
        .collect();
    stand_in_driver::go_idle();
    for _ in 0..PASSES {
        for (row, _, works, times) in &mut prepared {
            let [ours, theirs] = best(works, row.ways);
            *times = [times[0].min(ours), times[1].min(theirs)];
        }
    }
    let rounds = PASSES * ROUNDS;
    println!("Time of one warm launch: best of {rounds} alternating rounds of {LAUNCHES}.\n");
    println!(
        "| Launch | cuda-embed | cudarc's builder | Ratio | Driver calls |\n|---|--:|--:|--:|--:|"
    );
    for (row, [our_calls, their_calls], _, [ours, theirs]) in prepared {
        let (name, ratio) = (row.name, ours / theirs);
        println!(
            "| {name} | {ours:.1} ns | {theirs:.1} ns | {ratio:.2} | {our_calls} and {their_calls} |"
        );
    }
}

fn main() -> ExitCode {
    if env::var_os(protocol::VARIABLE).is_some() {
        measure();
        return ExitCode::SUCCESS;
    }
    let mut this = Command::new(env::current_exe().unwrap());
    this.stdout(std::io::stdout()).stderr(std::io::stderr());
    let run = Machine::new(&[Gpu::A100; 2]).optimized().run(&mut this);
    if run.output.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
