//! `name = "..."` and `module = "..."`, as both attributes take them.

use proc_macro2::{Ident, Span, TokenStream};
use syn::LitStr;
use syn::ext::IdentExt;
use syn::parse::Parser;

pub struct Options {
    /// What to look for: `name`, or else the item's own name.
    pub name: String,
    pub name_span: Span,
    pub module: Option<LitStr>,
}

impl Options {
    pub fn parse(tokens: TokenStream, item: &Ident) -> syn::Result<Self> {
        let (mut name, mut module) = (None::<LitStr>, None);
        let parser = syn::meta::parser(|option| {
            let slot = match option.path.get_ident() {
                Some(word) if word == "name" => &mut name,
                Some(word) if word == "module" => &mut module,
                _ => {
                    return Err(
                        option.error("the options are `name = \"...\"` and `module = \"...\"`")
                    );
                }
            };
            match slot.replace(option.value()?.parse()?) {
                Some(_) => Err(option.error("this option is given twice")),
                None => Ok(()),
            }
        });
        parser.parse2(tokens)?;
        let (name, name_span) = match name {
            Some(name) => (name.value().trim().to_owned(), name.span()),
            None => (item.unraw().to_string(), item.span()),
        };
        Ok(Self { name, name_span, module })
    }

    pub fn error(&self, message: String) -> syn::Error {
        syn::Error::new(self.name_span, message)
    }
}
