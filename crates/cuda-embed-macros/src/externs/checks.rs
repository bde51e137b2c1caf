//! Compares declarations with the compiled functions: the count and the names here, the types in rustc.
//!
//! A comparison costs rustc far more than a declaration does, and a large block has few distinct pairs
//! of a Rust type and a C++ one. So each pair is compared once, and its error lists where else it stands.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;

use cuda_embed_manifest::{self as manifest, Convention, ID_VARIABLE, Signature};
use fnv::FnvHasher;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Error;

use super::function::Function;
use super::{Options, lookup};
use crate::calls::{self, Call};
use crate::check::{Comparison, host_type_of};
use crate::lookup::at;
use crate::package::{Library, Package};
use crate::param_names;
use crate::root::Root;
use crate::tables::Table;

/// How many other places of a wrong pair an error names.
const LISTED: usize = 8;

/// The comparisons that some functions of one block need.
pub struct Checks<'a> {
    root: Root,
    options: &'a Options,
    package: &'a Package,
    pairs: Vec<Pair<'a>>,
    /// By the library's name, the Rust type as it is spelled, and the C++ value.
    indices: HashMap<(&'a str, &'a str, Call<'a>), usize, BuildHasherDefault<FnvHasher>>,
    /// The first function of each calling convention.
    conventions: Vec<(Convention, &'a Function, &'a manifest::Function)>,
}

struct Pair<'a> {
    library: &'a Library,
    call: Call<'a>,
    uses: Vec<Use<'a>>,
}

/// A parameter, or the result after the last.
struct Use<'a> {
    function: &'a Function,
    compiled: &'a manifest::Function,
    position: usize,
}

impl<'a> Checks<'a> {
    pub fn new(root: Root, options: &'a Options, package: &'a Package) -> Self {
        let (pairs, indices, conventions) = Default::default();
        Self { root, options, package, pairs, indices, conventions }
    }

    /// The error is what a macro can tell without rustc.
    pub fn add(&mut self, function: &'a Function) -> syn::Result<()> {
        let Some((library, compiled)) =
            lookup::function(self.package, self.options, function.symbol()?)?
        else {
            return Ok(());
        };
        let signature = compiled.signature.as_ref().ok_or_else(|| untyped(function, compiled))?;
        let params = function.spelled_params();
        let count = same_count(function, params.iter().map(|it| it.ty), signature, compiled)?;
        if !self.options.abi && params.iter().zip(&signature.params).any(|(a, b)| a.name != b.name)
        {
            same_order(function, signature, compiled)?;
        }
        if !self.conventions.iter().any(|(known, ..)| *known == signature.convention) {
            self.conventions.push((signature.convention, function, compiled));
        }
        for (position, call) in Call::all(signature, &library.types).into_iter().enumerate() {
            let spelled = match params.get(position).filter(|_| position < count) {
                Some(param) if param.is_unchecked => continue,
                Some(param) => param.ty,
                None => function.spelled_result(),
            };
            let index =
                *self.indices.entry((&library.name, spelled, call)).or_insert(self.pairs.len());
            if index == self.pairs.len() {
                self.pairs.push(Pair { library, call, uses: Vec::new() });
            }
            self.pairs[index].uses.push(Use { function, compiled, position });
        }
        Ok(())
    }

