//! Reads the output of `nvcc --dryrun`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::{Result, bail};
use crate::base::text::split_words;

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

/// The commands in order. Their programs are as nvcc printed them, with variables expanded.
pub(super) fn parse(output: &str) -> Result<Vec<Command>> {
    let mut env: BTreeMap<String, String> = BTreeMap::new();
    let mut commands: Vec<Command> = Vec::new();
    for line in output.lines().filter_map(|line| line.strip_prefix("#$ ")) {
        let is_name =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_()".contains(c));
        if let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name)) {
            env.insert(name.to_owned(), value.to_owned());
            continue;
        }
        let mut words = split_words(line).unwrap_or_default().into_iter();
        let Some(mut program) = words.next() else {
            bail!("a flag has a quote that nvcc does not escape; cannot read its command:\n{line}");
        };
        for (name, value) in &env {
            for reference in [format!("${name}/"), format!("%{name}%\\"), format!("%{name}%/")] {
                program = program.replace(&reference, &format!("{value}/"));
            }
        }
        let stem = Path::new(&program).file_stem().unwrap_or_default().to_string_lossy();
        if !["rm", "erase"].contains(&&*stem) && !stem.starts_with("vcvars") {
            let env = env.clone().into_iter().collect();
            commands.push(Command { program: program.into(), args: words.collect(), env });
        }
    }
    Ok(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_program_is_expanded() {
        let output = "nvcc warning : x\n#$ _SPACE_= \n#$ CICC_PATH=/a b/bin\n\
                      #$ \"$CICC_PATH/cicc\" -D \"S=\\\"$CICC_PATH/\\\"\" -o \"k.ptx\" \n#$ rm k.ii\n";
        let [command] = &parse(output).unwrap()[..] else { panic!("not one command") };
        assert_eq!(command.program, Path::new("/a b/bin/cicc"));
        assert_eq!(command.args, ["-D", "S=\"$CICC_PATH/\"", "-o", "k.ptx"]);
        assert_eq!(command.variable("CICC_PATH"), Some("/a b/bin"));
    }
}
