//! A kernel and the functions that it can call, lowered to operations.

use std::collections::HashMap;

use super::{Machine, Slots, Source, Step};
use crate::check::{Mask, Site};

/// Runs one instruction for the lanes of a mask.
pub(crate) type Compute = Box<dyn Fn(&mut Machine, Mask) -> Step + Send + Sync>;

pub(crate) struct Op {
    /// The predicate under which it runs, and a mask that inverts that or not.
    pub guard: Option<(Source<bool>, Mask)>,
    pub action: Action,
}

pub(crate) enum Action {
    Compute(Compute),
    Branch(usize),
    /// Each thread goes to the target that its register numbers.
    Switch(Box<(Source<u32>, Vec<usize>)>),
    Call(Box<Call>),
    Return,
    Exit,
    Barrier(Box<Barrier>),
    Meet(Box<Meet>),
    /// An `.aligned` instruction, which all 32 threads must run at once.
    Together(Compute),
}

/// Bytes among the parameters in a stack frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub offset: usize,
    pub len: usize,
}

pub(crate) enum Callee {
    /// An index into [`Program::routines`].
    Direct(usize),
    Pointer(Source<u64>),
}

pub(crate) struct Call {
    pub callee: Callee,
    pub args: Vec<Span>,
    pub results: Vec<Span>,
}

pub(crate) struct Barrier {
    pub id: Source<u32>,
    /// How many threads take part. `None` is the whole block.
    pub threads: Option<Source<u32>>,
    /// `bar.arrive` does not.
    pub waits: bool,
    /// The threads of a warp must all use this very instruction.
    pub is_aligned: bool,
    /// The predicate that `bar.red` counts.
    pub vote: Option<Source<bool>>,
}

/// A `.sync` instruction. Threads that name each other meet, even at different instructions.
pub(crate) struct Meet {
    /// Only instructions of one name meet.
    pub name: String,
    pub members: Source<u32>,
    /// Puts each thread's value where the others can read it.
    pub offer: Option<Compute>,
    /// Runs once all members have offered theirs.
    pub finish: Option<Compute>,
}

/// A lowered function.
#[derive(Default)]
pub(crate) struct Routine {
    pub name: String,
    pub entry: usize,
    pub slots: Slots,
    /// A frame holds the local variables first, and then the parameters of calls.
    pub local_bytes: usize,
    pub frame_bytes: usize,
    pub params: Vec<Span>,
    pub results: Vec<Span>,
}

/// The numbers in [`Program::shared`] of dynamic shared memory, and of the system's, which starts as zeros.
pub(crate) const DYNAMIC_WINDOW: usize = 0;
pub(crate) const SYSTEM_WINDOW: usize = 1;

pub(crate) struct SharedVariable {
    pub name: String,
    /// Where it starts in a block's shared memory.
    pub offset: usize,
    pub len: usize,
}

/// A kernel that is ready to run.
#[derive(Default)]
pub struct Program {
    pub(crate) ops: Vec<Op>,
    /// One for each operation.
    pub(crate) sites: Vec<Site>,
    /// The kernel comes first.
    pub(crate) routines: Vec<Routine>,
    /// The routine behind each function's address.
    pub(crate) addresses: HashMap<u64, usize>,
    /// Each has a window of addresses. Dynamic shared memory comes last in a block's memory.
    pub(crate) shared: Vec<SharedVariable>,
    pub(crate) static_shared_bytes: usize,
    pub(crate) params: Vec<Span>,
}

impl Program {
    /// The offset and the size of each parameter, in the bytes that [`crate::Launch`] takes.
    pub fn params(&self) -> impl Iterator<Item = (usize, usize)> {
        self.params.iter().map(|span| (span.offset, span.len))
    }

    /// Whether a thread that has run the operation `from` can go on to `to` in the same call.
    pub(crate) fn leads_to(&self, from: usize, to: usize) -> bool {
        let (mut seen, mut pending) = (vec![false; self.ops.len()], vec![from]);
        while let Some(at) = pending.pop() {
            let (op, next) = (&self.ops[at], [at + 1]);
            let (targets, goes_on): (&[usize], bool) = match &op.action {
                Action::Branch(target) => (std::slice::from_ref(target), false),
                Action::Switch(switch) => (&switch.1, false),
                Action::Return | Action::Exit => (&[], false),
                _ => (&[], true),
            };
            for &target in
                targets.iter().chain(next.iter().filter(|_| goes_on || op.guard.is_some()))
            {
                if !std::mem::replace(&mut seen[target], true) {
                    pending.push(target);
                }
            }
        }
        seen[to]
    }
}
