//! Turns the commands of nvcc's plans into steps.

use cuda_embed_manifest::Marks;
use cuda_fatbin::{Arch, Target};

use super::arguments::OBJECT;
use super::{Compilation, Mode};
use crate::base::digest::Key;
use crate::base::error::{Error, Result, bail};
use crate::exec::{Blob, Command, Step};
use crate::toolkit::Tool;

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

/// The file in one of fatbinary's `--image3=kind=elf,sm=80,file=a.cubin`.
pub(crate) fn image_file(arg: &str) -> Option<&str> {
    Some(arg.strip_prefix("--image")?.split_once(",file=")?.1)
}

/// What nvlink calls a module's source in its messages.
pub(super) fn part_name(source: usize, extension: &str) -> String {
    format!("source-{source}.{extension}")
}

impl Compilation<'_> {
    /// cicc's command without the files for host code, as `nvcc -ptx` runs it.
    pub fn front_end_command(&self, mode: Mode, arch: Arch) -> Result<Command> {
        let mut command = self.recipes.command(mode, arch, Tool::Cicc)?;
        for output in ["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"] {
            command.remove_value(output);
        }
        Ok(command)
    }

    /// Runs a command of cicc's on `text`. The step's first output is the PTX or IR.
    pub fn front_end_step(&self, command: Command, source: usize, text: &Blob) -> Result<Step> {
        self.front_end_step_with_id(command, self.module_id(source), text)
    }

    pub(super) fn front_end_step_with_id(
        &self,
        mut command: Command,
        module_id: String,
        text: &Blob,
    ) -> Result<Step> {
        self.use_own_module_id(&mut command);
        let (input, output) = (command.preprocessed_input()?, output_of(&command)?);
        // sccache does not know these options.
        let is_wrappable = !command.has("-lto") && !command.has("--device-syntax-only");
        let libdevice = command.libdevice();
        let step = self.tool_step(command).input(input, text).output(output);
        let step = step.text_input(MODULE_ID_FILE, module_id);
        let step = libdevice.iter().fold(step, |step, path| step.implicit_input(self.track(path)));
        Ok(if is_wrappable { step.wrappable() } else { step })
    }

    /// The tool would make an id from the source's absolute path and the process, and put it in the
    /// names of `static` kernels.
    pub fn use_own_module_id(&self, command: &mut Command) {
        command.args.retain(|arg| arg != "--gen_module_id_file");
        command.set_value("--module_id_file_name", MODULE_ID_FILE);
    }

    /// In the shape of nvcc's own: a hash, then the file's name with its length.
    pub fn module_id(&self, source: usize) -> String {
        let (label, package) = (&self.spec.sources[source].label, &self.session.package);
        let mut key = Key::new("module id");
        key.add(label);
        // A linked library's ids are in the program's symbols, so no other library may share them.
        if self.spec.library.is_some() && self.spec.linked {
            key.add(&package.name).add(&package.version).add(&self.spec.name);
        }
        let (hash, file) = (key.hex(), label.rsplit('/').next().unwrap_or(label));
        let name = file.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16])
    }

    /// The name under which the next tool expects cicc's output.
    fn front_end_output(&self, mode: Mode, arch: Arch) -> Result<String> {
        output_of(&self.recipes.command(mode, arch, Tool::Cicc)?)
    }

    pub fn assemble_step(&self, mode: Mode, arch: Arch, ptx: &Blob) -> Result<Step> {
        let command = self.recipes.command(mode, arch, Tool::Ptxas)?;
        let (input, output) = (self.front_end_output(mode, arch)?, output_of(&command)?);
        Ok(self.tool_step(command).input(input, ptx).output(output).wrappable())
    }

    pub fn marks(&self) -> Marks {
        let draft = self.session.draft && self.session.toolkit.has_option("--Ofast-compile");
        Marks { draft, relocatable: self.spec.relocatable, ..Marks::default() }
    }

    /// `inspect` and NVIDIA's tools name an image after this.
    pub fn set_identifier(&self, fatbinary: &mut Command, marks: Marks) {
        let identifier = marks.identifier(&self.spec.file_stem());
        fatbinary.args.retain(|arg| !arg.starts_with("--ident="));
        fatbinary.args.insert(0, format!("--ident={identifier}"));
    }

    /// A fatbin of one image. Each is packed alone, so that it is compressed only once.
    pub fn pack_step(&self, mode: Mode, target: Target, image: &Blob) -> Result<Step> {
        self.marked_pack_step(mode, target, image, self.marks())
    }

    pub(super) fn marked_pack_step(
        &self,
        mode: Mode,
        target: Target,
        image: &Blob,
        marks: Marks,
    ) -> Result<Step> {
        let mut command = self.recipes.command(mode, target.arch(), Tool::Fatbinary)?;
        let is_wanted = |file: &str| file.ends_with(".ptx") == target.is_virtual();
        command.args.retain(|arg| image_file(arg).is_none_or(is_wanted));
        self.set_identifier(&mut command, marks);
        let input = command.expect("image", command.args.iter().find_map(|arg| image_file(arg)))?;
        let output = output_of(&command)?;
        Ok(self.tool_step(command).input(input, image).output(output))
    }

    /// Puts link-time IR in the fatbin that nvlink wants it in.
    pub fn pack_ir_step(&self, arch: Arch, ir: &Blob) -> Result<Step> {
        let command = self.recipes.command(Mode::Ir, arch, Tool::Fatbinary)?;
        let (input, output) = (self.front_end_output(Mode::Ir, arch)?, output_of(&command)?);
        Ok(self.tool_step(command).input(input, ir).output(output))
    }

    /// nvlink's command with no files. It records its arguments in the cubin, so they name no folder.
    pub fn link_command(&self, arch: Arch) -> Result<Command> {
        let mut command = self.recipes.command(Mode::Link, arch, Tool::Nvlink)?;
        command.remove_value("--host-ccbin");
        command.remove_value("-o");
        let is_dropped = |arg: &str| {
            [OBJECT, DEVICE_RUNTIME].contains(&arg)
                || ["-L", "/LIBPATH:"].iter().any(|start| arg.starts_with(start))
        };
        command.args.retain(|arg| !is_dropped(arg));
        if self.spec.library.is_none() {
            command.args.retain(|arg| !arg.starts_with("-cpu-arch"));
        }
        Ok(command)
    }

    /// Links one part for each source into a cubin. `extension` says what kind of file they are.
    pub fn link_step(
        &self,
        mut command: Command,
        arch: Arch,
        parts: &[Blob],
        extension: &str,
    ) -> Result<Step> {
        let runtime = self.recipes.command(Mode::Link, arch, Tool::Nvlink)?.device_runtime();
        command.args.extend((0..parts.len()).map(|source| part_name(source, extension)));
        command.args.extend(runtime.iter().flat_map(|_| ["-L.", DEVICE_RUNTIME].map(String::from)));
        command.args.extend(["-o", "linked.cubin"].map(String::from));
        let mut step = with_parts(self.tool_step(command), parts, extension).output("linked.cubin");
        if let Some((library, name)) =
            runtime.as_ref().and_then(|path| Some((path, path.file_name()?)))
        {
            step = step.linked_input(name.to_string_lossy(), self.track(library));
        }
        Ok(step)
    }

    /// One PTX from the packed IR of all sources. `nvcc -dlink` would drop the PTX without a word.
    pub fn merge_step(
        &self,
        mut command: Command,
        arch: Arch,
        irs: &[Blob],
        extension: &str,
    ) -> Result<Step> {
        command.args.extend((0..irs.len()).map(|source| part_name(source, extension)));
        command.args.extend(self.lto_flags(arch)?);
        command.args.extend(["--emit-ptx", "-o", "linked.ptx"].map(String::from));
        self.with_nvvm(
            with_parts(self.tool_step(command), irs, extension).output("linked.ptx"),
            arch,
        )
    }

    /// What nvlink needs to optimise IR. Its step also needs [`Self::with_nvvm`].
    pub fn lto_flags(&self, arch: Arch) -> Result<[String; 3]> {
        let front_end = self.recipes.command(Mode::Ir, arch, Tool::Cicc)?;
        let flush = front_end.args.iter().rfind(|arg| arg.starts_with("-ftz="));
        let flush = front_end.expect("-ftz", flush.map(String::as_str))?;
        // nvlink ignores the IR's own floating-point options (flushing, division, square roots and
        // fusing) unless it is given one for NVVM. It refuses a second copy of most, but not of this.
        Ok(["-dlto".to_owned(), "-nvvmpath=nvvm".to_owned(), format!("-Xnvvm={flush}")])
    }

    /// Gives nvlink the optimiser, which the wheels keep where it does not look.
    pub fn with_nvvm(&self, step: Step, arch: Arch) -> Result<Step> {
        let nvlink = self.recipes.command(Mode::Link, arch, Tool::Nvlink)?;
        let (Some(libnvvm), Some(libdevice)) = (nvlink.libnvvm(), nvlink.libdevice()) else {
            bail!(
                Toolkit: "linking several sources needs libnvvm and libdevice, which the toolkit of {} \
                 lacks. Install its NVVM package, or run `cargo cuda-embed toolkit install`",
                nvlink.program.display()
            );
        };
        let (libnvvm, libdevice) = (self.track(&libnvvm), self.track(&libdevice));
        let step = step.linked_input(OPTIMISER, libnvvm);
        Ok(step.linked_input("nvvm/libdevice/libdevice.10.bc", libdevice))
    }
}

fn with_parts(step: Step, parts: &[Blob], extension: &str) -> Step {
    parts
        .iter()
        .enumerate()
        .fold(step, |step, (source, part)| step.input(part_name(source, extension), part))
}

impl Command {
    /// The preprocessed file that cicc or cudafe++ reads.
    pub fn preprocessed_input(&self) -> Result<String> {
        self.expect("input", self.args.iter().map(String::as_str).find(|arg| arg.ends_with(".ii")))
    }

    pub fn expect_value(&self, flag: &str) -> Result<String> {
        self.expect(flag, self.value(flag))
    }

    /// A part of the command that we rely on, or an error that shows the command.
    pub fn expect(&self, what: &str, found: Option<&str>) -> Result<String> {
        found.map(str::to_owned).ok_or_else(|| {
            Error::new(format!(
                "cuda-build finds no {what} in this command of nvcc's:\n  {self}\nRemove the flag that changes it, or update cuda-build"
            ))
        })
    }
}
