//! GPUs, contexts, streams and threads.

use std::sync::{Arc, Barrier};

use cuda_embed_runtime::{ErrorKind, Launch, context, device_count};
use cudarc::driver::CudaContext;

use super::basics::{check_saxpy, ramp, saxpy, slow_copy};
use super::options::check_reverse;
use crate::case::{Case, Outcome, case, expect, expect_error, skip_unless, stream};

pub const CASES: &[Case] = &[
    case!(threads_race_to_the_first_launch_on_every_gpu),
    case!(a_launch_ignores_the_current_context),
    case!(a_buffer_of_another_gpu_is_refused),
    case!(a_context_made_again_gets_no_stale_handle, provokes_errors: true),
    case!(a_reader_waits_for_a_writer_on_another_stream),
    case!(a_buffer_of_the_users_own_context_is_ordered_too),
    case!(the_per_thread_stream_works_as_candle_uses_it),
];

fn threads_race_to_the_first_launch_on_every_gpu() -> Outcome {
    let streams = (0..4 * device_count())
        .map(|index| Ok(context(index % device_count())?.new_stream()?))
        .collect::<Outcome<Vec<_>>>()?;
    let start = &Barrier::new(streams.len());
    std::thread::scope(|scope| {
        let threads: Vec<_> = (streams.iter())
            .map(|stream| {
                scope.spawn(move || {
                    start.wait();
                    check_saxpy(stream)
                })
            })
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn a_launch_ignores_the_current_context() -> Outcome {
    let (stream, other) = (stream()?, CudaContext::new_non_primary(device_count() - 1, 0)?);
    let (x, mut y) = (stream.clone_htod(&ramp(4))?, stream.alloc_zeros::<f32>(4)?);
    other.bind_to_thread()?;
    // SAFETY: both buffers hold 4 values.
    unsafe { saxpy(&stream, Launch::for_elements(4), 4, 1.0, &x, &mut y)? };
    expect(&stream.clone_dtoh(&y)?, ramp(4))
}

fn a_buffer_of_another_gpu_is_refused() -> Outcome {
    skip_unless(device_count() > 1, "two GPUs")?;
    let (first, second) = (stream()?, context(1)?.default_stream());
    let (x, mut y) = (second.clone_htod(&ramp(4))?, first.alloc_zeros::<f32>(4)?);
    // SAFETY: both buffers hold 4 values.
    let result = unsafe { saxpy(&first, Launch::for_elements(4), 4, 1.0, &x, &mut y) };
    expect_error(result, ErrorKind::WrongDevice, "GPU 1")?;
    check_saxpy(&second)
}

/// The first launch in a new context may be refused once, if the opt-in died with the old one.
fn a_context_made_again_gets_no_stale_handle() -> Outcome {
    (0..3).try_for_each(|_| check_reverse(&CudaContext::new(0)?.default_stream(), 48 * 1024))
}

fn a_reader_waits_for_a_writer_on_another_stream() -> Outcome {
    check_two_streams(&context(0)?)
}

fn a_buffer_of_the_users_own_context_is_ordered_too() -> Outcome {
    check_two_streams(&CudaContext::new(0)?)
}

/// Passes buffers of `owner` from a slow writer to a reader on another stream.
fn check_two_streams(owner: &Arc<CudaContext>) -> Outcome {
    let home = owner.default_stream();
    let from = home.clone_htod(&ramp(32))?;
    let (mut middle, mut to) = (home.alloc_zeros::<f32>(32)?, home.alloc_zeros::<f32>(32)?);
    // A lazy load could wait for the writer, and hide a missing wait.
    crate::cuda_modules::BASICS.preload(owner)?;
    let (writer, reader) = (context(0)?.new_stream()?, context(0)?.new_stream()?);
    // SAFETY: every buffer holds 32 values.
    unsafe {
        slow_copy(&writer, Launch::new(1, 32), &from, &mut middle)?;
        saxpy(&reader, Launch::for_elements(32), 32, 1.0, &middle, &mut to)?;
    }
    owner.synchronize()?;
    expect(&home.clone_dtoh(&to)?, ramp(32))
}

fn the_per_thread_stream_works_as_candle_uses_it() -> Outcome {
    let context = CudaContext::new(0)?;
    // SAFETY: there is one stream.
    unsafe { context.disable_event_tracking() };
    check_saxpy(&context.per_thread_stream())
}
