//! Reads and writes format 1, which docs/shipping.md describes.
//!
//! Users commit and publish these, so all that is stored or hashed here is fixed for good. A
//! change needs a new `FORMAT` and a reader for the old one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::{Interface, json, json_object};
use cuda_fatbin::Arch;

use super::{Prebuilt, replace_files};
use crate::base::env;
use crate::base::error::{Cannot, Result};
use crate::base::package::{Package, slashed};
use crate::base::sorted::{map_of, set_of};
use crate::base::watch::Watch;
use crate::module::{CompiledModule, targets_of};
use crate::product::inline_source;
use crate::sources::freshness::mentions::Mentions;
use crate::sources::freshness::record::Compiled;
use crate::spec::arch_list::ArchList;
use crate::spec::builders::Compression;
use crate::spec::selection::Selection;
use crate::spec::{Question, Source, SourceKind, Spec};

const FORMAT: u32 = 1;
const TARGETS: &str = "targets";
/// The sign of a plain `char`. It is stored only if the other sign gives other code.
const CHAR: &str = "char";
const NVCC_VARIABLES: &str = "nvcc_variables";

struct Stored {
    format: u32,
    /// For people.
    nvcc: String,
    /// Those that are not at their defaults, so that a new setting leaves old folders valid.
    settings: BTreeMap<String, Vec<String>>,
    /// The hash of each source and header. `null` is one that would shadow a header if it existed.
    files: BTreeMap<String, Option<String>>,
    fatbin: String,
    interface: Interface,
}

json_object!(Stored: format, nvcc, settings, files, fatbin, interface);

pub(crate) struct Folder<'a> {
    pub dir: PathBuf,
    pub package: &'a Package,
}

