//! Every read of the environment, so that Cargo can be told of each one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::base::error::{Result, bail};

static READ: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Locks a mutex whose value stays valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A variable that must not rerun the script, such as those that Cargo sets.
pub(crate) fn unwatched(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
}

/// A setting, trimmed. Empty means unset.
pub(crate) fn text(name: &str) -> Option<String> {
    lock(&READ).insert(name.to_owned());
    unwatched(name).map(|value| value.trim().trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    text(name).map(|value| with_home(value.as_ref()))
}

/// No shell expands a `~` that is quoted, or in Cargo's `[env]` table.
fn with_home(path: &Path) -> PathBuf {
    let below_home =
        path.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    below_home.unwrap_or_else(|| path.to_owned())
}

/// The meaning of a word for on or off.
pub(crate) fn truth(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A variable that is on or off. Unset means off.
pub fn switch(name: &str) -> Result<bool> {
    let Some(value) = text(name) else { return Ok(false) };
    match truth(&value) {
        Some(on) => Ok(on),
        None => bail!("{name} is {value:?}; set it to 1 or 0"),
    }
}

pub(crate) fn names_read() -> Vec<String> {
    lock(&READ).iter().cloned().collect()
}

/// An executable given by its path from `base`, or by a name on `PATH`. Only a search of `PATH`
/// makes Cargo watch that variable, since it often differs between an editor and a terminal.
pub(crate) fn program(name: &Path, base: &Path) -> Option<PathBuf> {
    let is_bare_name = name.components().count() == 1;
    which::which_in(with_home(name), is_bare_name.then(|| text("PATH")).flatten(), base).ok()
}
