//! Finds parameters that are declared in another order than C++ has, which their types may not show.

use cuda_embed_manifest::{Param, Type};

use crate::bind::idents::snake_case;
use crate::cpp_names::folded;

/// Words that say how a value is held and not what it is, as in `d_Src`, `pSrc` and `src_ptr`.
const PREFIXES: [&str; 8] = ["d", "h", "g", "p", "dev", "device", "ptr", "dptr"];
const SUFFIXES: [&str; 7] = ["d", "h", "dev", "device", "ptr", "pointer", "buf"];

/// The position at which C++ has the name of Rust's parameter `index`, if each has the other's name
/// or their types could not tell them apart.
pub fn misplaced(ours: &[String], theirs: &[Param], index: usize) -> Option<usize> {
    let (name, expected) = (folded(&ours[index]), folded(&theirs[index].name));
    if name.is_empty() || name == expected {
        return None;
    }
    let namesake = theirs.iter().position(|param| folded(&param.name) == name);
    let is_suspect = |&other: &usize| {
        folded(&ours[other]) == expected || look_alike(&theirs[index].ty, &theirs[other].ty)
    };
    let partner = || traded(ours, theirs).into_iter().find(|(own, _)| *own == index);
    namesake.filter(is_suspect).or_else(|| Some(partner()?.1))
}

/// As [`misplaced`], but prefixes do not count, and C++'s name for this position must be elsewhere in
/// Rust too. It gives each such position in Rust, with the one in C++.
pub fn traded(ours: &[String], theirs: &[Param]) -> Vec<(usize, usize)> {
    let pairs =
        ours.iter().zip(theirs).enumerate().filter(|(_, (ours, theirs))| **ours != theirs.name);
    let stems = pairs.map(|(index, (ours, theirs))| (index, stem(ours), stem(&theirs.name)));
    let strays = Vec::from_iter(stems.filter(|(_, ours, theirs)| ours != theirs));
    let partner = |(index, name, expected): &(usize, String, String)| {
        strays.iter().find(|(_, ours, _)| ours == expected && !expected.is_empty())?;
        let (other, ..) =
            strays.iter().find(|(_, _, theirs)| theirs == name && !name.is_empty())?;
        Some((*index, *other))
    };
    strays.iter().filter_map(partner).collect()
}

/// The error for Rust's parameter `index`, whose name C++ has at position `other` of `cited`.
pub fn complaint(name: &str, index: usize, other: usize, cited: &str) -> String {
    let (ours, theirs) = (index + 1, other + 1);
    format!(
        "`{name}` is parameter {ours} in Rust but parameter {theirs} in {cited}\n\
         if the order is right, give it another name"
    )
}

fn stem(name: &str) -> String {
    let name = snake_case(name);
    let words: Vec<_> = name.split('_').filter(|word| !word.is_empty()).collect();
    let mut words = &words[..];
    if let [first, rest @ ..] = words
        && !rest.is_empty()
        && PREFIXES.contains(first)
    {
        words = rest;
    }
    if let [rest @ .., last] = words
        && !rest.is_empty()
        && SUFFIXES.contains(last)
    {
        words = rest;
    }
    words.concat()
}

fn look_alike(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Pointer { to: a, .. }, Type::Pointer { to: b, .. }) => look_alike(a, b),
        (Type::Scalar(a), Type::Scalar(b)) => a.fixed_width() == b.fixed_width(),
        (Type::Void, _) | (_, Type::Void) => true,
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_misplaced(rust: &str, cpp: &str) -> Option<usize> {
        let ours: Vec<_> = rust.split(' ').map(str::to_owned).collect();
        let param =
            |name: &str| Param { name: name.into(), ty: Type::Void, cpp: None, align: None };
        misplaced(&ours, &Vec::from_iter(cpp.split(' ').map(param)), 0)
    }

    #[test]
    fn a_swap_is_seen_through_prefixes_and_suffixes() {
        for cpp in ["d_Dst d_Src", "pDst pSrc", "dst_ptr src_ptr", "dstPtr srcPtr", "g_dst dev_src"]
        {
            assert_eq!(first_misplaced("src dst", cpp), Some(1), "{cpp}");
            assert_eq!(first_misplaced("dst src", cpp), None, "{cpp}");
        }
        assert_eq!(first_misplaced("b c a", "d_a d_b d_c"), Some(1));
    }

    #[test]
    fn names_that_differ_only_by_a_prefix_are_no_swap() {
        assert_eq!(first_misplaced("x host", "d_x h_x"), None);
        assert_eq!(first_misplaced("out result", "d_in d_out"), None);
        assert_eq!(first_misplaced("d p", "width height"), None);
    }
}