impl Folder<'_> {
    fn paths(&self, spec: &Spec) -> (PathBuf, PathBuf) {
        let stem: PathBuf = self.dir.join(spec.file_stem());
        (stem.with_extension("json"), stem.with_extension("fatbin"))
    }

    /// The error says why the folder has nothing usable for this module.
    pub fn read(&self, spec: &Spec, watch: &mut Watch) -> Result<Prebuilt, String> {
        let (json_path, fatbin_path) = self.paths(spec);
        let (json_label, fatbin_label) =
            (self.package.label(&json_path), self.package.label(&fatbin_path));
        if !json_path.exists() {
            return Err(format!("it was never prebuilt: there is no {json_label}"));
        }
        let json = fs::read_to_string(&json_path)
            .map_err(|e| format!("{json_label} cannot be read ({e})"))?;
        let damaged = |error: json::JsonParseError| format!("{json_label} is damaged ({error})");
        let json = json::RawJson::parse(json.trim_start_matches('\u{feff}')).map_err(damaged)?;
        let format: u32 = json::member(json.value(), "format").map_err(damaged)?;
        if format > FORMAT {
            return Err(format!(
                "{json_label} has format {format}, which needs a newer cuda-build"
            ));
        }
        let stored: Stored = json.value().try_into().map_err(damaged)?;
        let fatbin =
            fs::read(&fatbin_path).map_err(|e| format!("{fatbin_label} cannot be read ({e})"))?;
        if blake3::hash(&fatbin).to_hex().as_str() != stored.fatbin {
            return Err(format!("{fatbin_label} is damaged, or is not the one that was prebuilt"));
        }
        let mut changes: Vec<String> = Vec::new();
        let settings = self.settings(spec, stored.settings.contains_key(CHAR));
        let names: BTreeSet<&String> = set_of(settings.keys().chain(stored.settings.keys()));
        let differs = |name: &&String| settings.get(*name) != stored.settings.get(*name);
        let changed_settings = Vec::from_iter(names.into_iter().filter(differs));
        for &name in &changed_settings {
            let show = |value: Option<&Vec<String>>| {
                value.map_or("the default".to_owned(), |v| format!("`{}`", v.join(" ")))
            };
            let (was, is) = (show(stored.settings.get(name)), show(settings.get(name)));
            let cure = variable_behind(spec, name).map(|name| format!("; try with {name} unset"));
            let cure: String = cure.unwrap_or_default();
            changes.push(format!("{name}: prebuilt with {was}, now {is}{cure}"));
        }
        for (name, hash) in &stored.files {
            let (now, label) = (self.hash(spec, name), self.label(spec, name));
            match now {
                Some(_) => watch.file(self.package, &label),
                None => watch.candidate(self.package, &self.package.locate(&label)),
            }
            changes.extend(match (hash, &now) {
                _ if *hash == now => None,
                (None, _) => Some(format!("{label} is new, and would be included")),
                (_, None) => Some(format!("{label} is missing")),
                _ => Some(format!("{label} has changed")),
            });
        }
        let have = targets_of(&fatbin);
        let wanted = spec.chosen_archs.as_ref().and_then(ArchList::literal);
        let oldest: u32 = spec.min_arch.map_or(0, Arch::number);
        let is_covered = wanted.is_some_and(|wanted| {
            wanted.iter().all(|target| have.contains(target) || target.arch().number() < oldest)
        });
        let has_more_targets = is_covered && changed_settings == [TARGETS] && changes.len() == 1;
        Ok(Prebuilt { fatbin, interface: stored.interface, changes, has_more_targets })
    }

    /// A warning, if the folder holds this module as other sources or settings made it.
    pub fn what_writing_replaces(&self, spec: &Spec) -> Option<String> {
        let changes = self.read(spec, &mut Watch::default()).ok()?.changes;
        (!changes.is_empty()).then(|| {
            format!(
                "the prebuilt {} in {} is replaced:\n  {}\nIf features choose between the two, \
                 give each choice a folder of its own in `.prebuilt`",
                spec.title(),
                self.package.label(&self.dir),
                changes.join("\n  ")
            )
        })
    }

    pub fn write(
        &self,
        spec: &Spec,
        product: &Compiled<CompiledModule>,
        depends_on_char: bool,
        nvcc: &str,
    ) -> Result<()> {
        let (compiled, read) = (&product.contents, &product.summary.dependencies);
        // The commit stands for fetched headers, so that the folder's users need not fetch them.
        let is_fetched = |label: &str| spec.headers.iter().any(|it| it.shown(label).is_some());
        let headers = read
            .own
            .iter()
            .filter(|label| !inline_source::is_generated(label) && !is_fetched(label));
        let labels: BTreeSet<&String> =
            set_of(headers.chain(spec.sources.iter().map(|s| &s.label)));
        let mut shadows: BTreeSet<String> = BTreeSet::new();
        let searched: Vec<&Path> =
            read.own_search_dirs.iter().filter(|dir| !is_fetched(dir)).map(Path::new).collect();
        let dirs: BTreeSet<&Path> =
            set_of(labels.iter().filter_map(|l| Path::new(l).parent()).chain(searched.clone()));
        for name in labels.iter().flat_map(|l| {
            searched.iter().filter_map(move |dir| Path::new(l).strip_prefix(dir).ok())
        }) {
            let candidates = dirs.iter().map(|dir| slashed(&dir.join(name)));
            shadows.extend(candidates.filter(|label| !self.package.locate(label).exists()));
        }
        for label in labels.iter().filter(|label| !label.ends_with(".rs")) {
            let text = fs::read(self.package.locate(label)).unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            let (named, beside) = (Mentions::in_text(&text), Path::new(label).parent());
            let in_search = named
                .quoted
                .iter()
                .chain(&named.angled)
                .flat_map(|name| searched.iter().map(move |dir| dir.join(name)));
            let paths =
                in_search.chain(named.quoted.iter().filter_map(|name| Some(beside?.join(name))));
            // A header can count by being there, without being included.
            let counts = |path: &PathBuf| {
                !self.package.dir.join(path).exists() || text.contains("__has_include")
            };
            shadows.extend(paths.filter(counts).map(|path| self.package.label(&path)));
        }
        let of_flags =
            Vec::from_iter(spec.flags.stored.files.iter().map(|f| self.package.label(f)));
        let names = labels
            .into_iter()
            .chain(&shadows)
            .chain(&of_flags)
            .map(|label| self.portable(spec, label));
        let mut interface: Interface = compiled.interface.clone();
        for location in interface.locations_mut() {
            location.file = self.portable(spec, &location.file);
        }
        let stored = Stored {
            format: FORMAT,
            nvcc: nvcc.to_owned(),
            settings: self.settings(spec, depends_on_char),
            files: map_of(names.map(|name| (name.clone(), self.hash(spec, &name)))),
            fatbin: blake3::hash(&compiled.fatbin).to_hex().to_string(),
            interface,
        };
        let (json_path, fatbin_path) = self.paths(spec);
        let json: String = json::pretty(&stored) + "\n";
        fs::create_dir_all(&self.dir).cannot("create", &self.dir)?;
        replace_files(&[(&fatbin_path, &compiled.fatbin), (&json_path, json.as_bytes())])
    }

    /// A label with no absolute path. Outside the package it counts from an include folder, or
    /// failing that from the package.
    fn portable(&self, spec: &Spec, label: &str) -> String {
        if let Some(shown) = spec.headers.iter().find_map(|headers| headers.shown(label)) {
            return shown;
        }
        let path = Path::new(label);
        if !path.is_absolute() {
            return label.to_owned();
        }
        let below = |(index, dir): (usize, &String)| {
            Some(slashed(
                &Path::new(&format!("$INCLUDE{index}")).join(path.strip_prefix(dir).ok()?),
            ))
        };
        let relative = || pathdiff::diff_paths(path, &self.package.dir).map(|path| slashed(&path));
        spec.includes.iter().enumerate().find_map(below).or_else(relative).unwrap_or_default()
    }

    fn label(&self, spec: &Spec, portable: &str) -> String {
        let in_include = || {
            let (index, rest) = portable.strip_prefix("$INCLUDE")?.split_once('/')?;
            Some(format!("{}/{rest}", spec.includes.get(index.parse::<usize>().ok()?)?))
        };
        in_include().unwrap_or(portable.to_owned())
    }

    /// The same for LF and CRLF, with or without a BOM. Of a Rust file, only its kernels count.
    fn hash(&self, spec: &Spec, portable: &str) -> Option<String> {
        let is_it = |source: &&Source| self.portable(spec, &source.label) == portable;
        let bytes: Vec<u8> = match spec.sources.iter().find(is_it).map(|source| &source.kind) {
            Some(SourceKind::Inline(kernels)) => {
                kernels.iter().flat_map(|k| k.text.bytes().chain([0])).collect()
            }
            _ => fs::read(self.package.locate(&self.label(spec, portable))).ok()?,
        };
        let text: &[u8] = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text: Vec<u8> = text.iter().copied().filter(|byte| *byte != b'\r').collect();
        Some(blake3::hash(&text).to_hex().to_string())
    }

    fn settings(&self, spec: &Spec, depends_on_char: bool) -> BTreeMap<String, Vec<String>> {
        // Every field is named, so that a new one cannot be forgotten here.
        let Spec {
            sources,
            instances,
            questions,
            author_archs,
            chosen_archs,
            environment_archs: _,
            min_arch,
            supports: _,
            types_only: _,
            includes,
            headers,
            force_includes,
            defines,
            flags,
            relocatable,
            compression,
            budgets,
            data_model,
            // A prebuilt module is whole, whatever the environment selects.
            selection: Selection { only, chosen: _, incremental: _, whole_files: _ },
            // The format has these four as `flags.stored` spells them.
            linked: _,
            lto: _,
            line_info: _,
            device_debug: _,
            // The name is that of the files, and a library is never prebuilt.
            name: _,
            library: _,

            // These leave the shipped code alone.
            host_compiler: _,
            allows_host_launches: _,
            simulated_gpu: _,
        } = spec;
        let portable =
            |labels: &[String]| labels.iter().map(|label| self.portable(spec, label)).collect();
        let without_folders = |text: &str| {
            let prefixes = self.package.prefixes().into_iter().rev();
            prefixes.fold(text.to_owned(), |text, (dir, label)| text.replace(&slashed(dir), label))
        };
        let on = |is_on: bool| Vec::from_iter(is_on.then(|| "on".to_owned()));
        let labels: Vec<String> = sources.iter().map(|source| source.label.clone()).collect();
        let archs = chosen_archs.as_ref().or(author_archs.as_ref());
        let compression = match compression {
            Compression::Default => None,
            Compression::None => Some("none"),
            Compression::Speed => Some("speed"),
            Compression::Balance => Some("balance"),
            Compression::Size => Some("size"),
        };
        let stored = &flags.stored;
        let linked = !relocatable && (sources.len() > 1 || stored.rdc);
        let settings: [(&str, Vec<String>); _] = [
            ("sources", portable(&labels)),
            (TARGETS, archs.iter().map(|list| list.to_string()).collect()),
            ("min_arch", min_arch.iter().map(Arch::to_string).collect()),
            ("instantiate", instances.clone()),
            ("only", Vec::from_iter(only.as_ref().map(|only| format!("{only:?}")))),
            ("include", portable(includes)),
            ("headers", headers.iter().map(|headers| headers.setting()).collect()),
            ("force_include", portable(force_includes)),
            (
                "define",
                defines.iter().map(|(k, v)| format!("{k}={}", without_folders(v))).collect(),
            ),
            ("flags", stored.flags.iter().map(|flag| without_folders(flag)).collect()),
            (
                "flag_for",
                stored
                    .arch_flags
                    .iter()
                    .map(|(arch, f)| format!("{arch}:{}", without_folders(f)))
                    .collect(),
            ),
            ("budget", budgets.0.iter().map(ToString::to_string).collect()),
            (
                NVCC_VARIABLES,
                stored.from_nvcc_variables.iter().map(|flag| without_folders(flag)).collect(),
            ),
            (CHAR, Vec::from_iter(depends_on_char.then(|| data_model.sign_of_char().to_owned()))),
            ("rdc", on(linked)),
            ("relocatable", on(*relocatable)),
            ("lto", on(linked && stored.lto)),
            ("line_info", on(stored.line_info)),
            ("device_debug", on(stored.device_debug)),
            ("compression", compression.iter().map(|name| name.to_string()).collect()),
        ];
        let set = settings.into_iter().filter(|(_, value)| !value.is_empty());
        let mut set = map_of(set.map(|(name, value)| (name.to_owned(), value)));
        for (name, value) in questions.iter().map(Question::setting) {
            set.entry(name.to_owned()).or_default().push(value);
        }
        set
    }
}

/// The user's variable that may have changed a setting from what the package's author chose.
fn variable_behind(spec: &Spec, setting: &str) -> Option<&'static str> {
    match setting {
        TARGETS => spec.chosen_archs.as_ref().map(|list| list.origin),
        NVCC_VARIABLES => ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"]
            .into_iter()
            .find(|name| env::text(name).is_some()),
        "flags" | "line_info" | "device_debug" | "rdc" | "lto" => {
            env::text("CUDA_EMBED_FLAGS").map(|_| "CUDA_EMBED_FLAGS")
        }
        _ => None,
    }
}
