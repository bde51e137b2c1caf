//! Finds nvcc.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::base::env::{self, program};
use crate::base::error::{Result, bail};
use crate::base::package::Package;
use crate::base::sorted::sort_by;
use crate::base::text::split_words;
use crate::base::watch::Watch;
use crate::exec::Command;

/// The CUDA release that `cargo cuda-embed toolkit install` fetches. Its PTX loads on every
/// CUDA 13 driver, which that of later releases does not.
pub const INSTALLED_RELEASE: &str = "13.0";

/// Where `cargo cuda-embed toolkit install` puts the toolkit. The folder exists only when whole.
pub fn installed_dir() -> Option<PathBuf> {
    Some(dirs::data_local_dir()?.join("cuda-embed").join(format!("toolkit-{INSTALLED_RELEASE}")))
}

/// Where nvcc lies under a toolkit's root, a conda or Python environment, or a folder of wheels.
const LAYOUTS: [&str; 6] = [
    "bin",
    "Library/bin",
    "nvidia/cu[0-9]*/bin",
    "lib/python*/site-packages/nvidia/cu[0-9]*/bin",
    "Lib/site-packages/nvidia/cu[0-9]*/bin",
    ".",
];

const SYSTEM_ROOTS: &[&str] = if cfg!(windows) {
    &["C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*"]
} else {
    &["/usr/local/cuda", "/opt/cuda", "/usr/local/cuda-*", "/usr/lib/nvidia-cuda-toolkit", "/usr"]
};

/// The compiler that was found.
pub(crate) struct Nvcc {
    pub path: PathBuf,
    /// The flags that follow it in its variable.
    args: Vec<String>,
    /// Why this one, for `doctor`.
    pub reason: String,
}

impl Nvcc {
    pub(super) fn command(&self, args: impl IntoIterator<Item = String>) -> Command {
        let args = self.args.iter().cloned().chain(args).collect();
        Command { program: self.path.clone(), args, env: Vec::new() }
    }
}

/// The first of these that is set names the toolkit.
const VARIABLES: [&str; 5] = ["CUDA_EMBED_NVCC", "NVCC", "CUDACXX", "CUDA_HOME", "CUDA_PATH"];

fn first_variable() -> Option<(&'static str, String)> {
    VARIABLES.into_iter().find_map(|name| Some((name, env::text(name)?)))
}

pub(super) fn is_turned_off() -> bool {
    first_variable().is_some_and(|(_, value)| env::truth(&value) == Some(false))
}

/// If there is no toolkit, Cargo is asked to run the script again once there is.
pub(crate) fn search_and_watch(package: &Package, watch: &mut Watch) -> Result<Nvcc> {
    search(&package.dir).inspect_err(|_| {
        let places = if is_turned_off() { Vec::new() } else { future_places(&package.dir) };
        places.iter().for_each(|path| watch.candidate(package, path));
    })
}

/// The error is `ErrorKind::NoToolkit`, unless a variable names an nvcc that is not there.
pub(crate) fn search(base: &Path) -> Result<Nvcc> {
    let found = |path: PathBuf, args, reason| Ok(Nvcc { path: beside_profile(path), args, reason });
    if let Some((name, value)) = first_variable() {
        if is_turned_off() {
            bail!(NoToolkit: "{name} is {value:?}, so no nvcc is used. Unset it to compile CUDA code");
        }
        let whole = under(&base.join(&value)).or_else(|| program(Path::new(&value), base));
        let Some((nvcc, args)) =
            whole.map(|nvcc| (nvcc, Vec::new())).or_else(|| in_command_line(&value, base))
        else {
            bail!(
                Settings: "{name} is {value:?}, but there is no nvcc there. Set it to nvcc's path or to \
                 a toolkit's folder, or unset it"
            );
        };
        return found(nvcc, args, format!("{name} names it"));
    }
    if let Some(nvcc) = program(Path::new("nvcc"), base) {
        return found(nvcc, Vec::new(), "it is on PATH".to_owned());
    }
    let roots = roots(base);
    if let Some((nvcc, what)) = roots.iter().find_map(|(dir, what)| Some((under(dir)?, what))) {
        return found(nvcc, Vec::new(), format!("it is in {what}"));
    }
    let tried: String =
        roots.iter().map(|(dir, what)| format!("  {} ({what})\n", dir.display())).collect();
    bail!(
        NoToolkit: "nvcc was not found. Tried:\n  {} (not set)\n  PATH\n{tried}\
         Install a toolkit, with no root and no GPU:\n  \
         cargo install {}\n  cargo cuda-embed toolkit install\n\
         or set CUDA_EMBED_NVCC to one that you have. CUDA_EMBED_CHECK_ONLY=1 checks the Rust \
         code without one.",
        VARIABLES.join(", "),
        cli_source()
    )
}

