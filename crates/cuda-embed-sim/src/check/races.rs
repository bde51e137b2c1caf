//! Finds two accesses to one byte of shared memory that nothing orders, one of them a write.
//!
//! Each cell of memory remembers two writes and two reads. Between two barriers most kernels
//! only read, so reads wait in a log, and reach the cells only if a write comes before the barrier.

use super::clocks::Clocks;
use super::{LANES, Mask, lanes};

/// A cell starts at the size of the widest access, and shrinks to that of the narrowest one seen.
const WIDEST_CELL: u32 = 16;
const MAX_LOGGED_READS: usize = 1024;
/// The tick of an asynchronous copy that no thread has waited for yet.
const IN_FLIGHT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AccessKind {
    #[default]
    Plain,
    /// An atomic or volatile access. Two of these never race.
    Strong,
    /// The start of a `cp.async`, which may write at any time until its thread waits for it.
    CopyStart,
    CopyEnd,
}

/// One instruction of one warp.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub op: u32,
    pub warp: u32,
    pub mask: Mask,
    pub size: u32,
    pub kind: AccessKind,
}

/// One thread's access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    tick: u32,
    pub op: u32,
    pub thread: u16,
    pub kind: AccessKind,
    /// Several threads stored this same value, so a reader gets it from any of them.
    is_unanimous: bool,
}

pub(crate) struct Race {
    pub earlier: Stamp,
    pub earlier_writes: bool,
    pub lane: usize,
    pub offset: u32,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    /// A write that an atomic one replaced without being ordered after it for every thread.
    hidden_write: Stamp,
    /// The last read, and the earlier one that is least likely to be ordered with it.
    reads: [Stamp; 2],
}

struct LoggedRead {
    access: Access,
    tick: u32,
    offsets: [u32; LANES],
}

pub(crate) struct Races {
    clocks: Clocks,
    cells: Vec<Cell>,
    cell_shift: u32,
    log: Vec<LoggedRead>,
    last_write_tick: u32,
    last_strong_write_tick: u32,
    copies_in_flight: u32,
}

impl Races {
    pub fn new(shared_bytes: usize, warps: usize) -> Self {
        Self {
            clocks: Clocks::new(warps),
            cells: vec![Cell::default(); shared_bytes.div_ceil(WIDEST_CELL as usize)],
            cell_shift: WIDEST_CELL.ilog2(),
            log: Vec::new(),
            last_write_tick: 0,
            last_strong_write_tick: 0,
            copies_in_flight: 0,
        }
    }

    pub fn bytes_used(&self) -> usize {
        size_of_val(&self.cells[..]) + self.log.capacity() * size_of::<LoggedRead>()
    }

    /// A barrier of the whole block, or the start of a new block.
    pub fn sync_block(&mut self) {
        self.clocks.sync_block();
        self.log.clear();
    }

    pub fn sync_warp(&mut self, warp: usize) {
        self.clocks.sync_warp(warp);
    }

    pub fn sync(&mut self, arrived: &[(usize, Mask)], waiting: &[(usize, Mask)]) {
        self.clocks.sync(arrived, waiting);
    }

    pub fn publish(&mut self, warp: usize, mask: Mask) {
        self.clocks.publish(warp, mask);
    }

    pub fn acquire(&mut self, warp: usize, mask: Mask) {
        self.clocks.acquire(warp, mask);
    }

    #[inline]
    pub fn read(&mut self, access: Access, offsets: &[u32; LANES]) -> Result<(), Race> {
        let may_conflict =
            self.last_write_tick > self.clocks.block_tick || self.copies_in_flight > 0;
        if may_conflict {
            return self.record_read(access, self.clocks.now, offsets, true);
        }
        self.log.push(LoggedRead { access, tick: self.clocks.now, offsets: *offsets });
        if self.log.len() == MAX_LOGGED_READS {
            self.empty_log();
        }
        Ok(())
    }

