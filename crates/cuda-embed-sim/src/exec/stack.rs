//! Calls, and each thread's local memory.

use std::iter::successors;
use std::rc::Rc;

use super::{Program, Slots};
use crate::check::LANES;
use crate::memory::UNSET_BYTE;

/// Calls may nest this deep.
pub(super) const MAX_DEPTH: usize = 1000;

/// One call. Threads that came through the same calls have equal frames.
#[derive(Default)]
pub(crate) struct Frame {
    pub routine: usize,
    pub depth: usize,
    /// Its first slots.
    pub base: Slots,
    /// Where it starts in each thread's stack.
    pub offset: usize,
    /// The operation that made it, and that operation's frame.
    pub caller: Option<(usize, Rc<Frame>)>,
}

impl Frame {
    /// The frame of a call of `routine` by the operation `call`.
    pub fn called(self: &Rc<Self>, program: &Program, call: usize, routine: usize) -> Self {
        let (base, offset) = self.end(program);
        Self { routine, depth: self.depth + 1, base, offset, caller: Some((call, self.clone())) }
    }

    /// The first slots and the first byte of stack that it does not use.
    pub fn end(&self, program: &Program) -> (Slots, usize) {
        let routine = &program.routines[self.routine];
        let slots = [0, 1, 2].map(|class| self.base[class] + routine.slots[class]);
        (slots, self.offset + routine.frame_bytes)
    }

    /// This frame, and those that it was called from.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |frame| frame.caller.as_ref().map(|(_, caller)| &**caller))
    }

    /// The operations that made this frame and its callers.
    pub fn calls(&self) -> impl Iterator<Item = usize> {
        self.chain().filter_map(|frame| Some(frame.caller.as_ref()?.0))
    }

    /// The kernel's own operation that led to the operation `op` of this frame.
    pub fn in_kernel(&self, op: usize) -> usize {
        self.calls().last().unwrap_or(op)
    }

    pub fn equals(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.routine == other.routine && self.calls().eq(other.calls())
    }
}

/// The stacks of a warp's threads, one after the other.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Stacks {
    bytes: Vec<u8>,
    /// The size of each.
    pub stride: usize,
}

impl Stacks {
    pub fn grow_to(&mut self, len: usize) {
        if len <= self.stride {
            return;
        }
        let stride = len.max(2 * self.stride);
        let mut bytes = vec![UNSET_BYTE; stride * LANES];
        for lane in 0..LANES {
            bytes[lane * stride..][..self.stride].copy_from_slice(self.of(lane));
        }
        *self = Self { bytes, stride };
    }

    pub fn of(&mut self, lane: usize) -> &mut [u8] {
        &mut self.bytes[lane * self.stride..][..self.stride]
    }

    /// The byte `offset` of the first thread's stack.
    pub fn pointer(&mut self, offset: usize) -> *mut u8 {
        self.bytes.as_mut_ptr().wrapping_add(offset)
    }
}
