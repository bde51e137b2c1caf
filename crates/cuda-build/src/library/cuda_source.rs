//! Compiles a `.cu` file to its device code, and to an object that registers and launches its kernels.

use std::collections::BTreeSet;

use super::device_object::DeviceCode;
use super::device_side::{pack, planned_images, whole_images};
use super::object::{compile_host, generated_text, host_purpose, host_text};
use super::registration::{
    can_register_shards, device_symbol, places, registered_kernels, registration_text,
    steady_stub_step,
};
use crate::base::error::{Error, Result};
use crate::exec::{Blob, Once, try_join};
use crate::kernels::listings::keep_listings;
use crate::kernels::placement::Placement;
use crate::kernels::shards::plan_source;
use crate::kernels::types::describe_units;
use crate::product::steps::{MODULE_ID_FILE, use_own_module_id};
use crate::product::{Log, Mode, Product, Stage};
use crate::sources::preprocess::{HostText, Units, preprocess_sources};
use crate::toolkit::{NvccCommand, Tool};

const STUB: &str = "--stub_file_name";
const REWRITTEN: &str = "--gen_c_file_name";

/// What a source gives before its functions are described.
pub(super) struct SourceObject {
    pub object: Blob,
    /// `None` without device code, and for relocatable code, which is inside the object.
    pub device_code: Option<DeviceCode>,
    /// The symbols of its kernels, if some may have been left out.
    pub kernels: BTreeSet<String>,
    /// The bytes of the user's device code in it.
    pub weight: u64,
}

/// The C++ that the device side adds to the host code.
struct Glue {
    stub: Blob,
    /// The file that the stub includes for its fatbin.
    registration: Blob,
}

pub(super) async fn cuda_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
) -> Result<SourceObject> {
    // The host code needs only the stub, which is known long before the kernels are optimised.
    let glue = Once::default();
    let device = async {
        let result = device_code(product, log, source, &glue).await;
        glue.close();
        result
    };
    let host = async {
        let host = host_side(product, log, source).await?;
        host_object(product, log, source, host, glue.get().await.ok_or_else(Error::stopped)?).await
    };
    let ((device_code, kernels, weight), object) = try_join(device, host).await?;
    Ok(SourceObject { object, device_code, kernels, weight })
}

/// The source as plain C++, with its launches rewritten as calls.
pub(super) async fn host_side(product: &Product<'_>, log: &Log, source: usize) -> Result<HostText> {
    let mode = product.recipes.source_mode();
    let preprocessed = host_text(product, log, source, mode, Tool::HostPreprocessor).await?;
    let mut command = product.recipes.command(mode, product.targets.any(), Tool::Cudafe)?;
    use_own_module_id(&mut command);
    let (input, output) = (command.preprocessed_input()?, command.expect_value(REWRITTEN)?);
    let step = product.tool_step(command).input(input, &preprocessed.text).output(output);
    let step = step.text_input(MODULE_ID_FILE, product.module_id(source));
    let purpose = host_purpose(product, Some(source), preprocessed.weight);
    Ok(HostText { text: product.run(log, step, &purpose).await?.first()?, ..preprocessed })
}

async fn host_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    host: HostText,
    glue: Glue,
) -> Result<Blob> {
    let (mode, arch) = (product.recipes.source_mode(), product.targets.any());
    let cudafe = product.recipes.command(mode, arch, Tool::Cudafe)?;
    let included =
        product.recipes.command(mode, arch, Tool::Cicc)?.expect_value("--include_file_name")?;
    let main = cudafe.expect_value(REWRITTEN)?;
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Bookkeeping, 0);
    let stub = product.run(log, steady_stub_step(&glue.stub), &purpose).await?.first()?;
    let files = vec![
        (main.clone(), host.text),
        (cudafe.expect_value(STUB)?, stub),
        (included, glue.registration),
    ];
    let text = generated_text(product, log, Some(source), mode, main.into(), files).await?.text;
    compile_host(product, log, Some(source), mode, &HostText { text, ..host }).await
}

/// The fields of a [`SourceObject`] but the first. `glue` is set as early as can be.
async fn device_code(
    product: &Product<'_>,
    log: &Log,
    source: usize,
    glue: &Once<Glue>,
) -> Result<(Option<DeviceCode>, BTreeSet<String>, u64)> {
    let units =
        preprocess_sources(product, log, source..source + 1, &product.targets.built_archs())
            .await?;
    if units.values().any(|unit| unit.has_overlays) {
        // Rust never sees these types, but reading them refuses a layout that the host would not share.
        describe_units(product, log, &units).await?;
    }
    let compile = compile_and_pack(product, log, &units, source, glue);
    let ((code, kernels), ()) = try_join(compile, keep_listings(product, log, &units)).await?;
    Ok((code, kernels, units.values().map(|unit| unit.weight).max().unwrap_or(0)))
}

async fn compile_and_pack(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
    glue: &Once<Glue>,
) -> Result<(Option<DeviceCode>, BTreeSet<String>)> {
    let (symbol, selection) = (device_symbol(product, source), &product.spec.selection);
    let is_outside = product.recipes.source_mode() == Mode::Whole;
    let set_glue = |stub: &Blob, has_shards: bool| -> Result<()> {
        if is_outside {
            let text = registration_text(&symbol, has_shards);
            let registration = product.session.workspace().scratch.store(text.as_bytes())?;
            glue.set(Glue { stub: stub.clone(), registration });
        }
        Ok(())
    };
    let mut has_shards = false;
    let (parts, stub) = match plan_source(product, log, units, source).await? {
        Some(plans) => {
            // As under nvcc, the host code uses the stub of the newest architecture.
            let stub = plans.get(&product.targets.any()).and_then(|plan| plan.stub.clone());
            let stub = stub.ok_or_else(|| Error::bug("the planning pass wrote no stub"))?;
            has_shards = is_outside
                && selection.incremental
                && can_register_shards(&String::from_utf8_lossy(&stub.read()?));
            set_glue(&stub, has_shards)?;
            (planned_images(product, log, (units, source), &plans, has_shards).await?, stub)
        }
        None => {
            let (whole, stub) = whole_images(product, log, units, source).await?;
            set_glue(&stub, false)?;
            (vec![whole], stub)
        }
    };
    let mut kernels = BTreeSet::new();
    if selection.is_restricted() {
        kernels = registered_kernels(&String::from_utf8_lossy(&stub.read()?));
    }
    let mut packed = pack(product, log, source, parts).await?;
    if !is_outside {
        let (_, registration) = packed.pop().ok_or_else(|| Error::bug("a source has no fatbin"))?;
        glue.set(Glue { stub, registration });
        return Ok((None, kernels));
    }
    let fatbins = packed.into_iter().map(|(symbols, fatbin)| Ok((symbols, fatbin.read()?)));
    let placement = Placement::of(fatbins.collect::<Result<Vec<_>>>()?)?;
    let places = if has_shards { places(&placement) } else { Vec::new() };
    Ok((Some(DeviceCode { source, symbol, fatbins: placement.fatbins, places }), kernels))
}
