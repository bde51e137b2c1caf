//! Turns the commands of nvcc's plans into steps.

use cuda_fatbin::Arch;

use super::arguments::OBJECT;
use super::{Mode, Product};
use crate::base::error::{Result, bail};
use crate::exec::{Blob, Command, Step};
use crate::toolkit::{NvccCommand, Tool};

pub(crate) const MODULE_ID_FILE: &str = "unit.module_id";
/// How nvcc names the library behind dynamic parallelism to nvlink.
const DEVICE_RUNTIME: &str = if cfg!(windows) { "cudadevrt.lib" } else { "-lcudadevrt" };
/// Where nvlink looks for the optimiser, given `-nvvmpath=nvvm`.
const OPTIMISER: &str =
    if cfg!(windows) { "nvvm/bin/nvvm64_40_0.dll" } else { "nvvm/lib64/libnvvm.so" };

/// The file that a tool writes.
pub(crate) fn output_of(command: &Command) -> Result<String> {
    let created = command.args.iter().find_map(|arg| arg.strip_prefix("--create="));
    command.expect("output", created.or(command.value("-o")))
}

/// What nvlink calls a module's source in its messages.
pub(super) fn part_name(source: usize, extension: &str) -> String {
    format!("source-{source}.{extension}")
}

/// cicc's command without the files for host code, as `nvcc -ptx` runs it.
pub(crate) fn front_end_command(product: &Product, mode: Mode, arch: Arch) -> Result<Command> {
    let mut command = product.recipes.command(mode, arch, Tool::Cicc)?;
    for output in ["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"] {
        command.remove_value(output);
    }
    Ok(command)
}

/// Runs a command of cicc's on `text`. The step's first output is the PTX or IR.
pub(crate) fn front_end_step(
    product: &Product,
    command: Command,
    source: usize,
    text: &Blob,
) -> Result<Step> {
    front_end_step_with_id(product, command, product.module_id(source), text)
}

pub(crate) fn front_end_step_with_id(
    product: &Product,
    mut command: Command,
    module_id: String,
    text: &Blob,
) -> Result<Step> {
    use_own_module_id(&mut command);
    let (input, output) = (command.preprocessed_input()?, output_of(&command)?);
    // sccache does not know this option.
    let is_wrappable = !command.has("-lto");
    let libdevice = command.libdevice();
    let step = product.tool_step(command).input(input, text).output(output);
    let step = step.text_input(MODULE_ID_FILE, module_id);
    let step = libdevice.iter().fold(step, |step, path| step.implicit_input(product.track(path)));
    Ok(if is_wrappable { step.wrappable() } else { step })
}

/// The tool would make an id from the source's absolute path and the process, and put it in the
/// names of `static` kernels.
pub(crate) fn use_own_module_id(command: &mut Command) {
    command.args.retain(|arg| arg != "--gen_module_id_file");
    command.set_value("--module_id_file_name", MODULE_ID_FILE);
}

/// The name under which the next tool expects cicc's output.
fn front_end_output(product: &Product, mode: Mode, arch: Arch) -> Result<String> {
    output_of(&product.recipes.command(mode, arch, Tool::Cicc)?)
}

pub(crate) fn assemble_step(
    product: &Product,
    mode: Mode,
    arch: Arch,
    ptx: &Blob,
    flags: &[&str],
) -> Result<Step> {
    let mut command = product.recipes.command(mode, arch, Tool::Ptxas)?;
    command.args.splice(0..0, flags.iter().map(|flag| flag.to_string()));
    let (input, output) = (front_end_output(product, mode, arch)?, output_of(&command)?);
    Ok(product.tool_step(command).input(input, ptx).output(output).wrappable())
}

/// Puts link-time IR in the fatbin that nvlink wants it in.
pub(crate) fn pack_ir_step(product: &Product, arch: Arch, ir: &Blob) -> Result<Step> {
    let command = product.recipes.command(Mode::Ir, arch, Tool::Fatbinary)?;
    let (input, output) = (front_end_output(product, Mode::Ir, arch)?, output_of(&command)?);
    Ok(product.tool_step(command).input(input, ir).output(output))
}

