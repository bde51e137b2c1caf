//! The warnings of one `compile` call, which are printed together when it succeeds.

use std::collections::HashSet;
use std::sync::Mutex;

use super::env::lock;
use super::text::without_credentials;

static PENDING: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn warn(message: impl Into<String>) {
    lock(&PENDING).push(without_credentials(&message.into()));
}

/// The warnings since the last call.
pub(crate) fn take() -> Vec<String> {
    without_repeats(std::mem::take(&mut *lock(&PENDING)))
}

/// The messages in order, each once.
pub(crate) fn without_repeats(messages: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    messages.into_iter().filter(|message| seen.insert(message.clone())).collect()
}
