//! Whether C++ passes a class as bytes. If it cannot, the function is given the object's address.
//!
//! clang records the answer. For gcc it follows from the constructors, by the Itanium C++ ABI's
//! definition of "non-trivial for the purposes of calls".

use gimli::Result;

use super::dwarf::{Entry, Offset, Unit};
use super::types::is_member;

/// A later variant outweighs an earlier one in a class that holds both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transfer {
    Bytes,
    /// DWARF has no default arguments, so `A(const A&, int)` may or may not be a copy constructor.
    Unknown,
    Address,
}

pub(super) fn transfer(unit: &Unit, ty: Option<Offset>) -> Result<Transfer> {
    of_type(unit, ty, Transfer::Address)
}

/// `uncopyable` is the answer for a class whose copy and move constructors are all deleted.
fn of_type(unit: &Unit, ty: Option<Offset>, uncopyable: Transfer) -> Result<Transfer> {
    match unit.underlying(ty)? {
        Some(array) if array.tag == gimli::DW_TAG_array_type => of_type(unit, array.ty, uncopyable),
        Some(class) if class.is_class() => of_class(unit, &class, uncopyable),
        _ => Ok(Transfer::Bytes),
    }
}

fn of_class(unit: &Unit, class: &Entry, uncopyable: Transfer) -> Result<Transfer> {
    match class.convention {
        Some(gimli::DW_CC_pass_by_reference) => return Ok(Transfer::Address),
        Some(_) => return Ok(Transfer::Bytes),
        // gcc only declares a class whose virtual functions another file defines.
        None if class.is_declaration => return Ok(Transfer::Address),
        None => {}
    }
    let own_name = class.name.and_then(|name| name.split('<').next());
    let (mut found, mut forbids_copies, mut can_copy) = (Transfer::Bytes, false, false);
    for child in unit.children(class, |tag| is_member(tag) || tag == gimli::DW_TAG_subprogram)? {
        let is_written_out = !child.is_defaulted && !child.is_deleted;
        let name = child.name.unwrap_or_default();
        found = found.max(match child.tag {
            _ if child.is_virtual => Transfer::Address,
            gimli::DW_TAG_subprogram if child.is_artificial => continue,
            gimli::DW_TAG_subprogram if name.starts_with('~') && is_written_out => {
                Transfer::Address
            }
            gimli::DW_TAG_subprogram if child.name == own_name || name == "operator=" => {
                let Some((reference, more)) = source(unit, &child, class.offset)? else { continue };
                if name == "operator=" {
                    // A move assignment deletes the implicit copy constructor.
                    forbids_copies |= reference == gimli::DW_TAG_rvalue_reference_type;
                    continue;
                }
                forbids_copies |= !more;
                can_copy |= !more && !child.is_deleted;
                match (more, is_written_out) {
                    (true, _) => Transfer::Unknown,
                    (false, true) => Transfer::Address,
                    (false, false) => continue,
                }
            }
            _ if child.is_declaration || child.tag == gimli::DW_TAG_subprogram => continue,
            // The ABI passes a class with an uncopyable member by address, but gcc 12 does not.
            _ => of_type(unit, child.ty, Transfer::Unknown)?,
        });
    }
    Ok(if forbids_copies && !can_copy { found.max(uncopyable) } else { found })
}

/// The kind of reference to `class` that `method` takes first, and whether it takes more.
fn source(unit: &Unit, method: &Entry, class: Offset) -> Result<Option<(gimli::DwTag, bool)>> {
    let params = unit.children(method, |tag| tag == gimli::DW_TAG_formal_parameter)?;
    let [_this, first, more @ ..] = &params[..] else { return Ok(None) };
    let references = [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type];
    let Some(reference) = unit.underlying(first.ty)?.filter(|it| references.contains(&it.tag))
    else {
        return Ok(None);
    };
    let is_own = unit.underlying(reference.ty)?.is_some_and(|to| to.offset == class);
    Ok(is_own.then_some((reference.tag, !more.is_empty())))
}
