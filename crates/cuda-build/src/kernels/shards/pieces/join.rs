//! Gathers pieces from several shards, and writes them as one module.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::read::FILE_PREFIX;
use super::{Kind, Piece, Pieces};
use crate::base::sorted::{map_of, set_of};

/// All the code of one source for one architecture.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pieces: BTreeMap<&'a str, &'a Piece>,
    /// The optimiser shapes a function or a variable for the users that it sees. These would have
    /// another shape if it had seen exactly the users that they have here.
    disputed: BTreeSet<&'a str>,
}

impl<'a> Selection<'a> {
    /// Takes some kernels and variables from each shard, with all that they reach.
    pub fn of(shards: &[(&'a Pieces, BTreeSet<&String>)]) -> Self {
        let mut selection = Self::default();
        for (pieces, taken) in shards {
            let (kernels, _) = split_roots(pieces, taken);
            let others =
                pieces.all.iter().filter(|it| it.kind == Kind::Kernel && !taken.contains(&it.name));
            let of_others = pieces.reached_from(others.map(|it| &it.name));
            let of_others = HashSet::<&str>::from_iter(of_others.iter().map(|it| &*it.name));
            for piece in pieces.reached_from(kernels) {
                let known = *selection.pieces.entry(&piece.name).or_insert(piece);
                let differs = piece.kind != Kind::Extern
                    && !std::ptr::eq(known, piece)
                    && known.text != piece.text;
                if differs || (piece.kind == Kind::Function && of_others.contains(&*piece.name)) {
                    selection.disputed.insert(&piece.name);
                }
            }
        }
        // A variable that some kernel uses has the alignment that the optimiser gave it there.
        for (pieces, taken) in shards {
            for piece in pieces.reached_from(split_roots(pieces, taken).1) {
                selection.pieces.entry(&piece.name).or_insert(piece);
            }
        }
        selection
    }

    /// The kernels that must be optimised together, so that every function sees all its callers.
    pub fn disputing_kernels(&self) -> BTreeSet<&'a str> {
        let (mut disputed, mut kernels) = (self.disputed.clone(), BTreeSet::new());
        while !disputed.is_empty() {
            let before = kernels.len();
            for kernel in self.pieces.values().filter(|piece| piece.kind == Kind::Kernel) {
                let reached = self.reached_from([&*kernel.name]);
                if reached.iter().any(|piece| disputed.contains(&*piece.name)) {
                    kernels.insert(&*kernel.name);
                    let functions = reached.iter().filter(|piece| piece.kind == Kind::Function);
                    disputed.extend(functions.map(|piece| &*piece.name));
                }
            }
            if kernels.len() == before {
                break;
            }
        }
        kernels
    }

    /// Each comes after those that it names, as a variable must.
    fn reached_from<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Vec<&'a Piece> {
        let (mut reached, mut seen) = (Vec::new(), HashSet::new());
        for root in names.into_iter().filter_map(|name| self.pieces.get(name).copied()) {
            let mut pending = vec![(root, false)];
            while let Some((piece, is_done)) = pending.pop() {
                if is_done {
                    reached.push(piece);
                } else if seen.insert(&piece.name) {
                    pending.push((piece, true));
                    let used = piece.uses.iter().rev().filter_map(|name| self.pieces.get(&**name));
                    pending.extend(used.map(|piece| (*piece, false)));
                }
            }
        }
        reached
    }

    /// A module with `symbols`, or with everything. Its pieces stand in the order that they have in `plan`.
    pub fn module(
        &self,
        header: &str,
        symbols: Option<&BTreeSet<String>>,
        plan: &Pieces,
    ) -> String {
        let chosen = match symbols {
            Some(symbols) => {
                // ptxas aligns every kernel's shared memory for the strictest of these in the module.
                let dynamic =
                    self.pieces.values().filter(|it| it.text.starts_with(".extern .shared"));
                self.reached_from(
                    symbols.iter().chain(dynamic.map(|it| &it.name)).map(String::as_str),
                )
            }
            None => self.pieces.values().copied().collect(),
        };
        let place =
            |piece: &'a Piece| (plan.position(&piece.name).unwrap_or(usize::MAX), &*piece.name);
        let chosen = map_of(chosen.into_iter().map(|piece| (place(piece), piece)));
        let of_kind =
            |kinds: &'static [Kind]| chosen.values().copied().filter(|it| kinds.contains(&it.kind));

        let mut text = format!("{header}\n");
        text.extend(of_kind(&[Kind::Extern]).map(|piece| &*piece.text));
        text.extend(of_kind(&[Kind::Function]).map(prototype));
        let variables = self.reached_from(of_kind(&[Kind::Variable]).map(|piece| &*piece.name));
        text.extend(
            variables.into_iter().filter(|it| it.kind == Kind::Variable).map(|it| &*it.text),
        );
        text.extend(of_kind(&[Kind::Function, Kind::Kernel]).flat_map(|piece| ["\n", &piece.text]));
        let files = map_of(of_kind(&[Kind::File]).map(|piece| (&*piece.text, &*piece.name)));
        if !files.is_empty() {
            text = with_numbered_files(&text, &files);
        }
        let names = set_of(of_kind(&[Kind::InlinedName]).map(|piece| &*piece.text));
        if !names.is_empty() {
            text += &format!("\t.section\t.debug_str\n\t{{\n{}\n\t}}\n", String::from_iter(names));
        }
        text
    }
}

/// The kernels among `taken`, and the rest.
fn split_roots<'n>(
    pieces: &Pieces,
    taken: &BTreeSet<&'n String>,
) -> (Vec<&'n String>, Vec<&'n String>) {
    taken.iter().partition(|name| pieces.get(name).is_some_and(|it| it.kind == Kind::Kernel))
}

fn prototype(function: &Piece) -> String {
    let head = function.text.split("\n{").next().unwrap_or_default();
    let lines = head.lines().filter(|line| !line.starts_with(".pragma"));
    String::from_iter(lines.flat_map(|line| [line, "\n"])) + ";\n"
}

/// `files` has the name of each file's piece, by its path.
fn with_numbered_files(text: &str, files: &BTreeMap<&str, &str>) -> String {
    let numbers = (1..)
        .zip(files.values())
        .map(|(number, name): (u32, _)| (&name[FILE_PREFIX.len()..], number));
    let numbers = HashMap::<&str, u32>::from_iter(numbers);
    let mut parts = text.split(FILE_PREFIX);
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (hash, rest) = part.split_at(part.find(' ').unwrap_or(0));
        match numbers.get(hash) {
            Some(number) => numbered.extend([&number.to_string(), rest]),
            None => numbered.extend([FILE_PREFIX, part]),
        }
    }
    numbered.extend(
        (1..).zip(files.keys()).map(|(number, path)| format!("\t.file\t{number} {path}\n")),
    );
    numbered
}
