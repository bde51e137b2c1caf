//! Finds the libraries that a program needs beside one of ours, so that a missing one is reported
//! here and not by the linker.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::simulation;
use object::elf;

use crate::base::env;
use crate::base::error::{Cannot, Result, bail, list};
use crate::product::{Mode, Product};
use crate::toolkit::{NvccCommand, Platform, Tool};

/// The libraries that `cargo cuda-embed toolkit install --with` can add.
const INSTALLABLE: [&str; 2] = ["cublas", "curand"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NeededLibrary {
    /// The linker finds it by this name alone.
    System(String),
    Static {
        name: String,
        file: PathBuf,
    },
    /// A shared library, or on Windows any `.lib` file.
    Shared(PathBuf),
}

impl NeededLibrary {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::System(_) => None,
            Self::Static { file, .. } | Self::Shared(file) => Some(file),
        }
    }
}

/// In the order for the linker: a library comes before those that it calls.
pub(crate) fn needed_libraries(library: &Product) -> Result<Vec<NeededLibrary>> {
    let Some(settings) = &library.spec.library else { return Ok(Vec::new()) };
    let mode = library.recipes.source_mode();
    let cicc = library.recipes.command(mode, library.targets.any(), Tool::Cicc)?;
    let own = library.spec.flags.link.search_dirs.iter().cloned();
    let search = Search {
        library,
        dirs: own.chain(cicc.library_search_path()).collect(),
        system_dirs: library.session.toolkit.system_library_dirs(&library.host)?,
    };
    let mut needed = Vec::new();
    for name in &settings.links {
        needed.push(search.find(name)?);
    }
    if library.spec.linked && cicc.device_runtime().is_some() {
        needed.push(search.find("cudadevrt")?);
    }
    let runtime = match (library.spec.simulated_gpu, settings.shared_cudart) {
        // `cargo cuda-embed sim` puts its directory on the linker's and the loader's paths.
        (Some(_), _) => NeededLibrary::System(simulation::LIBRARY.to_owned()),
        (None, true) => search.find("cudart")?,
        (None, false) => search.find("cudart_static")?,
    };
    if let NeededLibrary::Static { file, .. } = &runtime {
        check_cpu(file)?;
    }
    needed.push(runtime);
    if !library.host.is_msvc {
        let cpp = cpp_runtime(library, mode)?;
        let system = ["rt", "dl", "pthread"].map(String::from);
        needed.extend(cpp.into_iter().chain(system).map(NeededLibrary::System));
    }
    Ok(needed)
}

/// As in the `cc` crate, `CXXSTDLIB` names it, and an empty value means none.
fn cpp_runtime(library: &Product, mode: Mode) -> Result<Option<String>> {
    let compile = library.recipes.host_command(mode, library.targets.any(), Tool::HostCompiler)?;
    let usual = if compile.has("-stdlib=libc++") { "c++" } else { "stdc++" };
    let is_set = env::unwatched("CXXSTDLIB").is_some();
    Ok(env::text("CXXSTDLIB").or((!is_set).then(|| usual.to_owned())))
}

struct Search<'a> {
    library: &'a Product<'a>,
    /// The user's and the toolkit's, which the linker must be told of.
    dirs: Vec<PathBuf>,
    system_dirs: Vec<PathBuf>,
}

impl Search<'_> {
    /// `request` may start with Cargo's `static=` or `dylib=`.
    fn find(&self, request: &str) -> Result<NeededLibrary> {
        let (kind, name) = request.split_once('=').unwrap_or(("", request));
        if !["", "static", "dylib"].contains(&kind) || name.is_empty() || name.contains(['/', '\\'])
        {
            bail!(
                "{} links {request:?}, which is not a library's name. Write `.link(\"cublas\")` for \
                 libcublas.so, and name its folder with `.flag(\"-L/folder\")`",
                self.library.spec.title()
            );
        }
        for dir in self.dirs.iter().chain(&self.system_dirs) {
            let existing = |file: String| Some(dir.join(file)).filter(|path| path.is_file());
            let shared = existing(format!("lib{name}.so")).or(existing(format!("{name}.lib")));
            let shared = shared.filter(|_| kind != "static");
            let is_known_to_linker = self.system_dirs.iter().any(|known| is_same_dir(known, dir));
            if shared.is_some() && is_known_to_linker {
                return Ok(NeededLibrary::System(name.to_owned()));
            }
            let versioned =
                || versioned(dir, name).filter(|_| kind != "static" && !is_known_to_linker);
            if let Some(file) = shared.or_else(versioned) {
                return Ok(NeededLibrary::Shared(file));
            }
            if let Some(file) = existing(format!("lib{name}.a")).filter(|_| kind != "dylib") {
                return Ok(NeededLibrary::Static { name: name.to_owned(), file });
            }
        }
        let install = match INSTALLABLE.iter().find(|known| name.starts_with(**known)) {
            Some(known) => format!("Add it with `cargo cuda-embed toolkit install --with {known}`"),
            None => "Install its development package".to_owned(),
        };
        bail!(
            Toolkit: "{} needs the library `{name}`, which is not in the system's folders or in \
             {}.\n{install}, or name its folder with `.flag(\"-L/folder\")` or LIBRARY_PATH",
            self.library.spec.title(),
            list(self.dirs.iter().map(|dir| dir.display()))
        )
    }
}

fn is_same_dir(first: &Path, second: &Path) -> bool {
    first
        .canonicalize()
        .is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}

/// NVIDIA's wheels hold `libcublas.so.13` with no `libcublas.so`.
fn versioned(dir: &Path, name: &str) -> Option<PathBuf> {
    let start = format!("lib{name}.so.");
    let files = fs::read_dir(dir).ok()?.flatten();
    let matching = files.filter(|file| file.file_name().to_string_lossy().starts_with(&start));
    matching.map(|file| file.path()).min()
}

/// A toolkit for x86-64 can compile for an Arm host, but has no runtime for it.
fn check_cpu(runtime: &Path) -> Result<()> {
    let wanted = match Platform::CargoTarget.triple().split('-').next() {
        Some("x86_64") => elf::EM_X86_64,
        Some("aarch64") => elf::EM_AARCH64,
        _ => return Ok(()),
    };
    let archive = fs::read(runtime).cannot("read", runtime)?;
    // The CPU's number ends the first 20 bytes of an ELF file.
    let member = archive.windows(20).find(|bytes| bytes.starts_with(&elf::ELFMAG));
    if member.is_some_and(|header| !header.ends_with(&wanted.0.to_le_bytes())) {
        bail!(
            Toolkit: "{} is for another CPU than Cargo's target. Install CUDA's cross-compilation \
             packages, or name the folder of the target's CUDA libraries with `.flag(\"-L/folder\")`",
            runtime.display()
        );
    }
    Ok(())
}
