//! A variable's row in its module's table.

use std::ffi::CStr;

/// What a module holds for each of its variables.
pub struct GlobalEntry {
    pub(crate) name: &'static str,
    pub(crate) symbol: &'static CStr,
    pub(crate) is_read_only: bool,
    pub(crate) is_managed: bool,
}

impl GlobalEntry {
    /// A variable that the build described.
    pub const fn new(name: &'static str, symbol: &'static CStr) -> Self {
        Self { name, symbol, is_read_only: false, is_managed: false }
    }

    /// Marks a variable that is `const` in C++.
    pub const fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// Marks a variable that is `__managed__`.
    pub const fn managed(self) -> Self {
        Self { is_managed: true, ..self }
    }
}
