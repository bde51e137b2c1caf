//! The object that holds a library's linked device code, and registers it in place of the parts.

use cuda_fatbin::Target;

use super::object::{compile_host, generated_text};
use crate::base::error::{Error, Result};
use crate::exec::{Blob, try_join_all};
use crate::kernels::compile::with_ptx_if_simulated;
use crate::kernels::ptx::without_step_dir_step;
use crate::kernels::ship::{Image, Shipment, ship};
use crate::product::steps::{link_command, link_step, lto_flags, merge_step, with_nvvm};
use crate::product::{Log, Mode, Product, Stage};
use crate::toolkit::{NvccCommand, Tool};

/// `objects` has one for each source, and `weight` is that of all their device code.
pub(super) async fn device_link_object(
    product: &Product<'_>,
    log: &Log,
    objects: &[Vec<u8>],
    weight: u64,
) -> Result<Blob> {
    let scratch = &product.session.workspace().scratch;
    let objects = objects.iter().map(|it| scratch.store(it)).collect::<Result<Vec<_>>>()?;
    // For a GPU with no cubin here, the driver links the PTX in the sources' own objects.
    let mut real = Vec::from_iter(
        product.targets.shipped.iter().copied().filter(|target| !target.is_virtual()),
    );
    real.extend(real.is_empty().then(|| Target::sm(product.targets.any())));
    let linked = try_join_all(
        real.into_iter().map(|target| link_objects(product, log, &objects, weight, target)),
    );
    let (images, mut lists): (Vec<_>, Vec<_>) = linked.await?.into_iter().unzip();
    let list = lists.pop().ok_or_else(|| Error::bug("a linked library has no machine code"))?;
    let purpose = product.purpose(None, Vec::new(), Stage::Pack, 0);
    let name = &product.spec.file_stem();
    let shipment = Shipment { mode: Mode::Link, images: &images, name, marks: product.marks() };
    let fatbin = ship(product, log, shipment, &purpose).await?;

    let compile = product.recipes.command(Mode::Link, product.targets.any(), Tool::HostCompiler)?;
    let main = compile.args.iter().map(String::as_str).find(|arg| arg.ends_with("link.stub"));
    let main = compile.expect("link.stub", main)?;
    let text =
        generated_text(product, log, None, Mode::Link, main.into(), vec![list, fatbin]).await?;
    compile_host(product, log, None, Mode::Link, &text).await
}

/// The linked cubin, and the named C file that lists the objects which went into it.
async fn link_objects(
    product: &Product<'_>,
    log: &Log,
    objects: &[Blob],
    weight: u64,
    target: Target,
) -> Result<(Image, (String, Blob))> {
    let arch = target.arch();
    let mut command = link_command(product, arch)?;
    let list = command.args.iter().find_map(|arg| arg.strip_prefix("--register-link-binaries="));
    let list = command.expect("--register-link-binaries", list)?;
    if product.spec.lto {
        command.args.extend(lto_flags(product, arch)?);
    }
    let extension = if product.host.is_msvc { "obj" } else { "o" };
    let archive_name = |number: usize| {
        format!("archive-{number}.{}", if product.host.is_msvc { "lib" } else { "a" })
    };
    command.args.extend((0..product.device_archives.len()).map(archive_name));
    let step = link_step(product, command, arch, objects, extension)?.output(&list);
    let archives = product.device_archives.iter().enumerate();
    let step = archives.fold(step, |step, (number, path)| {
        step.linked_input(archive_name(number), product.track(path))
    });
    let step = if product.spec.lto { with_nvvm(product, step, arch)? } else { step };
    let purpose = product.purpose(None, vec![arch], Stage::Link, weight);
    let output = product.run(log, step, &purpose).await?;
    let [cubin, listed] = &output.files[..] else {
        return Err(Error::bug("a link has other outputs than were asked for"));
    };

    let mut contents = cubin.clone();
    // Without LTO, the simulator finds the PTX in the cubins of the sources' own objects.
    if product.spec.lto && product.targets.simulated == Some(arch) {
        let merge = merge_step(product, link_command(product, arch)?, arch, objects, extension)?;
        let merged = product.run(log, merge, &purpose).await?.first()?;
        let clean = without_step_dir_step(&merged);
        let ptx = product.run(log, clean, &purpose.at(Stage::Bookkeeping)).await?.files;
        contents = with_ptx_if_simulated(product, log, contents, &ptx, &purpose).await?;
    }
    Ok((Image { mode: Mode::Link, target, contents }, (list, listed.clone())))
}
