//! The CUDA toolkit and the host compiler: where they are, what they can do, and the commands that
//! nvcc would run.
//!
//! nvcc is only a driver. We ask it for its plan (`--dryrun`) and run the tools of that plan
//! ourselves, so that each can be cached and scheduled, and no shell sees a user's text.

pub(crate) mod dirs;
mod dry_run;
pub(crate) mod editor;
pub(crate) mod find;
pub(crate) mod front_ends;
mod host;
mod host_choice;
mod msvc;
pub(crate) mod native;
mod nvcc_command;
mod plan;
mod queries;
mod scripts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_fatbin::{Arch, Target, Version};

use self::dry_run::Shell;
use self::find::Nvcc;
pub(crate) use self::host::{HOST_COMPILER_CURE, HostCompiler, without_preprocessor_flags};
pub(crate) use self::host_choice::{HostChoice, Platform};
pub(crate) use self::nvcc_command::NvccCommand;
pub(crate) use self::plan::{Plan, Tool};
use self::queries::{Answer, Queries};
use crate::base::code_page;
use crate::base::error::{Result, bail};
use crate::base::sorted::set_of;

pub(crate) struct Toolkit {
    pub nvcc: Nvcc,
    pub version: String,
    pub archs: BTreeSet<Arch>,
    help: String,
    queries: Queries,
}

impl Toolkit {
    /// nvcc is asked its questions in `scratch`.
    pub fn open(nvcc: Nvcc, scratch: &Path) -> Result<Self> {
        if !code_page::can_spell(&nvcc.path.to_string_lossy()) {
            bail!(
                Toolkit: "nvcc cannot run from {}, which has letters outside this system's code \
                 page. Move the toolkit to a folder such as C:\\cuda, and set CUDA_EMBED_NVCC to it",
                nvcc.path.display()
            );
        }
        let queries = Queries::new(scratch);
        queries.depend_on(&nvcc.path);
        let ask = |flag: &str| queries.ask(&nvcc.command([flag.to_owned()]), scratch);
        let banner = ask("--version")?;
        let version = banner.text.split_once(", V").and_then(|(_, v)| v.split_whitespace().next());
        let Some(version) = version.filter(|_| banner.success).map(str::to_owned) else {
            bail!(
                Toolkit: "{} is not nvcc: asked for its version, it says:\n{}\n\
                 Set CUDA_EMBED_NVCC to a toolkit's nvcc",
                nvcc.path.display(),
                banner.text.trim()
            );
        };
        // Only the help lists the `a` and `f` targets.
        let help = ask("--help")?.text;
        let listed = ask("--list-gpu-code")?.text;
        let quoted = help.split('\'').filter(|word| word.ends_with(['a', 'f']));
        let names = listed.split_whitespace().chain(quoted);
        let archs = set_of(names.filter_map(|name| name.strip_prefix("sm_")?.parse().ok()));
        Ok(Self { nvcc, version, archs, help, queries })
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.help.contains(name)
    }

    /// The programs, profiles and scripts behind the answers so far.
    pub fn files_consulted(&self) -> Vec<PathBuf> {
        self.queries.files()
    }

    /// The commands that nvcc would run for `args`. `subject` names their owner in an error.
    pub fn plan(&self, args: &[String], host: &HostChoice, subject: &str) -> Result<Plan> {
        let answer = self.dry_run(args, host)?;
        if answer.success {
            return Plan::parse(&answer.text, Shell::OF_THIS_SYSTEM)?.located(self, &host.env);
        }
        let said =
            Vec::from_iter(answer.text.lines().filter(|line| !line.starts_with("#$"))).join("\n");
        if ["host compiler", "Host compiler", "find compiler"].iter().any(|s| said.contains(s)) {
            bail!(Toolkit: "the host compiler is missing or does not work:\n{said}\n{HOST_COMPILER_CURE}");
        }
        bail!(
            Settings: "nvcc refuses the options of {subject}:\n{said}\nCheck the flags in build.rs, \
             CUDA_EMBED_FLAGS, CXXFLAGS, NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS"
        )
    }

    fn dry_run(&self, args: &[String], host: &HostChoice) -> Result<Answer> {
        let ask = |ccbin: Option<&PathBuf>| {
            let ccbin =
                ccbin.map(|path| ["-ccbin".to_owned(), path.to_string_lossy().into_owned()]);
            let dry = ["--dryrun", "--keep"].map(String::from);
            let args = args.iter().cloned().chain(dry).chain(ccbin.into_iter().flatten());
            let mut command = self.nvcc.command(args);
            if cfg!(windows) {
                msvc::adapt(&mut command, &host.env);
            }
            self.queries.ask(&command, &self.queries.scratch)
        };
        let answer = ask(host.compiler.as_ref())?;
        // Only nvcc can see the -ccbin of a wrapper script, and it calls ours a second one.
        let is_second = answer.text.contains("redefinition") && answer.text.contains("bindir");
        if is_second && !(host.is_insisted && answer.success) { ask(None) } else { Ok(answer) }
    }
}

/// The major and minor number of a version such as `13.0.88`.
pub(crate) fn release_of(version: &str) -> Version {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    Version::new(numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

pub(crate) fn gencode(target: Target) -> String {
    format!("-gencode=arch=compute_{},code={target}", target.arch())
}
