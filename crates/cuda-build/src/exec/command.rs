//! A program with its arguments.

use std::fmt;
use std::path::PathBuf;

/// One run of a tool. It names files relative to the folder that it runs in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Command {
    /// The tool's name, such as `ptxas`.
    pub fn tool(&self) -> String {
        self.program.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    /// The argument after `flag`.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.args.iter().skip_while(|arg| *arg != flag).nth(1).map(String::as_str)
    }

    pub fn set_value(&mut self, flag: &str, value: &str) {
        if let Some(slot) = self.args.iter_mut().skip_while(|arg| *arg != flag).nth(1) {
            value.clone_into(slot);
        }
    }

    pub fn replace(&mut self, old: &str, new: &str) {
        self.args.iter_mut().filter(|arg| *arg == old).for_each(|arg| new.clone_into(arg));
    }

    /// Removes `flag` and the argument after it.
    pub fn remove_value(&mut self, flag: &str) {
        if let Some(at) = self.args.iter().position(|arg| arg == flag) {
            self.args.drain(at..self.args.len().min(at + 2));
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

/// For people to read: no shell ever runs this text.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program.to_string_lossy();
        let words = std::iter::once(&*program).chain(self.args.iter().map(String::as_str));
        f.write_str(&shlex::try_join(words).unwrap_or_default())
    }
}
