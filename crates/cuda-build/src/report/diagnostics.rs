//! Restores the user's files, lines and names in a tool's messages.

use crate::job::Job;
use crate::plan::{About, Stage, Units, part_name};
use crate::preprocess::LineMap;

/// Replaces each `prefix` that is followed by a number. `new` gets the number and the text after
/// it, and returns the replacement and how much of that text it replaces too.
pub(crate) fn replace_numbers(
    text: &str,
    prefix: &str,
    new: impl Fn(u32, &str) -> Option<(String, usize)>,
) -> String {
    let (mut replaced, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(prefix) {
        let tail: &str = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = after[..after.len() - tail.len()].parse().ok();
        replaced += before;
        match number.and_then(|number| new(number, tail)) {
            Some((text, skipped)) => (replaced, rest) = (replaced + &text, &tail[skipped..]),
            None => (replaced, rest) = (replaced + prefix, after),
        }
    }
    replaced + rest
}

/// Rewrites the front end's `a.cu(12): ` and `at line 12 of a.cu` as `a.cu:7`.
fn with_source_lines(log: &str, lines: Option<&LineMap>) -> String {
    let locate = |line: u32| lines?.locate(line);
    let log = replace_numbers(log, "(", |line, tail| {
        let line: u32 = locate(line).map_or(line, |at| at.line);
        tail.starts_with("): ").then(|| (format!(":{line}"), 1))
    });
    replace_numbers(&log, "at line ", |line, tail| {
        let at = locate(line)?;
        let named = format!(" of {}", at.file);
        Some((
            format!("at {}:{}", at.file, at.line),
            if tail.starts_with(&named) { named.len() } else { 0 },
        ))
    })
}

fn demangled(text: &str) -> String {
    let is_in_symbol = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let demangle = |piece: &str| {
        let (word, end) = piece.split_at(piece.find(|c| !is_in_symbol(c)).unwrap_or(piece.len()));
        let symbol = word.starts_with("_Z").then(|| cpp_demangle::Symbol::new(word).ok()).flatten();
        symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or(word.to_owned()) + end
    };
    text.split_inclusive(|c| !is_in_symbol(c)).map(demangle).collect()
}

/// A step's messages, one diagnostic each.
pub(crate) fn readable(log: &str, about: &About, job: &Job, units: &Units) -> Vec<String> {
    if log.trim().is_empty() {
        return Vec::new();
    }
    let unit = about.source.and_then(|source| units.get(&(source, about.archs[0])));
    let mut log: String = demangled(&log.replace("\r\n", "\n"));
    match (about.stage, unit) {
        (Stage::Preprocess, _) => {}
        (Stage::FrontEnd | Stage::Types, Some(unit)) => {
            let is_compact: bool = about.stage == Stage::Types || unit.exact.is_none();
            log = with_source_lines(&log, is_compact.then_some(&unit.lines));
        }
        _ => {
            // Lines of PTX mean nothing to the user, and differ between targets.
            let place =
                about.source.map_or(&job.spec.name, |source| &job.spec.sources[source].label);
            log = replace_numbers(&log, " unit.ptx, line ", |_, tail| {
                tail.starts_with(';').then(|| (format!(" ({place})"), 1))
            });
            for (index, source) in job.spec.sources.iter().enumerate() {
                for extension in ["cubin", "fatbin"] {
                    log = log.replace(&part_name(index, extension), &source.label);
                }
            }
        }
    }
    // The report of `-Xptxas -v` is one text, though its lines repeat.
    if log.contains("Compiling entry function") {
        return vec![log.trim_end().to_owned()];
    }
    let mut diagnostics: Vec<String> = Vec::new();
    let is_noise = |line: &str| {
        line.trim().is_empty()
            || line.starts_with("Remark: ")
            || line.contains("detected in the compilation of")
    };
    for line in log.lines().filter(|line| !is_noise(line)) {
        match diagnostics.last_mut().filter(|_| line.starts_with(' ')) {
            Some(open) => *open += &format!("\n{line}"),
            None => diagnostics.push(line.to_owned()),
        }
    }
    diagnostics
}

/// Messages in order, each once.
#[derive(Default)]
pub(crate) struct Warnings(pub Vec<String>);

impl Warnings {
    pub fn extend(&mut self, messages: impl IntoIterator<Item = String>) {
        for message in messages {
            if !self.0.contains(&message) {
                self.0.push(message);
            }
        }
    }
}
