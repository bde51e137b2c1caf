//! The macros of cuda-embed. Use them through `cuda-embed-runtime` or `cuda-embed-types`.
//!
//! Each one parses its input, looks it up in the manifest that the build script wrote (`package`,
//! `lookup`), and expands. A macro sees only how a type is spelled, so it does not compare types: it
//! writes a `const` in which the compiler compares the Rust type with the C++ one from `tables`.
//!
//! `embed!` and `bind!` write their output as text, which rustc reads many times faster than an
//! unoptimised macro can build tokens. The others use `quote`, to keep the user's spans.

mod bind;
mod calls;
mod check;
mod cpp_names;
mod derive;
mod embed;
mod externs;
mod given;
mod global;
mod kernel;
mod layout;
mod lookup;
mod package;
mod param_names;
mod root;
mod tables;

use proc_macro::TokenStream;

use root::Root;

/// Puts the modules that build.rs compiled into this crate. Write it once, at the crate's root.
///
/// It makes `mod cuda_modules`, with a `static Module` for each: `math` is `cuda_modules::MATH`.
/// `embed!(pub)` exports them. A binary or test beside a library that embeds writes
/// `use my_lib::cuda_modules;` in place of a second `embed!`, so that there is one copy of the code and
/// of each device variable.
///
/// ```ignore
/// cuda_embed_runtime::embed!();
///
/// let targets = cuda_modules::MATH.targets();
/// ```
#[proc_macro]
pub fn embed(input: TokenStream) -> TokenStream {
    embed::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares all that a module offers: launchers, variables, constants and their types. For a library,
/// it declares every `extern "C"` function.
///
/// ```ignore
/// mod math {
///     cuda_embed_runtime::bind!("math");
/// }
/// ```
///
/// Namespaces become modules, and template arguments a suffix: `img::fill<float, 4>` is
/// `math::img::fill_f32_4`.
///
/// | Option | Meaning |
/// |---|---|
/// | `only = ["gemm_*"]` | Only these kernels, variables or functions. Constants and exported types are always written. |
/// | `except = ["scale(double*)"]` | Leaves these out. Overloads would get one name, so all but one must go. |
/// | `read_only = ["lhs"]` | Treats these pointer parameters as if they had `const`. |
/// | `types = [Params = crate::Params]` | Uses your type, which is checked, in place of writing one. |
#[proc_macro]
pub fn bind(input: TokenStream) -> TokenStream {
    bind::expand(Root::Runtime, input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares every `extern "C"` function of a library, and the types that they take:
/// `bind!("ops")`.
///
/// `only = ["launch_*"]` and `except = [..]` choose functions. `read_only = ["x"]` makes those pointers
/// `*const`, and `types = [Params = crate::Params]` uses your type in place of writing one.
#[proc_macro]
pub fn standalone_bind(input: TokenStream) -> TokenStream {
    bind::expand(Root::Types, input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[doc = include_str!("externs/usage.md")]
#[proc_macro_attribute]
pub fn cuda_extern(options: TokenStream, item: TokenStream) -> TokenStream {
    externs::expand(Root::Runtime, options.into(), item.into()).into()
}

#[doc = include_str!("externs/usage.md")]
#[proc_macro_attribute]
pub fn standalone_cuda_extern(options: TokenStream, item: TokenStream) -> TokenStream {
    externs::expand(Root::Types, options.into(), item.into()).into()
}

/// Turns an `unsafe fn` into the launcher of the kernel of that name. If its parameters disagree with
/// the compiled kernel's, it does not compile.
///
/// ```ignore
/// #[cuda_kernel]
/// unsafe fn saxpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
///
/// unsafe { saxpy(&stream, Launch::for_elements(1000), 1000, 2.0, &x, &mut y)? };
/// ```
///
/// The launcher takes a `&CudaStream` and a `Launch` first, and returns `Result<(), Error>`.
///
/// | Declared | In C++ | The call passes |
/// |---|---|---|
/// | a `DeviceType` | the scalar, struct or enum | the value |
/// | `&[T]` | `const T*` | `&buffer` |
/// | `&mut [T]` | `T*` or `const T*` | `&mut buffer` |
/// | `Option<&[T]>`, `Option<&mut [T]>` | a pointer that may be null | `Some(&buffer)`, `Null` |
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "img::fill<float, 4>"` | The kernel's C++ name, or its symbol. `"scale(float*, int)"` picks an overload. |
/// | `module = "math"` | Looks only in that module. |
/// | `file = "kernels/a.cu"` | Picks among `static` kernels of one name. |
/// | `name = "fill<{T}, {N}>"`, `name = "affine_{T}"` | Makes a generic function launch a family. The trait `FillKernel<N>` says for which `T`. |
/// | `types = [F8E4M3 = "f8_e4m3"]`, `bound = Name` | How a family's names spell a type, and what to call its trait. |
/// | `#[read_only]` on a parameter | Lets `&[T]` meet a `T*` that the kernel only reads. |
/// | `#[unchecked]` on a parameter | Compares only its size. |
///
/// A body that is one string is the kernel's C++, if build.rs names this file with `Module::inline`:
///
/// ```ignore
/// #[cuda_kernel]
/// unsafe fn scale(n: u32, a: f32, y: &mut [f32]) {
///     r#"unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///        if (i < n) y[i] *= a;"#
/// }
/// ```
#[proc_macro_attribute]
pub fn cuda_kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(options.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Binds a `static` to the `__constant__` or `__device__` variable of that name, and checks its type.
///
/// ```ignore
/// #[cuda_global]
/// static COEFFS: Global<[f32; 16]>;
///
/// COEFFS.write(&stream, &[0.5; 16])?;
/// ```
///
/// If no variable has exactly the name, letter case and underscores are ignored. It takes `name`,
/// `module` and `file`, as `#[cuda_kernel]` does.
#[proc_macro_attribute]
pub fn cuda_global(options: TokenStream, item: TokenStream) -> TokenStream {
    global::expand(options.into(), item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Describes a `#[repr(C)]` struct or union, a `#[repr(transparent)]` wrapper, or an enum with an
/// integer `repr`, so that it can be compared with its C++ twin.
///
/// It also implements cudarc's `DeviceRepr`, and `ValidAsZeroBits` and `AnyBits` where they hold.
///
/// ```ignore
/// #[derive(Clone, Copy, DeviceType)]
/// #[repr(C)]
/// struct Body {
///     position: [f32; 3],
///     mass: f32,
/// }
/// ```
#[proc_macro_derive(DeviceType)]
pub fn derive_device_type(input: TokenStream) -> TokenStream {
    derive::device_type(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Describes a type that a host function takes, so that `#[cuda_extern]` compares it field by field.
#[proc_macro_derive(ExternType)]
pub fn derive_extern_type(input: TokenStream) -> TokenStream {
    let code = derive::extern_type(Root::Runtime, input.into());
    code.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Describes a type that a host function takes, so that `#[cuda_extern]` compares it field by field.
#[proc_macro_derive(StandaloneExternType)]
pub fn derive_standalone_extern_type(input: TokenStream) -> TokenStream {
    let code = derive::extern_type(Root::Types, input.into());
    code.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Reads code that a macro wrote as text.
fn tokens(code: &str) -> syn::Result<proc_macro2::TokenStream> {
    let unreadable = |error| {
        let message = format!("a bug in cuda-embed-macros: its output is not Rust: {error}");
        syn::Error::new(proc_macro2::Span::call_site(), message)
    };
    Ok(code.parse::<TokenStream>().map_err(unreadable)?.into())
}

/// All of `errors` as one.
fn combined(errors: impl IntoIterator<Item = syn::Error>) -> syn::Result<()> {
    let all = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    });
    all.map_or(Ok(()), Err)
}
