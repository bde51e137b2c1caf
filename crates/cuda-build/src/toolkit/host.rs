//! The host C++ compiler, which nvcc uses as its preprocessor.

use std::fs;
use std::path::{Path, PathBuf};

use super::answers::{self, Answer};
use super::{Command, Toolkit, find};
use crate::base::digest::Key;
use crate::base::env;
use crate::base::error::{Cannot, Result, bail};

pub(crate) const CURE: &str = "Install a C++ compiler that this nvcc supports, and name it with \
    `.host_compiler(\"g++-12\")` in build.rs or with NVCC_CCBIN";

/// What to pass as `-ccbin`.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub compiler: PathBuf,
    /// Whether it should beat a `-ccbin` in the user's flags or in a wrapper script.
    pub insisted: bool,
}

/// What the preprocessor of a recipe is and where it looks.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub is_msvc: bool,
    pub identity: String,
    /// For people.
    pub version: String,
    /// The folders that it searches by itself.
    pub system_dirs: Vec<PathBuf>,
    pub maps_macro_prefixes: bool,
}

impl Toolkit<'_> {
    /// `None` leaves the choice to nvcc.
    pub(crate) fn choose_host(&self, named: Option<&Path>, base: &Path) -> Result<Option<Choice>> {
        let from_variable: Option<PathBuf> = env::path("NVCC_CCBIN");
        let (name, origin) = match (named, &from_variable) {
            (Some(name), _) => (name, "`.host_compiler` or a -ccbin flag"),
            (None, Some(name)) => (name.as_path(), "NVCC_CCBIN"),
            (None, None) => {
                let compiler = find::program(&self.choice_of_cc()?, base);
                return Ok(compiler.map(|compiler| Choice { compiler, insisted: false }));
            }
        };
        // nvcc also takes the folder that holds the compiler.
        let folder = Some(base.join(name)).filter(|path| path.is_dir());
        match find::program(name, base).or(folder) {
            Some(compiler) => Ok(Some(Choice { compiler, insisted: named.is_some() })),
            None => bail!("the host compiler {name:?}, named by {origin}, is missing. {CURE}"),
        }
    }

    /// The bare compiler: `cc` takes a launcher such as sccache and any flags off `CXX`.
    fn choice_of_cc(&self) -> Result<PathBuf> {
        let host: String = env::unwatched("HOST").unwrap_or(env!("CUDA_BUILD_HOST").to_owned());
        let names = [format!("CXX_{host}"), format!("CXX_{}", host.replace('-', "_"))];
        let names = names.iter().map(String::as_str).chain(["HOST_CXX", "CXX"]);
        let mut question = Key::new("cc");
        question.add_all(names.map(|name| env::text(name).unwrap_or_default()));
        let answer = self.answers.remember(&question, || {
            let mut build = cc::Build::new();
            // The build machine's compiler, even when cross-compiling: it only preprocesses.
            build.cpp(true).host(&host).target(&host).opt_level(0).debug(false);
            build.cargo_metadata(false).cargo_warnings(false).out_dir(&self.answers.scratch);
            let compiler = build.try_get_compiler().map(|tool| tool.path().to_owned());
            let text = compiler.unwrap_or_else(|_| "c++".into()).to_string_lossy().into_owned();
            Ok(Answer { success: true, text })
        })?;
        Ok(answer.text.into())
    }

    pub(super) fn describe_host(&self, preprocess: &Command) -> Result<Host> {
        let program: &Path = &preprocess.program;
        self.answers.depend_on(program);
        let mut identity = Key::new("host");
        identity
            .add(self.answers.files.hex(program).unwrap_or_default())
            .add(answers::environment());
        if preprocess.tool().eq_ignore_ascii_case("cl") {
            let include =
                preprocess.variable("INCLUDE").map(str::to_owned).or(env::text("INCLUDE"));
            let system_dirs = std::env::split_paths(&include.unwrap_or_default()).collect();
            let identity = identity.hex();
            return Ok(Host {
                is_msvc: true,
                identity,
                version: String::new(),
                system_dirs,
                maps_macro_prefixes: false,
            });
        }
        let empty: PathBuf = self.answers.scratch.join("empty.cpp");
        fs::write(&empty, "").cannot("write", &empty)?;
        let ask = |flags: &[&str]| {
            let args = flags.iter().chain(&["-E", "-v", "empty.cpp"]).map(|arg| arg.to_string());
            self.answers.run(program, &args.collect::<Vec<String>>(), &preprocess.env)
        };
        let mapped: Answer = ask(&["-fmacro-prefix-map=a=b"])?;
        let maps_macro_prefixes: bool = mapped.success;
        let answer: Answer = if mapped.success { mapped } else { ask(&[])? };
        if !answer.success {
            let last_line: &str = answer.text.trim().lines().last().unwrap_or_default();
            bail!(
                "the host compiler {} cannot compile C++: {last_line}\n{CURE}",
                program.display()
            );
        }
        let (before, search) =
            answer.text.split_once("#include <...>").unwrap_or((&answer.text, ""));
        // GCC's driver hands the work to cc1plus, and shows that command indented.
        for command in before.lines().filter(|line| line.starts_with(' ')) {
            let worker: &str =
                command.split(" -").next().unwrap_or_default().trim().trim_matches('"');
            self.answers.depend_on(Path::new(worker));
            identity.add(self.answers.files.hex(Path::new(worker)).unwrap_or_default());
        }
        let listed = search.lines().skip(1).take_while(|line| line.starts_with(' '));
        let system_dirs: Vec<PathBuf> = listed.map(|line| line.trim().into()).collect();
        identity.add_all(system_dirs.iter().map(|dir| dir.as_os_str().as_encoded_bytes()));
        let version = before.lines().find(|line| line.contains(" version ")).unwrap_or_default();
        let version = format!("({})", version.split(" (").next().unwrap_or_default().trim());
        Ok(Host {
            is_msvc: false,
            identity: identity.hex(),
            version,
            system_dirs,
            maps_macro_prefixes,
        })
    }
}