    /// `changed` has the lanes whose value differs from what the memory held.
    pub fn write(
        &mut self,
        access: Access,
        offsets: &[u32; LANES],
        changed: Mask,
    ) -> Result<(), Race> {
        self.empty_log();
        self.fit_cells_to(access.size);
        self.last_write_tick = self.clocks.now;
        let mut tick = self.clocks.now;
        match access.kind {
            AccessKind::CopyStart => {
                self.copies_in_flight += access.mask.count_ones();
                tick = IN_FLIGHT;
            }
            AccessKind::CopyEnd => self.copies_in_flight -= access.mask.count_ones(),
            AccessKind::Strong => self.last_strong_write_tick = tick,
            AccessKind::Plain => {}
        }
        let clocks = &self.clocks;
        let may_be_hidden = self.last_strong_write_tick > clocks.block_tick;
        for lane in lanes(access.mask) {
            let (stamp, offset) = (Stamp::of(access, lane, tick), offsets[lane]);
            let is_same_value = changed >> lane & 1 == 0;
            for cell in cells_at(&mut self.cells, self.cell_shift, offset, access.size) {
                if access.kind == AccessKind::CopyEnd {
                    cell.write = Stamp { is_unanimous: cell.write.is_unanimous, ..stamp };
                    continue;
                }
                let is_own_copy = cell.write.thread == stamp.thread && stamp.tick == IN_FLIGHT;
                let is_contested = !is_own_copy && conflicts(clocks, cell.write, stamp);
                if is_contested && !is_same_value {
                    return Err(Race { earlier: cell.write, earlier_writes: true, lane, offset });
                }
                if may_be_hidden && !is_same_value && conflicts(clocks, cell.hidden_write, stamp) {
                    let earlier = cell.hidden_write;
                    return Err(Race { earlier, earlier_writes: true, lane, offset });
                }
                let is_recent = cell.write.tick > clocks.block_tick;
                let is_unanimous =
                    is_same_value && (is_contested || cell.write.is_unanimous && is_recent);
                let mut reads = cell.reads.into_iter().filter(|_| !is_unanimous);
                if let Some(earlier) = reads.find(|read| conflicts(clocks, *read, stamp)) {
                    return Err(Race { earlier, earlier_writes: false, lane, offset });
                }
                if access.kind == AccessKind::Strong && !cell.write.is_unanimous {
                    cell.hidden_write =
                        likelier_to_race(clocks, cell.hidden_write, cell.write, stamp);
                }
                cell.write = Stamp { is_unanimous, ..stamp };
            }
        }
        Ok(())
    }

    fn empty_log(&mut self) {
        let mut log = std::mem::take(&mut self.log);
        for LoggedRead { access, tick, offsets } in log.drain(..) {
            // No write was unordered when these were logged, so there is nothing to check.
            let _ = self.record_read(access, tick, &offsets, false);
        }
        self.log = log;
    }

    fn record_read(
        &mut self,
        access: Access,
        tick: u32,
        offsets: &[u32; LANES],
        is_checked: bool,
    ) -> Result<(), Race> {
        self.fit_cells_to(access.size);
        let clocks = &self.clocks;
        let may_be_hidden = is_checked && self.last_strong_write_tick > clocks.block_tick;
        for lane in lanes(access.mask) {
            let (stamp, offset) = (Stamp::of(access, lane, tick), offsets[lane]);
            for cell in cells_at(&mut self.cells, self.cell_shift, offset, access.size) {
                let is_settled = cell.write.is_unanimous && cell.write.tick != IN_FLIGHT;
                if is_checked && conflicts(clocks, cell.write, stamp) && !is_settled {
                    return Err(Race { earlier: cell.write, earlier_writes: true, lane, offset });
                }
                if may_be_hidden && conflicts(clocks, cell.hidden_write, stamp) && !is_settled {
                    let earlier = cell.hidden_write;
                    return Err(Race { earlier, earlier_writes: true, lane, offset });
                }
                let [last, other] = cell.reads;
                let is_other_warp =
                    |read: Stamp| read.thread as usize / LANES != access.warp as usize;
                let keeps_other = other.tick > clocks.block_tick && is_other_warp(other);
                let is_last_better = last.thread != stamp.thread && !keeps_other;
                cell.reads = [stamp, if is_last_better { last } else { other }];
            }
        }
        Ok(())
    }

    fn fit_cells_to(&mut self, size: u32) {
        if size.ilog2() < self.cell_shift {
            let parts = 1 << (self.cell_shift - size.ilog2());
            self.cells =
                self.cells.iter().flat_map(|cell| std::iter::repeat_n(*cell, parts)).collect();
            self.cell_shift = size.ilog2();
        }
    }
}

impl Stamp {
    #[inline(always)]
    fn of(access: Access, lane: usize, tick: u32) -> Self {
        let thread = (access.warp as usize * LANES + lane) as u16;
        Self { tick, op: access.op, thread, kind: access.kind, is_unanimous: false }
    }
}

#[inline(always)]
fn cells_at(cells: &mut [Cell], shift: u32, offset: u32, size: u32) -> &mut [Cell] {
    &mut cells[(offset >> shift) as usize..][..(size >> shift) as usize]
}

/// Which of two writes before `now` is worth remembering: a plain one, or else another warp's.
fn likelier_to_race(clocks: &Clocks, older: Stamp, newer: Stamp, now: Stamp) -> Stamp {
    let rank = |write: Stamp| {
        let is_other_warp = write.thread as usize / LANES != now.thread as usize / LANES;
        let is_plain = write.kind != AccessKind::Strong;
        (write.tick > clocks.block_tick, is_plain, is_other_warp, write.thread != now.thread)
    };
    if rank(older) > rank(newer) { older } else { newer }
}

#[inline(always)]
fn conflicts(clocks: &Clocks, earlier: Stamp, now: Stamp) -> bool {
    let is_ordered = clocks.is_ordered(earlier.thread.into(), earlier.tick, now.thread.into());
    let are_strong = || earlier.kind == AccessKind::Strong && now.kind == AccessKind::Strong;
    earlier.tick == IN_FLIGHT || !is_ordered && !are_strong()
}
