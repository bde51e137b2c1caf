//! Raw nvcc flags, from the builder's methods and from the environment.
//!
//! Each flag goes to nvcc, sets one of our options, is dropped or is refused; [`table`] says which.
//! nvcc's own two variables are read here, so no tool may see them again.

mod files;
mod reader;
mod stored;
mod table;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use cuda_fatbin::Arch;

use self::files::NamedFiles;
use self::reader::{Origin, Reader};
use self::stored::PrebuiltFlags;
use self::table::Tool;
use super::arch_list;
use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::spec::SourceKind;
use crate::spec::builders::Options;

/// What the flags are for. Those for host code mean something only to a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProductKind {
    Module,
    Library,
}

/// The flags of one module or library.
#[derive(Clone, Debug)]
pub(crate) struct Flags {
    /// An error waits here until nvcc is needed, since a prebuilt module needs no flags.
    words: Result<Vec<Word>, String>,
    /// The files that the flags name, for Cargo to watch.
    pub files: Vec<PathBuf>,
    pub link: LinkFlags,
    /// What `-x` makes of a library's sources.
    pub language: Option<SourceKind>,
    pub stored: PrebuiltFlags,
}

/// The other fields follow from the words, and hold paths that differ between checkouts.
impl Hash for Flags {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.words.hash(hasher);
    }
}

#[derive(Clone, Debug, Hash)]
struct Word {
    text: String,
    only_for: Option<Arch>,
    spoils_types: bool,
}

/// What a library's `-l`, `-L` and `-cudart` ask Cargo to link.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LinkFlags {
    pub libraries: Vec<String>,
    pub search_dirs: Vec<PathBuf>,
    pub shared_cudart: Option<bool>,
}

impl Flags {
    /// The words for nvcc when it compiles for `arch`.
    pub fn for_arch(&self, arch: Arch) -> Result<Vec<&str>> {
        Ok(self.words(arch)?.map(|word| word.text.as_str()).collect())
    }

    /// The words for the compile whose debug information describes the types.
    pub fn for_types(&self, arch: Arch) -> Result<Vec<&str>> {
        let words = self.words(arch)?.filter(|word| !word.spoils_types);
        Ok(words.map(|word| word.text.as_str()).collect())
    }

    /// The architectures that `.flag_for` names.
    pub fn archs(&self) -> BTreeSet<Arch> {
        set_of(self.stored.arch_flags.iter().map(|(arch, _)| *arch))
    }

    /// The words of a library's `.host_flag` calls, with their option files read.
    pub fn for_host(&mut self, flags: &[String], package: &Package) -> Result<Vec<String>> {
        let split = |flag: &String| {
            words::of_method(flag).ok_or_else(|| {
                Error::new(format!("`.host_flag` has a quote that is not closed: {flag}"))
            })
        };
        let (words, files) = expand_host_flags(
            flags.iter().map(split).collect::<Result<Vec<_>>>()?.concat(),
            package,
        )?;
        self.files.extend(files);
        Ok(words)
    }

    fn words(&self, arch: Arch) -> Result<impl Iterator<Item = &Word>> {
        let words = self.words.as_ref().map_err(Error::new)?;
        Ok(words.iter().filter(move |word| word.only_for.is_none_or(|only| only == arch)))
    }
}

/// The host compiler's words in a form that covers what they read, and the files that they name.
pub(crate) fn expand_host_flags(
    words: Vec<String>,
    package: &Package,
) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let mut files = NamedFiles::new(package);
    Ok((files.expand(Tool::HostCompiler, words)?, files.paths))
}

/// Reads all flags. One that means an option, such as `-G`, sets it in `options`.
pub(crate) fn collect(
    options: &mut Options,
    product: ProductKind,
    package: &Package,
) -> Result<Flags> {
    collect_with(options, product, package, |origin| env::text(&origin.to_string()))
}

fn collect_with(
    options: &mut Options,
    product: ProductKind,
    package: &Package,
    variable: impl Fn(Origin) -> Option<String>,
) -> Result<Flags> {
    let of_variable = |origin: Origin, split: fn(&str) -> Option<Vec<String>>| {
        words_of(&variable(origin).unwrap_or_default(), origin, split)
    };
    let from_methods = words_of_methods(options)?;
    let from_variable = of_variable(Origin::Variable, words::as_a_shell)?;
    let mut arch_flags = Vec::new();
    for (archs, flag) in &options.arch_flags {
        for arch in arch_list::parse_archs(archs, "`.flag_for`")? {
            let words = words_of(flag, Origin::FlagFor(arch), words::of_method)?;
            arch_flags.extend(words.into_iter().map(|word| (arch, word)));
        }
    }
    let mut stored =
        PrebuiltFlags::new(options, from_methods.iter().chain(&from_variable), arch_flags);

    let mut sources = vec![
        (Origin::Prepend, of_variable(Origin::Prepend, words::of_nvcc_variable)),
        (Origin::Flag, Ok(from_methods)),
        (Origin::Variable, Ok(from_variable)),
    ];
    for arch in set_of(stored.arch_flags.iter().map(|(arch, _)| *arch)) {
        let own = stored.arch_flags.iter().filter(|(only, _)| *only == arch);
        sources.push((Origin::FlagFor(arch), Ok(own.map(|(_, word)| word.clone()).collect())));
    }
    sources.push((Origin::Append, of_variable(Origin::Append, words::of_nvcc_variable)));

    let mut reader = Reader::new(options, product, package);
    let outcome = sources.into_iter().try_for_each(|(origin, words)| {
        let files_before = reader.files.paths.len();
        reader.read(&words?, origin, &origin.to_string())?;
        if !origin.is_nvcc_variable() || !reader.from_nvcc_variables.is_empty() {
            stored.files.extend_from_slice(&reader.files.paths[files_before..]);
        }
        Ok(())
    });
    stored.from_nvcc_variables = reader.from_nvcc_variables;
    let outcome = reader.refusal.map_or(outcome, Err);
    let words = outcome.map(|()| reader.words).map_err(|error: Error| error.to_string());
    Ok(Flags {
        words,
        files: reader.files.paths,
        link: reader.link,
        language: reader.language,
        stored,
    })
}

/// The words of `.std`, `.fast_math` and every `.flag`.
fn words_of_methods(options: &Options) -> Result<Vec<String>> {
    let mut words = Vec::new();
    if let Some(standard) = &options.std {
        let standard = standard.trim().to_ascii_lowercase();
        let year = standard.trim_start_matches("-std=").trim_start_matches("c++");
        words.push(format!("-std=c++{year}"));
    }
    if options.fast_math == Some(true) {
        words.push("--use_fast_math".to_owned());
    }
    for flag in &options.flags {
        words.extend(words_of(flag, Origin::Flag, words::of_method)?);
    }
    Ok(words)
}

fn words_of(
    text: &str,
    origin: Origin,
    split: fn(&str) -> Option<Vec<String>>,
) -> Result<Vec<String>> {
    split(text)
        .ok_or_else(|| Error::new(format!("{origin} has a quote that is not closed: {text}")))
}

/// Whether the next word is the value of `-Xptxas`, `--compiler-options` or the like.
fn forwards_next_word(word: &str) -> bool {
    !word.contains('=') && (word.starts_with("-X") || word.ends_with("-options"))
}
