//! Preprocessing: the only step that reads the user's files. All later ones see just its text.

pub(crate) mod command;
pub(crate) mod inline_source;
mod markers;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::json_object;
use cuda_fatbin::Arch;

pub(crate) use self::markers::LineMap;
use crate::base::error::{Cannot, Error};
use crate::base::package::slashed;
use crate::describe;
use crate::job::{Job, Session};
use crate::run::{Blob, Cancel, Failure, process};
use crate::toolkit::Command;

const TOOLKIT_LABEL: &str = "$CUDA";

/// The files that a module's text came from, by their labels.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    pub own: BTreeSet<String>,
    /// The toolkit's and the host compiler's.
    pub foreign: BTreeSet<String>,
    pub search_dirs: BTreeSet<String>,
    pub own_search_dirs: BTreeSet<String>,
    /// Names given to `-include`.
    pub forced: BTreeSet<String>,
    /// Preprocessing failed for an architecture, so its headers are not known.
    pub is_incomplete: bool,
}

json_object!(Reach: own, foreign, search_dirs, own_search_dirs, forced, is_incomplete);

impl Reach {
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.own.iter().chain(&self.foreign)
    }

    pub fn absorb(&mut self, other: Reach) {
        self.own.extend(other.own);
        self.foreign.extend(other.foreign);
        self.search_dirs.extend(other.search_dirs);
        self.own_search_dirs.extend(other.own_search_dirs);
        self.forced.extend(other.forced);
    }
}

/// One source, preprocessed for one architecture.
pub(crate) struct Unit {
    /// Without blank lines and true line numbers, unless the code depends on them.
    pub compact: Blob,
    /// The same lines, as the debug compile needs them.
    pub described: Blob,
    /// Empty if `compact` has true line numbers.
    pub lines: LineMap,
    /// With true line numbers, for line or debug information.
    pub exact: Option<Blob>,
    /// With absolute paths too, for a listing that quotes the sources.
    pub quotable: Option<Blob>,
    pub reach: Reach,
    /// The size of the user's part, which predicts the time to compile it.
    pub weight: u64,
    pub has_chevrons: bool,
    /// Whether its code could depend on the architecture other than through its text.
    pub asks_the_compiler: bool,
    /// The `Module::instantiate` requests that were added to it.
    pub instances: Vec<String>,
    pub command: Command,
    pub log: String,
}

impl Unit {
    pub fn shipped(&self) -> &Blob {
        self.exact.as_ref().unwrap_or(&self.compact)
    }
}

