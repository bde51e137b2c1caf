//! Expands the macros of the build script's questions, as they are at the end of a source.

use std::fs;
use std::sync::Arc;

use super::unit::depends_on_layout;
use super::{Preprocessed, Preprocessor};
use crate::base::error::Cannot;
use crate::base::package::slashed;
use crate::base::text::{has_word, is_in_word};
use crate::cxx::literals::with_escaped_bytes;
use crate::cxx::markers::LineMap;
use crate::exec::{Blob, Cancel, Failure, STEP_DIR, Workspace};

/// Stands before each question, so that they can be found in the preprocessor's output.
const SEPARATOR: &str = "__cuda_embed_question";

/// The words of an expression that need no declaration.
const KEYWORDS: &str = "alignof and auto bitand bitor bool char char16_t char32_t compl const \
    constexpr decltype double else enum false float for if int long noexcept not not_eq nullptr or \
    return short signed sizeof static_cast struct template true typename unsigned while xor";

#[derive(Clone)]
pub(crate) struct Expansion {
    /// The source's text. `None` if no question needs it, as with `#define TILE 16`.
    pub text: Option<Blob>,
    /// Empty if `text` has true line numbers.
    pub lines: Arc<LineMap>,
    pub weight: u64,
    /// In order. `None` is a question with a name that is nowhere in the source.
    pub questions: Vec<Option<String>>,
}

impl Preprocessor {
    pub fn expand(
        &self,
        label: &str,
        questions: &[String],
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Preprocessed<Expansion>, Failure> {
        let dir = workspace.scratch.new_dir()?;
        let file = dir.join("questions.cu");
        let lines = String::from_iter(questions.iter().map(|cpp| format!("{SEPARATOR} {cpp}\n")));
        fs::write(&file, lines).cannot("write", &file)?;
        let include = if self.host.is_msvc { "-FI" } else { "-include" };
        let args = [include.to_owned(), slashed(&self.package.locate(label)), slashed(&file)];
        let mut done = self.run(self.command_with(args), workspace, cancel)?;
        workspace.scratch.remove(&dir);
        done.dependencies.own.retain(|label| !label.contains(STEP_DIR));
        // The compile of the source itself gives the same warnings.
        done.log.clear();

        let (raw, compact) = &done.result;
        let keeps_lines = depends_on_layout(&compact.own_text);
        let text = if keeps_lines { &self.with_shown_names(raw) } else { &compact.text };
        let text = with_escaped_bytes(text);
        let mut pieces = text.split(SEPARATOR);
        let source = pieces.next().unwrap_or_default();
        let mut needs_source = false;
        let questions = Vec::from_iter(pieces.map(|piece| {
            // A line marker surrounds what a system header's macro expands to.
            let lines = piece.lines().filter(|line| !line.starts_with('#'));
            let cpp = Vec::from_iter(lines.map(str::trim)).join(" ");
            let is_declared = |name: &&str| name.starts_with("__") || has_word(source, name);
            let names = names_in(&cpp);
            names.iter().all(is_declared).then(|| {
                needs_source |= !names.is_empty() || cpp.contains(['"', '\'']);
                cpp.clone()
            })
        }));
        let text = needs_source.then(|| workspace.scratch.store(source.as_bytes())).transpose()?;
        let weight = if needs_source { compact.own_text.len() as u64 } else { 0 };
        let lines = std::mem::take(&mut done.result.1.lines);
        let lines = Arc::new(if keeps_lines { LineMap::default() } else { lines });
        Ok(done.with(Expansion { text, lines, weight, questions }))
    }
}

/// The identifiers before the first string or character.
fn names_in(cpp: &str) -> Vec<&str> {
    let code = match cpp.split_once(['"', '\'']) {
        // The last word is the literal's prefix.
        Some((before, _)) => before.trim_end_matches(is_in_word),
        None => cpp,
    };
    // A number may have a point before its suffix, as in `1.f`.
    let words = code.split(|c| !is_in_word(c) && c != '.');
    let words = words.filter(|word| !word.trim_start_matches('.').starts_with(char::is_numeric));
    let names = words.flat_map(|word| word.split('.'));
    names.filter(|name| !name.is_empty() && !has_word(KEYWORDS, name)).collect()
}
