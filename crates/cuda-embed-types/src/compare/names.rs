//! Compares and looks up the names of fields and variants.
//!
//! The compiler stops a constant after two million calls and loop turns. So the loop over a name's
//! letters calls nothing, and a lookup is a binary search.

use std::cmp::Ordering;

use crate::model::{Shape, Type};

/// `==`, which const evaluation lacks.
pub const fn equal(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && *x == *y
    {
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}

/// Equal but for letter case and underscores, as `numRows` and `num_rows` are.
pub(super) const fn same_name(a: &str, b: &str) -> bool {
    order(a, b).is_eq()
}

/// The order of [`Type::by_name`].
const fn order(a: &str, b: &str) -> Ordering {
    const TO_LOWER: u8 = b'a' - b'A';

    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    loop {
        match (a, b) {
            ([b'_', rest @ ..], _) => a = rest,
            (_, [b'_', rest @ ..]) => b = rest,
            ([x, a_rest @ ..], [y, b_rest @ ..]) => {
                let x = if let b'A'..=b'Z' = *x { *x + TO_LOWER } else { *x };
                let y = if let b'A'..=b'Z' = *y { *y + TO_LOWER } else { *y };
                if x != y {
                    return if x < y { Ordering::Less } else { Ordering::Greater };
                }
                (a, b) = (a_rest, b_rest);
            }
            ([], []) => return Ordering::Equal,
            ([], _) => return Ordering::Less,
            (_, []) => return Ordering::Greater,
        }
    }
}

/// The indices of the C++ type's own members or variants that are called `name`.
pub(super) const fn namesakes(cpp: &Type, name: &str) -> &'static [usize] {
    let (mut low, mut high) = (0, cpp.by_name.len());
    while low < high {
        let middle = (low + high) / 2;
        match order(name_at(cpp, cpp.by_name[middle]), name) {
            Ordering::Less => low = middle + 1,
            _ => high = middle,
        }
    }
    while high < cpp.by_name.len() && same_name(name_at(cpp, cpp.by_name[high]), name) {
        high += 1;
    }
    cpp.by_name.split_at(high).0.split_at(low).1
}

const fn name_at(ty: &Type, index: usize) -> &'static str {
    match ty.shape {
        Shape::Struct(fields) | Shape::Union(fields) => fields[index].name,
        Shape::Enum(_, variants) => variants[index].name,
        _ => "",
    }
}
