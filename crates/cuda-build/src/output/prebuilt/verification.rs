//! Compares a stored record with one that was just made from the sources.

use std::collections::BTreeMap;
use std::path::Path;

use super::format_2::{FORMAT, HostCode};
use super::{Packs, Record, pack};
use crate::base::error::list;
use crate::base::sorted::set_of;

fn differing_keys<'a, T: PartialEq>(
    a: &'a BTreeMap<String, T>,
    b: &'a BTreeMap<String, T>,
) -> Vec<&'a String> {
    set_of(a.keys().chain(b.keys())).into_iter().filter(|key| a.get(*key) != b.get(*key)).collect()
}

/// `packs` are those of `built`, and `dir` is the folder of `stored`. Without an address, it must
/// have every pack.
pub(crate) fn differences(
    stored: &Record,
    built: &Record,
    packs: &Packs,
    dir: &Path,
    has_address: bool,
) -> Vec<String> {
    let mut targets = differing_keys(&stored.packs, &built.packs);
    if stored.format < FORMAT {
        // Each target has a part of one file there.
        let part = |name: &String| {
            let fatbin = stored.packs.get(name)?.read_in(dir).ok()??;
            pack::entries_for(name.parse().ok()?, &fatbin).ok()
        };
        targets.retain(|name| {
            part(name).as_ref() != built.packs.get(*name).map(|it| &packs[&it.hash])
        });
    }
    let lists = [
        ("these settings differ", differing_keys(&stored.settings, &built.settings)),
        ("these files differ", differing_keys(&stored.files, &built.files)),
        ("the device code differs for", targets),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let mut differences =
        Vec::from_iter(lists.map(|(what, names)| format!("{what}: {}", list(names))));

    let cudart = |record: &Record| record.host.as_ref().and_then(|host| host.cudart.clone());
    let host = |record: &Record| {
        record.host.clone().map(|host| HostCode { compiler: String::new(), cudart: None, ..host })
    };
    // Later releases read more of the types than those that wrote format 1.
    let has_other_types =
        (&stored.interface, &stored.host_interface) != (&built.interface, &built.host_interface);
    let parts = [
        ("the host objects differ", host(stored) != host(built)),
        ("the CUDA runtime differs", cudart(stored) != cudart(built)),
        ("the types differ", has_other_types && stored.format == FORMAT),
    ];
    differences
        .extend(parts.into_iter().filter(|(_, differs)| *differs).map(|(what, _)| what.to_owned()));
    for pack in stored.all_packs() {
        let is_host = stored.host.as_ref().is_some_and(|host| host.pack == *pack);
        differences.extend(match pack.read_in(dir) {
            Ok(None) if is_host || !has_address => Some(format!("the folder lacks {}", pack.file)),
            read => read.err(),
        });
    }
    differences
}
