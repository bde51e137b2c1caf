//! Splits cicc's PTX into its top-level statements. It goes by cicc's layout, and not by PTX's grammar.

use std::io::BufRead;

use super::Kind;

const HEADER_END: &str = ".address_size 64";
const SPACES: [&str; 3] = [".global", ".const", ".shared"];

pub(super) struct Statement<'a> {
    pub kind: Kind,
    /// A file's name is its number.
    pub name: &'a str,
    pub text: &'a str,
}

/// Splits off one line, with its end. `std` searches bytes quickly even in an unoptimised build.
pub(super) fn next_line<'a>(rest: &mut &'a str) -> &'a str {
    let line;
    (line, *rest) = rest.split_at(rest.as_bytes().skip_until(b'\n').unwrap_or(rest.len()));
    line
}

/// The header and the definitions, or the line that has an unknown shape. Without `has_lines`,
/// all from the first file or section on is left unread.
pub(super) fn split(ptx: &str, has_lines: bool) -> Result<(&str, Vec<Statement<'_>>), &str> {
    let mut rest = ptx;
    while !next_line(&mut rest).starts_with(HEADER_END) {
        if rest.is_empty() {
            return Err("a header without `.address_size`");
        }
    }
    let (header, mut statements) = (&ptx[..ptx.len() - rest.len()], Vec::new());
    while !rest.is_empty() {
        let start = rest;
        let line = next_line(&mut rest).trim();
        let mut words = line.split_whitespace().take_while(|word| *word != "=");
        let has = |directives: &[&str]| words.clone().any(|word| directives.contains(&word));
        let (kind, name) = match words.clone().next() {
            None | Some("{" | "}") => continue,
            Some(first) if first.starts_with("//") => continue,
            Some(".file" | ".section") if !has_lines => break,
            Some(".section") if line.ends_with(".debug_str") => continue,
            Some(".file") => (Kind::File, words.nth(1).ok_or(line)?),
            Some(label) if label.starts_with("$L__info_string") => {
                while rest.starts_with(".b8") {
                    next_line(&mut rest);
                }
                (Kind::InlinedName, label.trim_end_matches(':'))
            }
            _ if has(&[".func", ".entry"]) => {
                rest = start;
                let name =
                    line.trim_end_matches(['(', ')']).rsplit([' ', '\t']).next().ok_or(line)?;
                match skip_function(&mut rest).ok_or(line)? {
                    true if has(&[".entry"]) => (Kind::Kernel, name),
                    true => (Kind::Function, name),
                    false if has(&[".extern"]) => (Kind::Extern, name),
                    false => continue,
                }
            }
            _ if has(&SPACES) && line.ends_with(';') => (Kind::Variable, variable_name(line)),
            _ => return Err(line),
        };
        statements.push(Statement { kind, name, text: &start[..start.len() - rest.len()] });
    }
    Ok((header, statements))
}

fn variable_name(declaration: &str) -> &str {
    let words = declaration.split_whitespace().take_while(|word| *word != "=");
    words.last().and_then(|word| word.split(['[', ';']).next()).unwrap_or_default()
}

/// Skips a function or a prototype, and says whether it has a body.
fn skip_function(rest: &mut &str) -> Option<bool> {
    while !rest.is_empty() {
        match next_line(rest).trim_end() {
            "{" => return skip_body(rest).then_some(true),
            line if line.ends_with(';') && !line.starts_with(".pragma") => return Some(false),
            _ => {}
        }
    }
    None
}

/// A body ends with a brace in the first column, outside of inline assembly.
fn skip_body(rest: &mut &str) -> bool {
    let (text, mut at, mut is_in_assembly) = (rest.as_bytes(), 0, false);
    let len = text.len();
    while at < len {
        if text[at] == b'}' && !is_in_assembly {
            *rest = &rest[at..];
            next_line(rest);
            return true;
        }
        if text[at] == b'\t' && at + 1 < len && text[at + 1] == b'/' {
            is_in_assembly |= text[at..].starts_with(b"\t// begin inline asm");
            is_in_assembly &= !text[at..].starts_with(b"\t// end inline asm");
        }
        while at < len && text[at] != b'\n' {
            at += 1;
        }
        at += 1;
    }
    false
}
