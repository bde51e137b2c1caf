//! How many blocks of a kernel fit on one multiprocessor.
//!
//! The rules are those of NVIDIA's occupancy calculator, for a kernel that may use all of the shared
//! memory. A test holds them to `cuda_occupancy.h`.

#![allow(missing_docs, reason = "only cuda-embed's own tools use this")]

use crate::Gpu;

const WARP: u64 = 32;
const MAX_BLOCK_THREADS: u64 = 1024;
const REGISTERS: u64 = 64 << 10;
/// A warp gets its registers in units of this many.
const REGISTER_UNIT: u64 = 256;

/// What one block needs.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub threads: u64,
    /// For each thread.
    pub registers: u64,
    /// Static and dynamic.
    pub shared_bytes: u64,
    pub barriers: u64,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Warps,
    Registers,
    SharedMemory,
    Blocks,
    Barriers,
    LaunchBounds,
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Blocks => "blocks",
            Self::Barriers => "barriers",
            Self::LaunchBounds => "launch bounds",
        }
    }
}

#[derive(Debug)]
pub struct Occupancy {
    pub block_threads: u64,
    /// Resident on one multiprocessor.
    pub blocks: u64,
    pub warps: u64,
    pub max_warps: u64,
    /// Everything that allows no more blocks than that.
    pub limited_by: Vec<Limit>,
}

/// The resources of one multiprocessor.
#[derive(Clone, Copy, Debug)]
pub struct Multiprocessor {
    pub number: u32,
    pub max_warps: u64,
    pub max_blocks: u64,
    pub shared_bytes: u64,
}

impl Multiprocessor {
    /// `None` for a GPU that is newer than this table.
    pub fn of(gpu: Gpu) -> Option<Self> {
        let (max_warps, max_blocks, shared_kib) = match gpu.number() {
            50 | 53 | 60 | 62 => (64, 32, 64),
            52 | 61 | 70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            107 => (32, 16, 228),
            _ => return None,
        };
        Some(Self { number: gpu.number(), max_warps, max_blocks, shared_bytes: shared_kib << 10 })
    }

    pub fn occupancy(self, block: Block) -> Occupancy {
        let warps = block.threads.div_ceil(WARP).max(1);
        let by_warps = if block.threads > MAX_BLOCK_THREADS { 0 } else { self.max_warps / warps };
        let is_over_bounds = block.max_threads.is_some_and(|max| block.threads > max);
        let limits = [
            (Limit::Warps, Some(by_warps)),
            (Limit::Registers, self.blocks_by_registers(block.registers, warps)),
            (Limit::SharedMemory, self.blocks_by_shared_memory(block.shared_bytes)),
            (Limit::Blocks, Some(self.max_blocks)),
            (Limit::Barriers, self.barriers().and_then(|all| all.checked_div(block.barriers))),
            (Limit::LaunchBounds, is_over_bounds.then_some(0)),
        ];
        let blocks = limits.iter().filter_map(|(_, blocks)| *blocks).min().unwrap_or(0);
        let reached = limits.iter().filter(|(_, limit)| *limit == Some(blocks));
        Occupancy {
            block_threads: block.threads,
            blocks,
            warps: blocks * warps,
            max_warps: self.max_warps,
            limited_by: reached.map(|(limit, _)| *limit).collect(),
        }
    }

    /// The largest block whose registers fit.
    pub fn max_block_threads(self, registers: u64) -> u64 {
        let fits = |warps: &u64| self.blocks_by_registers(registers, *warps) != Some(0);
        (1..=MAX_BLOCK_THREADS / WARP).rfind(fits).unwrap_or(0) * WARP
    }

    fn blocks_by_registers(self, per_thread: u64, warps: u64) -> Option<u64> {
        let per_warp = (per_thread * WARP).next_multiple_of(REGISTER_UNIT);
        if per_warp.saturating_mul(warps.next_multiple_of(4)) > self.max_block_registers() {
            return Some(0);
        }
        // A warp's registers all lie in one of the multiprocessor's partitions.
        let partitions = if self.number == 60 { 2 } else { 4 };
        Some((REGISTERS / partitions).checked_div(per_warp)? * partitions / warps)
    }

    fn blocks_by_shared_memory(self, own_bytes: u64) -> Option<u64> {
        let unit = if self.number >= 80 { 128 } else { 256 };
        if own_bytes > self.max_block_shared_bytes() {
            return Some(0);
        }
        self.shared_bytes.checked_div((own_bytes + self.reserved_bytes()).next_multiple_of(unit))
    }

    pub fn max_block_registers(self) -> u64 {
        if matches!(self.number, 53 | 62) { REGISTERS / 2 } else { REGISTERS }
    }

    /// The shared memory that the system takes for each block.
    pub fn reserved_bytes(self) -> u64 {
        if self.number >= 80 { 1024 } else { 0 }
    }

    pub fn max_block_shared_bytes(self) -> u64 {
        if self.number >= 70 { self.shared_bytes - self.reserved_bytes() } else { 48 << 10 }
    }

    /// `None` where barriers are no limit.
    fn barriers(self) -> Option<u64> {
        match self.number {
            ..90 => None,
            90 | 100 => Some(self.max_blocks * 2),
            _ => Some(self.max_blocks),
        }
    }
}
