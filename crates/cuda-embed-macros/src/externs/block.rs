//! An `extern` block, taken apart into its items.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Error, LitStr};

use super::WRONG_PLACE;
use super::attributes::Attributes;
use super::function::Function;
use crate::check::regrouped;

const MACRO_CALL: &str = "`#[cuda_extern]` cannot see the functions that a macro declares
put `#[cuda_extern]` on the `fn` in the macro's definition, and `#[unchecked]` on this call";

const SAFE_FUNCTION: &str = "a C++ exception that leaves an `extern \"C\"` function is undefined \
behaviour, so it cannot be `safe`
declare it in an `extern \"C-unwind\"` block";

pub struct Block {
    /// Everything before the braces.
    head: TokenStream,
    pub abi: String,
    braces: Group,
    inner_attrs: TokenStream,
    items: Vec<Item>,
}

pub enum Item {
    Function(Box<Function>),
    /// With the tokens of its path.
    Macro(Attributes, Vec<TokenTree>, usize),
    /// A `static` or a `type`, which is not checked.
    Other(Attributes, Vec<TokenTree>),
}

/// The inner attributes and the items of a block's contents.
pub fn items(contents: TokenStream) -> (TokenStream, Vec<Item>) {
    let (mut inner_attrs, mut items, mut rest) =
        (TokenStream::new(), Vec::new(), contents.into_iter());
    let (mut attrs, mut tokens, mut bang) = (Attributes::default(), Vec::new(), None);
    while let Some(token) = rest.next() {
        let is_last = match &token {
            TokenTree::Punct(pound) if pound.as_char() == '#' && tokens.is_empty() => {
                match rest.next() {
                    Some(TokenTree::Group(brackets)) => attrs.push(pound.clone(), brackets),
                    bang => {
                        inner_attrs.extend([Some(token), bang, rest.next()].into_iter().flatten())
                    }
                }
                continue;
            }
            // `macro_rules!` wraps an item that it was given.
            TokenTree::Group(item)
                if item.delimiter() == Delimiter::None
                    && tokens.is_empty()
                    && item.to_string().ends_with(';') =>
            {
                items.extend(
                    self::items(
                        [std::mem::take(&mut attrs).as_written(), item.stream()]
                            .into_iter()
                            .collect(),
                    )
                    .1,
                );
                continue;
            }
            TokenTree::Punct(sign) if sign.as_char() == '!' && is_path(&tokens) => {
                bang = Some(tokens.len());
                false
            }
            TokenTree::Punct(sign) => sign.as_char() == ';',
            TokenTree::Group(body) => bang.is_some() && body.delimiter() == Delimiter::Brace,
            _ => false,
        };
        tokens.push(token);
        if is_last {
            let (attrs, tokens) = (std::mem::take(&mut attrs), std::mem::take(&mut tokens));
            items.push(match bang.take() {
                Some(path) => Item::Macro(attrs, tokens, path),
                None => match Function::from_item(attrs, tokens) {
                    Ok(function) => Item::Function(Box::new(function)),
                    Err((attrs, tokens)) => Item::Other(attrs, tokens),
                },
            });
        }
    }
    items.extend((!tokens.is_empty()).then_some(Item::Other(attrs, tokens)));
    (inner_attrs, items)
}

/// Whether `tokens` can be a macro's name, and so are not a function before its `-> !`.
fn is_path(tokens: &[TokenTree]) -> bool {
    let is_part = |token: &TokenTree| match token {
        TokenTree::Punct(sign) => sign.as_char() == ':',
        TokenTree::Group(group) => group.delimiter() == Delimiter::None,
        _ => true,
    };
    tokens.iter().all(is_part) && !matches!(tokens.last(), Some(TokenTree::Punct(_)))
}

