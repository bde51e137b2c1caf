//! A variable's row in its module's table.

use std::ffi::CStr;

/// What a module holds for each of its variables.
pub struct GlobalEntry {
    pub(crate) name: &'static str,
    pub(crate) symbol: &'static CStr,
    pub(crate) is_read_only: bool,
}

impl GlobalEntry {
    /// A variable that the build described.
    pub const fn new(name: &'static str, symbol: &'static CStr) -> Self {
        Self { name, symbol, is_read_only: false }
    }

    /// Marks a variable that is `const` in C++.
    pub const fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }
}
