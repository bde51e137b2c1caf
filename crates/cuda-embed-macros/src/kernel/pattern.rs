//! Matches a family's name, such as `fill<{T}, {N}>` or `affine_{T}`, with the names of kernels.

use cuda_embed_names::{Token, meaning, same_meaning};
use cuda_embed_syntax::{Options, bare};
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{GenericParam, Generics, Type};

use crate::cpp_names;
use crate::layout::VECTOR_FAMILIES;

/// A Rust type or constant that fills a hole.
#[derive(Clone)]
pub struct Argument {
    /// Equal for two spellings of one type.
    pub id: String,
    pub tokens: TokenStream,
}

/// One way to write a Rust type in a kernel's name.
struct Spelling {
    argument: Argument,
    /// Inside an identifier.
    word: String,
    /// As a template's argument.
    meaning: Vec<Token>,
}

pub struct Pattern<'a> {
    path: &'a str,
    arguments: Vec<Token>,
    /// The launcher's type and const parameters: the name, and the type if it is a constant.
    holes: Vec<(String, Option<String>)>,
    spellings: Vec<Spelling>,
}

/// What each hole holds so far.
type Filling = Vec<Option<Argument>>;

impl<'a> Pattern<'a> {
    pub fn new(options: &'a Options, generics: &Generics) -> syn::Result<Self> {
        let holes = generics.params.iter().filter_map(|param| match param {
            GenericParam::Type(param) => Some((param.ident.to_string(), None)),
            GenericParam::Const(param) => {
                Some((param.ident.to_string(), Some(last_segment(&param.ty))))
            }
            GenericParam::Lifetime(_) => None,
        });
        let holes: Vec<_> = holes.collect();
        let named: Vec<_> = options.name.split('{').skip(1).map(hole).collect();
        for hole in &named {
            if !hole.is_some_and(|(name, _)| holes.iter().any(|(known, _)| known == name)) {
                let why =
                    "each `{..}` in the name must hold one of the function's generic parameters";
                return Err(options.error(why.to_owned()));
            }
        }
        let is_named = |name: &str| named.iter().flatten().any(|(hole, _)| *hole == name);
        if let Some((name, _)) = holes.iter().find(|(name, _)| !is_named(name)) {
            let why = format!("the name lacks `{{{name}}}`, so `{name}` would choose no kernel");
            return Err(options.error(why));
        }
        let (path, arguments) = cpp_names::split(&options.name);
        Ok(Self { path, arguments: meaning(arguments), holes, spellings: spellings(options)? })
    }

    /// The start of `name` that the pattern leaves out, such as `img::`.
    pub fn outer_namespaces<'n>(&self, name: &'n str) -> &'n str {
        let path = cpp_names::split(name).0;
        let own = self.path.matches("::").count();
        path.rmatch_indices("::").nth(own).map_or("", |(at, _)| &path[..at + 2])
    }

    /// Each list of arguments, in the order of the launcher's parameters, that makes `name`.
    pub fn matches(&self, name: &str) -> Vec<Vec<Argument>> {
        let (path, arguments) = cpp_names::split(name);
        let path = &path[self.outer_namespaces(name).len()..];
        let (mut by_path, mut found) = (Vec::new(), Vec::new());
        self.match_text(self.path, path, vec![None; self.holes.len()], &mut by_path);
        for filling in by_path {
            self.match_tokens(&self.arguments, &meaning(arguments), filling, &mut found);
        }
        found.into_iter().filter_map(|filling| filling.into_iter().collect()).collect()
    }

    fn match_text(&self, pattern: &str, text: &str, filling: Filling, found: &mut Vec<Filling>) {
        let Some((start, (name, pattern))) =
            pattern.split_once('{').and_then(|(start, rest)| Some((start, hole(rest)?)))
        else {
            return found.extend((pattern == text).then_some(filling));
        };
        let Some(text) = text.strip_prefix(start) else { return };
        for (word, rest) in (1..=text.len()).filter_map(|len| text.split_at_checked(len)) {
            for filling in self.filled(&filling, name, word, |spelling| spelling.word == word) {
                self.match_text(pattern, rest, filling, found);
            }
        }
    }

    fn match_tokens(
        &self,
        pattern: &[Token],
        tokens: &[Token],
        filling: Filling,
        found: &mut Vec<Filling>,
    ) {
        match (pattern, tokens) {
            ([open, name, _, pattern @ ..], _) if open.text == "{" => {
                for (part, rest) in (1..=tokens.len()).map(|len| tokens.split_at(len)) {
                    let text = if let [only] = part { &*only.text } else { "" };
                    let is_meant = |it: &Spelling| same_meaning(&it.meaning, part);
                    for filling in self.filled(&filling, &name.text, text, is_meant) {
                        self.match_tokens(pattern, rest, filling, found);
                    }
                }
            }
            ([first, pattern @ ..], [token, tokens @ ..]) if first.fits(token) => {
                self.match_tokens(pattern, tokens, filling, found);
            }
            ([], []) => found.push(filling),
            _ => {}
        }
    }

    /// Each way for the hole `name` to hold `text`. A hole that appears twice holds the same twice.
    fn filled(
        &self,
        filling: &Filling,
        name: &str,
        text: &str,
        is_meant: impl Fn(&Spelling) -> bool,
    ) -> Vec<Filling> {
        let Some(index) = self.holes.iter().position(|(hole, _)| hole == name) else {
            return Vec::new();
        };
        let mut arguments: Vec<_> = match &self.holes[index].1 {
            None => self
                .spellings
                .iter()
                .filter(|it| is_meant(it))
                .map(|it| it.argument.clone())
                .collect(),
            Some(ty) => constant(text, ty).into_iter().collect(),
        };
        arguments.retain(|new| filling[index].as_ref().is_none_or(|old| old.id == new.id));
        let fill = |argument| {
            let mut filling = filling.clone();
            filling[index] = Some(argument);
            filling
        };
        arguments.into_iter().map(fill).collect()
    }
}

