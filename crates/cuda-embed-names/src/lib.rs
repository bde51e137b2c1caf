//! C++ names such as `img::fill<unsigned int, 4U>`, which have many spellings. An internal part of
//! cuda-embed: depend on `cuda-build` and `cuda-embed-runtime` instead.
//!
//! `parts` takes a name apart, `tokens` says what its arguments mean, `pattern` compares it with a
//! kernel's names, and `suggest` finds the names that a wrong one is near.

mod parts;
mod pattern;
mod suggest;
mod tokens;

pub use parts::{split, split_arguments, split_params, word};
pub use pattern::{Distance, KernelPattern, closest};
pub use suggest::{nearest, suggestion};
pub use tokens::{Token, key, meaning, same_meaning, words};
