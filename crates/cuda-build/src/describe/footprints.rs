//! Flattens a type of DWARF to what each of its bytes holds, and works out its alignment.
//!
//! These are only the facts. cuda-embed-types has the rules that turn them into registers.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use cuda_embed_manifest::{Footprint, Form};
use gimli::Result;

use super::dwarf::{Entry, Offset, Unit};
use super::names;
use super::types::{is_member, member_pointer_size};
use crate::cxx::call_notes::{PACKED, UNNAMED_BITS};

/// The size of the widest vector, and of four `long double`s. A larger value is always in memory.
const WIDEST: u64 = 64;

/// One type, or a part of one.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub size: u64,
    pub align: u64,
    /// The alignment that a Rust struct of the same numbers and pointers would have.
    pub plain_align: u64,
    member_align: u64,
    /// Whether a `packed` that DWARF hides decides if `align` and `member_align` are over 8.
    is_align_in_doubt: bool,
    /// Whether it or a part of it may be packed.
    may_be_packed: bool,
    /// The letters of [`Footprint::bytes`], up to [`WIDEST`].
    bytes: Vec<u8>,
    /// The offset and alignment of each number in it, up to [`WIDEST`].
    numbers: Vec<(u64, u64)>,
    /// The same for each struct.
    structs: Vec<(u64, u64)>,
    /// Whether a part has padding, even if another member of a union covers it.
    has_gaps: bool,
    /// Whether a member lies in another's padding.
    has_overlaps: bool,
    /// Whether clang has a rule of its own for a part: an `_Atomic`, a `nullptr_t`, or a typedef that
    /// lowers the alignment.
    is_special_to_clang: bool,
}

/// The layouts of one unit's types.
pub(super) struct Layouts<'u, 'a> {
    unit: &'u Unit<'a>,
    is_clang: bool,
    notes: &'u BTreeSet<String>,
    known: HashMap<Option<Offset>, Rc<Layout>>,
}

