//! The C types that differ between platforms, as Cargo's target has them.

use crate::base::env;

/// The CPUs whose ABI for Linux makes a plain `char` unsigned, by the start of their triples.
const UNSIGNED_CHAR_CPUS: [&str; 6] = ["aarch64", "arm", "thumb", "powerpc", "riscv", "s390x"];

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) struct DataModel {
    pub has_unsigned_char: bool,
    /// The size of `long` in bytes.
    pub long_size: u8,
}

impl DataModel {
    /// The model that nvcc has by itself.
    pub fn of_build_machine() -> Self {
        Self::of(env!("CUDA_BUILD_HOST"))
    }

    pub fn of_target() -> Self {
        env::unwatched("TARGET").map_or(Self::of_build_machine(), |triple| Self::of(&triple))
    }

    fn of(triple: &str) -> Self {
        let is_windows = triple.contains("windows");
        let follows_cpu = !is_windows && !triple.contains("apple");
        let has_unsigned_char =
            follows_cpu && UNSIGNED_CHAR_CPUS.iter().any(|cpu| triple.starts_with(cpu));
        Self { has_unsigned_char, long_size: if is_windows { 4 } else { 8 } }
    }

    pub fn with_other_char(self) -> Self {
        Self { has_unsigned_char: !self.has_unsigned_char, ..self }
    }

    /// `signed` or `unsigned`.
    pub fn sign_of_char(self) -> &'static str {
        if self.has_unsigned_char { "unsigned" } else { "signed" }
    }

    /// The same, but only if the compilers must be told of it.
    pub fn foreign_sign_of_char(self) -> Option<&'static str> {
        (self.has_unsigned_char != Self::of_build_machine().has_unsigned_char)
            .then(|| self.sign_of_char())
    }
}
