//! Short names for the templates of CUTLASS, thrust and CUB, whose arguments can fill pages.

use std::hash::Hasher;

use super::idents;
use crate::cpp_names;

/// A name that spells out its template arguments may be this long.
const LONGEST: usize = 64;

pub struct Short {
    /// The template and its first argument's name: `Kernel_Gemm`. Several instances may share it.
    pub stem: String,
    /// The stem and a hash of all arguments. It depends on no other instance and on no namespace.
    pub stable: String,
}

/// `None` if `long`, the name with every argument, is short enough.
pub fn of(long: &str, word: &str, arguments: &str) -> Option<Short> {
    if long.len() <= LONGEST || arguments.is_empty() {
        return None;
    }
    let key = cpp_names::key(arguments);
    let first =
        key.iter().find(|token| token.starts_with(char::is_alphabetic) && **token != "const");
    let stem = idents::legal(&first.map_or(word.to_owned(), |first| format!("{word}_{first}")));
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(key.join(" ").as_bytes());
    Some(Short { stable: format!("{stem}_{:08x}", hasher.finish() >> 32), stem })
}

/// Whether a namespace holds a library's version and the list of targets, as `CUB_200802_SM_750_900`
/// does. A path with it would change with the toolkit.
pub fn is_version(namespace: &str) -> bool {
    let number = ["CUB_", "THRUST_", "_V_"].iter().find_map(|it| namespace.strip_prefix(it));
    number
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains("_SM"))
}

/// A second name for `item`. A hidden one is what the first release called it.
pub fn alias(item: &str, name: &str, is_hidden: bool) -> String {
    let doc = if is_hidden { "#[doc(hidden)]" } else { "#[doc(no_inline)]" };
    format!("{doc} #[allow(unused_imports)] pub use {item} as {name};\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_is_the_same_with_every_toolkit() {
        let long = "x".repeat(LONGEST + 1);
        let name = |arguments| of(&long, "Reduce", arguments).map(|short| short.stable);
        let old = name("<cub::CUB_200802_SM_750::Policy<float, 4U>, unsigned int>");
        assert_eq!(old.as_deref(), Some("Reduce_Policy_c88033dc"));
        assert_eq!(old, name("<cub::_V_300102_SM_900::Policy<float,4>, unsigned>"));
        assert_ne!(old, name("<cub::Policy<double, 4U>, unsigned int>"));
        assert!(of("fill_f32_4", "fill", "<float, 4>").is_none());
        assert!(is_version("THRUST_200802_SM_750_900_NS") && !is_version("CUB_helpers"));
    }
}
