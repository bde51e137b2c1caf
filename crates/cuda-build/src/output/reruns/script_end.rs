//! Finishes the watch list when the build script exits, since only then is it known what the script
//! wrote. Cargo runs a script for ever if it writes to a path that is watched.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::ask_to_watch;
use crate::base::env::lock;
use crate::base::package::Package;
use crate::base::warnings::warn;
use crate::base::watch::Watch;
use crate::output::print_warnings;

/// Cargo reads the date of every entry on every build, so a larger folder is not watched unasked.
const MAX_ENTRIES: usize = 10_000;
/// Cargo touches one of these, beside `OUT_DIR`, just before it starts the script.
const START_FILES: [&str; 2] = ["invoked.timestamp", "run/invoked.timestamp"];
/// The entries by which git's and Cargo's own folders are known. Those change all the time.
const BUSY_NAMES: [&str; 2] = [".git", "CACHEDIR.TAG"];

static PENDING: Mutex<Option<Pending>> = Mutex::new(None);

/// The watch lists of all this script's `compile` calls.
struct Pending {
    package: Package,
    watched: BTreeSet<PathBuf>,
    source_folders: BTreeSet<PathBuf>,
}

unsafe extern "C" {
    fn atexit(function: extern "C" fn()) -> c_int;
}

pub(super) fn schedule(watch: &Watch, package: &Package) {
    let mut pending = lock(&PENDING);
    let pending = pending.get_or_insert_with(|| {
        // SAFETY: this is C's `atexit`, and a build script's code stays loaded until it has exited.
        unsafe { atexit(finish) };
        let (watched, source_folders) = Default::default();
        Pending { package: package.clone(), watched, source_folders }
    });
    pending.watched.extend(watch.paths.iter().cloned());
    pending.source_folders.extend(watch.source_folders.iter().cloned());
}

extern "C" fn finish() {
    let Some(Pending { package, watched, source_folders }) = lock(&PENDING).take() else { return };
    let start_of = |name: &&str| modified(&package.out_dir.with_file_name(name));
    let start = START_FILES.iter().find_map(start_of);
    let is_written = |path: &&PathBuf| start.is_some() && modified(path) > start;
    // Without Cargo's date, only a folder with no Rust is safe, since scripts write bindings.
    let may_be_written = |path: &PathBuf| match start {
        Some(_) => is_written(&path),
        None => path.extension().is_some_and(|extension| extension == "rs"),
    };
    let is_busy = |path: &PathBuf| {
        BUSY_NAMES.iter().any(|name| path.ends_with(name)) || (path.is_symlink() && path.is_dir())
    };
    for folder in source_folders.difference(&watched) {
        let entries = entries_of(folder);
        if entries.len() <= MAX_ENTRIES
            && !entries.iter().any(|it| is_busy(it) || may_be_written(it))
        {
            ask_to_watch(folder);
        }
    }
    let entries = Vec::from_iter(watched.iter().flat_map(|path| entries_of(path)));
    if let Some(file) = entries.iter().filter(|path| path.is_file()).find(is_written) {
        warn(format!(
            "{} changed while the build script ran, and Cargo watches it or its folder for the \
             CUDA sources, so the script will run again. If the script writes that file, have it \
             write to OUT_DIR, or only when the contents change",
            package.label(file)
        ));
        print_warnings();
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// `top` and what is below it, up to just past the limit. No link below it is followed.
fn entries_of(top: &Path) -> Vec<PathBuf> {
    let (mut entries, mut folders) = (vec![top.to_owned()], vec![top.to_owned()]);
    while let Some(folder) = folders.pop().filter(|_| entries.len() <= MAX_ENTRIES) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            folders.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
            entries.push(entry.path());
        }
    }
    entries
}
