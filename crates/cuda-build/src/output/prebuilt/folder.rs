//! The records in a prebuilt folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use cuda_embed_manifest::json;

use super::format_2::FORMAT;
use super::inputs::Inputs;
use super::{Pack, Packs, Record, format_1, pack};
use crate::base::error::{Cannot, Result};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::base::watch::Watch;
use crate::spec::Spec;
use crate::toolkit::Platform;

/// The ending of a file that is being written.
const PARTIAL: &str = ".partial";

pub(crate) struct Folder<'a> {
    pub dir: PathBuf,
    pub package: &'a Package,
}

/// A record, beside today's sources and settings.
pub(crate) struct Found {
    pub record: Record,
    /// What differs, its targets aside.
    pub changes: Vec<String>,
    /// The Rust target of a library's record, if that is not Cargo's. Only its types are of use.
    pub foreign_triple: Option<String>,
}

impl Folder<'_> {
    fn record_path(&self, spec: &Spec, triple: &str) -> PathBuf {
        self.dir.join(match spec.library {
            Some(_) => format!("{}.{triple}.json", spec.file_stem()),
            None => format!("{}.json", spec.file_stem()),
        })
    }

    fn file_names(&self) -> impl Iterator<Item = String> + use<> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        set_of(entries.filter_map(|entry| entry.file_name().into_string().ok())).into_iter()
    }

    /// The error says why the folder has no record of this product.
    pub fn find(&self, spec: &Spec, watch: &mut Watch) -> Result<Found, String> {
        match self.dir.is_dir() {
            true => _ = watch.tree(self.package, &self.package.label(&self.dir)),
            false => watch.candidate(self.package, &self.dir),
        }
        let (own, start) =
            (self.record_path(spec, &Platform::CargoTarget.triple()), spec.file_stem() + ".");
        let triple_of =
            |name: String| Some(name.strip_prefix(&start)?.strip_suffix(".json")?.to_owned());
        let is_lacking = spec.library.is_some() && !own.exists();
        let foreign_triple = is_lacking.then(|| self.file_names().find_map(triple_of)).flatten();
        let path = foreign_triple.as_ref().map_or(own, |triple| self.record_path(spec, triple));
        let record = self.read(&path, spec)?;
        let changes = Inputs { spec, package: self.package }.changes(&record, watch);
        Ok(Found { record, changes, foreign_triple })
    }

    fn read(&self, path: &Path, spec: &Spec) -> Result<Record, String> {
        let label = self.package.label(path);
        if !path.exists() {
            return Err(format!("it was never prebuilt: there is no {label}"));
        }
        let text = fs::read_to_string(path).map_err(|e| format!("{label} cannot be read ({e})"))?;
        let damaged = |error: json::JsonParseError| format!("{label} is damaged ({error})");
        let json = json::RawJson::parse(text.trim_start_matches('\u{feff}')).map_err(damaged)?;
        let format: u32 = json::member(json.value(), "format").map_err(damaged)?;
        if format > FORMAT {
            return Err(format!("{label} has format {format}, which needs a newer cuda-build"));
        }
        let mut record: Record = json.value().try_into().map_err(damaged)?;
        if format < FORMAT {
            let hash = format_1::fatbin_hash(json.value()).map_err(damaged)?;
            format_1::add_fatbin(&mut record, &path.with_extension("fatbin"), hash, self.package)?;
        }
        let is_whole = match spec.library {
            Some(_) => {
                record.host_interface.is_some()
                    && (record.packs.is_empty() || record.host.is_some())
            }
            None => record.interface.is_some() && record.host.is_none(),
        };
        if !is_whole || !record.all_packs().all(Pack::is_well_formed) {
            return Err(format!("{label} is damaged (a member is missing or has a bad value)"));
        }
        Ok(record)
    }

    /// Stores a record. Its device code and CUDA runtime go to `outside`, if that is given.
    pub fn write(
        &self,
        spec: &Spec,
        record: &Record,
        packs: &Packs,
        outside: Option<&Path>,
    ) -> Result<()> {
        let path = self.record_path(spec, &Platform::CargoTarget.triple());
        let _turn = take_turn(&self.dir)?;
        let replaced = self.read(&path, spec).unwrap_or_default();
        let is_host = |pack: &Pack| record.host.as_ref().is_some_and(|host| host.pack == *pack);
        let home = |pack: &Pack| outside.filter(|_| !is_host(pack)).unwrap_or(&self.dir);
        // The record comes last, so that a full disk or a kill leaves the old one whole.
        let write_pack =
            |pack: &Pack| replace_file(&home(pack).join(&pack.file), &packs[&pack.hash]);
        let written = record.all_packs().try_for_each(write_pack);
        let written =
            written.and_then(|()| replace_file(&path, (json::pretty(record) + "\n").as_bytes()));
        self.remove_leftovers();
        written?;

        let is_here = |dir: &Path| dir.canonicalize().ok() == self.dir.canonicalize().ok();
        let of_format_1 = replaced.all_packs().filter(|_| replaced.format < FORMAT);
        for pack in of_format_1.chain(record.all_packs().filter(|pack| !is_here(home(pack)))) {
            let _ = fs::remove_file(self.dir.join(&pack.file));
        }
        Ok(())
    }

    /// Removes the packs that no record names, and what a killed run left half written.
    fn remove_leftovers(&self) {
        let records = self.file_names().filter(|name| name.ends_with(".json"));
        let texts = records.map(|name| fs::read_to_string(self.dir.join(name)));
        let Ok(texts) = texts.collect::<Result<String, _>>() else { return };
        for name in self.file_names() {
            let is_partial = name
                .strip_suffix(PARTIAL)
                .is_some_and(|it| it.ends_with(".json") || pack::is_name(it));
            if is_partial || (pack::is_name(&name) && !texts.contains(&name)) {
                let _ = fs::remove_file(self.dir.join(name));
            }
        }
    }

    /// The size of its records and packs.
    pub fn bytes(&self) -> u64 {
        let is_ours = |name: &String| name.ends_with(".json") || pack::is_name(name);
        let files = self.file_names().filter(is_ours).flat_map(|it| self.dir.join(it).metadata());
        files.map(|file| file.len()).sum()
    }
}

/// Creates `dir`, and keeps other builds from writing there while the result lives. Where a folder
/// cannot be locked, they may.
pub(crate) fn take_turn(dir: &Path) -> Result<Option<File>> {
    fs::create_dir_all(dir).cannot("create", dir)?;
    Ok(File::open(dir).ok().filter(|dir| dir.lock().is_ok()))
}

/// Writes a file whole or not at all.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let name = path.file_name().unwrap_or_default().display();
    let partial = path.with_file_name(format!("{name}{PARTIAL}"));
    let written = fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(&partial, bytes))
        .and_then(|()| fs::rename(&partial, path));
    written.inspect_err(|_| _ = fs::remove_file(&partial)).cannot("write", path)
}
