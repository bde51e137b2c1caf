//! The options of `#[cuda_kernel]` and `#[cuda_global]`.

use proc_macro2::{Ident, Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{LitStr, Token, Type};

use crate::tokens::bracketed_list;

const KNOWN: &str = "the options are `name = \"...\"` and `module = \"...\"`, `file = \"...\"` for a \
                     `static` item, and `types = [..]` and `bound = Name` for a family of kernels";

pub struct Options {
    /// What to look for: `name`, or else the item's own name.
    pub name: String,
    pub name_span: Span,
    pub module: Option<LitStr>,
    /// The end of the path of the source that defines it.
    pub file: Option<LitStr>,
    /// How a family's names spell Rust types.
    pub types: Vec<Spelling>,
    /// What to call a family's trait.
    pub bound: Option<Ident>,
}

/// `F8E4M3 = "f8_e4m3"`
pub struct Spelling {
    pub rust: Type,
    pub cpp: LitStr,
}

impl Parse for Spelling {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let rust = input.parse()?;
        input.parse::<Token![=]>()?;
        Ok(Self { rust, cpp: input.parse()? })
    }
}

impl Options {
    pub fn parse(tokens: TokenStream, item: &Ident) -> syn::Result<Self> {
        let (mut name, mut module, mut file, mut types, mut bound) =
            (None::<LitStr>, None, None, None, None);
        let parser = syn::meta::parser(|option| {
            let word = option.path.get_ident().map(Ident::to_string).unwrap_or_default();
            let is_repeated = match word.as_str() {
                "name" => name.replace(option.value()?.parse()?).is_some(),
                "module" => module.replace(option.value()?.parse()?).is_some(),
                "file" => file.replace(option.value()?.parse()?).is_some(),
                "types" => types.replace(bracketed_list(option.value()?)?).is_some(),
                "bound" => bound.replace(option.value()?.parse()?).is_some(),
                _ => return Err(option.error(KNOWN)),
            };
            if is_repeated { Err(option.error("this option is given twice")) } else { Ok(()) }
        });
        parser.parse2(tokens)?;
        let (name, name_span) = match name {
            Some(name) => (name.value().trim().to_owned(), name.span()),
            None => (item.unraw().to_string(), item.span()),
        };
        Ok(Self { name, name_span, module, file, types: types.unwrap_or_default(), bound })
    }

    /// Whether the name has a hole such as `{T}`, and so stands for a family of kernels.
    pub fn is_family(&self) -> bool {
        self.name.contains('{')
    }

    /// Refuses the options of a family on anything else.
    pub fn expect_single(&self) -> syn::Result<()> {
        let stray =
            self.types.first().map(|it| it.cpp.span()).or(self.bound.as_ref().map(Ident::span));
        let why = "`types` and `bound` are for a family of kernels, whose `name` has a `{T}`";
        stray.map_or(Ok(()), |span| Err(syn::Error::new(span, why)))
    }

    /// An error that blames the name.
    pub fn error(&self, message: String) -> syn::Error {
        syn::Error::new(self.name_span, message)
    }
}
