//! Lists of targets, as nvcc, CMake and PyTorch spell them.

use std::collections::BTreeSet;
use std::fmt;

use cuda_fatbin::{Arch, Target, Variant};

use crate::base::error::{Result, bail};
use crate::base::sorted::set_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Entry {
    Target(Target),
    NativeSm,
    NativePtx,
    /// nvcc's `all`: every architecture it has, and PTX for the newest major one.
    All,
    AllMajor,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct ArchList {
    pub entries: BTreeSet<Entry>,
    /// What follows `or`: the entries for a machine with no GPU.
    pub fallback: BTreeSet<Entry>,
    /// The setting that gave it, for messages.
    pub origin: &'static str,
}

impl ArchList {
    pub fn parse(text: &str, origin: &'static str) -> Result<Self> {
        let joined: String = text.split('+').map(str::trim).collect::<Vec<&str>>().join("+");
        let separator = |c: char| c.is_whitespace() || ",;\"'\u{feff}".contains(c);
        let words = Vec::from_iter(joined.split(separator).filter(|word| !word.is_empty()));
        let mut parts = words.split(|word| word.eq_ignore_ascii_case("or"));
        let entries = parse_words(parts.next().unwrap_or_default(), origin)?;
        let fallback = parts.next().map(|words| parse_words(words, origin)).transpose()?;
        let list = Self { entries, fallback: fallback.clone().unwrap_or_default(), origin };
        let is_sound = list.has_native() && list.without_gpu().is_some_and(|it| !it.has_native());
        if parts.next().is_some() || (fallback.is_some() && !is_sound) {
            bail!(
                "{origin} has {text:?}; `or` stands between `native` and a list, as in \"native or 80+PTX\""
            );
        }
        if list.entries.is_empty() {
            bail!("{origin} is an empty list; name a target such as \"86\", or leave it out");
        }
        Ok(list)
    }

    /// Reads `CUDA_COMPUTE_CAP` as cudaforge does: `9` is 90, and from 90 on a bare number gets a suffix.
    pub fn of_compute_cap(text: &str, origin: &'static str) -> Result<Self> {
        let major = text.parse::<u32>().ok().filter(|number| *number < 20);
        let mut list = Self::parse(&major.map_or(text.to_owned(), |it| format!("{it}0")), origin)?;
        let with_suffix = |entry: &Entry| match entry {
            Entry::Target(it) if !it.is_virtual() && it.arch().variant() == Variant::Plain => {
                let variant = match it.arch().number() {
                    ..90 => Variant::Plain,
                    90..=120 => Variant::Specific,
                    _ => Variant::Family,
                };
                Entry::Target(Target::sm(Arch::new(it.arch().number(), variant)))
            }
            other => *other,
        };
        list.entries = set_of(list.entries.iter().map(with_suffix));
        Ok(list)
    }

    pub fn has_native(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::NativeSm | Entry::NativePtx))
    }

    /// The list after `or`, if there is one.
    pub fn without_gpu(&self) -> Option<Self> {
        let (entries, fallback) = (self.fallback.clone(), BTreeSet::new());
        (!entries.is_empty()).then_some(Self { entries, fallback, origin: self.origin })
    }

    /// The targets, if no toolkit or GPU is needed to know them.
    pub fn literal(&self) -> Option<BTreeSet<Target>> {
        let target = |entry: &Entry| match entry {
            Entry::Target(target) => Some(*target),
            _ => None,
        };
        self.entries.iter().map(target).collect()
    }
}

/// One spelling for all that mean the same. Prebuilt folders store it.
impl fmt::Display for ArchList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.entries.iter().map(|entry| match entry {
            Entry::Target(target) => target.to_string(),
            Entry::NativeSm => "native".to_owned(),
            Entry::NativePtx => "native-virtual".to_owned(),
            Entry::All => "all".to_owned(),
            Entry::AllMajor => "all-major".to_owned(),
        });
        f.write_str(&words.collect::<Vec<String>>().join(" "))?;
        self.without_gpu().map_or(Ok(()), |fallback| write!(f, " or {fallback}"))
    }
}

