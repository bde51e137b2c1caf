//! A module's device code for one architecture, as a graph of declarations with their digests.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::lowered;
use super::lowered::{Declaration, Kind};
use super::normal_form::{NormalForm, is_numbered};
use super::outline::{Lines, Outline};
use super::tokens::tokens;
use crate::base::digest::{Digest, Key};
use crate::base::sorted::map_of;

struct Item {
    kind: Kind,
    name: String,
    /// It gives code or data even if nothing mentions it.
    is_definition: bool,
    digest: Digest,
    /// The names that it mentions, as indices of [`Program::by_name`].
    mentions: Vec<usize>,
    /// The functions that it calls, once for each call.
    calls: Vec<usize>,
    cost: u64,
    /// How often its calls may be repeated by unrolling.
    repeats: u64,
}

pub(crate) struct Program {
    /// In the order of the files, which is also that of the compiled code.
    items: Vec<Item>,
    /// The items that declare each name.
    by_name: Vec<Vec<usize>>,
    /// The kernels and variables that it defines, with the indices of their names.
    symbols: BTreeMap<String, (Kind, usize)>,
    /// What every fingerprint covers.
    common: Digest,
    /// Why its kernels cannot go into separate images, if so.
    pub obstacle: Option<String>,
}

impl Program {
    /// Takes the lowered C of each source. An error says why that cannot be read.
    pub fn read(sources: &[(Vec<u8>, Outline)]) -> Result<Self, String> {
        let tokens = Vec::from_iter(sources.iter().map(|(lowered, _)| tokens(lowered)));
        let declarations = tokens.iter().map(|tokens| lowered::declarations(tokens));
        let declarations = declarations.collect::<Result<Vec<_>, _>>()?;
        let (names, by_name) = index_names(&declarations);
        let (mut items, mut symbols, mut obstacle, mut common) =
            (Vec::new(), BTreeMap::new(), None, Key::new("common"));
        for ((declarations, names), (_, outline)) in declarations.iter().zip(&names).zip(sources) {
            let mut other_lines = outline.lines.clone();
            for declaration in declarations {
                let form = NormalForm::of(declaration, names);
                let mut key = Key::new("item");
                key.add(&form.text).add(declaration.packing);
                // The lowered C prints every NaN alike, whatever its sign and payload.
                if declaration.tokens.iter().any(|token| token.text.starts_with(b"__builtin_nan")) {
                    key.add(outline.whole_text.as_bytes());
                }
                if let Some((lines, other_lines)) = outline.lines.as_ref().zip(other_lines.as_mut())
                {
                    add_lines(&mut key, declaration, lines, other_lines);
                }
                let (kind, own) =
                    (declaration.kind, declaration.names.first().copied().unwrap_or_default());
                let name = String::from_utf8_lossy(own).into_owned();
                let is_defined_kernel = kind == Kind::Kernel && declaration.body.is_some();
                if is_defined_kernel || (kind == Kind::Variable && !is_numbered(own)) {
                    symbols.insert(name.clone(), (kind, names[own].0));
                }
                obstacle = obstacle.or(form.obstacle);
                let NormalForm { mentions, calls, cost, repeats, .. } = form;
                items.push(Item {
                    kind,
                    name,
                    is_definition: declaration.body.is_some()
                        || !matches!(kind, Kind::Type | Kind::Function),
                    digest: key.finish(),
                    mentions,
                    calls,
                    cost,
                    repeats,
                });
            }
            common.add(outline.digest.as_bytes()).add_value(&other_lines);
        }
        Ok(Self { items, by_name, symbols, common: common.finish(), obstacle })
    }

    pub fn symbols(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.symbols.iter().filter(move |(_, (own, _))| *own == kind).map(|(symbol, _)| symbol)
    }

    pub fn has(&self, symbol: &str) -> bool {
        self.symbols.contains_key(symbol)
    }

