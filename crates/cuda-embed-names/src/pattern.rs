//! Compares what a user calls a kernel with the compiler's names for it.

use std::borrow::Cow;

use crate::parts::{split, split_params};
use crate::tokens::{Token, meaning, same_meaning};

/// The demangler writes this scope, and nvcc does not.
pub(crate) const UNNAMED_NAMESPACE: &str = "(anonymous namespace)::";

/// The words of a C++ name that its symbol spells with a code of a letter or two.
const ENCODED_WORDS: &str = "anonymousnamespace unsignedlonglongint unsignedshort unsignedchar \
    unsignedint unsigned__int128 longdouble float bool void wchar_t char8_t char16_t char32_t \
    __float128 _Float16 half const volatile restrict true false nullptr_t decltype sizeof operator \
    std allocator basic_string char_traits basic_iostream basic_istream basic_ostream lambda \
    unnamedtype";

/// A kernel's symbol, or its C++ name in any spelling.
///
/// The name may leave out outer namespaces and the template arguments, and may end in a parameter
/// list. In it, `*` is any text and `?` any one character. So `fill`, `img::*`, `fill<f32, *>` and
/// `fill<float, 0x4>(float*)` all match `img::fill<float, 4U>`.
#[derive(Clone, Debug)]
pub struct KernelPattern {
    /// All before the parameter list, in the form of [`plain`].
    plain: Vec<char>,
    path: String,
    /// It starts with `::`, and so leaves out no namespace.
    is_rooted: bool,
    /// As they were typed, without spaces.
    spelled_arguments: String,
    arguments: Vec<Token>,
    params: Option<Vec<Token>>,
    /// Text that the symbol of every matching kernel contains.
    required: Vec<String>,
}

/// How loosely a pattern means a kernel. The closest is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    likeness: Likeness,
    /// The name that fits is not the one that the kernel is shown by.
    is_other_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    WholePath(Spelling),
    EndOfPath(Spelling),
    /// The pattern has no template arguments, and the kernel has some.
    Template,
    Glob,
}

/// How template arguments that mean the same are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Spelling {
    Same,
    /// Only casts and suffixes differ. This tells `long` from `long long`.
    SameTypes,
    Other,
}

impl KernelPattern {
    /// Any text is a valid pattern.
    pub fn new(pattern: &str) -> Self {
        let (name, params) = split_params(pattern.trim_start_matches('\u{feff}'));
        let name = name.replace(UNNAMED_NAMESPACE, "");
        let (path, arguments) = split(&name);
        let words = path.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let is_spelled_out = |word: &&str| {
            !word.starts_with(|c: char| c.is_ascii_digit()) && !ENCODED_WORDS.contains(word)
        };
        Self {
            plain: plain(&format!("{path}{arguments}")),
            is_rooted: name.trim_start().starts_with("::"),
            path: without_spaces(path).collect(),
            spelled_arguments: without_spaces(arguments).collect(),
            arguments: meaning(arguments),
            params: params.map(meaning),
            required: words.filter(is_spelled_out).map(str::to_owned).collect(),
        }
    }

    /// Whether it has a wildcard for certain. The star of `fill<float*>` may be a pointer.
    pub fn is_glob(&self) -> bool {
        let is_wildcard = |pair: &[Token]| match &*pair[1].text {
            "*" => !pair[0].text.ends_with(|c: char| c.is_alphanumeric() || "_*>)(".contains(c)),
            other => other == "?",
        };
        self.path.contains(['*', '?'])
            || self.spelled_arguments.ends_with('*')
            || self.arguments.windows(2).any(is_wildcard)
    }

    /// Whether the kernel is among those that the pattern chooses. Every star is a wildcard here.
    ///
    /// `names` have no parameters, as in `img::fill<float, 4>`, and a C kernel has none.
    /// `signature` gives text that ends in the parameters' types, between parentheses.
    pub fn matches(
        &self,
        symbol: &str,
        names: &[impl AsRef<str>],
        signature: impl FnOnce() -> Option<String>,
    ) -> bool {
        let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
        (self.by_name(symbol, &names).is_some() || self.by_glob(symbol, &names))
            && self.has_params(signature)
    }

    /// For a choice of one kernel, with the arguments of [`Self::matches`]. A star that may be a
    /// pointer is one, so that `fill<float*>` never launches `fill<float>`.
    pub fn distance(
        &self,
        symbol: &str,
        names: &[impl AsRef<str>],
        signature: impl FnOnce() -> Option<String>,
    ) -> Option<Distance> {
        let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
        let by_glob = || {
            (self.is_glob() && self.by_glob(symbol, &names))
                .then_some(Distance { likeness: Likeness::Glob, is_other_name: false })
        };
        self.by_name(symbol, &names).or_else(by_glob).filter(|_| self.has_params(signature))
    }

