//! The settings and files that a record says its code was made from, and what of them has changed.
//!
//! Users commit and publish these, so every spelling and hash here is fixed for good.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_fatbin::Arch;

use super::Record;
use crate::base::env;
use crate::base::package::{Package, slashed};
use crate::base::sorted::{map_of, set_of};
use crate::base::watch::Watch;
use crate::product::{Dependencies, inline_source};
use crate::sources::freshness::mentions::Mentions;
use crate::spec::builders::Compression;
use crate::spec::selection::Selection;
use crate::spec::{LibrarySpec, Question, Source, SourceKind, Spec};

/// The list that was asked for. It is compared apart, since other lists may be served too.
pub(super) const TARGETS: &str = "targets";
/// The sign of a plain `char`. It is stored only if the other sign gives a module other code.
const CHAR: &str = "char";
const NVCC_VARIABLES: &str = "nvcc_variables";

/// This starts the hash of a file in which every byte counts.
const EXACT: &str = "exact:";
/// A source with one of these can take in a file as data.
const EMBEDDING_WORDS: [&str; 2] = [".incbin", "#embed"];
const TEXT_EXTENSIONS: [&str; 11] =
    ["c", "cc", "cpp", "cxx", "cu", "h", "hh", "hpp", "cuh", "inl", "rs"];

/// A product's inputs as they are today.
pub(super) struct Inputs<'a> {
    pub spec: &'a Spec,
    pub package: &'a Package,
}

