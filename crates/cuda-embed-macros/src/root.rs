//! The crate through which a macro was reached, which its output must name.

use std::fmt;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    Runtime,
    /// `cuda-embed-types`, in a crate that does without the runtime.
    Types,
}

impl Root {
    pub fn package(self) -> &'static str {
        match self {
            Self::Runtime => "cuda-embed-runtime",
            Self::Types => "cuda-embed-types",
        }
    }

    pub fn ident(self, span: Span) -> Ident {
        Ident::new(&self.package().replace('-', "_"), span)
    }
}

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "::{}", self.package().replace('-', "_"))
    }
}

impl ToTokens for Root {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = self.ident(Span::call_site());
        tokens.extend(quote!(::#name));
    }
}
