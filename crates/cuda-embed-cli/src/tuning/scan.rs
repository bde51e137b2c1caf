//! Finds the kernels that match a pattern, and decompresses as little as it can on the way.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use cuda_embed_names::{KernelPattern, suggestion};
use cuda_fatbin::{Decoder, Entry, EntryKind, Error, Gpu, Kernel, Module, Origin, Target, select};

use super::fingerprint::Fingerprints;
use super::subject::Subject;
use crate::Result;
use crate::files::coverage::Coverage;
use crate::files::kernels::{cpp_names, for_each_entry};
use crate::files::marks;

/// Which entries of a module to read.
#[derive(Clone, Copy)]
pub enum Entries<'a> {
    /// Its cubins, or its PTX if it has no cubin.
    MachineCode(&'a [Target]),
    Ptx(&'a [Target]),
    /// Its cubins, and its PTX for each architecture that has no cubin.
    EachArch(&'a [Target]),
    /// The one that the driver would load.
    ChosenFor(Gpu),
}

pub struct Query<'a> {
    pub pattern: Option<&'a str>,
    pub entries: Entries<'a>,
    pub hashes_code: bool,
}

/// One kernel for one target.
pub struct Found<'a> {
    /// Its module's name, or else the module's number as `inspect` gives it. Where two crates have
    /// a module of one name, it is `crate/module`.
    pub module: Rc<str>,
    pub package: Option<Rc<str>>,
    pub entry: Entry<'a>,
    /// Its C++ name without parameters, or else its symbol.
    pub name: Rc<str>,
    pub kernel: Kernel,
    /// 0 unless the query asks for it.
    pub code_hash: u64,
    /// The hashes of its image's variables and other functions, by name, if the query asks.
    pub beside: Rc<BTreeMap<String, u64>>,
}

impl Found<'_> {
    /// As in `crate/module`, where the image names a crate.
    pub fn label(&self) -> String {
        let module = marks::split_label(&self.module).1;
        self.package.as_ref().map_or(module.to_owned(), |package| format!("{package}/{module}"))
    }
}

impl<'a> Entries<'_> {
    fn of<'m>(self, module: &'m Module<'a>) -> Vec<&'m Entry<'a>> {
        let all = module.entries();
        let (kind, targets) = match self {
            Self::ChosenFor(gpu) => return select(all, gpu, None).into_iter().collect(),
            Self::EachArch(targets) => {
                let mut entries = Self::MachineCode(targets).of(module);
                let archs = Vec::from_iter(entries.iter().map(|entry| entry.target().arch()));
                let ptx = Self::Ptx(targets).of(module).into_iter();
                entries.extend(ptx.filter(|entry| !archs.contains(&entry.target().arch())));
                return entries;
            }
            Self::MachineCode(targets) if all.iter().any(|it| it.kind() == EntryKind::Elf) => {
                (EntryKind::Elf, targets)
            }
            Self::MachineCode(targets) | Self::Ptx(targets) => (EntryKind::Ptx, targets),
        };
        // `90` stands for 90a and 90f too.
        let is_wanted = |entry: &&Entry| {
            let arch = entry.target().arch();
            let names_it = |wanted: &Target| {
                let wanted = wanted.arch();
                wanted == arch || wanted.to_string() == arch.number().to_string()
            };
            entry.kind() == kind && (targets.is_empty() || targets.iter().any(names_it))
        };
        all.iter().filter(is_wanted).collect()
    }
}

