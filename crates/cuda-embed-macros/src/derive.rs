//! `#[derive(DeviceType)]` and `#[derive(ExternType)]`: describe a type for the checks.

use std::collections::HashMap;

use cuda_embed_syntax::mentions;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Index, Member, PathArguments};

use crate::check::{host_type_of, regrouped, type_of};
use crate::root::Root;

/// Also implements cudarc's marker traits, where they hold.
pub fn device_type(input: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    let (root, ident, is_generic) =
        (Root::Runtime, &input.ident, !input.generics.params.is_empty());
    let (private, driver) = (quote!(#root::__private), quote!(#root::cudarc::driver));
    let types = FieldTypes::of(&input, |field| field_type(field, ident, is_generic));
    let description =
        description(root, &input, &types, types.distinct.iter().map(type_of).collect())?;

    let types = &types.distinct;
    let required = if is_generic { quote!(#(#types: #root::DeviceType,)*) } else { quote!() };
    let description = quote!(const TYPE: #private::TypeRef = #description;);
    let mut code = implement(&input, &quote!(#root::DeviceType), &required, description);
    code.extend(implement(&input, &quote!(#driver::DeviceRepr), &required, quote!()));

    // A false bound with no generics in it is an error. Under `for<>` it only turns the impl off.
    let zero_bits = quote!(#driver::ValidAsZeroBits);
    if let Data::Enum(data) = &input.data {
        let variants = data.variants.iter().map(|variant| &variant.ident);
        let values = quote!(&[#(#ident::#variants as i128),*]);
        let has_zero =
            quote!(for<'__any> #private::HasZero<{ #private::has_zero(#values) }>: #zero_bits);
        code.extend(implement(&input, &zero_bits, &has_zero, quote!()));
        return Ok(code);
    }
    for marker in [quote!(#root::AnyBits), zero_bits] {
        let bounds = quote!(#required #(for<'__any> #types: #marker,)*);
        code.extend(implement(&input, &marker, &bounds, quote!()));
    }
    Ok(code)
}

pub fn extern_type(root: Root, input: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    let ident = &input.ident;
    if !input.generics.params.is_empty() {
        let why = "an `ExternType` cannot be generic: derive `DeviceType`, or declare one struct for each type";
        return Err(Error::new_spanned(&input.generics, why));
    }
    let types = FieldTypes::of(&input, |field| without_self(field.ty.to_token_stream(), ident));
    let described =
        types.distinct.iter().map(|ty| Ok(host_type_of(root, &syn::parse2(ty.clone())?)));
    let description = description(root, &input, &types, described.collect::<syn::Result<_>>()?)?;
    Ok(quote! {
        #[automatically_derived]
        impl #root::ExternType for #ident {
            const DESCRIPTION: #root::__private::TypeRef = #description;
        }
    })
}

/// The types of a struct's or union's fields. Each is named once, however many fields have it,
/// since rustc's time grows with the square of a `where` clause.
struct FieldTypes<'a> {
    distinct: Vec<TokenStream>,
    /// Each field, and its type's index.
    fields: Vec<(&'a Field, usize)>,
}

impl<'a> FieldTypes<'a> {
    fn of(input: &'a DeriveInput, spelled: impl Fn(&Field) -> TokenStream) -> Self {
        let fields: Vec<_> = match &input.data {
            Data::Struct(data) => data.fields.iter().collect(),
            Data::Union(data) => data.fields.named.iter().collect(),
            Data::Enum(_) => Vec::new(),
        };
        let (mut distinct, mut indices) = (Vec::new(), HashMap::new());
        let indexed = |field| {
            let ty = spelled(field);
            let index = indices.entry(ty.to_string()).or_insert_with(|| {
                distinct.push(ty);
                distinct.len() - 1
            });
            (field, *index)
        };
        Self { fields: fields.into_iter().map(indexed).collect(), distinct }
    }
}

/// An expression for the type's `TypeRef`, given one for each of the distinct `types`.
fn description(
    root: Root,
    input: &DeriveInput,
    types: &FieldTypes,
    described: Vec<TokenStream>,
) -> syn::Result<TokenStream> {
    let reprs = reprs(input)?;
    let has = |repr: &str| reprs.iter().any(|known| known == repr);
    let (ident, private) = (&input.ident, quote!(#root::__private));
    let shape = match &input.data {
        Data::Enum(data) => return enumeration(root, ident, data, &reprs),
        _ if has("transparent") => return Ok(quote!(#private::transparent(&[#(#described),*]))),
        _ if !has("C") => {
            let why =
                format!("`{ident}` needs `#[repr(C)]`: without it, Rust may reorder the fields");
            return Err(Error::new(ident.span(), why));
        }
        Data::Struct(_) => quote!(Struct),
        Data::Union(_) => quote!(Union),
    };
    let is_generic = !input.generics.params.is_empty();
    let (this, name) =
        (if is_generic { quote!(Self) } else { quote!(#ident) }, ident.unraw().to_string());
    let fields = types.fields.iter().enumerate().map(|(position, (field, index))| {
        let name = field.ident.as_ref().map_or(position.to_string(), |ident| ident.unraw().to_string());
        let member = field.ident.clone().map_or(Member::Unnamed(Index::from(position)), Member::Named);
        let ty = &described[*index];
        quote!(#private::Field { name: #name, offset: ::core::mem::offset_of!(#this, #member), ty: #ty })
    });
    let ty = quote!(#private::Type::of::<#this>(#name, #private::Shape::#shape(&const { [#(#fields),*] })));
    Ok(if is_generic {
        quote!(#private::TypeRef::new(&const { #ty }))
    } else {
        // Unlike a `const`, a `static` can take part in a cycle: a node may point to a node.
        quote!({
            static __DESCRIPTION: #private::Type = #ty;
            #private::TypeRef::new(&__DESCRIPTION)
        })
    })
}

fn enumeration(
    root: Root,
    ident: &Ident,
    data: &DataEnum,
    reprs: &[String],
) -> syn::Result<TokenStream> {
    let with_fields = data.variants.iter().filter(|variant| !variant.fields.is_empty());
    crate::combined(with_fields.map(|variant| {
        Error::new_spanned(
            &variant.fields,
            "a C++ enum is only a number, so a variant cannot have fields",
        )
    }))?;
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
    if reprs.iter().any(|repr| repr == "align") {
        let why =
            format!("`align` pads `{ident}`, and C++ would read the padding as part of its value");
        return Err(Error::new(ident.span(), why));
    }

    let private = quote!(#root::__private);
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let (name, names) =
        (ident.unraw().to_string(), variants.iter().map(|ident| ident.unraw().to_string()));
    Ok(quote! {
        #private::TypeRef::new(&const {
            #private::Type::of::<Self>(#name, #private::Shape::Enum(
                #private::Sign::#sign,
                &[#(#private::Variant { name: #names, value: Self::#variants as i128 }),*],
            ))
        })
    })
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
    // The user's path is kept, so that another type of that name must still be a `DeviceType`.
    if let syn::Type::Path(mut address) = field.ty.clone()
        && let Some(last) = address.path.segments.last_mut().filter(|it| it.ident == "DeviceAddr")
        && mentions(ty.clone(), &|ident| ident == owner || ident == "Self")
    {
        last.arguments = PathArguments::AngleBracketed(syn::parse_quote!(<::core::ffi::c_void>));
        return address.into_token_stream();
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
        TokenTree::Group(old) => regrouped(&old, without_self(old.stream(), owner)),
        other => other,
    };
    tokens.into_iter().map::<TokenTree, _>(replace).collect()
}