/// Splits what follows a `{` into the hole's name and the rest.
fn hole(text: &str) -> Option<(&str, &str)> {
    text.split_once('}').map(|(name, rest)| (name.trim(), rest))
}

/// `text` as a constant of the Rust type `ty`, if that type can hold it.
fn constant(text: &str, ty: &str) -> Option<Argument> {
    let value = text.parse::<i128>().ok().or(text.parse::<bool>().ok().map(i128::from))?;
    let id = match ty {
        "bool" => [false, true].get(usize::try_from(value).ok()?)?.to_string(),
        "char" => format!("{:?}", char::from_u32(value.try_into().ok()?)?),
        // rustc would wrap a number that is too large. A `char` of C++ has both its values among
        // its names, such as 200 and -56.
        _ if holds(ty, value) => value.to_string(),
        _ => return None,
    };
    Some(Argument { tokens: format!("{{ {id} }}").parse().ok()?, id })
}

/// An alias is taken to hold any value.
fn holds(integer: &str, value: i128) -> bool {
    match integer {
        "u8" => u8::try_from(value).is_ok(),
        "u16" => u16::try_from(value).is_ok(),
        "u32" => u32::try_from(value).is_ok(),
        "u64" | "usize" => u64::try_from(value).is_ok(),
        "u128" => value >= 0,
        "i8" => i8::try_from(value).is_ok(),
        "i16" => i16::try_from(value).is_ok(),
        "i32" => i32::try_from(value).is_ok(),
        "i64" | "isize" => i64::try_from(value).is_ok(),
        _ => true,
    }
}

/// `f16`, for `half::f16`.
fn last_segment(ty: &Type) -> String {
    match bare(ty) {
        Type::Path(ty) => ty.path.segments.last().to_token_stream().to_string(),
        other => other.to_token_stream().to_string(),
    }
}

/// The user's spellings, and the usual ones of every type that the user did not spell.
fn spellings(options: &Options) -> syn::Result<Vec<Spelling>> {
    let mut all = Vec::new();
    for given in &options.types {
        let argument =
            Argument { id: last_segment(&given.rust), tokens: given.rust.to_token_stream() };
        let word = given.cpp.value().trim().to_owned();
        all.push(Spelling { argument, meaning: meaning(&word), word });
    }

    let given = all.len();
    let mut add = |module: &str, name: &str, word: &str, cpp: &str| {
        if all[..given].iter().all(|it| it.argument.id != name) {
            let argument = Argument {
                id: name.to_owned(),
                tokens: crate::tokens(&format!("{module}::{name}"))?,
            };
            all.push(Spelling { argument, word: word.to_owned(), meaning: meaning(cpp) });
        }
        syn::Result::Ok(())
    };
    let (private, vector) = ("::cuda_embed_runtime::__private", "::cuda_embed_runtime::vector");
    for name in "bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64".split(' ') {
        add("::core::primitive", name, name, name)?;
    }
    add("::core::primitive", "u8", "", "char")?;
    add("::core::primitive", "i8", "", "char")?;
    for name in
        VECTOR_FAMILIES.iter().flat_map(|family| (1..=4).map(move |n| format!("{family}{n}")))
    {
        add(vector, &name, &name, &name)?;
    }
    if cfg!(feature = "f16") {
        for (name, cutlass) in [("f16", "half_t"), ("bf16", "bfloat16_t")] {
            add(private, name, name, name)?;
            add(private, name, "", cutlass)?;
        }
        add(vector, "half2", "half2", "__half2")?;
        add(vector, "bfloat162", "bfloat162", "__nv_bfloat162")?;
    }
    if cfg!(feature = "f8") {
        for (name, cutlass) in [("F8E4M3", "float_e4m3_t"), ("F8E5M2", "float_e5m2_t")] {
            add(private, name, name, &name.to_lowercase())?;
            add(private, name, &name.to_lowercase(), cutlass)?;
        }
    }
    Ok(all)
}
