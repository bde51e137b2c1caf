//! From what each module can do to what the whole file can do.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use cuda_fatbin::{
    Binary, Decoder, Entry, EntryKind, Error, Format, Gpu, Module, Origin, Refusal, Target,
    Version, select,
};

/// A cubin with no kernels is far smaller. Larger ones are not decompressed to find out.
const MAX_STUB_BYTES: u64 = 8 << 10;

/// Why a module has no say in where its file runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Ignored {
    /// The device linker's input, kept beside its output.
    Linked,
    /// nvcc's link step adds a module with no PTX and nothing in it.
    Stub,
}

impl Ignored {
    pub fn name(self) -> &'static str {
        match self {
            Self::Linked => "linked",
            Self::Stub => "stub",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Runs {
    Native,
    Jit,
    No,
}

impl Runs {
    pub fn of(entry: &Entry) -> Self {
        if entry.needs_jit() { Self::Jit } else { Self::Native }
    }
}

/// How a file fares on one GPU: as its worst module does.
pub struct Support {
    pub runs: Runs,
    pub targets: BTreeSet<Target>,
    pub oldest_driver: Option<Version>,
    /// Indices of the modules with no code for it.
    pub missing: Vec<usize>,
}

pub struct Coverage<'b, 'a> {
    pub binary: &'b Binary<'a>,
    /// One for each module.
    pub ignored: Vec<Option<Ignored>>,
    /// The device linker's inputs, by the name of their library.
    parts: BTreeMap<Cow<'a, str>, Vec<&'b Module<'a>>>,
}

impl<'b, 'a> Coverage<'b, 'a> {
    pub fn new(binary: &'b Binary<'a>) -> Result<Self, Error> {
        let modules = binary.modules();
        let is_linked = binary.format() != Format::Archive
            && modules.iter().any(|module| module.origin() == Origin::Section);
        let mut decoder = Decoder::new();
        let mut ignored = Vec::new();
        for module in modules {
            ignored.push(match module.origin() {
                Origin::Relocatable if is_linked => Some(Ignored::Linked),
                Origin::Section if is_stub(module, &mut decoder)? => Some(Ignored::Stub),
                _ => None,
            });
        }
        if ignored.iter().all(Option::is_some) {
            ignored.fill(None);
        }
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for (module, ignored) in modules.iter().zip(&ignored) {
            if let (Some(Ignored::Linked), Some(name)) = (ignored, name(module)) {
                parts.entry(name).or_default().push(module);
            }
        }
        Ok(Self { binary, ignored, parts })
    }

    /// The modules that must run for the file to run, with their indices.
    pub fn needed(&self) -> impl Iterator<Item = (usize, &'b Module<'a>)> {
        self.binary.modules().iter().enumerate().filter(|(i, _)| self.ignored[*i].is_none())
    }

    /// The code that `module` runs on `gpu`. Where a device-linked library has none, the driver
    /// compiles and links the PTX of its parts.
    pub fn select(
        &self,
        module: &'b Module<'a>,
        gpu: Gpu,
        driver: Option<Version>,
    ) -> Result<&'b Entry<'a>, Refusal> {
        select(module.entries(), gpu, driver).or_else(|refusal| {
            let parts = name(module).and_then(|name| self.parts.get(&name)).into_iter().flatten();
            let chosen = parts.map(|part| select(part.entries(), gpu, driver));
            let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
            let compiled = chosen.into_iter().filter(|entry| entry.needs_jit());
            compiled.max_by_key(|entry| entry.oldest_driver_on(gpu).0).ok_or(refusal)
        })
    }

    /// The GPUs with a name, and any others that the file has machine code for.
    pub fn gpus(&self) -> BTreeSet<Gpu> {
        let cubins = self.binary.entries().filter(|entry| entry.kind() == EntryKind::Elf);
        let numbers = cubins.map(|entry| entry.target().arch().number());
        let plausible = numbers.filter(|number| *number < 400);
        Gpu::known().chain(plausible.map(|number| Gpu::new(number / 10, number % 10))).collect()
    }

    pub fn support(&self, gpu: Gpu) -> Support {
        self.support_without(gpu, &[], None)
    }

    /// As if the file lacked the modules with these indices.
    pub fn support_without(
        &self,
        gpu: Gpu,
        left_out: &[usize],
        driver: Option<Version>,
    ) -> Support {
        let (mut runs, mut oldest_driver) = (None, gpu.first_driver());
        let (mut targets, mut missing) = (BTreeSet::new(), Vec::new());
        for (index, module) in self.needed().filter(|(index, _)| !left_out.contains(index)) {
            // Which code runs can depend on the driver. One that is too old counts as none given.
            let under = |driver| self.select(module, gpu, driver);
            let Ok(entry) = under(driver).or_else(|_| under(None)) else {
                missing.push(index);
                continue;
            };
            runs = runs.max(Some(Runs::of(entry)));
            oldest_driver = oldest_driver.max(Some(entry.oldest_driver_on(gpu).0));
            targets.insert(entry.target());
        }
        match runs {
            Some(runs) if missing.is_empty() => Support { runs, targets, oldest_driver, missing },
            _ => Support { runs: Runs::No, targets: BTreeSet::new(), oldest_driver: None, missing },
        }
    }
}

fn name<'a>(module: &Module<'a>) -> Option<Cow<'a, str>> {
    module.entries().iter().find_map(Entry::identifier)
}

fn is_stub<'a>(module: &Module<'a>, decoder: &mut Decoder<'a>) -> Result<bool, Error> {
    let small_cubin =
        |entry: &Entry| entry.kind() == EntryKind::Elf && entry.size() <= MAX_STUB_BYTES;
    if module.entries().is_empty() || !module.entries().iter().all(small_cubin) {
        return Ok(false);
    }
    for entry in module.entries() {
        if decoder.kernels(entry)?.is_some_and(|kernels| !kernels.is_empty())
            || decoder.variables(entry)?.is_some_and(|variables| !variables.is_empty())
        {
            return Ok(false);
        }
    }
    Ok(true)
}
