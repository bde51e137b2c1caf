//! Runs a launch's blocks one after the other, and admits more while those that are resident spin.

use super::Program;
use super::block::{Block, Snapshot, Turn};
use super::machine::GridState;
use crate::check::{Cause, Fault, Finding, Scene, coordinates};
use crate::memory::{Memory, MemoryKind};
use crate::number::with_default_rounding;

/// A seed shuffles the blocks within runs of at most this many. A GPU, too, starts them roughly in
/// order, and CUB's scans rely on that.
const SHUFFLED_BLOCKS: u64 = 64;
/// Another block is admitted after this many rounds, even if memory keeps changing.
const PATIENT_ROUNDS: u64 = 1024;
/// After this many rounds with no change to memory, the blocks are watched for a circle.
const IDLE_ROUNDS: u64 = 64;

/// What a user chooses for a whole run.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Shuffles the order of blocks and warps, unless it is 0.
    pub seed: u64,
    /// Whether to look for races on shared memory.
    pub checks_races: bool,
    /// The most instructions that the warps of one launch may run.
    pub max_steps: u64,
    /// The most bytes for the registers, stacks and shared memory of one launch.
    pub max_memory: u64,
}

/// One launch, which the driver has checked against the GPU's limits.
pub struct Launch<'a> {
    /// Blocks.
    pub grid: [u32; 3],
    /// Threads, at most 1024 in all.
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The arguments, laid out as [`Program::params`] says.
    pub params: &'a [u8],
    /// Whether the blocks may wait for each other with `grid.sync()`.
    pub is_cooperative: bool,
    /// How many blocks the GPU holds at once.
    pub resident_blocks: u64,
    /// How many multiprocessors the GPU has.
    pub multiprocessors: u32,
}

impl Launch<'_> {
    pub(crate) fn threads(&self) -> usize {
        self.block.iter().map(|size| *size as usize).product()
    }
}

/// The blocks that have not started yet.
struct Queue {
    next: u64,
    count: u64,
    run_len: u64,
    /// The rest of the current run, last first.
    run: Vec<u64>,
}

impl Queue {
    fn pop(&mut self, random: Option<&mut fastrand::Rng>) -> Option<u64> {
        if self.run.is_empty() {
            let end = self.count.min(self.next + self.run_len);
            self.run.extend((std::mem::replace(&mut self.next, end)..end).rev());
            random.into_iter().for_each(|random| random.shuffle(&mut self.run));
        }
        self.run.pop()
    }
}

impl Program {
    /// Runs the kernel to its end, or to its first fault.
    pub fn run(
        &self,
        launch: &Launch,
        memory: &Memory,
        settings: &Settings,
    ) -> Result<(), Finding> {
        let wanted = self.params.last().map_or(0, |last| last.offset + last.len);
        if launch.params.len() < wanted || !(1..=1024).contains(&launch.threads()) {
            return Err(Finding::new(Cause::Failed, "a launch does not fit its kernel", &[]));
        }
        let workspace =
            launch.is_cooperative.then(|| memory.allocate(8, MemoryKind::Device)).flatten();
        if let Some(workspace) = &workspace {
            // SAFETY: the allocation has these bytes.
            unsafe { workspace.host().write_bytes(0, 8) };
        }
        let mut grid = GridState {
            program: self,
            launch,
            settings,
            memory,
            recent: Default::default(),
            workspace: workspace.as_ref().map_or(0, |it| it.start()),
            steps: 0,
            changes: 0,
            bytes: 0,
        };
        let outcome = with_default_rounding(&mut || run_blocks(&mut grid));
        workspace.iter().for_each(|workspace| memory.free(workspace));
        outcome.map_err(|(fault, block_id)| {
            let (kernel, sites) = (&self.routines[0].name, &self.sites);
            let (grid, block, seed) = (launch.grid, launch.block, settings.seed);
            Scene { kernel, sites, grid, block, block_id, seed }.report(&fault)
        })
    }
}

/// A fault comes with its block's coordinates.
fn run_blocks(grid: &mut GridState) -> Result<(), (Box<Fault>, [u32; 3])> {
    let (launch, seed) = (grid.launch, grid.settings.seed);
    let mut random = (seed != 0).then(|| fastrand::Rng::with_seed(seed));
    let (count, capacity) =
        (launch.grid.map(u64::from).iter().product(), launch.resident_blocks.max(1));
    let mut queue =
        Queue { next: 0, count, run_len: capacity.min(SHUFFLED_BLOCKS), run: Vec::new() };
    let (mut resident, mut spare) = (Vec::<Block>::new(), Vec::new());
    let (mut serial, mut rounds, mut watch) = (0, 0_u64, Watch::default());
    loop {
        // Doubling keeps the rounds few when every block must be resident.
        let is_stalled = watch.idle_rounds > 0 || rounds % PATIENT_ROUNDS == PATIENT_ROUNDS - 1;
        let wanted = if is_stalled { 2 * resident.len() } else { 1 };
        while resident.len() < wanted.clamp(1, capacity as usize) {
            let Some(index) = queue.pop(random.as_mut()) else { break };
            let mut block = spare.pop().unwrap_or_else(|| Block::new(grid));
            let id = coordinates(index, launch.grid);
            block.start(grid, id, serial).map_err(|fault| (fault, id))?;
            resident.push(block);
            (serial, watch) = (serial + 1, Watch::default());
        }
        if resident.is_empty() {
            return Ok(());
        }
        let (changes, mut index) = (grid.changes, 0);
        while let Some(block) = resident.get_mut(index) {
            match block.take_turn(grid, random.as_mut()).map_err(|fault| (fault, block.state.id))? {
                Turn::Yielded => index += 1,
                Turn::Finished => {
                    spare.push(resident.remove(index));
                    (grid.changes, rounds) = (grid.changes + 1, 0);
                }
            }
        }
        rounds += 1;
        if grid.changes != changes {
            watch = Watch::default();
        } else if watch.sees_a_circle(&resident) {
            return Err((resident[0].deadlock(grid), resident[0].state.id));
        }
    }
}

/// Finds blocks that have come back to an earlier state with memory unchanged, by Brent's method.
#[derive(Default)]
struct Watch {
    idle_rounds: u64,
    snapshots: Vec<Snapshot>,
}

impl Watch {
    fn sees_a_circle(&mut self, blocks: &[Block]) -> bool {
        self.idle_rounds += 1;
        let is_repeated = !self.snapshots.is_empty()
            && blocks.iter().zip(&self.snapshots).all(|(block, snapshot)| block.is_as_in(snapshot));
        if self.idle_rounds >= IDLE_ROUNDS && self.idle_rounds.is_power_of_two() {
            self.snapshots = blocks.iter().map(Block::snapshot).collect();
        }
        is_repeated
    }
}
