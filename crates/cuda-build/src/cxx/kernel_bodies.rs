//! Finds the bodies of kernels in preprocessed C++, and rewrites them so that cicc compiles only some.
//!
//! No instance of a template is ever named. Each tells itself apart by a hash of its own
//! `__PRETTY_FUNCTION__`. Every line and column of the text stays where it was.

use std::collections::BTreeSet;
use std::io::Write;

use super::markers::marker;
use super::tokens::{Token, Tokens};

/// Starts the comment that gives a kernel's body and id, in the PTX of a planning pass.
pub(crate) const ID_COMMENT: &str = "// cuda-embed kernel ";
/// The comment in the PTX of a kernel that a guard left out.
pub(crate) const LEFT_OUT_COMMENT: &str = "// cuda-embed left out";

/// FNV-1a, halved so that PTX prints it without a sign.
const HASH: &str = "constexpr unsigned long long __cuda_embed_hash(const char* s) { \
    unsigned long long h = 14695981039346656037ull; \
    while (*s) h = (h ^ (unsigned char)*s++) * 1099511628211ull; return h >> 1; }";
const OWN_ID: &str = "__cuda_embed_hash(__PRETTY_FUNCTION__)";

/// The body of one `__global__` definition. A template's serves all its instances.
#[derive(Clone)]
pub(crate) struct Body {
    /// Just after its opening brace.
    start: Place,
    /// At its closing brace.
    end: Place,
    /// The parser must read it in every shard, since it may act on the text after it. A directive
    /// such as `#pragma pack` does, and so does any body if the source [`prints_types`].
    pub must_be_read: bool,
    /// It is in a header of the toolkit or the system.
    pub is_foreign: bool,
}

#[derive(Clone)]
struct Place {
    offset: usize,
    /// A line marker and spaces, after which the text goes on at its own line and column.
    resume: Vec<u8>,
}

/// What a shard takes of one body.
#[derive(Clone, PartialEq)]
pub(crate) enum Keep {
    All,
    /// The instances with these ids. The others still instantiate what they use.
    Instances(BTreeSet<u64>),
    /// The instances with these ids. The body goes into a block that the others discard, which is
    /// quicker. But `__restrict__` counts only in the outermost block, so it must have none.
    InstancesAlone(BTreeSet<u64>),
    /// The parser need not even read it.
    Nothing,
}

/// A position in the text, with what the line markers say of it.
#[derive(Default)]
struct Cursor<'a> {
    offset: usize,
    line_start: usize,
    line: u32,
    file: &'a [u8],
    is_system: bool,
}

impl<'a> Cursor<'a> {
    /// Moves to `end`, or with `to_keyword` to the first `global` before it.
    fn advance(&mut self, text: &'a [u8], end: usize, to_keyword: bool) {
        let mut at = self.offset;
        while at < end {
            match text[at] {
                b'\n' => {
                    let is_directive = text[self.line_start] == b'#';
                    let found =
                        if is_directive { marker(&text[self.line_start..at]) } else { None };
                    (self.line, self.line_start) = (self.line.wrapping_add(1), at + 1);
                    if let Some(found) = found {
                        (self.line, self.is_system) = (found.line, found.is_system());
                        self.file = if found.name.is_empty() { self.file } else { found.name };
                    }
                }
                b'g' if to_keyword
                    && at + 6 < end
                    && text[at + 2] == b'o'
                    && &text[at..at + 6] == b"global" =>
                {
                    break;
                }
                _ => {}
            }
            at += 1;
        }
        self.offset = at;
    }

    fn place(&mut self, text: &'a [u8], offset: usize) -> Place {
        self.advance(text, offset, false);
        let mut resume = format!("\n# {} \"", self.line).into_bytes();
        resume.extend_from_slice(self.file);
        resume.extend_from_slice(if self.is_system { b"\" 3\n" } else { b"\"\n" });
        // cicc counts characters, and a byte that starts with these bits continues one.
        let column = text[self.line_start..offset].iter().filter(|it| **it >> 6 != 0b10).count();
        resume.resize(resume.len() + column, b' ');
        Place { offset, resume }
    }
}

