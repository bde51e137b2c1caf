//! The sixteen barriers of a block.

use std::collections::HashSet;

use super::warp::{Path, State, Warp};
use super::{Barrier, Bits, Machine, Program, Step, misuse};
use crate::check::{Fault, LANES, Mask, Races, first_lane, lanes};

const BARRIERS: usize = 16;

/// The threads that have reached a barrier which is not complete yet.
#[derive(Default)]
struct Arrivals {
    /// A mask for each warp.
    masks: [Mask; LANES],
    /// The first path to arrive, and its thread's number.
    first: Option<(Path, usize)>,
    /// `None` is the whole block.
    expected: Option<u32>,
    true_votes: u32,
}

#[derive(Default)]
pub(super) struct Barriers {
    all: [Arrivals; BARRIERS],
    /// A bit for each barrier that some thread has reached.
    in_use: Mask,
    /// The pairs of a barrier and a store that are known to be harmless; see [`Self::check_exited`].
    harmless: HashSet<(usize, usize)>,
}

impl Barriers {
    /// Returns the path as it goes on or waits.
    pub fn arrive(
        &mut self,
        machine: &mut Machine,
        barrier: &Barrier,
        path: Path,
    ) -> Result<Path, Box<Fault>> {
        let (registers, lane) = (&machine.warp.registers, first_lane(path.mask));
        let id = registers.lane(&barrier.id, lane) as usize;
        let expected = barrier.threads.as_ref().map(|threads| registers.lane(threads, lane));
        let Some(arrivals) =
            self.all.get_mut(id).filter(|_| expected.is_none_or(|it| it % 32 == 0))
        else {
            return Err(misuse::bad_barrier(machine, lane));
        };
        let (first, thread) =
            arrivals.first.get_or_insert_with(|| (path.clone(), machine.thread(lane)));
        let is_syncthreads = id == 0 && expected.is_none() && arrivals.expected.is_none();
        let must_agree =
            barrier.is_aligned && (is_syncthreads || *thread / LANES == machine.warp.index);
        if must_agree && !is_same_line(machine.grid.program, first, &path) {
            return Err(misuse::different_barriers(machine, lane, first.op, *thread));
        }
        let votes = barrier.vote.as_ref().map_or(0, |vote| registers.read(vote) & path.mask);
        arrivals.true_votes += votes.count_ones();
        arrivals.expected = expected.filter(|count| *count != 0);
        arrivals.masks[machine.warp.index] |= path.mask;
        self.in_use |= 1 << id;
        let stores = &mut machine.warp.last_stores;
        *stores = u32::collect(|lane| if path.mask >> lane & 1 == 1 { 0 } else { stores[lane] }).0;
        Ok(match barrier.waits {
            true => Path { state: State::AtBarrier(id), ..path },
            // The turn ends, so that the barrier can complete before this warp arrives again.
            false => Path { op: path.op + 1, state: State::Yielded, ..path },
        })
    }

    /// Completes each barrier that all its threads have reached. An exited thread counts as there.
    pub fn release(
        &mut self,
        program: &Program,
        warps: &mut [Warp],
        races: &mut Option<Races>,
    ) -> Step {
        for id in lanes(self.in_use) {
            let Arrivals { masks, expected, .. } = &self.all[id];
            let is_there = |(warp, mask): (&Warp, &Mask)| warp.state.live & !mask == 0;
            // The last warp is the likeliest to be missing.
            let is_whole_block = warps.iter().zip(masks).rev().all(is_there);
            let arrived =
                || warps.iter().zip(masks).filter(|&it| *it.1 != 0 && is_there(it)).count();
            if !is_whole_block && expected.is_none_or(|count| arrived() * LANES < count as usize) {
                continue;
            }
            let arrivals = std::mem::take(&mut self.all[id]);
            self.in_use &= !(1 << id);
            if let (Some(first), None) = (&arrivals.first, arrivals.expected) {
                self.check_exited(program, warps, first)?;
            }
            let voters = arrivals.masks.iter().map(|mask| mask.count_ones()).sum();
            let (mut woken, mut is_all_woken) = ([(0, 0); LANES], true);
            for warp in warps.iter_mut() {
                let mut mask = 0;
                for path in warp.paths.iter_mut().filter(|path| path.state == State::AtBarrier(id))
                {
                    (path.op, path.state) = (path.op + 1, State::Ready);
                    warp.state.votes = (arrivals.true_votes, voters);
                    mask |= path.mask;
                }
                is_all_woken &= mask == warp.state.live;
                woken[warp.state.index] = (warp.state.index, mask);
            }
            match races {
                Some(races) if is_all_woken => races.sync_block(),
                Some(races) => {
                    let arrived =
                        arrivals.masks.into_iter().enumerate().filter(|(_, mask)| *mask != 0);
                    races.sync(&Vec::from_iter(arrived), &woken);
                }
                None => {}
            }
        }
        Ok(())
    }

    /// A thread may return before a barrier. It may not go round the barrier and on with the work
    /// behind it, which shows in a store that only comes after the barrier. Outside of loops, a store
    /// of joined values may be the one before a `return`, folded into the kernel's last.
    fn check_exited(
        &mut self,
        program: &Program,
        warps: &[Warp],
        (waiting, thread): &(Path, usize),
    ) -> Step {
        let barrier = waiting.frame.in_kernel(waiting.op);
        for Warp { state, .. } in warps {
            for lane in lanes(!state.live).filter(|lane| state.last_stores[*lane] != 0) {
                let store = state.last_stores[lane] as usize;
                if self.harmless.insert((barrier, store))
                    && program.leads_to(barrier, store)
                    && !program.leads_to(store, barrier)
                    && store != barrier
                    && (!program.sites[store].uses_joined_values
                        || program.leads_to(barrier, barrier))
                {
                    return Err(misuse::skipped_barrier(
                        (waiting.op, *thread),
                        (store, state.index * LANES + lane),
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The compiler may copy one `__syncthreads()`, so two instructions count as one if their lines do.
fn is_same_line(program: &Program, a: &Path, b: &Path) -> bool {
    let (first, second) = (&program.sites[a.op], &program.sites[b.op]);
    a.op == b.op || first.is_merged || second.is_merged || first.place == second.place
}
