//! Records launches into a CUDA graph.

use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags as Flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use cudarc::driver::{CudaGraph, CudaStream};

use crate::error::{Error, ErrorKind};

/// Lets a graph that allocates be launched more than once.
const FLAGS: Flags = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

/// Records what `record` queues on `stream` into a graph, and runs none of it.
///
/// It is cudarc's `begin_capture` and `end_capture`, which work with launchers too, with errors
/// that name the cure. The capture is ended even if `record` fails or panics.
///
/// Before it, call `disable_event_tracking` on the context and [`preload`](crate::Module::preload)
/// on the modules.
///
/// ```no_run
/// # use cuda_embed_runtime::{Launch, Module, args, capture};
/// # let module = Module::from_file("math.fatbin")?;
/// let context = cuda_embed_runtime::context(0)?;
/// unsafe { context.disable_event_tracking() };
/// module.preload(&context)?;
/// let (stream, step) = (context.new_stream()?, module.kernel("step")?);
/// let graph = unsafe { capture(&stream, || step.launch(&stream, Launch::new(1, 32), args![1u32]))? };
/// graph.launch()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `stream` is the default stream, which cannot be captured, or if `record` fails.
///
/// # Safety
/// Launching the graph is safe in cudarc, so the caller must not do that after dropping a buffer
/// or a module that it uses, or while another stream or the host uses such a buffer.
pub unsafe fn capture(
    stream: &Arc<CudaStream>,
    record: impl FnOnce() -> Result<(), Error>,
) -> Result<CudaGraph, Error> {
    const LEGACY_STREAM: usize = 1;
    if stream.cu_stream().addr() <= LEGACY_STREAM {
        let message = "the default stream cannot be captured into a graph. Use a stream from \
                       `new_stream` or `per_thread_stream`.";
        return Err(Error::new(ErrorKind::Capture, message));
    }
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let guard = EndCaptureOnDrop(stream);
    record()?;
    // A stored error would make `end_capture` return with the capture still open.
    stream.context().bind_to_thread()?;
    std::mem::forget(guard);
    let graph = stream.end_capture(FLAGS)?;
    graph.ok_or_else(|| Error::new(ErrorKind::Capture, "the capture ended without a graph."))
}

/// Ends a capture that failed, so that the stream can be used again.
struct EndCaptureOnDrop<'a>(&'a Arc<CudaStream>);

impl Drop for EndCaptureOnDrop<'_> {
    fn drop(&mut self) {
        let _ = self.0.context().check_err();
        let _ = self.0.end_capture(FLAGS);
    }
}
