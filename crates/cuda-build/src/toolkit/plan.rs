//! Reads the output of `nvcc --dryrun`.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fmt;
use std::path::Path;

use super::dry_run::Shell;
use super::{HOST_COMPILER_CURE, NvccCommand, Toolkit};
use crate::base::env;
use crate::base::error::{Result, bail, list};
use crate::exec::Command;

const WHERE_FLAGS_ARE: &str = "look in build.rs, CUDA_EMBED_FLAGS, NVCC_PREPEND_FLAGS, \
    NVCC_APPEND_FLAGS and any script that stands in for nvcc";

/// What a command of nvcc's plan does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    /// The host compiler, preprocessing a source for a GPU.
    DevicePreprocessor,
    /// The host compiler, preprocessing a source for the CPU.
    HostPreprocessor,
    /// Rewrites CUDA as plain C++ for the host compiler.
    Cudafe,
    /// Compiles device code to PTX or to link-time IR.
    Cicc,
    Ptxas,
    Nvlink,
    Fatbinary,
    HostCompiler,
}

impl Tool {
    fn of(command: &Command) -> Option<Self> {
        let is_for_a_gpu = || command.args.iter().any(|arg| arg.starts_with("-D__CUDA_ARCH__="));
        Some(match command.tool().as_str() {
            "cudafe++" => Self::Cudafe,
            "cicc" => Self::Cicc,
            "ptxas" => Self::Ptxas,
            "nvlink" => Self::Nvlink,
            "fatbinary" => Self::Fatbinary,
            _ if command.has("-E") && is_for_a_gpu() => Self::DevicePreprocessor,
            _ if command.has("-E") => Self::HostPreprocessor,
            _ if command.has("-c") => Self::HostCompiler,
            _ => return None,
        })
    }

    pub fn is_host_compiler(self) -> bool {
        matches!(self, Self::DevicePreprocessor | Self::HostPreprocessor | Self::HostCompiler)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DevicePreprocessor | Self::HostPreprocessor => "the preprocessor",
            Self::Cudafe => "cudafe++",
            Self::Cicc => "cicc",
            Self::Ptxas => "ptxas",
            Self::Nvlink => "nvlink",
            Self::Fatbinary => "fatbinary",
            Self::HostCompiler => "the host compiler",
        })
    }
}

/// The commands that nvcc would run, in order.
pub(crate) struct Plan(Vec<(Tool, Command)>);

impl Plan {
    pub fn commands(&self) -> impl Iterator<Item = (Tool, &Command)> {
        self.0.iter().map(|(tool, command)| (*tool, command))
    }

    /// The one command for `tool`.
    pub fn command(&self, tool: Tool) -> Result<Command> {
        let mut matching = self.commands().filter(|(each, _)| *each == tool);
        match (matching.next(), matching.next()) {
            (Some((_, command)), None) => Ok(command.clone()),
            _ => bail!(
                Settings: "nvcc plans to run {}, where cuda-build expects {tool} once. Remove the \
                 flag that adds a target or a kind of code: {WHERE_FLAGS_ARE}",
                list(self.0.iter().map(|(_, command)| command.tool()))
            ),
        }
    }

    /// The programs are as nvcc printed them, with variables expanded.
    pub(super) fn parse(output: &str, shell: Shell) -> Result<Self> {
        let mut env: BTreeMap<String, String> = BTreeMap::new();
        let mut commands = Vec::new();
        for line in output.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            let is_name =
                |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_()".contains(c));
            if let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name)) {
                env.insert(name.to_owned(), value.to_owned());
                continue;
            }
            let mut words = shell.words(line).unwrap_or_default().into_iter();
            let Some(mut program) = words.next() else {
                bail!(Settings: "a flag has a quote that nvcc does not escape; cannot read its command:\n{line}");
            };
            for (name, value) in &env {
                for reference in [format!("${name}/"), format!("%{name}%\\"), format!("%{name}%/")]
                {
                    program = program.replace(&reference, &format!("{value}/"));
                }
            }
            let command = Command {
                program: program.into(),
                args: words.collect(),
                env: env.clone().into_iter().collect(),
            };
            if ["rm", "erase"].contains(&&*command.tool()) || command.tool().starts_with("vcvars") {
                continue;
            }
            let Some(tool) = Tool::of(&command) else {
                bail!(
                    Settings: "nvcc plans a command that cuda-build does not know:\n  {line}\nIf a \
                     flag asks for it, remove that: {WHERE_FLAGS_ARE}. Otherwise update cuda-build"
                );
            };
            commands.push((tool, command));
        }
        Ok(Self(commands))
    }

    /// Finds each program as nvcc's shell would. `host_env` is what nvcc was run with.
    pub(super) fn located(
        mut self,
        toolkit: &Toolkit,
        host_env: &[(String, String)],
    ) -> Result<Self> {
        let queries = &toolkit.queries;
        for (tool, command) in &mut self.0 {
            let inherited = host_env.iter().filter(|(name, _)| command.variable(name).is_none());
            command.env.extend(Vec::from_iter(inherited.cloned()));
            if let Some(here) = command.variable("_HERE_").map(Path::new) {
                // These are what a wrapper script leads to.
                queries.depend_on(&here.join(format!("nvcc{EXE_SUFFIX}")));
                queries.depend_on(&here.join("nvcc.profile"));
            }
            let is_bare_name = command.program.components().count() == 1;
            if tool.is_host_compiler() && is_bare_name && host_env.is_empty() {
                // PATH chooses the compiler, so Cargo must watch it.
                env::text("PATH");
            }
            let path = command.variable("PATH").map(str::to_owned).or(env::unwatched("PATH"));
            let Ok(program) = which::which_in(&command.program, path, &queries.scratch) else {
                let (nvcc, missing) = (toolkit.nvcc.path.display(), command.program.display());
                if let Some(platform) = command.missing_platform() {
                    bail!(
                        Toolkit: "the host compiler builds for a platform that {nvcc} has no files \
                         for ({platform}). Install CUDA's cross-compilation packages for it, or \
                         choose another compiler. {HOST_COMPILER_CURE}"
                    );
                }
                bail!(
                    Toolkit: "{nvcc} needs {missing}, which is missing. Its toolkit is incomplete: \
                     install it again, or run `cargo cuda-embed toolkit install`"
                );
            };
            command.program = program;
            // nvcc makes this absolute, and it would reach debug information and cache keys.
            command.set_value("--orig_src_path_name", "unit.cu");
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_program_is_expanded() {
        let output = "nvcc warning : x\n#$ _SPACE_= \n#$ CICC_PATH=/a b/bin\n\
                      #$ \"$CICC_PATH/cicc\" -D \"S=\\\"$CICC_PATH/\\\"\" -o \"k.ptx\" \n#$ rm k.ii\n";
        let [(Tool::Cicc, command)] = &Plan::parse(output, Shell::Posix).unwrap().0[..] else {
            panic!("not cicc alone")
        };
        assert_eq!(command.program, Path::new("/a b/bin/cicc"));
        assert_eq!(command.args, ["-D", "S=\"$CICC_PATH/\"", "-o", "k.ptx"]);
        assert_eq!(command.variable("CICC_PATH"), Some("/a b/bin"));
    }

    #[test]
    fn an_unknown_command_is_shown() {
        let error = Plan::parse("#$ ptxas a.ptx\n#$ tileiras a.tile -o a.cubin\n", Shell::Posix)
            .err()
            .unwrap();
        assert!(
            error.to_string().contains("does not know:\n  tileiras a.tile -o a.cubin\n"),
            "{error}"
        );
    }
}
