//! A declaration's text without the numbers that an edit elsewhere would change.

use super::cost::{self, Unrolling};
use super::inlining;
use super::kernel_bodies::ID_COMMENT;
use super::lowered::{Declaration, Kind};
use super::program::{Names, Obstacle};
use super::tokens::Token;

/// These loop over an array, and call the constructor or destructor that they are given.
const ARRAY_HELPERS: &[u8] = b"__cxa_vec_";

#[derive(Default)]
pub(super) struct NormalForm {
    /// It lacks what a planning pass and a shard write differently: a kernel's braces and id comment,
    /// the attribute that forces inlining, and a `signed` that changes no type.
    pub text: Vec<u8>,
    /// Those braces and words, each with its offset in `text`.
    pub omitted: Vec<u8>,
    /// The indices of the names in it, in the order of their first use.
    pub mentions: Vec<usize>,
    /// Those of `mentions` that nvcc only numbers. `text` has their positions in this list.
    pub numbered_mentions: Vec<usize>,
    pub calls: Vec<(usize, u64)>,
    pub cost: u64,
    /// Its assembly has `%=`, a number that counts through the whole file.
    pub has_unique_numbers: bool,
    pub has_scoped_atomics: bool,
    /// The place of its last `__restrict__`.
    pub last_restrict: Option<usize>,
    /// Why it ties all kernels to one image, if it does.
    pub obstacle: Option<Obstacle>,
}

/// nvcc calls temporaries `__T7` and unnamed types `__C3`, and counts through the whole file.
pub(super) fn is_numbered(name: &[u8]) -> bool {
    matches!(name, [b'_', b'_', b'T' | b'C', b'0'..=b'9', ..])
        && name[3..].iter().all(u8::is_ascii_digit)
}

fn is_tag_or_member(tokens: &[Token], at: usize) -> bool {
    at > 0 && matches!(tokens[at - 1].text, b"struct" | b"union" | b"enum" | b"." | b"->")
}

/// nvcc calls the second element of a parameter pack `__1_LINE_COLUMN_name`. This is where its line
/// starts, or 0 for any other name.
fn line_in_pack_element(name: &[u8]) -> usize {
    let [b'_', b'_', rest @ ..] = name else { return 0 };
    if !matches!(rest, [b'0'..=b'9', ..]) {
        return 0;
    }
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    match Vec::from_iter(rest.splitn(4, |byte| *byte == b'_'))[..] {
        [index, line, column, _] if [index, line, column].into_iter().all(is_number) => {
            index.len() + 3
        }
        _ => 0,
    }
}

impl NormalForm {
    /// `expansions` has an entry for each name, which is the text to put for an earlier typedef.
    pub fn of(declaration: &Declaration, names: &Names, expansions: &[Option<Vec<u8>>]) -> Self {
        let tokens = declaration.tokens;
        let (mut form, mut unrolling) = (Self::default(), Unrolling::default());
        let (mut first_line, mut first_temporary, mut strings_name_symbols) = (None, None, false);
        let (is_kernel, mut is_in_id) = (declaration.kind == Kind::Kernel, false);
        // Lines are put in between a kernel's parameters and its locals, so each counts from its own first.
        let (mut first_pack, mut resumes_at) = (None, 0);
        for (at, token) in tokens.iter().enumerate() {
            let (text, copies) = (token.text, unrolling.copies(tokens, at));
            form.cost += copies * cost::of_token(tokens, at);
            if is_in_id || (is_kernel && text == b"__asm" && starts_id(&tokens[at..])) {
                is_in_id = text != b";";
                continue;
            }
            match text[0] {
                _ if at < resumes_at => continue,
                b'{' | b'}' if is_kernel => {
                    form.omit(text);
                    continue;
                }
                b'_' if inlining::starts_attribute(&tokens[at..]) => {
                    form.omit(tokens[at + 3].text);
                    resumes_at = at + inlining::TOKENS_OF_AN_ATTRIBUTE;
                    continue;
                }
                b's' if text == b"signed"
                    && tokens.get(at + 1).is_some_and(|it| it.text != b"char") =>
                {
                    form.omit(text);
                    continue;
                }
                b'_' if text.starts_with(b"__cuda_local_var_") => {
                    form.push_relative(text, 17, &mut first_line)
                }
                b'_' if line_in_pack_element(text) > 0 => {
                    form.push_relative(text, line_in_pack_element(text), &mut first_pack)
                }
                b'_' if is_numbered(text) => match names.get(text) {
                    Some((name, _)) => {
                        form.mention(*name);
                        let place = position_or_push(&mut form.numbered_mentions, *name);
                        form.text.push(b'#');
                        form.text.extend_from_slice(&place.to_le_bytes());
                    }
                    None => form.push_relative(text, 3, &mut first_temporary),
                },
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80.. => {
                    strings_name_symbols |=
                        matches!(text, b"__asm" | b"__asm__" | b"asm" | b"__alias__" | b"alias");
                    if text[0] == b'_' {
                        form.has_scoped_atomics |= text.starts_with(b"__nv_atomic");
                        form.last_restrict =
                            text.starts_with(b"__restrict").then_some(at).or(form.last_restrict);
                    }
                    let mut written = text;
                    if let Some(&(name, kind)) = names.get(text) {
                        form.add_use(declaration, at, (name, kind), copies);
                        if let Some(expansion) = &expansions[name]
                            && !is_tag_or_member(tokens, at)
                        {
                            written = expansion;
                        }
                    }
                    form.text.extend_from_slice(written);
                }
                first => {
                    match first {
                        b';' => strings_name_symbols = false,
                        b'"' if strings_name_symbols => form.add_names_in_string(text, names),
                        _ => {}
                    }
                    form.text.extend_from_slice(text);
                }
            }
            form.text.push(b'\n');
        }
        form
    }

