//! The `types` option of `#[cuda_extern]` and `bind!`: the author's own Rust types for C++ ones.

use cuda_embed_manifest::{Interface, Type, record_name};
use cuda_embed_names::{meaning, same_meaning};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::Token;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};

use crate::check::{Comparison, host_type_of};
use crate::cpp_names;
use crate::layout::Layouts;
use crate::root::Root;
use crate::tables::Table;

/// `Params = crate::Params`
pub struct GivenType {
    pub cpp: String,
    pub cpp_span: Span,
    pub rust: syn::Type,
}

impl Parse for GivenType {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (cpp, cpp_span) = match input.parse::<Option<syn::LitStr>>()? {
            Some(text) => (text.value(), text.span()),
            None => input.parse().map(|name: Ident| (name.unraw().to_string(), name.span()))?,
        };
        input.parse::<Token![=]>()?;
        Ok(Self { cpp, cpp_span, rust: input.parse()? })
    }
}

impl GivenType {
    /// The keys of the records that have this name.
    pub fn keys<'a>(&self, interface: &'a Interface) -> Vec<&'a str> {
        let wanted = cpp_names::key(&self.cpp);
        let exported = interface
            .exports
            .iter()
            .find(|it| same_meaning(&meaning(&it.name), &meaning(&self.cpp)));
        if let Some(Type::Record(key)) = exported.map(|export| &export.ty) {
            return vec![key];
        }
        let keys = interface.records.keys().map(String::as_str);
        keys.filter(|key| cpp_names::key(record_name(key)) == wanted).collect()
    }

    /// An item that fails to compile unless the Rust type has the size and alignment of `ty`. With
    /// `by_fields`, a type that has a description is compared in full.
    pub fn check(
        &self,
        root: Root,
        ty: &Type,
        interface: &Interface,
        by_fields: bool,
    ) -> syn::Result<TokenStream> {
        let (table, align) = (Table::reaching([ty], interface), Layouts::new(interface).align(ty));
        let check = Comparison {
            root,
            name: &self.cpp,
            passed: &format!("Given {{ align: {align}, by_fields: {by_fields} }}"),
            rust: host_type_of(root, &self.rust),
            cpp: table.path_in_module(ty),
            ending: format!("the C++ type `{}`", self.cpp),
        };
        let (table, check) = (
            crate::tokens(&table.module(root, interface))?,
            check.host_expression(quote!(&[]), &self.rust)?,
        );
        Ok(quote!(const _: () = { #table #check };))
    }

    /// An expression of type `Given`, which lets the Rust type stand for `ty`.
    pub fn entry(&self, root: Root, ty: &Type, interface: &Interface) -> TokenStream {
        let (name, size) = (crate::tables::name(ty), ty.size(&interface.records) as usize);
        let rust = host_type_of(root, &self.rust);
        quote!(#root::__private::Given { cpp: (#name, #size), rust: #rust })
    }
}
