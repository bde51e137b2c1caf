//! Writes C++ types again from their DWARF, which has offsets and sizes but no attributes.

use std::collections::{BTreeSet, HashMap};

use gimli::Result;

use super::attributes::Attributes;
use crate::describe::dwarf::{Entry, Offset, Unit};
use crate::describe::names;

/// C++ for a type, with what decides its place in a struct.
#[derive(Clone, Default)]
pub(super) struct Twin {
    name: String,
    size: u64,
    align: u64,
    is_empty: bool,
    ends_in_padding: bool,
    /// A member may share another's bytes, here or further in.
    has_overlap: bool,
    /// It is not known whether a member of the original gives up its padding.
    is_guess: bool,
    /// C++ for whether the front end lays it out as it did the original. Empty if it must.
    agreement: String,
}

/// A struct that has an overlap.
pub(super) struct Suspect<'a> {
    pub entry: Entry<'a>,
    /// Of its twin. The constant `{name}_agrees` says whether the twin can stand for it.
    pub name: String,
    /// Each with C++ for its address, where `p` points to the twin.
    pub members: Vec<(Entry<'a>, String)>,
    pub is_guess: bool,
}

pub(super) struct Twins<'u, 'a> {
    unit: &'u Unit<'a>,
    attributes: Attributes<'u>,
    /// By entry, and by whether another member may lie in the padding at its end.
    known: HashMap<(Offset, bool), Twin>,
    pub definitions: String,
    pub suspects: Vec<Suspect<'a>>,
}

/// A struct's twin while its members are added.
#[derive(Default)]
struct Draft<'a> {
    whole: Twin,
    /// Empty types that it defines for itself.
    helpers: BTreeSet<String>,
    bases: Vec<String>,
    body: String,
    addresses: Vec<(Entry<'a>, String)>,
    /// Where the members with bytes of their own end.
    end: u64,
}

impl<'u, 'a> Twins<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>, source: &'u str) -> Self {
        let (known, definitions, suspects) = Default::default();
        Self { unit, attributes: Attributes::new(source), known, definitions, suspects }
    }

    pub fn of(&mut self, offset: Option<Offset>, is_open: bool) -> Result<Twin> {
        let Some(offset) = offset else { return Ok(number(0)) };
        if let Some(twin) = self.known.get(&(offset, is_open)) {
            return Ok(twin.clone());
        }
        let entry = self.unit.at(offset)?;
        let twin = match entry.tag {
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_typedef => self.of(entry.ty, is_open)?,
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => number(8),
            gimli::DW_TAG_array_type => self.array(&entry)?,
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                self.record(entry, is_open)?
            }
            _ => number(entry.size),
        };
        self.known.insert((offset, is_open), twin.clone());
        Ok(twin)
    }

    fn array(&mut self, entry: &Entry) -> Result<Twin> {
        let (element, name) = (self.of(entry.ty, false)?, format!("T{}", entry.offset.0));
        let ranges = self.unit.children(entry, |tag| tag == gimli::DW_TAG_subrange_type)?;
        let len = ranges.iter().fold(1u64, |len, range| len.saturating_mul(range.number));
        self.definitions += &format!("typedef {} {name}[{len}];\n", element.name);
        let size = element.size.saturating_mul(len);
        Ok(Twin { name, size, is_empty: false, ends_in_padding: false, ..element })
    }

    fn record(&mut self, entry: Entry<'a>, is_open: bool) -> Result<Twin> {
        let is_union = entry.tag == gimli::DW_TAG_union_type;
        let mut members = self.unit.children(&entry, |tag| tag == gimli::DW_TAG_member)?;
        members.retain(|member| !member.name.is_some_and(names::is_padding));
        // Bit-fields share bytes without the attribute.
        let may_share = !is_union && !members.iter().any(|member| member.is_bit_field);
        let members = members.into_iter().map(|it| Ok((self.of(it.ty, false)?, it)));
        let members = members.collect::<Result<Vec<_>>>()?;

        let name = format!("T{}{}", entry.offset.0, if is_open { "Open" } else { "" });
        let whole = Twin { name: name.clone(), size: entry.size, align: 1, ..Twin::default() };
        let mut draft = Draft { whole, ..Draft::default() };
        let (mut last_ends_in_padding, mut last_may_lend) = (false, false);
        for (index, (twin, member)) in members.iter().enumerate() {
            let (at, later) = (member.number, &members[index + 1..]);
            let has_attribute = may_share
                && (twin.is_empty || twin.ends_in_padding)
                && member
                    .name
                    .is_some_and(|it| self.attributes.is_on(names::unqualified(entry.name), it));
            // Where the next member starts, if that is inside this one.
            let next = later.iter().find(|(it, next)| !it.is_empty || next.number > at);
            let intruder =
                next.map(|it| it.1.number).filter(|it| may_share && *it < at + twin.size);
            if twin.is_empty && (has_attribute || intruder.is_some() || may_share && at < draft.end)
            {
                draft.add_overlaid(index, member, twin);
                draft.whole.is_guess |= later.is_empty() && last_may_lend;
                continue;
            }
            // nvcc describes a base whose padding is in use as a struct without that padding.
            let is_open = intruder.is_some() || twin.size % twin.align != 0 && is_base(member);
            draft.add(index, member, &self.of(member.ty, is_open)?, intruder.is_some());
            draft.end = if is_union { 0 } else { intruder.unwrap_or(at + twin.size) };
            last_ends_in_padding = twin.ends_in_padding && intruder.is_none();
            last_may_lend = last_ends_in_padding && has_attribute;
        }

        let Draft { mut whole, helpers, bases, body, addresses, .. } = draft;
        let filled = members.iter().map(|(twin, it)| it.number + twin.size).fold(1, u64::max);
        whole.align = alignment(whole.align, filled, whole.size).unwrap_or(whole.align);
        whole.is_empty = !is_union && whole.size == 1 && members.iter().all(|it| it.0.is_empty);
        whole.ends_in_padding = filled < whole.size || last_ends_in_padding;
        let is_whole = whole.size % whole.align == 0;
        let size =
            if is_whole { format!("sizeof({name}) == {}", whole.size) } else { "true".into() };
        // Only a struct with a constructor gives up its padding.
        let constructor = if is_open { format!("{name}();") } else { String::new() };
        self.definitions += &format!(
            "{}{} alignas({}) {name} {} {} {{ {body}{constructor} }};\n\
             const bool {name}_agrees = {size}{};\n",
            String::from_iter(helpers.iter().map(|helper| format!("struct {helper} {{}}; "))),
            if is_union { "union" } else { "struct" },
            whole.align,
            if bases.is_empty() { "" } else { ":" },
            bases.join(", "),
            whole.agreement,
        );
        whole.agreement = format!(" && {name}_agrees");
        if whole.has_overlap && is_whole && !is_open {
            let is_guess = whole.is_guess;
            self.suspects.push(Suspect { entry, name, members: addresses, is_guess });
        }
        Ok(whole)
    }
}

