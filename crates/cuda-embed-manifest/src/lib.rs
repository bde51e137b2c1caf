//! What `cuda-build` tells the macros. An internal part of cuda-embed: depend on `cuda-build` and
//! `cuda-embed-runtime` instead.

mod interface;
pub mod json;
mod last_build;
mod library;
mod marks;
mod packed;
mod passing;
pub mod simulation;
mod stored;
mod types;

pub use interface::*;
pub use last_build::*;
pub use library::*;
pub use marks::*;
pub use packed::{PACKED_FILE, SharedParams};
pub use passing::{Convention, Footprint, Form};
pub use types::*;

/// The format's version. Prebuilt folders hold manifests, so every later release must read this one.
///
/// Readers ignore fields that they do not know, so a field with a default can be added without a new
/// version. Anything else needs one, a new kind of [`Type`] included.
pub const VERSION: u32 = 1;

/// The variable, set for rustc by the build script, that holds the manifest's path.
pub const PATH_VARIABLE: &str = "CUDA_EMBED_MANIFEST";

/// The variable, set beside [`PATH_VARIABLE`], that holds 16 hex digits of a hash of the manifest
/// and its fatbins.
pub const ID_VARIABLE: &str = "CUDA_EMBED_MANIFEST_ID";

/// Every module and library of one package. Stored as JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// [`VERSION`] of the writer.
    pub version: u32,
    /// In the order of the build script.
    pub modules: Vec<Module>,
    /// In the order of the build script.
    pub libraries: Vec<Library>,
}

impl Manifest {
    /// Reads a manifest of this version or an older one. The error is ready to print.
    pub fn from_json(json: &str) -> Result<Self, String> {
        let damaged = |error: json::JsonParseError| format!("the manifest is damaged: {error}");
        let json = json::RawJson::parse(json).map_err(damaged)?;
        let version: u32 = json::member(json.value(), "version").map_err(damaged)?;
        if version > VERSION {
            return Err(format!(
                "the manifest has format {version}, from a newer cuda-build, and this release reads \
                 up to {VERSION}: run `cargo update cuda-embed-runtime`"
            ));
        }
        json.value().try_into().map_err(damaged)
    }
}

/// One fatbin and what it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// As the build script gave it.
    pub name: String,
    /// Where the device code is.
    pub code: Code,
    /// `None` if nothing of it was compiled or prebuilt, so that nothing can be compared.
    pub interface: Option<Interface>,
}

/// A module's device code.
#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    /// A fatbin, which has no entries if the chosen targets left the module none.
    Fatbin {
        /// The file's name in the manifest's folder.
        file: String,
        /// Its length in bytes.
        len: u64,
    },
    /// An incremental or partial build. The names stay the same from edit to edit, so that the
    /// macros write the same Rust. Prebuilt folders never hold this.
    Shards {
        /// The file, in the manifest's folder, of one or more fatbins that lie end to end.
        file: String,
        /// The file that has a little-endian `u32` for each kernel and then each variable of the
        /// interface: the offset of its fatbin, or `u32::MAX` if it was left out.
        places: String,
    },
    /// The module has no code in this build.
    Absent {
        /// A clause that says why.
        cause: String,
        /// Whether the build was asked to compile nothing. If not, the module was left out.
        is_check_only: bool,
    },
}

/// The name of a module's `static` in `cuda_modules`: `flash-attn` gives `FLASH_ATTN`.
pub fn static_name(module: &str) -> String {
    let upper = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    let name: String = module.chars().map(upper).collect();
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}
