//! The one way in which an image reaches a fatbin: it is kept, measured and packed.

use cuda_embed_manifest::Marks;
use cuda_fatbin::{Arch, Cubin, Target};

use crate::base::error::{Result, bail};
use crate::exec::{Blob, Step};
use crate::product::keep::keep_file;
use crate::product::steps::output_of;
use crate::product::{Log, Mode, Product, Purpose, ResourceUsage, Stage};
use crate::toolkit::{NvccCommand, Tool};

/// A cubin, PTX or link-time IR.
pub(crate) struct Image {
    /// The plan that says how to tell fatbinary of it.
    pub mode: Mode,
    pub target: Target,
    pub contents: Blob,
}

/// A fatbin, and the images that go into it.
pub(crate) struct Shipment<'a> {
    /// The plan whose fatbinary command packs it.
    pub mode: Mode,
    pub images: &'a [Image],
    /// The start of its images' names under `CUDA_EMBED_KEEP`.
    pub name: &'a str,
    pub marks: Marks,
}

/// Returns the file that fatbinary wrote, with its name. For a library's relocatable code it is C.
pub(crate) async fn ship(
    product: &Product<'_>,
    log: &Log,
    shipment: Shipment<'_>,
    purpose: &Purpose,
) -> Result<(String, Blob)> {
    for Image { mode, target, contents } in shipment.images.iter().filter(|it| it.mode != Mode::Ir)
    {
        let extension = if target.is_virtual() { "ptx" } else { "cubin" };
        keep_file(product, &format!("{}.{target}.{extension}", shipment.name), contents)?;
        let awaits_link = *mode == Mode::Relocatable && product.spec.linked;
        if !target.is_virtual() && !awaits_link {
            measure(product, log, target.arch(), contents)?;
        }
    }
    let (output, step) = pack_step(product, &shipment)?;
    Ok((output, product.run(log, step, &purpose.at(Stage::Pack)).await?.first()?))
}

fn pack_step(
    product: &Product,
    Shipment { mode, images, marks, .. }: &Shipment,
) -> Result<(String, Step)> {
    let newest = images.iter().map(|image| image.target.arch()).max();
    let mut command =
        product.recipes.command(*mode, newest.unwrap_or(product.targets.any()), Tool::Fatbinary)?;
    command.args.retain(|arg| image_file(arg).is_none() && !arg.starts_with("--ident="));
    // `inspect` and NVIDIA's tools name an image after this.
    let identifier = marks.identifier(&product.session.package.name, &product.spec.file_stem());
    command.args.insert(0, format!("--ident={identifier}"));
    let mut inputs = Vec::new();
    for Image { mode, target, contents } in *images {
        let own = product.recipes.command(*mode, target.arch(), Tool::Fatbinary)?;
        let is_it = |file: &str| file.ends_with(".ptx") == target.is_virtual();
        let arg = own.args.iter().find(|arg| image_file(arg).is_some_and(is_it));
        let arg = own.expect("image", arg.map(String::as_str))?;
        // Each target was planned alone, so their files would share a name.
        let (kind, file) = arg.split_once(",file=").unwrap_or_default();
        let file = format!("{target}.{file}");
        command.args.push(format!("{kind},file={file}"));
        inputs.push((file, contents));
    }
    let as_c = command.args.iter().find_map(|arg| arg.strip_prefix("--embedded-fatbin="));
    let output = if product.spec.library.is_some() && *mode != Mode::Whole {
        command.expect("--embedded-fatbin", as_c)?
    } else {
        command.args.retain(|arg| !arg.starts_with("--embedded-fatbin="));
        output_of(&command)?
    };
    let step = product.tool_step(command).output(&output);
    Ok((output, inputs.into_iter().fold(step, |step, (name, image)| step.input(name, image))))
}

/// The file in one of fatbinary's `--image3=kind=elf,sm=80,file=a.cubin`.
fn image_file(arg: &str) -> Option<&str> {
    Some(arg.strip_prefix("--image")?.split_once(",file=")?.1)
}

/// Notes the kernels of a finished cubin, if the product has a budget.
fn measure(product: &Product, log: &Log, arch: Arch, cubin: &Blob) -> Result<()> {
    if product.spec.budgets.0.is_empty() {
        return Ok(());
    }
    let bytes = cubin.read()?;
    match Cubin::parse(&bytes).and_then(|cubin| cubin.kernels()) {
        Ok(kernels) => {
            let usage = kernels.iter().map(|kernel| ResourceUsage::new(kernel, arch));
            log.add_usage(usage.collect());
            Ok(())
        }
        Err(error) => bail!(
            Toolkit: "the budgets of {} cannot be checked, since cuda-build cannot read this \
             toolkit's cubin ({error}); update cuda-build",
            product.spec.title()
        ),
    }
}
