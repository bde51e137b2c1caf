//! Writes the constant expression in which rustc compares a Rust type with a C++ one.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

pub struct Comparison<'a> {
    /// What the message calls the value.
    pub name: &'a str,
    /// A variant of the runtime's `Passed`.
    pub passed: &'a str,
    /// An expression of type `TypeRef`.
    pub rust: TokenStream,
    /// The path of a `static Type`.
    pub cpp: String,
    /// Follows "... in Rust but f32 in ".
    pub ending: String,
}

impl Comparison<'_> {
    /// An expression whose evaluation fails, with the error on `blamed`, if the types differ.
    pub fn expression(self, blamed: &impl ToTokens) -> syn::Result<TokenStream> {
        let Self { name, passed, rust, cpp, ending } = self;
        let (passed, cpp) = (syn::Ident::new(passed, Span::call_site()), crate::tokens(&cpp)?);
        let private = quote!(::cuda_embed_runtime::__private);
        let arguments = quote! {
            #private::mismatch(#name, #private::Passed::#passed, #rust, #private::TypeRef::new(&#cpp)),
            #ending
        };
        // A call's span runs from its path to its parentheses, which is the only stable way to make
        // one span of several tokens.
        let mut spans = blamed.to_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        let mut arguments = Group::new(Delimiter::Parenthesis, arguments);
        arguments.set_span(spans.last().unwrap_or(first));
        Ok(quote_spanned!(first=> ::cuda_embed_runtime::__private::refuse #arguments))
    }
}

/// The `TypeRef` of a Rust type.
pub fn type_of(ty: &impl ToTokens) -> TokenStream {
    quote!(<#ty as ::cuda_embed_runtime::DeviceType>::TYPE)
}

/// Whether any identifier in `tokens` is `wanted`.
pub fn mentions(tokens: TokenStream, wanted: &dyn Fn(&syn::Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        _ => false,
    })
}