    /// The type that a typedef names, if this is one that ends with its name.
    ///
    /// cicc spells a template's argument by whichever typedef its first use had, and a shard may have
    /// another first use. So the text has the type and not the name.
    pub fn expansion(&self, declaration: &Declaration) -> Option<Vec<u8>> {
        let [_, target @ .., name, _] = declaration.tokens else { return None };
        let text = self.text.strip_prefix(b"typedef\n")?.strip_suffix(b"\n;\n")?;
        let text = text.strip_suffix(name.text)?.strip_suffix(b"\n")?;
        if declaration.names != [name.text] || !self.numbered_mentions.is_empty() {
            return None;
        }
        // A `const` before the name of a pointer type applies to the pointer.
        let is_plain = target.iter().all(Token::is_word);
        Some(if is_plain { text.to_vec() } else { [b"<", text, b">"].concat() })
    }

    fn omit(&mut self, token: &[u8]) {
        self.omitted.extend_from_slice(token);
        self.omitted.extend_from_slice(&self.text.len().to_le_bytes());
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

    fn mention(&mut self, name: usize) {
        position_or_push(&mut self.mentions, name);
    }

    fn add_use(
        &mut self,
        declaration: &Declaration,
        at: usize,
        (name, kind): (usize, Kind),
        copies: u64,
    ) {
        let tokens = declaration.tokens;
        let is_member = at > 0 && matches!(tokens[at - 1].text, b"." | b"->");
        if is_member {
            return;
        }
        self.mention(name);
        if !matches!(kind, Kind::Function | Kind::Kernel) || declaration.kind == Kind::Type {
            return;
        }
        if tokens.get(at + 1).is_some_and(|next| next.text == b"(") || is_for_an_array(tokens, at) {
            let is_in_body = declaration.body.is_some_and(|body| at > body);
            self.calls.extend(is_in_body.then_some((name, copies)));
        } else if self.obstacle.is_none()
            && !is_never_read(tokens, at)
            && !has_local(tokens, tokens[at].text)
        {
            // An address is valid only in the image that took it.
            let name = String::from_utf8_lossy(tokens[at].text);
            let name = cuda_fatbin::cpp_name(&name).unwrap_or(name.into_owned());
            let name = name
                .split_once("::")
                .filter(|it| it.0.starts_with("_INTERNAL_"))
                .map_or(&*name, |it| it.1);
            let why = format!(
                "it takes the address of the function `{name}`, or has it in a virtual table"
            );
            self.obstacle = Some(Obstacle::at(&tokens[at], why));
        }
    }

    /// Inline assembly can name a variable or a function.
    fn add_names_in_string(&mut self, string: &[u8], names: &Names) {
        let text = crate::base::text::unescape(string);
        self.has_unique_numbers |= text.contains("%=");
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
        for (name, _) in words.filter_map(|word| names.get(word.as_bytes())) {
            self.mention(*name);
        }
    }
}

fn position_or_push(list: &mut Vec<usize>, item: usize) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// Whether the tokens start with the planning pass's `__asm volatile("..."`.
fn starts_id(tokens: &[Token]) -> bool {
    tokens.get(3).is_some_and(|string| string.text[1..].starts_with(ID_COMMENT.as_bytes()))
}

/// Whether the token at `at` is the whole value of a local that has no other use. That is what
/// remains of a `constexpr` function pointer, whose calls are direct.
fn is_never_read(tokens: &[Token], at: usize) -> bool {
    let mut before = tokens[..at].iter().rev().skip_while(|token| token.is_any(&["(", "&"]));
    let (Some(equals), Some(local), Some(start)) = (before.next(), before.next(), before.next())
    else {
        return false;
    };
    let after = tokens[at + 1..].iter().find(|token| token.text != b")");
    equals.text == b"="
        && local.text.starts_with(b"__cuda_local_var_")
        && start.is_any(&[";", "{", "}"])
        && after.is_some_and(|token| token.text == b";")
        // The other one is in its declaration.
        && tokens.iter().filter(|token| token.text == local.text).count() == 2
}

/// Whether the innermost call around the token at `at` is of one of [`ARRAY_HELPERS`].
fn is_for_an_array(tokens: &[Token], at: usize) -> bool {
    let mut depth = 0;
    let callee = (1..at).rev().take_while(|at| tokens[*at].text != b";").find(|&at| {
        depth += i32::from(tokens[at].text == b")") - i32::from(tokens[at].text == b"(");
        let is_around = depth < 0;
        depth = depth.max(0);
        is_around && tokens[at - 1].is_word()
    });
    callee.is_some_and(|open| tokens[open - 1].text.starts_with(ARRAY_HELPERS))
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
