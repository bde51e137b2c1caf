//! `#[derive(DeviceType)]`: describes a type for the checks, and implements cudarc's marker traits.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Index, Member};

use crate::check::{mentions, type_of};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    let reprs = reprs(&input)?;
    let has = |repr: &str| reprs.iter().any(|known| known == repr);
    let (shape, fields): (_, Vec<_>) = match &input.data {
        Data::Enum(data) => return enumeration(&input, data, &reprs),
        Data::Struct(data) => (quote!(Struct), data.fields.iter().collect()),
        Data::Union(data) => (quote!(Union), data.fields.named.iter().collect()),
    };
    if !has("C") && !has("transparent") {
        let why = format!(
            "`{}` needs `#[repr(C)]`: without it, Rust may reorder the fields",
            input.ident
        );
        return Err(Error::new(input.ident.span(), why));
    }

    let (ident, is_generic) = (&input.ident, !input.generics.params.is_empty());
    let (private, name) = (quote!(::cuda_embed_runtime::__private), ident.unraw().to_string());
    let this = if is_generic { quote!(Self) } else { quote!(#ident) };
    let types: Vec<_> = fields.iter().map(|field| field_type(field, ident, is_generic)).collect();
    let described = types.iter().map(type_of);

    let description = if has("transparent") {
        quote!(#private::transparent(&[#(#described),*]))
    } else {
        let members = fields.iter().enumerate().map(|(index, field)| {
            field.ident.clone().map_or_else(|| Member::Unnamed(Index::from(index)), Member::Named)
        });
        let names = members.clone().map(|member| match member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        });
        let ty = quote!(#private::Type::of::<#this>(#name, #private::Shape::#shape(&[#(
            #private::Field { name: #names, offset: ::core::mem::offset_of!(#this, #members), ty: #described }
        ),*])));
        if is_generic {
            quote!(#private::TypeRef::new(&const { #ty }))
        } else {
            // Unlike a `const`, a `static` can take part in a cycle: a node may point to a node.
            quote!({
                static __DESCRIPTION: #private::Type = #ty;
                #private::TypeRef::new(&__DESCRIPTION)
            })
        }
    };

    let (runtime, driver) =
        (quote!(::cuda_embed_runtime), quote!(::cuda_embed_runtime::cudarc::driver));
    let required = if is_generic { quote!(#(#types: #runtime::DeviceType,)*) } else { quote!() };
    // A false bound with no generics in it is an error. Under `for<>` it only turns the impl off.
    let each = |bound: TokenStream| quote!(#required #(for<'__any> #types: #bound,)*);
    let (any_bits, zero_bits) = (quote!(#runtime::AnyBits), quote!(#driver::ValidAsZeroBits));
    Ok(TokenStream::from_iter([
        implement(
            &input,
            &quote!(#runtime::DeviceType),
            &required,
            quote!(const TYPE: #private::TypeRef = #description;),
        ),
        implement(&input, &quote!(#driver::DeviceRepr), &required, quote!()),
        implement(&input, &any_bits, &each(any_bits.clone()), quote!()),
        implement(&input, &zero_bits, &each(zero_bits.clone()), quote!()),
    ]))
}

fn enumeration(input: &DeriveInput, data: &DataEnum, reprs: &[String]) -> syn::Result<TokenStream> {
    let with_fields = data.variants.iter().filter(|variant| !variant.fields.is_empty());
    crate::combined(with_fields.map(|variant| {
        Error::new_spanned(
            &variant.fields,
            "a C++ enum is only a number, so a variant cannot have fields",
        )
    }))?;
    let ident = &input.ident;
    let sign = reprs.iter().find_map(|repr| match repr.as_bytes() {
        [b'i', ..] => Some(quote!(Signed)),
        [b'u', ..] => Some(quote!(Unsigned)),
        b"C" => Some(quote!(Either)),
        _ => None,
    });
    let Some(sign) = sign else {
        let why = format!(
            "`{ident}` needs the size that C++ gives it: add `#[repr(i32)]` or another integer"
        );
        return Err(Error::new(ident.span(), why));
    };

    let (private, driver) =
        (quote!(::cuda_embed_runtime::__private), quote!(::cuda_embed_runtime::cudarc::driver));
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let (name, names) =
        (ident.unraw().to_string(), variants.iter().map(|ident| ident.unraw().to_string()));
    let description = quote! {
        const TYPE: #private::TypeRef = #private::TypeRef::new(&const {
            #private::Type::of::<Self>(#name, #private::Shape::Enum(
                #private::Sign::#sign,
                &[#(#private::Variant { name: #names, value: Self::#variants as i128 }),*],
            ))
        });
    };
    let zero_bits = quote!(#driver::ValidAsZeroBits);
    let has_zero = quote!(for<'__any> #private::HasZero<{ false #(| (#ident::#variants as i128 == 0))* }>: #zero_bits);
    Ok(TokenStream::from_iter([
        implement(input, &quote!(::cuda_embed_runtime::DeviceType), &quote!(), description),
        implement(input, &quote!(#driver::DeviceRepr), &quote!(), quote!()),
        implement(input, &zero_bits, &has_zero, quote!()),
    ]))
}

fn implement(
    input: &DeriveInput,
    name: &TokenStream,
    bounds: &TokenStream,
    body: TokenStream,
) -> TokenStream {
    let (ident, (generics, arguments, own)) = (&input.ident, input.generics.split_for_impl());
    let own = own.into_iter().flat_map(|clause| &clause.predicates);
    quote! {
        #[automatically_derived]
        unsafe impl #generics #name for #ident #arguments where #(#own,)* #bounds { #body }
    }
}

/// The words of the `repr` attributes, without their arguments.
fn reprs(input: &DeriveInput) -> syn::Result<Vec<String>> {
    let mut words = Vec::new();
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("repr")) {
        attr.parse_nested_meta(|repr| {
            words.extend(repr.path.get_ident().map(Ident::to_string));
            if repr.input.peek(syn::token::Paren) {
                repr.input.parse::<TokenTree>()?;
            }
            Ok(())
        })?;
    }
    Ok(words)
}

/// The field's type in a form that the description can name.
fn field_type(field: &Field, owner: &Ident, is_generic: bool) -> TokenStream {
    let ty = field.ty.to_token_stream();
    if !is_generic {
        return without_self(ty, owner);
    }
    // There are no generic `static`s, so a generic node's pointer to a node goes undescribed.
    let is_address = matches!(&field.ty, syn::Type::Path(path)
        if path.path.segments.last().is_some_and(|last| last.ident == "DeviceAddr"));
    if is_address && mentions(ty.clone(), &|ident| ident == owner || ident == "Self") {
        return quote!(::cuda_embed_runtime::DeviceAddr<::core::ffi::c_void>);
    }
    ty
}

fn without_self(tokens: TokenStream, owner: &Ident) -> TokenStream {
    let owner_at = |span: Span| {
        let mut owner = owner.clone();
        owner.set_span(span);
        owner
    };
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => owner_at(ident.span()).into(),
        TokenTree::Group(old) => {
            let mut group = Group::new(old.delimiter(), without_self(old.stream(), owner));
            group.set_span(old.span());
            group.into()
        }
        other => other,
    };
    tokens.into_iter().map::<TokenTree, _>(replace).collect()
}
