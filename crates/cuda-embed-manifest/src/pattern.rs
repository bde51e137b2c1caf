//! Globs that choose kernels by name.

/// The words of a C++ name that its symbol spells with a code of a letter or two.
const ENCODED_WORDS: &str = "anonymousnamespace unsignedlonglongint unsignedshort unsignedchar \
    unsignedint unsigned__int128 longdouble float bool void wchar_t char8_t char16_t char32_t \
    __float128 _Float16 half const volatile restrict true false nullptr_t decltype sizeof operator \
    std allocator basic_string char_traits basic_iostream basic_istream basic_ostream lambda \
    unnamedtype";

/// A glob in which `*` is any text and `?` any one character.
///
/// It matches a kernel's symbol, or its C++ name with or without namespaces and template arguments:
/// `fill`, `img::*` and `fill<float,*>` all match `img::fill<float, 4>`. Spaces do not count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelPattern {
    glob: String,
    /// Text that the symbol of every matching kernel contains.
    required: Vec<String>,
}

impl KernelPattern {
    /// Any text is a valid pattern.
    pub fn new(pattern: &str) -> Self {
        let words = pattern.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_spelled_out = |word: &&str| {
            !word.starts_with(|c: char| c.is_ascii_digit()) && !ENCODED_WORDS.contains(word)
        };
        let required = words.filter(is_spelled_out).map(str::to_owned).collect();
        Self { glob: plain(pattern), required }
    }

    /// `cpp_name` has no parameters, as in `img::fill<float, 4>`.
    pub fn matches(&self, symbol: &str, cpp_name: Option<&str>) -> bool {
        let name = cpp_name.map(plain).unwrap_or_default();
        let path = name.split('<').next().unwrap_or_default();
        let starts = std::iter::once(0).chain(path.match_indices("::").map(|(at, _)| at + 2));
        let names = starts.flat_map(|start| [&name[start..], &path[start..]]);
        let mut names = names.filter(|name| !name.is_empty());
        // A mangled symbol also holds the parameters' types, which `*` should not find.
        let is_for_symbol = cpp_name.is_none() || self.glob.starts_with("_Z");
        (is_for_symbol && is_match(&self.glob, symbol)) || names.any(|it| is_match(&self.glob, it))
    }

    /// A quick test that needs no demangling. It is true of every kernel that matches.
    pub fn may_match(&self, symbol: &str) -> bool {
        self.required.iter().all(|word| symbol.contains(word))
    }
}

/// A name without spaces, and with `(unsigned int)4` and `4u` as `4`.
fn plain(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    let (mut is_in_word, mut is_in_number) = (false, false);
    for c in name.chars().filter(|c| !c.is_whitespace()) {
        let starts_number = !is_in_word && (c.is_ascii_digit() || c == '-');
        if starts_number && plain.ends_with(')') {
            plain.truncate(plain.rfind('(').unwrap_or(plain.len()));
        }
        is_in_word = c.is_alphanumeric() || c == '_' || c == '*' || c == '?';
        is_in_number = starts_number || (is_in_number && is_in_word);
        if !(is_in_number && matches!(c, 'u' | 'U' | 'l' | 'L')) {
            plain.push(c);
        }
    }
    plain
}

fn is_match(glob: &str, text: &str) -> bool {
    let (mut glob, mut text) = (glob.chars(), text.chars());
    // Where to go on from if the text after the last `*` does not match.
    let mut retry = None;
    loop {
        match (glob.next(), text.clone().next()) {
            (Some('*'), _) => retry = Some((glob.clone(), text.clone())),
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => _ = text.next(),
            (None, None) => return true,
            _ => {
                let Some((after_star, rest)) = &mut retry else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (glob, text) = (after_star.clone(), rest.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_matches_by_any_of_its_names() {
        let symbol = "_ZN3img4fillIfLj4EEEvPT_5Extra";
        let name = Some("img::fill<float, (unsigned int)4>");
        for text in
            ["fill", "f?l*", "img::*", "fill<float,4>", "fill<float, 4U>", "*float*", symbol]
        {
            let pattern = KernelPattern::new(text);
            assert!(pattern.matches(symbol, name) && pattern.may_match(symbol), "{text}");
        }
        for text in ["", "fil", "ill", "img", "fill<int*", "fill<float,40>", "*Extra*"] {
            assert!(!KernelPattern::new(text).matches(symbol, name), "{text}");
        }
        assert!(!KernelPattern::new("gemm*").may_match(symbol));
        assert!(KernelPattern::new("*_u8").matches("cast_f32_u8", None));
        assert!(!KernelPattern::new("*_u8").matches("cast_u8_f32", None));
    }
}
