//! The steps from a source's text to a shard's PTX.

use cuda_fatbin::Arch;

use super::shard_ptx;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::sorted::set_of;
use crate::exec::{Blob, FunctionInput, Step};
use crate::kernels::ptx;
use crate::product::steps::{front_end_step, link_command, merge_step, pack_ir_step};
use crate::product::{Mode, Product};
use crate::toolkit::{NvccCommand, Tool};

const OPTIONS_FILE: &str = "used.txt";

/// What to take from the IR for one shard and architecture.
pub(super) struct Request<'a> {
    pub kernels: Vec<&'a str>,
    pub variables: Vec<&'a str>,
    /// Stands for the IR in the cache. Without one, any edit runs the step again.
    pub fingerprint: Option<Digest>,
}

/// Its outputs are the link-time IR and the lowered C.
pub(super) fn ir_step(product: &Product, source: usize, arch: Arch, text: &Blob) -> Result<Step> {
    let mut command = product.recipes.command(Mode::Ir, arch, Tool::Cicc)?;
    if !product.spec.linked {
        // Relocatable code would give `static` kernels other symbols than the default build does.
        command.args.retain(|arg| arg != "--device-c");
    }
    let lowered = command.expect("lowered C", command.value("--gen_device_file_name"))?;
    Ok(front_end_step(product, command, source, text)?.output(lowered))
}

/// Optimises the kernels of `request` into PTX, which may hold others too.
pub(super) fn optimise_step(
    product: &Product,
    arch: Arch,
    irs: &[Blob],
    request: &Request,
) -> Result<Step> {
    let mut command = link_command(product, arch)?;
    // The symbols may be too many for a command line.
    command.args.extend(["--options-file", OPTIONS_FILE].map(String::from));
    let draft = product
        .recipes
        .command(Mode::Ir, arch, Tool::Cicc)?
        .args
        .into_iter()
        .find(|arg| arg.starts_with("--Ofast-compile="));
    command.args.extend(draft);
    // An empty list would keep all kernels, and no symbol has a dot. A variable that is not
    // listed is folded into the code as if the host could not write it.
    let list =
        |symbols: &[&str]| if symbols.is_empty() { ".".to_owned() } else { symbols.join(",") };
    let options = format!(
        "--kernels-used={}\n--variables-used={}\n",
        list(&request.kernels),
        list(&request.variables)
    );
    let step = merge_step(product, command, arch, irs, "fatbin")?;
    let step = match request.fingerprint {
        // The front end's options and programs shape the IR, but do not show in the lowered C.
        Some(fingerprint) => {
            step.with_blobs_known_by(fingerprint).depends_on(front_end_identity(product, arch)?)
        }
        None => step,
    };
    Ok(step.text_input(OPTIONS_FILE, options))
}

/// The key of the steps that would make packed IR of an empty source.
fn front_end_identity(product: &Product, arch: Arch) -> Result<String> {
    let nothing = Blob { path: Default::default(), digest: blake3::hash(b"") };
    let mut identity = pack_ir_step(product, arch, &nothing)?.key().to_string();
    for source in 0..product.spec.sources.len() {
        identity += &ir_step(product, source, arch, &nothing)?.key().to_hex();
    }
    Ok(identity)
}

/// It has no output if the PTX is not as expected.
pub(super) fn canonical_step(ptx: &Blob, request: &Request) -> Step {
    let canonical = |input: &FunctionInput| {
        let kernels = set_of(input.args[0].split_terminator(','));
        let variables = Vec::from_iter(input.args[1].split_terminator(','));
        let ptx =
            shard_ptx::canonical(&ptx::without_step_dir(&input.text(0)), &kernels, &variables);
        Ok(Vec::from_iter(ptx.map(String::into_bytes)))
    };
    let args = vec![request.kernels.join(","), request.variables.join(",")];
    Step::function("canonical PTX", canonical, [ptx.clone()], args)
}
