//! A copy of the manifest that the macros read many times faster than its JSON.
//!
//! Macros are not optimised, and nearly all of a large manifest is parameters that repeat. Here each
//! is stored once, and a kernel or host function is one line of text. The JSON stays the format of
//! record: a reader that finds no usable copy reads that.

use std::collections::HashMap;
use std::hash::Hash;

use crate::{Function, Interface, Kernel, Location, Manifest, Param, Signature, json};

/// The copy's name in the manifest's folder. Another layout needs another name.
pub const PACKED_FILE: &str = "manifest.packed-2";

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
        let mut rows = String::new();
        for interface in self.modules.iter_mut().filter_map(|module| module.interface.as_mut()) {
            rows += &pack(&std::mem::take(&mut interface.kernels));
        }
        for interface in self.libraries.iter_mut().filter_map(|it| it.interface.as_mut()) {
            rows += &pack_functions(std::mem::take(&mut interface.functions));
        }
        format!("{id}\n{}\n{rows}end\n", json::compact(&self))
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
        for interface in manifest.libraries.iter_mut().filter_map(|it| it.interface.as_mut()) {
            interface.functions = unpack_functions(&mut lines)?;
        }
        (lines.next()? == "end").then_some((manifest, shared))
    }
}

/// The parameters, the files, a line for each kernel, and an empty line.
fn pack(kernels: &[Kernel]) -> String {
    let (shared, mut files, mut rows) = (SharedParams::of(kernels), Vec::new(), String::new());
    for (kernel, list) in kernels.iter().zip(&shared.lists) {
        let Kernel { symbol, names, location, archs, block_size, params: _ } = kernel;
        let place = pack_location(location.as_ref(), &mut files);
        let block = block_size.map(|[x, y, z]| format!("{x} {y} {z}"));
        let (archs, block) = (archs.join(" "), block.unwrap_or_default());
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
        let location = unpack_location(cells.next()?, &files);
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

/// The parameters, the signatures without theirs, the files, a line for each function, and an empty line.
fn pack_functions(functions: Vec<Function>) -> String {
    let (mut params, mut signatures) = (Numbered::default(), Numbered::default());
    let (mut files, mut rows) = (Vec::new(), String::new());
    for Function { symbol, name, is_extern_c, location, signature } in functions {
        let mut list = String::new();
        if let Some(mut signature) = signature {
            let own = std::mem::take(&mut signature.params);
            list = signatures.number(signature);
            list.extend(own.into_iter().map(|param| params.number(param)));
        }
        let place = pack_location(location.as_ref(), &mut files);
        let linkage = if is_extern_c { "C" } else { "" };
        rows += &format!("{symbol}\t{name}\t{linkage}\t{place}\t{list}\n");
    }
    let [params, signatures] = [json::compact(&params.items), json::compact(&signatures.items)];
    format!("{params}\n{signatures}\n{}\n{rows}\n", json::compact(&files))
}

fn unpack_functions<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Option<Vec<Function>> {
    let params: Vec<Param> = json::parse(lines.next()?).ok()?;
    let signatures: Vec<Signature> = json::parse(lines.next()?).ok()?;
    let files: Vec<String> = json::parse(lines.next()?).ok()?;
    let mut functions = Vec::new();
    for row in lines.take_while(|line| !line.is_empty()) {
        let mut cells = row.split('\t');
        let (symbol, name) = (cells.next()?.to_owned(), cells.next()?.to_owned());
        let is_extern_c = !cells.next()?.is_empty();
        let (location, mut signature) = (unpack_location(cells.next()?, &files), None);
        if let [first, rest @ ..] = &numbers(cells.next()?)[..] {
            let signature = signature.insert(signatures.get(*first as usize)?.clone());
            for index in rest {
                signature.params.push(params.get(*index as usize)?.clone());
            }
        }
        functions.push(Function { symbol, name, is_extern_c, location, signature });
    }
    Some(functions)
}

/// Distinct values, in the order of their first use.
struct Numbered<T> {
    items: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), indices: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    /// The index of `item`, and a space.
    fn number(&mut self, item: T) -> String {
        let index = self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        });
        format!("{index} ")
    }
}

fn pack_location(location: Option<&Location>, files: &mut Vec<String>) -> String {
    let Some(Location { file, line }) = location else { return String::new() };
    let known = files.iter().position(|known| known == file);
    files.extend(known.is_none().then(|| file.clone()));
    format!("{} {line}", known.unwrap_or(files.len() - 1))
}

fn unpack_location(cell: &str, files: &[String]) -> Option<Location> {
    let [file, line] = numbers(cell)[..] else { return None };
    Some(Location { file: files.get(file as usize)?.clone(), line })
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
