//! Streams, events and graph capture.

use crate::code::*;
use crate::state::{Handle, State};

const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
const DISABLE_TIMING: u32 = 2;

#[derive(Default)]
pub struct Stream {
    capture: Option<Capture>,
}

#[derive(Clone, Copy)]
struct Capture {
    id: Handle,
    is_spoiled: bool,
}

pub struct Event {
    pub context: Handle,
    last_record: Record,
    has_timing: bool,
    /// The time of its last record.
    microseconds: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Record {
    Never,
    Real,
    Captured(Handle),
}

impl State {
    /// The stream of this handle, which must be in the current context: some calls take a stream
    /// of another, but nothing here relies on that.
    fn stream(&mut self, handle: Handle) -> Result<&mut Stream, u32> {
        self.call.stream = Some(handle);
        let key = (self.current()?, handle.max(LEGACY));
        if handle > PER_THREAD && !self.streams.contains_key(&key) {
            return Err(self.violation("the stream is destroyed, or not of the current context"));
        }
        Ok(self.streams.entry(key).or_default())
    }

    /// Queues work on a stream, and says whether a capture takes it.
    pub fn queue(&mut self, handle: Handle) -> Result<bool, u32> {
        let capture = self.stream(handle)?.capture;
        if handle <= LEGACY
            && let Some(blocking) = self.streams.get_mut(&(self.current()?, PER_THREAD))
            && let Some(capture) = &mut blocking.capture
        {
            capture.is_spoiled = true;
            return Err(STREAM_CAPTURE_IMPLICIT);
        }
        require(!capture.is_some_and(|it| it.is_spoiled), STREAM_CAPTURE_INVALIDATED)?;
        Ok(capture.is_some())
    }

    /// Fails, and spoils them, if the current context has captures in progress.
    pub fn forbid_in_capture(&mut self) -> Result<(), u32> {
        let context = self.current()?;
        let streams = self.streams.iter_mut().filter(|(key, _)| key.0 == context);
        let captures = streams.filter_map(|(_, stream)| stream.capture.as_mut());
        let spoiled = captures.map(|capture| capture.is_spoiled = true).count();
        require(spoiled == 0, STREAM_CAPTURE_UNSUPPORTED)
    }

    fn event(&mut self, handle: Handle) -> Result<&mut Event, u32> {
        self.call.event = Some(handle);
        if !self.events.contains_key(&handle) {
            return Err(self.violation("the event is destroyed"));
        }
        Ok(self.events.get_mut(&handle).unwrap())
    }

    fn destroy_graph(&mut self, graph: Handle) -> Result<(), u32> {
        let index = self.graphs.iter().position(|&it| it == graph);
        let index = index.ok_or_else(|| self.violation("the graph is destroyed"))?;
        self.graphs.remove(index);
        Ok(())
    }
}

exports! {
    fn cuStreamCreate(stream: *mut Handle, _flags: u32) |state| {
        let key = (state.current()?, state.new_handle());
        state.streams.insert(key, Stream::default());
        stream.write(key.1);
        Ok(())
    }

    fn cuStreamDestroy_v2(stream: Handle) |state| {
        state.stream(stream)?;
        state.streams.remove(&(state.current()?, stream));
        Ok(())
    }

    fn cuStreamSynchronize(stream: Handle) |state| {
        if state.queue(stream)? { state.forbid_in_capture() } else { Ok(()) }
    }

    fn cuStreamAttachMemAsync(stream: Handle, _address: u64, _bytes: usize, _flags: u32) |state| {
        state.queue(stream).map(drop)
    }

    #[idle({})]
    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) |state| {
        state.queue(stream)?;
        let record = state.event(event)?.last_record;
        match (&mut state.stream(stream)?.capture, record) {
            (_, Record::Never) | (None, Record::Real) => Ok(()),
            (Some(capture), Record::Captured(id)) if capture.id == id => Ok(()),
            (Some(capture), _) => {
                capture.is_spoiled = true;
                Err(STREAM_CAPTURE_ISOLATION)
            }
            (None, Record::Captured(_)) => Err(CAPTURED_EVENT),
        }
    }

    fn cuEventCreate(event: *mut Handle, flags: u32) |state| {
        let (context, handle) = (state.current()?, state.new_handle());
        let has_timing = flags & DISABLE_TIMING == 0;
        let new = Event { context, last_record: Record::Never, has_timing, microseconds: 0 };
        state.events.insert(handle, new);
        event.write(handle);
        Ok(())
    }

    fn cuEventDestroy_v2(event: Handle) |state| {
        state.event(event)?;
        state.events.remove(&event);
        Ok(())
    }

    #[idle({})]
    fn cuEventRecord(event: Handle, stream: Handle) |state| {
        state.queue(stream)?;
        let (context, capture) = (state.current()?, state.stream(stream)?.capture);
        let now = state.microseconds;
        let event = state.event(event)?;
        require(event.context == context, INVALID_HANDLE)?;
        event.microseconds = now;
        event.last_record = capture.map_or(Record::Real, |capture| Record::Captured(capture.id));
        Ok(())
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) |state| {
        let mut time = |event| {
            let event = state.event(event)?;
            require(event.has_timing && event.last_record == Record::Real, INVALID_HANDLE)?;
            Ok::<_, u32>(event.microseconds as f64)
        };
        milliseconds.write(((time(end)? - time(start)?) / 1000.0) as f32);
        Ok(())
    }

    fn cuEventSynchronize(event: Handle) |state| {
        require(!matches!(state.event(event)?.last_record, Record::Captured(_)), CAPTURED_EVENT)
    }

    #[idle(status.write(0))]
    fn cuStreamIsCapturing(stream: Handle, status: *mut u32) |state| {
        status.write(state.stream(stream)?.capture.map_or(0, |it| 1 + u32::from(it.is_spoiled)));
        Ok(())
    }

    fn cuStreamBeginCapture_v2(stream: Handle, _mode: u32) |state| {
        require(stream > LEGACY, STREAM_CAPTURE_UNSUPPORTED)?;
        let id = state.new_handle();
        let capture = &mut state.stream(stream)?.capture;
        require(capture.is_none(), ILLEGAL_STATE)?;
        *capture = Some(Capture { id, is_spoiled: false });
        Ok(())
    }

    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) |state| {
        let capture = state.stream(stream)?.capture.take().ok_or(ILLEGAL_STATE)?;
        require(!capture.is_spoiled, STREAM_CAPTURE_INVALIDATED)?;
        state.graphs.push(capture.id);
        graph.write(capture.id);
        Ok(())
    }

    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _flags: u64) |state| {
        require(state.graphs.contains(&graph), INVALID_VALUE)?;
        let handle = state.new_handle();
        state.graphs.push(handle);
        executable.write(handle);
        Ok(())
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) |state| {
        require(state.graphs.contains(&executable), INVALID_VALUE)?;
        state.queue(stream).map(drop)
    }

    fn cuGraphDestroy(graph: Handle) |state| {
        state.destroy_graph(graph)
    }

    fn cuGraphExecDestroy(executable: Handle) |state| {
        state.destroy_graph(executable)
    }
}
