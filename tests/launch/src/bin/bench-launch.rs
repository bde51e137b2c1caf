//! Times a warm launch beside cudarc's `launch_builder` and the bare driver call, over a driver
//! that does nothing.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the stand-in driver runs no kernel")]

use std::ffi::c_void;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, ptr, thread};

use cuda_embed_runtime::{DeviceAddr, Kernel, Launch, args, context};
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, sys};
use launch_tests::cuda_modules::MAIN;
use launch_tests::{cudarc_function, saxpy, scale_and_add, wide};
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
    /// Looked up once, as the builder's function is.
    by_name: Kernel<'static>,
    launch_kernel: LaunchKernel,
    /// Those of the first input and of `out`.
    addresses: [u64; 2],
}

#[rustfmt::skip]
type LaunchKernel = unsafe extern "system" fn(
    sys::CUfunction, u32, u32, u32, u32, u32, u32, u32, sys::CUstream, *mut *mut c_void, *mut *mut c_void,
) -> u32;

type Way = fn(&mut Work, u32);

struct Row {
    name: &'static str,
    peer: &'static str,
    /// The GPU: 0 has only its default stream, and 1 has several, so cudarc tracks its buffers.
    gpu: usize,
    threads: usize,
    ways: [Way; 2],
}

const SAXPY: [Way; 2] = [ours::<0>, builder::<0>];

impl Row {
    const fn builder(name: &'static str, ways: [Way; 2]) -> Self {
        Self { name, peer: "cudarc's builder", gpu: 0, threads: 1, ways }
    }

    const fn bare(name: &'static str, ours: Way) -> Self {
        Self { peer: "the bare call", ..Self::builder(name, [ours, bare]) }
    }
}

const ROWS: &[Row] = &[
    Row::builder("4 arguments", SAXPY),
    Row::builder("9 arguments", [ours_wide, builder_wide]),
    Row::builder("4 arguments, shared memory", [ours::<1024>, builder::<1024>]),
    Row { gpu: 1, ..Row::builder("4 arguments, tracked streams", SAXPY) },
    Row { threads: 2, ..Row::builder("4 arguments, two threads", SAXPY) },
    Row { gpu: 1, threads: 2, ..Row::builder("4 arguments, two threads, tracked streams", SAXPY) },
    Row::builder("4 arguments, `Kernel::launch`", [ours_by_name, builder::<0>]),
    Row::bare("4 arguments", ours::<0>),
    Row::bare("4 arguments, generic launcher", ours_generic),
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

fn ours_by_name(Work { stream, inputs: [x, ..], out, by_name, .. }: &mut Work, n: u32) {
    unsafe { by_name.launch(stream, Launch::for_elements(n), args![n, 2f32, &*x, out]) }.unwrap();
}

fn ours_generic(Work { stream, inputs: [x, ..], out, .. }: &mut Work, n: u32) {
    unsafe { scale_and_add(stream, Launch::for_elements(n), n, 2f32, x, out) }.unwrap();
}

/// `cuLaunchKernel` through a pointer, with no check of the context or of the buffers.
fn bare(Work { stream, saxpy, launch_kernel, addresses: [x, y], .. }: &mut Work, mut n: u32) {
    let (function, stream, blocks, mut a) =
        (saxpy.cu_function(), stream.cu_stream(), n.div_ceil(256), 2f32);
    let mut args =
        [(&raw mut n).cast(), (&raw mut a).cast(), (&raw mut *x).cast(), (&raw mut *y).cast()];
    let (args, extra) = (args.as_mut_ptr(), ptr::null_mut());
    let code = unsafe { launch_kernel(function, blocks, 1, 1, 256, 1, 1, 0, stream, args, extra) };
    assert_eq!(code, 0);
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
        let by_name = MAIN.kernel("saxpy").unwrap();
        let launch_kernel = *unsafe { sys::culib().get("cuLaunchKernel") }.unwrap();
        let addresses = [&inputs[0], &out].map(|it| DeviceAddr::of(it, &stream).get());
        Self { stream, inputs, out, saxpy, wide, by_name, launch_kernel, addresses }
    }

    fn driver_calls(&mut self, way: Way) -> usize {
        self.stream.context().bind_to_thread().unwrap();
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
        "| Launch | Ours | Beside | Its time | Ratio | Driver calls |\n|---|--:|---|--:|--:|--:|"
    );
    for (row, [our_calls, their_calls], _, [ours, theirs]) in prepared {
        let (name, peer, ratio) = (row.name, row.peer, ours / theirs);
        println!(
            "| {name} | {ours:.1} ns | {peer} | {theirs:.1} ns | {ratio:.2} | {our_calls} and {their_calls} |"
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