pub(crate) fn run(
    session: &Session,
    job: &Job,
    (source, arch): (usize, Arch),
    cancel: &Cancel,
) -> Result<Unit, Failure> {
    let (package, scratch) = (session.package, session.scratch);
    let mut command: Command = command::for_arch(job, arch, package)?;
    command.args.extend(command::prefix_maps(job, &command, package));
    command.args.push(package.argument(&job.inputs[source]));
    let dir: PathBuf = scratch.new_dir()?;
    let output: PathBuf = dir.join("unit.ii");
    let log: String = process::run(&command, &package.dir, &dir, Some(&output), cancel)?;
    let mut raw: Vec<u8> = fs::read(&output).cannot("read", &output)?;
    scratch.remove(&dir);

    let toolkit: Vec<PathBuf> = command.toolkit_spellings();
    let named_dirs: Vec<PathBuf> = command::search_dirs(&command);
    let is_foreign = |path: &Path| {
        // CPATH's folders are in the compiler's own list too.
        let system = job.host.system_dirs.iter().filter(|dir| !named_dirs.contains(dir));
        system.chain(&toolkit).any(|dir| path.starts_with(dir))
    };
    let shown = |name: &str| match toolkit
        .iter()
        .find_map(|root| Path::new(name).strip_prefix(root).ok())
    {
        Some(rest) => format!("{TOOLKIT_LABEL}/{}", slashed(rest)),
        None => package.label(Path::new(name)),
    };
    let identify = |name: &str| (shown(name), is_foreign(Path::new(name)));
    let mut text = markers::compact(&raw, identify);
    let instances: Vec<String> = instances_for(job, &text.own_text);
    let instantiation = describe::instantiation(&instances).map_err(Error::new)?;
    if !instances.is_empty() {
        raw.extend(format!("\n# 1 \"Module::instantiate\"\n{}", instantiation.always).bytes());
        text = markers::compact(&raw, identify);
    }

    let mut reach = Reach::default();
    reach.own.insert(job.inputs[source].clone());
    for file in &text.files {
        let path = Path::new(&file.spelled);
        if file.was_entered && !file.spelled.starts_with('<') && !file.shown.contains(".rs#") {
            let set = if file.is_foreign { &mut reach.foreign } else { &mut reach.own };
            set.insert(package.label(path));
        }
    }
    let own_dirs = named_dirs.iter().filter(|dir| !is_foreign(dir));
    reach.own_search_dirs = own_dirs.map(|dir| package.label(dir)).collect();
    let dirs = named_dirs.iter().chain(&job.host.system_dirs);
    reach.search_dirs = dirs.map(|dir| package.label(dir)).collect();
    let forced = command::forced_includes(&command);
    reach.forced = forced.map(|name| package.label(Path::new(name))).collect();

    let absolute = |name: &str| match name.starts_with('<') {
        true => name.to_owned(),
        false => slashed(&package.dir.join(name)),
    };
    let quotable = || scratch.store(&markers::renamed(&raw, absolute));
    let front_end: Command = job.recipes.sources(arch)?.command("cicc")?;
    if depends_on_layout(&text.own_text) {
        (text.text, text.lines) = (markers::renamed(&raw, shown), LineMap::default());
    }
    let exact = if front_end.has("-g") {
        Some(quotable()?)
    } else if front_end.has("-generate-line-info") {
        Some(scratch.store(&markers::renamed(&raw, shown))?)
    } else {
        None
    };
    let own: &str = &text.own_text;
    let compact: Blob = scratch.store(&text.text)?;
    let described: Blob = if instances.is_empty() && !own.contains("grid_constant") {
        compact.clone()
    } else {
        scratch.store(for_types(&text.text, &instantiation.for_types, job).as_bytes())?
    };
    Ok(Unit {
        compact,
        described,
        exact,
        quotable: session.keep.as_ref().map(|_| quotable()).transpose()?,
        reach,
        weight: own.len() as u64,
        has_chevrons: own.contains("<<<"),
        asks_the_compiler: own.contains("__nvvm_reflect"),
        lines: text.lines,
        instances,
        command,
        log,
    })
}

fn for_types(compact: &[u8], instances: &str, job: &Job) -> String {
    let attribute = |name: &str| match job.host.is_msvc {
        true => format!("__declspec(__{name}__)"),
        false => format!("__attribute__(({name}))"),
    };
    // DWARF leaves out a `__grid_constant__` parameter that the kernel does not use.
    String::from_utf8_lossy(compact).replace(&attribute("grid_constant"), "")
        + &instances.replace("__device__", &attribute("device"))
}

/// Whether blank lines or line numbers could reach the code: through a raw string, or a builtin.
fn depends_on_layout(own_text: &str) -> bool {
    let in_a_word = |c: char| c.is_ascii_uppercase() && !"LU".contains(c);
    own_text.match_indices("R\"").any(|(at, _)| !own_text[..at].ends_with(in_a_word))
        || ["__builtin_LINE", "source_location"].iter().any(|word| own_text.contains(word))
}

/// An instance goes to each source that names its template, since only one may have the body.
fn instances_for(job: &Job, own_text: &str) -> Vec<String> {
    let is_named = |instance: &&String| {
        let path: &str = instance.split('<').next().unwrap_or_default();
        let template: &str = path.rsplit("::").next().unwrap_or_default().trim();
        let mut words = own_text.split(|c: char| !c.is_alphanumeric() && c != '_');
        job.spec.sources.len() == 1 || words.any(|word| word == template)
    };
    job.spec.instances.iter().filter(is_named).cloned().collect()
}
