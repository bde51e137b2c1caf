//! The commands that nvcc would run for a module's flags, on files with fixed names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cuda_fatbin::{Arch, Target};

use super::dryrun::{self, Command};
use super::host::{self, Choice, Host};
use super::{Toolkit, gencode};
use crate::Compression;
use crate::base::env::lock;
use crate::base::error::{Result, bail, list};
use crate::spec::Spec;

/// The input that nvcc is asked to link.
pub(crate) const OBJECT: &str = if cfg!(windows) { "unit.obj" } else { "unit.o" };

/// What to ask nvcc for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mode {
    /// A finished cubin and its PTX.
    Whole,
    /// A cubin for nvlink.
    Relocatable,
    /// LTO IR in a fatbin, from which nvlink can make one PTX.
    Ir,
    /// PTX with debug information, which holds the types.
    Types,
    /// PTX with the source lines between its instructions.
    Listing,
    Link,
}

pub(crate) struct Recipe(Vec<Command>);

impl Recipe {
    /// The command for `cicc`, `ptxas`, `nvlink` or `fatbinary`.
    pub fn command(&self, tool: &str) -> Result<Command> {
        let mut matching = self.0.iter().filter(|command| command.tool() == tool);
        match (matching.next(), matching.next()) {
            (Some(command), None) => Ok(command.clone()),
            _ => bail!(
                "nvcc plans to run {}, where cuda-build expects {tool} once. Remove the flag that \
                 adds a target or a kind of code: look in build.rs, CUDA_EMBED_FLAGS, \
                 NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS",
                list(self.0.iter().map(Command::tool))
            ),
        }
    }

    pub fn preprocess(&self) -> Result<Command> {
        self.command("cicc")?;
        Ok(self.0[0].clone())
    }
}

/// The recipes of one module, asked for as they are needed.
pub(crate) struct Recipes<'a> {
    pub toolkit: &'a Toolkit<'a>,
    spec: &'a Spec,
    host: Option<Choice>,
    draft: bool,
    known: Mutex<BTreeMap<(Mode, Arch), Arc<Recipe>>>,
}

impl<'a> Recipes<'a> {
    pub fn new(toolkit: &'a Toolkit, spec: &'a Spec, base: &Path, draft: bool) -> Result<Self> {
        let host = toolkit.choose_host(spec.host_compiler.as_deref(), base)?;
        Ok(Self { toolkit, spec, host, draft, known: Mutex::default() })
    }

    /// The recipe by which the module's sources are compiled.
    pub fn sources(&self, arch: Arch) -> Result<Arc<Recipe>> {
        self.get(if self.spec.linked { Mode::Relocatable } else { Mode::Whole }, arch)
    }

    pub fn host(&self, arch: Arch) -> Result<Host> {
        self.toolkit.describe_host(&self.sources(arch)?.preprocess()?)
    }

    pub fn get(&self, mode: Mode, arch: Arch) -> Result<Arc<Recipe>> {
        if let Some(recipe) = lock(&self.known).get(&(mode, arch)) {
            return Ok(recipe.clone());
        }
        let mut commands: Vec<Command> = dryrun::parse(&self.dryrun(self.arguments(mode, arch)?)?)?;
        for command in &mut commands {
            command.program = self.locate(command)?;
            // nvcc makes this absolute, and it would reach debug information and cache keys.
            command.set_value("--orig_src_path_name", "unit.cu");
        }
        let recipe = Arc::new(Recipe(commands));
        lock(&self.known).insert((mode, arch), recipe.clone());
        Ok(recipe)
    }