impl Inputs<'_> {
    /// What differs from the record, its targets aside.
    pub fn changes(&self, record: &Record, watch: &mut Watch) -> Vec<String> {
        let settings = self.settings(record.settings.contains_key(CHAR));
        let names = set_of(settings.keys().chain(record.settings.keys()));
        let differs = |name: &&String| settings.get(*name) != record.settings.get(*name);
        let changed = names.into_iter().filter(|name| *name != TARGETS).filter(differs);
        let mut changes = Vec::from_iter(changed.map(|name| {
            let (was, is) = (shown(record.settings.get(name)), shown(settings.get(name)));
            let cure = variable_behind(name).map(|name| format!("; try with {name} unset"));
            format!("{name}: prebuilt with {was}, now {is}{}", cure.unwrap_or_default())
        }));
        for (name, hash) in &record.files {
            let is_exact = hash.as_ref().is_some_and(|hash| hash.starts_with(EXACT));
            let (now, label) = (self.hash(name, is_exact), self.label(name));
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
        let shadows = record.outside_headers.iter().flat_map(|name| self.in_include_dirs(name));
        let shadows =
            set_of(shadows.filter(|label| !record.files.contains_key(&self.portable(label))));
        changes.extend(
            shadows.into_iter().map(|label| format!("{label} is new, and would be included")),
        );
        changes
    }

    /// The labels of the files that have this name in an include folder.
    fn in_include_dirs(&self, name: &str) -> impl Iterator<Item = String> {
        let paths = self.spec.includes.iter().map(move |dir| self.package.locate(dir).join(name));
        paths.filter(|path| path.is_file()).map(|path| self.package.label(&path))
    }

    /// The names by which a compile found headers that are not the package's, and that it has none of.
    pub fn outside_headers(&self, read: &Dependencies) -> Vec<String> {
        let is_fetched =
            |label: &&String| self.spec.headers.iter().any(|it| it.shown(label).is_some());
        let outside = read.foreign.iter().chain(read.own.iter().filter(is_fetched));
        let names = outside.filter(|_| !self.spec.includes.is_empty()).flat_map(|label| {
            read.search_dirs.iter().filter_map(move |dir| Path::new(label).strip_prefix(dir).ok())
        });
        let names = set_of(names.map(slashed).filter(|name| !name.contains("..")));
        names.into_iter().filter(|name| self.in_include_dirs(name).next().is_none()).collect()
    }

    /// The hash of each file that a compile read, and `None` for each that would have shadowed one.
    pub fn files(&self, read: &Dependencies) -> BTreeMap<String, Option<String>> {
        let spec = self.spec;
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
        let mut embeds_data = false;
        for label in labels.iter().filter(|label| !label.ends_with(".rs")) {
            let text = fs::read(self.package.locate(label)).unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            embeds_data |= EMBEDDING_WORDS.iter().any(|word| text.contains(word));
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
            .chain(spec.library.iter().flat_map(|library| &library.archives))
            .map(|label| self.portable(label));
        let is_exact = |name: &str| {
            let extension = name.rsplit('.').next().unwrap_or_default();
            extension == "a" || (embeds_data && !TEXT_EXTENSIONS.contains(&extension))
        };
        map_of(names.map(|name| (name.clone(), self.hash(&name, is_exact(&name)))))
    }

    /// A label with no absolute path. Outside the package it counts from an include folder, or
    /// failing that from the package.
    pub fn portable(&self, label: &str) -> String {
        if let Some(shown) = self.spec.headers.iter().find_map(|headers| headers.shown(label)) {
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
        self.spec.includes.iter().enumerate().find_map(below).or_else(relative).unwrap_or_default()
    }

    pub fn label(&self, portable: &str) -> String {
        let in_include = || {
            let (index, rest) = portable.strip_prefix("$INCLUDE")?.split_once('/')?;
            Some(format!("{}/{rest}", self.spec.includes.get(index.parse::<usize>().ok()?)?))
        };
        in_include().unwrap_or(portable.to_owned())
    }

    /// Unless it is exact, it is the same for LF and CRLF, with or without a BOM. Of a Rust file, only
    /// its kernels count.
    fn hash(&self, portable: &str, is_exact: bool) -> Option<String> {
        let is_it = |source: &&Source| self.portable(&source.label) == portable;
        let bytes: Vec<u8> = match self.spec.sources.iter().find(is_it).map(|source| &source.kind) {
            Some(SourceKind::Inline(kernels)) => {
                kernels.iter().flat_map(|k| k.text.bytes().chain([0])).collect()
            }
            _ => fs::read(self.package.locate(&self.label(portable))).ok()?,
        };
        if is_exact {
            return Some(format!("{EXACT}{}", blake3::hash(&bytes)));
        }
        let text: &[u8] = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text: Vec<u8> = text.iter().copied().filter(|byte| *byte != b'\r').collect();
        Some(blake3::hash(&text).to_hex().to_string())
    }

    pub fn settings(&self, depends_on_char: bool) -> BTreeMap<String, Vec<String>> {
        // Every field is named, so that a new one cannot be forgotten here.
        let Spec {
            sources,
            instances,
            questions,
            author_archs,
            chosen_archs,
            environment_archs: _,
            min_arch,
            supports,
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
            library,
            // The name is that of the files.
            name: _,

            // These leave the shipped code alone.
            host_compiler: _,
            allows_host_launches: _,
            simulated_gpu: _,
        } = self.spec;
        let portable =
            |labels: &[String]| labels.iter().map(|label| self.portable(label)).collect();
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
        let needs_link = if library.is_some() { stored.lto } else { sources.len() > 1 };
        let linked = !relocatable && (needs_link || stored.rdc);
        let (host_flags, archives) = match library {
            // The last three take effect in the user's build.
            Some(LibrarySpec {
                host_flags,
                archives,
                links: _,
                shared_cudart: _,
                versioned: _,
            }) => (&host_flags[..], &archives[..]),
            None => Default::default(),
        };
        let settings: [(&str, Vec<String>); _] = [
            ("sources", portable(&labels)),
            (TARGETS, archs.iter().map(|list| list.to_string()).collect()),
            ("min_arch", min_arch.iter().map(Arch::to_string).collect()),
            ("supports", supports.iter().flatten().map(ToString::to_string).collect()),
            ("host_flag", host_flags.iter().map(|flag| without_folders(flag)).collect()),
            ("archives", portable(archives)),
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

pub(super) fn shown(setting: Option<&Vec<String>>) -> String {
    setting.map_or("the default".to_owned(), |words| format!("`{}`", words.join(" ")))
}

/// The user's variable that may have changed a setting from what the package's author chose.
fn variable_behind(setting: &str) -> Option<&'static str> {
    match setting {
        NVCC_VARIABLES => ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"]
            .into_iter()
            .find(|name| env::text(name).is_some()),
        "flags" | "line_info" | "device_debug" | "rdc" | "lto" => {
            env::text("CUDA_EMBED_FLAGS").map(|_| "CUDA_EMBED_FLAGS")
        }
        _ => None,
    }
}
