//! One resident block. Its memory is used again for a later block.

use std::array::from_fn;
use std::rc::Rc;

use super::barrier::Barriers;
use super::machine::{BlockState, GridState, WarpState};
use super::stack::{Frame, Stacks};
use super::warp::{self, Path, State, Warp};
use super::{Machine, Registers, SYSTEM_WINDOW, Step, misuse};
use crate::check::{Fault, LANES, Mask, Races, coordinates};
use crate::memory::UNSET_BYTE;

/// Why a block's turn ended.
#[derive(PartialEq)]
pub(super) enum Turn {
    Finished,
    Yielded,
}

pub(super) struct Block {
    pub state: BlockState,
    warps: Vec<Warp>,
    barriers: Barriers,
    /// The order in which the warps take their turns.
    order: Vec<usize>,
    kernel_frame: Rc<Frame>,
}

/// All that a block's threads hold, to tell whether they are going round in a circle.
pub(super) struct Snapshot(Vec<(Registers, Stacks, Vec<Path>)>);

fn new_warp(index: usize, block: [u32; 3]) -> Warp {
    let ids: [_; LANES] = from_fn(|lane| coordinates((index * LANES + lane) as u64, block));
    let thread_ids = from_fn(|axis| ids.map(|id| id[axis]));
    Warp { state: WarpState { index, thread_ids, ..WarpState::default() }, paths: Vec::new() }
}

impl Block {
    pub fn new(grid: &mut GridState) -> Self {
        let warps = grid.launch.threads().div_ceil(LANES);
        let bytes = grid.program.static_shared_bytes + grid.launch.shared_bytes as usize;
        let races = (grid.settings.checks_races && bytes > 0).then(|| Races::new(bytes, warps));
        grid.bytes += (bytes + races.as_ref().map_or(0, Races::bytes_used)) as u64;
        Self {
            state: BlockState {
                shared: vec![0; bytes.div_ceil(16)],
                races,
                ..BlockState::default()
            },
            warps: Vec::from_iter((0..warps).map(|index| new_warp(index, grid.launch.block))),
            barriers: Barriers::default(),
            order: Vec::from_iter(0..warps),
            kernel_frame: Rc::default(),
        }
    }

    /// Puts every thread at the kernel's start.
    pub fn start(&mut self, grid: &mut GridState, id: [u32; 3], serial: u64) -> Step {
        (self.state.id, self.state.serial) = (id, serial);
        self.state.shared.fill(u128::from_ne_bytes([UNSET_BYTE; 16]));
        let system = &grid.program.shared[SYSTEM_WINDOW];
        self.state.shared[system.offset / 16..][..system.len / 16].fill(0);
        self.state.races.iter_mut().for_each(Races::sync_block);
        for (index, Warp { state, paths }) in self.warps.iter_mut().enumerate() {
            let mask = Mask::MAX >> LANES.saturating_sub(grid.launch.threads() - index * LANES);
            (state.live, state.last_stores) = (mask, [0; LANES]);
            let path = Path { mask, op: 0, frame: self.kernel_frame.clone(), state: State::Ready };
            let mut machine = Machine { warp: state, block: &mut self.state, grid };
            warp::enter(&mut machine, &path);
            if machine.warp.registers.bytes() == 0 {
                warp::make_room(&mut machine, &path.frame);
                warp::check_limits(&machine, mask)?;
            }
            paths.push(path);
        }
        Ok(())
    }

    /// Runs the warps until all have exited, or all that can run may be spinning.
    pub fn take_turn(
        &mut self,
        grid: &mut GridState,
        random: Option<&mut fastrand::Rng>,
    ) -> Result<Turn, Box<Fault>> {
        if let Some(random) = random {
            random.shuffle(&mut self.order);
        }
        loop {
            for &index in &self.order {
                let Warp { state, paths } = &mut self.warps[index];
                if paths.iter().any(|path| matches!(path.state, State::Ready | State::Yielded)) {
                    let mut machine = Machine { warp: state, block: &mut self.state, grid };
                    warp::take_turn(&mut machine, paths, &mut self.barriers)?;
                    self.barriers.release(grid.program, &mut self.warps, &mut self.state.races)?;
                }
            }
            let paths = || self.warps.iter().flat_map(|warp| &warp.paths);
            if paths().any(|path| path.state == State::Yielded) {
                return Ok(Turn::Yielded);
            }
            if paths().all(|path| path.state != State::Ready) {
                return if paths().next().is_none() {
                    Ok(Turn::Finished)
                } else {
                    Err(self.deadlock(grid))
                };
            }
        }
    }

    pub fn deadlock(&self, grid: &GridState) -> Box<Fault> {
        misuse::deadlock(grid.program, &self.warps)
    }

    pub fn snapshot(&self) -> Snapshot {
        let of = |Warp { state, paths }: &Warp| {
            (state.registers.clone(), state.stacks.clone(), paths.clone())
        };
        Snapshot(self.warps.iter().map(of).collect())
    }

    pub fn is_as_in(&self, snapshot: &Snapshot) -> bool {
        self.warps.iter().zip(&snapshot.0).all(|(warp, (registers, stacks, paths))| {
            let has =
                |old: &Path| warp.paths.iter().any(|new| new.mask == old.mask && new.is_with(old));
            warp.state.registers.equals(registers)
                && warp.state.stacks == *stacks
                && paths.iter().all(has)
        })
    }
}
