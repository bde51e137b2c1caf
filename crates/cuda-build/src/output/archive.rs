//! Puts a library's objects in an archive, and tells Cargo to link it and all that it needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};

use object::{Object, ObjectSection, ObjectSymbol};

use crate::base::env::lock;
use crate::base::error::{Cannot, Result, bail, list};
use crate::base::package::Package;
use crate::base::warnings::warn;
use crate::exec;
use crate::library::CompiledLibrary;
use crate::library::linkage::NeededLibrary;
use crate::spec::Spec;
use crate::toolkit::Platform;

/// A program's code reaches its data with 32-bit offsets, across all the fatbins between them.
const MAX_DEVICE_BYTES: u64 = 2_000_000_000;
const FATBIN_SECTIONS: [&str; 4] = [".nv_fatbin", "__nv_relfatbin", ".nv_fatb", "__nv_rel"];

/// The linker would silently take a function from the first of two archives that have it. So each
/// function also gets a symbol with this prefix, in an archive that is always linked whole.
const CLAIM_PREFIX: &str = "only_one_crate_may_define_the_function__";

/// What this script's libraries hold so far.
static LINKED: Mutex<Linked> = Mutex::new(Linked { owners: BTreeMap::new(), device_bytes: 0 });

struct Linked {
    /// The library that defines each function.
    owners: BTreeMap<String, String>,
    device_bytes: u64,
}

pub(crate) struct Archive<'a> {
    pub spec: &'a Spec,
    pub compiled: &'a CompiledLibrary,
    pub needs: Vec<NeededLibrary>,
    pub host_compiler: &'a Path,
}

pub(crate) fn link_all(archives: &[Archive], package: &Package) -> Result<()> {
    if archives.is_empty() {
        return Ok(());
    }
    static EMPTIED: Once = Once::new();
    let dir = package.work_dir().join("lib");
    EMPTIED.call_once(|| _ = fs::remove_dir_all(&dir));
    fs::create_dir_all(&dir).cannot("create", &dir)?;
    println!("cargo::rustc-link-search=native={}", dir.display());
    let mut linked = lock(&LINKED);
    linked.device_bytes += archives.iter().map(Archive::device_bytes).sum::<u64>();
    check_size(linked.device_bytes)?;
    for archive in archives {
        let name = archive.name(package);
        archive.write(&name, &dir)?;
        println!("cargo::rustc-link-lib=static={name}");
        archive.claim_functions(&mut linked.owners, &name, &dir)?;
    }
    // Of equal needs the last is kept, since a library must follow all that call it.
    let needs = Vec::from_iter(archives.iter().flat_map(|archive| &archive.needs));
    let mut last = needs.iter().enumerate().filter(|(at, need)| !needs[at + 1..].contains(need));
    last.try_for_each(|(_, need)| link_needed(need, &dir))
}

