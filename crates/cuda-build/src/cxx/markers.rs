//! Rewrites the line markers of preprocessed text.
//!
//! The compiler is given text that says nothing of where its lines came from, and we map its line
//! numbers back afterwards. A new comment then changes no step's input, and no cached result can
//! hold a stale line number.
//!
//! Build scripts are not optimised, so these loops leave the work to `std`'s byte search.

use std::collections::HashMap;
use std::io::BufRead;

use cuda_embed_manifest::Location;

use crate::base::text::unescape;

/// A file as a marker names it.
pub(crate) struct File {
    /// As the preprocessor spelled it.
    pub spelled: String,
    /// What the compiler and the user are told.
    pub shown: String,
    /// It is the toolkit's or the host compiler's.
    pub is_foreign: bool,
    /// An `#include` led to it, and not just a `#line`.
    pub was_entered: bool,
}

/// Leads from a line of the compact text to its source.
#[derive(Default)]
pub(crate) struct LineMap {
    files: Vec<String>,
    /// Where each run of consecutive lines starts: compact line, file, source line.
    runs: Vec<(u32, usize, u32)>,
}

impl LineMap {
    pub fn locate(&self, line: u32) -> Option<Location> {
        let run = self.runs.partition_point(|(start, ..)| *start <= line).checked_sub(1)?;
        let (start, file, first) = self.runs[run];
        Some(Location { file: self.files[file].clone(), line: first + (line - start) })
    }
}

pub(crate) struct Compact {
    /// No blank lines, and each line numbered by its place in this text.
    pub text: Vec<u8>,
    pub lines: LineMap,
    pub files: Vec<File>,
    /// The lines that came from files that are not foreign.
    pub own_text: String,
    /// The lines of the source itself, without those of its headers.
    pub source_text: String,
}

pub(super) struct Marker<'a> {
    pub line: u32,
    /// The text between the quotes, with its escapes. It is empty if the marker names no file.
    pub name: &'a [u8],
    flags: &'a [u8],
}

impl Marker<'_> {
    pub fn is_system(&self) -> bool {
        matches!(self.flags, [.., b'3'] | [.., b'3', b' ', b'4'])
    }
}

/// Reads GCC's `# 12 "a.h" 1 3`, MSVC's `#line 12 "a.h"` and cicc's `#line 12`.
pub(super) fn marker(line: &[u8]) -> Option<Marker<'_>> {
    let ([b'#', b' ', rest @ ..] | [b'#', b'l', b'i', b'n', b'e', b' ', rest @ ..]) = line else {
        return None;
    };
    let (mut number, mut open, mut close) = (0u32, 0, rest.len());
    while open < close && rest[open].is_ascii_digit() {
        number = number.checked_mul(10)?.checked_add((rest[open] - b'0') as u32)?;
        open += 1;
    }
    while close > open && rest[close - 1] != b'"' {
        close -= 1;
    }
    let name = match &rest[open..close] {
        _ if open == 0 => return None,
        [b' ', b'"', name @ .., b'"'] => name,
        [] if rest[open..].trim_ascii().is_empty() => &[],
        _ => return None,
    };
    Some(Marker { line: number, name, flags: rest[close..].trim_ascii_end() })
}

/// A file's name as a C string.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\""))
}

fn push_marker(text: &mut Vec<u8>, line: u32, quoted_name: &str, flags: &[u8]) {
    text.extend_from_slice(format!("# {line} {quoted_name}").as_bytes());
    text.extend_from_slice(flags);
    text.push(b'\n');
}

/// Splits off one line, with its end.
fn next_line<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let all: &[u8] = rest;
    &all[..rest.skip_until(b'\n').unwrap_or(all.len())]
}

/// `identify` gives a file's shown name and whether it is foreign.
pub(crate) fn compact(mut raw: &[u8], identify: impl Fn(&str) -> (String, bool)) -> Compact {
    let mut text: Vec<u8> = Vec::with_capacity(raw.len());
    let (mut own_text, mut source_text) = (Vec::new(), Vec::new());
    let (mut files, mut quoted_names): (Vec<File>, Vec<String>) = (Vec::new(), Vec::new());
    let mut indices: HashMap<&[u8], usize> = HashMap::new();
    let mut runs: Vec<(u32, usize, u32)> = Vec::new();
    let (mut name, mut file, mut is_system, mut is_own): (&[u8], _, _, _) =
        (b"\0", 0, false, false);
    let (mut written, mut source_line, mut in_run) = (0u32, 1u32, false);
    while !raw.is_empty() {
        let line: &[u8] = next_line(&mut raw);
        if let Some(marker) = marker(line) {
            let previous = (file, is_system);
            if marker.name != name && !(marker.name.is_empty() && written > 0) {
                name = marker.name;
                file = *indices.entry(name).or_insert_with(|| {
                    let spelled: String = unescape(name);
                    let (shown, is_foreign) = identify(&spelled);
                    quoted_names.push(quoted(&shown));
                    files.push(File { spelled, shown, is_foreign, was_entered: false });
                    files.len() - 1
                });
                is_own = !files[file].is_foreign;
            }
            is_system = marker.is_system();
            files[file].was_entered |= matches!(marker.flags, [b' ', b'1', ..]) || line[1] == b'l';
            // Other markers only skip blank lines.
            let nests = matches!(marker.flags, [b' ', b'1' | b'2', ..]);
            if nests || written == 0 || previous != (file, is_system) {
                written += 1;
                push_marker(&mut text, written + 1, &quoted_names[file], marker.flags);
            }
            (source_line, in_run) = (marker.line, false);
            continue;
        }
        if matches!(line, b"\n" | b"\r\n")
            || (line[0] <= b' ' && is_own && line.trim_ascii().is_empty())
        {
            in_run = false;
        } else {
            written += 1;
            if !in_run && !files.is_empty() {
                runs.push((written, file, source_line));
            }
            in_run = true;
            text.extend_from_slice(line);
            if is_own {
                own_text.extend_from_slice(line);
                // A `#line` directive gives part of the source another name.
                if file == 0 || !files[file].was_entered {
                    source_text.extend_from_slice(line);
                }
            }
        }
        source_line = source_line.saturating_add(1);
    }
    let lines = LineMap { files: files.iter().map(|file| file.shown.clone()).collect(), runs };
    let [own_text, source_text] =
        [own_text, source_text].map(|it| String::from_utf8_lossy(&it).into_owned());
    Compact { text, lines, files, own_text, source_text }
}

