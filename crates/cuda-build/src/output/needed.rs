//! Tells Cargo of the libraries that ours need, and puts them where the linker and the loader look.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::error::{Cannot, Result};
use crate::exec;
use crate::library::linkage::NeededLibrary;

/// How the names of NVIDIA's libraries start.
const NVIDIA_PREFIXES: [&str; 4] = ["libcu", "libnv", "libnpp", "libnccl"];

/// `dir` is our own folder, which the linker searches and `cargo run` adds to the loader's path.
pub(super) fn link_needed(library: &NeededLibrary, dir: &Path) -> Result<()> {
    match library {
        NeededLibrary::System(name) => println!("cargo::rustc-link-lib={name}"),
        NeededLibrary::Static { name, file } => {
            // Its own folder may hold other libraries that the program must not pick up.
            let is_windows = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("lib"));
            link_as(
                file,
                &dir.join(if is_windows { format!("{name}.lib") } else { format!("lib{name}.a") }),
            )?;
            println!("cargo::rustc-link-lib=static={name}");
            if name == "cudart_static" {
                // `#[link(name = "cudart")]` then means the runtime that the library has.
                link_as(file, &dir.join("libcudart.a"))?;
            }
        }
        NeededLibrary::Shared(file) => link_shared(file, dir)?,
    }
    Ok(())
}

fn link_shared(file: &Path, dir: &Path) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split(".so").next().unwrap_or_default();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    // A compiler's or a conda environment's folder would replace the system's own libraries.
    let is_general = names
        .iter()
        .any(|it| ["libstdc++.", "libc.", "libgcc_s."].iter().any(|start| it.starts_with(start)));
    println!("cargo::rustc-link-lib=dylib:+verbatim={name}");
    if !is_general {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    // The loader must never be offered a stub.
    if folder.ends_with("stubs") {
        return Ok(());
    }
    // Shared libraries load their neighbours.
    let is_offered = |other: &&String| {
        let is_related =
            other.starts_with(stem) || NVIDIA_PREFIXES.iter().any(|it| other.starts_with(it));
        other.contains(".so") && !other.starts_with("libcuda.") && (is_related || !is_general)
    };
    for loader_dir in [dir.to_owned()].into_iter().chain(deps_dir_if_moved(dir)) {
        names
            .iter()
            .filter(is_offered)
            .try_for_each(|it| link_as(&folder.join(it), &loader_dir.join(it)))?;
    }
    if name.contains(".so") {
        // NVIDIA's wheels lack this name, which `#[link]` needs.
        link_as(file, &dir.join(format!("{stem}.so")))?;
    }
    link_as(file, &dir.join(&*name))
}

/// Cargo gives the loader a script's folders only if they lie in the target folder, which they do
/// not under `build.build-dir`. It always gives it the profile's `deps` folder.
fn deps_dir_if_moved(dir: &Path) -> Option<PathBuf> {
    // A script's own path has the profile's folder in the target folder, and then that of `deps`.
    let path = Vec::from_iter(std::env::split_paths(&env::unwatched("LD_LIBRARY_PATH")?));
    path.windows(2)
        .find(|pair| pair[1].ends_with("deps"))
        .filter(|pair| !pair[1].starts_with(&pair[0]))?;
    let build = dir.ancestors().find(|it| it.ends_with("build"))?;
    Some(build.with_file_name("deps")).filter(|deps| deps.is_dir())
}

fn link_as(file: &Path, link: &Path) -> Result<()> {
    // Only a link of an earlier build may be replaced.
    if fs::read_link(link).map_or(link.exists(), |target| target == file) {
        return Ok(());
    }
    let _ = fs::remove_file(link);
    exec::link(file, link).cannot("write", link)
}
