//! Finds the libraries that a program needs beside one of ours, so that a missing one is reported
//! here and not by the linker.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::simulation;
use cuda_fatbin::Version;
use object::elf;

use crate::base::env;
use crate::base::error::{Cannot, Result, bail, list};
use crate::base::package::Package;
use crate::product::{Mode, Product};
use crate::spec::{SourceKind, Spec};
use crate::toolkit::{NvccCommand, Platform, Tool, dirs};

/// The libraries that `cargo cuda-embed toolkit install --with` can add, each with its name there.
const INSTALLABLE: [(&str, &str); 3] =
    [("cublas", "cublas"), ("curand", "curand"), ("cuda", "driver-stub")];
pub(crate) const CUDART_STATIC: &str = "cudart_static";
/// The static CUDA runtime calls these.
const LAST_LINKED: [&str; 3] = ["rt", "dl", "pthread"];
/// rustc links these itself, or they are among the last that we name.
const ALWAYS_LINKED: [&str; 9] =
    ["c", "m", "gcc", "gcc_s", "gcc_eh", "unwind", "rt", "dl", "pthread"];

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
    pub fn archive(file: PathBuf) -> Self {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        Self::Static { name: stem.strip_prefix("lib").unwrap_or(&stem).to_owned(), file }
    }

    pub fn is_static_cudart(&self) -> bool {
        matches!(self, Self::Static { name, .. } if name == CUDART_STATIC)
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::System(_) => None,
            Self::Static { file, .. } | Self::Shared(file) => Some(file),
        }
    }
}

/// In the order for the linker: a library comes before those that it calls.
pub(crate) fn needed_libraries(library: &Product) -> Result<Vec<NeededLibrary>> {
    if library.spec.library.is_none() {
        return Ok(Vec::new());
    }
    let mode = library.recipes.source_mode();
    let cicc = library.recipes.command(mode, library.targets.any(), Tool::Cicc)?;
    let own = library.spec.flags.link.search_dirs.iter().cloned();
    let toolkit = &library.session.toolkit;
    let system_dirs = toolkit.system_library_dirs(&library.host)?;
    let search = Search {
        spec: &library.spec,
        package: &library.session.package,
        dirs: own.chain(cicc.library_search_path()).collect(),
        linker_dirs: toolkit
            .linker_library_dirs(&library.host)?
            .unwrap_or_else(|| system_dirs.clone()),
        system_dirs: with_local_dir(system_dirs),
    };
    let mut needed = search.named()?;
    let is_device_linked = library.spec.linked || !unlinked_archives(&needed).is_empty();
    if is_device_linked && cicc.device_runtime().is_some() {
        needed.push(search.find("cudadevrt")?);
    }
    needed.push(search.cudart()?);
    if !library.host.is_msvc {
        needed.extend(compiler_runtimes(library, &search)?);
        needed.extend(LAST_LINKED.map(|name| NeededLibrary::System(name.to_owned())));
    }
    Ok(needed)
}

/// GNU ld searches this folder by itself, and rust-lld does not.
fn with_local_dir(dirs: Vec<PathBuf>) -> Vec<PathBuf> {
    dirs.into_iter().chain([PathBuf::from("/usr/local/lib")]).collect()
}

/// The host compiler's own libraries that a library needs, and the folders that it takes them from.
pub(crate) struct HostRuntimes {
    pub names: Vec<String>,
    pub dirs: Vec<PathBuf>,
}

pub(crate) fn host_runtimes(library: &Product) -> Result<HostRuntimes> {
    let words = if library.host.is_msvc { Vec::new() } else { link_words(library)? };
    let mut names = vec![cpp_runtime(&words).to_owned()];
    for name in words.iter().filter_map(|word| word.strip_prefix("-l")) {
        if !ALWAYS_LINKED.contains(&name) && !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
    }
    let named = words.iter().filter_map(|word| word.strip_prefix("-L")).map(PathBuf::from);
    let dirs = named.chain(library.session.toolkit.system_library_dirs(&library.host)?);
    Ok(HostRuntimes { names, dirs: dirs.collect() })
}

/// What the host compiler would give the linker, for the library's flags.
fn link_words(library: &Product) -> Result<Vec<String>> {
    let Product { session, spec, recipes, targets, .. } = library;
    let has_c = spec.sources.iter().any(|source| matches!(source.kind, SourceKind::C));
    let mut words = Vec::new();
    for mode in [recipes.source_mode()].into_iter().chain(has_c.then_some(Mode::C)) {
        let compile = recipes.host_command(mode, targets.any(), Tool::HostCompiler)?;
        words.extend(session.toolkit.link_line(compile)?);
    }
    Ok(words)
}

/// nvcc's own default is `gcc`, which would link no C++ runtime.
fn cpp_runtime(link_words: &[String]) -> &'static str {
    if link_words.iter().any(|word| word == "-lc++") { "c++" } else { "stdc++" }
}