/// A kernel that this misses has no id in the plan, and its source is then compiled whole.
pub(crate) fn bodies(text: &[u8], is_foreign: impl Fn(&[u8]) -> bool) -> Vec<Body> {
    let (mut bodies, mut cursor) = (Vec::new(), Cursor { line: 1, ..Cursor::default() });
    loop {
        cursor.advance(text, text.len(), true);
        let keyword = cursor.offset;
        if keyword >= text.len() {
            return bodies;
        }
        cursor.offset += 1;
        let found = after_attribute(text, keyword).and_then(|head| braces(text, head));
        if let Some((open, close, must_be_read)) = found {
            let (start, is_foreign) = (cursor.place(text, open + 1), is_foreign(cursor.file));
            bodies.push(Body { start, end: cursor.place(text, close), must_be_read, is_foreign });
        }
    }
}

/// Whether the code can see how a type is spelled, other than in the message of an `assert`. cicc
/// spells a template's arguments as their first use did, which may be in another kernel.
pub(crate) fn prints_types(own_text: &str) -> bool {
    const NAME: &str = "__PRETTY_FUNCTION__";
    let is_in_assert = |at: usize| own_text[..at].trim_end().ends_with("__extension__");
    ["__FUNCSIG__", "source_location"].iter().any(|word| own_text.contains(word))
        || (own_text.contains(NAME)
            && own_text.match_indices(NAME).any(|(at, _)| !is_in_assert(at)))
}

/// The end of the expansion of `__global__`, if the `global` at `keyword` is in one.
fn after_attribute(text: &[u8], keyword: usize) -> Option<usize> {
    let forms = [["__attribute__((", "global))"], ["__declspec(__", "global__)"]];
    let [_, rest] = forms.into_iter().find(|[start, rest]| {
        text[..keyword].ends_with(start.as_bytes()) && text[keyword..].starts_with(rest.as_bytes())
    })?;
    Some(keyword + rest.len())
}

/// The offsets of the braces of the definition that goes on at `head`, and whether a directive
/// between them could act outside. `None` for a declaration.
fn braces(text: &[u8], head: usize) -> Option<(usize, usize, bool)> {
    let offset = |token: Token| token.text.as_ptr().addr() - text.as_ptr().addr();
    let (mut depth, mut open, mut has_directive, mut ends_head) = (0, None, false, false);
    for token in Tokens::new(&text[head..]) {
        match token.text[0] {
            b'{' if depth == 0 && ends_head => (depth, open) = (1, Some(offset(token))),
            b'(' | b'[' | b'{' => depth += 1,
            b'}' if depth == 1 && open.is_some() => {
                return Some((open?, offset(token), has_directive));
            }
            b')' | b']' | b'}' => depth -= 1,
            b';' if depth <= 0 => return None,
            b'#' => has_directive |= !token.text.starts_with(b"#pragma unroll"),
            _ => has_directive |= token.text == b"__pragma",
        }
        // Any other brace in a head holds a template argument, as in `k<Shape{1, 2}>`.
        ends_head =
            open.is_none() && (token.is_any(&[")", "void", "noexcept"]) || token.text[0] == b'#');
    }
    None
}

/// The text for a planning pass, in whose PTX each kernel has an [`ID_COMMENT`].
/// `device` is the expansion of `__device__`.
pub(crate) fn with_ids(text: &[u8], bodies: &[Body], device: &str) -> Vec<u8> {
    rewritten(text, bodies, device, |number| {
        Edit::Insert(format!("asm volatile(\"{ID_COMMENT}{number} %0\" :: \"n\"({OWN_ID}));"))
    })
}

