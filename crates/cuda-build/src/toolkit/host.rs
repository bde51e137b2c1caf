//! What the host C++ compiler is, and where it looks for headers and libraries.

use std::path::{Path, PathBuf};

use super::{Toolkit, queries};
use crate::base::digest::Key;
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::exec::{Command, Files};

pub(crate) const HOST_COMPILER_CURE: &str = if cfg!(windows) {
    "Install the C++ build tools of a Visual Studio that this nvcc supports. To choose among \
     several, build from its developer prompt or set VCToolsVersion"
} else {
    "Install a C++ compiler that this nvcc supports, and name it with \
     `.host_compiler(\"g++-12\")` in build.rs or with NVCC_CCBIN"
};

/// The flags that matter only to the preprocessor. Each takes a value, joined or as the next word.
const PREPROCESSOR_FLAGS: [&str; 9] =
    ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-FI"];

#[derive(Clone, Debug, Default)]
pub(crate) struct HostCompiler {
    pub program: PathBuf,
    pub is_msvc: bool,
    pub is_clang: bool,
    /// A hash of its files, and of all that it says it will do in this environment.
    pub identity: String,
    /// For people.
    pub version: String,
    /// The folders that it searches for headers by itself.
    pub system_dirs: Vec<PathBuf>,
    pub maps_macro_prefixes: bool,
    msvc_library_dirs: Vec<PathBuf>,
}

impl HostCompiler {
    /// What it expands one of CUDA's words to, such as `__device__` for `device`.
    pub fn attribute(&self, name: &str) -> String {
        match self.is_msvc {
            true => format!("__declspec(__{name}__)"),
            false => format!("__attribute__(({name}))"),
        }
    }
}

/// The command less its macros, folders and forced headers.
pub(crate) fn without_preprocessor_flags(mut command: Command) -> Command {
    let mut is_value = false;
    command.args.retain(|arg| {
        let flag = PREPROCESSOR_FLAGS.iter().find(|flag| arg.starts_with(**flag));
        let was_value = std::mem::replace(&mut is_value, flag.is_some_and(|flag| flag == arg));
        !was_value && flag.is_none()
    });
    command
}

impl Toolkit {
    /// `preprocess` is a command that lacks only its source, and runs in `cwd`.
    pub fn describe_host(
        &self,
        preprocess: &Command,
        cwd: &Path,
        files: &Files,
    ) -> Result<HostCompiler> {
        let program = preprocess.program.clone();
        self.queries.depend_on(&program);
        let mut identity = Key::new("host");
        identity.add_value(&(files.track(&program), queries::environment()));
        if preprocess.tool().eq_ignore_ascii_case("cl") {
            let folders = |name: &str| {
                let list = preprocess.variable(name).map(str::to_owned).or(env::text(name));
                let dirs = Vec::from_iter(std::env::split_paths(&list.unwrap_or_default()));
                Vec::from_iter(dirs.into_iter().filter(|dir| dir.is_absolute()))
            };
            let alone = Command { args: Vec::new(), ..preprocess.clone() };
            let banner = self.queries.ask(&alone, cwd)?.text;
            let is_version = |word: &&str| word.split('.').count() > 2;
            let version = banner.split_whitespace().find(is_version).unwrap_or_default();
            identity.add_value(&(version, folders("INCLUDE")));
            return Ok(HostCompiler {
                program,
                is_msvc: true,
                identity: identity.hex(),
                version: format!("(version {version})"),
                system_dirs: folders("INCLUDE"),
                msvc_library_dirs: folders("LIB"),
                ..HostCompiler::default()
            });
        }
        // `-v` shows the flags that a script or a specs file adds, and `-dM` the macros.
        let ask = |flags: &[&str]| {
            let mut command = without_preprocessor_flags(preprocess.clone());
            command.args.extend(flags.iter().chain(&["-v", "-dM", "-"]).map(|arg| arg.to_string()));
            self.queries.ask(&command, cwd)
        };
        let mapped = ask(&["-fmacro-prefix-map=a=b"])?;
        let maps_macro_prefixes = mapped.success;
        let answer = if mapped.success { mapped } else { ask(&[])? };
        if !answer.success {
            let mut lines = answer.text.trim().lines();
            let reason = lines.clone().find(|line| line.contains("error")).or(lines.next_back());
            bail!(
                Toolkit: "the host compiler {} cannot compile C++: {}\nCheck the flags that are meant for it. {HOST_COMPILER_CURE}",
                program.display(),
                reason.unwrap_or_default()
            );
        }
        identity.add(answer.text.replace(&*cwd.to_string_lossy(), "."));
        let (before, search) =
            answer.text.split_once("#include <...>").unwrap_or((&answer.text, ""));
        // GCC's driver hands the work to cc1plus, and shows that command indented.
        for command in before.lines().filter(|line| line.starts_with(' ')) {
            let worker =
                Path::new(command.split(" -").next().unwrap_or_default().trim().trim_matches('"'));
            self.queries.depend_on(worker);
            identity.add_value(&files.track(worker));
        }
        let listed = search.lines().skip(1).take_while(|line| line.starts_with(' '));
        let version = before.lines().find(|line| line.contains(" version ")).unwrap_or_default();
        Ok(HostCompiler {
            program,
            is_msvc: false,
            is_clang: before.contains("#define __clang__ "),
            identity: identity.hex(),
            version: format!("({})", version.split(" (").next().unwrap_or_default().trim()),
            system_dirs: listed.map(|line| line.trim().into()).collect(),
            maps_macro_prefixes,
            msvc_library_dirs: Vec::new(),
        })
    }

    /// The folders in which the host compiler's linker looks for libraries.
    pub fn system_library_dirs(&self, host: &HostCompiler) -> Result<Vec<PathBuf>> {
        if host.is_msvc {
            return Ok(host.msvc_library_dirs.clone());
        }
        self.library_dirs_of(&host.program)
    }

    /// The same for the compiler through which rustc links. `None` if that is not known.
    pub fn linker_library_dirs(&self, host: &HostCompiler) -> Result<Option<Vec<PathBuf>>> {
        let linker = env::unwatched("RUSTC_LINKER").unwrap_or("cc".to_owned());
        let linker = which::which(linker).ok().filter(|_| !host.is_msvc);
        let dirs = linker.map(|linker| self.library_dirs_of(&linker)).transpose()?;
        Ok(dirs.filter(|dirs| !dirs.is_empty()))
    }

    fn library_dirs_of(&self, compiler: &Path) -> Result<Vec<PathBuf>> {
        let args = vec!["-print-search-dirs".to_owned()];
        let command = Command { program: compiler.to_owned(), args, env: Vec::new() };
        let answer = self.queries.ask(&command, &self.queries.scratch)?;
        Ok(super::dirs::listed_library_dirs(&answer.text))
    }

    /// The words that gcc or clang would give the linker, for the flags of `compile`.
    pub fn link_line(&self, compile: Command) -> Result<Vec<String>> {
        let mut command = without_preprocessor_flags(compile);
        command.remove_value("-x");
        command.args.retain(|arg| arg != "-c");
        command.args.extend(["-###", "/dev/null"].map(String::from));
        let answer = self.queries.ask(&command, &self.queries.scratch)?;
        let line = answer.text.lines().rfind(|line| line.starts_with(' '));
        Ok(line.and_then(shlex::split).unwrap_or_default())
    }
}
