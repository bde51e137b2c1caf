//! Restores the user's files, lines and names in a tool's messages.

use crate::base::text::replace_numbers;
use crate::cxx::markers::LineMap;
use crate::exec::Purpose as _;
use crate::product::steps::part_name;
use crate::product::{Purpose, Stage};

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
        cuda_fatbin::cpp_signature(word).unwrap_or(word.to_owned()) + end
    };
    text.split_inclusive(|c| !is_in_symbol(c)).map(demangle).collect()
}

/// A step's messages, one diagnostic each.
pub(crate) fn readable(log: &str, purpose: &Purpose) -> Vec<String> {
    if log.trim().is_empty() {
        return Vec::new();
    }
    let mut log = demangled(&log.replace("\r\n", "\n"));
    match purpose.stage {
        Stage::Preprocess => {}
        Stage::FrontEnd | Stage::Types | Stage::Host => {
            log = with_source_lines(&log, purpose.lines.as_deref())
        }
        _ => {
            // Lines of PTX mean nothing to the user, and differ between targets.
            log = replace_numbers(&log, " unit.ptx, line ", |_, tail| {
                tail.starts_with(';').then(|| (format!(" ({})", purpose.subject()), 1))
            });
            for (index, source) in purpose.spec.sources.iter().enumerate() {
                for extension in ["cubin", "fatbin", "obj", "o"] {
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
    // cl.exe prints the name of each file that it is given.
    let is_from_cl = cfg!(windows) && matches!(purpose.stage, Stage::Preprocess | Stage::Host);
    let is_noise = |line: &str| {
        line.trim().is_empty()
            || (is_from_cl && !line.starts_with(' ') && !line.contains(':'))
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
