//! A source's device code for one architecture, as a graph of declarations with their digests.
//!
//! This is the first witness of which kernels an edit changed. It reads the lowered C.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::lowered;
use super::lowered::{Declaration, Kind};
use super::normal_form::{NormalForm, is_numbered};
use super::outline::{Lines, Outline};
use super::tokens::{Token, tokens};
use crate::base::digest::{Digest, Key};
use crate::base::sorted::{map_of, set_of};
use crate::base::text::unescape;

struct Item {
    kind: Kind,
    name: String,
    /// It gives code or data even if nothing mentions it.
    is_definition: bool,
    /// The host cannot reach it, so the optimiser shapes it for the users that it sees. That is
    /// static shared memory, or a function's `static` variable that can change.
    is_private_state: bool,
    /// It is a type with `__restrict__`, or has that in its body.
    has_restrict: bool,
    /// Covers what the parser made of it, and is the same in a planning pass and in a shard.
    /// It is `None` for a declaration that defines nothing.
    meaning: Option<Digest>,
    /// It is a typedef whose users have its type written out in their `meaning`.
    is_expanded: bool,
    /// Covers all that shapes its code.
    digest: Digest,
    /// The names that it mentions, as indices of [`Program::by_name`].
    mentions: Vec<usize>,
    /// Those of `mentions` that nvcc only numbers.
    numbered_mentions: Vec<usize>,
    /// The functions that it calls, each with the copies that unrolling makes of the call.
    calls: Vec<(usize, u64)>,
    cost: u64,
    /// The first and the last line of a function that it defines.
    lines: Option<[u32; 2]>,
}

/// Why a source's kernels cannot be compiled apart.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    pub why: String,
    /// Where the line markers place it.
    pub file: String,
    pub line: u32,
}

impl Obstacle {
    pub(super) fn at(token: &Token, why: String) -> Self {
        Self { why, file: unescape(token.file), line: token.line }
    }
}

pub(crate) struct Program {
    /// In the order of the file, which is also that of the compiled code.
    items: Vec<Item>,
    /// The items that declare each name.
    by_name: Vec<Vec<usize>>,
    /// The kernels and variables that it defines, with the indices of their names.
    symbols: BTreeMap<String, (Kind, usize)>,
    /// What every fingerprint covers.
    common: Digest,
    /// The tokens of its lowered C, which predict the parser's time.
    pub size: u64,
    /// Its kernels must be optimised in one run, and stay in one image.
    pub obstacle: Option<Obstacle>,
    /// It calls a built-in function whose code differs between architectures that are otherwise alike.
    pub has_scoped_atomics: bool,
}

impl Program {
    /// Takes the lowered C. An error says why that cannot be read.
    pub fn read(lowered: &[u8], outline: &Outline) -> Result<Self, Obstacle> {
        let tokens = tokens(lowered);
        let declarations = lowered::declarations(&tokens)?;
        let (names, by_name) = index_names(&declarations);
        let (mut items, mut symbols, mut obstacles) = (Vec::new(), BTreeMap::new(), Vec::new());
        let (mut other_lines, mut has_scoped_atomics) = (outline.lines.clone(), false);
        let mut expansions = vec![None; by_name.len()];
        for declaration in &declarations {
            let form = NormalForm::of(declaration, &names, &expansions);
            let expansion = form.expansion(declaration);
            let is_expanded = expansion.is_some();
            if is_expanded {
                expansions[names[declaration.names[0]].0] = expansion;
            }
            let meaning = Key::new("item").add(&form.text).add(declaration.packing).finish();
            let mut key = Key::new("item");
            key.add(meaning.as_bytes()).add(&form.omitted);
            if form.has_unique_numbers {
                key.add(outline.whole_text.as_bytes());
            }
            if let Some((lines, other_lines)) = outline.lines.as_ref().zip(other_lines.as_mut()) {
                add_lines(&mut key, declaration, lines, other_lines);
            }
            let (kind, own) =
                (declaration.kind, declaration.names.first().copied().unwrap_or_default());
            let name = String::from_utf8_lossy(own).into_owned();
            let is_defined_kernel = kind == Kind::Kernel && declaration.body.is_some();
            if is_defined_kernel || (kind == Kind::Variable && !is_numbered(own)) {
                symbols.insert(name.clone(), (kind, names[own].0));
            }
            obstacles.extend(form.obstacle.map(|obstacle| (items.len(), obstacle)));
            has_scoped_atomics |= form.has_scoped_atomics;
            let has = |word: &str| declaration.tokens.iter().any(|token| token.is_any(&[word]));
            items.push(Item {
                kind,
                is_private_state: match kind {
                    Kind::Variable => name.starts_with("_ZZ") && (!has("const") || has("*")),
                    _ => kind == Kind::SharedMemory && !has("extern"),
                },
                has_restrict: form.last_restrict.is_some_and(|at| {
                    kind == Kind::Type || declaration.body.is_some_and(|body| at > body)
                }),
                name,
                is_definition: declaration.body.is_some()
                    || !matches!(kind, Kind::Type | Kind::Function),
                meaning: declaration.defines_something().then_some(meaning),
                is_expanded,
                digest: key.finish(),
                mentions: form.mentions,
                numbered_mentions: form.numbered_mentions,
                calls: form.calls,
                cost: form.cost,
                lines: declaration.body.map(|_| {
                    [0, declaration.tokens.len() - 1].map(|at| declaration.tokens[at].line)
                }),
            });
        }
        let common =
            Key::new("common").add(outline.own.as_bytes()).add_value(&other_lines).finish();
        let size = tokens.len() as u64;
        let program =
            Self { items, by_name, symbols, common, size, obstacle: None, has_scoped_atomics };
        Ok(Self { obstacle: program.first_reached(obstacles), ..program })
    }

