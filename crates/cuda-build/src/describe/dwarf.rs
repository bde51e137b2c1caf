//! The entries of DWARF's `.debug_info`, with the few attributes that types need.
//!
//! A build script is not optimised, and most entries are functions' bodies or the standard library's
//! declarations. So an entry is decoded only when something refers to it.

use gimli::{
    Abbreviation, Abbreviations, AttributeValue, DebugAbbrev, DebugInfo, DebugLine, DebugLineStr,
    DebugStr, DebugStrOffsets, DebugStrOffsetsBase, DwAte, DwCc, DwTag, EndianSlice, EntriesRaw,
    LineProgramHeader, LittleEndian, Operation, UnitHeader, UnitOffset,
};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Where an entry is in its unit. Entries refer to each other by it.
pub(super) type Offset = UnitOffset<usize>;

/// The contents of the `.debug_` sections. nvcc's device code has only the first two.
#[derive(Default)]
pub(super) struct Sections {
    pub abbrev: Vec<u8>,
    pub info: Vec<u8>,
    pub line: Vec<u8>,
    pub line_str: Vec<u8>,
    pub str: Vec<u8>,
    pub str_offsets: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub offset: Offset,
    pub tag: DwTag,
    pub name: Option<&'a str>,
    pub symbol: Option<&'a str>,
    pub ty: Option<Offset>,
    /// The declaration that this definition completes.
    pub specification: Option<Offset>,
    /// What wrote the unit, with its options.
    pub producer: Option<&'a str>,
    pub size: u64,
    pub align: Option<u32>,
    pub encoding: Option<DwAte>,
    pub convention: Option<DwCc>,
    /// A member's offset, an enumerator's value, or an array's length.
    pub number: u64,
    pub is_bit_field: bool,
    /// A bit-field's width.
    pub bits: u64,
    /// Where a bit-field starts, in bits from the start of its struct.
    pub first_bit: u64,
    pub is_vector: bool,
    /// Whether it is a number whose bytes are in the opposite order to the target's.
    pub is_reversed: bool,
    /// False for a function of C that is defined in the old style. C++ does not record it.
    pub is_prototyped: bool,
    pub is_deleted: bool,
    pub is_declaration: bool,
    pub is_external: bool,
    pub is_virtual: bool,
    /// Whether the source does not declare it, as with `this`.
    pub is_artificial: bool,
    /// Whether it is `= default` where it is first declared.
    pub is_defaulted: bool,
    pub file: Option<u64>,
    pub line: u32,
    first_child: Option<Offset>,
    sibling: Option<Offset>,
}

/// The entries of one source file.
pub(super) struct Unit<'a> {
    sections: &'a Sections,
    header: UnitHeader<Bytes<'a>>,
    abbreviations: Abbreviations,
    strings_base: DebugStrOffsetsBase<usize>,
    lines: Option<LineProgramHeader<Bytes<'a>>>,
}

impl<'a> Unit<'a> {
    /// The unit of a compiled file, which has only one. `None` if it has no debug information.
    pub fn parse(sections: &'a Sections) -> gimli::Result<Option<Self>> {
        let Some(header) = DebugInfo::new(&sections.info, LittleEndian).units().next()? else {
            return Ok(None);
        };
        let abbreviations =
            header.abbreviations(&DebugAbbrev::new(&sections.abbrev, LittleEndian))?;
        let root = header.entry(&abbreviations, header.root_offset())?;
        let strings_base = match root.attr_value(gimli::DW_AT_str_offsets_base) {
            Some(AttributeValue::DebugStrOffsetsBase(base)) => base,
            _ => DebugStrOffsetsBase(0),
        };
        let lines = match root.attr_value(gimli::DW_AT_stmt_list) {
            Some(AttributeValue::DebugLineRef(offset)) if !sections.line.is_empty() => {
                let section = DebugLine::new(&sections.line, LittleEndian);
                Some(section.program(offset, header.address_size(), None, None)?.header().clone())
            }
            _ => None,
        };
        Ok(Some(Self { sections, header, abbreviations, strings_base, lines }))
    }

