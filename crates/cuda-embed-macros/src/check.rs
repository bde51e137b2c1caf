//! Writes the constant expression in which rustc compares a Rust type with a C++ one.

use cuda_embed_syntax::bare;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{GenericArgument, PathArguments, PointerMutability, Type};

use crate::root::Root;

const NUMBERS: [&str; 13] =
    ["f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool"];

pub struct Comparison<'a> {
    pub root: Root,
    /// What the message calls the value.
    pub name: &'a str,
    /// A variant of `Passed`, or of `Hosted` with its fields.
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
        let (root, passed) = (self.root, crate::tokens(self.passed)?);
        self.refusal("mismatch", quote!(#root::__private::Passed::#passed), blamed)
    }

    /// The same for a type of a library. `given` is an expression of type `&[Given]`.
    pub fn host_expression(
        self,
        given: TokenStream,
        blamed: &impl ToTokens,
    ) -> syn::Result<TokenStream> {
        let (root, role) = (self.root, crate::tokens(self.passed)?);
        self.refusal("host_mismatch", quote!(#root::__private::Hosted::#role, #given), blamed)
    }

    fn refusal(
        self,
        function: &str,
        how: TokenStream,
        blamed: &impl ToTokens,
    ) -> syn::Result<TokenStream> {
        let Self { root, name, rust, cpp, ending, .. } = self;
        let (function, cpp) = (Ident::new(function, Span::call_site()), crate::tokens(&cpp)?);
        let private = quote!(#root::__private);
        let arguments = quote! {
            #private::#function(#name, #how, #rust, #private::TypeRef::new(&#cpp)),
            #ending
        };
        // A call's span runs from its path to its parentheses. That is the only stable way to make
        // one span of several tokens.
        let mut spans = blamed.to_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        let mut arguments = Group::new(Delimiter::Parenthesis, arguments);
        arguments.set_span(spans.last().unwrap_or(first));
        let root = root.ident(first);
        Ok(quote_spanned!(first=> ::#root::__private::refuse #arguments))
    }
}

/// The `TypeRef` of a `DeviceType`.
pub fn type_of(ty: &impl ToTokens) -> TokenStream {
    quote!(<#ty as ::cuda_embed_runtime::DeviceType>::TYPE)
}

/// The `TypeRef` of any type of the host. Traits see through one pointer, so further layers are
/// taken apart here.
pub fn host_type_of(root: Root, ty: &Type) -> TokenStream {
    let private = quote!(#root::__private);
    let layer = match bare(ty) {
        Type::Ptr(pointer) => {
            let to = host_type_of(root, &pointer.elem);
            let writable = matches!(pointer.mutability, PointerMutability::Mut(_));
            quote!(#private::Type::pointer(#to, #writable))
        }
        Type::Array(array) => {
            let (of, len) = (host_type_of(root, &array.elem), &array.len);
            let ty = without_lifetimes(ty.to_token_stream());
            quote!(#private::Type::of::<#ty>("", #private::Shape::Array { of: #of, len: #len }))
        }
        Type::Path(path) if unaligned(root, &path.path).is_some() => {
            let inner = unaligned(root, &path.path).map(|inner| host_type_of(root, inner));
            quote!(#private::Type::of::<#path>("", #private::Shape::Unaligned(#inner)))
        }
        // Most types are these, and they need none of the probing that `describe!` does.
        Type::Path(path) if NUMBERS.iter().any(|name| path.path.is_ident(name)) => {
            return quote!(<#path as #root::DeviceType>::TYPE);
        }
        Type::Never(_) => return quote!(#private::describe!((), "!")),
        other => {
            let name = other.to_token_stream().to_string().replace(' ', "");
            let ty = without_lifetimes(ty.to_token_stream());
            return quote!(#private::describe!(#ty, #name));
        }
    };
    quote!(#private::TypeRef::new(&const { #layer }))
}

/// The `T` of an `Unaligned<T>` as `bind!` writes it.
fn unaligned(root: Root, path: &syn::Path) -> Option<&Type> {
    let (first, last) = (path.segments.first()?, path.segments.last()?);
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    let Some(GenericArgument::Type(inner)) = list.args.first() else { return None };
    (last.ident == "Unaligned" && first.ident == root.ident(Span::call_site())).then_some(inner)
}

/// A constant cannot see a function's lifetimes, and they change no layout.
fn without_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut after_tick = false;
    let replace = |token| {
        let is_tick = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (std::mem::replace(&mut after_tick, is_tick), token) {
            (true, name) => Ident::new("static", name.span()).into(),
            (_, TokenTree::Group(old)) => regrouped(&old, without_lifetimes(old.stream())),
            (_, other) => other,
        }
    };
    // A function pointer's `for<'a>` declares its lifetimes itself.
    let is_closed = cuda_embed_syntax::mentions(tokens.clone(), &|ident| ident == "for");
    if is_closed { tokens } else { tokens.into_iter().map(replace).collect() }
}

/// `old` with other contents.
pub fn regrouped(old: &Group, contents: TokenStream) -> TokenTree {
    let mut group = Group::new(old.delimiter(), contents);
    group.set_span(old.span());
    group.into()
}