    /// The lowered C also has lambdas of host code, which may take a kernel's address to launch it.
    /// No kernel or variable reaches those.
    fn first_reached(&self, obstacles: Vec<(usize, Obstacle)>) -> Option<Obstacle> {
        let reached =
            if obstacles.is_empty() { Vec::new() } else { self.closure(self.symbols.keys()) };
        let mut obstacles = obstacles.into_iter();
        obstacles
            .find(|(item, _)| reached.binary_search(item).is_ok())
            .map(|(_, obstacle)| obstacle)
    }

    pub fn symbols(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.symbols.iter().filter(move |(_, (own, _))| *own == kind).map(|(symbol, _)| symbol)
    }

    /// The items that `symbols` reach, in order.
    fn closure<'a>(&self, symbols: impl IntoIterator<Item = &'a String>) -> Vec<usize> {
        self.reached_from(
            symbols.into_iter().filter_map(|symbol| Some(self.symbols.get(symbol)?.1)).collect(),
        )
    }

    /// The items that declare these names, and all that those reach, in order.
    fn reached_from(&self, mut pending: Vec<usize>) -> Vec<usize> {
        let (mut is_seen, mut reached) = (vec![false; self.by_name.len()], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if !std::mem::replace(&mut is_seen[name], true) {
                for item in &self.by_name[name] {
                    reached.insert(*item);
                    pending.extend_from_slice(&self.items[*item].mentions);
                }
            }
        }
        reached.into_iter().collect()
    }

    /// Covers all in the lowered C that shapes the code of these kernels and variables.
    pub fn fingerprint<'a>(&self, symbols: impl IntoIterator<Item = &'a String>) -> Digest {
        self.digest_of(&self.closure(symbols))
    }

    /// Covers all in the lowered C that shapes the source's PTX. Host code adds only unused declarations.
    pub fn whole_fingerprint(&self) -> Digest {
        let definitions = || (0..self.items.len()).filter(|item| self.items[*item].is_definition);
        let mentioned = definitions().flat_map(|item| &self.items[item].mentions);
        let mut reached = set_of(self.reached_from(mentioned.copied().collect()));
        reached.extend(definitions());
        self.digest_of(&Vec::from_iter(reached))
    }

    fn digest_of(&self, reached: &[usize]) -> Digest {
        let (mut bytes, mut places) =
            (self.common.as_bytes().to_vec(), vec![0u32; self.items.len()]);
        (0..).zip(reached).for_each(|(place, item)| places[*item] = place);
        for item in reached.iter().map(|item| &self.items[*item]) {
            bytes.extend_from_slice(item.digest.as_bytes());
            // The digest has no numbered names, so this says which items they stand for.
            for name in &item.mentions {
                bytes.extend_from_slice(&places[self.by_name[*name][0]].to_le_bytes());
            }
        }
        blake3::hash(&bytes)
    }

    /// The variables that a kernel or variable reaches, each with whether it is private state.
    pub fn variables_of(&self, symbol: &String) -> BTreeMap<String, bool> {
        let reached = self.closure([symbol]).into_iter().map(|item| &self.items[item]);
        let variables = reached.filter(|it| {
            it.is_private_state
                || (it.kind == Kind::Variable && self.symbols.contains_key(&it.name))
        });
        map_of(variables.map(|item| (item.name.clone(), item.is_private_state)))
    }

    /// The first and the last line of each function that these kernels reach.
    pub fn lines_of(&self, kernels: &BTreeSet<String>) -> impl Iterator<Item = [u32; 2]> {
        self.closure(kernels).into_iter().filter_map(|item| self.items[item].lines)
    }

    /// Whether the kernel's own body may have a `__restrict__` variable.
    pub fn has_restricted_locals(&self, kernel: &String) -> bool {
        let items = self.closure([kernel]).into_iter().map(|item| &self.items[item]);
        items
            .filter(|item| item.kind == Kind::Type || item.name == *kernel)
            .any(|it| it.has_restrict)
    }

    /// A guess at the time to optimise each kernel: its operations, once all is inlined and unrolled.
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
                let calls = item.calls.iter();
                let calls =
                    calls.map(|(callee, copies)| copies * self.cost(*callee, known, depth + 1));
                calls.fold(item.cost, u64::saturating_add)
            });
            known[name] = costs.max().map(|cost| cost.min(u32::MAX.into()));
        }
        known[name].unwrap_or(0)
    }
}

/// Each name's index, and what it names.
pub(super) type Names<'a> = HashMap<&'a [u8], (usize, Kind)>;

/// The names, and the items that declare each.
fn index_names<'a>(declarations: &[Declaration<'a>]) -> (Names<'a>, Vec<Vec<usize>>) {
    let (mut names, mut by_name) = (Names::new(), Vec::<Vec<usize>>::new());
    for (item, declaration) in declarations.iter().enumerate() {
        for &name in &declaration.names {
            let (index, kind) = names.entry(name).or_insert((by_name.len(), declaration.kind));
            by_name.resize(by_name.len().max(*index + 1), Vec::new());
            by_name[*index].push(item);
            // A struct may have the name of a function.
            if *kind == Kind::Type {
                *kind = declaration.kind;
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

mod agreement;
#[cfg(test)]
mod tests;
