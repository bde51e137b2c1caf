//! Prebuilt folders: modules and libraries that a package ships compiled.
//!
//! Each product has a [`Record`], which names its [`Pack`]s by their hashes. `packing` makes both
//! from a compiled product, and `folder` stores them. In a user's build, `inputs`, `coverage` and
//! `system` say whether the record fits, `supply` gets the packs, and `unpacking` restores the product.

pub(crate) mod coverage;
#[cfg(feature = "download")]
mod download;
mod folder;
mod format_1;
mod format_2;
mod inputs;
mod pack;
pub(crate) mod packing;
mod sections;
pub(crate) mod supply;
pub(crate) mod system;
pub(crate) mod unpacking;
pub(crate) mod verification;

pub(crate) use self::folder::{Folder, Found, replace_file, take_turn};
pub(crate) use self::format_2::Record;
pub(crate) use self::pack::{Pack, Packs};
