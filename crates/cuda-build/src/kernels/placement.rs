//! Lays the fatbins of a source's parts end to end, and notes where each kernel and variable is.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::{Result, bail};

/// The driver wants a fatbin to start at a multiple of this.
const ALIGNMENT: usize = 8;

#[derive(Default)]
pub(crate) struct Placement {
    pub fatbins: Vec<u8>,
    /// The offset of each fatbin.
    pub starts: Vec<u32>,
    /// The offset of each symbol's fatbin. A symbol that is not here is in the first.
    pub offsets: BTreeMap<String, u32>,
}

impl Placement {
    pub fn of(parts: impl IntoIterator<Item = (BTreeSet<String>, Vec<u8>)>) -> Result<Self> {
        let mut placement = Self::default();
        for (symbols, fatbin) in parts {
            placement.fatbins.resize(placement.fatbins.len().next_multiple_of(ALIGNMENT), 0);
            let Ok(offset) = u32::try_from(placement.fatbins.len()) else {
                bail!(
                    "an incremental source has more than 4 GiB of code; split it, or build fewer targets"
                );
            };
            placement.starts.push(offset);
            placement.offsets.extend(symbols.into_iter().map(|symbol| (symbol, offset)));
            placement.fatbins.extend_from_slice(&fatbin);
        }
        Ok(placement)
    }
}
