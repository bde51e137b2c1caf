//! Launch time and time to the first result, beside cudarc's, on a real GPU.

use std::process::Command;
use std::time::Instant;

use cuda_embed_runtime::{DeviceAddr, Launch};
use cuda_fatbin::{Decoder, Image};
use cudarc::driver::sys::CUfunction;
use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, result};
use cudarc::nvrtc::Ptx;

use crate::case::{Outcome, Stop, capability, expect, stream};
use crate::cases::basics::saxpy;
use crate::child;
use crate::cuda_modules::BASICS;

// bundle/chevrons.cu uses the same three numbers.
const ROUNDS: usize = 50;
/// Few enough that the driver's queue never fills, so only the host's time is measured.
const LAUNCHES: usize = 500;
const N: u32 = 256;

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (N, 1, 1), shared_mem_bytes: 0 };

struct Buffers {
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Buffers {
    fn new(stream: &std::sync::Arc<CudaStream>) -> Outcome<Self> {
        Ok(Self { x: stream.clone_htod(&[1.0; N as usize])?, y: stream.alloc_zeros(N as usize)? })
    }

    fn launch_embedded(&mut self, stream: &CudaStream) -> Outcome {
        // SAFETY: both buffers hold `N` values.
        Ok(unsafe { saxpy(stream, Launch::from(CONFIG), N, 1.0, &self.x, &mut self.y) }?)
    }

    fn launch_builder(&mut self, stream: &CudaStream, function: &CudaFunction) -> Outcome {
        let mut builder = stream.launch_builder(function);
        // SAFETY: as above, and these are saxpy's parameters.
        unsafe { builder.arg(&N).arg(&1f32).arg(&self.x).arg(&mut self.y).launch(CONFIG)? };
        Ok(())
    }

    /// Times `cuLaunchKernel` alone, with arguments that are laid out once.
    fn time_bare_call(&mut self, stream: &CudaStream, function: CUfunction) -> Outcome<f64> {
        let (mut n, mut a) = (N, 1f32);
        let (mut x, mut y) = (DeviceAddr::of(&self.x, stream), DeviceAddr::of(&self.y, stream));
        let mut args =
            [(&raw mut n).cast(), (&raw mut a).cast(), (&raw mut x).cast(), (&raw mut y).cast()];
        let handle = stream.cu_stream();
        // SAFETY: as above.
        nanoseconds(stream, || unsafe {
            Ok(result::launch_kernel(function, (1, 1, 1), (N, 1, 1), 0, handle, &mut args)?)
        })
    }

    /// A time counts only if the kernels ran.
    fn check(&self, launches: usize) -> Outcome {
        expect(&self.y.stream().clone_dtoh(&self.y)?, [launches as f32; N as usize])
    }
}

pub fn run() -> Outcome {
    let stream = stream()?;
    let context = stream.context();
    let function =
        context.load_module(Ptx::from_binary(BASICS.bytes().to_vec()))?.load_function("saxpy")?;
    let mut buffers = Buffers::new(&stream)?;
    let kernel = BASICS.kernel("saxpy")?.cu_kernel(context)?;
    let [mut embedded, mut builder, mut bare, mut of_kernel] = [f64::MAX; 4];
    for _ in 0..ROUNDS {
        embedded = embedded.min(nanoseconds(&stream, || buffers.launch_embedded(&stream))?);
        builder = builder.min(nanoseconds(&stream, || buffers.launch_builder(&stream, &function))?);
        bare = bare.min(buffers.time_bare_call(&stream, function.cu_function())?);
        of_kernel = of_kernel.min(buffers.time_bare_call(&stream, kernel.cast())?);
    }
    buffers.check(4 * ROUNDS * LAUNCHES)?;
    println!("{}, sm_{}", context.name()?, capability(&stream)?);
    println!("Host time of one launch, best of {ROUNDS} rounds of {LAUNCHES}:");
    println!("  cuda-embed        {embedded:7.0} ns");
    println!(
        "  bare driver call  {bare:7.0} ns (cuda-embed takes {:.2} times that)",
        embedded / bare
    );
    println!("  with a CUkernel   {of_kernel:7.0} ns");
    println!("  cudarc's builder  {builder:7.0} ns");
    let chevrons = std::env::current_exe()?.with_file_name("chevrons");
    match chevrons.exists().then(|| number(&mut Command::new(chevrons))) {
        Some(Err(Stop::Skipped(why))) => println!("  <<<>>>            not timed: {why}"),
        Some(time) => println!("  <<<>>>            {:7.0} ns", time?),
        None => println!("  <<<>>>            not timed: only the bundle has that program"),
    }

    const PROCESSES: usize = 5;
    let best = |way| {
        let mut command = child::this(&["--first-result", way]);
        command.env("CUDA_CACHE_DISABLE", "1");
        (0..PROCESSES).try_fold(f64::MAX, |best, _| number(&mut command).map(|it| best.min(it)))
    };
    println!(
        "From an open context to the first result, no JIT cache, best of {PROCESSES} processes:"
    );
    for (title, way) in [("cuda-embed", "embedded"), ("cudarc from PTX", "ptx")] {
        match best(way) {
            Err(Stop::Skipped(why)) => println!("  {title:17} not timed: {why}"),
            time => println!("  {title:17} {:7.2} ms", time?),
        }
    }
    Ok(())
}

/// Prints the milliseconds that loading, one launch and reading its result take.
pub fn first_result(way: &str) -> Outcome {
    let stream = stream()?;
    let mut buffers = Buffers::new(&stream)?;
    let image = Image::parse(BASICS.bytes())?;
    let entries = image.entries().iter().filter(|entry| entry.needs_jit());
    let oldest = entries.min_by_key(|entry| entry.target()).ok_or(Stop::Error("no PTX".into()))?;
    let text = String::from_utf8_lossy(Decoder::new().decode(oldest)?).replace('\0', "");
    stream.synchronize()?;

    let started = Instant::now();
    let mut module = None;
    if way == "ptx" {
        let module = module.insert(stream.context().load_module(Ptx::from_src(text))?);
        buffers.launch_builder(&stream, &module.load_function("saxpy")?)?;
    } else {
        buffers.launch_embedded(&stream)?;
    }
    buffers.check(1)?;
    println!("{}", started.elapsed().as_secs_f64() * 1e3);
    Ok(())
}

fn nanoseconds(stream: &CudaStream, mut launch: impl FnMut() -> Outcome) -> Outcome<f64> {
    stream.synchronize()?;
    let started = Instant::now();
    (0..LAUNCHES).try_for_each(|_| launch())?;
    Ok(started.elapsed().as_nanos() as f64 / LAUNCHES as f64)
}

/// The number that a program prints.
fn number(command: &mut Command) -> Outcome<f64> {
    let output = command.output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    if let Some(why) = text.strip_prefix("skipped: ") {
        return Err(Stop::Skipped(why.trim_end().to_owned()));
    }
    let number = text.trim().parse().ok().filter(|_| output.status.success());
    number.ok_or_else(|| Stop::Error(format!("{:?}: {text}", command.get_program())))
}
