//! Searches a source's text for what it could make the preprocessor look at.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use crate::base::env::lock;
use crate::exec::Files;

/// What makes the text depend on something that only the preprocessor can check.
const VOLATILE_WORDS: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "#embed"];

pub(super) const ARCH_LIST_MACRO: &str = "__CUDA_ARCH_LIST__";

/// The headers that a file names, whether or not the preprocessor got to those lines.
#[derive(Default, Debug)]
pub(crate) struct Mentions {
    pub quoted: BTreeSet<String>,
    pub angled: BTreeSet<String>,
    /// It has `#include MACRO`.
    pub computes_include: bool,
    pub reads_arch_list: bool,
    /// The words by which its text can change though no file does.
    pub volatile: Option<&'static str>,
}

impl Mentions {
    /// Products share most headers, so each content is searched once in a run.
    pub fn in_file(path: &Path, is_own: bool, files: &Files) -> Arc<Self> {
        type Known = HashMap<(Option<String>, bool), Arc<Mentions>>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let search = || {
            let bytes = fs::read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let mentions = Self::in_text(&text);
            let volatile = is_own.then(|| mentions.volatile.or(volatile_word(&text))).flatten();
            Arc::new(Self { volatile, ..mentions })
        };
        lock(&KNOWN).entry((files.hex(path), is_own)).or_insert_with(search).clone()
    }

    pub fn in_text(text: &str) -> Self {
        let mut mentions =
            Self { reads_arch_list: text.contains(ARCH_LIST_MACRO), ..Self::default() };
        // The second finds wrappers such as CCCL's `_CCCL_HAS_INCLUDE`.
        for (at, word) in text.match_indices("include").chain(text.match_indices("HAS_INCLUDE")) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let after = after.strip_prefix("_next").unwrap_or(after).trim_start();
            let operand = after.strip_prefix('(').unwrap_or(after).trim_start();
            let name = |open: char, close: char| {
                Some(operand.strip_prefix(open)?.lines().next()?.split_once(close)?.0.to_owned())
            };
            if let Some(name) = name('"', '"') {
                mentions.quoted.insert(name);
            } else if let Some(name) = name('<', '>') {
                mentions.angled.insert(name);
            } else if before.ends_with("__has_") && after.starts_with('(') {
                mentions.volatile = Some("__has_include of a macro");
            } else if before.trim_end().ends_with('#') {
                mentions.computes_include = true;
            }
        }
        mentions
    }
}

pub(super) fn volatile_word(text: &str) -> Option<&'static str> {
    VOLATILE_WORDS.into_iter().find(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_header_is_found() {
        let mentions = Mentions::in_text(
            "#include \"a.h\"\r\n# include_next <b/c.h>\n#if __has_include( <d> )\n\
             // we include nothing here\n#if _CCCL_HAS_INCLUDE(\"e.h\")",
        );
        assert_eq!(Vec::from_iter(&mentions.quoted), ["a.h", "e.h"]);
        assert_eq!(Vec::from_iter(&mentions.angled), ["b/c.h", "d"]);
        assert!(!mentions.computes_include && mentions.volatile.is_none());
        assert!(Mentions::in_text("#include CONFIG").computes_include);
        assert!(Mentions::in_text("#if __has_include(CONFIG)").volatile.is_some());
    }
}
