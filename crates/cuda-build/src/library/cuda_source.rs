//! Compiles a `.cu` file to its device code, and to an object that registers and launches its kernels.

use std::collections::BTreeMap;

use cuda_fatbin::{Arch, Target};

use super::device_object::DeviceCode;
use super::host_edit::front_end_with_stub;
use super::object::{compile_host, generated_text, host_purpose, host_text};
use super::registration::{device_symbol, registration_text};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;
use crate::exec::{Blob, try_join, try_join_all};
use crate::kernels::compile::{Assembled, FrontEndOutput, compile_source, front_end_purpose};
use crate::kernels::listings::keep_listings;
use crate::kernels::ship::{Image, Shipment, ship};
use crate::product::steps::{MODULE_ID_FILE, use_own_module_id};
use crate::product::{Log, Mode, Product, Purpose, Stage};
use crate::sources::preprocess::{HostText, Unit, Units, preprocess_sources};
use crate::toolkit::{NvccCommand, Tool};

const STUB: &str = "--stub_file_name";
const REWRITTEN: &str = "--gen_c_file_name";

/// What the device compilers made of one source.
#[derive(Default)]
struct DeviceSide {
    images: Vec<Image>,
    /// As under nvcc, the host code uses that of the newest architecture.
    stubs: BTreeMap<Arch, Option<Blob>>,
}

/// The object, its device code unless that is relocatable and so inside it, and that code's weight.
pub(super) async fn cuda_object(
    product: &Product<'_>,
    log: &Log,
    source: usize,
) -> Result<(Blob, Option<DeviceCode>, u64)> {
    let units =
        preprocess_sources(product, log, source..source + 1, &product.targets.built_archs())
            .await?;
    let sides =
        try_join(device_side(product, log, &units, source), host_side(product, log, source));
    let ((mut device, host), ()) = try_join(sides, keep_listings(product, log, &units)).await?;
    let (mode, arch) = (product.recipes.source_mode(), product.targets.any());
    let stub = device.stubs.remove(&arch).flatten();
    let stub = stub.ok_or_else(|| Error::bug("the front end wrote no stub"))?;
    let purpose = product.purpose(Some(source), Vec::new(), Stage::Pack, 0);
    let name = &format!("{}.shipped", product.spec.sources[source].label);
    let shipment = Shipment { mode, images: &device.images, name, marks: product.marks() };
    let mut fatbin = ship(product, log, shipment, &purpose).await?;
    let mut device_code = None;
    if mode == Mode::Whole {
        let (symbol, fatbins) = (device_symbol(product, source), fatbin.1.read()?);
        let cicc = product.recipes.command(mode, arch, Tool::Cicc)?;
        let text =
            product.session.workspace().scratch.store(registration_text(&symbol).as_bytes())?;
        fatbin = (cicc.expect_value("--include_file_name")?, text);
        device_code = Some(DeviceCode { source, symbol, fatbins, places: Vec::new() });
    }

    let cudafe = product.recipes.command(mode, arch, Tool::Cudafe)?;
    let main = cudafe.expect_value(REWRITTEN)?;
    let files = vec![(main.clone(), host.text), (cudafe.expect_value(STUB)?, stub), fatbin];
    let text = generated_text(product, log, Some(source), mode, main.into(), files).await?.text;
    let object = compile_host(product, log, Some(source), mode, &HostText { text, ..host }).await?;
    Ok((object, device_code, units.values().map(|unit| unit.weight).max().unwrap_or(0)))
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

async fn device_side(
    product: &Product<'_>,
    log: &Log,
    units: &Units,
    source: usize,
) -> Result<DeviceSide> {
    let mode = product.recipes.source_mode();
    // Under LTO the machine code comes from the link, and only PTX from this compile.
    let is_optimised_at_link = |target: &&Target| product.spec.lto && !target.is_virtual();
    let (as_ir, as_code): (Vec<&Target>, Vec<_>) =
        product.targets.shipped.iter().partition(is_optimised_at_link);
    let front_end = async |unit: &Unit, purpose: &Purpose| {
        front_end_with_stub(product, log, mode, unit, purpose).await
    };
    let keep = async |_: Arch, assembled: Assembled| Ok(assembled);
    let archs = set_of(as_code.iter().map(|target| target.arch()));
    let to_ir = async |arch: Arch| {
        let unit = &units[&(source, arch)];
        let purpose = front_end_purpose(product, unit, source, vec![arch]);
        front_end_with_stub(product, log, Mode::Ir, unit, &purpose).await
    };
    let (assembled, irs) = try_join(
        compile_source(product, log, units, source, &archs, front_end, keep),
        try_join_all(as_ir.iter().map(|target| to_ir(target.arch()))),
    )
    .await?;

    let mut side = DeviceSide::default();
    for (&target, FrontEndOutput { code, stub }) in as_ir.into_iter().zip(irs) {
        side.images.push(Image { mode: Mode::Ir, target, contents: code });
        side.stubs.insert(target.arch(), stub);
    }
    for &target in as_code {
        let Assembled { front_end, cubin, .. } = &assembled[&target.arch()];
        let contents = if target.is_virtual() { &front_end.code } else { cubin };
        side.images.push(Image { mode, target, contents: contents.clone() });
        side.stubs.insert(target.arch(), front_end.stub.clone());
    }
    Ok(side)
}