/// The kernels, by module, name and target.
pub fn scan<'a>(subject: &'a Subject, query: &Query) -> Result<Vec<Found<'a>>> {
    let pattern = query.pattern.map(KernelPattern::new);
    let mut found = Vec::new();
    let mut module_ranks = HashMap::<Rc<str>, usize>::new();
    for (input, binary, package) in subject.parse()? {
        let coverage = Coverage::new(&binary).map_err(|why| input.failure(why))?;
        let (mut modules, mut entries) = (Vec::new(), Vec::new());
        // A device-linked library's archive has each kernel twice: before the link and after it.
        let linked = coverage.needed().filter(|(_, module)| module.origin() == Origin::Section);
        let linked: HashSet<_> =
            linked.map(|(index, module)| module_name(index, module, package)).collect();
        for (index, module) in coverage.needed() {
            let name: Rc<str> = module_name(index, module, package).into();
            if module.origin() == Origin::Relocatable && linked.contains(&*name) {
                continue;
            }
            let rank = module_ranks.len();
            let rank = *module_ranks.entry(name.clone()).or_insert(rank);
            entries.extend(query.entries.of(module));
            modules.resize(entries.len(), (rank, name, module.entries()));
        }
        let read = |decoder: &mut Decoder<'a>, entry: &Entry<'a>| {
            candidates(decoder, entry, pattern.as_ref(), query.hashes_code)
        };
        let kernels = for_each_entry(&entries, read).map_err(|why| input.failure(why))?;
        for (((rank, module, siblings), entry), (kernels, mut hashes)) in
            modules.into_iter().zip(entries).zip(kernels)
        {
            // A cubin stands for the PTX that it was made from, so only its presence counts.
            let ptx = Target::compute(entry.target().arch());
            if entry.target() != ptx && siblings.iter().any(|it| it.target() == ptx) {
                hashes.others.insert(format!("(PTX for {ptx})"), 0);
            }
            let beside = Rc::new(hashes.others);
            for kernel in kernels {
                let code_hash = hashes.kernels.get(kernel.name()).copied().unwrap_or(0);
                found.push((rank, module.clone(), *entry, (kernel, code_hash, beside.clone())));
            }
        }
    }

    let symbols = found.iter().map(|(.., (kernel, ..))| kernel.name());
    let (names, positions) = cpp_names(symbols, cuda_fatbin::cpp_name);
    let shown_name = |(symbol, name): &(&str, Option<String>)| {
        let matches = pattern.as_ref().is_none_or(|pattern| {
            pattern.matches(symbol, name.as_slice(), || cuda_fatbin::cpp_signature(symbol))
                || subject.described.get(*symbol).is_some_and(|kernel| kernel.matches(pattern))
        });
        matches.then(|| Rc::from(name.as_deref().unwrap_or(symbol)))
    };
    let names: Vec<Option<Rc<str>>> = names.iter().map(shown_name).collect();
    // Long names are compared once, and not for each target.
    let mut by_name = Vec::from_iter(0..names.len());
    by_name.sort_by_key(|&position| &names[position]);
    let mut name_ranks = vec![0; names.len()];
    by_name.into_iter().enumerate().for_each(|(rank, position)| name_ranks[position] = rank);

    let short_names = |label: &Rc<str>| {
        let short = marks::shortest(label, module_ranks.keys().map(|it| &**it));
        (marks::split_label(label).0.map(Rc::from), short.into())
    };
    let short_names: HashMap<_, (Option<Rc<str>>, Rc<str>)> =
        module_ranks.keys().map(|label| (label, short_names(label))).collect();
    let mut ranked = Vec::new();
    for ((rank, module, entry, (kernel, code_hash, beside)), position) in
        found.into_iter().zip(positions)
    {
        let Some(name) = names[position].clone() else { continue };
        let key = (rank, name_ranks[position], entry.target());
        let (package, module) = short_names[&module].clone();
        ranked.push((key, Found { module, package, entry, name, kernel, code_hash, beside }));
    }
    ranked.sort_by_cached_key(|(key, _)| *key);
    Ok(ranked.into_iter().map(|(_, found)| found).collect())
}

/// An image names its crate with no version, so the label of its build takes that place.
fn module_name(index: usize, module: &Module, package: Option<&str>) -> String {
    let label = marks::of(module).0;
    match (package, marks::split_label(&label)) {
        (_, (_, "")) => module.member().map_or(index.to_string(), String::from),
        (Some(package), (Some(_), name)) => format!("{package}/{name}"),
        _ => label,
    }
}

/// An entry's kernels whose symbols may match, and the hashes of its contents.
fn candidates<'a>(
    decoder: &mut Decoder<'a>,
    entry: &Entry<'a>,
    pattern: Option<&KernelPattern>,
    hashes_code: bool,
) -> std::result::Result<(Vec<Kernel>, Fingerprints), Error> {
    if let Some(pattern) = pattern
        && let Some(names) = decoder.function_names(entry)
        && !names.iter().any(|name| str::from_utf8(name).map_or(true, |it| pattern.may_match(it)))
    {
        return Ok(Default::default());
    }
    let mut kernels = decoder.kernels(entry)?.unwrap_or_default();
    let hashes = match hashes_code {
        true => Fingerprints::of(entry.kind(), decoder.decode(entry)?, &kernels)?,
        false => Fingerprints::default(),
    };
    kernels.retain(|kernel| pattern.is_none_or(|pattern| pattern.may_match(kernel.name())));
    Ok((kernels, hashes))
}

/// Why `query` found nothing, as a message that says what there is.
pub fn explain_nothing(subject: &Subject, query: &Query) -> Result<String> {
    let binaries = subject.parse()?;
    let modules = || binaries.iter().flat_map(|(_, binary, _)| binary.modules());
    let name = &subject.name;
    if modules().all(|module| query.entries.of(module).is_empty()) {
        let targets = modules().flat_map(Module::entries).map(Entry::target);
        let targets = std::collections::BTreeSet::from_iter(targets);
        return Ok(match crate::files::report::join(&targets, " ") {
            none if none.is_empty() => format!("{name} has no device code"),
            targets => format!("{name} has no such code; it has {targets}"),
        });
    }
    let Some(pattern) = query.pattern else { return Ok(format!("{name} has no kernels")) };
    let all = scan(subject, &Query { pattern: None, entries: query.entries, hashes_code: false })?;
    let hint = suggestion(pattern, all.iter().map(|found| &*found.name));
    Ok(format!(
        "no kernel of {name} matches {}",
        crate::output::escape(&format!("{pattern}{hint}"))
    ))
}
