//! Orders a launch against other streams' use of its buffers, by cudarc's own events.

use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, CudaStream, DriverError};

use super::arg::{Arg, Kind};
use crate::buffer::{Source, Tracking};
use crate::driver::{Driver, code};
use crate::error::{Error, ErrorKind};

/// Checks each buffer, makes `stream` wait for its earlier users, and fills in its address.
/// The stream's context is current.
#[inline]
pub(super) fn acquire(driver: &Driver, stream: &CudaStream, args: &mut [Arg]) -> Result<(), Error> {
    let context: &CudaContext = stream.context();
    let has_tracking = context.is_managing_stream_synchronization();
    let mut strictest = None;
    for (index, arg) in args.iter_mut().enumerate() {
        if let Kind::Buffer { buffer, is_tracked, .. } = &mut arg.0
            && let Some(source) = &buffer.source
        {
            *is_tracked = match ptr::eq(&**source.owner(), context) {
                true => has_tracking || source.tracking == Tracking::Always,
                false => check_other_context(index, source, context)?,
            };
            if *is_tracked {
                strictest = strictest.max(Some(source.tracking));
            }
        }
    }
    if let Some(tracking) = strictest
        && driver.is_capturing(stream)?
    {
        return Err(not_in_capture(tracking));
    }

    for (index, arg) in args.iter_mut().enumerate() {
        if let Kind::Buffer { buffer, is_tracked, record } = &mut arg.0
            && let Some(source) = &buffer.source
        {
            if has_tracking && !ptr::eq(&**source.owner(), context) {
                start_tracking(source)?;
            }
            // SAFETY: the argument still borrows its buffer, which holds the event.
            let event = unsafe {
                let (address, event) = (source.acquire)(source.buffer, stream);
                buffer.address = address;
                event.as_ref()
            };
            if let Some(event) = event.filter(|_| *is_tracked) {
                // `UnifiedSlice::attach` can move a buffer away from its event's context.
                if event.context().cu_ctx() != context.cu_ctx() {
                    return Err(other_context(index));
                }
                *record = event.cu_event();
            }
        }
    }
    if strictest.is_some() {
        context.check_err().map_err(failed_wait)?;
    }
    Ok(())
}

/// Records the events that later users of the buffers wait on.
#[inline]
pub(super) fn release(driver: &Driver, stream: &CudaStream, args: &[Arg]) -> Result<(), Error> {
    for arg in args {
        if let Kind::Buffer { record, .. } = arg.0
            && !record.is_null()
            // SAFETY: the event belongs to a borrowed buffer, and to the stream's context.
            && let Err(failure) = unsafe { driver.cuEventRecord(record, stream.cu_stream()) }
        {
            // The kernel is queued and nothing will wait for it, so wait here.
            // SAFETY: `stream` keeps its handle alive.
            let _ = unsafe { driver.cuStreamSynchronize(stream.cu_stream()) };
            return Err(failure.into());
        }
    }
    Ok(())
}

/// Checks a buffer of another `CudaContext` value than the launch's, and says if it is tracked.
#[inline(never)]
fn check_other_context(index: usize, source: &Source, launch: &CudaContext) -> Result<bool, Error> {
    let own = source.owner();
    if own.cu_device() != launch.cu_device() {
        let (own, launch) = (own.ordinal(), launch.ordinal());
        let message = format!(
            "argument {} is a buffer of GPU {own}, but the stream is on GPU {launch}. Copy it to \
             GPU {launch}, or pass its `DeviceAddr` if that GPU can reach it.",
            index + 1
        );
        return Err(Error::new(ErrorKind::WrongDevice, message));
    }
    let is_tracked = source.tracking == Tracking::Always
        || launch.is_managing_stream_synchronization()
        || own.is_managing_stream_synchronization();
    if is_tracked && own.cu_ctx() != launch.cu_ctx() {
        return Err(other_context(index));
    }
    Ok(is_tracked)
}

/// Switches on the event tracking of a buffer's own `CudaContext`, by giving it a second stream.
///
/// cudarc's builder waits for a buffer whenever the launch's `CudaContext` has several streams, but
/// its public calls do so only when the buffer's has. The two differ where a program has opened one
/// GPU twice. The stream is kept, since another thread's launch may rely on it.
#[inline(never)]
fn start_tracking(source: &Source) -> Result<(), Error> {
    static SECOND_STREAMS: Mutex<Vec<Arc<CudaStream>>> = Mutex::new(Vec::new());
    let own = source.owner();
    if source.tracking == Tracking::BetweenStreams
        && own.is_event_tracking()
        && !own.is_in_multi_stream_mode()
    {
        let mut streams = SECOND_STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
        streams.retain(|stream| Arc::strong_count(stream.context()) > 1);
        // Creating the stream is the last step, because it also makes the launch's context current again.
        streams.push(own.new_stream()?);
    }
    Ok(())
}

/// An event can be recorded only in the context that made it.
#[cold]
fn other_context(index: usize) -> Error {
    let message = format!(
        "argument {} is a buffer of another context than the stream, so its use cannot be \
         tracked. Allocate it in the stream's context, or pass its `DeviceAddr`.",
        index + 1
    );
    Error::new(ErrorKind::WrongDevice, message)
}

#[cold]
fn not_in_capture(tracking: Tracking) -> Error {
    let message = match tracking {
        Tracking::BetweenStreams => {
            "the stream is being captured into a graph, which cannot hold the events of cudarc's \
             event tracking. Call `disable_event_tracking` on the context before the capture."
        }
        Tracking::Always => {
            "the stream is being captured into a graph, which cannot hold the event that cudarc \
             keeps for unified or mapped memory. Pass that buffer's `DeviceAddr`."
        }
    };
    Error::new(ErrorKind::Capture, message)
}

#[cold]
fn failed_wait(error: DriverError) -> Error {
    if error.0 as u32 != code::NOT_PERMITTED {
        return error.into();
    }
    let message = "a unified buffer is attached to the host or to another stream. Attach it to \
                   this stream, or globally, with `UnifiedSlice::attach`.";
    Error::new(ErrorKind::WrongDevice, message).with_code(code::NOT_PERMITTED)
}
