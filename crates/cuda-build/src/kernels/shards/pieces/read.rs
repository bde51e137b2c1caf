//! Turns statements into pieces: finds what each names, and takes out the numbers that count
//! through the file.
//!
//! Build scripts are not optimised and the text has megabytes, so this indexes bytes in plain loops.

use std::collections::HashMap;

use super::statements::{Statement, next_line, split};
use super::{Kind, Piece, Pieces};
use crate::cxx::kernel_bodies::{ID_COMMENT, LEFT_OUT_COMMENT};
use crate::kernels::ptx::without_step_dir;

/// Starts the name of a file, which stands for its number until pieces are joined.
pub(super) const FILE_PREFIX: &str = "$file$";
/// With a number after them, these name constants that have no name in the source.
const LITERALS: [&str; 4] = ["$str", "$str$", "__unnamed_", "__constant_"];
/// The number after these is that of the function, and the name counts only inside it.
const OF_THE_FUNCTION: [&str; 2] = ["$L__BB", "__local_depot"];
/// The number after these counts through the file, and the name may count in all of it.
const OF_THE_FILE: [&str; 5] =
    ["$L__tmp", "$L__func_begin", "$L__func_end", "$L_brx_", "prototype_"];

/// What becomes of the PTX's line information.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lines {
    Keep,
    Drop,
}

/// The new name of everything at the top level, by its old one.
type Names<'a> = HashMap<&'a str, String>;

/// An error says what has an unknown shape.
pub(crate) fn read(ptx: &str, lines: Lines) -> Result<Pieces, String> {
    let (header, statements) = split(ptx, lines == Lines::Keep)
        .map_err(|line| format!("its PTX has something unknown: `{line:.80}`"))?;
    let mut pieces = Pieces { header: header.replace(", debug", ""), ..Pieces::default() };
    let mut names = Names::from_iter(statements.iter().map(|it| (it.name, it.name.to_owned())));
    let (functions, data): (Vec<_>, Vec<_>) =
        statements.iter().partition(|it| matches!(it.kind, Kind::Function | Kind::Kernel));
    for statement in data {
        let piece = read_data(statement, &names);
        names.insert(statement.name, piece.name.clone());
        pieces.add(piece);
    }
    for statement in functions {
        let mut reader = Reader::new(statement.kind, statement.name, &names);
        reader.read_function(statement.text, lines);
        pieces.add(reader.finish());
    }
    Ok(pieces)
}

fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

/// What has only a number is named after its contents.
fn read_data(&Statement { kind, name, text }: &Statement, names: &Names) -> Piece {
    match kind {
        Kind::File => {
            let line = without_step_dir(text);
            let path = line[line.find('"').unwrap_or(0)..].trim_end();
            Piece::new(kind, format!("{FILE_PREFIX}{}", short_hash(path)), path.to_owned())
        }
        Kind::InlinedName => {
            let bytes = &text[name.len()..];
            let name = format!("$L__info_string_{}", short_hash(bytes));
            Piece::new(kind, name.clone(), name + bytes)
        }
        Kind::Variable => {
            let mut reader = Reader::new(kind, name, names);
            reader.copy(text);
            let mut piece = reader.finish();
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            if LITERALS.contains(&stem) || (stem.starts_with("__const$") && stem.ends_with('$')) {
                piece.name = format!("$literal${}", short_hash(&piece.text.replacen(name, "", 1)));
                piece.text = piece.text.replacen(name, &piece.name, 1);
            }
            piece
        }
        _ => Piece::new(kind, name.to_owned(), text.to_owned()),
    }
}

