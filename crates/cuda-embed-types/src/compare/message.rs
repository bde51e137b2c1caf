//! Text that const evaluation can build, since it has no `format!`.

use std::fmt;

use crate::model::{Shape, Type, TypeRef};

/// Text of a fixed capacity. What does not fit is left out. The default is small because the
/// comparison also runs, recursively, on a program's stack.
#[derive(Clone, Copy)]
pub struct Message<const CAPACITY: usize = 320> {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl<const CAPACITY: usize> Message<CAPACITY> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self { bytes: [0; CAPACITY], len: 0 }
    }

    pub const fn text(mut self, text: &str) -> Self {
        self.push(text);
        self
    }

    pub(super) const fn len(&self) -> usize {
        self.len
    }

    pub(super) const fn push(&mut self, text: &str) {
        let room = CAPACITY - self.len;
        let mut len = if text.len() < room { text.len() } else { room };
        while !text.is_char_boundary(len) {
            len -= 1;
        }
        let free = self.bytes.split_at_mut(self.len).1;
        free.split_at_mut(len).0.copy_from_slice(text.as_bytes().split_at(len).0);
        self.len += len;
    }

    pub(super) const fn number(self, number: i128) -> Self {
        if number < 0 { self.text("-") } else { self }.digits(number.unsigned_abs())
    }

    pub(super) const fn count(self, count: usize) -> Self {
        self.digits(count as u128)
    }

    pub(super) const fn bytes(self, count: usize) -> Self {
        self.count(count).text(if count == 1 { " byte" } else { " bytes" })
    }

    const fn digits(self, number: u128) -> Self {
        let digit = "0123456789".split_at((number % 10) as usize).1.split_at(1).0;
        if number >= 10 { self.digits(number / 10) } else { self }.text(digit)
    }

    pub(super) const fn ty(self, ty: &Type) -> Self {
        match ty.shape {
            Shape::Pointer { to, .. } => self.text("a pointer to ").ty(to.get()),
            Shape::Array { of, len } => self.text("[").ty(of.get()).text("; ").count(len).text("]"),
            Shape::Unaligned(inner) => self.ty(inner.get()),
            _ => self.text(ty.name),
        }
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => "",
        }
    }
}

impl fmt::Debug for TypeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(<Message>::new().ty(self.get()).as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::Message;

    #[test]
    fn text_that_does_not_fit_is_cut_between_characters() {
        assert_eq!(Message::<6>::new().number(-12).text("\u{e9}\u{e9}").as_str(), "-12\u{e9}");
    }
}