impl<'a> Draft<'a> {
    /// A base or member with bytes of its own. `lends_padding` is whether the next lies in them.
    fn add(&mut self, index: usize, member: &Entry<'a>, twin: &Twin, lends_padding: bool) {
        let (at, ty) = (member.number, &twin.name);
        let align = alignment(twin.align, self.end, at);
        self.whole.align = self.whole.align.max(align.unwrap_or(twin.align));
        self.whole.has_overlap |= twin.has_overlap || lends_padding && !is_base(member);
        self.whole.is_guess |= twin.is_guess;
        self.whole.agreement += &twin.agreement;
        if is_base(member) {
            self.bases.push(ty.clone());
            return self.addresses.push((member.clone(), format!("&static_cast<{ty}&>(*p)")));
        }
        self.body += &match align {
            Some(align) if align > twin.align => format!("alignas({align}) "),
            // An empty base, which DWARF leaves out, has pushed it on.
            None if at > self.end => format!("char before{index}[{}]; ", at - self.end),
            _ => String::new(),
        };
        self.declare(index, member, ty, lends_padding);
    }

    /// An empty member on another's bytes. It lies at 0 unless something of its type is there, so
    /// it gets a type of its own, which is also a base if it lies further on.
    fn add_overlaid(&mut self, index: usize, member: &Entry<'a>, twin: &Twin) {
        let ty = format!("{}_{}", self.whole.name, twin.name);
        if self.helpers.insert(ty.clone()) && member.number > 0 {
            self.bases.push(ty.clone());
        }
        self.whole.has_overlap = true;
        self.declare(index, member, &ty, true);
    }

    fn declare(&mut self, index: usize, member: &Entry<'a>, ty: &str, has_attribute: bool) {
        let attribute = if has_attribute { "[[no_unique_address]] " } else { "" };
        self.body += &format!("{attribute}{ty} m{index}; ");
        self.whole.agreement +=
            &format!(" && __builtin_offsetof({}, m{index}) == {}", self.whole.name, member.number);
        self.addresses.push((member.clone(), format!("&p->m{index}")));
    }
}

fn is_base(member: &Entry) -> bool {
    member.name.is_some_and(names::is_base)
}

/// The least alignment from `natural` up that rounds `from` up to `to`.
fn alignment(natural: u64, from: u64, to: u64) -> Option<u64> {
    (0..13).map(|shift| natural << shift).find(|align| from.next_multiple_of(*align) == to)
}

/// Any number, pointer or enum.
fn number(size: u64) -> Twin {
    let name = match size {
        2 => "short",
        4 => "int",
        8 => "long long",
        16 => "__int128",
        _ => "char",
    };
    Twin { name: name.to_owned(), size, align: size.max(1), ..Twin::default() }
}
