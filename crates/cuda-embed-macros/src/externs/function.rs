//! One function of an `extern` block.
//!
//! Macros are not optimised, and parsing the types of a large block would take longer than rustc
//! takes to check them. So types are told apart by their text, and parsed only where they are needed.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, LitStr, Meta, Token, Type};

use super::attributes::{Attributes, is_unchecked};
use crate::check::regrouped;

pub struct Function {
    pub attrs: Attributes,
    /// From the visibility to the generics.
    head: Vec<TokenTree>,
    pub safe: Option<Ident>,
    pub ident: Ident,
    /// Without `r#`.
    pub name: String,
    pub parens: Group,
    /// The text of the parameters, without attributes, and whether each is `#[unchecked]`.
    params_text: String,
    unchecked_params: Vec<bool>,
    /// The result, the `where` clause and the `;`.
    tail: Vec<TokenTree>,
    tail_text: String,
}

/// A parameter as it is written.
pub struct Spelled<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    /// It may be `...`.
    pub ty: &'a str,
    pub is_unchecked: bool,
}

pub struct Param {
    attrs: Vec<Attribute>,
    tokens: TokenStream,
    pub ident: Option<Ident>,
    /// `None` for `...`.
    ty: Option<Type>,
}

impl Parse for Param {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let (mut ident, mut colon) = (None, None::<Token![:]>);
        if !input.peek(Token![...]) {
            (ident, colon) = (Some(input.call(Ident::parse_any)?), Some(input.parse()?));
        }
        let dots: Option<Token![...]> = input.parse()?;
        let ty = dots.is_none().then(|| input.parse::<Type>()).transpose()?;
        Ok(Self { attrs, tokens: quote!(#ident #colon #dots #ty), ident, ty })
    }
}

impl Function {
    /// Takes an item's tokens, from its visibility to its `;`. They are given back if it is no function.
    pub fn from_item(
        attrs: Attributes,
        mut tokens: Vec<TokenTree>,
    ) -> Result<Self, (Attributes, Vec<TokenTree>)> {
        let Some((keyword, list)) = keyword_and_list(&tokens) else { return Err((attrs, tokens)) };
        let (TokenTree::Ident(ident), TokenTree::Group(parens)) =
            (unwrapped(&tokens[keyword + 1]), &tokens[list])
        else {
            return Err((attrs, tokens));
        };
        let parens = parens.clone();
        let safe = match keyword.checked_sub(1).map(|before| &tokens[before]) {
            Some(TokenTree::Ident(word)) if word == "safe" => Some(word.clone()),
            _ => None,
        };
        let tail = tokens.split_off(list + 1);
        tokens.pop();
        let mut function = Self {
            name: ident.to_string().trim_start_matches("r#").to_owned(),
            params_text: parens.stream().to_string(),
            tail_text: tail.iter().map(|token| token.to_string() + " ").collect(),
            unchecked_params: Vec::new(),
            attrs,
            head: tokens,
            safe,
            ident,
            parens,
            tail,
        };
        // Attributes, strings and comments would confuse the search for commas.
        if function.params_text.contains(['#', '"', '/'])
            && let Ok(params) = function.params()
        {
            let plain = |it: &Param| it.tokens.to_string().replace(',', ";");
            function.params_text = Vec::from_iter(params.iter().map(plain)).join(",");
            function.unchecked_params =
                params.iter().map(|it| it.attrs.iter().any(is_unchecked)).collect();
        }
        Ok(function)
    }

    pub fn params(&self) -> syn::Result<Vec<Param>> {
        let params =
            Punctuated::<Param, Token![,]>::parse_terminated.parse2(self.parens.stream())?;
        Ok(params.into_iter().collect())
    }

    pub fn spelled_params(&self) -> Vec<Spelled<'_>> {
        let (text, bytes, mut params) =
            (&self.params_text, self.params_text.as_bytes(), Vec::new());
        let (mut start, mut colon, mut depth, mut angles, mut at) = (0, None, 0, 0, 0);
        while at <= bytes.len() {
            match if at < bytes.len() { bytes[at] } else { b',' } {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth -= 1,
                // Inside brackets these may be operators.
                b'<' if depth == 0 => angles += 1,
                b'>' if depth == 0 && !text[..at].ends_with('-') => angles -= 1,
                b':' if colon.is_none() => colon = Some(at),
                b',' if (depth == 0 && angles == 0) || at == bytes.len() => {
                    let (name, ty) = match colon {
                        Some(colon) => (text[start..colon].trim_ascii(), &text[colon + 1..at]),
                        None => ("", &text[start..at]),
                    };
                    let name =
                        if name == "_" { "" } else { name.strip_prefix("r#").unwrap_or(name) };
                    let is_unchecked = self.unchecked_params.get(params.len()) == Some(&true);
                    params.push(Spelled { name, ty: ty.trim_ascii(), is_unchecked });
                    (start, colon) = (at + 1, None);
                }
                _ => {}
            }
            at += 1;
        }
        params.pop_if(|last| last.ty.is_empty());
        params
    }

    pub fn spelled_result(&self) -> &str {
        &self.tail_text
    }

    /// `None` for a result that is left out.
    pub fn declared_type(&self, position: usize, is_result: bool) -> syn::Result<Option<Type>> {
        if !is_result {
            return Ok(self.params()?.into_iter().nth(position).and_then(|param| param.ty));
        }
        let result = |input: ParseStream| {
            let ty = input.parse::<Option<Token![->]>>()?.map(|_| input.parse()).transpose()?;
            input.parse::<TokenStream>().map(|_| ty)
        };
        result.parse2(self.tail.iter().cloned().collect())
    }

    /// Whether rustc has yet to apply a `#[cfg]` or `#[cfg_attr]` to it or to a parameter.
    pub fn is_conditional(&self) -> bool {
        self.attrs.is_conditional() || self.conditional_param().is_some()
    }

    fn conditional_param(&self) -> Option<(Vec<Param>, usize)> {
        let params = self.has_param_attributes().then(|| self.params().ok())??;
        let index = params.iter().position(|param| param.attrs.iter().any(is_cfg))?;
        Some((params, index))
    }

    pub fn has_param_attributes(&self) -> bool {
        !self.unchecked_params.is_empty()
    }

    /// The function without our attributes.
    pub fn plain(&self) -> TokenStream {
        let parens = match self.has_param_attributes().then(|| self.params()) {
            Some(Ok(mut params)) => {
                params.iter_mut().for_each(|param| param.attrs.retain(|attr| !is_unchecked(attr)));
                self.list(&params)
            }
            _ => self.parens.clone().into(),
        };
        self.with(self.attrs.plain(), parens)
    }

    pub fn as_written(&self) -> TokenStream {
        self.with(self.attrs.as_written(), self.parens.clone().into())
    }

    fn with(&self, mut attrs: TokenStream, parens: TokenTree) -> TokenStream {
        attrs.extend(self.head.iter().chain([&parens]).chain(&self.tail).cloned());
        attrs
    }

    fn list(&self, params: &[Param]) -> TokenTree {
        let params = params.iter().map(|Param { attrs, tokens, .. }| quote!(#(#attrs)* #tokens));
        regrouped(&self.parens, quote!(#(#params),*))
    }

    /// The symbol, and the tokens that gave it.
    pub fn symbol(&self) -> syn::Result<(String, Span)> {
        let Some(attr) = self.attrs.named("link_name").next() else {
            return Ok((self.name.clone(), self.ident.span()));
        };
        let attr: Meta = syn::parse2(attr.stream())?;
        let value = &attr.require_name_value()?.value;
        let name: LitStr = syn::parse2(value.to_token_stream()).map_err(|_| {
            let why = "`#[cuda_extern]` can read only a plain string here: write the symbol out, or \
                       mark the function `#[unchecked]`";
            Error::new_spanned(value, why)
        })?;
        // bindgen starts a name with this byte, which tells LLVM to leave it as it is.
        Ok((name.value().trim_start_matches('\u{1}').to_owned(), name.span()))
    }

    /// rustc leaves a parameter's `#[cfg]` for later. So a function that has one is declared twice,
    /// with and without that parameter, and `attribute` checks whichever is compiled.
    pub fn split_on_cfg(&self, attribute: &TokenStream) -> Option<TokenStream> {
        let (mut params, index) = self.conditional_param()?;
        let cfg = params[index].attrs.extract_if(.., |attr| is_cfg(attr)).next()?;
        let with = self.with(self.attrs.as_written(), self.list(&params));
        params.remove(index);
        let without = self.with(self.attrs.as_written(), self.list(&params));
        let Meta::List(list) = &cfg.meta else { return None };
        let condition = &list.tokens;
        Some(quote!(#cfg #attribute #with #[cfg(not(all(#condition)))] #attribute #without))
    }
}

fn is_cfg(attr: &Attribute) -> bool {
    attr.path().is_ident("cfg")
}

/// The positions of `fn` and of the parameters, if `tokens` declare a function.
fn keyword_and_list(tokens: &[TokenTree]) -> Option<(usize, usize)> {
    let is_keyword = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "fn");
    let is_list = |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Parenthesis);
    // The type of a `static` may have `fn` too, but after a colon.
    let mut head = tokens.iter().take_while(|token| !matches!(token, TokenTree::Punct(_)));
    let keyword = head.position(is_keyword)?;
    let list = keyword + 2 + tokens.get(keyword + 2..)?.iter().position(is_list)?;
    matches!(tokens.last(), Some(TokenTree::Punct(end)) if end.as_char() == ';')
        .then_some((keyword, list))
}

/// A name that `macro_rules!` put in may come in a group with no brackets.
fn unwrapped(token: &TokenTree) -> TokenTree {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            group.stream().into_iter().next().unwrap_or(token.clone())
        }
        _ => token.clone(),
    }
}