/// nvlink's command with no files. It records its arguments in the cubin, so they name no folder.
pub(crate) fn link_command(product: &Product, arch: Arch) -> Result<Command> {
    let mut command = product.recipes.command(Mode::Link, arch, Tool::Nvlink)?;
    command.remove_value("--host-ccbin");
    command.remove_value("-o");
    let is_dropped = |arg: &str| {
        [OBJECT, DEVICE_RUNTIME].contains(&arg)
            || ["-L", "/LIBPATH:"].iter().any(|start| arg.starts_with(start))
    };
    command.args.retain(|arg| !is_dropped(arg));
    if product.spec.library.is_none() {
        command.args.retain(|arg| !arg.starts_with("-cpu-arch"));
    }
    Ok(command)
}

/// Links one part for each source into a cubin. `extension` says what kind of file they are.
pub(crate) fn link_step(
    product: &Product,
    mut command: Command,
    arch: Arch,
    parts: &[Blob],
    extension: &str,
) -> Result<Step> {
    let runtime = product.recipes.command(Mode::Link, arch, Tool::Nvlink)?.device_runtime();
    command.args.extend((0..parts.len()).map(|source| part_name(source, extension)));
    command.args.extend(runtime.iter().flat_map(|_| ["-L.", DEVICE_RUNTIME].map(String::from)));
    command.args.extend(["-o", "linked.cubin"].map(String::from));
    let mut step = with_parts(product.tool_step(command), parts, extension).output("linked.cubin");
    if let Some((library, name)) = runtime.as_ref().and_then(|path| Some((path, path.file_name()?)))
    {
        step = step.linked_input(name.to_string_lossy(), product.track(library));
    }
    Ok(step)
}

/// One PTX from the packed IR of all sources. `nvcc -dlink` would drop the PTX without a word.
pub(crate) fn merge_step(
    product: &Product,
    mut command: Command,
    arch: Arch,
    irs: &[Blob],
    extension: &str,
) -> Result<Step> {
    command.args.extend((0..irs.len()).map(|source| part_name(source, extension)));
    command.args.extend(lto_flags(product, arch)?);
    command.args.extend(["--emit-ptx", "-o", "linked.ptx"].map(String::from));
    with_nvvm(
        product,
        with_parts(product.tool_step(command), irs, extension).output("linked.ptx"),
        arch,
    )
}

/// What nvlink needs to optimise IR. Its step also needs [`with_nvvm`].
pub(crate) fn lto_flags(product: &Product, arch: Arch) -> Result<[String; 3]> {
    let front_end = product.recipes.command(Mode::Ir, arch, Tool::Cicc)?;
    let flush = front_end.args.iter().rfind(|arg| arg.starts_with("-ftz="));
    let flush = front_end.expect("-ftz", flush.map(String::as_str))?;
    // nvlink ignores the IR's own floating-point options (flushing, division, square roots and
    // fusing) unless it is given one for NVVM. It refuses a second copy of most, but not of this.
    Ok(["-dlto".to_owned(), "-nvvmpath=nvvm".to_owned(), format!("-Xnvvm={flush}")])
}

/// Gives nvlink the optimiser, which the wheels keep where it does not look.
pub(crate) fn with_nvvm(product: &Product, step: Step, arch: Arch) -> Result<Step> {
    let nvlink = product.recipes.command(Mode::Link, arch, Tool::Nvlink)?;
    let (Some(libnvvm), Some(libdevice)) = (nvlink.libnvvm(), nvlink.libdevice()) else {
        bail!(
            Toolkit: "linking several sources needs libnvvm and libdevice, which the toolkit of {} \
             lacks. Install its NVVM package, or run `cargo cuda-embed toolkit install`",
            nvlink.program.display()
        );
    };
    let (libnvvm, libdevice) = (product.track(&libnvvm), product.track(&libdevice));
    let step = step.linked_input(OPTIMISER, libnvvm);
    Ok(step.linked_input("nvvm/libdevice/libdevice.10.bc", libdevice))
}

fn with_parts(step: Step, parts: &[Blob], extension: &str) -> Step {
    parts
        .iter()
        .enumerate()
        .fold(step, |step, (source, part)| step.input(part_name(source, extension), part))
}
