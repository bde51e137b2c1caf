//! Parses the `unsafe fn` under `#[cuda_kernel]`.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{
    Attribute, Error, GenericArgument, Generics, Ident, LitStr, PathArguments, ReturnType, Token,
    Type, Visibility, parenthesized,
};

use crate::tokens::{bare, mentions};

pub struct Declaration {
    pub attrs: Vec<Attribute>,
    pub visibility: Visibility,
    pub unsafety: Option<Token![unsafe]>,
    pub keyword: Token![fn],
    pub ident: Ident,
    pub generics: Generics,
    pub parens: Span,
    pub params: Vec<Param>,
    /// Of the `;` or the body.
    pub end: Span,
    /// The C++ of an inline kernel.
    pub body: Option<LitStr>,
    /// Faults that leave the rest of the declaration worth checking.
    pub errors: Vec<Error>,
}

pub struct Param {
    pub attrs: Vec<Attribute>,
    pub ident: Ident,
    /// As declared.
    pub ty: Type,
    pub kind: Kind,
    pub read_only: bool,
    pub unchecked: bool,
}

pub enum Kind {
    Value,
    Buffer {
        element: Box<Type>,
        mutable: bool,
        optional: bool,
    },
    /// Already reported.
    Invalid,
}

const NOT_A_FUNCTION: &str = "`#[cuda_kernel]` goes on a plain `unsafe fn`: \
                              `unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);`";

const LEADING_PARAMETERS: &str = "declare only the kernel's own parameters: the macro puts a stream \
                                  and a `Launch` before them";

const RUST_BODY: &str = "a kernel's body is CUDA C++ in one string, not Rust:
unsafe fn scale(n: u32, a: f32, y: &mut [f32]) {
    r#\"unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
       if (i < n) y[i] *= a;\"#
}
for a kernel in a `.cu` file, end the declaration with `;`";

impl Parse for Declaration {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut errors = Vec::new();
        let (attrs, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let unsafety: Option<Token![unsafe]> = input.parse()?;
        let keyword: Token![fn] =
            input.parse().map_err(|error| Error::new(error.span(), NOT_A_FUNCTION))?;
        if unsafety.is_none() {
            let why = "a kernel can index out of bounds, so its launcher must be an `unsafe fn`";
            errors.push(Error::new(keyword.span, why));
        }
        let (ident, mut generics) = (input.parse()?, input.parse::<Generics>()?);

        let list;
        let parens = parenthesized!(list in input).span.join();
        if let Some(stream) = skip_param_of(&list, "CudaStream") {
            errors.push(Error::new_spanned(stream, LEADING_PARAMETERS));
            skip_param_of(&list, "Launch");
        }
        let mut params = Vec::new();
        while !list.is_empty() {
            params.push(param(&list, &mut errors)?);
            if !list.is_empty() {
                list.parse::<Token![,]>()?;
            }
        }
        if let ReturnType::Type(_, ty) = input.parse()? {
            let why =
                "a kernel returns nothing; its launcher gets `-> Result<(), Error>` from the macro";
            errors.push(Error::new_spanned(ty, why));
        }
        generics.where_clause = input.parse()?;

        let end: TokenTree = input.parse()?;
        let mut body = None;
        if let TokenTree::Group(block) = &end {
            body = one_string(block.stream()).filter(|_| block.delimiter() == Delimiter::Brace);
            errors.extend(body.is_none().then(|| Error::new(block.span(), RUST_BODY)));
        }
        let end = end.span();
        Ok(Self {
            attrs,
            visibility,
            unsafety,
            keyword,
            ident,
            generics,
            parens,
            params,
            end,
            body,
            errors,
        })
    }
}

fn one_string(body: TokenStream) -> Option<LitStr> {
    let string = |input: ParseStream| {
        let string = input.parse()?;
        input.parse::<Option<Token![;]>>()?;
        Ok(string)
    };
    string.parse2(body).ok()
}

/// Takes the next parameter, if its type has the word `type_name` in it.
fn skip_param_of(input: ParseStream, type_name: &str) -> Option<Type> {
    let ahead = input.fork();
    let ty: Type = param(&ahead, &mut Vec::new()).ok()?.ty;
    ahead.parse::<Option<Token![,]>>().ok()?;
    mentions(ty.to_token_stream(), &|ident| ident == type_name).then(|| {
        input.advance_to(&ahead);
        ty
    })
}

fn param(input: ParseStream, errors: &mut Vec<Error>) -> syn::Result<Param> {
    let mut attrs = input.call(Attribute::parse_outer)?;
    if input.peek(Token![self]) || !input.peek(Ident::peek_any) || !input.peek2(Token![:]) {
        return Err(input.error("a kernel's parameter is written `name: Type`"));
    }
    let ident = input.call(Ident::parse_any)?;
    input.parse::<Token![:]>()?;
    let ty: Type = input.parse()?;
    let kind = kind(&ty).unwrap_or_else(|why| {
        errors.push(Error::new_spanned(&ty, why));
        Kind::Invalid
    });

    let mut take = |name: &str| attrs.extract_if(.., |attr| attr.path().is_ident(name)).last();
    let (read_only, unchecked) = (take("read_only"), take("unchecked"));
    if let Some(cfg) = take("cfg") {
        errors.push(Error::new_spanned(
            cfg,
            "a kernel has one list of parameters: put `#[cfg]` on the function",
        ));
    }
    if let (Some(attr), Kind::Value | Kind::Buffer { mutable: true, .. }) = (&read_only, &kind) {
        errors
            .push(Error::new_spanned(attr, "`#[read_only]` is for a `&[T]` or an `Option<&[T]>`"));
    }
    Ok(Param {
        attrs,
        ident,
        ty,
        kind,
        read_only: read_only.is_some(),
        unchecked: unchecked.is_some(),
    })
}

fn kind(ty: &Type) -> Result<Kind, &'static str> {
    let inner = option_argument(ty);
    match bare(inner.unwrap_or(ty)) {
        Type::Reference(reference) => match bare(&reference.elem) {
            Type::Slice(slice) => Ok(Kind::Buffer {
                element: slice.elem.clone(),
                mutable: reference.mutability.is_some(),
                optional: inner.is_some(),
            }),
            _ => Err(
                "declare a pointer as `&[T]` or `&mut [T]`, even to one `T`; the launcher then takes \
                      device buffers such as `CudaSlice<T>`",
            ),
        },
        Type::Ptr(_) => {
            Err("a raw pointer is a host address: declare `&[T]` or `&mut [T]`, which also take \
                             a `DeviceAddr<T>`")
        }
        Type::ImplTrait(_) => {
            Err("declare `&[T]`, `&mut [T]`, an `Option` of one, or a `DeviceType`")
        }
        _ if inner.is_some() => {
            Err("only a pointer can be optional: `Option<&[T]>` or `Option<&mut [T]>`")
        }
        _ => Ok(Kind::Value),
    }
}

fn option_argument(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(argument) = arguments.args.first()? else { return None };
    Some(argument)
}

impl Param {
    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// The type that crosses to the device: a buffer's element, or the value.
    pub fn device_type(&self) -> &Type {
        match &self.kind {
            Kind::Buffer { element, .. } => element,
            Kind::Value | Kind::Invalid => &self.ty,
        }
    }
}
