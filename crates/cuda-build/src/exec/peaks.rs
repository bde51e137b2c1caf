//! Corrects the guess of a task's memory by the highest peaks that tasks like it have had.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Entry, Store};
use crate::base::digest::{Digest, Key};

/// The names under which a task's peak is remembered. They are the same in every build.
pub(crate) struct PeakNames {
    pub task: String,
    /// This is shared with the tasks that it resembles, which stand in until it has been measured.
    pub group: String,
}

pub(super) struct Peaks {
    key: Digest,
    bytes: BTreeMap<String, u64>,
    has_changed: bool,
}

impl Peaks {
    /// `owner` tells this package's tasks from those of others.
    pub fn load(store: &Store, owner: &str) -> Self {
        let key = Key::new("peaks of memory").add(owner).finish();
        let text = store.get(&key).map(|entry| entry.note).unwrap_or_default();
        let read = |line: &str| {
            let (bytes, name) = line.split_once(' ')?;
            Some((name.to_owned(), bytes.parse().ok()?))
        };
        Self { key, bytes: text.lines().filter_map(read).collect(), has_changed: false }
    }

    pub fn save(&mut self, store: &Store) {
        if std::mem::take(&mut self.has_changed) {
            let mut text = String::new();
            self.bytes.iter().for_each(|(name, bytes)| _ = writeln!(text, "{bytes} {name}"));
            store.put(&self.key, &Entry::new(text, Vec::new()));
        }
    }

    /// The peak and a quarter more. A low peak may be that of a draft, so half of `guess` remains.
    pub fn estimate(&self, names: &PeakNames, guess: u64) -> u64 {
        let with_margin = |name: &str| self.bytes.get(name).map(|it| it.saturating_add(it / 4));
        match with_margin(&names.task) {
            Some(own) => own.max(guess / 2),
            None => with_margin(&names.group).unwrap_or(0).max(guess),
        }
    }

    pub fn learn(&mut self, PeakNames { task, group }: PeakNames, bytes: u64) {
        for name in [task, group] {
            let known = self.bytes.entry(name).or_default();
            self.has_changed |= bytes > *known;
            *known = bytes.max(*known);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measured_peak_replaces_the_guess_however_large_and_outlasts_the_build() {
        let names = |task: &str| PeakNames { task: task.into(), group: "all".into() };
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path());
        let mut peaks = Peaks::load(&store, "package");
        for (task, peak) in [("a b.cu", 40 << 30), ("a b.cu", 8), ("small.cu", 600), ("tiny.cu", 1)]
        {
            peaks.learn(names(task), peak);
        }
        peaks.save(&store);

        let peaks = Peaks::load(&store, "package");
        let estimates = ["a b.cu", "small.cu", "tiny.cu", "new.cu"]
            .map(|task| peaks.estimate(&names(task), 1000));
        assert_eq!(estimates, [50 << 30, 750, 500, 50 << 30]);
        assert_eq!(Peaks::load(&store, "other").estimate(&names("a b.cu"), 1000), 1000);
    }
}
