//! Hashes of what an image's kernels run and read, which are equal for equal builds.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use cuda_fatbin::{Cubin, EntryKind, Error, Kernel, Part};

/// The name of all that PTX has outside its kernels.
const REST_OF_PTX: &str = "(functions and variables)";

#[derive(Default)]
pub struct Fingerprints {
    /// By symbol.
    pub kernels: HashMap<String, u64>,
    /// The variables, and the functions that are not part of a kernel, by name.
    pub others: BTreeMap<String, u64>,
}

impl Fingerprints {
    /// `kernels` are all those of `image`.
    pub fn of(kind: EntryKind, image: &[u8], kernels: &[Kernel]) -> Result<Self, Error> {
        let mut all = Self::default();
        for kernel in kernels {
            let sizes = Vec::from_iter(kernel.params().iter().map(|param| param.size()));
            let blocks = (kernel.max_threads(), kernel.required_block(), kernel.block_size());
            let clusters = (kernel.cluster(), kernel.max_cluster(), kernel.needs_cluster());
            let code = image.get(kernel.code_range());
            all.kernels.insert(kernel.name().to_owned(), hash((code, sizes, blocks, clusters)));
        }
        if kind != EntryKind::Elf {
            all.others.extend(rest_of_ptx(image, kernels).map(|it| (REST_OF_PTX.to_owned(), it)));
            return Ok(all);
        }
        for Part { name, bytes, extent, is_managed, addresses } in Cubin::parse(image)?.parts()? {
            let addresses = addresses.iter().map(|(at, to, addend)| (at, portable(to), addend));
            let own = hash((bytes, extent, is_managed, Vec::from_iter(addresses)));
            let known = match all.kernels.get_mut(&*String::from_utf8_lossy(name)) {
                Some(kernel) => kernel,
                None => all.others.entry(portable(name)).or_default(),
            };
            *known = hash((*known, own));
        }
        Ok(all)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A symbol's name without the id that nvcc makes from the path of a `static` item's file.
fn portable(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let name = cuda_fatbin::cpp_signature(&symbol).unwrap_or_else(|| symbol.into_owned());
    match name.split_once("_INTERNAL_").and_then(|(start, id)| Some((start, id.split_once("::")?)))
    {
        Some((start, (_, end))) => format!("{start}{end}"),
        None => name,
    }
}

/// `None` if there is only the header.
fn rest_of_ptx(text: &[u8], kernels: &[Kernel]) -> Option<u64> {
    let mut ranges = Vec::from_iter(kernels.iter().map(Kernel::code_range));
    ranges.sort_by_key(|range| range.start);
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([text.len()]);
    let gaps = starts.zip(ends).filter_map(|(start, end)| text.get(start..end));
    let lines = gaps.flat_map(|gap| gap.split(|byte| *byte == b'\n')).map(<[u8]>::trim_ascii);
    let is_content = |line: &&[u8]| {
        let others = ["//", "\0", ".version", ".target", ".address_size", ".file", ".loc\t"];
        // A kernel's linkage may stand before its range.
        !matches!(*line, b"" | b".visible" | b".weak")
            && !others.iter().any(|start| line.starts_with(start.as_bytes()))
    };
    let lines = lines.take_while(|line| !line.starts_with(b".section")).filter(is_content);
    Some(Vec::from_iter(lines)).filter(|lines| !lines.is_empty()).map(hash)
}