fn parse_words(words: &[&str], origin: &str) -> Result<BTreeSet<Entry>> {
    let mut entries = BTreeSet::new();
    for word in words {
        match parse_word(&word.to_ascii_lowercase()) {
            Some(parsed) => entries.extend(parsed),
            None => bail!(
                "{origin} has {word:?}, which is not a target; write a list like \
                 \"80 8.6 sm_90a 120+PTX compute_80\", or \"native\""
            ),
        }
    }
    Ok(entries)
}

fn parse_word(word: &str) -> Option<Vec<Entry>> {
    let suffixes = [("+ptx", true, true), ("-real", true, false), ("-virtual", false, true)];
    let strip = |(suffix, sm, ptx)| Some((word.strip_suffix(suffix)?, sm, ptx));
    let (name, sm, ptx) = suffixes.into_iter().find_map(strip).unwrap_or((word, true, false));
    let (as_sm, as_ptx) = match name {
        "all" if name == word => return Some(vec![Entry::All]),
        "all-major" if name == word => return Some(vec![Entry::AllMajor]),
        "native" => (Entry::NativeSm, Entry::NativePtx),
        _ => {
            let target: Target = name.parse().ok()?;
            (Entry::Target(target), Entry::Target(Target::compute(target.arch())))
        }
    };
    Some([sm.then_some(as_sm), ptx.then_some(as_ptx)].into_iter().flatten().collect())
}

/// The targets of a list that must name them outright.
pub(crate) fn parse_targets(text: &str, origin: &'static str) -> Result<BTreeSet<Target>> {
    match ArchList::parse(text, origin)?.literal() {
        Some(targets) => Ok(targets),
        None => bail!("{origin} has {text:?}; it needs a number, such as \"80\""),
    }
}

pub(crate) fn parse_archs(text: &str, origin: &'static str) -> Result<BTreeSet<Arch>> {
    Ok(set_of(parse_targets(text, origin)?.iter().map(|target| target.arch())))
}

pub(crate) fn parse_arch(text: &str, origin: &'static str) -> Result<Arch> {
    match parse_archs(text, origin)?.into_iter().collect::<Vec<Arch>>()[..] {
        [arch] => Ok(arch),
        _ => bail!("{origin} has {text:?}; it takes one architecture, such as \"80\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_targets() {
        for (text, expected) in [
            ("8.6", "sm_86"),
            ("86", "sm_86"),
            ("sm_86", "sm_86"),
            (" SM_86\r\n", "sm_86"),
            ("\u{feff}86-real", "sm_86"),
            ("90a;120F", "sm_90a sm_120f"),
            ("9.0a, 12.0", "sm_90a sm_120"),
            ("8.6+PTX", "sm_86 compute_86"),
            ("\"8.6 +ptx\"", "sm_86 compute_86"),
            ("86-virtual", "compute_86"),
            ("compute_86", "compute_86"),
            ("90 80,,80", "sm_80 sm_90"),
            ("Native+PTX", "native native-virtual"),
            ("all-major", "all-major"),
            ("native OR 8.0+PTX", "native or sm_80 compute_80"),
        ] {
            assert_eq!(ArchList::parse(text, "X").unwrap().to_string(), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_list_names_its_origin() {
        let words = ["", " ;, ", "8", "8,6", "sm_", "86+", "rtx", "90b", "all+ptx", "8.60"];
        let ors = ["80 or 90", "native or", "or 80", "native or native", "native or 80 or 90"];
        for text in words.into_iter().chain(ors) {
            let error = ArchList::parse(text, "SOME_VARIABLE").unwrap_err().to_string();
            assert!(error.starts_with("SOME_VARIABLE "), "{text}: {error}");
        }
    }
}