    /// Items that fail to compile if a function is wrong. `twins` are two functions of no parameters,
    /// from a block like the user's.
    pub fn items(&self, twins: &[Ident; 2]) -> syn::Result<TokenStream> {
        // `env!` tells rustc, and any cache in front of it, that the items depend on the manifest.
        let mut items = quote!(
            const _: &str = ::core::env!(#ID_VARIABLE);
        );
        for (convention, function, compiled) in &self.conventions {
            items.extend(same_convention(self.root, twins, *convention, function, compiled)?);
        }
        for library in &self.package.libraries {
            let pairs =
                Vec::from_iter(self.pairs.iter().filter(|it| it.library.name == library.name));
            if pairs.is_empty() {
                continue;
            }
            let given = lookup::given(self.options, library);
            let table = Table::reaching(pairs.iter().map(|pair| pair.call.ty), &library.types);
            let mut checks = crate::tokens(&table.module(self.root, &library.types))?;
            let (root, entries) =
                (self.root, given.iter().map(|(it, ty)| it.entry(self.root, ty, &library.types)));
            checks.extend(quote!(#[allow(dead_code)] const __GIVEN: &[#root::__private::Given] = &[#(#entries),*];));
            for (given, ty) in &given {
                checks.extend(given.check(root, ty, &library.types, false)?);
            }
            for pair in pairs {
                checks.extend(self.comparison(pair, &table)?);
            }
            items.extend(quote!(const _: () = { #checks };));
        }
        Ok(items)
    }

    fn comparison(&self, pair: &Pair, table: &Table) -> syn::Result<TokenStream> {
        let (root, first, others) = (self.root, &pair.uses[0], &pair.uses[1..]);
        let mut ending = cite(first.compiled);
        if !others.is_empty() {
            let listed = Vec::from_iter(others.iter().take(LISTED).map(Use::place));
            ending += &format!("\nthe same goes for {}", listed.join(", "));
            ending.extend(
                (others.len() > LISTED).then(|| format!(" and {} more", others.len() - LISTED)),
            );
        }
        let (call, is_abi) = (pair.call.expression(root, &pair.library.types), self.options.abi);
        let passed = format!("Called {{ call: {call}, is_abi: {is_abi} }}");
        let declared = first.function.declared_type(first.position, first.is_result())?;
        let blamed =
            declared.as_ref().map_or(first.function.ident.to_token_stream(), |ty| quote!(#ty));
        let rust = host_type_of(root, &declared.unwrap_or_else(|| syn::parse_quote!(())));
        let cpp = table.path_in_module(pair.call.ty);
        let check = Comparison { root, name: &first.name(), passed: &passed, rust, cpp, ending };
        check.host_expression(quote!(__GIVEN), &blamed).map(|check| quote!(const _: () = #check;))
    }
}

impl Use<'_> {
    fn theirs(&self) -> Option<&manifest::Param> {
        self.compiled.signature.as_ref()?.params.get(self.position)
    }

    fn is_result(&self) -> bool {
        self.theirs().is_none()
    }

    fn name(&self) -> String {
        let Some(theirs) = self.theirs() else { return format!("{}()", self.function.name) };
        let ours = self.function.spelled_params()[self.position].name;
        if ours.is_empty() { &theirs.name } else { ours }.to_owned()
    }

    fn place(&self) -> String {
        match self.is_result() {
            true => format!("`{}`", self.name()),
            false => format!("`{}` of `{}`", self.name(), self.function.name),
        }
    }
}

fn cite(compiled: &manifest::Function) -> String {
    format!(
        "function `{}`{}\n{}",
        compiled.name,
        at(compiled.location.as_ref()),
        compiled.declaration()
    )
}

fn untyped(function: &Function, compiled: &manifest::Function) -> Error {
    let message = format!(
        "no compiler told the types of `{}`, so this declaration cannot be checked\n\
         mark it `#[unchecked]`, or call it through a plain `extern \"C\"` function",
        compiled.name
    );
    Error::new(function.ident.span(), message)
}

/// The number of parameters before any `...`, which is as many as C++ has.
fn same_count<'a>(
    function: &Function,
    types: impl ExactSizeIterator<Item = &'a str>,
    signature: &Signature,
    compiled: &manifest::Function,
) -> syn::Result<usize> {
    let (all, theirs) = (types.len(), signature.params.len());
    let ours = all - usize::from(types.last() == Some("..."));
    let start = match (ours < all, signature.is_variadic) {
        _ if ours != theirs => {
            let plural = if ours == 1 { "" } else { "s" };
            format!("{ours} parameter{plural} in Rust but {theirs} in")
        }
        (true, false) => "`...` in Rust but not in".to_owned(),
        (false, true) => "no `...` in Rust, but there is in".to_owned(),
        _ => return Ok(ours),
    };
    Err(Error::new(function.parens.span(), format!("{start} {}", cite(compiled))))
}

fn same_order(
    function: &Function,
    signature: &Signature,
    compiled: &manifest::Function,
) -> syn::Result<()> {
    let params = &function.spelled_params()[..signature.params.len()];
    let names = Vec::from_iter(params.iter().map(|param| param.name.to_owned()));
    let mut errors = Vec::new();
    for (index, other) in param_names::traded(&names, &signature.params) {
        if !params[index].is_unchecked {
            let message = param_names::complaint(&names[index], index, other, &cite(compiled));
            errors.push(Error::new_spanned(&function.params()?[index].ident, message));
        }
    }
    crate::combined(errors)
}

/// rustc says which convention the block has, since an attribute on one function cannot see it.
fn same_convention(
    root: Root,
    [first, second]: &[Ident; 2],
    convention: Convention,
    function: &Function,
    compiled: &manifest::Function,
) -> syn::Result<TokenStream> {
    let cure = match convention {
        Convention::MsAbi => "it has `ms_abi`: declare it in an `extern \"win64\"` block",
        Convention::Unknown => "remove its calling convention attribute, or mark it `#[unchecked]`",
        _ => "declare it in an `extern \"C\"` block",
    };
    let message =
        format!("this block has another calling convention than {}\n{cure}", cite(compiled));
    let theirs = crate::tokens(&calls::convention(root, convention))?;
    // Older Rust coerces the two to one pointer type only where no type is expected.
    let is_same = quote!({
        let __twins = [#first, #second];
        #root::__private::Convention::of(__twins).is(#theirs)
    });
    let (span, root) = (function.ident.span(), root.ident(function.ident.span()));
    let check = quote_spanned!(span=> ::#root::__private::expect(#is_same, #message));
    Ok(quote!(const _: () = #check;))
}