    /// The compiler's name and version. gcc adds its options.
    pub fn producer(&self) -> gimli::Result<&'a str> {
        Ok(self.at(self.header.root_offset())?.producer.unwrap_or_default())
    }

    pub fn is_c(&self) -> gimli::Result<bool> {
        let root = self.header.entry(&self.abbreviations, self.header.root_offset())?;
        let Some(AttributeValue::Language(language)) = root.attr_value(gimli::DW_AT_language)
        else {
            return Ok(false);
        };
        let versions = [
            gimli::DW_LANG_C,
            gimli::DW_LANG_C89,
            gimli::DW_LANG_C99,
            gimli::DW_LANG_C11,
            gimli::DW_LANG_C17,
        ];
        Ok(versions.contains(&language))
    }

    /// The entry that `offset` stands for, behind any typedefs and qualifiers. `None` is `void`.
    pub fn underlying(&self, mut offset: Option<Offset>) -> gimli::Result<Option<Entry<'a>>> {
        while let Some(entry) = offset.map(|offset| self.at(offset)).transpose()? {
            if !entry.is_alias() {
                return Ok(Some(entry));
            }
            offset = entry.ty;
        }
        Ok(None)
    }

    /// The entries with one of `tags` at the top level and in namespaces.
    pub fn outermost(&self, tags: &[DwTag]) -> gimli::Result<Vec<Entry<'a>>> {
        let (mut found, mut scopes) = (Vec::new(), vec![self.at(self.header.root_offset())?]);
        while let Some(scope) = scopes.pop() {
            let wanted = |tag| tag == gimli::DW_TAG_namespace || tags.contains(&tag);
            for entry in self.children(&scope, wanted)? {
                let is_scope = entry.tag == gimli::DW_TAG_namespace;
                if is_scope { &mut scopes } else { &mut found }.push(entry);
            }
        }
        Ok(found)
    }

    pub fn at(&self, offset: Offset) -> gimli::Result<Entry<'a>> {
        let mut reader = self.reader(offset)?;
        let missing = gimli::Error::NoEntryAtGivenOffset(offset.0 as u64);
        let abbreviation = reader.read_abbreviation()?.ok_or(missing)?;
        self.entry(offset, abbreviation, &mut reader)
    }

    /// The children of `parent` whose tag is `wanted`.
    pub fn children(
        &self,
        parent: &Entry,
        wanted: impl Fn(DwTag) -> bool,
    ) -> gimli::Result<Vec<Entry<'a>>> {
        let mut children = Vec::new();
        let Some(first) = parent.first_child else { return Ok(children) };
        let mut reader = self.reader(first)?;
        while reader.next_depth() >= 0 && !reader.is_empty() {
            let (offset, depth) = (reader.next_offset(), reader.next_depth());
            let Some(abbreviation) = reader.read_abbreviation()? else { continue };
            if depth > 0 || !wanted(abbreviation.tag()) {
                reader.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            let child = self.entry(offset, abbreviation, &mut reader)?;
            // gcc says where the next child is, which saves the walk through a function's body.
            if let Some(sibling) = child.sibling.filter(|sibling| *sibling > offset) {
                reader = self.reader(sibling)?;
            }
            children.push(child);
        }
        Ok(children)
    }

    /// The path of a numbered file: absolute, or relative to the folder in which the compiler ran.
    pub fn file(&self, number: u64) -> Option<String> {
        let lines = self.lines.as_ref()?;
        let file = lines.file(number)?;
        let name = self.string(file.path_name())?;
        let folder = file.directory(lines).filter(|_| file.directory_index() > 0);
        let folder = folder.and_then(|folder| self.string(folder)).unwrap_or_default();
        Some(std::path::Path::new(folder).join(name).display().to_string())
    }

    fn reader(&self, offset: Offset) -> gimli::Result<EntriesRaw<'_, Bytes<'a>>> {
        self.header.entries_raw(&self.abbreviations, Some(offset))
    }

    fn entry(
        &self,
        offset: Offset,
        abbreviation: &Abbreviation,
        reader: &mut EntriesRaw<Bytes<'a>>,
    ) -> gimli::Result<Entry<'a>> {
        let (mut entry, mut bits_from_top) = (Entry::blank(offset, abbreviation.tag()), None);
        for specification in abbreviation.attributes() {
            let value = reader.read_attribute(*specification)?.raw_value();
            let number = || match value {
                AttributeValue::Sdata(signed) => signed as u64,
                _ => value.udata_value().unwrap_or_default(),
            };
            let flag = || matches!(value, AttributeValue::Flag(true));
            match specification.name() {
                gimli::DW_AT_name => entry.name = self.string(value),
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    entry.symbol = self.string(value);
                }
                gimli::DW_AT_type => entry.ty = self.reference(value),
                gimli::DW_AT_specification => entry.specification = self.reference(value),
                gimli::DW_AT_sibling => entry.sibling = self.reference(value),
                gimli::DW_AT_byte_size => entry.size = number(),
                gimli::DW_AT_alignment => entry.align = number().try_into().ok(),
                gimli::DW_AT_encoding => entry.encoding = value.u8_value().map(DwAte),
                gimli::DW_AT_calling_convention => entry.convention = value.u8_value().map(DwCc),
                gimli::DW_AT_const_value | gimli::DW_AT_count => entry.number = number(),
                gimli::DW_AT_upper_bound => entry.number = number().wrapping_add(1),
                gimli::DW_AT_data_member_location => {
                    entry.number = self.added_constant(value).unwrap_or_else(number);
                }
                gimli::DW_AT_bit_size => (entry.is_bit_field, entry.bits) = (true, number()),
                gimli::DW_AT_data_bit_offset => entry.first_bit = number(),
                gimli::DW_AT_bit_offset => bits_from_top = Some(number()),
                gimli::DW_AT_endianity => {
                    entry.is_reversed = number() == u64::from(gimli::DW_END_big.0);
                }
                gimli::DW_AT_GNU_vector => entry.is_vector = flag(),
                gimli::DW_AT_prototyped => entry.is_prototyped = flag(),
                gimli::DW_AT_deleted => entry.is_deleted = flag(),
                gimli::DW_AT_producer => entry.producer = self.string(value),
                gimli::DW_AT_declaration => entry.is_declaration = flag(),
                gimli::DW_AT_external => entry.is_external = flag(),
                gimli::DW_AT_virtuality => entry.is_virtual = number() != 0,
                gimli::DW_AT_artificial => entry.is_artificial = flag(),
                gimli::DW_AT_defaulted => {
                    entry.is_defaulted = number() == u64::from(gimli::DW_DEFAULTED_in_class.0);
                }
                gimli::DW_AT_decl_file => entry.file = Some(number()),
                gimli::DW_AT_decl_line => entry.line = number() as u32,
                _ => {}
            }
        }
        // Before DWARF 4, a bit-field is placed from the top of the integer that holds it.
        if let Some(from_top) = bits_from_top {
            let top = entry.number.wrapping_add(entry.size).wrapping_mul(8);
            entry.first_bit = top.wrapping_sub(from_top).wrapping_sub(entry.bits);
        }
        entry.first_child = abbreviation.has_children().then(|| reader.next_offset());
        Ok(entry)
    }

    fn reference(&self, value: AttributeValue<Bytes>) -> Option<Offset> {
        match value {
            AttributeValue::UnitRef(offset) => Some(offset),
            AttributeValue::DebugInfoRef(offset) => {
                offset.0.checked_sub(self.header.offset().0).map(UnitOffset)
            }
            _ => None,
        }
    }

    /// DWARF 2, which nvcc writes, gives a member's offset as a program that adds it.
    fn added_constant(&self, value: AttributeValue<Bytes>) -> Option<u64> {
        match value.exprloc_value()?.operations(self.header.encoding()).next() {
            Ok(Some(Operation::PlusConstant { value })) => Some(value),
            _ => None,
        }
    }

    fn string(&self, value: AttributeValue<Bytes<'a>>) -> Option<&'a str> {
        let Sections { str, line_str, str_offsets, .. } = self.sections;
        let strings = DebugStr::new(str, LittleEndian);
        let bytes = match value {
            AttributeValue::String(bytes) => Ok(bytes),
            AttributeValue::DebugStrRef(offset) => strings.get_str(offset),
            AttributeValue::DebugLineStrRef(offset) => {
                DebugLineStr::new(line_str, LittleEndian).get_str(offset)
            }
            AttributeValue::DebugStrOffsetsIndex(index) => {
                DebugStrOffsets::from(EndianSlice::new(str_offsets, LittleEndian))
                    .get_str_offset(self.header.format(), self.strings_base, index)
                    .and_then(|offset| strings.get_str(offset))
            }
            _ => return None,
        };
        bytes.ok()?.to_string().ok()
    }
}

impl Entry<'_> {
    /// Whether it is a typedef or a qualifier.
    pub fn is_alias(&self) -> bool {
        matches!(
            self.tag,
            gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type
        )
    }

    /// Whether it is a struct, a class or a union.
    pub fn is_class(&self) -> bool {
        matches!(
            self.tag,
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
        )
    }

    fn blank(offset: Offset, tag: DwTag) -> Self {
        Self {
            offset,
            tag,
            name: None,
            symbol: None,
            ty: None,
            specification: None,
            producer: None,
            size: 0,
            align: None,
            encoding: None,
            convention: None,
            number: 0,
            is_bit_field: false,
            bits: 0,
            first_bit: 0,
            is_vector: false,
            is_reversed: false,
            is_prototyped: false,
            is_deleted: false,
            is_declaration: false,
            is_external: false,
            is_virtual: false,
            is_artificial: false,
            is_defaulted: false,
            file: None,
            line: 0,
            first_child: None,
            sibling: None,
        }
    }
}
