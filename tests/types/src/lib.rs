//! Declarations of the kernels in `kernels/`. That this crate compiles is itself a test: each one is
//! right, and none may be refused.
//!
//! [`cases::ALL`] launches a kernel for each kind of type. The tests here compare the bytes that reach
//! the stand-in driver, and the GPU suite compares the results.

#![allow(missing_docs, clippy::missing_safety_doc)]

pub mod cases;
pub mod inline;
pub mod kinds;
pub mod names;
pub mod shared;
pub mod spellings;

cuda_embed_runtime::embed!(pub);

/// `bind!`'s output must pass the strictest lints as it is.
#[deny(warnings, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks)]
pub mod bound {
    cuda_embed_runtime::bind!("kinds");
    cuda_embed_runtime::bind!("names", except = ["scale(double*, double)"]);
}
