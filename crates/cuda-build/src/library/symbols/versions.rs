//! `Library::versioned`: puts the package's name and version after the names that other code calls.

use std::collections::{HashMap, HashSet};

use cuda_embed_manifest::versioned_symbol;

use super::definitions::is_standard;
use super::{Isolated, coff, elf, unknown_format};
use crate::base::error::Result;
use crate::base::package::Package;
use crate::spec::Spec;

/// Objects of other archives call these in a device link's object.
const DEVICE_LINK_PREFIXES: [&str; 3] = ["__cuda", "__fatbin", "__nv"];

/// What follows each symbol. It is empty unless the library is versioned.
pub(crate) fn suffix(spec: &Spec, package: &Package) -> String {
    let is_versioned = spec.library.as_ref().is_some_and(|library| library.versioned);
    let spell = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let suffix = format!("__{}_v{}", spell(&package.name), spell(&package.version));
    if is_versioned { suffix } else { String::new() }
}

/// The new name of each of the library's exports. Its claims get theirs at once.
/// What the whole program shares with the C++ runtime keeps its name.
pub(crate) fn new_names(
    library: &mut Isolated,
    suffix: &str,
    links_archives: bool,
) -> HashMap<String, String> {
    let is_runtimes = |name: &&String| {
        is_standard(name) || ["_ZT", "__", "?"].iter().any(|it| name.starts_with(it))
    };
    let replaceable = HashSet::<&String>::from_iter(library.replaceable.iter().filter(is_runtimes));
    let is_shared = |name: &String| {
        links_archives && DEVICE_LINK_PREFIXES.iter().any(|it| name.starts_with(it))
    };
    let own = library
        .exports
        .iter()
        .filter(|it| !suffix.is_empty() && !replaceable.contains(it) && !is_shared(it));
    let names = HashMap::from_iter(own.map(|name| (name.clone(), versioned_symbol(name, suffix))));
    for claim in &mut library.claims {
        claim.symbol = names.get(&claim.symbol).unwrap_or(&claim.symbol).clone();
    }
    names
}

/// Renames definitions and references alike, and leaves no alias.
pub(crate) fn rename<'a>(
    objects: &mut [Vec<u8>],
    new_name: impl Fn(&str) -> Option<&'a str>,
) -> Result<()> {
    for bytes in objects {
        let renamed = if bytes.starts_with(&object::elf::ELFMAG) {
            let rename = |old: &str| {
                Some(elf::Renaming { name: new_name(old)?, yields: false, has_alias: false })
            };
            elf::rename_symbols(bytes, rename, str::to_owned, None, None)
        } else {
            coff::rename_symbols(bytes, &new_name, None)
        };
        *bytes = renamed.ok_or_else(unknown_format)?;
    }
    Ok(())
}
