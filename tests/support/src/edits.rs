//! Random edits to CUDA sources, to compare warm builds with cold ones.
//!
//! They go by the look of a line, so they suit any source that starts its definitions in the first
//! column. An edit may not compile; the caller then takes it back.

use fastrand::Rng;

/// What an edit changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Kind {
    Body,
    Helper,
    Template,
    Macro,
    Table,
    Struct,
    Attribute,
    Restrict,
    Pragma,
    NewKernel,
    RemovedKernel,
    Integer,
    Float,
    Nan,
    Character,
    Text,
    Boolean,
}

use Kind::*;

/// Every kind.
pub const KINDS: [Kind; 17] = [
    Body,
    Helper,
    Template,
    Macro,
    Table,
    Struct,
    Attribute,
    Restrict,
    Pragma,
    NewKernel,
    RemovedKernel,
    Integer,
    Float,
    Nan,
    Character,
    Text,
    Boolean,
];

impl Kind {
    /// For a kind of literal, its type and some values that differ as little as they can.
    fn literals(self) -> Option<(&'static str, &'static [&'static str])> {
        Some(match self {
            Integer => (
                "long long",
                &["-1", "-1u", "0x7fffffffffffffff", "0x7ffffffffffffffe", "010", "10"],
            ),
            Float => {
                ("double", &["0.0", "-0.0", "0.1", "0.1f", "0.10000000000000002", "0x1p-1074"])
            }
            Nan => (
                "float",
                &[
                    "__builtin_nanf(\"1\")",
                    "-__builtin_nanf(\"1\")",
                    "__builtin_nanf(\"2\")",
                    "__builtin_huge_valf()",
                ],
            ),
            Character => ("int", &["'a'", "'\\377'", "u'\\377'", "'\\''", "'}'"]),
            Text => (
                "const void*",
                &["\"a\"", "\"a\\0b\"", "\"a\\0c\"", "L\"a\"", "\"a \"", "\"\\xff\\\"\""],
            ),
            Boolean => ("bool", &["true", "false"]),
            _ => return None,
        })
    }
}

/// A seeded source of edits.
pub struct Editor(Rng);

impl Editor {
    /// The same seed gives the same edits.
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// Every kind once, in a random order.
    pub fn round(&mut self) -> [Kind; KINDS.len()] {
        let mut kinds = KINDS;
        self.0.shuffle(&mut kinds);
        kinds
    }

    /// `text` with one edit, or `None` if it has no place for this kind.
    pub fn edit(&mut self, kind: Kind, text: &str) -> Option<String> {
        let lines = Vec::from_iter(text.lines());
        let (contexts, rng) = (contexts(&lines), &mut self.0);
        let mut places = Vec::from_iter(0..lines.len());
        rng.shuffle(&mut places);
        // A literal is added once, and from then on only its value changes.
        places.sort_by_key(|at| !lines[*at].ends_with(&format!("// {kind:?}")));
        places.into_iter().find_map(|at| {
            let (len, new) = match kind {
                RemovedKernel => (kernel_len(&lines, at)?, String::new()),
                _ => (1, edit_line(kind, lines[at], contexts[at], rng)?),
            };
            Some([&lines[..at], &[&new], &lines[at + len..]].concat().join("\n") + "\n")
        })
    }
}

/// For each line, the kind of definition that it is inside.
fn contexts<'a>(lines: &[&'a str]) -> Vec<Option<Kind>> {
    let (mut current, mut previous) = (None, "");
    let context = |line: &&'a str| {
        let is_template = [previous, line].iter().any(|it| it.starts_with("template"));
        let is_table =
            (line.contains("[") && line.ends_with("= {")) || line.contains("TABLE_BEGIN(");
        let inside = if previous.ends_with('\\') { Some(Macro) } else { current };
        if line.starts_with('}') || line.contains("TABLE_END") {
            current = None;
        } else if !line.starts_with([' ', '\t', '#', '/']) && !line.ends_with([';', '}', '\\']) {
            current = match () {
                _ if is_table => Some(Table),
                _ if line.contains("struct ") && line.ends_with('{') => Some(Struct),
                _ if !line.contains("__global__") && !line.contains("__device__") => current,
                _ if is_template => Some(Template),
                _ if line.contains("__global__") => Some(Body),
                _ => Some(Helper),
            };
        }
        previous = line;
        inside
    };
    lines.iter().map(context).collect()
}

