//! Sorts, and fills sorted sets and maps. With std's own functions, rustc compiles a whole sorting
//! algorithm for each caller, and every user's first build would wait for that.

use std::cmp::Ordering;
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

/// A stable sort. All callers share one copy of the algorithm, which orders their indices.
pub(crate) fn sort_by<T>(items: &mut Vec<T>, compare: impl Fn(&T, &T) -> Ordering) {
    let order = order_of(items.len(), &|a, b| compare(&items[a], &items[b]));
    let mut unsorted = Vec::new();
    for item in std::mem::take(items) {
        unsorted.push(Some(item));
    }
    for at in order {
        if let Some(item) = unsorted[at].take() {
            items.push(item);
        }
    }
}

fn order_of(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|a, b| compare(*a, *b));
    order
}
