//! Runs one warp, whose threads may be in different places.
//!
//! The threads at one operation of one call form a path. The path that is furthest behind runs
//! first, which makes paths meet again. A path that may be spinning yields at a backward branch.

use std::cmp::Reverse;
use std::rc::Rc;

use super::barrier::Barriers;
use super::machine::WarpState;
use super::stack::{Frame, MAX_DEPTH};
use super::{Action, Bits, Call, Callee, Machine, Meet, Span, Step, misuse};
use crate::check::{Fault, LANES, Mask, first_lane, lanes};

/// A path yields after this many steps, even if it has read nothing that others write.
const TIME_SLICE: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// It is ready again in the warp's next turn.
    Yielded,
    AtBarrier(usize),
    /// It waits for the members of a `.sync` instruction.
    AtMeet,
    /// It waits for the rest of the warp to reach the same `.aligned` instruction.
    Gathering,
}

#[derive(Clone)]
pub(super) struct Path {
    pub mask: Mask,
    /// The operation that it runs next, or waits at.
    pub op: usize,
    pub frame: Rc<Frame>,
    pub state: State,
}

impl Path {
    pub fn is_with(&self, other: &Self) -> bool {
        self.op == other.op && self.state == other.state && self.frame.equals(&other.frame)
    }

    fn split(&self, mask: Mask, op: usize, state: State) -> Self {
        Self { mask, op, frame: self.frame.clone(), state }
    }
}

#[derive(Default)]
pub(super) struct Warp {
    pub state: WarpState,
    pub paths: Vec<Path>,
}

/// Runs a warp until each of its paths waits, yields or has exited.
pub(super) fn take_turn(
    machine: &mut Machine,
    paths: &mut Vec<Path>,
    barriers: &mut Barriers,
) -> Step {
    for path in paths.iter_mut().filter(|path| path.state == State::Yielded) {
        path.state = State::Ready;
    }
    loop {
        settle(machine, paths)?;
        let ready = || paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
        let order = |path: &Path| (Reverse(path.frame.depth), path.op);
        let Some((first, _)) = ready().min_by_key(|(_, path)| order(path)) else { return Ok(()) };
        let path = paths.swap_remove(first);
        let ahead = paths.iter().filter(|it| it.state == State::Ready && it.op > path.op);
        let rejoin = ahead.filter(|it| it.frame.depth == path.frame.depth).map(|it| it.op).min();
        run(machine, path, rejoin.unwrap_or(usize::MAX), paths, barriers)?;
    }
}

/// Releases the threads whose partners have arrived or exited, and merges paths that have met.
fn settle(machine: &mut Machine, paths: &mut Vec<Path>) -> Step {
    if paths.iter().any(|path| path.state == State::AtMeet) {
        release_meets(machine, paths)?;
    }
    let mut index = 0;
    while index < paths.len() {
        match (0..index).find(|&earlier| paths[earlier].is_with(&paths[index])) {
            Some(earlier) => paths[earlier].mask |= paths.swap_remove(index).mask,
            None => index += 1,
        }
    }
    if let [path @ Path { state: State::Gathering, .. }] = &mut paths[..] {
        path.state = State::Ready;
    }
    Ok(())
}

pub(super) fn enter(machine: &mut Machine, path: &Path) {
    if !Rc::ptr_eq(&machine.warp.frame, &path.frame) {
        machine.warp.frame = path.frame.clone();
        machine.warp.registers.base = path.frame.base;
    }
    machine.warp.op = path.op;
}

/// Runs `path` until it splits, waits, or reaches the operation `rejoin`, where others are.
fn run(
    machine: &mut Machine,
    mut path: Path,
    rejoin: usize,
    paths: &mut Vec<Path>,
    barriers: &mut Barriers,
) -> Step {
    enter(machine, &path);
    let (ops, started) = (&machine.grid.program.ops[..], machine.grid.steps);
    while path.op < rejoin {
        let op = &ops[path.op];
        let mask = match &op.guard {
            Some((guard, inverts)) => path.mask & (machine.warp.registers.read(guard) ^ inverts),
            None => path.mask,
        };
        machine.warp.op = path.op;
        machine.grid.steps += 1;
        if let (Action::Compute(compute), 1..) = (&op.action, mask) {
            compute(machine, mask)?;
            path.op += 1;
            continue;
        }
        match &op.action {
            _ if mask == 0 => {}
            &Action::Branch(target) if mask == path.mask => {
                let state = after_jump(machine, mask, target, started)?;
                (path.op, path.state) = (target, state);
                if state == State::Ready {
                    continue;
                }
                break;
            }
            Action::Meet(meet) if mask == path.mask && mask == machine.warp.live => {
                offer(machine, meet, mask)?;
                meet.finish.iter().try_for_each(|finish| finish(machine, mask))?;
                synchronize_members(machine, mask);
            }
            Action::Together(compute) if mask == Mask::MAX => {
                machine.synchronize(mask);
                compute(machine, mask)?;
                machine.synchronize(mask);
            }
            action => {
                if mask != path.mask {
                    paths.push(path.split(path.mask & !mask, path.op + 1, State::Ready));
                }
                return divert(machine, Path { mask, ..path }, action, paths, barriers);
            }
        }
        path.op += 1;
    }
    paths.push(path);
    Ok(())
}

