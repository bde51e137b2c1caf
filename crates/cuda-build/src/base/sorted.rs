//! Fills sorted sets and maps. Their own `from_iter` has rustc compile a whole sorting algorithm for
//! each caller, and every user's first build would wait for that.

use std::collections::{BTreeMap, BTreeSet};

pub(crate) fn set_of<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    let mut set = BTreeSet::new();
    for item in items {
        set.insert(item);
    }
    set
}

/// Of entries with one key, the last is kept.
pub(crate) fn map_of<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut map = BTreeMap::new();
    for (key, value) in entries {
        map.insert(key, value);
    }
    map
}