struct Reader<'a> {
    names: &'a Names<'a>,
    piece: Piece,
    /// The labels of [`OF_THE_FILE`], numbered by their first use here.
    labels: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn new(kind: Kind, name: &str, names: &'a Names) -> Self {
        Self {
            names,
            piece: Piece::new(kind, name.to_owned(), String::new()),
            labels: HashMap::new(),
        }
    }

    fn finish(mut self) -> Piece {
        self.piece.uses.retain(|name| *name != self.piece.name);
        self.piece
    }

    fn read_function(&mut self, text: &'a str, lines: Lines) {
        let (bytes, len) = (text.as_bytes(), text.len());
        let (mut at, mut copied) = (0, 0);
        while at + 5 < len {
            let is_special = match bytes[at] {
                b'\t' => match bytes[at + 1] {
                    b'.' => bytes[at + 2] == b'l' && bytes[at + 4] == b'c' && bytes[at + 5] <= b' ',
                    b'/' => bytes[at + 4] == b'c',
                    b'{' | b'}' => bytes[at + 3] == b'/',
                    _ => false,
                },
                // A debug compile has a label for every change of line.
                b'$' => lines == Lines::Drop && bytes[at + 4] == b't',
                _ => false,
            };
            if is_special {
                self.copy(&text[copied..at]);
                let mut rest = &text[at..];
                self.read_special_line(&mut rest, lines);
                (at, copied) = (len - rest.len(), len - rest.len());
                continue;
            }
            while at < len && bytes[at] != b'\n' {
                at += 1;
            }
            at += 1;
        }
        self.copy(&text[copied..]);
    }

    fn read_special_line(&mut self, rest: &mut &'a str, lines: Lines) {
        let line = next_line(rest);
        match &line.as_bytes()[..2] {
            b"\t." if lines == Lines::Keep => self.copy_location(line),
            b"\t." => {}
            b"$L" if line.starts_with("$L__tmp") => {}
            _ if line[2..].starts_with(" // callseq") => self.piece.text.extend([&line[..2], "\n"]),
            _ if line[1..].starts_with(LEFT_OUT_COMMENT) => self.piece.is_left_out = true,
            _ if line[1..].starts_with(ID_COMMENT) => {
                let numbers = line[1 + ID_COMMENT.len()..].trim().split_once(' ');
                self.piece.id =
                    numbers.and_then(|(body, id)| body.parse().ok().zip(id.parse().ok()));
            }
            _ => self.copy(line),
        }
    }

    /// Copies a line such as `.loc 1 9 4, function_name $L__info_string0, inlined_at 2 12 30`.
    fn copy_location(&mut self, line: &str) {
        let mut is_name = false;
        for word in line.split_whitespace() {
            let bare = word.trim_end_matches(',');
            let name = if is_name { self.names.get(bare) } else { None };
            self.piece.text.push(if word == ".loc" { '\t' } else { ' ' });
            match name {
                Some(name) => self.push_name(name),
                None => self.piece.text += bare,
            }
            self.piece.text += &word[bare.len()..];
            is_name = matches!(word, ".loc" | "function_name" | "inlined_at");
        }
        self.piece.text.push('\n');
    }

    fn push_name(&mut self, name: &String) {
        self.piece.text += name;
        if !self.piece.uses.contains(name) {
            self.piece.uses.push(name.clone());
        }
    }

    /// Copies text, with its names changed.
    fn copy(&mut self, text: &'a str) {
        let (bytes, len, mut copied, mut at) = (text.as_bytes(), text.len(), 0, 0);
        while at < len {
            let (start, mut has_dot) = (at, false);
            // A register, a number and an instruction with its suffixes are each one word.
            while at < len {
                match bytes[at] {
                    b'a'..=b'z' | b'0'..=b'9' | b'%' | b'_' | b'$' | b'A'..=b'Z' => {}
                    b'.' => has_dot = true,
                    _ => break,
                }
                at += 1;
            }
            if at > start && !has_dot && !matches!(bytes[start], b'%' | b'0'..=b'9') {
                self.piece.text += &text[copied..start];
                self.push_word(&text[start..at]);
                copied = at;
            }
            at += 1;
        }
        self.piece.text += &text[copied..];
    }

    fn push_word(&mut self, word: &'a str) {
        let after = |start: &&'static str| {
            let rest =
                word.strip_prefix(start).filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
            Some((*start, rest?.trim_start_matches(|c: char| c.is_ascii_digit())))
        };
        if let Some(name) = self.names.get(word) {
            self.push_name(name);
        } else if !matches!(word.as_bytes(), [b'$', ..] | [b'_', b'_', ..] | [b'p', b'r', ..]) {
            self.piece.text += word;
        } else if let Some((start, rest)) = OF_THE_FUNCTION.iter().find_map(after) {
            self.piece.text.extend([start, "0", rest]);
        } else if let Some((start, "")) = OF_THE_FILE.iter().find_map(after) {
            let next = self.labels.len();
            let number = self.labels.entry(word).or_insert(next);
            self.piece.text += &format!("{start}{number}_{}", short_hash(&self.piece.name));
        } else {
            self.piece.text += word;
        }
    }
}
