//! The attributes of an item in an `extern` block.

use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use quote::quote;

const UNCHECKED: &str = "unchecked";

#[derive(Default)]
pub struct Attributes(Vec<Attribute>);

struct Attribute {
    pound: Punct,
    brackets: Group,
    /// The first word in the brackets.
    name: String,
}

impl Attributes {
    pub fn push(&mut self, pound: Punct, brackets: Group) {
        let name = match brackets.stream().into_iter().next() {
            // It came through a `$meta` of `macro_rules!`.
            Some(TokenTree::Group(inner)) => inner.stream().into_iter().next(),
            first => first,
        };
        self.0.push(Attribute {
            pound,
            brackets,
            name: name.map(|it| it.to_string()).unwrap_or_default(),
        });
    }

    /// The brackets of those with this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Group> {
        self.0.iter().filter(move |it| it.name == name).map(|it| &it.brackets)
    }

    /// Functions of different types may then share a stub.
    pub fn set_link_name(&mut self, symbol: &str) {
        self.0.retain(|it| it.name != "link_name");
        for contents in [quote!(link_name = #symbol), quote!(allow(clashing_extern_declarations))] {
            self.push(Punct::new('#', Spacing::Alone), Group::new(Delimiter::Bracket, contents));
        }
    }

    pub fn is_unchecked(&self) -> bool {
        self.named(UNCHECKED).next().is_some()
    }

    pub fn is_conditional(&self) -> bool {
        self.0.iter().any(|it| it.name == "cfg" || it.name == "cfg_attr")
    }

    pub fn as_written(&self) -> TokenStream {
        self.only(|_| true)
    }

    /// Without `#[unchecked]`.
    pub fn plain(&self) -> TokenStream {
        self.only(|name| name != UNCHECKED)
    }

    pub fn only(&self, is_kept: impl Fn(&str) -> bool) -> TokenStream {
        let kept = self.0.iter().filter(|it| is_kept(&it.name));
        kept.map(|Attribute { pound, brackets, .. }| quote!(#pound #brackets)).collect()
    }
}

/// For the attribute of a parameter.
pub fn is_unchecked(attr: &syn::Attribute) -> bool {
    attr.path().is_ident(UNCHECKED)
}