/// The text with its true line numbers, and other names for its files.
pub(crate) fn renamed(mut raw: &[u8], rename: impl Fn(&str) -> String) -> Vec<u8> {
    let mut text: Vec<u8> = Vec::with_capacity(raw.len());
    let mut names: HashMap<&[u8], Option<String>> = HashMap::new();
    while !raw.is_empty() {
        let line: &[u8] = next_line(&mut raw);
        let changed = |name: &[u8]| {
            let spelled: String = unescape(name);
            Some(rename(&spelled)).filter(|new| *new != spelled).map(|new| quoted(&new))
        };
        let new = marker(line).and_then(|marker| {
            let name = names.entry(marker.name).or_insert_with(|| changed(marker.name));
            Some((marker, name.as_ref()?))
        });
        match new {
            // cl.exe reads only its own kind of marker.
            Some((marker, name)) if line.starts_with(b"#line") => {
                text.extend_from_slice(format!("#line {} {name}\n", marker.line).as_bytes());
            }
            Some((marker, name)) => push_marker(&mut text, marker.line, name, marker.flags),
            None => text.extend_from_slice(line),
        }
    }
    text
}

/// How glibc's `assert` names its place, since 2.37. No option of the preprocessor reaches it.
pub(crate) const ASSERT_PLACE: &str = "__builtin_FILE (), __builtin_LINE ()";

/// The text with the file of each `assert` spelled out, where `rename` has a name for it.
pub(crate) fn with_assert_files(
    mut raw: &[u8],
    rename: impl Fn(&str) -> Option<String>,
) -> Vec<u8> {
    let mut text = Vec::with_capacity(raw.len());
    let mut names = HashMap::new();
    let mut place = None;
    while !raw.is_empty() {
        let line = next_line(&mut raw);
        if let Some(Marker { name, .. }) = marker(line) {
            let spell =
                || Some(format!("{}, __builtin_LINE ()", quoted(&rename(&unescape(name))?)));
            place = names.entry(name).or_insert_with(spell).clone();
        }
        match place.as_ref().and_then(|place| Some((place, str::from_utf8(line).ok()?))) {
            Some((place, line)) => text.extend(line.replace(ASSERT_PLACE, place).into_bytes()),
            None => text.extend_from_slice(line),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compacted(raw: &str) -> Compact {
        compact(raw.as_bytes(), |name| (name.replace("/pkg/", ""), name.starts_with("/usr")))
    }

    #[test]
    fn moved_lines_give_the_same_text_and_their_new_places() {
        let head = "# 1 \"/pkg/a.cu\"\n# 1 \"/usr/x.h\" 1 3\nint x;\n";
        let before = compacted(&format!("{head}# 2 \"/pkg/a.cu\" 2\nint a;\nint b;\n"));
        let after = compacted(&format!(
            "{head}# 5 \"/pkg/a.cu\" 2\n \nint a;\n# 40 \"/pkg/a.cu\"\nint b;\n"
        ));
        assert_eq!(before.text, after.text);
        assert_eq!(after.own_text, "int a;\nint b;\n");
        let text = String::from_utf8(after.text).unwrap();
        assert_eq!(
            text,
            "# 2 \"a.cu\"\n# 3 \"/usr/x.h\" 1 3\nint x;\n# 5 \"a.cu\" 2\nint a;\nint b;\n"
        );
        let place =
            |lines: &LineMap, line| lines.locate(line).map(|at| (at.file, at.line)).unwrap();
        assert_eq!(place(&before.lines, 6), ("a.cu".into(), 3));
        assert_eq!(place(&after.lines, 5), ("a.cu".into(), 6));
        assert_eq!(place(&after.lines, 6), ("a.cu".into(), 40));
        assert_eq!(place(&after.lines, 3), ("/usr/x.h".into(), 1));
    }

    #[test]
    fn escaped_names_and_msvc_markers_are_read() {
        let text =
            compacted("#line 7 \"C:\\\\a \\\"b\\\"\\303\\251.h\"\r\nint a;\r\n#pragma once\r\n");
        assert_eq!(text.files[0].spelled, "C:\\a \"b\"é.h");
        assert!(text.files[0].was_entered);
        assert_eq!(text.lines.locate(3).unwrap().line, 8);
    }
}
