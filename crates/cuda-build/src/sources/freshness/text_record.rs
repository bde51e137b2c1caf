//! The record of one run of the preprocessor, in the cache.
//!
//! It serves when the product's own record does not: after a target was added, or another of a
//! module's sources was edited.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use cuda_embed_manifest::json;

use super::mentions;
use super::mentions::{ARCH_LIST_MACRO, Mentions};
use super::record::Record;
use crate::base::digest::{Digest, Key};
use crate::base::package::Package;
use crate::exec::{Command, Entry, Workspace};
use crate::product::{Dependencies, Summary};
use crate::toolkit::HostCompiler;

/// The place in the cache for what one command prints.
pub(crate) struct TextRecord<'a> {
    package: &'a Package,
    workspace: &'a Workspace,
    /// `None` if a flag makes the text depend on the time.
    key: Option<Digest>,
    /// The command's definition of `__CUDA_ARCH_LIST__`. It counts only if a file names that macro.
    arch_list: String,
    start: SystemTime,
}

impl<'a> TextRecord<'a> {
    /// `flag_files` are the files that the command takes more flags from.
    pub fn new(
        command: &Command,
        flag_files: &[PathBuf],
        host: &HostCompiler,
        package: &'a Package,
        workspace: &'a Workspace,
    ) -> Self {
        let definition = format!("-D{ARCH_LIST_MACRO}=");
        let (lists, mut flags): (Vec<_>, Vec<_>) =
            command.args.iter().cloned().partition(|arg| arg.starts_with(&definition));
        let contents = flag_files.iter().map(|path| fs::read(path).unwrap_or_default());
        flags.extend(contents.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        let (arch_list, mut key) = (lists.join(" "), Key::versioned("preprocessed text"));
        key.add_value(&(&package.dir, &host.identity, &command.env, &flags));
        key.add_value(&Vec::from_iter(flag_files.iter().map(|path| workspace.files.track(path))));
        if flags.iter().any(|flag| flag.contains(ARCH_LIST_MACRO)) {
            key.add(&arch_list);
        }
        let is_steady = flags.iter().all(|flag| mentions::volatile_word(flag).is_none());
        let key = is_steady.then(|| key.finish());
        Self { package, workspace, key, arch_list, start: SystemTime::now() }
    }

    /// The text and the preprocessor's messages, if all that they came from is unchanged.
    pub fn get(&self) -> Option<(Vec<u8>, String)> {
        let entry = self.workspace.store.get(&self.key?)?;
        let [(text, _), (log, _), (arch_list, _)] = entry.files.try_into().ok()?;
        let is_current = (arch_list.is_empty() || arch_list == self.arch_list.as_bytes())
            && json::parse::<Record>(&entry.note)
                .is_ok_and(|record| record.miss(self.package, &self.workspace.files).is_none());
        is_current.then_some((text, String::from_utf8(log).ok()?))
    }

    pub fn put(&self, text: &[u8], log: &str, dependencies: &Dependencies) {
        let (package, Workspace { store, files, .. }) = (self.package, self.workspace);
        let Some(key) = self.key.filter(|_| store.dir().is_some()) else { return };
        let summary =
            Summary { dependencies: dependencies.clone(), warnings: Vec::new(), usage: Vec::new() };
        let (record, can_be_kept) = Record::new(summary, package, files, self.start);
        let reads_arch_list = dependencies.files().any(|label| {
            let is_own = dependencies.own.contains(label);
            Mentions::in_file(&package.locate(label), is_own, files).reads_arch_list
        });
        let arch_list = if reads_arch_list { &self.arch_list } else { "" };
        if can_be_kept {
            let parts = vec![text.to_vec(), log.into(), arch_list.into()];
            store.put(&key, &Entry::new(json::compact(&record), parts));
        }
    }
}