/// What the host compiler would link for the library's flags: its C++ runtime, OpenMP, gcov.
fn compiler_runtimes(library: &Product, search: &Search) -> Result<Vec<NeededLibrary>> {
    let words = link_words(library)?;
    let usual = cpp_runtime(&words);
    // As in the `cc` crate, `CXXSTDLIB` names it, and an empty value means none.
    let is_set = std::env::var_os("CXXSTDLIB").is_some();
    let chosen = env::text("CXXSTDLIB").map(NeededLibrary::System);
    let mut needed = Vec::from_iter(chosen.or((!is_set).then(|| search.runtime(usual, &words))));
    for word in &words {
        let library = match word.strip_prefix("-l") {
            Some(name) if ALWAYS_LINKED.contains(&name) || name == usual => continue,
            Some(name) => search.runtime(name, &words),
            None if word.ends_with(".a") && Path::new(word).is_file() => {
                NeededLibrary::archive(word.into())
            }
            None => continue,
        };
        if !needed.contains(&library) {
            needed.push(library);
        }
    }
    Ok(needed)
}

/// The static libraries whose relocatable device code awaits a device link. An archive starts with
/// the names of its symbols, among which such code has a fatbin, and nothing that registers it.
pub(crate) fn unlinked_archives(needed: &[NeededLibrary]) -> Vec<PathBuf> {
    let symbol_table = |path: &Path| {
        let (mut file, mut header, mut table) = (File::open(path).ok()?, [0; 68], Vec::new());
        file.read_exact(&mut header).ok()?;
        // The first member's header ends with its size in ten digits, and two more bytes.
        let size = str::from_utf8(&header[56..66]).ok()?.trim().parse().ok()?;
        file.take(size).read_to_end(&mut table).ok()?;
        Some(String::from_utf8_lossy(&table).into_owned())
    };
    let is_unlinked = |names: String| {
        names.contains("__fatbinwrap_") && !names.contains("__cudaRegisterLinkedBinary_")
    };
    let archives = needed.iter().filter_map(|library| match library {
        NeededLibrary::Static { name, file } if name != "cudadevrt" => Some(file),
        _ => None,
    });
    archives.filter(|file| symbol_table(file).is_some_and(is_unlinked)).cloned().collect()
}

