//! Compiles one module, from its sources to its fatbin and interface.

mod images;
mod interface;
mod linked;
mod shards;

use std::collections::BTreeSet;

use cuda_embed_manifest::{Interface, json};
use cuda_fatbin::{Image, Target};

use self::images::{Images, unlinked_images};
use self::interface::describe_module;
use self::linked::linked_images;
use self::shards::{places, planned_images};
use crate::base::error::{Error, Result, bail, list};
use crate::base::sorted::set_of;
use crate::exec::{join, try_join};
use crate::kernels::choosing::restrict;
use crate::kernels::constants::{agreed_answers, ask_questions};
use crate::kernels::listings::keep_listings;
use crate::kernels::placement::Placement;
use crate::product::{Log, Product};
use crate::sources::freshness::record::Recordable;
use crate::sources::preprocess::{Units, preprocess_all};

pub(crate) struct CompiledModule {
    pub fatbin: Vec<u8>,
    /// For an incremental or partial build, whose `fatbin` may be several: where each kernel is.
    pub places: Option<Vec<u8>>,
    pub interface: Interface,
}

impl Recordable for CompiledModule {
    fn to_files(&self) -> Vec<Vec<u8>> {
        let always = [self.fatbin.clone(), json::compact(&self.interface).into()];
        always.into_iter().chain(self.places.clone()).collect()
    }

    fn from_files(files: Vec<Vec<u8>>) -> Option<Self> {
        let mut files = files.into_iter();
        let (fatbin, interface, places) = (files.next()?, files.next()?, files.next());
        Some(Self {
            fatbin,
            places,
            interface: json::parse(str::from_utf8(&interface).ok()?).ok()?,
        })
    }
}

pub(crate) async fn compile_module(module: &Product<'_>, log: &Log) -> Result<CompiledModule> {
    let units = preprocess_all(module, log, &module.targets.all_archs()).await?;
    let images = async {
        let whole = match planned_images(module, log, &units).await? {
            Some(parts) => return Ok((parts, true)),
            None if module.spec.linked => linked_images(module, log, &units).await?,
            None => unlinked_images(module, log, &units).await?,
        };
        Ok::<_, Error>((vec![(BTreeSet::new(), whole)], false))
    };
    let descriptions = try_join(describe_module(module, log, &units), ask_questions(module, log));
    let (images, (descriptions, listings)) =
        join(images, join(descriptions, keep_listings(module, log, &units))).await;
    let ((parts, is_planned), (mut interface, replies), ()) = (images?, descriptions?, listings?);
    (interface.constants, interface.exports) =
        agreed_answers(module, &replies, &mut interface.records)?;
    restrict(&module.spec, &mut interface.kernels)?;
    let mut fatbins = Vec::new();
    for (symbols, images) in parts {
        report_what_is_left_out(module, log, &units, &images)?;
        fatbins.push((symbols, images.fatbin()?));
    }
    let placement = Placement::of(fatbins)?;
    let places = places(module, &placement, &interface).filter(|_| is_planned);
    Ok(CompiledModule { fatbin: placement.fatbins, places, interface })
}

fn report_what_is_left_out(
    module: &Product,
    log: &Log,
    units: &Units,
    images: &Images,
) -> Result<()> {
    let title = module.spec.title();
    let dropped = Vec::from_iter(
        module.targets.shipped.iter().filter(|target| !images.packed.contains_key(target)),
    );
    if !dropped.is_empty() {
        let why = format!(
            "{title} has no PTX fallback ({}): it uses the device runtime (dynamic parallelism), \
             which exists only as machine code. It runs only on the GPUs named in `.archs`",
            list(dropped)
        );
        if images.packed.is_empty() {
            bail!("{why}, so name some, such as \"80 90\"");
        }
        log.warn(why);
    }
    if module.spec.lto && images.launches_kernels {
        log.warn(format!("{title} is linked without LTO, since it uses dynamic parallelism"));
    }
    let is_expected = images.launches_kernels || module.spec.allows_host_launches;
    for unit in units.values().filter(|unit| unit.has_chevrons && !is_expected) {
        log.warn(format!(
            "{} launches kernels with <<<>>>, but a module holds only device code. Launch them \
             through `#[cuda_kernel]`, or build the file in a `Library`. \
             `.allow_host_launches(true)` silences this warning",
            module.spec.sources[unit.source].label
        ));
    }
    Ok(())
}

pub(crate) fn targets_of(fatbin: &[u8]) -> BTreeSet<Target> {
    let Ok(image) = Image::parse(fatbin) else { return BTreeSet::new() };
    set_of(image.entries().iter().map(|entry| entry.target()))
}