/// The text for a shard. `keep` has an entry for each body.
pub(crate) fn with_only(text: &[u8], bodies: &[Body], keep: &[Keep], device: &str) -> Vec<u8> {
    let leave_out = |ids: &BTreeSet<u64>| {
        let tests = String::from_iter(ids.iter().map(|id| format!(" && {OWN_ID} != {id}ull")));
        format!("if constexpr (true{tests}) {{ asm volatile(\"{LEFT_OUT_COMMENT}\"); return; }}")
    };
    let guard = |ids: &BTreeSet<u64>| Edit::Insert(leave_out(ids));
    rewritten(text, bodies, device, |number| match &keep[number] {
        Keep::All => Edit::Unchanged,
        Keep::Instances(ids) => guard(ids),
        Keep::InstancesAlone(ids) if bodies[number].must_be_read => guard(ids),
        Keep::InstancesAlone(ids) => Edit::Enclose(leave_out(ids) + " else {"),
        Keep::Nothing if bodies[number].must_be_read => guard(&BTreeSet::new()),
        Keep::Nothing => Edit::Empty,
    })
}

enum Edit {
    Unchanged,
    Insert(String),
    /// Inserts the start of a block, which ends with the body.
    Enclose(String),
    Empty,
}

fn rewritten(text: &[u8], bodies: &[Body], device: &str, edit: impl Fn(usize) -> Edit) -> Vec<u8> {
    let mut new = Vec::with_capacity(text.len());
    // The first marker names the source, so it stays first.
    new.extend_from_slice(text.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default());
    _ = writeln!(new, "{device} {HASH}");
    let mut copied = 0;
    for (number, Body { start, end, .. }) in bodies.iter().enumerate() {
        let edit = edit(number);
        let encloses = matches!(edit, Edit::Enclose(_));
        let (statement, next) = match edit {
            Edit::Unchanged => continue,
            Edit::Insert(statement) | Edit::Enclose(statement) => (statement, start),
            Edit::Empty => (format!("asm volatile(\"{LEFT_OUT_COMMENT}\");"), end),
        };
        new.extend_from_slice(&text[copied..start.offset]);
        // On a line of its own, the statement is quoted in no warning.
        new.push(b'\n');
        new.extend_from_slice(statement.as_bytes());
        new.extend_from_slice(&next.resume);
        copied = next.offset;
        if encloses {
            new.extend_from_slice(&text[copied..end.offset]);
            new.push(b'}');
            new.extend_from_slice(&end.resume);
            copied = end.offset;
        }
    }
    new.extend_from_slice(&text[copied..]);
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    const GLOBAL: &str = "__attribute__((global))";

    fn shard(source: &str, keep: &[Keep]) -> String {
        let text = format!("# 1 \"a.cu\"\n{}", source.replace("GLOBAL", GLOBAL));
        let bodies = bodies(text.as_bytes(), |_| false);
        assert_eq!(bodies.len(), keep.len(), "{source}");
        let shard = String::from_utf8(with_only(text.as_bytes(), &bodies, keep, "")).unwrap();
        shard.split_once("h >> 1; }\n").unwrap().1.replace(GLOBAL, "GLOBAL")
    }

    #[test]
    fn only_definitions_have_bodies() {
        for (source, count) in [
            ("GLOBAL void k(int); int global; void f() { g(global); }", 0),
            ("template GLOBAL void k<S{1}>(int*); struct S {};", 0),
            ("template <> GLOBAL void k<S{1}>(int* a = {}) { f(\"}\"); }", 1),
            ("GLOBAL void a() {} __declspec(__global__) auto b() -> void {}", 2),
        ] {
            shard(source, &vec![Keep::All; count]);
        }
    }

    #[test]
    fn an_emptied_body_moves_no_line_or_column() {
        let source = "GLOBAL void a() {\n# 9 \"b.h\" 3\nx;\n  } int y;\nGLOBAL void b() { z; }";
        assert_eq!(
            shard(source, &[Keep::Nothing, Keep::All]),
            "# 1 \"a.cu\"\nGLOBAL void a() {\nasm volatile(\"// cuda-embed left out\");\n\
             # 10 \"b.h\" 3\n  } int y;\nGLOBAL void b() { z; }"
        );
    }

    #[test]
    fn a_body_whose_directive_could_act_outside_it_is_still_read() {
        let shard = shard("GLOBAL void a() {\n#pragma pack(1)\n}", &[Keep::Nothing]);
        assert!(shard.contains("if constexpr (true)") && shard.contains("pack(1)"), "{shard}");
    }
}