    /// [`Self::matches`] for the name of something that is no kernel.
    pub fn matches_name(&self, name: &str) -> bool {
        self.matches(name, &[name], || None)
    }

    /// A quick test that needs no demangling. It is true of every kernel whose demangled name matches.
    pub fn may_match(&self, symbol: &str) -> bool {
        self.required.iter().all(|word| symbol.contains(word))
    }

    fn has_params(&self, signature: impl FnOnce() -> Option<String>) -> bool {
        let Some(wanted) = &self.params else { return true };
        let signature = signature().unwrap_or_default();
        split_params(&signature).1.is_some_and(|known| same_meaning(wanted, &meaning(known)))
    }

    fn by_name(&self, symbol: &str, names: &[&str]) -> Option<Distance> {
        let (mut closest, mut names_other_scope) = (None, false);
        for (index, name) in names.iter().chain([&symbol]).enumerate() {
            let (path, arguments) = split(name);
            let in_path = match without_unnamed_namespaces(path).strip_suffix(&self.path) {
                Some("") => Likeness::WholePath,
                Some(outer) if outer.ends_with("::") && !self.is_rooted => Likeness::EndOfPath,
                _ => continue,
            };
            let likeness = if without_spaces(arguments).eq(self.spelled_arguments.chars()) {
                in_path(Spelling::Same)
            } else if self.arguments.is_empty() {
                Likeness::Template
            } else {
                let known = meaning(arguments);
                if !same_meaning(&self.arguments, &known) {
                    let words = self.arguments.iter().map(|token| &token.text);
                    names_other_scope |= words.eq(known.iter().map(|token| &token.text));
                    continue;
                }
                let has_same_types = self.plain.ends_with(&plain(arguments));
                in_path(if has_same_types { Spelling::SameTypes } else { Spelling::Other })
            };
            let is_other_name = index > 0 && !self.arguments.is_empty();
            let distance = Distance { likeness, is_other_name };
            closest = Some(distance.min(closest.unwrap_or(distance)));
        }
        // nvcc also calls `k<b::T>` just `k<T>`, which must not make it `k<a::T>`.
        closest.filter(|closest| {
            use {Likeness::*, Spelling::Same};
            !names_other_scope || matches!(closest.likeness, WholePath(Same) | EndOfPath(Same))
        })
    }

    fn by_glob(&self, symbol: &str, names: &[&str]) -> bool {
        if !self.plain.contains(&'*') && !self.plain.contains(&'?') {
            return false;
        }
        let is_text_match = |glob: &[char], text: &[char]| {
            is_match(glob, text, |c| *c == '*', |wanted, found| *wanted == '?' || wanted == found)
        };
        let path_glob = Vec::from_iter(self.path.chars());
        let is_name_match = |name: &&str| {
            let name = without_unnamed_namespaces(name);
            let (whole, arguments) = (plain(&name), split(&name).1);
            let path = whole.split(|c| *c == '<').next().unwrap_or_default();
            let inner = (2..path.len()).filter(|at| path[..*at].ends_with(&[':', ':']));
            // Whole tokens are compared by their meaning, and parts of one by their text.
            let is_arguments_match =
                || is_match(&self.arguments, &meaning(arguments), |it| it.text == "*", Token::fits);
            [0].into_iter().chain(inner).any(|start| {
                is_text_match(&self.plain, &whole[start..])
                    || is_text_match(&path_glob, &path[start..])
                        && (self.arguments.is_empty() || is_arguments_match())
            })
        };
        // A mangled symbol also holds the parameters' types, which `*` should not find.
        let is_for_symbol = names.is_empty() || self.path.starts_with("_Z");
        is_for_symbol && is_text_match(&self.plain, &Vec::from_iter(symbol.chars()))
            || names.iter().any(is_name_match)
    }
}

/// The candidates with the least distance.
pub fn closest<D: Ord + Copy, T>(candidates: impl IntoIterator<Item = (D, T)>) -> Vec<T> {
    let candidates = Vec::from_iter(candidates);
    let least = candidates.iter().map(|(distance, _)| *distance).min();
    candidates.into_iter().filter(|it| Some(it.0) == least).map(|it| it.1).collect()
}

fn without_spaces(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}

fn without_unnamed_namespaces(name: &str) -> Cow<'_, str> {
    if name.contains('(') { name.replace(UNNAMED_NAMESPACE, "").into() } else { name.into() }
}

