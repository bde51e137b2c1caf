//! The finished parts of a module, and those of one that needs no link.

use std::collections::BTreeMap;

use cuda_embed_manifest::Marks;
use cuda_fatbin::{Arch, Target};

use crate::base::error::{Result, bail};
use crate::exec::{Blob, try_join_all};
use crate::kernels::compile::{Assembled, compile_source, launches_kernels, run_front_end};
use crate::kernels::ship::{Image, Shipment, ship};
use crate::product::{Log, Mode, Product, Purpose};
use crate::sources::preprocess::{Unit, Units};

/// The finished parts of a module.
#[derive(Default)]
pub(super) struct Images {
    /// A fatbin for each target.
    pub packed: BTreeMap<Target, Blob>,
    pub launches_kernels: bool,
}

impl Images {
    /// All targets in one fatbin.
    pub fn fatbin(&self) -> Result<Vec<u8>> {
        let parts = self.packed.values().map(Blob::read).collect::<Result<Vec<_>>>()?;
        match cuda_fatbin::join(&Vec::from_iter(parts.iter().map(Vec::as_slice))) {
            Ok(fatbin) => Ok(fatbin),
            Err(error) => {
                bail!(Toolkit: "fatbinary wrote a file that cuda-build cannot read ({error}); update cuda-build")
            }
        }
    }

    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.packed.extend(part.packed);
            all.launches_kernels |= part.launches_kernels;
        }
        all
    }
}

/// The images of a module of one source that is not linked.
pub(super) async fn unlinked_images(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
) -> Result<Images> {
    let mode = product.recipes.source_mode();
    let front_end = async |unit: &Unit, purpose: &Purpose| {
        run_front_end(product, log, mode, unit, purpose).await
    };
    let finish = async |_: Arch, assembled: Assembled| {
        finished_images(product, log, assembled, (None, product.marks())).await
    };
    let archs = product.targets.built_archs();
    Ok(Images::joined(
        compile_source(product, log, units, 0, &archs, front_end, finish).await?.into_values(),
    ))
}

/// The number of the part that an image belongs to, if the module has several, and its marks.
pub(super) type Label = (Option<usize>, Marks);

/// The cubin and the PTX of code that needs no link.
pub(super) async fn finished_images(
    product: &Product<'_>,
    log: &Log,
    Assembled { ptx, cubin, purpose, .. }: Assembled,
    label: Label,
) -> Result<Images> {
    let (mode, arch) = (product.recipes.source_mode(), purpose.archs[0]);
    // Only relocatable code can launch kernels.
    let launches_kernels =
        mode == Mode::Relocatable && launches_kernels(product, log, &ptx, &purpose).await?;
    let pack = async |(target, contents)| {
        let mut images = Images { launches_kernels, ..Images::default() };
        add_image(product, log, &mut images, Image { mode, target, contents }, label, &purpose)
            .await?;
        Ok(images)
    };
    let images = [(Target::sm(arch), cubin), (Target::compute(arch), ptx)];
    Ok(Images::joined(try_join_all(images.map(pack)).await?))
}

/// Packs `image`, if the module ships its target. Each image is packed alone, so that it is
/// compressed only once.
pub(super) async fn add_image(
    product: &Product<'_>,
    log: &Log,
    images: &mut Images,
    image: Image,
    (part, marks): Label,
    purpose: &Purpose,
) -> Result<()> {
    let (target, stem) = (image.target, product.spec.file_stem());
    if !product.targets.shipped.contains(&target) {
        return Ok(());
    }
    let name = &part.map_or(stem.clone(), |index| format!("{stem}.{index}"));
    let shipment = Shipment { mode: image.mode, images: &[image], name, marks };
    images.packed.insert(target, ship(product, log, shipment, purpose).await?.1);
    Ok(())
}
