//! A copy of the manifest that the macros read many times faster than its JSON.
//!
//! Macros are not optimised, and nearly all of a large manifest is parameters that repeat. Here each
//! is stored once, and a kernel is one line of text. The JSON stays the format of record: a reader
//! that finds no usable copy reads that.

use std::collections::HashMap;

use crate::{Interface, Kernel, Location, Manifest, Param, json};

/// The copy's name in the manifest's folder. Another layout needs another name.
pub const PACKED_FILE: &str = "manifest.packed-1";

/// The parameters of a module's kernels, each stored once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedParams {
    /// In the order of their first use.
    pub distinct: Vec<Param>,
    /// For each kernel, its parameters' indices with a space after each.
    pub lists: Vec<String>,
}

impl SharedParams {
    /// Finds the repeats among the parameters of `kernels`.
    pub fn of(kernels: &[Kernel]) -> Self {
        let (mut shared, mut indices) = (Self::default(), HashMap::new());
        for kernel in kernels {
            let mut list = String::new();
            for param in &kernel.params {
                list += indices.entry(param).or_insert_with(|| {
                    shared.distinct.push(param.clone());
                    format!("{} ", shared.distinct.len() - 1)
                });
            }
            shared.lists.push(list);
        }
        shared
    }
}

impl Manifest {
    /// The text of [`PACKED_FILE`]. `id` is the value of [`ID_VARIABLE`](crate::ID_VARIABLE).
    pub fn into_packed(mut self, id: &str) -> String {
        let mut modules = String::new();
        for interface in self.modules.iter_mut().filter_map(|module| module.interface.as_mut()) {
            modules += &pack(&std::mem::take(&mut interface.kernels));
        }
        format!("{id}\n{}\n{modules}end\n", json::compact(&self))
    }

    /// The manifest and each module's parameters, unless `text` is damaged or of another build.
    pub fn from_packed(text: &str, id: &str) -> Option<(Self, Vec<SharedParams>)> {
        let mut lines = text.split('\n');
        lines.next().filter(|first| *first == id)?;
        let mut manifest = Self::from_json(lines.next()?).ok()?;
        let shared = manifest.modules.iter_mut().map(|module| match &mut module.interface {
            Some(interface) => unpack(&mut lines, interface),
            None => Some(SharedParams::default()),
        });
        let shared = shared.collect::<Option<_>>()?;
        (lines.next()? == "end").then_some((manifest, shared))
    }
}

/// The parameters, the files, a line for each kernel, and an empty line.
fn pack(kernels: &[Kernel]) -> String {
    let (shared, mut files, mut rows) = (SharedParams::of(kernels), Vec::new(), String::new());
    for (kernel, list) in kernels.iter().zip(&shared.lists) {
        let Kernel { symbol, names, location, archs, block_size, params: _ } = kernel;
        let place = location.as_ref().map(|Location { file, line }| {
            let known = files.iter().position(|known| known == file);
            files.extend(known.is_none().then(|| file.clone()));
            format!("{} {line}", known.unwrap_or(files.len() - 1))
        });
        let block = block_size.map(|[x, y, z]| format!("{x} {y} {z}"));
        let (archs, place, block) =
            (archs.join(" "), place.unwrap_or_default(), block.unwrap_or_default());
        rows += &format!("{symbol}\t{archs}\t{place}\t{block}\t{list}");
        rows.extend(names.iter().flat_map(|name| ["\t", name]).chain(["\n"]));
    }
    format!("{}\n{}\n{rows}\n", json::compact(&shared.distinct), json::compact(&files))
}

fn unpack<'a>(
    lines: &mut impl Iterator<Item = &'a str>,
    interface: &mut Interface,
) -> Option<SharedParams> {
    let distinct: Vec<Param> = json::parse(lines.next()?).ok()?;
    let files: Vec<String> = json::parse(lines.next()?).ok()?;
    let mut lists = Vec::new();
    for row in lines.take_while(|line| !line.is_empty()) {
        let mut cells = row.split('\t');
        let (symbol, archs) = (cells.next()?.to_owned(), cells.next()?);
        let location = match numbers(cells.next()?)[..] {
            [file, line] => Some(Location { file: files.get(file as usize)?.clone(), line }),
            _ => None,
        };
        let (block_size, list) = (numbers(cells.next()?).try_into().ok(), cells.next()?);
        let mut params = Vec::new();
        for index in numbers(list) {
            params.push(distinct.get(index as usize)?.clone());
        }
        let archs = archs.split_terminator(' ').map(str::to_owned).collect();
        let names = cells.map(str::to_owned).collect();
        interface.kernels.push(Kernel { symbol, names, location, archs, block_size, params });
        lists.push(list.to_owned());
    }
    Some(SharedParams { distinct, lists })
}

/// `split` and `parse` are several times slower than this in an unoptimised build.
fn numbers(text: &str) -> Vec<u32> {
    let (mut numbers, mut rest, mut number) = (Vec::new(), text.as_bytes(), 0u32);
    while let [digit, tail @ ..] = rest {
        number = number.wrapping_mul(10).wrapping_add((*digit & 0xf) as u32);
        rest = tail;
        if let [] | [b' ', ..] = rest {
            numbers.push(number);
            (number, rest) = (0, rest.get(1..).unwrap_or_default());
        }
    }
    numbers
}
