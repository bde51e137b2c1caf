//! Chooses the host C++ compiler.

use std::path::{Path, PathBuf};

use super::{HOST_COMPILER_CURE, Toolkit, msvc};
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::package::Package;
use crate::exec::Command;
use crate::spec::flags::expand_host_flags;

/// The machine that the host compiler should build for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Platform {
    /// The one that runs the build. That will do where the compiler only preprocesses.
    BuildMachine,
    CargoTarget,
}

impl Platform {
    pub fn triple(self) -> String {
        let host = env::unwatched("HOST").unwrap_or(env!("CUDA_BUILD_HOST").to_owned());
        env::unwatched("TARGET").filter(|_| self == Self::CargoTarget).unwrap_or(host)
    }

    /// The `cc` crate's set-up for this platform, the same in every Cargo profile.
    pub fn cc(self, out_dir: &Path) -> cc::Build {
        let mut build = cc::Build::new();
        build.cpp(true).host(&Self::BuildMachine.triple()).target(&self.triple()).out_dir(out_dir);
        build.opt_level(2).debug(false).force_frame_pointer(false).inherit_rustflags(false);
        build.pic(!self.triple().contains("windows")).warnings(false).extra_warnings(false);
        build.cargo_metadata(false).cargo_warnings(false);
        build
    }

    /// Has Cargo watch `name` in each of the spellings that `cc` reads, and gives their values.
    fn watch(self, name: &str) -> Vec<String> {
        let triple = self.triple();
        let own =
            [format!("{name}_{triple}"), format!("{name}_{}", triple.replace(['-', '.'], "_"))];
        let general = [format!("HOST_{name}"), format!("TARGET_{name}"), name.to_owned()];
        own.iter().chain(&general).filter_map(|name| env::text(name)).collect()
    }
}

/// What to pass as `-ccbin`.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostChoice {
    /// `None` leaves the choice to nvcc.
    pub compiler: Option<PathBuf>,
    /// Whether it should beat the `-ccbin` of a wrapper script.
    pub is_insisted: bool,

    /// What it needs in its environment. Only Microsoft's compiler needs anything.
    pub env: Vec<(String, String)>,
}

impl Toolkit {
    pub fn choose_host(
        &self,
        named: Option<&Path>,
        platform: Platform,
        base: &Path,
    ) -> Result<HostChoice> {
        let triple = platform.triple();
        let is_in_reach =
            if cfg!(windows) { triple.ends_with("msvc") } else { !triple.contains("windows") };
        if platform == Platform::CargoTarget && !is_in_reach {
            bail!(
                Toolkit: "nvcc on {} cannot build a `Library` for {triple}: host code for Windows \
                 needs Windows and a `-msvc` target, and that for Linux needs Linux. A `Module` \
                 builds for any target",
                std::env::consts::OS
            );
        }
        let compiler = match (named, env::path("NVCC_CCBIN")) {
            (Some(name), _) => Some(find(name, "`.host_compiler` or a -ccbin flag", base)?),
            (None, Some(name)) => Some(find(&name, "NVCC_CCBIN", base)?),
            (None, None) if cfg!(windows) => None,
            (None, None) => self.choice_of_cc(platform, base)?,
        };
        let (compiler, env) = match cfg!(windows) {
            true => msvc::find(compiler, &triple, base).map(|(cl, env)| (Some(cl), env))?,
            false => (compiler, Vec::new()),
        };

        Ok(HostChoice { compiler, is_insisted: named.is_some(), env })
    }

    /// What `cc` would pass for Cargo's target, such as `-fPIC`, and `CXXFLAGS` or `CFLAGS`.
    pub fn flags_of_cc(
        &self,
        compiler: Option<&Path>,
        is_cpp: bool,
        package: &Package,
    ) -> Result<Vec<String>> {
        let variable = if is_cpp { "CXXFLAGS" } else { "CFLAGS" };
        Platform::CargoTarget.watch(variable);
        let mut build = Platform::CargoTarget.cc(&self.queries.scratch);
        build.cpp(is_cpp);
        if let Some(compiler) = compiler.filter(|path| path.is_file()) {
            build.compiler(compiler);
        }
        let tool = match build.try_get_compiler() {
            Ok(tool) => tool,
            Err(error) => {
                bail!(Toolkit: "the host compiler does not work: {error}\n{HOST_COMPILER_CURE}")
            }
        };
        let mut flags =
            Vec::from_iter(tool.args().iter().map(|arg| arg.to_string_lossy().into_owned()));
        // The first `-w` is `cc`'s own. Host LTO changes no result, and would leave no symbols to check.
        if let Some(at) = flags.iter().position(|flag| flag == "-w") {
            flags.remove(at);
        }
        flags.splice(
            ..0,
            self.flags_in_compiler_variable(compiler, is_cpp, package).unwrap_or_default(),
        );
        flags.retain(|flag| !flag.starts_with("-flto"));
        let (flags, files) =
            expand_host_flags(flags, package).map_err(|error| error.within(variable))?;
        files.iter().for_each(|file| self.queries.depend_on(file));
        Ok(flags)
    }

