//! Makes a shard's PTX depend on nothing but the shard.
//!
//! nvlink keeps kernels and variables that were not asked for, if their names contain one that was.
//! It also numbers string literals, and orders declarations, by their first use in the whole file.

use std::collections::{BTreeSet, HashMap};

const HEADER_END: &str = "\n.address_size 64";

/// PTX, sorted into its kinds of statement.
#[derive(Default)]
struct Parts<'a> {
    externs: BTreeSet<&'a str>,
    prototypes: String,
    variables: HashMap<&'a str, &'a str>,
    code: String,
}

/// `None` if the PTX has an unknown shape, or lacks one of `kernels`.
pub(super) fn canonical(ptx: &str, kernels: &BTreeSet<&str>, variables: &[&str]) -> Option<String> {
    let (header, rest) = ptx.split_at(ptx.find(HEADER_END)? + HEADER_END.len());
    let parts = Parts::of(rest, kernels)?;
    let mut used =
        UsedVariables { all: &parts.variables, names: HashMap::new(), text: String::new() };
    variables.iter().for_each(|name| _ = used.declare(name));
    let code =
        if parts.variables.is_empty() { parts.code.clone() } else { used.rename(&parts.code) };
    let externs = String::from_iter(parts.externs.iter().copied());
    Some([header, "\n\n", &externs, &parts.prototypes, &used.text, &code].concat())
}

impl<'a> Parts<'a> {
    fn of(mut rest: &'a str, kernels: &BTreeSet<&str>) -> Option<Self> {
        let (mut parts, mut found) = (Self::default(), 0);
        while let Some(line) = rest.split_inclusive('\n').next() {
            let words = || line.split_whitespace().take_while(|word| *word != "=");
            let has = |directives: &[&str]| {
                line.starts_with('.') && words().any(|word| directives.contains(&word))
            };
            let mut statement = line;
            if has(&[".func", ".entry"]) {
                let (len, has_body) = function_extent(rest)?;
                statement = &rest[..len];
                let kernel = words()
                    .skip_while(|word| *word != ".entry")
                    .nth(1)
                    .and_then(|word| word.split('(').next());
                match (has_body, kernel) {
                    (false, _) if has(&[".extern"]) => _ = parts.externs.insert(statement),
                    (false, _) => parts.prototypes += statement,
                    (true, Some(kernel)) if !kernels.contains(kernel) => {}
                    (true, _) => {
                        found += usize::from(kernel.is_some());
                        parts.code += statement;
                    }
                }
            } else if has(&[".global", ".const", ".shared"]) {
                parts.variables.insert(words().last()?.split(['[', ';']).next()?, line);
            } else if !line.trim().is_empty() && !line.trim_start().starts_with("//") {
                parts.code += line;
            }
            rest = &rest[statement.len()..];
        }
        (found == kernels.len()).then_some(parts)
    }
}

/// The length of the function or prototype that `text` starts with, and whether it has a body.
fn function_extent(text: &str) -> Option<(usize, bool)> {
    let mut len = 0;
    for line in text.split_inclusive('\n') {
        len += line.len();
        match line.trim_end() {
            "{" => return Some((len + body_len(&text[len..])?, true)),
            line if line.ends_with(';') && !line.starts_with(".pragma") => {
                return Some((len, false));
            }
            _ => {}
        }
    }
    None
}

/// A body ends with a brace in the first column, outside of inline assembly.
fn body_len(text: &str) -> Option<usize> {
    let (mut len, mut is_in_assembly) = (0, false);
    for line in text.split_inclusive('\n') {
        len += line.len();
        match line.as_bytes() {
            [b'}', ..] if !is_in_assembly => return Some(len),
            [b'\t', b'/', b'/', ..] if line.trim_end().ends_with(" inline asm") => {
                is_in_assembly = line.contains("begin")
            }
            _ => {}
        }
    }
    None
}

/// Declares variables in the order of their first use, each after those that its value names.
struct UsedVariables<'a> {
    all: &'a HashMap<&'a str, &'a str>,
    names: HashMap<&'a str, String>,
    text: String,
}

impl UsedVariables<'_> {
    /// The variable's name from now on, or `None` if `word` is no variable.
    fn declare(&mut self, word: &str) -> Option<String> {
        let (&name, declaration) = self.all.get_key_value(word)?;
        if !self.names.contains_key(name) {
            let is_numbered =
                ["$str", "__unnamed_", "__const"].iter().any(|start| name.starts_with(start))
                    && (name.contains('$') || name.ends_with(|c: char| c.is_ascii_digit()));
            let new = if is_numbered {
                format!("$literal${}", self.names.len())
            } else {
                name.to_owned()
            };
            self.names.insert(name, new);
            let declaration = self.rename(declaration);
            self.text += &declaration;
        }
        self.names.get(name).cloned()
    }

    fn rename(&mut self, text: &str) -> String {
        let (bytes, mut renamed, mut copied, mut at) = (text.as_bytes(), String::new(), 0, 0);
        while at < bytes.len() {
            let start = at;
            // Registers and the parts of an instruction's name are skipped as one word.
            while at < bytes.len()
                && matches!(bytes[at], b'a'..=b'z' | b'0'..=b'9' | b'%' | b'.' | b'_' | b'$' | b'A'..=b'Z')
            {
                at += 1;
            }
            let may_be_name = at > start && !matches!(bytes[start], b'%' | b'.' | b'0'..=b'9');
            if may_be_name && let Some(name) = self.declare(&text[start..at]) {
                renamed += &text[copied..start];
                renamed += &name;
                copied = at;
            }
            at += 1;
        }
        renamed + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ptx(declarations: &[&str], literal: &str) -> String {
        format!(
            ".target sm_80\n.address_size 64\n\n\t// .globl\tadd\n{}\n\
             .visible .entry add(\n\t.param .u64 p\n)\n{{\n\t// begin inline asm\n{{\n}}\n\t// end inline asm\n\tmov.u64 %rd1, {literal};\n}}\n\
             .visible .entry add_more()\n{{\n\tld.global.u32 %r1, [extra];\n}}\n",
            declarations.join("\n")
        )
    }

    #[test]
    fn the_rest_of_the_file_leaves_no_trace() {
        let (free, print) =
            (".extern .func free\n()\n;", ".extern .func (.param .b32 r) vprintf\n()\n;");
        let (target, pointer) = (".global .u32 v;", ".global .align 8 .u64 p1 = generic(v);");
        let one = ptx(&[free, print, ".global .b8 $str[2] = {97};", target, pointer], "$str");
        let other = ptx(
            &[print, free, target, ".global .u32 extra;", pointer, ".global .b8 $str$4[2] = {97};"],
            "$str$4",
        );
        let kernels = BTreeSet::from(["add"]);
        let [one, other] = [one, other].map(|ptx| canonical(&ptx, &kernels, &["p1"]).unwrap());
        assert_eq!(one, other);
        assert!(one.contains(&format!("{target}\n{pointer}\n.global .b8 $literal$2[2]")), "{one}");
        assert!(one.ends_with("%rd1, $literal$2;\n}\n"), "{one}");
        assert_eq!(canonical(&one, &BTreeSet::from(["add", "absent"]), &[]), None);
    }
}
