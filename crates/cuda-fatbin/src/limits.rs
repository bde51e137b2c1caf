//! Sizes past which input is refused, before anything is allocated for it.

/// The most bytes that one entry, or one `--concat` group, may decompress to: 1 GiB.
pub const MAX_ENTRY_BYTES: u64 = 1 << 30;

/// The most bytes that all the entries of one input may decompress to: 64 GiB.
pub const MAX_TOTAL_BYTES: u64 = 64 << 30;

/// The most entries and modules in one input, counted together.
pub const MAX_ENTRIES: usize = 500_000;
