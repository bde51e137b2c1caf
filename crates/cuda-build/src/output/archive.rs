//! Puts a library's objects in an archive, and tells Cargo to link it and all that it needs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use cuda_fatbin::Target;
use object::{Object, ObjectSection};

use super::claims;
use super::needed::link_needed;
use crate::base::env::lock;
use crate::base::error::{Cannot, Result, bail};
use crate::base::package::Package;
use crate::library::CompiledLibrary;
use crate::library::linkage::NeededLibrary;
use crate::library::symbols::imports::{self, Export};
use crate::library::symbols::{
    Claim, Isolated, Subject, bind_imports, conflict, isolate, versions,
};
use crate::product::Dependencies;
use crate::spec::Spec;
use crate::toolkit::{HostCompiler, Platform};

/// A program's code reaches its data with 32-bit offsets, across all the fatbins between them.
const MAX_DEVICE_BYTES: u64 = 2_000_000_000;
const FATBIN_SECTIONS: [&str; 4] = [".nv_fatbin", "__nv_relfatbin", ".nv_fatb", "__nv_rel"];

/// The libraries of this script so far.
static LINKED: Mutex<Vec<Linked>> = Mutex::new(Vec::new());

/// What later libraries must know of one that has its archive.
struct Linked {
    title: String,
    sources: HashSet<String>,
    claims: Vec<Claim>,
    exports: HashSet<String>,
    renamed: Vec<Export>,
    imports: HashSet<String>,
    replaceable: Vec<String>,
    /// The new name of each export of a versioned library.
    versioned: HashMap<String, String>,
    /// The CUDA runtime that it calls, such as `static`, and its major version.
    runtime: Option<(&'static str, u16)>,
    /// The names of its own archive, and of the static libraries that it needs.
    archives: Vec<String>,
    device_bytes: u64,
}

/// A library that is ready to be linked, whether compiled or prebuilt.
pub(crate) struct Archive {
    pub spec: Spec,
    pub compiled: CompiledLibrary,
    pub dependencies: Dependencies,
    pub targets: BTreeSet<Target>,
    pub needs: Vec<NeededLibrary>,
    /// The static libraries that its device link took in.
    pub device_archives: Vec<PathBuf>,
    /// `None` for a prebuilt library, which needs only the C compiler that rustc links with.
    pub host: Option<Arc<HostCompiler>>,
    pub cuda_major: u16,
}

/// The folder of this script's archives. The first call empties it, and tells the linker of it.
pub(super) fn lib_dir(package: &Package) -> Result<PathBuf> {
    static BEGUN: Once = Once::new();
    let dir = package.work_dir().join("lib");
    BEGUN.call_once(|| {
        let _ = fs::remove_dir_all(&dir);
        println!("cargo::rustc-link-search=native={}", dir.display());
    });
    fs::create_dir_all(&dir).cannot("create", &dir).map(|()| dir)
}

/// The linker's messages name the archive, so it says whose it is.
pub(super) fn archive_name(spec: &Spec, package: &Package) -> String {
    let name = format!("cuda_{}_{}_{}", package.name, package.version, spec.file_stem());
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

pub(crate) fn link_all(archives: &[&Archive], package: &Package) -> Result<()> {
    let Some(first) = archives.first() else { return Ok(()) };
    let (dir, mut linked) = (lib_dir(package)?, lock(&LINKED));
    let (mut needs_second_pass, mut isolated) = (false, Vec::new());
    for archive in archives {
        let Archive { spec, compiled, dependencies, .. } = archive;
        let shares_a_source =
            |other: &&Linked| spec.sources.iter().any(|it| other.sources.contains(&it.label));
        let variant = linked.iter().filter(shares_a_source).count();
        let subject = Subject {
            spec,
            compiled,
            dependencies,
            variant,
            replaceable: linked.iter().flat_map(|it| &it.replaceable).map(String::as_str).collect(),
            links_archives: archive.links_archives(),
        };
        let mut library = isolate(&subject, package)?;
        let calls_earlier =
            linked.iter().any(|earlier| !earlier.exports.is_disjoint(&library.imports));
        needs_second_pass |= calls_earlier || !library.anchors.is_empty();
        let entry = archive.entry(&mut library, package);
        linked.iter().try_for_each(|earlier| check_beside(earlier, &entry))?;
        linked.push(entry);
        isolated.push(library);
    }
    let foreign = imports::exports_of_dependencies()?;
    let own = || linked.iter().flat_map(|library| &library.renamed);
    let resolve = |library: &Linked| {
        imports::resolve(&library.imports, own().chain(&foreign)).map_err(|error| {
            error.within(format!("{} calls a function of another library", library.title))
        })
    };
    let (earlier, new) = linked.split_at(linked.len() - archives.len());
    earlier.iter().try_for_each(|library| resolve(library).map(drop))?;
    for ((archive, mut library), entry) in archives.iter().zip(isolated).zip(new) {
        bind_imports(&mut library.objects, &resolve(entry)?)?;
        if linked.iter().any(|it| !it.versioned.is_empty()) {
            // A call into another versioned library of the package follows it too.
            let others = |name: &str| linked.iter().find_map(|it| it.versioned.get(name));
            let imported = |name: &str| others(name).filter(|_| entry.imports.contains(name));
            let new_name =
                |name: &str| Some(entry.versioned.get(name).or(imported(name))?.as_str());
            versions::rename(&mut library.objects, new_name)?;
        }
        archive.write(&library, entry, &dir)?;
    }
    imports::publish(own(), package)?;
    check_size(linked.iter().map(|library| library.device_bytes).sum())?;
    // Of equal needs the last is kept, since a library must follow all that call it.
    let needs = Vec::from_iter(archives.iter().flat_map(|archive| &archive.needs));
    let mut last = needs.iter().enumerate().filter(|(at, need)| !needs[at + 1..].contains(need));
    if needs_second_pass && !first.is_msvc() {
        link_as_group(&linked, &dir)?;
    }
    last.try_for_each(|(_, need)| link_needed(need, &dir))
}

/// Refuses what the claims would otherwise refuse at link time, in the linker's words.
fn check_beside(earlier: &Linked, new: &Linked) -> Result<()> {
    let known =
        HashMap::<&str, &Claim>::from_iter(earlier.claims.iter().map(|it| (&*it.symbol, it)));
    for claim @ Claim { symbol, .. } in &new.claims {
        if let Some(&other) = known.get(&**symbol).filter(|it| it.fingerprint != claim.fingerprint)
        {
            let places = [(other, earlier), (claim, new)];
            return Err(conflict(
                symbol,
                places.map(|(it, owner)| format!("{} ({})", it.place, owner.title)),
            ));
        }
    }
    let (first, second) = (&earlier.title, &new.title);
    match earlier.runtime.zip(new.runtime) {
        Some(((old, _), (own, _))) if old != own => bail!(
            "{first} links the {old} CUDA runtime and {second} the {own} one, but a program has only \
             one. Give both the same `.cudart`"
        ),
        Some(((_, old), (_, own))) if old != own => bail!(
            "{first} is for CUDA {old} and {second} for CUDA {own}, but a program has only one \
             runtime. Prebuild both with one toolkit, or set CUDA_EMBED_FROM_SOURCE=1"
        ),
        _ => Ok(()),
    }
}

/// GNU ld searches each archive once, and sees the claims of a dependency only after that crate's
/// archives. This linker script, which rustc passes on as a library, has it search them all again.
fn link_as_group(linked: &[Linked], dir: &Path) -> Result<()> {
    let names = Vec::from_iter(linked.iter().flat_map(|library| &library.archives));
    let name = format!("group_{}_of_{}", linked.len(), names[0]);
    let path = dir.join(format!("lib{name}.a"));
    let libraries = String::from_iter(names.iter().map(|name| format!(" -l{name}")));
    fs::write(&path, format!("GROUP({libraries} )\n")).cannot("write", &path)?;
    println!("cargo::rustc-link-lib=static:-bundle={name}");
    Ok(())
}

impl Archive {
    pub fn links_archives(&self) -> bool {
        !self.device_archives.is_empty()
    }

    fn is_msvc(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.is_msvc)
    }

    fn entry(&self, library: &mut Isolated, package: &Package) -> Linked {
        let (spec, name) = (&self.spec, archive_name(&self.spec, package));
        let versioned =
            versions::new_names(library, &versions::suffix(spec, package), self.links_archives());
        let calls_runtime = library.imports.iter().any(|it| {
            it.trim_start_matches('_')
                .strip_prefix("cuda")
                .is_some_and(|rest| rest.starts_with(char::is_uppercase))
        });
        let settings = spec.library.as_ref().filter(|_| calls_runtime);
        let runtime = settings
            .map(|it| (if it.shared_cudart { "shared" } else { "static" }, self.cuda_major));

        let needed = self.needs.iter().filter_map(|need| match need {
            NeededLibrary::Static { name, .. } => Some(name.clone()),
            _ => None,
        });
        Linked {
            title: spec.title(),
            sources: spec.sources.iter().map(|source| source.label.clone()).collect(),
            device_bytes: library.objects.iter().map(|object| device_bytes(object)).sum(),
            claims: library.claims.clone(),
            exports: library.exports.clone(),
            renamed: library.renamed.clone(),
            imports: library.imports.clone(),
            replaceable: library.replaceable.clone(),
            versioned,
            runtime,
            archives: [name].into_iter().chain(needed).collect(),
        }
    }

    fn write(&self, library: &Isolated, entry: &Linked, dir: &Path) -> Result<()> {
        let (name, runtime) =
            (&entry.archives[0], entry.runtime.map(|(kind, major)| format!("{kind}_{major}")));
        let (extension, text) = claims::source(library, runtime.as_deref(), self.is_msvc());
        let source = dir.join(format!("{name}_claims.{extension}"));
        fs::write(&source, text).cannot("write", &source)?;
        let mut claims = self.archiver(dir);
        if !self.is_msvc() {
            // A killed compiler would leave its temporary file in the system's folder.
            claims.flag("-pipe");
        }
        claims.file(&source).try_compile(&format!("{name}_claims")).cannot("compile", &source)?;
        println!("cargo::rustc-link-lib=static:+whole-archive={name}_claims");
        self.write_objects(&library.objects, name, dir)?;
        println!("cargo::rustc-link-lib=static={name}");
        Ok(())
    }

    fn write_objects(&self, objects: &[Vec<u8>], name: &str, dir: &Path) -> Result<()> {
        let stems =
            self.spec.sources.iter().filter_map(|source| Path::new(&source.label).file_stem());
        let compiled = &self.compiled;
        let has_link = compiled.objects.len() > self.spec.sources.len();
        let link = has_link.then(|| "device_link".into());
        let device_code = std::iter::repeat("device_code".into());
        let stems = stems.map(|stem| stem.to_string_lossy()).chain(link).chain(device_code);
        let mut paths = Vec::new();
        for (number, (stem, bytes)) in stems.zip(objects).enumerate() {
            let path = dir.join(format!("{number}-{stem}.o"));
            fs::write(&path, bytes).cannot("write", &path)?;
            paths.push(path);
        }
        self.archiver(dir).objects(&paths).try_compile(name).cannot("write an archive in", dir)?;
        paths.iter().try_for_each(|path| fs::remove_file(path).cannot("remove", path))
    }

    fn archiver(&self, dir: &Path) -> cc::Build {
        let mut build = Platform::CargoTarget.cc(dir);
        match &self.host {
            Some(host) => build.compiler(&host.program),
            None => build.cpp(false),
        };
        build
    }
}

fn device_bytes(object: &[u8]) -> u64 {
    let Ok(file) = object::File::parse(object) else { return 0 };
    let sections = FATBIN_SECTIONS.iter().filter_map(|name| file.section_by_name(name));
    sections.map(|section| section.size()).sum()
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
