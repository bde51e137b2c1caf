//! The state that an instruction can reach: its warp's, its block's and its launch's.

use std::rc::Rc;
use std::sync::Arc;

use super::copies::Copies;
use super::stack::{Frame, Stacks};
use super::{Launch, Program, Registers, Settings, Span};
use crate::check::{Cause, Fault, LANES, Mask, Races};
use crate::memory::{Allocation, Memory};

/// The outcome of one operation.
pub(crate) type Step = Result<(), Box<Fault>>;

#[derive(Default)]
pub(crate) struct WarpState {
    pub registers: Registers,
    pub stacks: Stacks,
    /// Its number in the block.
    pub index: usize,
    /// Each thread's `threadIdx`, by axis.
    pub thread_ids: [[u32; LANES]; 3],
    /// The threads that have not exited.
    pub live: Mask,
    /// The call and the operation that are running.
    pub frame: Rc<Frame>,
    pub op: usize,
    /// The carry flag of `add.cc`.
    pub carry: Mask,
    /// What each thread brought to its last `.sync` instruction, and whom it named.
    pub offers: [u64; LANES],
    pub members: [Mask; LANES],
    /// At its last barrier, how many threads voted true and how many voted.
    pub votes: (u32, u32),
    pub copies: Copies,
    /// It has read something that another thread may be about to change, so it may be spinning.
    pub has_polled: bool,
    /// The kernel's operation for each thread's last store since its last barrier, or 0.
    pub last_stores: [u32; LANES],
}

#[derive(Default)]
pub(crate) struct BlockState {
    pub id: [u32; 3],
    /// Its number among the blocks that were admitted.
    pub serial: u64,
    /// Shared memory, in units that give it the alignment of the widest access.
    pub shared: Vec<u128>,
    /// `None` if races are not checked, or there is no shared memory.
    pub races: Option<Races>,
}

pub(crate) struct GridState<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
    pub settings: &'a Settings,
    pub memory: &'a Memory,
    /// The allocations that were last used, so that few accesses take the memory's lock.
    pub recent: [Option<Arc<Allocation>>; 16],
    /// Where `cooperative_groups` keeps the barrier of a cooperative launch, or 0.
    pub workspace: u64,
    /// The operations that warps have run.
    pub steps: u64,
    /// Counts the writes that changed global or shared memory.
    pub changes: u64,
    /// The memory that the resident blocks take.
    pub bytes: u64,
}

pub(crate) struct Machine<'a, 'g> {
    pub warp: &'a mut WarpState,
    pub block: &'a mut BlockState,
    pub grid: &'a mut GridState<'g>,
}

impl Machine<'_, '_> {
    /// The number in its block of the thread in `lane`.
    pub fn thread(&self, lane: usize) -> usize {
        self.warp.index * LANES + lane
    }

    /// A fault of `lane` at the running operation. The report reads "kernel `k` `title`", and
    /// "thread (0, 0, 0) `what`".
    #[cold]
    pub fn fault(
        &self,
        cause: Cause,
        lane: usize,
        title: &str,
        what: &str,
        help: &str,
    ) -> Box<Fault> {
        self.blame(Fault::new(cause, title, help), lane, what)
    }

    /// Adds what `lane` does at the running operation.
    pub fn blame(&self, fault: Box<Fault>, lane: usize, what: &str) -> Box<Fault> {
        fault.event(self.warp.op, self.thread(lane), what).called_from(self.warp.frame.calls())
    }

    /// A parameter in the running frame of `lane`.
    pub fn param(&mut self, lane: usize, span: Span) -> &mut [u8] {
        let start = self.param_offset(&self.warp.frame, span);
        &mut self.warp.stacks.of(lane)[start..][..span.len]
    }

    /// Where a parameter of `frame` is in each thread's stack.
    pub(super) fn param_offset(&self, frame: &Frame, span: Span) -> usize {
        let local_bytes = self.grid.program.routines[frame.routine].local_bytes;
        frame.offset + local_bytes.next_multiple_of(16) + span.offset
    }

    /// Orders what the lanes of `mask` have done before what any of them does next.
    pub fn synchronize(&mut self, mask: Mask) {
        let Some(races) = &mut self.block.races else { return };
        let group = [(self.warp.index, mask)];
        if mask == self.warp.live {
            races.sync_warp(self.warp.index);
        } else if mask.count_ones() > 1 {
            races.sync(&group, &group);
        }
    }

    /// A fence, or a write that releases.
    pub fn publish(&mut self, mask: Mask) {
        if let Some(races) = &mut self.block.races {
            races.publish(self.warp.index, mask);
        }
    }

    /// An atomic or volatile read.
    pub fn poll(&mut self, mask: Mask) {
        self.warp.has_polled = true;
        if let Some(races) = &mut self.block.races {
            races.acquire(self.warp.index, mask);
        }
    }
}
