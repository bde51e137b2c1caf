//! The PTX listings that `CUDA_EMBED_KEEP` asks for.

use crate::base::error::Result;
use crate::exec::{Blob, try_join_all};
use crate::product::keep::keep_file;
use crate::product::steps::{front_end_command, front_end_step};
use crate::product::{Log, Mode, Product, Stage};
use crate::sources::preprocess::{Unit, Units};

/// Writes each source's PTX with the source's lines in it.
pub(crate) async fn keep_listings(product: &Product<'_>, log: &Log, units: &Units) -> Result<()> {
    let list = async |unit: &Unit, text: &Blob| {
        let purpose =
            product.purpose(Some(unit.source), vec![unit.arch], Stage::Listing, unit.weight);
        let step = front_end_step(
            product,
            front_end_command(product, Mode::Listing, unit.arch)?,
            unit.source,
            text,
        )?;
        // The listing quotes the sources as they are on disk, comments included.
        let listing = product.run(log, step.uncached(), &purpose).await?.first()?;
        keep_file(
            product,
            &format!("{}.compute_{}.ptx", product.spec.sources[unit.source].label, unit.arch),
            &listing,
        )
    };
    let built = product.targets.built_archs();
    let listed = units.values().filter(|unit| built.contains(&unit.arch));
    try_join_all(listed.filter_map(|unit| Some(list(unit, unit.quotable.as_ref()?))))
        .await
        .map(drop)
}
