//! Lays a module's shards end to end, and tells the runtime where each kernel and variable is.

use std::collections::BTreeMap;

use cuda_embed_manifest::Interface;

use super::grouping::Shard;
use crate::base::error::{Result, bail};
use crate::module::CompiledModule;
use crate::module::images::Images;
use crate::product::Product;
use crate::spec::selection::Patterns;

/// The driver wants a fatbin to start at a multiple of this.
const ALIGNMENT: usize = 8;
const LEFT_OUT: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Layout {
    fatbins: Vec<u8>,
    offsets: BTreeMap<String, u32>,
}

impl Layout {
    pub(super) fn of<'a>(shards: impl Iterator<Item = (&'a Shard, &'a Images)>) -> Result<Self> {
        let mut layout = Self::default();
        for (shard, images) in shards {
            layout.fatbins.resize(layout.fatbins.len().next_multiple_of(ALIGNMENT), 0);
            let Ok(offset) = u32::try_from(layout.fatbins.len()) else {
                bail!(
                    "an incremental module has more than 4 GiB of code; split it, or build fewer targets"
                );
            };
            layout.offsets.extend(shard.symbols().map(|symbol| (symbol.clone(), offset)));
            layout.fatbins.extend(images.fatbin()?);
        }
        Ok(layout)
    }
}

pub(crate) fn lay_out(product: &Product, layout: Layout, interface: Interface) -> CompiledModule {
    let selection = &product.spec.selection;
    let chosen = Patterns::new(selection.chosen.as_deref());
    // What no built target has is looked up in the first image, and fails as it does by default.
    let offset = |symbol: &String| layout.offsets.get(symbol).copied().unwrap_or(0);
    let kernels = interface
        .kernels
        .iter()
        .map(|kernel| if chosen.matches(kernel) { offset(&kernel.symbol) } else { LEFT_OUT });
    let places = kernels.chain(interface.globals.iter().map(|global| offset(&global.symbol)));
    let places = (selection.incremental || selection.chosen.is_some())
        .then(|| places.flat_map(u32::to_le_bytes).collect());
    CompiledModule { fatbin: layout.fatbins, places, interface }
}
