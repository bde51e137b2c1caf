//! The build script's part of `cargo cuda-embed prebuild`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::compiling::Compilation;
use super::offer::Shelf;
use super::origins::Absence;
use super::partial;
use super::pipeline::{Contents, Outcome, Pipeline, is_draft};
use crate::base::env;
use crate::base::error::{Error, ErrorKind, Result, bail, list, printable};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::base::warnings::warn;
use crate::base::watch::Watch;
use crate::exec::Store;
use crate::library::linkage::NeededLibrary;
use crate::module::{CompiledModule, compile_module};
use crate::output::prebuilt::packing::Packing;
use crate::output::prebuilt::{Folder, Packs, Record, coverage, system, verification};
use crate::product::matching::why_left_out;
use crate::product::{Log, Product, Session};
use crate::sources::freshness::record::recorded_or;
use crate::spec::Spec;
use crate::spec::arch_list::ArchList;
use crate::toolkit::Platform;

/// `cargo cuda-embed prebuild` sets this to the package's folder, a colon and a number that makes
/// Cargo run the script every time. Its options are in variables that start so.
pub const PREBUILD_VARIABLE: &str = "CUDA_EMBED_PREBUILD";
/// crates.io takes 10 MiB.
const CRATE_LIMIT: u64 = 10 << 20;

pub(super) struct Request {
    /// Where the packs go, if not into the folder.
    packs: Option<PathBuf>,
    with_runtime: bool,
    types_only: bool,
    verify: bool,
}

impl Request {
    /// The variable also reaches the package's dependencies, whose folders are not ours to write.
    pub fn of(package: &Package) -> Result<Option<Self>> {
        let real = |dir: &Path| dir.canonicalize().ok();
        let value = env::text(PREBUILD_VARIABLE).unwrap_or_default();
        if value.rsplit_once(':').is_none_or(|(dir, _)| real(Path::new(dir)) != real(&package.dir))
        {
            return Ok(None);
        }
        let switch = |name: &str| env::switch(&format!("{PREBUILD_VARIABLE}_{name}"));
        Ok(Some(Self {
            packs: env::path(&format!("{PREBUILD_VARIABLE}_PACKS")),
            with_runtime: switch("WITH_RUNTIME")?,
            types_only: switch("TYPES_ONLY")?,
            verify: switch("VERIFY")?,
        }))
    }
}

/// `cargo cuda-embed prebuild` reads this from Cargo's JSON messages, and prints it.
fn report(line: &str) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let (number, line) =
        (COUNT.fetch_add(1, Ordering::Relaxed), printable(line).replace('\n', " "));
    println!("cargo::rustc-env={PREBUILD_VARIABLE}_SAYS_{number}={line}");
}

/// Compiles every product, and writes or verifies its record.
pub(super) fn prebuild(
    pipeline: &mut Pipeline,
    shelf: &Shelf,
    specs: &[Spec],
    request: &Request,
) -> Result<Vec<Outcome>> {
    let mut specs = partial::for_prebuilding(specs, is_draft()?)?;
    specs.iter_mut().try_for_each(|spec| prepare(spec, &shelf.folder, request))?;
    let compilations = pipeline.compile(&Vec::from_iter(&specs), true)?;
    let modules = compilations.iter().filter_map(|it| match &it.as_ref().ok()?.contents {
        Contents::Module(module) => Some(&module.interface),
        Contents::Library(_) => None,
    });
    pipeline.check_budgets(&specs, &super::budgets::described_kernels(&specs, modules), false)?;
    // Nothing is written unless all can be.
    let (mut packs, mut records, mut outcomes) = (Packs::new(), Vec::new(), Vec::new());
    for (spec, compilation) in specs.iter().zip(compilations) {
        let compilation = compilation.map_err(|cause| {
            Error::new(format!("{} cannot be prebuilt: {cause}. Use a newer toolkit", spec.title()))
        })?;
        let wants_runtime = match request.verify {
            true => stored(spec, &shelf.folder)?.host.is_some_and(|host| host.cudart.is_some()),
            false => request.with_runtime,
        };
        records.push(pack(pipeline, spec, &compilation, wants_runtime, &mut packs)?);
        outcomes.push(match spec.types_only {
            true => Outcome::absent(
                Absence::left_out("only its types were prebuilt".into()),
                compilation.contents,
            ),
            false => Outcome::Present(compilation.contents),
        });
    }
    let mut records = specs.iter().zip(&records);
    if request.verify {
        records.try_for_each(|(spec, record)| verify(spec, record, &packs, shelf))?;
    } else {
        records.try_for_each(|(spec, record)| write(spec, record, &packs, shelf, request))?;
        conclude(shelf, request);
    }
    Ok(outcomes)
}