impl<'u, 'a> Layouts<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>, is_clang: bool, notes: &'u BTreeSet<String>) -> Self {
        Self { unit, is_clang, notes, known: HashMap::new() }
    }

    pub fn footprint(&mut self, ty: Option<Offset>) -> Result<Footprint> {
        // The alignment of a typedef does not count for a value of that type.
        let layout = self.of(self.unit.underlying(ty)?.map(|entry| entry.offset))?;
        let is_off = |(offset, align): &(u64, u64)| offset % align != 0;
        let holds_only = |letters: &[u8]| {
            layout.size <= WIDEST && layout.bytes.iter().all(|byte| letters.contains(byte))
        };
        let form = match () {
            () if layout.size > 0 && holds_only(b"x") => Form::Unknown,
            () if layout.has_overlaps && holds_only(b"sd") => Form::Unknown,
            // gcc gives such a struct no room on the stack, and clang does.
            () if layout.size > 16 && layout.bytes.iter().all(|byte| b".?".contains(byte)) => {
                Form::Unknown
            }
            () if self.is_clang
                && layout.is_special_to_clang
                && layout.size <= Footprint::LARGEST =>
            {
                Form::Unknown
            }
            () if layout.numbers.iter().any(is_off) => Form::Misaligned,
            // It depends on whether that struct is packed, which DWARF does not say.
            () if self.is_clang && layout.size <= 16 && layout.structs.iter().any(is_off) => {
                Form::Unknown
            }
            () => Form::Plain,
        };
        let letter = |&byte: &u8| match byte {
            b's' | b'd' if layout.has_gaps => 'f',
            other => char::from(other),
        };
        let is_small = layout.size <= Footprint::LARGEST;
        Ok(Footprint {
            bytes: layout.bytes.iter().filter(|_| is_small).map(letter).collect(),
            align: if layout.is_align_in_doubt { 0 } else { layout.align as u32 },
            member_align: if layout.is_align_in_doubt { 0 } else { layout.member_align as u32 },
            form,
        })
    }

    pub fn of(&mut self, ty: Option<Offset>) -> Result<Rc<Layout>> {
        if let Some(known) = self.known.get(&ty) {
            return Ok(known.clone());
        }
        let layout = match ty.map(|offset| self.unit.at(offset)).transpose()? {
            None => Layout::number(0, 1, b'.'),
            Some(entry) if entry.is_alias() => {
                let inner = self.of(entry.ty)?;
                let align = entry.align.map_or(inner.align, u64::from);
                let is_special_to_clang = inner.is_special_to_clang
                    || align < inner.align
                    || entry.tag == gimli::DW_TAG_atomic_type;
                Layout { align, is_special_to_clang, ..(*inner).clone() }
            }
            Some(entry) if entry.is_class() => self.class(&entry)?,
            Some(entry) if entry.tag == gimli::DW_TAG_array_type => self.array(&entry)?,
            Some(entry) => self.scalar(&entry)?,
        };
        Ok(self.known.entry(ty).or_insert(Rc::new(layout)).clone())
    }

    fn scalar(&self, entry: &Entry) -> Result<Layout> {
        let (size, parts) = match (entry.tag, entry.encoding) {
            (gimli::DW_TAG_ptr_to_member_type, _) => {
                return Ok(Layout::number(member_pointer_size(self.unit, entry)?, 8, b'i'));
            }
            (gimli::DW_TAG_enumeration_type, _) => {
                return Ok(Layout::number(entry.size, entry.size, b'i'));
            }
            (
                gimli::DW_TAG_base_type,
                Some(gimli::DW_ATE_complex_float | gimli::DW_ATE_lo_user),
            ) => (entry.size, 2),
            (gimli::DW_TAG_base_type, _) => (entry.size, 1),
            (tag, _) => {
                let is_special_to_clang = tag == gimli::DW_TAG_unspecified_type;
                return Ok(Layout { is_special_to_clang, ..Layout::number(8, 8, b'i') });
            }
        };
        let letter = match (entry.encoding.unwrap_or(gimli::DW_ATE_hi_user), size / parts) {
            (gimli::DW_ATE_float | gimli::DW_ATE_complex_float, 4) => b's',
            (gimli::DW_ATE_float | gimli::DW_ATE_complex_float, 8) => b'd',
            (
                gimli::DW_ATE_boolean
                | gimli::DW_ATE_signed
                | gimli::DW_ATE_signed_char
                | gimli::DW_ATE_unsigned
                | gimli::DW_ATE_unsigned_char
                | gimli::DW_ATE_UTF
                | gimli::DW_ATE_lo_user,
                _,
            ) => b'i',
            _ => b'x',
        };
        Ok(Layout::number(size, size / parts, letter))
    }

    fn array(&mut self, entry: &Entry) -> Result<Layout> {
        let ranges = self.unit.children(entry, |tag| tag == gimli::DW_TAG_subrange_type)?;
        let (element, len) =
            (self.of(entry.ty)?, ranges.iter().fold(1, |len, it| it.number.saturating_mul(len)));
        let size = element.size.saturating_mul(len);
        if entry.is_vector {
            let size = size.max(entry.size);
            return Ok(Layout::number(size, size, b'x'));
        }
        let mut array = Layout::blank(size);
        for index in 0..len.min(WIDEST) {
            let known = array.numbers.len();
            array.place(&element, index * element.size);
            // gcc looks at the alignment of the first element only.
            if index > 0 && !self.is_clang {
                array.numbers.truncate(known);
            }
        }
        // The compilers differ on whether a struct that ends in `float tail[0]` holds only floats.
        array.has_overlaps |= len == 0;
        let Layout { align, plain_align, is_align_in_doubt, may_be_packed, .. } = *element;
        Ok(Layout {
            align,
            plain_align,
            member_align: align,
            is_align_in_doubt,
            may_be_packed,
            ..array
        })
    }

    fn class(&mut self, entry: &Entry) -> Result<Layout> {
        let mut members = Vec::new();
        for member in self.unit.children(entry, is_member)? {
            if !member.is_declaration
                && !member.is_virtual
                && !member.name.is_some_and(names::is_padding)
            {
                let layout = self.of(member.ty)?;
                members.push((member, layout));
            }
        }
        let align_of = |(member, layout): &(Entry, Rc<Layout>)| match member.align {
            Some(own) if self.is_clang => layout.align.max(own.into()),
            own => own.map_or(layout.align, u64::from),
        };
        // DWARF does not say that a struct is packed. Only its offsets and its size show it.
        let mut cap = members.iter().map(align_of).max().unwrap_or(1);
        let breaks = |cap: u64, member: &(Entry, Rc<Layout>)| {
            !member.0.is_bit_field && !member.0.number.is_multiple_of(align_of(member).min(cap))
        };
        while !entry.size.is_multiple_of(cap) || members.iter().any(|member| breaks(cap, member)) {
            cap /= 2;
        }
        // clang records what the source asked for, and gcc what came of it.
        let align = match entry.align.map(u64::from) {
            Some(own) if !self.is_clang => own,
            own => cap.max(own.unwrap_or(1)),
        };

        let name = entry.name.and_then(|name| name.split('<').next()).unwrap_or_default();
        let is_noted = |note: &str| self.notes.contains(&format!("{note} {name}"));
        // gcc records the alignment of each member that owes it to an attribute.
        let is_doubtful = |pair @ (member, layout): &(Entry, Rc<Layout>)| {
            align_of(pair) > 8
                && (self.is_clang || member.align.is_none())
                && (is_noted(PACKED) || layout.is_align_in_doubt)
        };
        // A member that seems misaligned may itself be packed, and then this class keeps its alignment.
        let holds_packed = members.iter().any(|(_, layout)| layout.may_be_packed);
        let may_be_higher = (self.is_clang || entry.align.is_none())
            && holds_packed
            && members.iter().any(|member| align_of(member) > align.max(8));
        let is_align_in_doubt = may_be_higher
            || members.iter().any(|(_, layout)| layout.is_align_in_doubt && layout.align <= 8)
            || (cap.min(align) > 8 && members.iter().any(is_doubtful));

        let (mut class, mut end) = (Layout::blank(entry.size), 0u64);
        let is_union = entry.tag == gimli::DW_TAG_union_type;
        for pair @ (member, layout) in &members {
            let (start, size) = match member.is_bit_field {
                true => (member.first_bit / 8, (member.first_bit % 8 + member.bits).div_ceil(8)),
                false => (member.number, layout.size),
            };
            if start > end.next_multiple_of(align_of(pair).min(cap)) {
                class.paint(end, &Layout::number(start - end, 1, b'?').bytes);
            }
            let is_empty = layout.bytes.iter().all(|byte| *byte == b'.') && size > 0;
            if member.is_bit_field {
                class.paint(start, &Layout::number(size, 1, b'i').bytes);
            } else if !is_empty {
                class.has_overlaps |= !is_union && start < end;
                class.place(layout, start);
                class.plain_align = class.plain_align.max(layout.plain_align.min(cap));
            } else if is_union && !self.is_clang {
                class.has_gaps = true;
            }
            // An empty base class takes no room.
            if !(is_empty && member.tag == gimli::DW_TAG_inheritance) {
                end = end.max(start + size);
            }
        }
        if entry.size > end.max(1).next_multiple_of(align) {
            class.paint(end, &Layout::number(entry.size - end, 1, b'?').bytes);
        }
        if is_noted(UNNAMED_BITS) {
            // In a union it may lie under any member.
            class.paint(0, &Layout::number(if is_union { entry.size } else { 0 }, 1, b'?').bytes);
            class.bytes.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b'?');
        }
        class.has_gaps |= class.bytes.contains(&b'.');
        class.structs.push((0, align));
        class.may_be_packed = holds_packed || is_noted(PACKED);
        Ok(Layout { align, member_align: cap.min(align), is_align_in_doubt, ..class })
    }
}

