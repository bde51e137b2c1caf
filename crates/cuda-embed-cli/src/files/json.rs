//! What `inspect --json` prints. Fields may be added, but never renamed or removed.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use cuda_fatbin::{Compression, Entry, EntryKind, Format, Gpu, ImageKind, Origin, Target, Version};
use serde::{Serialize, Serializer};

use super::coverage::{Coverage, Ignored, Runs};
use super::kernels::{self, Kernels};

/// Raised only by a change that would break a reader.
pub const SCHEMA: u32 = 1;

/// A value as the string that it prints as.
pub struct Text<T>(pub T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

#[derive(Serialize)]
pub struct Inspection<'a> {
    schema: u32,
    file: Cow<'a, str>,
    format: Text<Format>,
    modules: Vec<ModuleRow<'a>>,
    entries: Vec<EntryRow<'a>>,
    gpus: Vec<GpuRow>,
}

#[derive(Serialize)]
struct ModuleRow<'a> {
    kind: Text<ImageKind>,
    origin: Text<Origin>,
    member: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    package: Option<String>,
    offset: usize,
    size: usize,
    ignored: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shard: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    draft: bool,
}

#[derive(Serialize)]
struct EntryRow<'a> {
    module: usize,
    kind: Text<EntryKind>,
    target: Text<Target>,
    version: Text<Version>,
    compression: Text<Compression>,
    grouped: bool,
    debug: bool,
    identifier: Option<Cow<'a, str>>,
    offset: usize,
    stored_size: u64,
    size: u64,
    /// Absent without `--kernels`, and null where they cannot be listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Option<KernelRows<'a>>>,
}

/// Makes each row as it is written: a large library has hundreds of thousands.
struct KernelRows<'a> {
    kernels: &'a [cuda_fatbin::Kernel],
    demangled: Rc<HashMap<&'a str, Option<String>>>,
}

#[derive(Serialize)]
struct KernelRow<'a> {
    name: &'a str,
    demangled: Option<&'a str>,
    param_sizes: Vec<u32>,
    registers: Option<u32>,
    shared_bytes: Option<u64>,
    constant_bytes: Option<u64>,
    stack_bytes: Option<u32>,
    max_threads: Option<u32>,
    cluster: Option<[u32; 3]>,
}

#[derive(Serialize)]
struct GpuRow {
    gpu: Text<Gpu>,
    architecture: Option<&'static str>,
    products: &'static [&'static str],
    runs: Runs,
    targets: Vec<Text<Target>>,
    oldest_driver: Option<Text<Version>>,
    modules_without_code: Vec<usize>,
}

impl Serialize for KernelRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.kernels.iter().map(|kernel| KernelRow {
            name: kernel.name(),
            demangled: self.demangled[kernel.name()].as_deref(),
            param_sizes: kernel.params().iter().map(|param| param.size()).collect(),
            registers: kernel.registers(),
            shared_bytes: kernel.shared_bytes(),
            constant_bytes: kernel.constant_bytes(),
            stack_bytes: kernel.stack_bytes(),
            max_threads: kernel.max_threads(),
            cluster: kernel.cluster(),
        }))
    }
}

pub fn inspection<'a>(
    file: &'a Path,
    coverage: &'a Coverage,
    kernels: Option<&'a Kernels>,
) -> Inspection<'a> {
    let demangled = Rc::new(kernels.map(kernels::demangle).unwrap_or_default());
    let (mut modules, mut entries) = (Vec::new(), Vec::new());
    for (module, ignored) in coverage.binary.modules().iter().zip(&coverage.ignored) {
        for entry in module.entries() {
            let kernels = kernels.map(|all| {
                let kernels = all[entries.len()].as_deref()?;
                Some(KernelRows { kernels, demangled: demangled.clone() })
            });
            entries.push(entry_row(modules.len(), entry, kernels));
        }
        let (label, marks) = super::marks::of(module);
        modules.push(ModuleRow {
            kind: Text(module.image().kind()),
            origin: Text(module.origin()),
            member: module.member(),
            package: super::marks::split_label(&label).0.map(str::to_owned),
            offset: module.offset(),
            size: module.image().bytes().len(),
            ignored: ignored.map(Ignored::name),
            shard: marks.shard,
            partial: marks.partial,
            draft: marks.draft,
        });
    }
    Inspection {
        schema: SCHEMA,
        file: file.to_string_lossy(),
        format: Text(coverage.binary.format()),
        modules,
        entries,
        gpus: coverage.gpus().into_iter().map(|gpu| gpu_row(coverage, gpu)).collect(),
    }
}

fn entry_row<'a>(
    module: usize,
    entry: &Entry<'a>,
    kernels: Option<Option<KernelRows<'a>>>,
) -> EntryRow<'a> {
    EntryRow {
        module,
        kind: Text(entry.kind()),
        target: Text(entry.target()),
        version: Text(entry.version()),
        compression: Text(entry.compression()),
        grouped: entry.is_grouped(),
        debug: entry.is_debug(),
        identifier: entry.identifier(),
        offset: entry.offset(),
        stored_size: entry.stored_size(),
        size: entry.size(),
        kernels,
    }
}

fn gpu_row(coverage: &Coverage, gpu: Gpu) -> GpuRow {
    let support = coverage.support(gpu);
    GpuRow {
        gpu: Text(gpu),
        architecture: gpu.architecture(),
        products: gpu.products(),
        runs: support.runs,
        targets: support.targets.into_iter().map(Text).collect(),
        oldest_driver: support.oldest_driver.map(Text),
        modules_without_code: support.missing,
    }
}
