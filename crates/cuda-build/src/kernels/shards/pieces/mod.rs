//! PTX, cut into its functions and variables. Any set of them can then be joined into a module.
//!
//! cicc numbers labels, strings and files through its whole output. A piece has none of those
//! numbers, so its text is the same wherever it was compiled.

mod join;
mod read;
mod statements;

use std::collections::{BTreeSet, HashMap};

use cuda_embed_manifest::{json, json_object};

pub(super) use self::join::Selection;
pub(super) use self::read::{Lines, read};
use crate::base::digest::{Digest, Key};
use crate::base::error::{Error, Result};
use crate::base::sorted::set_of;

/// In the order in which they stand in a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// A function that the driver provides, such as `vprintf`.
    Extern,
    Variable,
    Function,
    Kernel,
    /// The name of a source, for line information.
    File,
    /// The name of an inlined function, for line information.
    InlinedName,
}

const KINDS: [Kind; 6] =
    [Kind::Extern, Kind::Variable, Kind::Function, Kind::Kernel, Kind::File, Kind::InlinedName];

#[derive(Clone)]
pub(super) struct Piece {
    pub kind: Kind,
    pub name: String,
    pub text: String,
    /// The pieces that it names.
    pub uses: Vec<String>,
    /// In a planning pass, a kernel has the number of its body and its id.
    pub id: Option<(usize, u64)>,
    /// A guard left this kernel out, and it has no code.
    pub is_left_out: bool,
}

#[derive(Default)]
pub(super) struct Pieces {
    /// All up to the end of the `.address_size` line.
    pub header: String,
    pub all: Vec<Piece>,
    index: HashMap<String, usize>,
}

/// A piece as the cache keeps it. The texts are in a file of their own, since JSON is slow to read.
struct StoredPiece {
    kind: u64,
    name: String,
    len: u64,
    uses: Vec<String>,
}

json_object!(StoredPiece: kind, name, len, uses);

impl Pieces {
    /// Of pieces with one name, which are equal literals, the first counts.
    fn add(&mut self, piece: Piece) {
        if !self.index.contains_key(&piece.name) {
            self.index.insert(piece.name.clone(), self.all.len());
            self.all.push(piece);
        }
    }

    /// The piece's place in the PTX.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.index.get(name).copied()
    }

    pub fn get(&self, name: &str) -> Option<&Piece> {
        Some(&self.all[self.position(name)?])
    }

    /// Those of `names` that exist, and all that they reach, in their order in the PTX.
    pub fn reached_from<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<&Piece> {
        let mut pending = Vec::from_iter(names.into_iter().filter_map(|name| self.position(name)));
        let mut reached = BTreeSet::new();
        while let Some(at) = pending.pop() {
            if reached.insert(at) {
                pending.extend(self.all[at].uses.iter().filter_map(|name| self.position(name)));
            }
        }
        reached.into_iter().map(|at| &self.all[at]).collect()
    }

    /// Covers the text of `names` and of all that they reach, wherever those stand.
    pub fn fingerprint<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Digest {
        let reached = self.reached_from(names).into_iter();
        let texts = set_of(reached.map(|piece| (&piece.name, &piece.text)));
        Key::new("pieces").add_all(texts.into_iter().map(|(_, text)| text)).finish()
    }

    /// The index and the texts of `pieces`, for [`Self::from_files`].
    pub fn to_files(header: &str, pieces: &[&Piece]) -> Vec<Vec<u8>> {
        let stored = pieces.iter().map(|piece| StoredPiece {
            kind: piece.kind as u64,
            name: piece.name.clone(),
            len: piece.text.len() as u64,
            uses: piece.uses.clone(),
        });
        let texts = String::from_iter(pieces.iter().map(|piece| &*piece.text).chain([header]));
        vec![json::compact(&Vec::from_iter(stored)).into(), texts.into()]
    }

    pub fn from_files(index: &[u8], texts: &[u8]) -> Result<Self> {
        let read = || {
            let (mut pieces, mut rest) = (Self::default(), str::from_utf8(texts).ok()?);
            for stored in json::parse::<Vec<StoredPiece>>(str::from_utf8(index).ok()?).ok()? {
                let text;
                (text, rest) = rest.split_at_checked(stored.len as usize)?;
                pieces.add(Piece {
                    uses: stored.uses,
                    ..Piece::new(*KINDS.get(stored.kind as usize)?, stored.name, text.to_owned())
                });
            }
            Some(Self { header: rest.to_owned(), ..pieces })
        };
        read().ok_or_else(|| Error::bug("a shard's pieces cannot be read back"))
    }
}

impl Piece {
    fn new(kind: Kind, name: String, text: String) -> Self {
        Self { kind, name, text, uses: Vec::new(), id: None, is_left_out: false }
    }

    /// A function's text up to the end of its parameters.
    pub fn signature(&self) -> &str {
        let head = self.text.split("\n{").next().unwrap_or_default();
        let is_bare = |line: &&str| line.trim_end().ends_with("()");
        let first = head.lines().next().filter(is_bare);
        first.or(head.find("\n)").map(|at| &head[..at + 2])).unwrap_or(head)
    }
}

#[cfg(test)]
mod tests;
