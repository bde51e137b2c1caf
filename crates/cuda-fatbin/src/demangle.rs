//! C++ names of kernels.

use std::fmt;

use cpp_demangle::DemangleOptions;

use crate::Kernel;

/// A short symbol can refer to its own parts over and over, and so spell a name of any length.
const MAX_NAME_BYTES: usize = 1 << 16;

impl Kernel {
    /// Its C++ name, such as `void ns::fill<float>(float*, float)`. `None` if it is `extern "C"`.
    /// This is text from the input: escape it before printing it.
    pub fn demangled(&self) -> Option<String> {
        cpp_signature(&self.name)
    }
}

/// [`Kernel::demangled`], from the symbol alone.
#[doc(hidden)]
pub fn cpp_signature(symbol: &str) -> Option<String> {
    demangle(symbol, &DemangleOptions::new())
}

/// A kernel's C++ name without its result and parameters, such as `ns::fill<float>`. `None` if it
/// is `extern "C"`.
#[doc(hidden)]
pub fn cpp_name(symbol: &str) -> Option<String> {
    demangle(symbol, &DemangleOptions::new().no_params().no_return_type())
}

/// In linked code, a `static` item's symbol is `__nv_static_<length>_<file's id>_<symbol>`.
#[doc(hidden)]
pub fn without_static_prefix(symbol: &str) -> &str {
    let inner = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    inner().unwrap_or(symbol)
}

fn demangle(symbol: &str, options: &DemangleOptions) -> Option<String> {
    let symbol = match without_static_prefix(symbol) {
        inner if inner != symbol && !inner.starts_with("_Z") => return Some(inner.to_owned()),
        inner => inner,
    };
    // Without this test, a kernel called `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let symbol = cpp_demangle::Symbol::new(symbol.as_bytes()).ok()?;
    let mut name = Bounded(String::new());
    symbol.structured_demangle(&mut name, options).ok()?;
    Some(name.0)
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
