//! What each byte of a value holds.

use super::Given;
use crate::model::{Shape, Sign, Type};

/// No value that Rust can pass goes in registers if it has more bytes.
pub(super) const LARGEST: usize = 32;

/// A byte of a Rust type that has no description.
pub(super) const UNDESCRIBED: u8 = b'u';
/// A byte of a Rust type whose author says that it is the C++ one.
const TRUSTED: u8 = b't';

/// As cuda-embed-manifest's `Form`.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Plain,
    Misaligned,
    SignExtended,
    ZeroExtended,
    InMemory,
    NotCopyable,
    Unknown,
    /// A narrow Rust value whose top bit is never set, so that both extensions give the same.
    EitherExtended,
}

/// As cuda-embed-manifest's `Footprint`, which explains the letters.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub(crate) size: usize,
    pub(super) bytes: [u8; LARGEST],
    pub(super) align: usize,
    pub(super) member_align: usize,
    pub(crate) form: Form,
    /// Windows tells a `float` from a struct of one.
    pub(super) is_number: bool,
}

impl Footprint {
    pub const fn new(
        size: usize,
        letters: &str,
        align: usize,
        member_align: usize,
        form: Form,
    ) -> Self {
        let mut bytes = [b'.'; LARGEST];
        bytes.split_at_mut(letters.len()).0.copy_from_slice(letters.as_bytes());
        Self { size, bytes, align, member_align, form, is_number: false }
    }

    /// Of a Rust type, or of a C++ number, enum or pointer, which is aligned to its size.
    pub(crate) const fn of(ty: &Type, given: &[Given]) -> Self {
        let align = if ty.align == 0 { ty.size } else { ty.align };
        let mut footprint = Self::new(ty.size, "", align, align, extension(ty));
        match ty.shape {
            Shape::Bool | Shape::Int(_) | Shape::Float => footprint.is_number = true,
            Shape::Struct(mut fields) | Shape::Union(mut fields) => {
                let mut widest = 1;
                while let [field, rest @ ..] = fields {
                    let own = field.ty.get().align;
                    (widest, fields) = (if own > widest { own } else { widest }, rest);
                }
                footprint.member_align = if widest < align { widest } else { align };
            }
            _ => {}
        }
        if ty.size <= LARGEST && !footprint.add(ty, 0, given) {
            footprint.replace(b's', b'f');
            footprint.replace(b'd', b'f');
        }
        footprint
    }

    /// Whether `ty` has no padding at any depth.
    const fn add(&mut self, ty: &Type, offset: usize, given: &[Given]) -> bool {
        if ty.size == 0 {
            return true;
        }
        if ty.align > 0 && !offset.is_multiple_of(ty.align) {
            self.form = Form::Misaligned;
        }
        let letter = match ty.shape {
            Shape::Float if ty.size == 4 => b's',
            Shape::Float if ty.size == 8 => b'd',
            Shape::Opaque => TRUSTED,
            Shape::Foreign { is_integer: false } if Given::lists(given, ty, None) => TRUSTED,
            Shape::Foreign { is_integer: false } => UNDESCRIBED,
            Shape::Unaligned(inner) => return self.add(inner.get(), offset, given),
            Shape::Complex(of) | Shape::Array { of, .. } => {
                let (of, mut at, mut is_dense) = (of.get(), 0, true);
                while at < ty.size {
                    is_dense &= self.add(of, offset + at, given);
                    at += of.size;
                }
                return is_dense;
            }
            Shape::Struct(mut fields) | Shape::Union(mut fields) => {
                let (mut end, mut is_dense) = (0, true);
                while let [field, rest @ ..] = fields {
                    let inner = field.ty.get();
                    is_dense &=
                        self.add(inner, offset + field.offset, given) && field.offset <= end;
                    end = if field.offset + inner.size > end {
                        field.offset + inner.size
                    } else {
                        end
                    };
                    fields = rest;
                }
                return is_dense && end == ty.size;
            }
            // The smaller floats are structs of integers in both languages.
            _ => b'i',
        };
        let mut at = offset;
        while at < offset + ty.size {
            self.bytes[at] = match (self.bytes[at], letter) {
                (b'.', new) => new,
                (b'i', _) | (_, b'i') => b'i',
                (UNDESCRIBED, _) | (_, UNDESCRIBED) => UNDESCRIBED,
                (old, new) if old == new => old,
                (TRUSTED, _) | (_, TRUSTED) => TRUSTED,
                _ => b'f',
            };
            at += 1;
        }
        true
    }

    /// Takes the bytes that have no description to be like those of `cpp`, as the author vouches.
    pub(crate) const fn trusting(mut self, cpp: &Self) -> Self {
        if !self.has(0, LARGEST, b"t") {
            return self;
        }
        let mut at = 0;
        while at < LARGEST {
            self.bytes[at] = if self.bytes[at] == TRUSTED { cpp.bytes[at] } else { self.bytes[at] };
            at += 1;
        }
        if let Form::Misaligned | Form::SignExtended | Form::ZeroExtended = cpp.form {
            self.form = cpp.form;
        }
        Self { member_align: cpp.member_align, is_number: cpp.is_number, ..self }
    }

    /// The first byte that is padding here and data in `other`.
    pub(crate) const fn gap_over(&self, other: &Self) -> Option<usize> {
        let mut at = 0;
        while at < LARGEST && (self.bytes[at] != b'.' || matches!(other.bytes[at], b'.' | b'?')) {
            at += 1;
        }
        if at < LARGEST { Some(at) } else { None }
    }

    /// Whether a byte from `start` to `end` has one of `letters`.
    pub(super) const fn has(&self, mut start: usize, end: usize, letters: &[u8]) -> bool {
        while start < end && start < self.size && start < LARGEST {
            let mut rest = letters;
            while let [letter, others @ ..] = rest {
                if *letter == self.bytes[start] {
                    return true;
                }
                rest = others;
            }
            start += 1;
        }
        false
    }

    const fn replace(&mut self, old: u8, new: u8) {
        let mut at = 0;
        while at < self.size && at < LARGEST {
            self.bytes[at] = if self.bytes[at] == old { new } else { self.bytes[at] };
            at += 1;
        }
    }
}

/// How rustc fills the rest of the register that holds a narrow parameter.
const fn extension(ty: &Type) -> Form {
    match ty.shape {
        _ if ty.size > 2 => Form::Plain,
        Shape::Enum(sign, mut variants) => {
            while let [variant, rest @ ..] = variants
                && 0 <= variant.value
                && variant.value < 1 << (8 * ty.size - 1)
            {
                variants = rest;
            }
            match (variants, sign) {
                ([], _) => Form::EitherExtended,
                (_, Sign::Signed) => Form::SignExtended,
                _ => Form::ZeroExtended,
            }
        }
        Shape::Bool | Shape::Foreign { is_integer: true } => Form::EitherExtended,
        Shape::Int(Sign::Signed) => Form::SignExtended,
        Shape::Int(_) | Shape::Float => Form::ZeroExtended,
        _ => Form::Plain,
    }
}