pub(crate) struct Search<'a> {
    pub spec: &'a Spec,
    package: &'a Package,
    /// The user's and the toolkit's, which the linker must be told of.
    dirs: Vec<PathBuf>,
    /// The host compiler's.
    system_dirs: Vec<PathBuf>,
    /// Those that the linker which rustc runs searches by itself.
    pub linker_dirs: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    /// The search for a prebuilt library, in which rustc's linker takes the host compiler's place.
    pub fn without_compiler(spec: &'a Spec, package: &'a Package, toolkit: &[PathBuf]) -> Self {
        let listed = env::text("LIBRARY_PATH").unwrap_or_default();
        let own = spec.flags.link.search_dirs.iter().chain(toolkit).cloned();
        let dirs = own.chain(std::env::split_paths(&listed).filter(|dir| dir.is_absolute()));
        let linker_dirs = dirs::linker_dirs();
        Self {
            spec,
            package,
            dirs: dirs.collect(),
            system_dirs: with_local_dir(linker_dirs.clone()),
            linker_dirs,
        }
    }

    /// All that a prebuilt library is linked with. `runtimes` are those of its host compiler.
    pub fn for_prebuilt(
        &self,
        cudart: NeededLibrary,
        runtimes: &[String],
    ) -> Result<Vec<NeededLibrary>> {
        let mut needed = self.named()?;
        needed.push(cudart);
        for name in runtimes.iter().map(String::as_str) {
            // A system with no C++ compiler has only `libstdc++.so.6`.
            let has_plain_name =
                self.linker_dirs.iter().any(|dir| dir.join(format!("lib{name}.so")).exists());
            let file = shared_objects(&self.linker_dirs, name).next().filter(|_| !has_plain_name);
            needed.push(file.map_or(NeededLibrary::System(name.to_owned()), NeededLibrary::Shared));
        }
        needed.extend(LAST_LINKED.map(|name| NeededLibrary::System(name.to_owned())));
        Ok(needed)
    }

    /// Those that the build script names.
    fn named(&self) -> Result<Vec<NeededLibrary>> {
        let archives = self.spec.library.iter().flat_map(|settings| &settings.archives);
        let archives = archives.map(|label| Ok(NeededLibrary::archive(self.package.locate(label))));
        let links = self.spec.library.iter().flat_map(|settings| &settings.links);
        archives.chain(links.map(|name| self.find(name))).collect()
    }

    pub fn cudart(&self) -> Result<NeededLibrary> {
        let is_shared = self.spec.library.as_ref().is_some_and(|settings| settings.shared_cudart);
        let runtime = match self.spec.simulated_gpu {
            // `cargo cuda-embed sim` puts its directory on the linker's and the loader's paths.
            Some(_) => NeededLibrary::System(simulation::LIBRARY.to_owned()),
            None => self.find(if is_shared { "cudart" } else { CUDART_STATIC })?,
        };
        if let NeededLibrary::Static { file, .. } = &runtime {
            check_cpu(file)?;
        }
        Ok(runtime)
    }

    /// The release of a CUDA runtime, by the header that goes with it.
    pub fn release_of_cudart(&self, cudart: &NeededLibrary) -> Option<Version> {
        let in_system = || shared_objects(&self.system_dirs, "cudart").next();
        let file = cudart.file().map(Path::to_owned).or_else(in_system)?.canonicalize().ok()?;
        // Debian has a folder for each CPU between the two.
        let headers =
            file.ancestors().skip(2).take(2).map(|dir| dir.join("include/cuda_runtime_api.h"));
        let text = headers.flat_map(fs::read).next()?;
        let text = String::from_utf8_lossy(&text);
        let (_, rest) = text.split_once("#define CUDART_VERSION")?;
        Some(Version::from_driver(rest.split_whitespace().next()?.parse().ok()?))
    }

    /// One of the host compiler's own libraries. Where rustc's linker has an older one or none, so has
    /// the system that runs the program, and the compiler's is linked statically.
    fn runtime(&self, name: &str, link_line: &[String]) -> NeededLibrary {
        let named = link_line.iter().filter_map(|word| word.strip_prefix("-L")).map(PathBuf::from);
        let own_dirs = Vec::from_iter(named.chain(self.system_dirs.iter().cloned()));
        let find = |dirs: &[PathBuf], extension: &str| {
            dirs.iter()
                .map(|dir| dir.join(format!("lib{name}.{extension}")))
                .find(|path| path.is_file())
        };
        let (own, linkers) = (find(&own_dirs, "so"), find(&self.linker_dirs, "so"));
        let is_enough = linkers.is_some()
            && linkers.as_deref().map(version_of) >= own.as_deref().map(version_of);
        match (find(&own_dirs, "a"), own) {
            (Some(file), _) if !is_enough => NeededLibrary::archive(file),
            (None, Some(file)) if !is_enough => {
                NeededLibrary::Shared(file.canonicalize().unwrap_or(file))
            }
            _ => NeededLibrary::System(name.to_owned()),
        }
    }

    /// `request` may start with Cargo's `static=` or `dylib=`.
    fn find(&self, request: &str) -> Result<NeededLibrary> {
        let (kind, name) = request.split_once('=').unwrap_or(("", request));
        if !["", "static", "dylib"].contains(&kind) || name.is_empty() || name.contains(['/', '\\'])
        {
            bail!(
                "{} links {request:?}, which is not a library's name. Write `.link(\"cublas\")` for \
                 libcublas.so, and name its folder with `.flag(\"-L/folder\")`",
                self.spec.title()
            );
        }
        for dir in self.dirs.iter().chain(&self.system_dirs) {
            let existing = |file: String| Some(dir.join(file)).filter(|path| path.is_file());
            let shared = existing(format!("lib{name}.so")).or(existing(format!("{name}.lib")));
            let shared = shared.filter(|_| kind != "static");
            let is_known_to_linker = self.linker_dirs.iter().any(|known| is_same_dir(known, dir));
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
        let install = match INSTALLABLE
            .iter()
            .find(|(start, _)| name == *start || (*start != "cuda" && name.starts_with(start)))
        {
            Some((_, known)) => {
                format!("Add it with `cargo cuda-embed toolkit install --with {known}`")
            }
            None => "Install its development package".to_owned(),
        };
        bail!(
            Toolkit: "{} needs the library `{name}`, which is not in the system's folders or in \
             {}.\n{install}, or name its folder with `.flag(\"-L/folder\")` or LIBRARY_PATH",
            self.spec.title(),
            list(self.dirs.iter().map(|dir| dir.display()))
        )
    }
}

/// The numbers in the true name of a shared library, such as `libstdc++.so.6.0.30`.
fn version_of(library: &Path) -> Vec<u32> {
    let file = library.canonicalize().unwrap_or_default();
    file.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .split('.')
        .filter_map(|part| part.parse().ok())
        .collect()
}

fn is_same_dir(first: &Path, second: &Path) -> bool {
    first
        .canonicalize()
        .is_ok_and(|first| second.canonicalize().is_ok_and(|second| first == second))
}

/// The files that may be the shared library `name`, in the linker's order. One may be a linker script.
pub(crate) fn shared_objects(dirs: &[PathBuf], name: &str) -> impl Iterator<Item = PathBuf> {
    let plain = dirs.iter().map(move |dir| dir.join(format!("lib{name}.so")));
    plain
        .filter(|path| path.is_file())
        .chain(dirs.iter().filter_map(move |dir| versioned(dir, name)))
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
