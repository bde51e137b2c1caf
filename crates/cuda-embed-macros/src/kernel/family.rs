//! A generic launcher for a family of kernels.
//!
//! A trait is implemented for the arguments of each compiled member, and names that member's kernel.
//! The launcher requires the trait, so a call with other arguments does not compile.

use std::collections::BTreeMap;

use cuda_embed_manifest::Kernel;
use cuda_embed_syntax::{Declaration, Options};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Error, GenericParam, Generics};

use super::checks;
use super::pattern::{Argument, Pattern};
use crate::bind::idents::camel_case;
use crate::cpp_names;
use crate::lookup::{self, Found, Item};
use crate::package::{Module, Package};

pub struct Family<'a> {
    declaration: &'a Declaration,
    options: &'a Options,
    /// The trait's name.
    bound: Ident,
    /// The launcher's type and const parameters, without their bounds.
    params: Vec<GenericParam>,
    /// The position among `params` of the first type, which the trait is implemented for.
    subject: Option<usize>,
}

pub struct Member<'a> {
    arguments: Vec<Argument>,
    pub found: Found<'a, Kernel>,
}

impl<'a> Family<'a> {
    pub fn new(declaration: &'a Declaration, options: &'a Options) -> Self {
        let own_name = camel_case(&declaration.ident.unraw().to_string());
        let default = Ident::new(&format!("{own_name}Kernel"), declaration.ident.span());
        let params = declaration.generics.params.iter().filter_map(|param| match param {
            GenericParam::Type(param) => Some(GenericParam::Type(param.ident.clone().into())),
            GenericParam::Const(_) => Some(param.clone()),
            GenericParam::Lifetime(_) => None,
        });
        let params: Vec<_> = params.collect();
        let subject = params.iter().position(|param| matches!(param, GenericParam::Type(_)));
        Self {
            declaration,
            options,
            bound: options.bound.clone().unwrap_or(default),
            params,
            subject,
        }
    }

