//! The CUDA toolkit: where it is, what it can do, and the commands that it would run.
//!
//! nvcc is only a driver. We ask it for its plan (`--dryrun`) and run the tools of that plan
//! ourselves, so that each can be cached and scheduled, and no shell sees a user's text.

mod answers;
mod dryrun;
pub(crate) mod find;
pub(crate) mod front_ends;
pub(crate) mod host;
mod recipe;
mod support_files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_fatbin::{Arch, Target};

use self::answers::Answers;
pub(crate) use self::dryrun::Command;
pub(crate) use self::recipe::{Mode, OBJECT, Recipes};
use crate::base::error::{Result, bail};
use crate::cache::Files;

pub(crate) struct Toolkit<'a> {
    pub nvcc: PathBuf,
    pub version: String,
    pub archs: BTreeSet<Arch>,
    help: String,
    answers: Answers<'a>,
}

impl<'a> Toolkit<'a> {
    /// Answers are kept in `work_dir`, so that a rerun with nothing new starts no process.
    pub fn open(nvcc: PathBuf, work_dir: &Path, scratch: &Path, files: &'a Files) -> Result<Self> {
        let answers = Answers::open(&nvcc, work_dir, scratch, files);
        let ask = |flag: &str| answers.run(&nvcc, &[flag.to_owned()], &[]);
        let banner = ask("--version")?;
        let version = banner.text.split_once(", V").and_then(|(_, v)| v.split_whitespace().next());
        let Some(version) = version.filter(|_| banner.success).map(str::to_owned) else {
            bail!(
                "{} is not nvcc: asked for its version, it says:\n{}\n\
                 Set CUDA_EMBED_NVCC to a toolkit's nvcc",
                nvcc.display(),
                banner.text.trim()
            );
        };
        // Only the help lists the `a` and `f` targets.
        let help: String = ask("--help")?.text;
        let listed: String = ask("--list-gpu-code")?.text;
        let quoted = help.split('\'').filter(|word| word.ends_with(['a', 'f']));
        let names = listed.split_whitespace().chain(quoted);
        let archs = names.filter_map(|name| name.strip_prefix("sm_")?.parse().ok()).collect();
        Ok(Self { nvcc, version, archs, help, answers })
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.help.contains(name)
    }

    /// The programs behind its answers.
    pub fn programs(&self) -> Vec<PathBuf> {
        self.answers.dependencies()
    }
}

pub(crate) fn gencode(target: Target) -> String {
    format!("-gencode=arch=compute_{},code={target}", target.arch())
}
