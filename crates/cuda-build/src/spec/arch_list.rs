//! Lists of targets, as nvcc, CMake and PyTorch spell them.

use std::collections::BTreeSet;
use std::fmt;

use cuda_fatbin::{Arch, Target};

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
    /// The setting that gave it, for messages.
    pub origin: &'static str,
}

impl ArchList {
    pub fn parse(text: &str, origin: &'static str) -> Result<Self> {
        let joined: String = text.split('+').map(str::trim).collect::<Vec<&str>>().join("+");
        let separator = |c: char| c.is_whitespace() || ",;\"'\u{feff}".contains(c);
        let mut entries: BTreeSet<Entry> = BTreeSet::new();
        for word in joined.split(separator).filter(|word| !word.is_empty()) {
            match parse_word(&word.to_ascii_lowercase()) {
                Some(parsed) => entries.extend(parsed),
                None => bail!(
                    "{origin} has {word:?}, which is not a target; write a list like \
                     \"80 8.6 sm_90a 120+PTX compute_80\", or \"native\""
                ),
            }
        }
        if entries.is_empty() {
            bail!("{origin} is an empty list; name a target such as \"86\", or leave it out");
        }
        Ok(Self { entries, origin })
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
        f.write_str(&words.collect::<Vec<String>>().join(" "))
    }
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

/// The architectures of a list that must name them outright.
pub(crate) fn parse_archs(text: &str, origin: &'static str) -> Result<BTreeSet<Arch>> {
    match ArchList::parse(text, origin)?.literal() {
        Some(targets) => Ok(set_of(targets.iter().map(|target| target.arch()))),
        None => bail!("{origin} has {text:?}; it needs a number, such as \"80\""),
    }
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
        ] {
            assert_eq!(ArchList::parse(text, "X").unwrap().to_string(), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_list_names_its_origin() {
        for text in ["", " ;, ", "8", "8,6", "sm_", "86+", "rtx", "90b", "all+ptx", "8.60"] {
            let error = ArchList::parse(text, "SOME_VARIABLE").unwrap_err().to_string();
            assert!(error.starts_with("SOME_VARIABLE "), "{text}: {error}");
        }
    }
}
