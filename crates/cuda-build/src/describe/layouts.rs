//! Finds the structs that some releases of nvcc lay out in two ways.
//!
//! nvcc 13.0 gives `struct { long a; [[no_unique_address]] Empty e; }` 8 bytes in `sizeof` and in
//! DWARF, but 16 in its code. That happens only where such an empty member is the last.

use gimli::Result;

use super::dwarf::{Entry, Offset, Unit};
use super::names;
use crate::base::text::has_word;

pub(crate) const OVERLAY_ATTRIBUTE: &str = "no_unique_address";

/// Each of `records` that ends in an empty `[[no_unique_address]]` member, as its name and that
/// member's. `source` is the preprocessed text.
pub(super) fn ending_in_overlay(
    unit: &Unit,
    records: &[Offset],
    source: &str,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for record in records {
        let record = unit.at(*record)?;
        let members = members(unit, &record)?;
        let Some((last, others)) = members.split_last() else { continue };
        if !is_empty(unit, last)? || record.tag == gimli::DW_TAG_union_type {
            continue;
        }
        let mut last_data = None;
        for member in others {
            last_data = if is_empty(unit, member)? { last_data } else { Some(member.number) };
        }
        let (owner, member) = (names::unqualified(record.name), last.name.unwrap_or_default());
        let is_overlaid = last_data.is_some_and(|offset| last.number <= offset)
            || !names::is_base(member) && has_attribute(source, owner, member);
        // One byte of data leaves nothing to get wrong.
        if is_overlaid && !(record.size == 1 && last_data.is_some()) {
            let owner = owner.map_or("a struct".to_owned(), |it| format!("`{}`", names::tidy(it)));
            found.push(format!("{owner}, which ends in `{member}`"));
        }
    }
    Ok(found)
}

/// In the order of their declarations.
fn members<'a>(unit: &Unit<'a>, record: &Entry) -> Result<Vec<Entry<'a>>> {
    let mut members = unit.children(record, |tag| tag == gimli::DW_TAG_member)?;
    members.retain(|member| !member.is_declaration && !member.name.is_some_and(names::is_padding));
    Ok(members)
}

fn is_empty(unit: &Unit, member: &Entry) -> Result<bool> {
    let is_struct =
        |it: &Entry| matches!(it.tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type);
    let Some(record) = unit.underlying(member.ty)?.filter(is_struct) else { return Ok(false) };
    members(unit, &record)?.iter().try_fold(true, |all, it| Ok(all && is_empty(unit, it)?))
}

/// DWARF does not record the attribute, so this looks at the declarations that have it.
fn has_attribute(source: &str, owner: Option<&str>, member: &str) -> bool {
    let owner = owner.and_then(|name| name.split('<').next());
    source.match_indices(OVERLAY_ATTRIBUTE).any(|(at, _)| {
        let (before, after) = source.split_at(at);
        let start = before.rsplit([';', '{', '}']).next().unwrap_or_default();
        let end = after.split([';', '=', '{']).next().unwrap_or_default();
        (has_word(start, member) || has_word(end, member))
            && owner.is_none_or(|owner| has_word(head(before), owner))
    })
}

/// What stands before the innermost brace that is open at the end of `text`.
fn head(text: &str) -> &str {
    let mut depth = 0;
    let open = text.rfind(|c| {
        depth += i32::from(c == '}') - i32::from(c == '{');
        depth < 0
    });
    text[..open.unwrap_or(0)].rsplit([';', '{', '}']).next().unwrap_or_default()
}
