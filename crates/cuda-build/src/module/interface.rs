//! Joins what a module's sources declare for each of its architectures.

use cuda_embed_manifest::Interface;

use crate::base::error::{Error, ErrorKind, Result};
use crate::describe;
use crate::kernels::types::describe_units;
use crate::product::{Log, Product};
use crate::sources::preprocess::Units;

/// The kernels and variables of all `units`, which must agree on their types.
pub(super) async fn describe_module(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Interface> {
    describe::merge(describe_units(product, log, units).await?)
        .map_err(|why| Error::new(why).within(product.spec.title()).or_kind(ErrorKind::Compile))
}
