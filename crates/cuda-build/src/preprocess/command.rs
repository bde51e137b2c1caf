//! Completes nvcc's preprocessor command with a module's folders, macros and source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_fatbin::Arch;

use crate::base::error::Result;
use crate::base::package::{Package, slashed};
use crate::job::Job;
use crate::toolkit::Command;

const ARCH_LIST: &str = "-D__CUDA_ARCH_LIST__=";
const SEARCH_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];

/// All but the source. It runs in the package's folder and writes to standard output.
pub(crate) fn for_arch(job: &Job, arch: Arch, package: &Package) -> Result<Command> {
    let mut command: Command = job.recipes.sources(arch)?.preprocess()?;
    command.remove_value("-o");
    command.remove_value(">");
    command.args.retain(|arg| arg != "unit.cu" && !arg.starts_with("-Fi"));
    // CUB puts this list into its namespace, so it must not differ from target to target.
    let mut listed: BTreeSet<Arch> = job.targets.built_archs();
    if listed.is_empty() {
        listed = job.targets.described.clone();
    }
    let numbers: BTreeSet<u32> = listed.iter().map(|arch| arch.number() * 10).collect();
    let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
    for arg in command.args.iter_mut().filter(|arg| arg.starts_with(ARCH_LIST)) {
        *arg = format!("{ARCH_LIST}{}", numbers.join(","));
    }
    let spec = job.spec;
    let includes = spec.includes.iter().map(|dir| format!("-I{}", package.argument(dir)));
    command.args.splice(0..0, includes);
    command.args.extend(spec.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    for header in &spec.force_includes {
        let flag: &str = if job.host.is_msvc { "-FI" } else { "-include" };
        command.args.extend([flag.to_owned(), package.argument(header)]);
    }
    if job.host.is_msvc {
        // CCCL needs the conforming preprocessor and a true `__cplusplus`.
        command.args.extend(["-Zc:preprocessor", "-Zc:__cplusplus", "-utf-8"].map(String::from));
    }
    Ok(command)
}

/// Flags that keep the builder's folders out of `__FILE__`.
pub(super) fn prefix_maps(job: &Job, command: &Command, package: &Package) -> Vec<String> {
    // The last flag that matches wins, and the short spelling may be the start of the long one.
    let spellings: Vec<PathBuf> = command.toolkit_spellings();
    let toolkit = spellings.iter().rev().map(|root| (root.as_path(), super::TOOLKIT_LABEL));
    let prefixes = package.prefixes().into_iter().chain(toolkit);
    let flag = |(dir, label): (&Path, &str)| format!("-fmacro-prefix-map={}={label}", slashed(dir));
    prefixes.filter(|_| job.host.maps_macro_prefixes).map(flag).collect()
}

/// The values of flags that come as `-Ivalue` or as `-I value`.
fn values<'a>(command: &'a Command, flags: &'a [&str]) -> impl Iterator<Item = &'a str> {
    command.args.iter().enumerate().filter_map(move |(at, arg)| {
        match flags.iter().find_map(|flag| arg.strip_prefix(flag))? {
            "" => command.args.get(at + 1).map(String::as_str),
            joined => Some(joined),
        }
    })
}

pub(super) fn search_dirs(command: &Command) -> Vec<PathBuf> {
    let from_variables = ["CPATH", "CPLUS_INCLUDE_PATH"].map(crate::base::env::text);
    let listed = from_variables.iter().flatten().flat_map(std::env::split_paths);
    values(command, &SEARCH_FLAGS).map(PathBuf::from).chain(listed).collect()
}

pub(super) fn forced_includes(command: &Command) -> impl Iterator<Item = &str> {
    values(command, &["-include", "-FI"])
}