impl Block {
    /// `tokens` follow the block's attributes.
    pub fn new(attrs: &Attributes, tokens: &[TokenTree]) -> syn::Result<Self> {
        let is_word = |token: &TokenTree, word| matches!(token, TokenTree::Ident(it) if it == word);
        let after_unsafe =
            &tokens[usize::from(tokens.first().is_some_and(|it| is_word(it, "unsafe")))..];
        let misplaced = || {
            Error::new(after_unsafe.first().map_or(Span::call_site(), TokenTree::span), WRONG_PLACE)
        };
        let [keyword, name @ .., TokenTree::Group(braces)] = after_unsafe else {
            return Err(misplaced());
        };
        let name = syn::parse2::<Option<LitStr>>(name.iter().cloned().collect());
        let (Ok(name), true) = (name, is_word(keyword, "extern")) else { return Err(misplaced()) };
        let mut head = attrs.as_written();
        head.extend(tokens[..tokens.len() - 1].iter().cloned());
        let (inner_attrs, items) = items(braces.stream());
        let abi = name.map_or("C".to_owned(), |name| name.value());
        Ok(Self { head, abi, braces: braces.clone(), inner_attrs, items })
    }

    /// The functions that are checked with the block. The others are conditional or `#[unchecked]`.
    pub fn checked(&self) -> impl Iterator<Item = &Function> {
        self.functions().filter(|it| !it.attrs.is_unchecked() && !it.is_conditional())
    }

    /// The functions that the macro will not be called on again.
    pub fn unconditional_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.items.iter_mut().filter_map(|item| match item {
            Item::Function(function) if !function.is_conditional() => Some(&mut **function),
            _ => None,
        })
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(&**function),
            _ => None,
        })
    }

    /// The errors for items that no check can vouch for.
    pub fn refusals(&self) -> TokenStream {
        let can_unwind = self.abi.ends_with("-unwind");
        let refusal = |item: &Item| match item {
            Item::Function(it) if !can_unwind && !it.attrs.is_unchecked() => {
                Some(refusal(&it.attrs, it.safe.as_ref()?, SAFE_FUNCTION))
            }
            Item::Macro(attrs, tokens, path) if !attrs.is_unchecked() => Some(refusal(
                attrs,
                &TokenStream::from_iter(tokens[..*path].iter().cloned()),
                MACRO_CALL,
            )),
            _ => None,
        };
        self.items.iter().filter_map(refusal).collect()
    }

    /// The block without our attributes, or `None` if it has none and needs none. `attribute` goes on
    /// each conditional function, so that rustc applies `#[cfg]` and then calls the macro again.
    pub fn rewritten(&self, attribute: Option<&TokenStream>) -> Option<TokenStream> {
        let is_as_written = |item: &Item| match item {
            Item::Function(it) => {
                let may_be_relinked = it.attrs.named("link_name").next().is_some();
                !it.attrs.is_unchecked()
                    && !it.attrs.is_conditional()
                    && !it.has_param_attributes()
                    && !may_be_relinked
            }
            Item::Macro(attrs, ..) | Item::Other(attrs, _) => !attrs.is_unchecked(),
        };
        if self.items.iter().all(is_as_written) {
            return None;
        }
        let items = self.items.iter().map(|item| match item {
            Item::Function(function) if attribute.is_some() && function.is_conditional() => {
                let function = function.as_written();
                quote!(#attribute #function)
            }
            Item::Function(function) => function.plain(),
            Item::Macro(attrs, tokens, _) | Item::Other(attrs, tokens) => {
                let attrs = attrs.plain();
                quote!(#attrs #(#tokens)*)
            }
        });
        let contents = [self.inner_attrs.clone()].into_iter().chain(items).collect();
        let (head, braces) = (&self.head, regrouped(&self.braces, contents));
        Some(quote!(#head #braces))
    }
}

/// An error that goes away with its item under `#[cfg]`.
fn refusal(attrs: &Attributes, blamed: &impl ToTokens, message: &str) -> TokenStream {
    let conditions = attrs.only(|name| name == "cfg");
    let error = Error::new_spanned(blamed, message).into_compile_error();
    quote!(#conditions #error)
}
