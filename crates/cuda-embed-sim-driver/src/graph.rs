//! Graphs that are made by capture. A graph runs its work in the order in which it was captured.

use std::sync::Arc;
use std::thread::ThreadId;

use crate::code::*;
use crate::state::{Handle, State, dispatch};
use crate::stream::LEGACY;
use crate::work::Work;

pub(crate) struct Capture {
    /// The stream that began it, and the thread that did.
    origin: Handle,
    thread: ThreadId,
    pub is_spoiled: bool,
    pub work: Vec<Work>,
}

impl State {
    /// Makes a capture fail at its end, and gives `code`.
    pub(crate) fn spoil(&mut self, capture: Handle, code: u32) -> u32 {
        self.captures.entry(capture).and_modify(|capture| capture.is_spoiled = true);
        code
    }

    /// Fails, and spoils them, if this thread has captures in progress.
    pub(crate) fn forbid_in_capture(&mut self) -> Result<(), u32> {
        let own = self.captures.values_mut().filter(|it| it.thread == std::thread::current().id());
        require(
            own.map(|capture| capture.is_spoiled = true).count() == 0,
            STREAM_CAPTURE_UNSUPPORTED,
        )
    }

    /// A stream that waits for a captured event becomes part of that capture.
    pub(crate) fn join_capture(&mut self, stream: Handle, capture: Handle) -> Result<(), u32> {
        require(self.captures.contains_key(&capture), CAPTURED_EVENT)?;
        if self.stream_key(stream)? == self.stream_key(LEGACY)? {
            return Err(self.spoil(capture, STREAM_CAPTURE_IMPLICIT));
        }
        give_capture(self, stream, capture)
    }

    fn graph(&mut self, handle: Handle) -> Result<Arc<[Work]>, u32> {
        self.graphs.get(&handle).cloned().ok_or_else(|| {
            self.doubt("the graph is destroyed");
            INVALID_VALUE
        })
    }

    fn add_graph(&mut self, work: Arc<[Work]>) -> Handle {
        let handle = self.new_handle();
        self.graphs.insert(handle, work);
        handle
    }

    fn destroy_graph(&mut self, handle: Handle) -> Result<(), u32> {
        self.graph(handle).map(|_| _ = self.graphs.remove(&handle))
    }
}

fn give_capture(state: &mut State, stream: Handle, capture: Handle) -> Result<(), u32> {
    state.stream(stream).map(|stream| stream.capture = Some(capture))
}

exports! { via dispatch;
    [ptsz]
    fn cuStreamIsCapturing(stream: Handle, status: *mut u32) |state| {
        let capture = state.stream(stream)?.capture;
        give(status, capture.map_or(0, |id| 1 + u32::from(state.captures[&id].is_spoiled)))
    }

    [ptsz]
    fn cuStreamBeginCapture_v2(stream: Handle, _mode: u32) |state| {
        let (legacy, origin) = (state.stream_key(LEGACY)?, state.stream_key(stream)?);
        require(origin != legacy, STREAM_CAPTURE_UNSUPPORTED)?;
        require(state.stream(stream)?.capture.is_none(), ILLEGAL_STATE)?;
        let (id, thread) = (state.new_handle(), std::thread::current().id());
        state.captures.insert(id, Capture { origin, thread, is_spoiled: false, work: Vec::new() });
        give_capture(state, stream, id)
    }

    [ptsz]
    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) |state| {
        let id = state.stream(stream)?.capture.ok_or(ILLEGAL_STATE)?;
        require(state.captures[&id].origin == state.stream_key(stream)?, STREAM_CAPTURE_UNMATCHED)?;
        state.streams.values_mut().for_each(|stream| _ = stream.capture.take_if(|it| *it == id));
        give(graph, 0)?;
        let capture = state.captures.remove(&id).filter(|it| !it.is_spoiled).ok_or(STREAM_CAPTURE_INVALIDATED)?;
        give(graph, state.add_graph(capture.work.into()))
    }

    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _flags: u64) |state| {
        let work = state.graph(graph)?;
        give(executable, state.add_graph(work))
    }

    [ptsz]
    fn cuGraphUpload(executable: Handle, stream: Handle) |state| {
        state.graph(executable).and(state.capture_of(stream)).map(drop)
    }

    [ptsz]
    fn cuGraphLaunch(executable: Handle, stream: Handle) |state| {
        let work = state.graph(executable)?;
        state.queue(stream, Work::Graph(work)).map(drop)
    }

    fn cuGraphDestroy(graph: Handle) |state| {
        state.destroy_graph(graph)
    }

    fn cuGraphExecDestroy(executable: Handle) |state| {
        state.destroy_graph(executable)
    }
}