/// The folders that may hold a toolkit, each with what it is.
fn roots(base: &Path) -> Vec<(PathBuf, &'static str)> {
    let mut roots: Vec<(PathBuf, &str)> = Vec::new();
    roots.extend(env::path("CONDA_PREFIX").map(|dir| (dir, "the active conda environment")));
    roots.extend(env::path("VIRTUAL_ENV").map(|dir| (dir, "the active Python environment")));
    let python = program(Path::new("python3"), base);
    let prefix = python.as_deref().and_then(|python| python.parent()?.parent());
    roots.extend(prefix.map(|dir| (dir.to_owned(), "the environment of python3")));
    roots.extend(dirs::home_dir().map(|home| (home.join(".local"), "the user's Python packages")));
    // This project's tests set it, to hide a toolkit that their machine has.
    let root = env::unwatched("__CUDA_EMBED_TEST_ROOT").unwrap_or_default();
    for pattern in SYSTEM_ROOTS.iter().map(|pattern| format!("{root}{pattern}")) {
        let dirs: Vec<PathBuf> = newest_first(&pattern);
        let dirs = if dirs.is_empty() { vec![PathBuf::from(pattern)] } else { dirs };
        roots.extend(dirs.into_iter().map(|dir| (dir, "a system folder")));
    }
    roots.extend(installed_dir().map(|dir| (dir, "the toolkit that cuda-embed installs")));
    roots
}

/// The paths at which a toolkit that is installed later would be found.
fn future_places(base: &Path) -> Vec<PathBuf> {
    let mut dirs = Vec::from_iter(std::env::split_paths(&env::text("PATH").unwrap_or_default()));
    let wheels =
        format!("nvidia/cu{}/bin", INSTALLED_RELEASE.split('.').next().unwrap_or_default());
    for (root, _) in roots(base) {
        let library = if cfg!(windows) { "Lib" } else { "lib/python*" };
        let pythons = newest_first(&format!(
            "{}/{library}/site-packages",
            Pattern::escape(&root.to_string_lossy())
        ));
        dirs.extend(
            pythons.iter().chain([&root]).map(|dir| dir.join(&wheels)).chain([root.join("bin")]),
        );
    }
    dirs.retain(|dir| dir.is_absolute());
    dirs.iter().map(|dir| dir.join(format!("nvcc{EXE_SUFFIX}"))).collect()
}

/// The places of another of the toolkit's programs: beside the nvcc that a build would use, then on
/// `PATH`. The first may not exist.
pub fn toolkit_programs(name: &str, base: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let beside_nvcc =
        search(base).map(|nvcc| nvcc.path.with_file_name(format!("{name}{EXE_SUFFIX}")));
    beside_nvcc.into_iter().chain(program(Path::new(name), base))
}

/// Reads `ccache /path/to/nvcc -flag`, as the `cc` crate does. The launcher is left out, since nvcc
/// is only asked questions and compiles nothing.
fn in_command_line(line: &str, base: &Path) -> Option<(PathBuf, Vec<String>)> {
    let words = split_words(line)?;
    let at = words
        .iter()
        .position(|word| Path::new(word).file_stem().is_some_and(|stem| stem == "nvcc"))?;
    Some((program(Path::new(&words[at]), base)?, words[at + 1..].to_vec()))
}

/// Where this crate came from a checkout, the command-line tool is beside it.
fn cli_source() -> String {
    let beside: PathBuf = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("cuda-embed-cli");
    match beside.is_dir() {
        true => format!("--path \"{}\"", beside.display()),
        false => "cuda-embed-cli".to_owned(),
    }
}

fn under(root: &Path) -> Option<PathBuf> {
    let root: String = Pattern::escape(root.to_str()?);
    let in_layout = |dir: &&str| newest_first(&format!("{root}/{dir}/nvcc{EXE_SUFFIX}"));
    LAYOUTS.iter().flat_map(in_layout).find(|path| path.is_file())
}

fn newest_first(pattern: &str) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = glob::glob(pattern).into_iter().flatten().flatten().collect();
    let numbers = |path: &Path| {
        let text = path.to_string_lossy();
        Vec::<u64>::from_iter(
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()),
        )
    };
    sort_by(&mut paths, |a, b| numbers(b).cmp(&numbers(a)));
    paths
}

/// nvcc looks for `nvcc.profile` beside the name that it was run by, so links to it must be
/// followed. A link to anything else, such as ccache, must keep its name.
fn beside_profile(nvcc: PathBuf) -> PathBuf {
    let has_profile = |path: &Path| path.with_file_name("nvcc.profile").is_file();
    match dunce::canonicalize(&nvcc) {
        Ok(real) if !has_profile(&nvcc) && has_profile(&real) => real,
        _ => nvcc,
    }
}
