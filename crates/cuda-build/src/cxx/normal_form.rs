//! A declaration's text without the numbers that an edit elsewhere would change.

use super::lowered::{Declaration, Kind};
use super::program::Names;
use super::tokens::Token;

/// What one `#pragma unroll` adds to a function's cost, in tokens.
const UNROLL_COST: u64 = 300;
const MOST_REPEATS: u64 = 4;

#[derive(Default)]
pub(super) struct NormalForm {
    pub text: Vec<u8>,
    /// The indices of the names in it, in the order of their first use.
    pub mentions: Vec<usize>,
    pub calls: Vec<usize>,
    pub cost: u64,
    pub repeats: u64,
    /// Why it ties all kernels to one image, if it does.
    pub obstacle: Option<String>,
}

/// nvcc calls temporaries `__T7` and unnamed types `__C3`, and counts through the whole file.
pub(super) fn is_numbered(name: &[u8]) -> bool {
    matches!(name, [b'_', b'_', b'T' | b'C', b'0'..=b'9', ..])
        && name[3..].iter().all(u8::is_ascii_digit)
}

impl NormalForm {
    pub fn of(declaration: &Declaration, names: &Names) -> Self {
        let tokens = declaration.tokens;
        let mut form = Self { cost: tokens.len() as u64, repeats: 1, ..Self::default() };
        if declaration.kind == Kind::Assembly {
            form.obstacle = Some("it has assembly outside of any function".to_owned());
        }
        let (mut first_line, mut first_temporary, mut strings_name_symbols) = (None, None, false);
        for (at, token) in tokens.iter().enumerate() {
            let text = token.text;
            match text[0] {
                b'_' if text.starts_with(b"__cuda_local_var_") => {
                    form.push_relative(text, 17, &mut first_line)
                }
                b'_' if is_numbered(text) => match names.get(text) {
                    Some((name, _)) => {
                        let place = form.mention(*name);
                        form.text.push(b'#');
                        form.text.extend_from_slice(&place.to_le_bytes());
                    }
                    None => form.push_relative(text, 3, &mut first_temporary),
                },
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => {
                    strings_name_symbols |=
                        matches!(text, b"__asm" | b"__asm__" | b"asm" | b"__alias__" | b"alias");
                    form.text.extend_from_slice(text);
                    if let Some(&(name, kind)) = names.get(text) {
                        form.add_use(declaration, at, name, kind);
                    }
                }
                first => {
                    match first {
                        b';' => strings_name_symbols = false,
                        b'"' if strings_name_symbols => form.add_names_in_string(text, names),
                        b'#' if text.starts_with(b"#pragma unroll")
                            && text != b"#pragma unroll 1" =>
                        {
                            (form.cost, form.repeats) =
                                (form.cost + UNROLL_COST, MOST_REPEATS.min(form.repeats + 1));
                        }
                        _ => {}
                    }
                    form.text.extend_from_slice(text);
                }
            }
            form.text.push(b'\n');
        }
        form
    }

    /// Pushes a name whose number, at `start`, counts from the first such number.
    fn push_relative(&mut self, name: &[u8], start: usize, first: &mut Option<u64>) {
        let (mut number, mut end) = (0u64, start);
        while end < name.len() && name[end].is_ascii_digit() {
            number = number.wrapping_mul(10).wrapping_add((name[end] - b'0') as u64);
            end += 1;
        }
        self.text.extend_from_slice(&name[..start]);
        self.text
            .extend_from_slice(&number.wrapping_sub(*first.get_or_insert(number)).to_le_bytes());
        self.text.extend_from_slice(&name[end..]);
    }

    fn mention(&mut self, name: usize) -> usize {
        self.mentions.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.mentions.push(name);
            self.mentions.len() - 1
        })
    }

    fn add_use(&mut self, declaration: &Declaration, at: usize, name: usize, kind: Kind) {
        let tokens = declaration.tokens;
        let is_member = at > 0 && matches!(tokens[at - 1].text, b"." | b"->");
        if is_member {
            return;
        }
        self.mention(name);
        if !matches!(kind, Kind::Function | Kind::Kernel) || declaration.kind == Kind::Type {
            return;
        }
        if tokens.get(at + 1).is_some_and(|next| next.text == b"(") {
            self.calls.extend(declaration.body.is_some_and(|body| at > body).then_some(name));
        } else if self.obstacle.is_none() && !has_local(tokens, tokens[at].text) {
            // An address is valid only in the image that took it.
            let name = String::from_utf8_lossy(tokens[at].text);
            self.obstacle = Some(format!(
                "it takes the address of the function `{name}`, or has it in a virtual table"
            ));
        }
    }

    /// Inline assembly can name a variable or a function.
    fn add_names_in_string(&mut self, string: &[u8], names: &Names) {
        let text = crate::base::text::unescape(string);
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        for (name, _) in words.filter_map(|word| names.get(word.as_bytes())) {
            self.mention(*name);
        }
    }
}

/// Whether a parameter, a variable or a struct here has this name, as in `float *scale`.
fn has_local(tokens: &[Token], name: &[u8]) -> bool {
    (1..tokens.len()).filter(|at| tokens[*at].text == name).any(|at| {
        let is_called = tokens.get(at + 1).is_some_and(|next| next.text == b"(");
        let before = tokens[..at].iter().rfind(|token| token.text != b"*");
        !is_called
            && before.is_some_and(|token| token.is_word() && !token.is_any(&["return", "else"]))
    })
}
