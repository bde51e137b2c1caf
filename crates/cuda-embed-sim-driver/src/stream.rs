//! Streams and events. Work is done when the call that queued it returns, so no wait ever blocks.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use crate::code::*;
use crate::state::{Handle, State, dispatch};
use crate::work::{Queued, Work};

pub(crate) const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

#[derive(Default)]
pub(crate) struct Stream {
    pub context: Handle,
    /// It is a context's legacy stream, or with `thread` that thread's own.
    pub is_default: bool,
    /// The green context that `cuGreenCtxStreamCreate` made it for.
    pub green: Option<Handle>,
    thread: Option<ThreadId>,
    flags: u32,
    priority: i32,
    /// The capture that takes its work.
    pub capture: Option<Handle>,
    /// Held while its work runs, so that two threads of the host take turns.
    turn: Arc<Mutex<()>>,
}

pub(crate) struct Event {
    pub context: Handle,
    last_record: EventRecord,
    has_timing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum EventRecord {
    Never,
    /// At this time, in microseconds.
    Real(u64),
    Captured(Handle),
}

thread_local! {
    /// The stream that the handle 0 stands for.
    static DEFAULT: Cell<Handle> = const { Cell::new(LEGACY) };
}

/// Runs a call in which the handle 0 is the thread's own default stream.
pub fn with_stream_per_thread(call: impl FnOnce() -> u32) -> u32 {
    let old = DEFAULT.replace(PER_THREAD);
    let code = call();
    DEFAULT.set(old);
    code
}

impl State {
    /// The key of a stream in [`State::streams`].
    pub(crate) fn stream_key(&mut self, handle: Handle) -> Result<Handle, u32> {
        let (context, named) = (self.current()?, if handle == 0 { DEFAULT.get() } else { handle });
        self.record.stream = Some(handle);
        if named > PER_THREAD {
            let owner = self.streams.get(&named).map(|stream| stream.context);
            if owner != Some(context) {
                let code = self.doubt("the stream is destroyed, or not of the current context");
                owner.ok_or(code)?;
            }
            return Ok(named);
        }
        let thread = (named == PER_THREAD).then(|| std::thread::current().id());
        let is_it = |stream: &Stream| {
            stream.is_default && stream.context == context && stream.thread == thread
        };
        Ok(self
            .streams
            .iter()
            .find(|(_, stream)| is_it(stream))
            .map(|(key, _)| *key)
            .unwrap_or_else(|| {
                let key = self.new_handle();
                self.streams
                    .insert(key, Stream { context, is_default: true, thread, ..Stream::default() });
                key
            }))
    }

    pub(crate) fn stream(&mut self, handle: Handle) -> Result<&mut Stream, u32> {
        let key = self.stream_key(handle)?;
        self.streams.get_mut(&key).ok_or(INVALID_HANDLE)
    }

    /// Checks that a stream can take work, and gives the capture that would get it.
    pub(crate) fn capture_of(&mut self, handle: Handle) -> Result<Option<Handle>, u32> {
        let Stream { context, is_default, thread, capture, .. } = *self.stream(handle)?;
        if is_default && thread.is_none() {
            let is_blocking =
                |stream: &&Stream| stream.context == context && stream.flags & NON_BLOCKING == 0;
            if let Some(other) =
                self.streams.values().filter(is_blocking).find_map(|stream| stream.capture)
            {
                return Err(self.spoil(other, STREAM_CAPTURE_IMPLICIT));
            }
        }
        let is_spoiled = capture.is_some_and(|id| self.captures[&id].is_spoiled);
        require(!is_spoiled, STREAM_CAPTURE_INVALIDATED).map(|()| capture)
    }

    /// Has `work` run once the call's body has ended, or adds it to a capture. Says which.
    pub(crate) fn queue(&mut self, handle: Handle, work: Work) -> Result<bool, u32> {
        let capture = self.capture_of(handle)?;
        self.check_fault()?;
        match capture.and_then(|id| self.captures.get_mut(&id)) {
            Some(capture) => capture.work.push(work),
            None => {
                self.queued = Some(Queued {
                    work,
                    turn: self.stream(handle)?.turn.clone(),
                    context: self.context()?.id,
                })
            }
        }
        Ok(capture.is_some())
    }

    /// Waits for a stream, which a capture does not allow.
    fn synchronize(&mut self, handle: Handle) -> Result<(), u32> {
        match self.capture_of(handle)? {
            Some(capture) => Err(self.spoil(capture, STREAM_CAPTURE_UNSUPPORTED)),
            None => self.check_fault(),
        }
    }

