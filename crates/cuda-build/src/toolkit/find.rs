//! Finds nvcc.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::base::env;
use crate::base::error::{Result, bail};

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

pub(crate) struct Found {
    pub nvcc: PathBuf,
    /// Why this one, for `doctor`.
    pub reason: String,
}

/// `Ok(Err(text))` if there is none, and `Err` if a variable names one that is not there.
pub(crate) fn search(base: &Path) -> Result<Result<Found, String>> {
    let found =
        |nvcc: PathBuf, reason: String| Ok(Ok(Found { nvcc: beside_profile(nvcc), reason }));
    let variables = ["CUDA_EMBED_NVCC", "NVCC", "CUDACXX", "CUDA_HOME", "CUDA_PATH"];
    if let Some((name, value)) = variables.iter().find_map(|name| Some((name, env::path(name)?))) {
        let Some(nvcc) = under(&base.join(&value)).or_else(|| program(&value, base)) else {
            bail!(
                "{name} is {value:?}, but there is no nvcc there. Set it to nvcc's path or to \
                 a toolkit's folder, or unset it"
            );
        };
        return found(nvcc, format!("{name} names it"));
    }
    if let Some(nvcc) = program(Path::new("nvcc"), base) {
        return found(nvcc, "it is on PATH".to_owned());
    }
    let mut roots: Vec<(PathBuf, &str)> = Vec::new();
    roots.extend(env::path("CONDA_PREFIX").map(|dir| (dir, "the active conda environment")));
    roots.extend(env::path("VIRTUAL_ENV").map(|dir| (dir, "the active Python environment")));
    let python = program(Path::new("python3"), base);
    let prefix = python.as_deref().and_then(|python| python.parent()?.parent());
    roots.extend(prefix.map(|dir| (dir.to_owned(), "the environment of python3")));
    roots.extend(dirs::home_dir().map(|home| (home.join(".local"), "the user's Python packages")));
    for pattern in SYSTEM_ROOTS {
        let dirs: Vec<PathBuf> = newest_first(pattern);
        let dirs = if dirs.is_empty() { vec![PathBuf::from(pattern)] } else { dirs };
        roots.extend(dirs.into_iter().map(|dir| (dir, "a system folder")));
    }
    roots.extend(installed_dir().map(|dir| (dir, "the toolkit that cuda-embed installs")));
    if let Some((nvcc, what)) = roots.iter().find_map(|(dir, what)| Some((under(dir)?, what))) {
        return found(nvcc, format!("it is in {what}"));
    }
    let tried: String =
        roots.iter().map(|(dir, what)| format!("  {} ({what})\n", dir.display())).collect();
    Ok(Err(format!(
        "nvcc was not found. Tried:\n  {} (not set)\n  PATH\n{tried}\
         Install a toolkit, with no root and no GPU:\n  \
         cargo install {}\n  cargo cuda-embed toolkit install\n\
         or set CUDA_EMBED_NVCC to one that you have. CUDA_EMBED_CHECK_ONLY=1 checks the Rust \
         code without one.",
        variables.join(", "),
        cli_source()
    )))
}

/// Where this crate came from a checkout, the command-line tool is beside it.
fn cli_source() -> String {
    let beside: PathBuf = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("cuda-embed-cli");
    match beside.is_dir() {
        true => format!("--path \"{}\"", beside.display()),
        false => "cuda-embed-cli".to_owned(),
    }
}

/// An executable given by its path from `base`, or by a name on `PATH`.
pub(crate) fn program(name: &Path, base: &Path) -> Option<PathBuf> {
    which::which_in(name, env::unwatched("PATH"), base).ok()
}

fn under(root: &Path) -> Option<PathBuf> {
    let root: String = Pattern::escape(root.to_str()?);
    let in_layout = |dir: &&str| newest_first(&format!("{root}/{dir}/nvcc{EXE_SUFFIX}"));
    LAYOUTS.iter().flat_map(in_layout).find(|path| path.is_file())
}

fn newest_first(pattern: &str) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = glob::glob(pattern).into_iter().flatten().flatten().collect();
    paths.sort_by_cached_key(|path| {
        let text = path.to_string_lossy();
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u64>>())
    });
    paths
}

/// nvcc looks for `nvcc.profile` beside the name that it was run by, so links to it must be
/// followed. A link to anything else, such as ccache, must keep its name.
fn beside_profile(nvcc: PathBuf) -> PathBuf {
    let has_profile = |path: &Path| path.with_file_name("nvcc.profile").is_file();
    match nvcc.canonicalize() {
        Ok(real) if !has_profile(&nvcc) && has_profile(&real) => real,
        _ => nvcc,
    }
}
