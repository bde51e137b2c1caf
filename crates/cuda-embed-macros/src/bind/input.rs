//! What stands between the parentheses of `bind!`.

use cuda_embed_names::KernelPattern;
use cuda_embed_syntax::bracketed_list;
use proc_macro2::{Ident, Span};
use syn::parse::{Parse, ParseStream};
use syn::{Error, LitStr, Token};

use crate::given::GivenType;

const FORM: &str = "write `bind!(\"math\")`, followed by any of `only = [\"gemm_*\"]`, \
    `except = [\"kernel\"]`, `read_only = [\"lhs\"]` and `types = [Params = crate::Params]`";

pub struct Input {
    /// Of a module or a library.
    pub name: LitStr,
    pub only: Option<Vec<Glob>>,
    pub except: Vec<Glob>,
    /// Parameters' names.
    pub read_only: Vec<Glob>,
    pub types: Vec<GivenType>,
}

/// A name, in which `*` and `?` may stand for letters.
pub struct Glob {
    pub text: String,
    pub span: Span,
    pub pattern: KernelPattern,
}

impl Input {
    pub fn from_tokens(tokens: proc_macro2::TokenStream) -> syn::Result<Self> {
        syn::parse2(tokens).map_err(|error: Error| Error::new(error.span(), FORM))
    }

    pub fn error(&self, message: String) -> Error {
        Error::new(self.name.span(), message)
    }
}

impl Parse for Input {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (except, read_only, types) = Default::default();
        let mut parsed = Self { name: input.parse()?, only: None, except, read_only, types };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let option: Ident = input.parse()?;
            input.parse::<Token![=]>()?;
            match option.to_string().as_str() {
                "only" => parsed.only.get_or_insert_default().extend(bracketed_list(input)?),
                "except" => parsed.except.extend(bracketed_list(input)?),
                "read_only" => parsed.read_only.extend(bracketed_list(input)?),
                "types" => parsed.types.extend(bracketed_list(input)?),
                _ => return Err(Error::new(option.span(), FORM)),
            }
        }
        Ok(parsed)
    }
}

impl Parse for Glob {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let literal: LitStr = input.parse()?;
        let text = literal.value().trim().to_owned();
        Ok(Self { pattern: KernelPattern::new(&text), text, span: literal.span() })
    }
}

impl Glob {
    /// In `scale(double*)` the star is a pointer.
    pub fn has_wildcard(&self) -> bool {
        self.text.contains(['*', '?']) && !self.text.contains('(')
    }

    pub fn matches(&self, name: &str) -> bool {
        self.pattern.matches_name(name)
    }
}