/// A name without spaces, and with `(unsigned int)4` and `4u` as `4`.
fn plain(name: &str) -> Vec<char> {
    let mut plain = Vec::with_capacity(name.len());
    let (mut is_in_word, mut is_in_number) = (false, false);
    for c in without_spaces(name) {
        let starts_number = !is_in_word && (c.is_ascii_digit() || c == '-');
        if starts_number && plain.ends_with(&[')']) {
            plain.truncate(plain.iter().rposition(|c| *c == '(').unwrap_or(plain.len()));
        }
        is_in_word = c.is_alphanumeric() || c == '_' || c == '*' || c == '?';
        is_in_number = starts_number || (is_in_number && is_in_word);
        if !(is_in_number && matches!(c, 'u' | 'U' | 'l' | 'L')) {
            plain.push(c);
        }
    }
    plain
}

fn is_match<T>(
    mut glob: &[T],
    mut text: &[T],
    is_star: impl Fn(&T) -> bool,
    fits: impl Fn(&T, &T) -> bool,
) -> bool {
    // Where to go on from if the text after the last star does not match.
    let mut retry = None;
    loop {
        match (glob, text) {
            ([star, rest @ ..], _) if is_star(star) => (glob, retry) = (rest, Some((rest, text))),
            ([wanted, rest @ ..], [found, after @ ..]) if fits(wanted, found) => {
                (glob, text) = (rest, after);
            }
            ([], []) => return true,
            _ => {
                let Some((rest, [_, after @ ..])) = retry else { return false };
                (glob, text, retry) = (rest, after, Some((rest, after)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOL: &str = "_ZN3img4fillIjLs4ENS_1AEEEvPT_5Extra";
    const NAMES: [&str; 2] = ["img::fill<unsigned int, (short)4, img::A>", "img::fill<Id, 4, A>"];

    fn signature() -> Option<String> {
        Some("void fill(unsigned int const*, Extra)".to_owned())
    }

    #[test]
    fn a_kernel_matches_by_any_spelling_alone_or_in_a_set() {
        for text in [
            SYMBOL,
            "fill",
            "\u{feff} ::img :: fill\r\n",
            "fill<unsigned, 4, A>",
            "img::fill<u32,0x4u,img::A>",
            "fill<std::uint32_t, (short)4, A>(const uint32_t *, Extra)",
            "f?l*",
            "img::*",
            "*unsigned*",
            "fill<unsi*",
            "f*<uint32_t, *>",
            "fill<*, 4U, *>",
            "_ZN3img*",
        ] {
            let pattern = KernelPattern::new(text);
            assert!(pattern.matches(SYMBOL, &NAMES, signature), "{text}");
            assert!(pattern.distance(SYMBOL, &NAMES, signature).is_some(), "{text}");
            assert!(pattern.may_match(SYMBOL), "{text}");
        }
        for text in [
            "",
            "fil",
            "ill",
            "img",
            "mg::fill",
            "::fill",
            "fill<int*",
            "fill<unsigned, 40, A>",
            "fill<unsigned, 4>",
            "fill<unsigned, 4, other::A>",
            "fill(float*)",
            "*Extra*",
        ] {
            assert!(!KernelPattern::new(text).matches(SYMBOL, &NAMES, signature), "{text}");
        }
        assert!(!KernelPattern::new("gemm*").may_match(SYMBOL));
        assert!(KernelPattern::new("*_u8").matches_name("cast_f32_u8"));
        assert!(!KernelPattern::new("*_u8").matches_name("cast_u8_f32"));
        assert!(KernelPattern::new("n::k").matches_name("n::(anonymous namespace)::k"));
    }

    /// The kernels that `text` is closest to. The names of one kernel have `|` between them.
    fn chosen<'a>(text: &str, kernels: &[&'a str]) -> Vec<&'a str> {
        let distance = |names: &str| {
            KernelPattern::new(text).distance("_Z", &Vec::from_iter(names.split('|')), || None)
        };
        closest(kernels.iter().filter_map(|names| Some((distance(names)?, *names))))
    }

    #[test]
    fn the_closest_spelling_wins() {
        for (text, kernels) in [
            ("k", ["k", "n::k"]),
            ("k", ["n::k", "k<int>"]),
            ("k<4>", ["k<4U>", "n::k<4>"]),
            ("k<long, 4>", ["k<long, 4U>", "k<long long, 4U>"]),
            ("k<int>", ["k<int>", "k<int, 3>|k<int>"]),
            ("k<a::T>", ["k<x::a::T>|k<T>", "k<b::T>|k<T>"]),
        ] {
            assert_eq!(chosen(text, &kernels), kernels[..1], "{text}");
        }
        assert_eq!(chosen("k", &["k<int>", "n::k<float>"]).len(), 2);
    }

    #[test]
    fn a_pointer_is_no_wildcard_where_one_kernel_is_chosen() {
        assert_eq!(chosen("k<float*>", &["k<float>", "k<float, 4>"]), [""; 0]);
        assert!(KernelPattern::new("k<float*>").matches_name("k<float, 4>"));
    }
}
