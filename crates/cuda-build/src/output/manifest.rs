//! Hands the modules and libraries to the macros.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cuda_embed_manifest::{Code, Interface, Library, Manifest, Module, json, static_name};

use crate::base::digest::Key;
use crate::base::env::lock;
use crate::base::error::{Cannot, Result, bail};
use crate::base::package::Package;
use crate::product::inline_source;
use crate::spec::Spec;

/// What this script's earlier `compile` calls made.
static PUBLISHED: Mutex<Manifest> = Mutex::new(Manifest {
    version: cuda_embed_manifest::VERSION,
    modules: Vec::new(),
    libraries: Vec::new(),
});

pub(crate) fn check_names(specs: &[Spec]) -> Result<()> {
    let published = lock(&PUBLISHED);
    let modules = published.modules.iter().map(|module| (&module.name, false));
    let libraries = published.libraries.iter().map(|library| (&library.name, true));
    let mut names = Vec::from_iter(modules.chain(libraries));
    for Spec { name, library, .. } in specs {
        match names.iter().find(|(known, _)| static_name(known) == static_name(name)) {
            Some((known, is_library)) if *is_library || library.is_some() => bail!(
                "`{known}` and `{name}` are too alike: a library's name must differ from every \
                 other library's and module's; rename one"
            ),
            Some((known, _)) if *known == name => bail!(
                "two modules are named `{name}`; rename one (`module_per_file` names each after \
                 its file, so add one of those with `Module::new`)"
            ),
            Some((known, _)) => bail!(
                "the modules `{known}` and `{name}` would both be `cuda_modules::{}`; rename one",
                static_name(name)
            ),
            None => names.push((name, library.is_some())),
        }
    }
    Ok(())
}

/// Writes a fatbin under a name that stays, so that the macros write the same Rust after an edit.
/// rustc notices its new bytes.
pub(crate) fn fatbin(package: &Package, spec: &Spec, bytes: &[u8]) -> Result<Code> {
    let file = format!("{}.fatbin", spec.file_stem());
    let path: PathBuf = package.work_dir().join(&file);
    fs::write(&path, bytes).cannot("write", &path)?;
    Ok(Code::Fatbin { file, len: bytes.len() as u64 })
}

/// Writes a module's shards and their table. rustc notices new bytes under the old names.
pub(crate) fn shards(
    package: &Package,
    spec: &Spec,
    fatbins: &[u8],
    places: &[u8],
) -> Result<Code> {
    let write = |extension: &str, bytes: &[u8]| {
        let file = format!("{}.{extension}", spec.file_stem());
        let path = package.work_dir().join(&file);
        fs::write(&path, bytes).cannot("write", &path).map(|()| file)
    };
    Ok(Code::Shards { file: write("fatbin", fatbins)?, places: write("places", places)? })
}

pub(crate) fn module(spec: &Spec, code: Code, mut interface: Option<Interface>) -> Module {
    for location in interface.iter_mut().flat_map(Interface::locations_mut) {
        inline_source::restore_location(spec, location);
    }
    Module { name: spec.name.clone(), code, interface }
}

pub(crate) fn publish(
    package: &Package,
    modules: Vec<Module>,
    libraries: Vec<Library>,
) -> Result<()> {
    let mut manifest = lock(&PUBLISHED);
    manifest.modules.extend(modules);
    manifest.libraries.extend(libraries);
    let path: PathBuf = package.work_dir().join("manifest.json");
    let json: String = json::compact(&*manifest);
    fs::write(&path, &json).cannot("write", &path)?;
    remove_unused_fatbins(&package.work_dir(), &manifest.modules);
    let id: String = id_of(package, manifest.clone());
    let packed = path.with_file_name(cuda_embed_manifest::PACKED_FILE);
    fs::write(&packed, manifest.clone().into_packed(&id[..16])).cannot("write", &packed)?;
    println!("cargo::rustc-env={}={}", cuda_embed_manifest::PATH_VARIABLE, path.display());
    println!("cargo::rustc-env={}={}", cuda_embed_manifest::ID_VARIABLE, &id[..16]);
    Ok(())
}

/// The macros write this into their output, so it leaves out what an edit to a body changes: the
/// size of the code, and line numbers, which show only in error messages. It tells packages apart.
fn id_of(package: &Package, mut manifest: Manifest) -> String {
    for Module { code, interface, .. } in &mut manifest.modules {
        if let Code::Fatbin { len, .. } = code {
            *len = 0;
        }
        interface
            .iter_mut()
            .flat_map(Interface::locations_mut)
            .for_each(|location| location.line = 0);
    }
    Key::new("manifest")
        .add(&package.name)
        .add(&package.version)
        .add(json::compact(&manifest))
        .hex()
}

fn remove_unused_fatbins(dir: &Path, modules: &[Module]) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name: String = entry.file_name().to_string_lossy().into_owned();
        let names_it = |module: &Module| match &module.code {
            Code::Fatbin { file, .. } | Code::Shards { file, .. } => *file == name,
            _ => false,
        };
        if name.ends_with(".fatbin") && !modules.iter().any(names_it) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
