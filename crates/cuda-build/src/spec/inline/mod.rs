//! Kernels whose C++ body is a string in a Rust function under `#[cuda_kernel]`.
//!
//! Only their signatures are parsed. The rest of the file need only be made of valid tokens, so a
//! syntax error elsewhere is left for rustc to explain, as is a declaration that is not well formed.

mod signature;
#[cfg(test)]
mod tests;

use cuda_embed_syntax::{Declaration, Options};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::LitStr;

/// One kernel's C++.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InlineKernel {
    /// The line of the Rust file that the first line of `text` stands for.
    pub line: u32,
    pub text: String,
}

/// Moving a kernel within its file does not change its code.
impl std::hash::Hash for InlineKernel {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

/// A line of the Rust file, and what is wrong there.
type Fault = (u32, String);

/// The inline kernels of a Rust file, but for those that name another module.
pub(crate) fn kernels(rust_source: &str, module: &str) -> Result<Vec<InlineKernel>, Fault> {
    let tokens = tokens(rust_source).map_err(|error| {
        let why = "an unclosed bracket, string or comment hides this file's inline kernels";
        (line(error.span()), why.to_owned())
    })?;
    let mut found = Vec::new();
    search(tokens, &mut found);

    let mut kernels = Vec::new();
    let mut names = Vec::new();
    found.retain(|it| it.options.module.as_ref().is_none_or(|named| named.value() == module));
    for function in &found {
        let (name, at) = (&function.options.name, line(function.declaration.ident.span()));
        if let Some((_, first)) = names.iter().find(|(known, _)| *known == name) {
            let why = format!(
                "an inline kernel on line {first} is also called `{name}`: give one of them \
                 `#[cuda_kernel(name = \"...\")]`"
            );
            return Err((at, why));
        }
        kernels.push(InlineKernel { line: at, text: signature::definition(name, function)? });
        names.push((name, at));
    }
    Ok(kernels)
}

/// Whether the file is so broken that rustc will refuse it too, and explain that better.
pub(crate) fn is_unbalanced(rust_source: &str) -> bool {
    tokens(rust_source).is_err()
}

fn tokens(rust_source: &str) -> Result<TokenStream, proc_macro2::LexError> {
    rust_source.trim_start_matches('\u{feff}').replace("\r\n", "\n").parse()
}

/// The `#include`s for the types that `kernels` mention.
pub(crate) fn prelude(kernels: &[InlineKernel]) -> String {
    const HEADERS: [(&str, &[&str]); 5] = [
        ("stdint.h", &["int8_t", "int16_t", "int32_t", "int64_t", "intptr_t"]),
        ("cuda_fp16.h", &["half"]),
        ("cuda_bf16.h", &["bfloat16"]),
        ("cuda_fp8.h", &["__nv_fp8"]),
        ("cuda.h", &["CUtensorMap"]),
    ];
    let mentioned = |word: &&str| kernels.iter().any(|kernel| kernel.text.contains(word));
    let needed = HEADERS.iter().filter(|(_, words)| words.iter().any(mentioned));
    needed.map(|(header, _)| format!("#include <{header}>\n")).collect()
}

/// A function under `#[cuda_kernel]` whose body is one string.
struct Function {
    options: Options,
    declaration: Declaration,
    body: LitStr,
}

fn search(tokens: TokenStream, found: &mut Vec<Function>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (i, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        let is_attribute =
            matches!(tokens[..i].last(), Some(TokenTree::Punct(p)) if p.as_char() == '#');
        match is_attribute.then(|| options(group.stream())).flatten() {
            Some(options) => found.extend(function(options, &tokens[i + 1..])),
            None => search(group.stream(), found),
        }
    }
}

/// What follows `cuda_kernel` in an attribute, which may have a path or be inside `cfg_attr`.
fn options(attribute: TokenStream) -> Option<TokenStream> {
    let mut tokens = attribute.into_iter().peekable();
    loop {
        match (tokens.next()?, tokens.peek()) {
            (TokenTree::Ident(word), Some(TokenTree::Group(list))) if word == "cuda_kernel" => {
                return Some(list.stream());
            }
            (TokenTree::Ident(word), _) if word == "cuda_kernel" => return Some(TokenStream::new()),
            (TokenTree::Ident(word), Some(TokenTree::Group(list))) if word == "cfg_attr" => {
                return options(list.stream());
            }
            _ => {}
        }
    }
}

/// `item` starts with the function, and goes on with whatever follows it.
fn function(options: TokenStream, item: &[TokenTree]) -> Option<Function> {
    let end = item.iter().position(|token| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        TokenTree::Punct(punct) => punct.as_char() == ';',
        _ => false,
    })?;
    let declaration: Declaration = syn::parse2(item[..=end].iter().cloned().collect()).ok()?;
    let options = Options::parse(options, &declaration.ident).ok()?;
    Some(Function { body: declaration.body.clone()?, options, declaration })
}

fn line(span: Span) -> u32 {
    span.start().line as u32
}
