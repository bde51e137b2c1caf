//! What a calling convention sees of a type: its size, and which registers carry it.
//!
//! The rule holds for x86-64 and aarch64 at once, so a block that passes on one passes on the other.

use super::report::{BUT, Place, Report};
use super::{kinds, sizes};
use crate::model::{Shape, Type};

/// x86-64 passes a larger struct in memory, whatever it holds.
const IN_REGISTERS: usize = 16;

/// aarch64 passes a struct of up to four equal floats in a register each.
const MOST_FLOATS: usize = 4;

/// What some bytes of a value hold.
#[derive(Clone, Copy)]
struct Contents {
    integers: bool,
    singles: bool,
    doubles: bool,
    undescribed: bool,
}

impl Contents {
    const NOTHING: Self =
        Self { integers: false, singles: false, doubles: false, undescribed: false };

    /// Of the bytes from `start` to `end` of `ty`.
    const fn of(ty: &Type, start: usize, end: usize) -> Self {
        let mut contents = Self::NOTHING;
        contents.add(ty, 0, start, end);
        contents
    }

    const fn add(&mut self, ty: &Type, offset: usize, start: usize, end: usize) {
        if ty.size == 0 || offset >= end || offset + ty.size <= start {
            return;
        }
        match ty.shape {
            Shape::Opaque | Shape::Foreign => self.undescribed = true,
            Shape::Float if ty.size == 4 => self.singles = true,
            Shape::Float if ty.size == 8 => self.doubles = true,
            Shape::Complex(part) => self.add(part.get(), start, start, end),
            Shape::Array { of, len } => {
                let (of, mut i) = (of.get(), 0);
                while i < len && offset + i * of.size < end {
                    self.add(of, offset + i * of.size, start, end);
                    i += 1;
                }
            }
            Shape::Struct(mut fields) | Shape::Union(mut fields) => {
                while let [field, rest @ ..] = fields {
                    self.add(field.ty.get(), offset + field.offset, start, end);
                    fields = rest;
                }
            }
            // The smaller floats are structs of integers in both languages.
            _ => self.integers = true,
        }
    }

    /// How many floating-point registers aarch64 uses for `size` such bytes.
    const fn float_registers(self, size: usize) -> usize {
        let count = match self {
            Self { integers: false, singles: true, doubles: false, .. } => size / 4,
            Self { integers: false, singles: false, doubles: true, .. } => size / 8,
            _ => 0,
        };
        if count <= MOST_FLOATS { count } else { 0 }
    }
}

pub(super) const fn compare(report: &mut Report, place: &Place, rust: &Type, cpp: &Type) {
    match (rust.shape, cpp.shape) {
        (Shape::Void, Shape::Void) => {}
        (Shape::Void, _) | (_, Shape::Void) => report.add(kinds(place, rust, cpp)),
        _ if rust.size != cpp.size => sizes(report, place, rust, cpp),
        _ if same_registers(rust, cpp) => {}
        _ => {
            let both = place.is().ty(rust).text(BUT).ty(cpp);
            report.add(both.text(", which is passed in other registers, in "));
        }
    }
}

const fn same_registers(rust: &Type, cpp: &Type) -> bool {
    let size = rust.size;
    if size > MOST_FLOATS * 8 {
        return true;
    }
    let (ours, theirs) = (Contents::of(rust, 0, size), Contents::of(cpp, 0, size));
    if ours.undescribed || theirs.undescribed {
        return true;
    }
    // x86-64 puts each eight bytes that hold an integer in a general register.
    let mut word = 0;
    while size <= IN_REGISTERS && word < size {
        let (ours, theirs) =
            (Contents::of(rust, word, word + 8), Contents::of(cpp, word, word + 8));
        if ours.integers != theirs.integers {
            return false;
        }
        word += 8;
    }
    ours.float_registers(size) == theirs.float_registers(size)
}
