//! The macros of cuda-embed. Use them through `cuda-embed-runtime`.
//!
//! Each one parses its input, looks it up in the manifest that the build script wrote (`package`,
//! `lookup`), and expands. A macro sees only how a type is spelled, so it does not compare types: it
//! writes a `const` in which the compiler compares the Rust type with the C++ one from `tables`.
//!
//! `embed!` and `bind!` write their output as text, which rustc reads many times faster than an
//! unoptimised macro can build tokens. The others use `quote`, to keep the user's spans.

mod bind;
mod check;
mod cpp_names;
mod derive;
mod embed;
mod global;
mod kernel;
mod layout;
mod lookup;
mod options;
mod package;
mod tables;

use proc_macro::TokenStream;

/// Puts the modules that build.rs compiled into this crate. Write it once, at the crate's root.
///
/// It makes `mod cuda_modules`, with a `static Module` for each: `math` is `cuda_modules::MATH`.
/// `embed!(pub)` exports them. A binary or test beside a library that embeds writes
/// `use my_lib::cuda_modules;` in place of a second `embed!`, so that there is one copy of the code and
/// of each device variable.
#[proc_macro]
pub fn embed(input: TokenStream) -> TokenStream {
    embed::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a launcher for every kernel of a module, and the structs, unions and enums that they take.
///
/// ```ignore
/// mod math {
///     cuda_embed_runtime::bind!("math");
/// }
/// ```
///
/// Namespaces become modules, and template arguments a suffix: `img::fill<float, 4>` is
/// `math::img::fill_f32_4`. Two kernels that would get one name, as overloads do, are an error:
/// `bind!("math", except = ["scale(double*)"])` leaves one out, to be declared with `#[cuda_kernel]`.
#[proc_macro]
pub fn bind(input: TokenStream) -> TokenStream {
    bind::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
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
/// If no variable has exactly the name, letter case and underscores are ignored. It takes `name` and
/// `module`, as `#[cuda_kernel]` does.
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
#[proc_macro_derive(DeviceType)]
pub fn derive_device_type(input: TokenStream) -> TokenStream {
    derive::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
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
