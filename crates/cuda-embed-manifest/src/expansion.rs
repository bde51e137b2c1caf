//! What `bind!` leaves for `cargo cuda-embed expand`.

use crate::json_object;

/// The folder, beside the manifest, that has one JSON file for each [`Expansion`].
pub const EXPANSIONS_DIR: &str = "expansions";

/// The output of one call of `bind!`.
pub struct Expansion {
    /// The module or library.
    pub name: String,
    /// The file of the call, as rustc names it.
    pub file: String,
    /// The line of the call.
    pub line: u32,
    /// What the macro wrote.
    pub rust: String,
}

json_object!(Expansion: name, file, line, rust);
