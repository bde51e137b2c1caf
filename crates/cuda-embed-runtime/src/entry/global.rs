//! A variable's row in its module's table.

use std::ffi::CStr;

/// What a module holds for each of its variables.
pub struct GlobalEntry {
    pub(crate) name: &'static str,
    pub(crate) symbol: &'static CStr,
}

impl GlobalEntry {
    /// A variable that the build described.
    pub const fn new(name: &'static str, symbol: &'static CStr) -> Self {
        Self { name, symbol }
    }
}
