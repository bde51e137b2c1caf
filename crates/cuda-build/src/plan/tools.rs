//! Turns the commands of nvcc's recipes into steps.

use std::path::Path;

use cuda_fatbin::{Arch, Target};

use super::{About, Action, Input, Planner, Stage, Step, StepId};
use crate::base::digest::Key;
use crate::base::error::{Error, Result};
use crate::output::manifest::file_stem;
use crate::run::Blob;
use crate::toolkit::{Command, Mode, OBJECT};

const MODULE_ID: &str = "unit.module_id";

impl Planner<'_> {
    fn push(&mut self, action: Action, inputs: Vec<(String, Input)>, about: About) -> StepId {
        self.steps.push(Step { action, inputs, about });
        self.steps.len() - 1
    }

    /// A step that runs in this process.
    pub(super) fn internal(&mut self, action: Action, ptx: StepId) -> StepId {
        let about: About = self.steps[ptx].about.at(Stage::Bookkeeping);
        self.push(action, vec![(String::new(), Input::Step(ptx))], about)
    }

    fn tool(&mut self, command: Command, inputs: Vec<(String, Input)>, about: About) -> StepId {
        let created = command.args.iter().find_map(|arg| arg.strip_prefix("--create="));
        let output: String = created.or(command.value("-o")).unwrap_or_default().to_owned();
        self.push(Action::Tool { command: Box::new(command), output }, inputs, about)
    }

    fn command(&self, mode: Mode, arch: Arch, tool: &str) -> Result<Command> {
        self.job.recipes.get(mode, arch)?.command(tool)
    }

    /// The name under which the tool after cicc expects cicc's output.
    fn front_end_output(&self, mode: Mode, arch: Arch) -> Result<String> {
        Ok(self.command(mode, arch, "cicc")?.value("-o").unwrap_or_default().to_owned())
    }

    pub(super) fn front_end(&mut self, mode: Mode, text: &Blob, about: About) -> Result<StepId> {
        let mut command: Command = self.command(mode, about.archs[0], "cicc")?;
        // cicc would make this up from the source's absolute path and the process, and put it in
        // the names of `static` kernels.
        command.args.retain(|arg| arg != "--gen_module_id_file");
        command.set_value("--module_id_file_name", MODULE_ID);
        // These are for the host pass, and `nvcc -ptx` does without them too.
        for output in ["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"] {
            command.remove_value(output);
        }
        let source: &str = &self.job.spec.sources[about.source.unwrap_or_default()].label;
        let name = command.args.iter().find(|arg| arg.ends_with(".ii")).cloned();
        let mut inputs: Vec<(String, Input)> = vec![
            (name.unwrap_or_default(), Input::Blob(text.clone())),
            (MODULE_ID.to_owned(), Input::Text(module_id(source))),
        ];
        inputs.extend(command.libdevice().map(|path| (String::new(), Input::Implicit(path))));
        Ok(self.tool(command, inputs, about))
    }

    pub(super) fn assemble(&mut self, mode: Mode, ptx: StepId, about: About) -> Result<StepId> {
        let arch: Arch = about.archs[0];
        let inputs = vec![(self.front_end_output(mode, arch)?, Input::Step(ptx))];
        Ok(self.tool(self.command(mode, arch, "ptxas")?, inputs, about))
    }

    /// A fatbin of one image. Each is packed alone, so that it is compressed only once.
    pub(super) fn pack(&mut self, target: Target, image: StepId, after: StepId) -> Result<StepId> {
        let mut command: Command = self.command(Mode::Whole, target.arch(), "fatbinary")?;
        let wanted = |arg: &str| arg.ends_with(".ptx") == target.is_virtual();
        command.args.retain(|arg| !arg.starts_with("--image") || wanted(arg));
        // `inspect` and NVIDIA's tools name the image after this.
        command.args.retain(|arg| !arg.starts_with("--ident="));
        command.args.insert(0, format!("--ident={}", file_stem(&self.job.spec.name)));
        let name = command.args.iter().find_map(|arg| Some(arg.split_once(",file=")?.1.to_owned()));
        let inputs = vec![
            (name.unwrap_or_default(), Input::Step(image)),
            (String::new(), Input::After(after)),
        ];
        let about: About = self.steps[image].about.at(Stage::Pack);
        Ok(self.tool(command, inputs, about))
    }

    /// One source as LTO IR, in the fatbin that nvlink wants it in.
    pub(super) fn ir(&mut self, text: &Blob, about: About) -> Result<StepId> {
        let arch: Arch = about.archs[0];
        let ir: StepId = self.front_end(Mode::Ir, text, about.clone())?;
        let inputs = vec![(self.front_end_output(Mode::Ir, arch)?, Input::Step(ir))];
        Ok(self.tool(self.command(Mode::Ir, arch, "fatbinary")?, inputs, about.at(Stage::Pack)))
    }

    /// nvlink records its command line in the cubin, so that must name no folder.
    fn nvlink(&self, parts: &[StepId], extension: &str, arch: Arch) -> Result<LinkStep> {
        let original: Command = self.command(Mode::Link, arch, "nvlink")?;
        let mut command: Command = original.clone();
        command.remove_value("--host-ccbin");
        command.remove_value("-o");
        let is_dropped = |arg: &str| arg == OBJECT || arg == "-lcudadevrt" || arg.starts_with("-L");
        command.args.retain(|arg| !is_dropped(arg) && !arg.starts_with("-cpu-arch"));
        let named =
            |(index, step): (usize, &StepId)| (part_name(index, extension), Input::Step(*step));
        let inputs: Vec<(String, Input)> = parts.iter().enumerate().map(named).collect();
        command.args.extend(inputs.iter().map(|(name, _)| name.clone()));
        Ok(LinkStep { original, command, inputs })
    }

    pub(super) fn link(&mut self, cubins: &[StepId], about: About) -> Result<StepId> {
        let LinkStep { original, mut command, mut inputs } =
            self.nvlink(cubins, "cubin", about.archs[0])?;
        if let Some(library) = original.device_runtime() {
            let name: String = library.file_name().unwrap_or_default().to_string_lossy().into();
            command.args.extend(["-L.", "-lcudadevrt"].map(String::from));
            inputs.push((name, Input::Toolkit(library)));
        }
        command.args.extend(["-o", "linked.cubin"].map(String::from));
        Ok(self.tool(command, inputs, about))
    }

    /// One PTX for all sources. `nvcc -dlink` would drop the PTX without a word.
    pub(super) fn merge(
        &mut self,
        irs: &[StepId],
        after: Option<StepId>,
        about: About,
    ) -> Result<StepId> {
        let arch: Arch = about.archs[0];
        let LinkStep { original, mut command, mut inputs } = self.nvlink(irs, "fatbin", arch)?;
        let (Some(libnvvm), Some(libdevice)) = (original.libnvvm(), original.libdevice()) else {
            return Err(Error::new(format!(
                "linking several sources needs libnvvm and libdevice, which the toolkit of {} \
                 lacks. Install its NVVM package, or run `cargo cuda-embed toolkit install`",
                original.program.display()
            )));
        };
        let nvvm: String = if cfg!(windows) {
            let dir: &Path = libdevice.ancestors().nth(2).unwrap_or(&libdevice);
            inputs.push((String::new(), Input::Implicit(libnvvm)));
            dir.to_string_lossy().into_owned()
        } else {
            inputs.push(("nvvm/lib64/libnvvm.so".to_owned(), Input::Toolkit(libnvvm)));
            inputs.push(("nvvm/libdevice/libdevice.10.bc".to_owned(), Input::Toolkit(libdevice)));
            "nvvm".to_owned()
        };
        let nvvm = format!("-nvvmpath={nvvm}");
        command.args.extend(["-dlto", "--emit-ptx", &nvvm, "-o", "linked.ptx"].map(String::from));
        inputs.extend(after.map(|step| (String::new(), Input::After(step))));
        let merged: StepId = self.tool(command, inputs, about);
        // Before CUDA 13.5, LTO loses the `a` of sm_90a.
        Ok(self.internal(Action::Retarget(arch), merged))
    }
}

struct LinkStep {
    original: Command,
    command: Command,
    inputs: Vec<(String, Input)>,
}

/// What nvlink calls a module's source in its messages.
pub(crate) fn part_name(source: usize, extension: &str) -> String {
    format!("source-{source}.{extension}")
}

/// In the shape of nvcc's own: a hash, then the file's name with its length.
fn module_id(source: &str) -> String {
    let hash: String = Key::new("module id").add(source).hex();
    let file: &str = source.rsplit('/').next().unwrap_or(source);
    let name: String = file.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16])
}