/// The state of a path that jumps to `target`. It has been running since the step `started`.
#[inline(always)]
fn after_jump(
    machine: &mut Machine,
    mask: Mask,
    target: usize,
    started: u64,
) -> Result<State, Box<Fault>> {
    if target > machine.warp.op {
        return Ok(State::Ready);
    }
    check_limits(machine, mask)?;
    let yields =
        std::mem::take(&mut machine.warp.has_polled) || machine.grid.steps - started > TIME_SLICE;
    Ok(if yields { State::Yielded } else { State::Ready })
}

#[inline(always)]
pub(super) fn check_limits(machine: &Machine, mask: Mask) -> Step {
    let (grid, copies) = (&machine.grid, machine.warp.copies.bytes() as u64);
    if grid.steps > grid.settings.max_steps {
        return Err(misuse::too_many_steps(machine, first_lane(mask)));
    }
    if grid.bytes + copies > grid.settings.max_memory {
        return Err(misuse::too_much_memory(machine, first_lane(mask)));
    }
    Ok(())
}

/// Runs an operation that moves or stops all of `path`.
#[inline(never)]
fn divert(
    machine: &mut Machine,
    path: Path,
    action: &Action,
    paths: &mut Vec<Path>,
    barriers: &mut Barriers,
) -> Step {
    let now = machine.grid.steps;
    match action {
        Action::Compute(_) => {}
        &Action::Branch(target) => {
            paths.push(Path {
                op: target,
                state: after_jump(machine, path.mask, target, now)?,
                ..path
            });
        }
        Action::Switch(switch) => {
            for (index, mask) in
                groups(path.mask, *machine.warp.registers.read(&switch.0), u32::lane)
            {
                let target = switch.1.get(index as usize);
                let target = *target.ok_or_else(|| misuse::bad_jump(machine, first_lane(mask)))?;
                paths.push(path.split(mask, target, after_jump(machine, mask, target, now)?));
            }
        }
        Action::Call(call) => match &call.callee {
            Callee::Direct(routine) => {
                paths.push(enter_call(machine, &path, path.mask, call, *routine)?)
            }
            Callee::Pointer(pointer) => {
                for (address, mask) in
                    groups(path.mask, *machine.warp.registers.read(pointer), u64::lane)
                {
                    let routine = machine.grid.program.addresses.get(&address);
                    let routine =
                        *routine.ok_or_else(|| misuse::bad_jump(machine, first_lane(mask)))?;
                    paths.push(enter_call(machine, &path, mask, call, routine)?);
                }
            }
        },
        Action::Return if path.frame.depth > 0 => paths.extend(leave_call(machine, &path)),
        Action::Return | Action::Exit => {
            check_limits(machine, path.mask)?;
            machine.finish_copies(path.mask, None)?;
            machine.warp.live &= !path.mask;
        }
        Action::Barrier(barrier) => paths.push(barriers.arrive(machine, barrier, path)?),
        Action::Meet(meet) => {
            offer(machine, meet, path.mask)?;
            paths.push(Path { state: State::AtMeet, ..path });
        }
        Action::Together(_) if machine.warp.live != Mask::MAX => {
            return Err(misuse::partial_warp(machine, first_lane(path.mask)));
        }
        Action::Together(_) => paths.push(Path { state: State::Gathering, ..path }),
    }
    Ok(())
}

/// The lanes of `mask`, grouped by their value in `row`.
fn groups<R, T: PartialEq>(
    mut mask: Mask,
    row: R,
    lane: fn(&R, usize) -> T,
) -> impl Iterator<Item = (T, Mask)> {
    std::iter::from_fn(move || {
        let value = lane(&row, lanes(mask).next()?);
        let group = mask & bool::collect(|each| lane(&row, each) == value);
        mask &= !group;
        Some((value, group))
    })
}

