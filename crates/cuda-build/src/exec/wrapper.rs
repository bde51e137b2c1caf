//! `CUDA_EMBED_WRAPPER`: a launcher such as sccache.

use std::path::{Path, PathBuf};

use super::Command;
use crate::base::env;
use crate::base::text::split_words;
use crate::base::warnings::warn;

pub(crate) struct Wrapper {
    program: PathBuf,
    args: Vec<String>,
}

impl Wrapper {
    pub fn from_env(base: &Path) -> Option<Self> {
        let text: String = env::text("CUDA_EMBED_WRAPPER")?;
        let found = |words: Vec<String>| {
            let (name, args) = words.split_first()?;
            Some(Self { program: env::program(Path::new(name), base)?, args: args.to_vec() })
        };
        let wrapper = found(vec![text.clone()]).or_else(|| found(split_words(&text)?));
        if wrapper.is_none() {
            warn(format!(
                "CUDA_EMBED_WRAPPER is {text:?}, which was not found; building without it"
            ));
        }
        wrapper
    }

    /// `input` is the file that the command compiles.
    pub(super) fn around(&self, command: &Command, input: &str) -> Command {
        let mut command = command.clone();
        // sccache takes the third argument from the end for the input. Newer nvccs put a flag there.
        if let Some(output) = command.value("-o").filter(|_| command.has(input)).map(str::to_owned)
        {
            command.remove_value("-o");
            command.args.retain(|arg| arg != input);
            command.args.extend([input.to_owned(), "-o".to_owned(), output]);
        }
        let program = [command.program.to_string_lossy().into_owned()];
        let args = [&self.args[..], &program, &command.args].concat();
        Command { program: self.program.clone(), args, env: command.env }
    }

    /// For a step that failed under the launcher and then worked without it.
    pub(super) fn failure_note(&self, tool: &str) -> String {
        format!(
            "CUDA_EMBED_WRAPPER ({}) failed on {tool}, so {tool} ran without it and is in the \
             local cache only. Check that the launcher works and knows this nvcc, or update it",
            self.program.display()
        )
    }
}