    pub(crate) fn create_stream(&mut self, flags: u32, priority: i32) -> Result<Handle, u32> {
        let (context, handle) = (self.current()?, self.new_handle());
        self.streams.insert(
            handle,
            Stream { context, flags, priority: priority.clamp(-5, 0), ..Stream::default() },
        );
        Ok(handle)
    }

    fn event(&mut self, handle: Handle) -> Result<&mut Event, u32> {
        self.record.event = Some(handle);
        if !self.events.contains_key(&handle) {
            return Err(self.doubt("the event is destroyed"));
        }
        self.events.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    fn record_event(&mut self, event: Handle, stream: Handle) -> Result<(), u32> {
        let (capture, context, now) =
            (self.capture_of(stream)?, self.stream(stream)?.context, self.microseconds);
        let event = self.event(event)?;
        require(event.context == context, INVALID_HANDLE)?;
        event.last_record = capture.map_or(EventRecord::Real(now), EventRecord::Captured);
        Ok(())
    }

    fn wait_for_event(&mut self, event: Handle) -> Result<(), u32> {
        require(!matches!(self.event(event)?.last_record, EventRecord::Captured(_)), CAPTURED_EVENT)
    }

    fn milliseconds_between(&mut self, start: Handle, end: Handle) -> Result<f32, u32> {
        let mut time = |event: Handle| match *self.event(event)? {
            Event { has_timing: true, last_record: EventRecord::Real(time), .. } => Ok(time as f64),
            _ => Err(INVALID_HANDLE),
        };
        Ok(((time(end)? - time(start)?) / 1000.0) as f32)
    }
}

exports! { via dispatch;
    fn cuStreamCreate(stream: *mut Handle, flags: u32) |state| {
        give(stream, state.create_stream(flags, 0)?)
    }

    fn cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32) |state| {
        give(stream, state.create_stream(flags, priority)?)
    }

    fn cuStreamDestroy_v2(stream: Handle) |state| {
        require(stream > PER_THREAD, INVALID_HANDLE)?;
        state.stream_key(stream).map(|key| _ = state.streams.remove(&key))
    }

    [ptsz]
    fn cuStreamGetFlags(stream: Handle, flags: *mut u32) |state| {
        give(flags, state.stream(stream)?.flags)
    }

    [ptsz]
    fn cuStreamGetPriority(stream: Handle, priority: *mut i32) |state| {
        give(priority, state.stream(stream)?.priority)
    }

    [ptsz]
    fn cuStreamGetCtx(stream: Handle, context: *mut Handle) |state| {
        give(context, state.stream(stream)?.context)
    }

    [ptsz]
    fn cuStreamSynchronize(stream: Handle) |state| {
        state.synchronize(stream)
    }

    [ptsz]
    fn cuStreamQuery(stream: Handle) |state| {
        state.synchronize(stream)
    }

    [ptsz]
    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) |state| {
        match (state.capture_of(stream)?, state.event(event)?.last_record) {
            (_, EventRecord::Never) | (None, EventRecord::Real(_)) => Ok(()),
            (Some(own), EventRecord::Captured(id)) if own == id => Ok(()),
            (Some(own), _) => Err(state.spoil(own, STREAM_CAPTURE_ISOLATION)),
            (None, EventRecord::Captured(id)) => state.join_capture(stream, id),
        }
    }

    [ptsz]
    fn cuLaunchHostFunc(stream: Handle, function: Option<unsafe extern "C" fn(*mut c_void)>, data: usize) |state| {
        state.queue(stream, Work::HostCall(function.ok_or(INVALID_VALUE)?, data)).map(drop)
    }

    fn cuEventCreate(event: *mut Handle, flags: u32) |state| {
        let (context, handle) = (state.current()?, state.new_handle());
        let has_timing = flags & DISABLE_TIMING == 0;
        state.events.insert(handle, Event { context, last_record: EventRecord::Never, has_timing });
        give(event, handle)
    }

    fn cuEventDestroy_v2(event: Handle) |state| {
        state.event(event)?;
        state.events.remove(&event);
        Ok(())
    }

    [ptsz]
    fn cuEventRecord(event: Handle, stream: Handle) |state| {
        state.record_event(event, stream)
    }

    [ptsz]
    fn cuEventRecordWithFlags(event: Handle, stream: Handle, _flags: u32) |state| {
        state.record_event(event, stream)
    }

    fn cuEventSynchronize(event: Handle) |state| {
        state.wait_for_event(event)
    }

    fn cuEventQuery(event: Handle) |state| {
        state.wait_for_event(event)
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) |state| {
        give(milliseconds, state.milliseconds_between(start, end)?)
    }

    fn cuEventElapsedTime_v2(milliseconds: *mut f32, start: Handle, end: Handle) |state| {
        give(milliseconds, state.milliseconds_between(start, end)?)
    }
}