fn stored(spec: &Spec, folder: &Folder) -> Result<Record> {
    let found =
        folder.find(spec, &mut Watch::default()).and_then(|found| match found.foreign_triple {
            Some(other) => Err(format!("it was prebuilt for {other}; pass `--target {other}`")),
            None => Ok(found.record),
        });
    found.map_err(|why| Error::new(format!("{} cannot be verified: {why}", spec.title())))
}

/// Chooses the targets, and refuses what would not suit other people's machines.
fn prepare(spec: &mut Spec, folder: &Folder, request: &Request) -> Result<()> {
    if spec.simulated_gpu.is_some() {
        bail!("a simulated build must not be shipped; run `prebuild` outside of `sim`");
    }
    for list in [&mut spec.author_archs, &mut spec.chosen_archs] {
        *list = list.as_ref().and_then(ArchList::without_gpu).or(list.take());
    }
    spec.environment_archs = None;
    if request.verify {
        let record = stored(spec, folder)?;
        let own = spec.author_archs.as_ref().map(ArchList::to_string);
        spec.chosen_archs =
            coverage::stored_list(&record).filter(|list| Some(list.to_string()) != own);
        spec.types_only = record.packs.is_empty();
        return Ok(());
    }
    if let Some(list) = spec.chosen_archs.as_ref().filter(|_| !request.types_only) {
        warn(format!(
            "prebuilding for {list}, as {} says; only builds that ask for those GPUs will use the folder",
            list.origin
        ));
    }
    for variable in spec.headers.iter().filter_map(|headers| headers.replaced_by()) {
        warn(format!(
            "prebuilding with the files of {variable}, which the folder records as the pinned commit"
        ));
    }
    spec.types_only = request.types_only || why_left_out(spec).is_some();
    Ok(())
}

fn pack(
    pipeline: &mut Pipeline,
    spec: &Spec,
    compilation: &Compilation,
    wants_runtime: bool,
    packs: &mut Packs,
) -> Result<Record> {
    let nvcc = &pipeline.built.nvcc_version().unwrap_or_default().to_owned();
    let packing =
        Packing { spec, package: pipeline.package, dependencies: &compilation.dependencies, nvcc };
    match (&compilation.contents, &compilation.toolchain) {
        (Contents::Module(module), _) => {
            let depends_on_char =
                !spec.types_only && depends_on_sign_of_char(pipeline, spec, module)?;
            packing.module(module, depends_on_char, packs)
        }
        (Contents::Library(library), Some(toolchain)) => {
            let cudart =
                library.needs.iter().find(|it| it.is_static_cudart()).and_then(NeededLibrary::file);
            if wants_runtime && cudart.is_none() && !spec.types_only {
                warn(format!(
                    "{} links the shared CUDA runtime, so its users need their own",
                    spec.title()
                ));
            }
            packing.library(library, toolchain, cudart.filter(|_| wants_runtime), packs)
        }
        (Contents::Library(_), None) => Err(Error::bug("a prebuilt library has no toolchain")),
    }
}

/// Whether a CPU with the other kind of `char` would get other code. Only a compile can tell.
fn depends_on_sign_of_char(
    pipeline: &mut Pipeline,
    spec: &Spec,
    module: &CompiledModule,
) -> Result<bool> {
    let other = Spec { data_model: spec.data_model.with_other_char(), ..spec.clone() };
    let store = Store::from_env(&pipeline.package.dir)?;
    let session = Session::open(pipeline.package, pipeline.find_nvcc()?, store, None)?;
    let (product, log) = (Product::new(&other, &session)?, Log::default());
    match session.drive(recorded_or(&product, &log, compile_module(&product, &log))) {
        Err(error) if error.kind() == ErrorKind::Compile => Ok(true),
        result => Ok(result?.contents.fatbin != module.fatbin),
    }
}

