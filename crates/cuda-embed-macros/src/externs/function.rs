//! One function of an `extern` block.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Error, Generics, LitStr, Meta, ReturnType, Token, Type, Visibility, WhereClause,
};

use crate::check::regrouped;

syn::custom_keyword!(safe);

#[derive(Clone)]
pub struct Function {
    pub attrs: Vec<Attribute>,
    /// From the visibility to the generics.
    head: TokenStream,
    pub safe: Option<safe>,
    pub ident: Ident,
    pub parens: Group,
    /// The last one may be `...`.
    pub params: Vec<Param>,
    pub result: ReturnType,
    /// The `where` clause and the `;`.
    tail: TokenStream,
}

#[derive(Clone)]
pub struct Param {
    attrs: Vec<Attribute>,
    tokens: TokenStream,
    pub ident: Option<Ident>,
    /// `None` for `...`.
    pub ty: Option<Type>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let visibility: Visibility = input.parse()?;
        let (safe, unsafety): (Option<safe>, Option<Token![unsafe]>) =
            (input.parse()?, input.parse()?);
        let (keyword, ident): (Token![fn], Ident) = (input.parse()?, input.parse()?);
        let (generics, parens): (Generics, Group) = (input.parse()?, input.parse()?);
        let params = Punctuated::<Param, Token![,]>::parse_terminated.parse2(parens.stream())?;
        let result = input.parse()?;
        let (bounds, end): (Option<WhereClause>, Token![;]) = (input.parse()?, input.parse()?);
        Ok(Self {
            head: quote!(#visibility #safe #unsafety #keyword #ident #generics),
            tail: quote!(#bounds #end),
            params: params.into_iter().collect(),
            attrs,
            safe,
            ident,
            parens,
            result,
        })
    }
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

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, head, result, tail, .. } = self;
        let params =
            self.params.iter().map(|Param { attrs, tokens, .. }| quote!(#(#attrs)* #tokens));
        let params = regrouped(&self.parens, quote!(#(#params),*));
        tokens.extend(quote!(#(#attrs)* #head #params #result #tail));
    }
}

impl Function {
    pub fn is_next(input: ParseStream) -> bool {
        let ahead = input.fork();
        ahead.call(Attribute::parse_outer).is_ok()
            && ahead.parse::<Visibility>().is_ok()
            && (ahead.peek(Token![fn]) || ahead.peek2(Token![fn]))
    }

    pub fn is_unchecked(&self) -> bool {
        self.attrs.iter().any(is_unchecked)
    }

    /// The function without our attributes.
    pub fn plain(&self) -> TokenStream {
        let mut plain = self.clone();
        take_unchecked(&mut plain.attrs);
        plain.params.iter_mut().for_each(|param| _ = take_unchecked(&mut param.attrs));
        plain.into_token_stream()
    }

    /// The symbol, and the tokens that gave it.
    pub fn symbol(&self) -> syn::Result<(String, Span)> {
        let Some(attr) = self.attrs.iter().find(|attr| attr.path().is_ident("link_name")) else {
            return Ok((self.ident.unraw().to_string(), self.ident.span()));
        };
        let value = &attr.meta.require_name_value()?.value;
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
        let is_cfg = |attr: &Attribute| attr.path().is_ident("cfg");
        let index = self.params.iter().position(|param| param.attrs.iter().any(is_cfg))?;
        let (mut with, mut without) = (self.clone(), self.clone());
        let cfg = with.params[index].attrs.extract_if(.., |attr| is_cfg(attr)).next()?;
        without.params.remove(index);
        let Meta::List(list) = &cfg.meta else { return None };
        let condition = &list.tokens;
        Some(quote!(#cfg #attribute #with #[cfg(not(all(#condition)))] #attribute #without))
    }
}

impl Param {
    pub fn is_unchecked(&self) -> bool {
        self.attrs.iter().any(is_unchecked)
    }

    /// Empty if it has none.
    pub fn name(&self) -> String {
        let named = self.ident.as_ref().filter(|ident| *ident != "_");
        named.map(|ident| ident.unraw().to_string()).unwrap_or_default()
    }
}

fn is_unchecked(attr: &Attribute) -> bool {
    attr.path().is_ident("unchecked")
}

/// Removes `#[unchecked]`, and says whether it was there.
pub fn take_unchecked(attrs: &mut Vec<Attribute>) -> bool {
    attrs.extract_if(.., |attr| is_unchecked(attr)).count() > 0
}
