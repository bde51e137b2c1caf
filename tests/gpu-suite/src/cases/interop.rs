//! Fitting into existing code: lists, raw handles, textures, and timing.

#[path = "../../../../examples/candle-op/src/argument_lists.rs"]
mod argument_lists;

use std::time::{Duration, Instant};
use std::{mem, ptr};

use cuda_embed_runtime::testing::is_simulated;
use cuda_embed_runtime::{DeviceAddr, Launch, SurfaceObject, TextureObject, Timer, cuda_kernel};
use cudarc::driver::{result, sys};

use super::basics::{ramp, saxpy, slow_copy};
use crate::case::{Case, Outcome, case, expect, skip_unless, stream};
use crate::cuda_modules::{BASICS, CANDLE};

pub const CASES: &[Case] = &[
    case!(candles_argument_lists_run),
    case!(the_raw_handles_launch),
    case!(a_texture_reads_what_a_surface_wrote),
    case!(the_timer_agrees_with_the_hosts_clock),
    // Times mean nothing under compute-sanitizer.
    case!(the_timer_leaves_out_the_hosts_time, provokes_errors: true),
];

#[cuda_kernel]
unsafe fn paint(to: SurfaceObject);
#[cuda_kernel]
unsafe fn look(from: TextureObject, out: &mut [f32]);

fn candles_argument_lists_run() -> Outcome {
    expect(&argument_lists::run(&CANDLE, &stream()?)?, [28.0])
}

fn the_raw_handles_launch() -> Outcome {
    let (stream, kernel) = (stream()?, BASICS.kernel("saxpy")?);
    let (x, y) = (stream.clone_htod(&ramp(8))?, stream.alloc_zeros::<f32>(8)?);
    let (mut n, mut a) = (8u32, 1f32);
    let (mut from, mut to) = (DeviceAddr::of(&x, &stream), DeviceAddr::of(&y, &stream));
    let mut args =
        [(&raw mut n).cast(), (&raw mut a).cast(), (&raw mut from).cast(), (&raw mut to).cast()];
    let context = stream.context();
    for handle in [kernel.cu_function(context)?, kernel.cu_kernel(context)?.cast()] {
        // SAFETY: these are saxpy's parameters, and both buffers hold 8 values.
        unsafe {
            result::launch_kernel(handle, (1, 1, 1), (8, 1, 1), 0, stream.cu_stream(), &mut args)?;
        }
    }
    expect(&stream.clone_dtoh(&y)?, ramp(8).iter().map(|value| 2.0 * value))
}

fn a_texture_reads_what_a_surface_wrote() -> Outcome {
    let stream = stream()?;
    let mut out = stream.alloc_zeros::<f32>(8 * 4)?;
    let shape = sys::CUDA_ARRAY3D_DESCRIPTOR {
        Width: 8,
        Height: 4,
        Depth: 0,
        Format: sys::CUarray_format::CU_AD_FORMAT_FLOAT,
        NumChannels: 1,
        Flags: sys::CUDA_ARRAY3D_SURFACE_LDST,
    };
    let (mut array, mut surface, mut texture) = (ptr::null_mut(), 0, 0);
    // SAFETY: zeros describe an array and point sampling. There is one thread for each pixel, and
    // the objects last until the process ends.
    unsafe {
        sys::cuArray3DCreate_v2(&mut array, &shape).result()?;
        let mut resource = mem::zeroed::<sys::CUDA_RESOURCE_DESC>();
        resource.res.array.hArray = array;
        let mut sampler = mem::zeroed::<sys::CUDA_TEXTURE_DESC>();
        sampler.addressMode = [sys::CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3];
        sys::cuSurfObjectCreate(&mut surface, &resource).result()?;
        sys::cuTexObjectCreate(&mut texture, &resource, &sampler, ptr::null()).result()?;
        paint(&stream, Launch::new(1, (8, 4)), SurfaceObject::new(surface))?;
        look(&stream, Launch::new(1, (8, 4)), TextureObject::new(texture), &mut out)?;
    }
    expect(&stream.clone_dtoh(&out)?, ramp(8 * 4))
}

fn the_timer_agrees_with_the_hosts_clock() -> Outcome {
    let stream = stream()?;
    skip_unless(!is_simulated(stream.context()), "a real GPU's clock")?;
    let (from, mut to) = (stream.clone_htod(&ramp(32))?, stream.alloc_zeros::<f32>(32)?);
    let started = Instant::now();
    // SAFETY: one value for each thread.
    let work = || unsafe { slow_copy(&stream, Launch::new(1, 32), &from, &mut to) };
    let timing = Timer::new().warm_up(1).samples(3).run(&stream, work)?;
    // The kernel sleeps for about 50 ms, and the host waited for four of them.
    let possible = Duration::from_millis(1)..started.elapsed() / 2;
    expect(&stream.clone_dtoh(&to)?, ramp(32))?;
    expect(&[Some(timing.median()).filter(|time| !possible.contains(time))], [None])
}

fn the_timer_leaves_out_the_hosts_time() -> Outcome {
    const HOST: Duration = Duration::from_millis(5);
    let stream = stream()?;
    skip_unless(!is_simulated(stream.context()), "a real GPU's clock")?;
    let (x, mut y) = (stream.clone_htod(&ramp(32))?, stream.alloc_zeros::<f32>(32)?);
    let work = || {
        std::thread::sleep(HOST);
        // SAFETY: both buffers hold 32 values.
        unsafe { saxpy(&stream, Launch::for_elements(32), 32, 1.0, &x, &mut y) }
    };
    let timing = Timer::new().warm_up(1).samples(9).run(&stream, work)?;
    expect(&stream.clone_dtoh(&y)?, ramp(32).iter().map(|value| 10.0 * value))?;
    expect(&[Some(timing).filter(|it| it.includes_host_time() || it.median() > HOST / 5)], [None])
}
