//! Reads the kernels of a ready-made image.

use std::collections::{BTreeMap, BTreeSet};

use cuda_fatbin::{Decoder, Image};

use super::kernels::Listing;
use crate::entry::{KernelEntry, Params};

/// An entry that cannot be read may still load, so it only makes the listing incomplete.
pub(super) fn read(image: &Image<'_>) -> Listing {
    let mut is_complete = true;
    let mut decoder = Decoder::new();
    let mut found = BTreeMap::new();
    for entry in image.entries() {
        let kernels = decoder.kernels(entry).ok().flatten();
        is_complete &= kernels.is_some();
        for kernel in kernels.iter().flatten() {
            let sizes: Box<[_]> = kernel.params().iter().map(|it| it.size() as usize).collect();
            let (archs, agreed, block_size) = found
                .entry(kernel.name().to_owned())
                .or_insert_with(|| (BTreeSet::new(), Some(sizes.clone()), None));
            *block_size = kernel.block_size().or(*block_size);
            archs.insert(entry.target().arch());
            agreed.take_if(|agreed| *agreed != sizes);
        }
    }
    let kernels = found.into_iter().filter_map(|(symbol, (archs, sizes, block_size))| {
        let archs: Vec<_> = archs.iter().map(ToString::to_string).collect();
        let params = sizes.map_or(Params::Unknown, Params::Sizes);
        Some(KernelEntry {
            block_size,
            ..KernelEntry::ready_made(&symbol, archs.join(" "), params)?
        })
    });
    Listing { kernels: kernels.collect(), is_complete }
}