fn enter_call(
    machine: &mut Machine,
    path: &Path,
    mask: Mask,
    call: &Call,
    routine: usize,
) -> Result<Path, Box<Fault>> {
    let (program, lane) = (machine.grid.program, first_lane(mask));
    let (frame, callee) =
        (path.frame.called(program, path.op, routine), &program.routines[routine]);
    let agree = |a: &[Span], b: &[Span]| a.iter().map(|it| it.len).eq(b.iter().map(|it| it.len));
    if !agree(&call.args, &callee.params) || !agree(&call.results, &callee.results) {
        return Err(misuse::wrong_signature(machine, lane, &callee.name));
    }
    if frame.depth > MAX_DEPTH {
        return Err(misuse::too_deep(machine, lane));
    }
    make_room(machine, &frame);
    check_limits(machine, mask)?;
    pass(machine, mask, (&path.frame, &call.args), (&frame, &callee.params));
    Ok(Path { mask, op: callee.entry, frame: Rc::new(frame), state: State::Ready })
}

fn leave_call(machine: &mut Machine, path: &Path) -> Option<Path> {
    let (program, (op, caller)) = (machine.grid.program, path.frame.caller.as_ref()?);
    if let Action::Call(call) = &program.ops[*op].action {
        let results = &program.routines[path.frame.routine].results;
        pass(machine, path.mask, (&path.frame, results), (caller, &call.results));
    }
    Some(Path { mask: path.mask, op: op + 1, frame: caller.clone(), state: State::Ready })
}

/// Grows the registers and the stacks to hold `frame`.
pub(super) fn make_room(machine: &mut Machine, frame: &Frame) {
    let size = |warp: &WarpState| (warp.registers.bytes() + warp.stacks.stride * LANES) as u64;
    let ((slots, stack), before) = (frame.end(machine.grid.program), size(machine.warp));
    machine.warp.registers.grow_to(slots);
    machine.warp.stacks.grow_to(stack);
    machine.grid.bytes += size(machine.warp) - before;
}

/// Copies parameters from one frame to another.
fn pass(machine: &mut Machine, mask: Mask, from: (&Frame, &[Span]), to: (&Frame, &[Span])) {
    for (&source, &target) in from.1.iter().zip(to.1) {
        let (start, target) =
            (machine.param_offset(from.0, source), machine.param_offset(to.0, target));
        for lane in lanes(mask) {
            machine.warp.stacks.of(lane).copy_within(start..start + source.len, target);
        }
    }
}

fn offer(machine: &mut Machine, meet: &Meet, mask: Mask) -> Step {
    let (named, old) = (machine.warp.registers.read(&meet.members).0, machine.warp.members);
    let strangers = mask & bool::collect(|lane| named[lane] >> lane & 1 == 0);
    if strangers != 0 {
        let lane = first_lane(strangers);
        return Err(misuse::not_a_member(machine, lane, &meet.name, named[lane]));
    }
    let members = |lane: usize| if mask >> lane & 1 == 1 { named[lane] } else { old[lane] };
    machine.warp.members = u32::collect(members).0;
    meet.offer.iter().try_for_each(|offer| offer(machine, mask))
}

fn synchronize_members(machine: &mut Machine, mask: Mask) {
    if machine.block.races.is_some() {
        for (members, _) in groups(mask, machine.warp.members, |row, lane| row[lane]) {
            machine.synchronize(members & mask);
        }
    }
}

fn release_meets(machine: &mut Machine, paths: &mut Vec<Path>) -> Step {
    let ops = &machine.grid.program.ops;
    let meet_of = |path: &Path| match &ops[path.op].action {
        Action::Meet(meet) if path.state == State::AtMeet => Some(&**meet),
        _ => None,
    };
    for index in 0..paths.len() {
        let Some(Meet { name, .. }) = meet_of(&paths[index]) else { continue };
        let is_partner = |path: &Path| meet_of(path).is_some_and(|meet| meet.name == *name);
        let waiting =
            paths.iter().filter(|path| is_partner(path)).fold(0, |all, path| all | path.mask);
        let released = complete_groups(waiting, machine.warp);
        for partner in 0..paths.len() {
            let mask = paths[partner].mask & released;
            if let Some(meet) = meet_of(&paths[partner]).filter(|_| mask != 0) {
                enter(machine, &paths[partner]);
                meet.finish.iter().try_for_each(|finish| finish(machine, mask))?;
                paths[partner].mask &= !mask;
                paths.push(paths[partner].split(mask, paths[partner].op + 1, State::Ready));
            }
        }
        synchronize_members(machine, released);
    }
    paths.retain(|path| path.mask != 0);
    Ok(())
}

/// The largest part of `waiting` whose lanes name no live lane outside of it.
fn complete_groups(mut waiting: Mask, warp: &WarpState) -> Mask {
    loop {
        let complete =
            waiting & bool::collect(|lane| warp.members[lane] & warp.live & !waiting == 0);
        if std::mem::replace(&mut waiting, complete) == complete {
            return complete;
        }
    }
}
