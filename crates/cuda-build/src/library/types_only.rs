//! Compiles only the host side of a `.cu` file, for its types. No device compiler runs, and the
//! object is never linked.

use super::cuda_source::host_side;
use super::object::{compile_host, generated_text};
use crate::base::error::Result;
use crate::exec::Blob;
use crate::product::{Log, Product};
use crate::sources::preprocess::HostText;
use crate::toolkit::{NvccCommand, Tool};

pub(super) async fn object_without_kernels(
    product: &Product<'_>,
    log: &Log,
    source: usize,
) -> Result<Blob> {
    let (mode, host) = (product.recipes.source_mode(), host_side(product, log, source).await?);
    let cudafe = product.recipes.command(mode, product.targets.any(), Tool::Cudafe)?;
    let main = cudafe.expect_value("--gen_c_file_name")?;
    // The stub would define and register the kernels.
    let stub = product.session.workspace().scratch.store(b"")?;
    let files = vec![(main.clone(), host.text), (cudafe.expect_value("--stub_file_name")?, stub)];
    let text = generated_text(product, log, Some(source), mode, main.into(), files).await?.text;
    compile_host(product, log, Some(source), mode, &HostText { text, ..host }).await
}
