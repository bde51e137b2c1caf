//! Reads format 1, in which a module has one fatbin for all its targets.

use std::fs;
use std::path::Path;

use cuda_embed_manifest::json::{self, JsonParseError, RawJsonValue};

use super::{Pack, Record};
use crate::base::package::Package;
use crate::base::sorted::map_of;
use crate::module::targets_of;

/// The hash of the fatbin. The record's other members are those of format 2.
pub(super) fn fatbin_hash(record: RawJsonValue) -> Result<String, JsonParseError> {
    json::member(record, "fatbin")
}

/// Makes the fatbin at `path` the pack of each target that it holds.
pub(super) fn add_fatbin(
    record: &mut Record,
    path: &Path,
    hash: String,
    package: &Package,
) -> Result<(), String> {
    let label = package.label(path);
    let fatbin = fs::read(path).map_err(|error| format!("{label} cannot be read ({error})"))?;
    let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let pack = Pack { file, size: fatbin.len() as u64, hash };
    if !pack.matches(&fatbin) {
        return Err(format!("{label} is damaged, or is not the one that was prebuilt"));
    }
    record.packs = map_of(targets_of(&fatbin).iter().map(|it| (it.to_string(), pack.clone())));
    Ok(())
}
