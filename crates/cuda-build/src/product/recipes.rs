//! The commands that nvcc would run for one product's options, on files with fixed names.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use cuda_fatbin::Arch;

use super::targets::Targets;
use super::{Mode, Session, arguments};
use crate::base::error::{Result, bail};
use crate::base::sorted::set_of;
use crate::exec::Command;
use crate::spec::{SourceKind, Spec};
use crate::toolkit::{HostChoice, Plan, Platform, Tool};

const ARCH_LIST: &str = "-D__CUDA_ARCH_LIST__=";

/// nvcc's plans for one product, asked for as they are needed.
pub(crate) struct Recipes<'a> {
    session: &'a Session,
    spec: Rc<Spec>,
    host: HostChoice,
    /// What `cc` would pass for a library's C++ and for its C.
    cpp_flags: Vec<String>,
    c_flags: Vec<String>,
    /// The value of `__CUDA_ARCH_LIST__`.
    arch_list: String,
    /// The architecture that gets line information for the simulator's reports.
    simulated: Option<Arch>,
    known: RefCell<HashMap<(Mode, Arch), Rc<Plan>>>,
}

impl<'a> Recipes<'a> {
    pub fn new(session: &'a Session, spec: Rc<Spec>, targets: &Targets) -> Result<Self> {
        let platform =
            if spec.library.is_some() { Platform::CargoTarget } else { Platform::BuildMachine };
        let host = session.toolkit.choose_host(
            spec.host_compiler.as_deref(),
            platform,
            &session.package.dir,
        )?;
        let flags_of_cc = |is_cpp: bool, is_needed: bool| match is_needed {
            true => session.toolkit.flags_of_cc(host.compiler.as_deref(), is_cpp, &session.package),
            false => Ok(Vec::new()),
        };
        let cpp_flags = flags_of_cc(true, spec.library.is_some())?;
        let c_flags =
            flags_of_cc(false, spec.sources.iter().any(|it| matches!(it.kind, SourceKind::C)))?;
        let listed = Some(targets.built_archs()).filter(|built| !built.is_empty());
        let listed = listed.unwrap_or_else(|| targets.described.clone());
        let numbers = set_of(listed.iter().map(|arch| arch.number() * 10));
        let arch_list = Vec::from_iter(numbers.iter().map(u32::to_string)).join(",");
        let simulated = targets.simulated;
        Ok(Self {
            session,
            spec,
            host,
            cpp_flags,
            c_flags,
            arch_list,
            simulated,
            known: RefCell::default(),
        })
    }

    /// The mode in which the sources become machine code.
    pub fn source_mode(&self) -> Mode {
        if self.spec.is_separately_compiled() { Mode::Relocatable } else { Mode::Whole }
    }

    pub fn host_flags(&self, mode: Mode) -> &[String] {
        if mode == Mode::C { &self.c_flags } else { &self.cpp_flags }
    }

    /// The flag in `CXXFLAGS` that names a C++ standard, unless the build script names one itself.
    fn inherited_standard(&self, arch: Arch) -> Result<Option<&String>> {
        let is_standard = |flag: &str| {
            ["-std=", "-std:", "/std:", "--std="].iter().any(|it| flag.starts_with(it))
        };
        let is_named = self
            .spec
            .flags
            .for_arch(arch)?
            .iter()
            .any(|it| is_standard(it) || ["-std", "--std"].contains(it));
        Ok(self.cpp_flags.iter().rfind(|flag| is_standard(flag) && !is_named))
    }

    pub fn plan(&self, mode: Mode, arch: Arch) -> Result<Rc<Plan>> {
        if let Some(plan) = self.known.borrow().get(&(mode, arch)) {
            return Ok(plan.clone());
        }
        let Session { toolkit, draft, .. } = self.session;
        let is_simulated = self.simulated == Some(arch);
        let mut args = arguments::for_nvcc(&self.spec, mode, arch, toolkit, *draft, is_simulated)?;
        // Host and device code must be read by one standard.
        args.extend(self.inherited_standard(arch)?.map(|flag| arguments::standard_for_nvcc(flag)));
        let plan = Rc::new(toolkit.plan(&args, &self.host, &self.spec.title())?);
        if mode == Mode::Whole && plan.command(Tool::Cicc)?.has("--device-c") {
            bail!(
                "nvcc would leave {} unlinked, and no driver loads such code. Take -rdc=true or -dc \
                 out of the script or variable that names nvcc, and write `.rdc(true)` in build.rs",
                self.spec.title()
            );
        }
        self.known.borrow_mut().insert((mode, arch), plan.clone());
        Ok(plan)
    }

    pub fn command(&self, mode: Mode, arch: Arch, tool: Tool) -> Result<Command> {
        let mut command = self.plan(mode, arch)?.command(tool)?;
        match (self.spec.data_model.foreign_sign_of_char(), tool) {
            (Some(sign), Tool::Cicc | Tool::Cudafe) => {
                command.args.retain(|arg| arg != "--unsigned_chars");
                command.args.insert(0, format!("--{sign}_chars"));
            }
            (Some(sign), _) if tool.is_host_compiler() => {
                let flag =
                    if is_msvc(&command) { "-J".to_owned() } else { format!("-f{sign}-char") };
                command.args.insert(0, flag);
            }
            _ => {}
        }
        Ok(command)
    }

    /// A command of the host compiler with all of the product's flags for it, and no file names.
    pub fn host_command(&self, mode: Mode, arch: Arch, tool: Tool) -> Result<Command> {
        let mut command = self.command(mode, arch, tool)?;
        command.remove_value("-o");
        command.remove_value(">");
        let is_file = |arg: &str| {
            arg == mode.input()
                || [".cudafe1.cpp", "link.stub"].iter().any(|end| arg.ends_with(end))
                || ["-Fi", "-Fo"].iter().any(|start| arg.starts_with(start))
        };
        command.args.retain(|arg| !is_file(arg));
        // CUB puts this list into its namespace, so it must not differ from target to target.
        for arg in command.args.iter_mut().filter(|arg| arg.starts_with(ARCH_LIST)) {
            *arg = format!("{ARCH_LIST}{}", self.arch_list);
        }
        if is_msvc(&command) {
            // CCCL needs the conforming preprocessor and a true `__cplusplus`.
            command
                .args
                .extend(["-Zc:preprocessor", "-Zc:__cplusplus", "-utf-8"].map(String::from));
        }
        // The last flag wins, so the defaults go first and the user's own last.
        command.args.splice(0..0, self.host_flags(mode).iter().cloned());
        // nvcc has no word for GNU's dialects.
        command.args.extend(self.inherited_standard(arch)?.filter(|_| mode != Mode::C).cloned());
        command
            .args
            .extend(self.spec.library.iter().flat_map(|library| library.host_flags.clone()));
        Ok(command)
    }

    /// A command that preprocesses a user's source to standard output, in the package's folder.
    pub fn preprocess_command(&self, mode: Mode, arch: Arch, tool: Tool) -> Result<Command> {
        let mut command = self.host_command(mode, arch, tool)?;
        command.replace("-c", "-E");
        let [first, last] =
            arguments::for_preprocessor(&self.spec, &self.session.package, is_msvc(&command));
        command.args.splice(0..0, first);
        command.args.extend(last);
        Ok(command)
    }
}

fn is_msvc(command: &Command) -> bool {
    command.tool().eq_ignore_ascii_case("cl")
}
