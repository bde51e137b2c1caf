//! `CUDA_EMBED_WRAPPER`: a launcher such as sccache.

use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::text::split_words;
use crate::toolkit::{Command, find};

pub(crate) struct Wrapper {
    program: PathBuf,
    args: Vec<String>,
}

impl Wrapper {
    pub fn from_env(base: &Path, warnings: &mut Vec<String>) -> Option<Self> {
        let text: String = env::text("CUDA_EMBED_WRAPPER")?;
        let found = |words: Vec<String>| {
            let (name, args) = words.split_first()?;
            Some(Self { program: find::program(Path::new(name), base)?, args: args.to_vec() })
        };
        let wrapper = found(vec![text.clone()]).or_else(|| found(split_words(&text)?));
        if wrapper.is_none() {
            warnings.push(format!(
                "CUDA_EMBED_WRAPPER is {text:?}, which was not found; building without it"
            ));
        }
        wrapper
    }

    /// `None` for the steps that sccache cannot cache: LTO IR, links and packing.
    pub fn around(&self, command: &Command) -> Option<Command> {
        let is_cacheable = ["cicc", "ptxas"].contains(&&*command.tool()) && !command.has("-lto");
        let program = [command.program.to_string_lossy().into_owned()];
        is_cacheable.then(|| Command {
            program: self.program.clone(),
            args: [&self.args[..], &program, &command.args].concat(),
            env: command.env.clone(),
        })
    }
}