fn edit_line(kind: Kind, line: &str, context: Option<Kind>, rng: &mut Rng) -> Option<String> {
    let swap = |from: &str, to: &str| line.contains(from).then(|| line.replacen(from, to, 1));
    if line.trim_start().starts_with("//") {
        return None;
    }
    if let Some((ty, values)) = kind.literals() {
        let store = |value: &str| format!("    *({ty} volatile*)8 = {value}; // {kind:?}");
        let new =
            rng.choice(Vec::from_iter(values.iter().map(|it| store(it)).filter(|it| it != line)))?;
        let is_statement =
            line.starts_with("    ") && !line.starts_with("     ") && line.ends_with(';');
        let can_follow =
            is_statement && !line.contains("return") && matches!(context, Some(Body | Template));
        let is_own = line.ends_with(&format!("// {kind:?}"));
        return if is_own { Some(new) } else { can_follow.then(|| format!("{line}\n{new}")) };
    }
    match kind {
        Body | Helper | Template | Macro | Table | Struct if context != Some(kind) => None,
        // The new line shifts the numbers of all that follow.
        Body | Helper | Template if !line.contains("for (") && line.ends_with(';') => {
            swap(" + ", " +\n 1 + ").or(swap(" * ", " + "))
        }
        Macro if !line.contains("for (") => swap(" + ", " + 1 + ").or(swap(" * ", " + ")),
        Table => ['1', '2', '3'].iter().find_map(|digit| swap(&format!("{digit},"), "0,")),
        Struct if line.contains(';') && !line.contains(['(', '{', '}']) => {
            Some(format!("    int added{};\n{line}", rng.u16(..)))
        }
        Attribute if line.contains("__global__ void") && !has_limit(line) => {
            let limit = rng.choice(["__launch_bounds__(64)", "__maxnreg__(24)"])?;
            swap("__global__ void", &format!("__global__ void {limit}"))
        }
        Attribute => swap("__forceinline__", "__noinline__")
            .or(swap("(24)", "(32)").filter(|_| has_limit(line))),
        Restrict => line.contains("__restrict__").then(|| line.replace("__restrict__", "")),
        Pragma if line.trim() == "#pragma unroll" => {
            Some(format!("#pragma unroll {}", rng.u8(1..3)))
        }
        NewKernel if line == "}" && matches!(context, Some(Body | Helper | Template)) => {
            let (letter, number) = (rng.lowercase(), rng.u16(..));
            Some(format!(
                "}}\nextern \"C\" __global__ void {letter}_added{number}(const char** text) {{\n    \
                 *text = \"added\" + {};\n}}",
                number % 5
            ))
        }
        _ => None,
    }
}

fn has_limit(line: &str) -> bool {
    line.contains("__launch_bounds__") || line.contains("__maxnreg__")
}

/// The number of lines of the `extern "C"` kernel, or the macro call, that starts at `at`.
fn kernel_len(lines: &[&str], at: usize) -> Option<usize> {
    let line = lines[at];
    let name = line.split_once('(').map_or("", |(name, _)| name);
    if name.ends_with("_OP") && !name.contains(' ') && line.ends_with(')') {
        return Some(1);
    }
    let starts = line.starts_with("extern \"C\" __global__") && !line.ends_with(['\\', '}']);
    let len = lines[at..].iter().position(|line| line.starts_with('}'))? + 1;
    starts.then_some(len)
}