    fn arguments(&self, mode: Mode, arch: Arch) -> Result<Vec<String>> {
        let (spec, toolkit) = (self.spec, self.toolkit);
        let (sm, ptx) = (gencode(Target::sm(arch)), gencode(Target::compute(arch)));
        let ir = format!("-gencode=arch=compute_{arch},code=lto_{arch}");
        let mut args: Vec<&str> = match mode {
            Mode::Whole => vec!["-fatbin", &sm, &ptx],
            Mode::Relocatable => vec!["-cubin", "-rdc=true", &sm],
            Mode::Ir => vec!["-fatbin", "-rdc=true", &ir],
            Mode::Types => vec!["-ptx", "-G", &ptx],
            Mode::Listing => vec!["-ptx", "-lineinfo", "-src-in-ptx", &ptx],
            Mode::Link => vec!["-dlink", "-cubin", &sm],
        };
        let mut add = |wanted: bool, flag| args.extend(wanted.then_some(flag));
        let is_shipped: bool = !matches!(mode, Mode::Types | Mode::Listing);
        let has_fast_compile: bool = toolkit.has_option("--Ofast-compile");
        add(spec.linked && !is_shipped, "-rdc=true");
        // nvcc refuses -G with LTO, so a linked debug module's PTX has no debug information.
        add(spec.device_debug && is_shipped && mode != Mode::Ir, "-G");
        add(spec.line_info && is_shipped && !spec.device_debug, "-lineinfo");
        add(has_fast_compile && (mode == Mode::Types || self.draft), "-Ofc=max");
        if mode == Mode::Whole {
            args.extend(self.compression()?);
        }
        let flags = if mode == Mode::Types {
            spec.flags.for_types(arch)
        } else {
            spec.flags.for_arch(arch)
        };
        args.extend(flags?);
        args.extend(["--dryrun", "--keep", if mode == Mode::Link { OBJECT } else { "unit.cu" }]);
        Ok(args.into_iter().map(str::to_owned).collect())
    }

    fn compression(&self) -> Result<Vec<&'static str>> {
        const ALL: &str = "-Xfatbin=-compress-all";
        let has_modes: bool = self.toolkit.has_option("--compress-mode");
        Ok(match self.spec.compression {
            Compression::None => vec!["-no-compress"],
            Compression::Default => vec![ALL],
            // Toolkits without modes always use LZ4.
            Compression::Speed if !has_modes => vec![ALL],
            other if !has_modes => bail!(
                "nvcc {} has no `Compression::{other:?}`; use `Compression::Default` or CUDA 12.8",
                self.toolkit.version
            ),
            Compression::Speed => vec![ALL, "--compress-mode=speed"],
            Compression::Balance => vec![ALL, "--compress-mode=balance"],
            Compression::Size => vec![ALL, "--compress-mode=size"],
        })
    }

    fn dryrun(&self, args: Vec<String>) -> Result<String> {
        let Toolkit { nvcc, answers, .. } = self.toolkit;
        let answer = match &self.host {
            None => answers.run(nvcc, &args, &[])?,
            Some(Choice { compiler, insisted }) => {
                let ccbin = ["-ccbin".to_owned(), compiler.to_string_lossy().into_owned()];
                let with = answers.run(nvcc, &[&args[..], &ccbin].concat(), &[])?;
                // Only nvcc can see the -ccbin of a wrapper script, and it calls ours a second one.
                let is_second = with.text.contains("redefinition") && with.text.contains("bindir");
                if is_second && !(*insisted && with.success) {
                    answers.run(nvcc, &args, &[])?
                } else {
                    with
                }
            }
        };
        if answer.success {
            return Ok(answer.text);
        }
        let said: Vec<&str> = answer.text.lines().filter(|line| !line.starts_with("#$")).collect();
        let said: String = said.join("\n");
        if ["host compiler", "Host compiler", "find compiler"].iter().any(|s| said.contains(s)) {
            bail!("the host compiler is missing or does not work:\n{said}\n{}", host::CURE);
        }
        bail!(
            "nvcc refuses the options of module `{}`:\n{said}\nCheck the flags in build.rs, \
             CUDA_EMBED_FLAGS, NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS",
            self.spec.name
        )
    }

    /// Finds a program as nvcc's shell would.
    fn locate(&self, command: &Command) -> Result<PathBuf> {
        let answers = &self.toolkit.answers;
        if let Some(here) = command.variable("_HERE_").map(Path::new) {
            // What a wrapper script leads to.
            answers.depend_on(&here.join(format!("nvcc{}", std::env::consts::EXE_SUFFIX)));
            answers.depend_on(&here.join("nvcc.profile"));
        }
        let path =
            command.variable("PATH").map(str::to_owned).or(crate::base::env::unwatched("PATH"));
        match which::which_in(&command.program, path, &answers.scratch) {
            Ok(program) => Ok(program),
            Err(_) => bail!(
                "{} needs {}, which is missing. Its toolkit is incomplete: install it again, or \
                 run `cargo cuda-embed toolkit install`",
                self.toolkit.nvcc.display(),
                command.program.display()
            ),
        }
    }
}
