//! What went wrong in a kernel, before it is put into words with the kernel's names and lines.

use std::sync::Arc;

use crate::ptx::Place;

/// The kind of a fault, which decides the driver's error code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An access out of bounds, after a free, or through a pointer to nothing.
    IllegalAddress,
    /// An access that is not aligned to its size.
    Misaligned,
    /// A failed `assert`.
    Assert,
    /// A race, a misused barrier, a deadlock or a trap.
    Failed,
    /// The limit of steps.
    Timeout,
    /// The limit of memory or of nested calls.
    OutOfResources,
    /// Something that the simulator does not run.
    Unsupported,
}

/// Where an operation came from.
#[derive(Clone)]
pub(crate) struct Site {
    pub place: Arc<Place>,
    /// The compiler made the instruction from several lines.
    pub is_merged: bool,
    /// It works on values from two paths, so it may stand for an instruction of each.
    pub uses_joined_values: bool,
}

/// What one thread did at one operation.
pub(super) struct Event {
    pub op: usize,
    pub thread: usize,
    pub what: String,
}

pub(crate) struct Fault {
    pub(super) cause: Cause,
    /// The words after the kernel's name.
    pub(super) title: String,
    pub(super) events: Vec<Event>,
    /// The calls that led to the last event, innermost first.
    pub(super) calls: Vec<usize>,
    pub(super) notes: Vec<String>,
    pub(super) help: String,
}

impl Fault {
    pub fn new(cause: Cause, title: impl Into<String>, help: impl Into<String>) -> Box<Self> {
        let (events, calls, notes) = (Vec::new(), Vec::new(), Vec::new());
        Box::new(Self { cause, title: title.into(), events, calls, notes, help: help.into() })
    }

    /// Adds what `thread` of the block did at the operation `op`.
    pub fn event(
        mut self: Box<Self>,
        op: usize,
        thread: usize,
        what: impl Into<String>,
    ) -> Box<Self> {
        self.events.push(Event { op, thread, what: what.into() });
        self
    }

    pub fn called_from(mut self: Box<Self>, calls: impl Iterator<Item = usize>) -> Box<Self> {
        self.calls = calls.collect();
        self
    }

    pub fn note(mut self: Box<Self>, note: impl Into<String>) -> Box<Self> {
        self.notes.push(note.into());
        self
    }
}
