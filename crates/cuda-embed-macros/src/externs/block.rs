//! An `extern` block, taken apart into its items.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Abi, Attribute, Error, Macro, MacroDelimiter, Token};

use super::WRONG_PLACE;
use super::function::{Function, take_unchecked};
use crate::check::regrouped;

const MACRO_CALL: &str = "`#[cuda_extern]` cannot see the functions that a macro declares
put `#[cuda_extern]` on the `fn` in the macro's definition, and `#[unchecked]` on this call";

const SAFE_FUNCTION: &str = "a C++ exception that leaves an `extern \"C\"` function is undefined \
behaviour, so it cannot be `safe`
declare it in an `extern \"C-unwind\"` block";

pub struct Block {
    /// Everything before the braces.
    head: TokenStream,
    braces: Group,
    inner_attrs: Vec<Attribute>,
    items: Vec<Item>,
    can_unwind: bool,
}

enum Item {
    Function(Box<Function>),
    Macro(Vec<Attribute>, Macro, Option<Token![;]>),
    /// A `static` or a `type`, which is not checked.
    Other(Vec<Attribute>, TokenStream),
}

impl Parse for Block {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let unsafety: Option<Token![unsafe]> = input.parse()?;
        let misplaced = |error: Error| Error::new(error.span(), WRONG_PLACE);
        let abi: Abi = input.parse().map_err(misplaced)?;
        let braces: Group = input.parse().map_err(misplaced)?;
        let contents = |input: ParseStream| {
            let (inner_attrs, mut items) = (input.call(Attribute::parse_inner)?, Vec::new());
            while !input.is_empty() {
                items.push(input.parse()?);
            }
            Ok((inner_attrs, items))
        };
        let (inner_attrs, items) = contents.parse2(braces.stream())?;
        let can_unwind = abi.name.as_ref().is_some_and(|name| name.value().ends_with("-unwind"));
        Ok(Self { head: quote!(#(#attrs)* #unsafety #abi), braces, inner_attrs, items, can_unwind })
    }
}

impl Parse for Item {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if Function::is_next(input) {
            return input.parse().map(Self::Function);
        }
        let attrs = input.call(Attribute::parse_outer)?;
        if input.fork().parse::<Macro>().is_ok() {
            let call: Macro = input.parse()?;
            let is_braced = matches!(call.delimiter, MacroDelimiter::Brace(_));
            return Ok(Self::Macro(attrs, call, if is_braced { None } else { input.parse()? }));
        }
        let mut tokens = TokenStream::new();
        while !input.peek(Token![;]) {
            tokens.extend([input.parse::<TokenTree>()?]);
        }
        input.parse::<Token![;]>()?.to_tokens(&mut tokens);
        Ok(Self::Other(attrs, tokens))
    }
}

impl Block {
    /// The block with `attribute` on each function, or with no checks at all.
    pub fn with(self, attribute: Option<&TokenStream>) -> TokenStream {
        let Self { head, braces, inner_attrs, items, can_unwind } = self;
        let items = items.into_iter().map(|item| match (item, attribute) {
            (Item::Function(function), None) => function.plain(),
            (Item::Function(function), Some(attribute)) => {
                let refused =
                    function.safe.as_ref().filter(|_| !can_unwind && !function.is_unchecked());
                let error = refused.map(|safe| refusal(&function.attrs, safe, SAFE_FUNCTION));
                quote!(#attribute #function #error)
            }
            (Item::Macro(mut attrs, call, end), _) => {
                let is_refused = !take_unchecked(&mut attrs) && attribute.is_some();
                let error = is_refused.then(|| refusal(&attrs, &call.path, MACRO_CALL));
                quote!(#(#attrs)* #call #end #error)
            }
            (Item::Other(mut attrs, tokens), _) => {
                take_unchecked(&mut attrs);
                quote!(#(#attrs)* #tokens)
            }
        });
        let braces = regrouped(&braces, quote!(#(#inner_attrs)* #(#items)*));
        quote!(#head #braces)
    }
}

/// An error that goes away with its item under `#[cfg]`.
fn refusal(attrs: &[Attribute], blamed: &impl ToTokens, message: &str) -> TokenStream {
    let conditions = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    let error = Error::new_spanned(blamed, message).into_compile_error();
    quote!(#(#conditions)* #error)
}
