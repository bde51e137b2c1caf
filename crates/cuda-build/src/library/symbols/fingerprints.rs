//! Says when two definitions can stand in for each other: they have the same machine code and
//! constants, as has all that they reach in their libraries, and they reach no variable there.
//! A kernel's stub has a variable, so a function that launches one equals no other.

use std::collections::HashMap;
use std::rc::Rc;

use object::{
    File, Object, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionIndex, SymbolKind,
};

use super::definitions::{Definition, exception_tables, is_writable};
use crate::base::digest::{Digest, Key};

/// A section, after the number of its object. Each function has a section of its own.
type Place = (usize, SectionIndex);

struct Node {
    /// This covers the section's bytes and relocations, but not the sections that those lead to.
    digest: Digest,
    targets: Vec<Place>,
}

pub(super) struct Fingerprints<'a> {
    files: &'a [File<'a>],
    defined: HashMap<&'a str, (Place, u64)>,
    /// By object, which are read when a definition first reaches them.
    exception_tables: HashMap<usize, Vec<(SectionIndex, SectionIndex)>>,
    /// `None` stands for a variable, and for a section that cannot be read.
    nodes: HashMap<Place, Option<Rc<Node>>>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(files: &'a [File<'a>], definitions: &[Definition<'a>]) -> Self {
        let defined =
            definitions.iter().map(|it| (it.symbol, ((it.object, it.section), it.offset)));
        let (exception_tables, nodes) = (HashMap::new(), HashMap::new());
        Self { files, defined: defined.collect(), exception_tables, nodes }
    }

    /// `None` if no other definition can stand in for this one.
    pub fn of(&mut self, definition: &Definition) -> Option<Digest> {
        let start = (definition.object, definition.section);
        let (mut reached, mut numbers) = (vec![start], HashMap::from([(start, 0)]));
        let mut key = Key::new("definition");
        key.add_value(&definition.offset);
        let mut next = 0;
        while let Some(&place) = reached.get(next) {
            if !self.nodes.contains_key(&place) {
                let file = &self.files[place.0];
                self.exception_tables.entry(place.0).or_insert_with(|| exception_tables(file));
                self.nodes.insert(place, self.read(place).map(Rc::new));
            }
            let node = self.nodes[&place].clone()?;
            let targets = node.targets.iter().map(|&target| {
                *numbers.entry(target).or_insert_with(|| {
                    reached.push(target);
                    reached.len() - 1
                })
            });
            key.add(node.digest.as_bytes()).add_value(&Vec::from_iter(targets));
            next += 1;
        }
        Some(key.finish())
    }

    fn read(&self, (object, index): Place) -> Option<Node> {
        let file = &self.files[object];
        let section = file.section_by_index(index).ok().filter(|it| !is_writable(it))?;
        let (mut key, mut targets) = (Key::new("section"), Vec::new());
        key.add(section.data().ok()?);
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            let symbol = file.symbol_by_index(symbol).ok()?;
            key.add_value(&(offset, relocation.flags()));
            let own = symbol.section_index().map(|index| ((object, index), symbol.address()));
            let name = symbol.name().ok()?;
            let Some((place, mut at)) = own.or(self.defined.get(name).copied()) else {
                key.add(name).add_value(&relocation.addend());
                continue;
            };
            let mut addend = relocation.addend();
            if symbol.kind() == SymbolKind::Section {
                at = at.wrapping_add_signed(std::mem::take(&mut addend));
            }
            key.add_value(&addend);
            match pooled(&self.files[place.0].section_by_index(place.1).ok()?, at) {
                Some(constant) => key.add(constant),
                None => {
                    targets.push(place);
                    key.add_value(&at)
                }
            };
        }
        let tables = self.exception_tables[&object].iter().filter(|(code, _)| *code == index);
        targets.extend(tables.map(|(_, table)| (object, *table)));
        Some(Node { digest: key.finish(), targets })
    }
}

/// The string or number at `offset`, if the section is a pool that all of a file's functions share.
fn pooled<'a>(section: &Section<'a, '_>, offset: u64) -> Option<&'a [u8]> {
    let name = section.name().ok()?.strip_prefix(".rodata")?;
    let rest = section.data().ok()?.get(usize::try_from(offset).ok()?..)?;
    match name.strip_prefix(".cst") {
        Some(size) => rest.get(..size.parse().ok()?),
        None => rest.split(|byte| *byte == 0).next().filter(|_| name.contains(".str1.")),
    }
}
