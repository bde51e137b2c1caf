//! The words for a misused barrier or call, a deadlock, and a launch past a limit.

use super::stack::MAX_DEPTH;
use super::warp::{Path, State, Warp};
use super::{Action, Machine, Program};
use crate::check::{Cause, Fault, LANES, Mask, first_lane, readable_name};

const NOT_ALL_REACH: &str = "has a barrier that not all threads reach";
const MOVE_THE_BARRIER: &str =
    "move the barrier out of the branch or loop, so that every thread of the block runs it";
/// A deadlock's report names at most this many places.
const MAX_PLACES: usize = 4;

/// Both are an operation with its thread.
pub(super) fn skipped_barrier(waiting: (usize, usize), skipping: (usize, usize)) -> Box<Fault> {
    Fault::new(Cause::Failed, NOT_ALL_REACH, MOVE_THE_BARRIER)
        .event(waiting.0, waiting.1, "waits at the barrier")
        .event(skipping.0, skipping.1, "skips it, goes on here, and exits")
}

pub(super) fn different_barriers(
    machine: &Machine,
    lane: usize,
    op: usize,
    thread: usize,
) -> Box<Fault> {
    let fault = Fault::new(Cause::Failed, NOT_ALL_REACH, MOVE_THE_BARRIER);
    machine.blame(fault.event(op, thread, "waits at one barrier"), lane, "waits at another")
}

pub(super) fn bad_barrier(machine: &Machine, lane: usize) -> Box<Fault> {
    let help = "number barriers from 0 to 15, and count their threads in multiples of 32";
    machine.fault(Cause::Failed, lane, "uses a barrier that cannot exist", "arrives here", help)
}

pub(super) fn not_a_member(machine: &Machine, lane: usize, name: &str, mask: Mask) -> Box<Fault> {
    let what = format!("is lane {lane}, and runs `{name}` with the mask {mask:#010x}");
    let help =
        "name every thread that makes the call in the mask, or let only those in it make the call";
    machine.fault(Cause::Failed, lane, "leaves a thread out of its own mask", &what, help)
}

pub(super) fn partial_warp(machine: &Machine, lane: usize) -> Box<Fault> {
    let what =
        format!("is one of only {} threads left in its warp", machine.warp.live.count_ones());
    let help = "launch a multiple of 32 threads, and let none return before this line";
    machine.fault(
        Cause::Failed,
        lane,
        "runs a matrix instruction without a whole warp",
        &what,
        help,
    )
}

pub(super) fn bad_jump(machine: &Machine, lane: usize) -> Box<Fault> {
    let help = "take the function's address in device code of this module, and make objects with virtual functions there";
    machine.fault(
        Cause::IllegalAddress,
        lane,
        "jumps to an address that holds no code",
        "makes the call",
        help,
    )
}

pub(super) fn wrong_signature(machine: &Machine, lane: usize, callee: &str) -> Box<Fault> {
    let title = format!("calls `{}` with other parameters than it has", readable_name(callee));
    machine.fault(
        Cause::Failed,
        lane,
        &title,
        "makes the call",
        "make the declaration or the pointer's type agree with the definition",
    )
}

pub(super) fn too_deep(machine: &Machine, lane: usize) -> Box<Fault> {
    let title = format!("nests more than {MAX_DEPTH} calls, which is the simulator's limit");
    let help = "end the recursion sooner; a GPU's stack of 1 KiB overflows long before this";
    machine.fault(Cause::OutOfResources, lane, &title, "was here", help)
}

#[cold]
pub(super) fn too_many_steps(machine: &Machine, lane: usize) -> Box<Fault> {
    let title = format!("did not end within {} steps", machine.grid.settings.max_steps);
    let help = "look for an endless loop, test with less data, or raise `--max-steps`";
    machine.fault(Cause::Timeout, lane, &title, "was here", help)
}

#[cold]
pub(super) fn too_much_memory(machine: &Machine, lane: usize) -> Box<Fault> {
    let title =
        format!("needs more than {} bytes for its threads", machine.grid.settings.max_memory);
    let help = "launch fewer threads, use less local memory, or raise `--max-memory`";
    machine.fault(Cause::OutOfResources, lane, &title, "was here", help)
}

/// No thread of the block can go on.
pub(super) fn deadlock(program: &Program, warps: &[Warp]) -> Box<Fault> {
    let mut places: Vec<(&Path, usize)> = Vec::new();
    for (warp, path) in
        warps.iter().flat_map(|warp| warp.paths.iter().map(move |path| (warp, path)))
    {
        if places.len() < MAX_PLACES && places.iter().all(|(known, _)| known.op != path.op) {
            places.push((path, warp.state.index * LANES + first_lane(path.mask)));
        }
    }
    let has = |state: State| places.iter().any(|(path, _)| path.state == state);
    let (title, help) = if has(State::Yielded) {
        (
            "deadlocks",
            "check that some running thread sets the flag or releases the lock; a launch cannot wait for the host or for a later launch",
        )
    } else if has(State::AtMeet) || has(State::Gathering) {
        (
            "deadlocks at a warp-wide call that not all threads reach",
            "let every thread in the mask make the call, or take those that do not out of the mask",
        )
    } else {
        ("deadlocks at a barrier that not all threads reach", MOVE_THE_BARRIER)
    };
    places.into_iter().fold(Fault::new(Cause::Failed, title, help), |fault, (path, thread)| {
        let what = match (path.state, &program.ops[path.op].action) {
            (State::AtBarrier(0), _) => "waits at the barrier".to_owned(),
            (State::AtBarrier(id), _) => format!("waits at barrier {id}"),
            (State::AtMeet, Action::Meet(meet)) => {
                let mask = warps[thread / LANES].state.members[thread % LANES];
                format!("waits at `{}` for the threads of the mask {mask:#010x}", meet.name)
            }
            (State::Gathering, _) => "waits for the rest of its warp".to_owned(),
            _ => "spins, and nothing changes any more".to_owned(),
        };
        fault.event(path.op, thread, what).called_from(path.frame.calls())
    })
}
