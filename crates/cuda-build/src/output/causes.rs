//! Says why a step ran, from what differs since the product was last built.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::Hash;
use std::path::PathBuf;

use cuda_embed_manifest::{json, json_object};
use cuda_fatbin::Arch;

use crate::base::digest::Key;
use crate::base::error::list;
use crate::base::sorted::{map_of, set_of};
use crate::product::{Log, Miss, Product, Purpose, Stage, inline_source};
use crate::spec::{SourceKind, Spec};

/// The causes that a reason names before it counts the rest.
const MOST_NAMED: usize = 2;

/// What a product was built with, apart from its files. The last one is kept in `OUT_DIR`.
#[derive(PartialEq)]
struct Settings {
    /// A hash of each part, by its name in a reason.
    parts: BTreeMap<String, String>,
    /// Covers the parts too.
    all: String,
    archs: BTreeSet<String>,
}

json_object!(Settings: parts, all, archs);

impl Settings {
    fn of(product: &Product) -> Self {
        fn part(name: &str, value: impl Hash) -> (String, String) {
            (name.to_owned(), Key::new("setting").add_value(&value).hex())
        }
        let Product { spec, session, targets, host, .. } = product;
        // Every field is named, so that a new one gets a reason.
        let Spec {
            name: _,
            sources,
            instances,
            questions,
            author_archs: _,
            chosen_archs: _,
            environment_archs: _,
            min_arch: _,
            supports: _,
            types_only: _,
            includes,
            headers,
            force_includes,
            defines,
            flags,
            linked,
            relocatable,
            lto,
            line_info,
            device_debug,
            selection,
            compression,
            host_compiler: _,
            budgets,
            allows_host_launches,
            data_model,
            simulated_gpu,
            library,
        } = &**spec;
        let tools = product.tools.iter().filter(|path| !flags.files.contains(path));
        let tools = set_of(tools.filter_map(|path| path.parent()));
        let option_files = Vec::from_iter(flags.files.iter().map(|it| product.track(it)));
        let mut parts = map_of([
            part("cuda-build", Key::versioned("code").finish()),
            part("the toolkit", (&session.toolkit.version, tools)),
            part("the host compiler", (&host.version, product.track(&host.program))),
            part("the targets", targets),
            part("the flags", (flags, option_files)),
            part("the macros", defines),
            part("the include folders", (includes, force_includes)),
            part("the list of sources", Vec::from_iter(sources.iter().map(|it| &it.label))),
            part("the instances", instances),
            part("the fetched headers", headers),
            part("the constants and exported types", questions),
            part("the device link", (linked, relocatable, lto)),
            part("the debug information", (line_info, device_debug)),
            part("the selection of kernels", selection),
            part("the compression", compression),
            part("the budgets", budgets),
            part("Cargo's target", data_model),
            part("the simulated GPU", simulated_gpu),
            part("`.allow_host_launches`", allows_host_launches),
            part("the library's options", library),
            part("CUDA_EMBED_DRAFT", session.draft),
        ]);
        let inline = sources.iter().filter(|it| matches!(it.kind, SourceKind::Inline(_)));
        parts.extend(inline.map(|source| part(&format!("`{}`", source.label), source)));
        let archs = set_of(targets.all_archs().iter().map(Arch::to_string));
        Self { parts, all: product.key.to_hex().to_string(), archs }
    }

    fn path(product: &Product) -> PathBuf {
        product.session.package.work_dir().join(format!("{}.settings", product.spec.file_stem()))
    }

    fn changes_since(&self, old: &Self) -> Vec<String> {
        let changed = self.parts.iter().filter(|(name, hash)| old.parts.get(*name) != Some(hash));
        let mut names = Vec::from_iter(changed.map(|(name, _)| name.clone()));
        if names.is_empty() && self.all != old.all {
            names.push("what nvcc plans to run".to_owned());
        }
        names
    }
}

/// Notes the settings of a product that was built, for the next build to compare with.
pub(crate) fn remember(product: &Product) {
    // Without the file, the next build only explains itself less well.
    let _ = fs::write(Settings::path(product), json::compact(&Settings::of(product)));
}

pub(super) struct Causes<'a> {
    product: &'a Product<'a>,
    log: &'a Log,
    old: Option<Settings>,
    changed_settings: Vec<String>,
}

impl<'a> Causes<'a> {
    pub fn of(product: &'a Product<'a>, log: &'a Log) -> Self {
        let old = fs::read_to_string(Settings::path(product)).ok();
        let old = old.and_then(|text| json::parse::<Settings>(&text).ok());
        let changed_settings = old.as_ref().map(|old| Settings::of(product).changes_since(old));
        Self { product, log, old, changed_settings: changed_settings.unwrap_or_default() }
    }

    pub fn of_step(&self, purpose: &Purpose) -> String {
        let Product { session, spec, .. } = self.product;
        if session.workspace().store.dir().is_none() {
            return "the cache is off".to_owned();
        }
        let is_new = |arch: &&Arch| {
            self.old.as_ref().is_some_and(|old| !old.archs.contains(&arch.to_string()))
        };
        if let Some(arch) = purpose.archs.first().filter(is_new) {
            return format!("sm_{arch} is a new target");
        }
        let (miss, none) = (self.log.miss.borrow(), Miss::default());
        let miss = miss.as_ref().unwrap_or(&none);
        let own = purpose.source.and_then(|source| miss.changed_by_source.get(&source));
        // An inline source's generated file is named by its Rust file, among the settings.
        let files =
            own.unwrap_or(&miss.changed).iter().filter(|it| !inline_source::is_generated(it));
        let files = &set_of(files.cloned());
        if !files.is_empty() || !self.changed_settings.is_empty() {
            return changed(files, &self.changed_settings);
        }
        if !miss.changed.is_empty() && purpose.stage == Stage::Preprocess {
            return format!("{} in the same {}", changed(&miss.changed, &[]), spec.noun());
        }
        match &self.old {
            _ if miss.header_search_differs => "a header appeared or went in an include folder",
            None => "first build",
            _ if session.keep.is_some() => "CUDA_EMBED_KEEP is set",
            _ => "nothing changed, but the cache did not have it",
        }
        .to_owned()
    }
}

fn changed(files: &BTreeSet<String>, settings: &[String]) -> String {
    let files = files.iter().map(|label| format!("`{label}`"));
    let names = Vec::from_iter(files.chain(settings.iter().cloned()));
    match &names[..] {
        [one] => format!("{one} changed"),
        [first, second] => format!("{first} and {second} changed"),
        all => {
            let named = list(all.iter().take(MOST_NAMED));
            format!("{named} and {} more changed", all.len().saturating_sub(MOST_NAMED))
        }
    }
}
