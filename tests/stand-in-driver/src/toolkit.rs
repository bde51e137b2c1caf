//! Finds the toolkits whose ptxas and nvlink the stand-in runs.

use std::env;
use std::path::{Path, PathBuf};

/// The `bin` folders that have both tools: the one that the tests build with first, and the one
/// that `cargo cuda-embed toolkit install` installs last.
pub(crate) fn folders() -> Vec<PathBuf> {
    let path = |name| env::var_os(name).map(PathBuf::from);
    let chosen = path("CUDA_EMBED_NVCC").and_then(|nvcc| nvcc.parent().map(Path::to_owned));
    let homes = ["CUDA_HOME", "CUDA_PATH"].map(|name| Some(path(name)?.join("bin")));
    let search = env::var_os("PATH").unwrap_or_default();
    let data = path("XDG_DATA_HOME").or(path("HOME").map(|home| home.join(".local/share")));
    let installed = data.map(|data| data.join("cuda-embed/toolkit-13.0/nvidia/cu13/bin"));
    let all = (chosen.into_iter().chain(homes.into_iter().flatten()))
        .chain(env::split_paths(&search).chain(["/usr/local/cuda/bin".into()]))
        .chain(installed);
    all.filter(|folder| ["ptxas", "nvlink"].iter().all(|tool| folder.join(tool).is_file()))
        .filter_map(|folder| std::path::absolute(folder).ok())
        .collect()
}
