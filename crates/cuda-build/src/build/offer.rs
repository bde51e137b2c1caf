//! Takes products from a prebuilt folder.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use cuda_fatbin::{Target, Version};

use super::origins::{Absence, Origin, Types};
use super::pipeline::Contents;
use crate::base::cargo::Cargo;
use crate::base::error::Result;
use crate::base::watch::Watch;
use crate::library::linkage::{CUDART_STATIC, NeededLibrary, Search};
use crate::output::archive::Archive;
use crate::output::prebuilt::supply::{Gathered, Supply};
use crate::output::prebuilt::system::{self, Cudart};
use crate::output::prebuilt::{
    Folder, Found, Pack, Packs, Record, coverage, replace_file, unpacking,
};
use crate::spec::Spec;
use crate::toolkit::dirs::{self, runtime_dirs_without_nvcc};
use crate::toolkit::{Platform, find, release_of};

/// A prebuilt folder, and the means to get its packs.
pub(super) struct Shelf<'a> {
    pub folder: Folder<'a>,
    pub supply: Supply<'a>,
    pub cargo: Cargo,
    /// The release of the user's toolkit, if there is one, and the folders that may have a CUDA runtime.
    toolkit: OnceCell<(Option<Version>, Vec<PathBuf>)>,
}

/// A record that fits this build.
pub(super) struct Offer {
    record: Record,
    pub targets: BTreeSet<Target>,
    gathered: Gathered,
    /// What a library is linked with.
    needs: Vec<NeededLibrary>,
    /// The published CUDA runtime, if it is among those.
    cudart: Option<Pack>,
}

impl Offer {
    pub fn missing_packs(&self) -> &[Pack] {
        &self.gathered.missing
    }
}

/// The targets that a record serves this build with. The error says why it does not.
pub(super) fn served_targets(spec: &Spec, found: &Found) -> Result<BTreeSet<Target>, Vec<String>> {
    if let Some(other) = &found.foreign_triple {
        let own = Platform::CargoTarget.triple();
        return Err(vec![format!("it was prebuilt for {other}, and not for {own}")]);
    }
    match coverage::choose(&found.record, spec) {
        Ok(targets) if found.changes.is_empty() => Ok(targets),
        targets => Err(found.changes.iter().cloned().chain(targets.err()).collect()),
    }
}

pub(super) fn device_packs<'a>(record: &'a Record, targets: &BTreeSet<Target>) -> Vec<&'a Pack> {
    let chosen = record.device_packs().into_iter().filter(|(target, _)| targets.contains(target));
    chosen.map(|(_, pack)| pack).collect()
}

impl<'a> Shelf<'a> {
    pub fn new(folder: Folder<'a>, supply: Supply<'a>) -> Self {
        Self { cargo: Cargo::running(folder.package), folder, supply, toolkit: OnceCell::new() }
    }

    fn toolkit(&self) -> &(Option<Version>, Vec<PathBuf>) {
        let package = self.folder.package;
        self.toolkit.get_or_init(|| {
            let asked = find::search(&package.dir).and_then(|nvcc| {
                dirs::ask(nvcc, package, |toolkit| {
                    // nvcc names no folders without a host compiler, which a prebuilt library does not need.
                    let beside =
                        ["../lib64", "../lib"].map(|dir| toolkit.nvcc.path.with_file_name(dir));
                    let dirs =
                        toolkit.dirs(Platform::CargoTarget, &package.dir).map(|it| it.libraries);
                    Ok((Some(release_of(&toolkit.version)), dirs.unwrap_or(beside.into())))
                })
            });
            asked.unwrap_or_else(|_| (None, runtime_dirs_without_nvcc()))
        })
    }

    fn published_cudart(&self, pack: &Pack) -> PathBuf {
        self.folder.package.work_dir().join(&pack.hash[..16]).join(format!("lib{CUDART_STATIC}.a"))
    }

