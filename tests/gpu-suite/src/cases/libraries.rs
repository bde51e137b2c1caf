//! Host libraries: `<<<>>>` through the static CUDA runtime, on cudarc's buffers and streams.

use std::ffi::c_int;
use std::sync::Arc;

use cuda_embed_runtime::{ExternType, capture, cuda_extern};
use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut};

use crate::case::{Case, Outcome, Stop, case, driver_version, expect, skip_unless, stream};

pub const CASES: &[Case] = &[
    case!(a_library_launches_a_template_with_a_struct),
    case!(a_library_sets_its_constant),
    case!(a_sharded_library_launches_kernels_of_different_fatbins),
    case!(a_device_linked_library_calls_across_files),
    case!(the_driver_links_a_librarys_ptx, environment: Some(("CUDA_FORCE_PTX_JIT", "1"))),
    case!(a_library_uses_the_per_thread_stream),
    case!(a_host_function_runs_in_the_context_that_its_thread_bound),
    case!(a_library_returns_a_launch_error_and_goes_on, provokes_errors: true),
];

/// `cudaErrorInsufficientDriver` and `cudaErrorCallRequiresNewerDriver`.
const DRIVER_TOO_OLD: [c_int; 2] = [35, 36];

#[derive(Clone, Copy, ExternType)]
#[repr(C)]
struct Line {
    slope: i16,
    offset: f64,
}

#[cuda_extern]
unsafe extern "C" {
    fn start_runtime() -> c_int;
    fn draw_line(y: *mut f64, n: u32, line: Line, stream: CUstream) -> c_int;
    fn add_constant(y: *mut i32, n: u32, value: i32, stream: CUstream) -> c_int;
    fn across_shards(values: *mut u32, n: u32, by: u32, stream: CUstream) -> c_int;
    fn increment_on_default_stream(values: *mut u32, n: u32) -> c_int;
    fn mix_values(values: *mut u32, n: u32, stream: CUstream) -> c_int;
}

fn succeeded(status: c_int) -> Outcome {
    if status == 0 { Ok(()) } else { Err(Stop::Error(format!("CUDA runtime error {status}"))) }
}

fn stream_with_runtime() -> Outcome<Arc<CudaStream>> {
    let stream = stream()?;
    // SAFETY: the function takes nothing.
    let status = unsafe { start_runtime() };
    skip_unless(!DRIVER_TOO_OLD.contains(&status), "a driver that the CUDA runtime accepts")?;
    succeeded(status).map(|()| stream)
}

/// Gives a host function the buffer's address and length, and the stream.
fn call<T>(
    stream: &CudaStream,
    buffer: &mut CudaSlice<T>,
    function: impl FnOnce(*mut T, u32, CUstream) -> c_int,
) -> Outcome {
    let n = buffer.len() as u32;
    let (address, _in_use) = buffer.device_ptr_mut(stream);
    succeeded(function(address as *mut T, n, stream.cu_stream()))
}

fn a_library_launches_a_template_with_a_struct() -> Outcome {
    let stream = stream_with_runtime()?.context().new_stream()?;
    let (mut y, line) = (stream.alloc_zeros::<f64>(32)?, Line { slope: -3, offset: 0.5 });
    // SAFETY: the kernel touches `n` values.
    call(&stream, &mut y, |y, n, stream| unsafe { draw_line(y, n, line, stream) })?;
    expect(&stream.clone_dtoh(&y)?, (0..32).map(|i| -3.0 * f64::from(i) + 0.5))
}

fn a_library_sets_its_constant() -> Outcome {
    let stream = stream_with_runtime()?;
    let mut y = stream.clone_htod(&[1, 2, 3])?;
    // SAFETY: the kernel touches `n` values.
    call(&stream, &mut y, |y, n, stream| unsafe { add_constant(y, n, 40, stream) })?;
    expect(&stream.clone_dtoh(&y)?, [41, 42, 43])
}

fn a_sharded_library_launches_kernels_of_different_fatbins() -> Outcome {
    let stream = stream_with_runtime()?;
    let mut values = stream.clone_htod(&[1u32, 2, 3])?;
    // SAFETY: the kernels touch `n` values.
    call(&stream, &mut values, |values, n, stream| unsafe { across_shards(values, n, 7, stream) })?;
    expect(&stream.clone_dtoh(&values)?, [50, 65, 80])
}

fn a_device_linked_library_calls_across_files() -> Outcome {
    let stream = stream_with_runtime()?;
    let mut values = stream.clone_htod(&Vec::from_iter(0..32u32))?;
    // SAFETY: the kernel touches `n` values.
    call(&stream, &mut values, |values, n, stream| unsafe { mix_values(values, n, stream) })?;
    let mix = |value: u32| value.wrapping_mul(2654435761) ^ 0x5bd1e995;
    expect(&stream.clone_dtoh(&values)?, (0..32).map(mix))
}

fn the_driver_links_a_librarys_ptx() -> Outcome {
    a_device_linked_library_calls_across_files()
}

fn a_library_returns_a_launch_error_and_goes_on() -> Outcome {
    let stream = stream_with_runtime()?;
    let mut more_than_a_block = stream.alloc_zeros::<u32>(2000)?;
    // SAFETY: the kernel would touch `n` values.
    let mix = |values, n, stream| unsafe { mix_values(values, n, stream) };
    expect(&[call(&stream, &mut more_than_a_block, mix).is_err()], [true])?;
    a_device_linked_library_calls_across_files()
}

/// Only a launch on the thread's own stream goes into its capture. It is also the kernel's first.
fn a_library_uses_the_per_thread_stream() -> Outcome {
    let context = stream_with_runtime()?.context().clone();
    skip_unless(driver_version()? >= 12030, "a driver that loads in a capture")?;
    // SAFETY: there is one stream.
    unsafe { context.disable_event_tracking() };
    let stream = context.per_thread_stream();
    let (mut values, mut called) = (stream.clone_htod(&[10u32, 20])?, Ok(()));
    // SAFETY: the kernel touches `n` values, and the buffer outlives the graph.
    let graph = unsafe {
        capture(&stream, || {
            called =
                call(&stream, &mut values, |values, n, _| increment_on_default_stream(values, n));
            Ok(())
        })
    };
    let graph = called.and_then(|()| Ok(graph?))?;
    (0..3).try_for_each(|_| graph.launch())?;
    expect(&stream.clone_dtoh(&values)?, [13, 23])
}

/// Without `bind_to_thread`, the new thread would launch in the primary context, which has no such stream.
fn a_host_function_runs_in_the_context_that_its_thread_bound() -> Outcome {
    stream_with_runtime()?;
    let stream =
        CudaContext::new_non_primary(cuda_embed_runtime::device_count() - 1, 0)?.new_stream()?;
    let (mut y, line) = (stream.alloc_zeros::<f64>(4)?, Line { slope: 2, offset: 1.0 });
    let on_new_thread = || {
        stream.context().bind_to_thread()?;
        // SAFETY: the kernel touches `n` values.
        call(&stream, &mut y, |y, n, stream| unsafe { draw_line(y, n, line, stream) })
    };
    std::thread::scope(|scope| scope.spawn(on_new_thread).join().unwrap())?;
    expect(&stream.clone_dtoh(&y)?, [1.0, 3.0, 5.0, 7.0])
}