impl Archive<'_> {
    /// The linker's messages name the archive, so it says whose it is.
    fn name(&self, package: &Package) -> String {
        let name = format!("cuda_{}_{}_{}", package.name, package.version, self.spec.file_stem());
        name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }

    fn files(&self) -> impl Iterator<Item = object::File<'_>> {
        self.compiled.objects.iter().filter_map(|bytes| object::File::parse(&**bytes).ok())
    }

    fn device_bytes(&self) -> u64 {
        let in_file = |file: object::File| -> u64 {
            let sections = FATBIN_SECTIONS.iter().filter_map(|name| file.section_by_name(name));
            sections.map(|section| section.size()).sum()
        };
        self.files().map(in_file).sum()
    }

    fn write(&self, name: &str, dir: &Path) -> Result<()> {
        let stems =
            self.spec.sources.iter().filter_map(|source| Path::new(&source.label).file_stem());
        let stems = stems.map(|stem| stem.to_string_lossy()).chain(["device_link".into()]);
        let mut objects = Vec::new();
        for (number, (stem, bytes)) in stems.zip(&self.compiled.objects).enumerate() {
            let path = dir.join(format!("{number}-{stem}.o"));
            fs::write(&path, bytes).cannot("write", &path)?;
            objects.push(path);
        }
        self.archiver(dir)
            .objects(&objects)
            .try_compile(name)
            .cannot("write an archive in", dir)?;
        objects.iter().try_for_each(|path| fs::remove_file(path).cannot("remove", path))
    }

    fn archiver(&self, dir: &Path) -> cc::Build {
        let mut build = Platform::CargoTarget.cc(dir);
        build.compiler(self.host_compiler);
        build
    }

    fn claim_functions(
        &self,
        owners: &mut BTreeMap<String, String>,
        name: &str,
        dir: &Path,
    ) -> Result<()> {
        let (mut claims, mut shared) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for symbol in self.strong_functions() {
            match owners.get(symbol) {
                Some(owner) if *owner == self.spec.name => {}
                Some(owner) => shared.entry(owner.clone()).or_default().push(symbol),
                None => {
                    let word = symbol.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                    claims.insert(format!("extern \"C\" const char {CLAIM_PREFIX}{word} = 0;\n"));
                    owners.insert(symbol.to_owned(), self.spec.name.clone());
                }
            }
        }
        for (owner, symbols) in shared {
            warn(format!(
                "the libraries `{owner}` and `{}` both define {}, and the linker takes only one. \
                 Rename one, or leave its source out",
                self.spec.name,
                list(symbols)
            ));
        }
        let (name, source) = (format!("{name}_claims"), dir.join(format!("{name}_claims.cpp")));
        fs::write(&source, String::from_iter(claims)).cannot("write", &source)?;
        let mut claims = self.archiver(dir);
        if !Platform::CargoTarget.triple().ends_with("msvc") {
            // A killed compiler would leave its temporary file in the system's folder.
            claims.flag("-pipe");
        }
        claims.file(&source).try_compile(&name).cannot("compile", &source)?;
        println!("cargo::rustc-link-lib=static:+whole-archive={name}");
        Ok(())
    }

    /// A weak function is meant to be replaced, so it is not claimed.
    fn strong_functions(&self) -> Vec<&str> {
        let weak_in = |file: object::File<'_>| {
            let weak = file.symbols().filter(|symbol| symbol.is_weak());
            Vec::from_iter(weak.filter_map(|symbol| symbol.name().ok().map(str::to_owned)))
        };
        let weak = HashSet::<String>::from_iter(self.files().flat_map(weak_in));
        let functions = self.compiled.interface.functions.iter();
        functions
            .map(|function| &*function.symbol)
            .filter(|symbol| !weak.contains(*symbol))
            .collect()
    }
}

fn check_size(device_bytes: u64) -> Result<()> {
    if device_bytes > MAX_DEVICE_BYTES {
        bail!(
            "this package's libraries hold {} MB of device code, and a program cannot link more \
             than {} MB. Build fewer targets (CUDA_EMBED_ARCHS=native), choose \
             `Compression::Size`, or move some sources to a crate that is a `cdylib`",
            device_bytes / 1_000_000,
            MAX_DEVICE_BYTES / 1_000_000
        );
    }
    Ok(())
}

/// `dir` is our own folder, which the linker searches and `cargo run` adds to the loader's path.
fn link_needed(library: &NeededLibrary, dir: &Path) -> Result<()> {
    match library {
        NeededLibrary::System(name) => println!("cargo::rustc-link-lib={name}"),
        NeededLibrary::Static { name, file } => {
            // Its own folder may hold other libraries that the program must not pick up.
            link_into(dir, file)?;
            println!("cargo::rustc-link-lib=static={name}");
        }
        NeededLibrary::Shared(file) => {
            let (folder, name) =
                (file.parent().unwrap_or(file), file.file_name().unwrap_or_default());
            toolkit_libraries_in(folder).iter().try_for_each(|file| link_into(dir, file))?;
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=dylib:+verbatim={}", name.display());
        }
    }
    Ok(())
}

/// NVIDIA's shared libraries load each other, so all are offered. The driver's stub must never be.
fn toolkit_libraries_in(folder: &Path) -> Vec<PathBuf> {
    let is_offered = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_nvidias = ["libcu", "libnv"].iter().any(|start| name.starts_with(start));
        is_nvidias && name.contains(".so.") && !name.starts_with("libcuda.")
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !folder.ends_with("stubs") && is_offered(entry));
    entries.map(|entry| entry.path()).collect()
}

fn link_into(dir: &Path, file: &Path) -> Result<()> {
    let link = dir.join(file.file_name().unwrap_or_default());
    if link.exists() { Ok(()) } else { exec::link(file, &link).cannot("write", &link) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_code_past_two_gigabytes_is_refused_with_the_cure() {
        check_size(1_900_000_000).unwrap();
        let error = check_size(2_200_000_000).unwrap_err().to_string();
        assert!(error.contains("2200 MB") && error.contains("CUDA_EMBED_ARCHS"), "{error}");
    }
}