    /// This uses no network. The error says why the record does not fit.
    pub fn offer(
        &self,
        spec: &Spec,
        found: &Found,
        watch: &mut Watch,
    ) -> Result<Offer, Vec<String>> {
        let targets = served_targets(spec, found)?;
        self.offer_for(spec, &found.record, targets, watch).map_err(|why| vec![why])
    }

    fn offer_for(
        &self,
        spec: &Spec,
        record: &Record,
        targets: BTreeSet<Target>,
        watch: &mut Watch,
    ) -> Result<Offer, String> {
        let (mut wanted, dir) = (device_packs(record, &targets), &self.folder.dir);
        let (mut needs, mut cudart, mut objects) = (Vec::new(), None, None);
        if let Some(host) = &record.host {
            let label = self.folder.package.label(&dir.join(&host.pack.file));
            let bytes = host.pack.read_in(dir)?.ok_or(format!("{label} is missing"))?;
            let (release, toolkit_dirs) = self.toolkit();
            let search = Search::without_compiler(spec, self.folder.package, toolkit_dirs);
            system::check_libraries(record, &bytes, &search)?;
            let runtime = match system::choose_cudart(record, *release, &search)? {
                Cudart::Installed(library) => library,
                Cudart::Published(pack) => {
                    wanted.push(pack);
                    cudart = Some(pack.clone());
                    NeededLibrary::archive(self.published_cudart(pack))
                }
            };
            needs =
                search.for_prebuilt(runtime, &host.runtimes).map_err(|error| error.to_string())?;
            objects = Some((host.pack.hash.clone(), bytes));
        }
        let mut gathered = self.supply.gather(&wanted, dir, watch)?;
        gathered.packs.extend(objects);
        let must_download = !gathered.missing.is_empty() && !self.cargo.only_checks();
        match self.supply.obstacle(&self.cargo).filter(|_| must_download) {
            Some(why) => Err(why),
            None => Ok(Offer { record: record.clone(), targets, gathered, needs, cudart }),
        }
    }

    /// A Cargo that only checks downloads nothing. It shares the script's result with `cargo build`,
    /// so the script must then run again.
    pub fn origin(&self, offer: Offer, watch: &mut Watch) -> Origin {
        if offer.gathered.missing.is_empty() || !self.cargo.only_checks() {
            return Origin::Prebuilt(offer.into());
        }
        watch.paths.insert(self.folder.package.work_dir().join("rerun-until-downloaded"));
        let cause =
            "`cargo check` and `cargo doc` download nothing. Run `cargo build` first".to_owned();
        let absence = Absence { cause, is_check_only: true, awaited: offer.targets };
        Origin::Absent(absence, Types::Stored(offer.record.into()))
    }

    /// `downloaded` has the offer's missing packs.
    pub fn unpack(&self, spec: &Spec, offer: Offer, downloaded: &Packs) -> Result<Contents> {
        let Offer { record, targets, gathered: Gathered { mut packs, missing }, needs, cudart } =
            offer;
        packs.extend(
            missing.into_iter().map(|pack| (pack.hash.clone(), downloaded[&pack.hash].clone())),
        );
        let Some(host) = &record.host else {
            return unpacking::module(&record, &targets, &packs).map(Contents::Module);
        };
        if let Some(pack) = &cudart {
            replace_file(&self.published_cudart(pack), &packs[&pack.hash])?;
        }
        let (package, archives) =
            (self.folder.package, spec.library.iter().flat_map(|it| &it.archives));
        let device_archives = archives.filter(|_| host.links_archives).map(|it| package.locate(it));
        Ok(Contents::Library(Box::new(Archive {
            spec: spec.clone(),
            compiled: unpacking::library(&record, &targets, &packs)?,
            dependencies: unpacking::dependencies(&record, spec, package),
            targets,
            needs,
            device_archives: device_archives.collect(),
            host: None,
            cuda_major: release_of(&record.nvcc).major(),
        })))
    }
}