    /// `T` and `FillKernel<N>`, given an item for each parameter.
    fn subject_and_trait(&self, mut items: Vec<TokenStream>) -> (TokenStream, TokenStream) {
        let subject = self.subject.map_or(quote!(()), |index| items.remove(index));
        let bound = &self.bound;
        (subject, quote!(#bound<#(#items),*>))
    }

    fn own_subject_and_trait(&self) -> (TokenStream, TokenStream) {
        self.subject_and_trait(self.params.iter().map(|it| name(it).to_token_stream()).collect())
    }

    /// The launcher's generics, with the trait as a bound.
    pub fn generics(&self) -> Generics {
        let (mut generics, (subject, bound)) =
            (self.declaration.generics.clone(), self.own_subject_and_trait());
        generics.make_where_clause().predicates.push(syn::parse_quote!(#subject: #bound));
        generics
    }

    /// An expression for the module and the index of the kernel to launch.
    pub fn kernel(&self) -> TokenStream {
        let (subject, bound) = self.own_subject_and_trait();
        quote!(<#subject as #bound>::__kernel())
    }

    pub fn definition(&self) -> TokenStream {
        let (visibility, launcher) = (&self.declaration.visibility, self.declaration.ident.unraw());
        let params = self.params.iter().map(ToTokens::to_token_stream).collect();
        let (_, signature) = self.subject_and_trait(params);
        let doc = format!(
            "The kernel `{}` was compiled, so `{launcher}` can launch it.",
            self.options.name
        );

        // The compiler fills the holes of this message, and knows the subject as `Self`.
        let mut shown: String = self.options.name.split_whitespace().collect::<Vec<_>>().join(" ");
        shown = shown.replace("{ ", "{").replace(" }", "}");
        if let Some(index) = self.subject {
            shown = shown.replace(&format!("{{{}}}", name(&self.params[index])), "{Self}");
        }
        let message = format!("no kernel `{shown}` was compiled");
        let cure = match cpp_names::split(&shown) {
            (_, "") => "define it in the module's source".to_owned(),
            _ => format!(
                "add `.instantiate(\"{shown}\")` to its module in build.rs, with C++'s names for the types"
            ),
        };
        let spelled = "if its name spells the type in another way, say so: \
                       `#[cuda_kernel(types = [Rust = \"spelling\"])]`";
        quote! {
            #[doc = #doc]
            #[allow(dead_code)]
            #[diagnostic::on_unimplemented(message = #message, note = #cure, note = #spelled)]
            #visibility trait #signature {
                #[doc(hidden)]
                fn __kernel() -> (&'static ::cuda_embed_runtime::Module, usize);
            }
        }
    }

    /// The trait for all arguments, where the members are not known.
    pub fn blanket(&self, kernel: TokenStream) -> TokenStream {
        let (params, (subject, bound)) = (&self.params, self.own_subject_and_trait());
        let body = method(kernel);
        quote!(impl<#(#params),*> #bound for #subject { #body })
    }

    /// The trait for one member, and the checks of its parameters.
    pub fn implementation(
        &self,
        member: &Member,
        errors: &mut Vec<Error>,
    ) -> syn::Result<TokenStream> {
        let arguments: Vec<_> = member.arguments.iter().map(|it| it.tokens.clone()).collect();
        let definitions = self.params.iter().zip(&arguments).map(|(param, value)| match param {
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                let value = value.clone().into_iter().flat_map(|braces| match braces {
                    proc_macro2::TokenTree::Group(group) => group.stream(),
                    other => other.into(),
                });
                quote!(const #ident: #ty = #(#value)*;)
            }
            _ => quote!(type #param = #value;),
        });
        let definitions: TokenStream = definitions.collect();
        let checks = checks::of(self.declaration, &Generics::default(), &member.found, errors)?;
        let (module, index) = (crate::tokens(&member.found.module.path())?, member.found.index);
        let ((subject, bound), body) =
            (self.subject_and_trait(arguments), method(quote!((&#module, #index))));
        Ok(quote! {
            #[allow(unused_braces)]
            impl #bound for #subject { #body }
            #[allow(dead_code)]
            const _: () = { #definitions #checks };
        })
    }

    /// The compiled members, or else the module of a check-only build, which may hold any.
    pub fn members<'p>(
        &self,
        package: &'p Package,
    ) -> syn::Result<Result<Vec<Member<'p>>, &'p Module>> {
        let pattern = Pattern::new(self.options, &self.declaration.generics)?;
        let modules = lookup::modules(package, self.options)?;
        if let Some(module) = modules.iter().find(|module| !module.is_described) {
            return Ok(Err(module));
        }
        let mut by_namespace = BTreeMap::<&str, Vec<Member>>::new();
        for &module in &modules {
            for (index, kernel) in module.interface.kernels.iter().enumerate() {
                for name in kernel.names.iter().chain([&kernel.symbol]) {
                    for arguments in pattern.matches(name) {
                        let found = Found { module, index, item: Some(kernel) };
                        let members = by_namespace.entry(pattern.outer_namespaces(name));
                        members.or_default().push(Member { arguments, found });
                    }
                }
            }
        }
        let mut members = BTreeMap::<Vec<String>, (Option<Rank>, Member)>::new();
        for member in self.in_one_namespace(by_namespace)? {
            let id = Vec::from_iter(member.arguments.iter().map(|it| it.id.clone()));
            let rank = member.found.item.map(|kernel| self.rank(kernel));
            let Some((known_rank, known)) = members.get(&id) else {
                members.insert(id, (rank, member));
                continue;
            };
            if rank == *known_rank || known.found.module.name != member.found.module.name {
                self.refuse_twins(known, &member)?;
            } else if rank < *known_rank {
                members.insert(id, (rank, member));
            }
        }
        if members.is_empty() {
            return Err(self.options.error(self.no_members()));
        }
        Ok(Ok(members.into_values().map(|(_, member)| member).collect()))
    }

    /// The kernels that the name gives in full, or else those of the only namespace that has any.
    fn in_one_namespace<'p>(
        &self,
        mut by_namespace: BTreeMap<&str, Vec<Member<'p>>>,
    ) -> syn::Result<Vec<Member<'p>>> {
        if by_namespace.len() < 2 || by_namespace.contains_key("") {
            return Ok(by_namespace.pop_first().map(|(_, members)| members).unwrap_or_default());
        }
        let name = self.options.name.trim();
        let mut message = format!("`{name}` names kernels in several namespaces; choose one with:");
        for (namespace, members) in by_namespace {
            let (name, example) = (format!("{namespace}{name}"), cite(&members[0]));
            message += &format!("\n`name = {name:?}` for {example}");
        }
        Err(self.options.error(message))
    }

    fn rank(&self, kernel: &Kernel) -> Rank {
        let arguments = cpp_names::split(kernel.name()).1;
        Rank {
            is_other_overload: !checks::could_be(self.declaration, kernel),
            has_plain_char: cpp_names::key(arguments).contains(&"char"),
            has_long_long: arguments.contains("long long"),
        }
    }

    fn refuse_twins(&self, first: &Member, second: &Member) -> syn::Result<()> {
        let (first, second) = (cite(first), cite(second));
        if first == second {
            return Ok(());
        }
        Err(self.options.error(format!(
            "two kernels fit `{}` with the same arguments:\n{first}\n{second}\n\
             choose with `module = \"...\"`, or with a namespace in the name",
            self.options.name
        )))
    }

    fn no_members(&self) -> String {
        let name = &self.options.name;
        let cure = match cpp_names::split(name) {
            (_, "") => "inside an identifier, a type is spelled as in Rust, such as `f32`",
            _ => "add `.instantiate(\"...\")` to its module in build.rs, once for each instance",
        };
        format!(
            "no compiled kernel fits `{name}`\n{cure}\n\
             for your own type or another spelling, add `types = [Rust = \"spelling\"]`"
        )
    }
}

/// Of two kernels of one module that fit the same Rust arguments, the lesser is meant.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    is_other_overload: bool,
    has_plain_char: bool,
    has_long_long: bool,
}

fn cite(Member { found, .. }: &Member) -> String {
    let kernel = found.item.map(|it| it.declaration() + &lookup::at(it.location()));
    format!("{} in module `{}`", kernel.unwrap_or_default(), found.module.name)
}

fn method(kernel: TokenStream) -> TokenStream {
    quote! {
        #[inline(always)]
        fn __kernel() -> (&'static ::cuda_embed_runtime::Module, usize) { #kernel }
    }
}

fn name(param: &GenericParam) -> &Ident {
    match param {
        GenericParam::Type(param) => &param.ident,
        GenericParam::Const(param) => &param.ident,
        GenericParam::Lifetime(param) => &param.lifetime.ident,
    }
}