fn write(
    spec: &Spec,
    record: &Record,
    packs: &Packs,
    shelf: &Shelf,
    request: &Request,
) -> Result<()> {
    let folder = &shelf.folder;
    let old =
        folder.find(spec, &mut Watch::default()).ok().filter(|it| it.foreign_triple.is_none());
    if let Some(mut old) = old {
        old.changes.extend(
            old.record
                .settings
                .get("targets")
                .ne(&record.settings.get("targets"))
                .then(|| "its targets differ".to_owned()),
        );
        old.changes.extend(
            (record.packs.is_empty() && !old.record.packs.is_empty())
                .then(|| "it had code".to_owned()),
        );
        if !old.changes.is_empty() {
            warn(format!(
                "the prebuilt {} in {} is replaced:\n  {}\nIf features choose between the two, \
                 give each choice a folder of its own in `.prebuilt`",
                spec.title(),
                folder.package.label(&folder.dir),
                old.changes.join("\n  ")
            ));
        }
    }
    folder.write(spec, record, packs, request.packs.as_deref())?;
    // The author's own builds need not wait for the upload.
    let outside = record.all_packs().filter(|_| request.packs.is_some());
    outside.for_each(|pack| shelf.supply.remember(pack, &packs[&pack.hash]));

    let sizes = record
        .device_packs()
        .into_iter()
        .map(|(target, pack)| format!("{target} ({} kB)", pack.size.div_ceil(1000)));
    let contents = if record.packs.is_empty() { "its types".to_owned() } else { list(sizes) };
    report(&format!("{}: {contents}", spec.title()));
    if let Some(needs) = system::requirements(record) {
        report(&format!("  On {} it needs {needs}.", Platform::CargoTarget.triple()));
        report(
            "  To reach older systems, prebuild in an older container, or name an older compiler and sysroot with CXX.",
        );
    }
    Ok(())
}

fn conclude(Shelf { folder, supply, .. }: &Shelf, request: &Request) {
    report(&format!("Wrote {}; commit and publish it with the sources", folder.dir.display()));
    match &request.packs {
        Some(_) if supply.place.is_none() => {
            warn(
                "the `Build` has no `.prebuilt_url`, so its users must set CUDA_EMBED_PACKS to find the packs",
            );
        }
        Some(_) if supply.needs_missing_feature() => {
            warn("`.prebuilt_url` needs cuda-build's feature `download`; turn it on in Cargo.toml");
        }
        None if folder.bytes() > CRATE_LIMIT => {
            warn(
                "the folder is larger than the 10 MiB that crates.io takes; `--packs DIR` keeps the device code out of it",
            );
        }
        _ => {}
    }
    request.packs.iter().for_each(|dir| {
        report(&format!(
            "Wrote the packs to {}; upload them, and keep them out of the crate",
            dir.display()
        ))
    });
}

fn verify(spec: &Spec, built: &Record, packs: &Packs, shelf: &Shelf) -> Result<()> {
    let (folder, has_address) = (&shelf.folder, shelf.supply.place.is_some());
    let stored = stored(spec, folder)?;
    let differences = verification::differences(&stored, built, packs, &folder.dir, has_address);
    if differences.is_empty() {
        let count = set_of(stored.all_packs().map(|pack| &pack.hash)).len();
        report(&format!("{}: the sources give its types and its {count} packs", spec.title()));
        return Ok(());
    }
    let tools = |record: &Record| {
        list(
            [format!("nvcc {}", record.nvcc)]
                .into_iter()
                .chain(record.host.as_ref().map(|it| it.compiler.clone())),
        )
    };
    bail!(
        Compile: "the sources do not give the prebuilt {}:\n  {}\nIt was made with {}, and this build has {}. \
         Only the same compilers and system headers give the same bytes",
        spec.title(),
        differences.join("\n  "),
        tools(&stored),
        tools(built)
    )
}
