//! Finds Microsoft's compiler, the only one that nvcc takes on Windows.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, process};

use super::HOST_COMPILER_CURE;
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::exec::Command;

/// The `cc` crate chooses among installed versions by these.
const CHOOSING_VARIABLES: [&str; 5] = [
    "VCINSTALLDIR",
    "VCToolsVersion",
    "VisualStudioVersion",
    "VSCMD_ARG_TGT_ARCH",
    "WindowsSDKVersion",
];

/// `cl.exe` for `triple`'s CPU, and the variables that it and nvcc must run with.
pub(super) fn find(
    named: Option<PathBuf>,
    triple: &str,
    base: &Path,
) -> Result<(PathBuf, Vec<(String, String)>)> {
    CHOOSING_VARIABLES.iter().for_each(|name| _ = env::text(name));
    let cpu = triple.split('-').next().unwrap_or_default();
    let installed = cc::windows_registry::find(&format!("{cpu}-pc-windows-msvc"), "cl.exe");
    // A developer prompt sets this. Without it, a cl.exe on PATH finds no header.
    let is_prepared = env::text("INCLUDE").is_some();
    let on_path = || env::program(Path::new("cl.exe"), base).filter(|_| is_prepared);
    let named = named.map(|path| if path.is_dir() { path.join("cl.exe") } else { path });
    let Some(cl) = named.or_else(on_path).or(installed.as_ref().map(|it| it.get_program().into()))
    else {
        bail!(Toolkit: "nvcc needs Microsoft's cl.exe, which was not found. {HOST_COMPILER_CURE}");
    };
    if !cl.file_name().is_some_and(|name| name.eq_ignore_ascii_case("cl.exe")) {
        bail!(
            Toolkit: "the host compiler is {}, but on Windows nvcc takes only cl.exe. Remove \
             `.host_compiler` or NVCC_CCBIN, or name a cl.exe there",
            cl.display()
        );
    }
    let is_chosen = |it: &process::Command| {
        fs::canonicalize(it.get_program()).ok() == fs::canonicalize(&cl).ok()
    };
    let text = |text: &OsStr| text.to_string_lossy().into_owned();
    let mut variables = match installed.filter(is_chosen) {
        Some(it) => it.get_envs().filter_map(|(name, to)| Some((text(name), text(to?)))).collect(),
        None if is_prepared => Vec::new(),
        None => bail!(
            Toolkit: "{} has no headers, since INCLUDE is not set. Build from that compiler's \
             developer prompt, or choose it with VCToolsVersion in place of naming it",
            cl.display()
        ),
    };
    // nvcc wants cl.exe on PATH, even with -ccbin.
    let own_path = variables.iter().position(|(name, _)| name == "PATH");
    let rest = own_path.map(|at| variables.remove(at).1).or(env::unwatched("PATH"));
    let folder = cl.parent().unwrap_or(&cl).display();
    variables.push(("PATH".to_owned(), format!("{folder};{}", rest.unwrap_or_default())));
    Ok((cl, variables))
}

/// Makes a command of nvcc's use the compiler as [`find`] set it up.
pub(super) fn adapt(nvcc: &mut Command, variables: &[(String, String)]) {
    nvcc.env = variables.to_vec();
    if !nvcc.args.iter().any(|arg| arg.ends_with("-use-local-env")) {
        nvcc.args.push("--use-local-env".to_owned());
    }
    // cl.exe's own default is C++14, which CUB and Thrust refuse. GCC's is C++17.
    let names_standard = |arg: &String| ["-std", "--std"].iter().any(|it| arg.starts_with(it));
    if !nvcc.args.iter().any(names_standard) {
        nvcc.args.push("-std=c++17".to_owned());
    }
}