    /// The flags in `CXX="g++ -mavx2"`, or in `CC`. As in `cc`, naming another compiler sets them aside.
    fn flags_in_compiler_variable(
        &self,
        compiler: Option<&Path>,
        is_cpp: bool,
        package: &Package,
    ) -> Option<Vec<String>> {
        let values = Platform::CargoTarget.watch(if is_cpp { "CXX" } else { "CC" });
        values.iter().find(|value| value.contains(char::is_whitespace))?;
        let mut build = Platform::CargoTarget.cc(&self.queries.scratch);
        let usual = env::program(build.try_get_compiler().ok()?.path(), &package.dir);
        let tool =
            build.cpp(is_cpp).try_get_compiler().ok().filter(|_| usual.as_deref() == compiler)?;
        // `cc` shows them only in the whole command, after any launcher and before its own flags.
        let command = tool.to_command();
        let own = command.get_args().take(command.get_args().len() - tool.args().len());
        let own = own.skip(usize::from(command.get_program() != tool.path()));
        Some(own.map(|arg| arg.to_string_lossy().into_owned()).collect())
    }

    /// The bare compiler: `cc` takes a launcher such as sccache and any flags off `CXX`.
    fn choice_of_cc(&self, platform: Platform, base: &Path) -> Result<Option<PathBuf>> {
        platform.watch("CXX");
        let name = self.queries.once(&format!("compiler for {platform:?}"), || {
            let tool = platform.cc(&self.queries.scratch).try_get_compiler();
            tool.map_or("c++".into(), |tool| tool.path().to_string_lossy().into_owned())
        });
        let (triple, compiler) = (platform.triple(), env::program(Path::new(&name), base));
        let problem = match &compiler {
            None => Some("is missing".to_owned()),
            Some(compiler) => self.unfitness(compiler, &triple)?,
        };
        match problem {
            None => Ok(compiler),
            Some(_) if platform == Platform::BuildMachine => Ok(None),
            Some(problem) => bail!(
                Toolkit: "the host compiler for {triple}, {name}, {problem}. {HOST_COMPILER_CURE}"
            ),
        }
    }

    /// Why nvcc cannot use `compiler` for `triple`.
    fn unfitness(&self, compiler: &Path, triple: &str) -> Result<Option<String>> {
        let ask = |flag: &str| {
            let command = Command {
                program: compiler.to_owned(),
                args: vec![flag.to_owned()],
                env: Vec::new(),
            };
            self.queries.ask(&command, &self.queries.scratch)
        };
        let name = compiler.file_name().unwrap_or_default().to_string_lossy();
        let version = ask("--version")?.text;
        if name.starts_with("zig") || version.contains("ziglang") {
            return Ok(Some(
                "is zig, as `cargo zigbuild` sets it, and nvcc cannot use zig's C++ library"
                    .to_owned(),
            ));
        }
        // clang builds for any machine that a flag names.
        let machine = ask("-dumpmachine")?;
        let cpu = |triple: &str| triple.trim().split('-').next().map(str::to_owned);
        let is_cross =
            machine.success && !version.contains("clang") && cpu(&machine.text) != cpu(triple);
        Ok(is_cross.then(|| format!("builds for {}", machine.text.trim())))
    }
}

fn find(name: &Path, origin: &str, base: &Path) -> Result<PathBuf> {
    // nvcc also takes the folder that holds the compiler.
    let folder = Some(base.join(name)).filter(|path| path.is_dir());
    match env::program(name, base).or(folder) {
        Some(compiler) => Ok(compiler),
        None => {
            bail!(Toolkit: "the host compiler {name:?}, named by {origin}, is missing. {HOST_COMPILER_CURE}")
        }
    }
}