    /// The items that `symbols` reach.
    fn closure<'a>(&self, symbols: impl IntoIterator<Item = &'a String>) -> BTreeSet<usize> {
        self.reached_from(
            symbols.into_iter().filter_map(|symbol| Some(self.symbols.get(symbol)?.1)).collect(),
        )
    }

    /// The items that declare these names, and all that those reach.
    fn reached_from(&self, mut pending: Vec<usize>) -> BTreeSet<usize> {
        let (mut is_seen, mut reached) = (vec![false; self.by_name.len()], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if !std::mem::replace(&mut is_seen[name], true) {
                reached.extend(&self.by_name[name]);
                self.by_name[name]
                    .iter()
                    .for_each(|item| pending.extend(&self.items[*item].mentions));
            }
        }
        reached
    }

    /// Covers all that shapes the code of an image with these kernels and variables.
    pub fn fingerprint<'a>(&self, symbols: impl IntoIterator<Item = &'a String>) -> Digest {
        self.digest_of(self.closure(symbols))
    }

    /// Covers all that shapes the source's PTX. Host code adds only unused declarations.
    pub fn whole_fingerprint(&self) -> Digest {
        let definitions = || (0..self.items.len()).filter(|item| self.items[*item].is_definition);
        let mentioned = definitions().flat_map(|item| &self.items[item].mentions);
        let mut reached = self.reached_from(mentioned.copied().collect());
        reached.extend(definitions());
        self.digest_of(reached)
    }

    fn digest_of(&self, reached: BTreeSet<usize>) -> Digest {
        let reached = Vec::from_iter(reached);
        let mut bytes = self.common.as_bytes().to_vec();
        for item in reached.iter().map(|item| &self.items[*item]) {
            bytes.extend_from_slice(item.digest.as_bytes());
            // The digest has no numbered names, so this says which items they stand for.
            for name in &item.mentions {
                let place = reached.partition_point(|item| *item < self.by_name[*name][0]);
                bytes.extend_from_slice(&(place as u32).to_le_bytes());
            }
        }
        blake3::hash(&bytes)
    }

    /// The variables that must be in the image of this kernel or variable.
    pub fn variables_of(&self, symbol: &String) -> impl Iterator<Item = &String> {
        let reached = self.closure([symbol]).into_iter().map(|item| &self.items[item]);
        reached
            .filter(|item| item.kind == Kind::Variable && self.has(&item.name))
            .map(|item| &item.name)
    }

    /// A guess at the time to optimise each kernel: its size once all calls are inlined.
    pub fn costs(&self) -> BTreeMap<&String, u64> {
        let mut known = vec![None; self.by_name.len()];
        map_of(
            self.symbols(Kind::Kernel)
                .map(|symbol| (symbol, self.cost(self.symbols[symbol].1, &mut known, 0))),
        )
    }

    fn cost(&self, name: usize, known: &mut [Option<u64>], depth: u32) -> u64 {
        const DEEPEST_CALL: u32 = 200;
        if known[name].is_none() && depth < DEEPEST_CALL {
            // A recursive call costs nothing more.
            known[name] = Some(0);
            let items = self.by_name[name].iter().map(|item| &self.items[*item]);
            let costs = items.map(|item| {
                let calls: u64 =
                    item.calls.iter().map(|callee| self.cost(*callee, known, depth + 1)).sum();
                item.cost + calls * item.repeats
            });
            known[name] = costs.max().map(|cost| cost.min(u32::MAX.into()));
        }
        known[name].unwrap_or(0)
    }
}

/// For one source, each name's index and what it names.
pub(super) type Names<'a> = HashMap<&'a [u8], (usize, Kind)>;

/// The sources of a linked module share their names, but for those that nvcc numbers in each.
fn index_names<'a>(sources: &[Vec<Declaration<'a>>]) -> (Vec<Names<'a>>, Vec<Vec<usize>>) {
    let (mut indices, mut by_name) = (HashMap::new(), Vec::<Vec<usize>>::new());
    let mut names = vec![Names::new(); sources.len()];
    let all = sources
        .iter()
        .enumerate()
        .flat_map(|(source, all)| all.iter().map(move |one| (source, one)));
    for (item, (source, declaration)) in all.enumerate() {
        for &name in &declaration.names {
            let index = *indices
                .entry((name, is_numbered(name).then_some(source)))
                .or_insert(by_name.len());
            by_name.resize(by_name.len().max(index + 1), Vec::new());
            by_name[index].push(item);
            let known = names[source].entry(name).or_insert((index, declaration.kind));
            // A struct may have the name of a function.
            if known.1 == Kind::Type {
                known.1 = declaration.kind;
            }
        }
    }
    (names, by_name)
}

/// Adds a function's source lines to its key, and takes them out of `other_lines`.
fn add_lines(key: &mut Key, declaration: &Declaration, lines: &Lines, other_lines: &mut Lines) {
    if declaration.body.is_none() {
        return;
    }
    let mut spans = BTreeMap::<&[u8], RangeInclusive<u32>>::new();
    for run in declaration.tokens.chunk_by(|a, b| a.line == b.line && a.file == b.file) {
        let (file, line) = (run[0].file, run[0].line);
        key.add(file).add_value(&(line, run.len()));
        let span = spans.entry(file).or_insert(line..=line);
        *span = line.min(*span.start())..=line.max(*span.end());
    }
    for (file, span) in spans {
        for (place, text) in
            lines.range((file.to_vec(), *span.start())..=(file.to_vec(), *span.end()))
        {
            key.add_value(&place.1).add(text);
            other_lines.remove(place);
        }
    }
}

#[cfg(test)]
pub(crate) mod tests;