impl Layout {
    fn blank(size: u64) -> Self {
        let bytes = vec![b'.'; size.min(WIDEST) as usize];
        Self { size, align: 1, plain_align: 1, member_align: 1, bytes, ..Self::default() }
    }

    fn number(size: u64, align: u64, letter: u8) -> Self {
        let align = align.next_power_of_two();
        let (bytes, numbers) = (vec![letter; size.min(WIDEST) as usize], vec![(0, align)]);
        // Rust has only bytes for a `long double`.
        let plain_align = if letter == b'x' { 1 } else { align };
        Self { align, plain_align, member_align: align, bytes, numbers, ..Self::blank(size) }
    }

    fn place(&mut self, part: &Self, start: u64) {
        if start >= WIDEST {
            return;
        }
        self.paint(start, &part.bytes);
        let moved = |&(offset, align): &(u64, u64)| (start + offset, align);
        self.numbers.extend(part.numbers.iter().map(moved));
        self.structs.extend(part.structs.iter().map(moved));
        self.has_gaps |= part.has_gaps;
        self.has_overlaps |= part.has_overlaps;
        self.is_special_to_clang |= part.is_special_to_clang;
    }

    /// Where members of a union meet, the letter that says more about the registers stays.
    fn paint(&mut self, start: u64, letters: &[u8]) {
        for (old, &new) in self.bytes.iter_mut().skip(start as usize).zip(letters) {
            *old = match (*old, new) {
                (b'.', only) | (only, b'.') => only,
                (b'x', _) | (_, b'x') => b'x',
                (b'i', _) | (_, b'i') => b'i',
                (b'?', _) | (_, b'?') => b'?',
                (old, new) if old == new => old,
                _ => b'f',
            };
        }
    }
}
