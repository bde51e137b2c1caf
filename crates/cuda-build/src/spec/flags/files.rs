//! The files that flags name. Their contents must reach the cache's keys, so an option file is
//! replaced by its words, and any other file by a copy that is named after its contents.

use std::fs;
use std::path::{Path, PathBuf};

use super::table::Tool;
use super::words;
use crate::base::error::{Cannot, Error, Result, bail};
use crate::base::package::{Package, slashed};

/// The most option files that one module may read, counting repeats. This also stops a circle.
const MAX_OPTION_FILES: usize = 100;
const MAX_OPTION_FILE_BYTES: u64 = 1 << 20;

/// The long spellings of gcc's and clang's options for headers, with the short ones that we track.
const LONG_HOST_OPTIONS: [(&str, &str); 4] = [
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
];
/// These start the options whose value is no input, or one that the preprocessor reports.
const NOT_PINNED: [&str; 9] = ["-D", "-U", "-I", "-i", "-M", "-o", "-FI", "-L", "-Wl,"];

pub(super) struct NamedFiles<'a> {
    package: &'a Package,
    /// Every file that was asked for, in order.
    pub paths: Vec<PathBuf>,
}

impl<'a> NamedFiles<'a> {
    pub fn new(package: &'a Package) -> Self {
        Self { package, paths: Vec::new() }
    }

    /// The words of an option file. As under nvcc, a nested file too is found from the folder that
    /// the build script runs in.
    pub fn words(
        &mut self,
        name: &str,
        split: fn(&str) -> Option<Vec<String>>,
    ) -> Result<Vec<String>> {
        let path = self.package.dir.join(name);
        self.paths.push(path.clone());
        if self.paths.len() > MAX_OPTION_FILES {
            bail!(
                "the flags name more than {MAX_OPTION_FILES} option files; does {name} include itself?"
            );
        }
        let metadata = fs::metadata(&path).cannot("read the option file", &path)?;
        if !metadata.is_file() || metadata.len() > MAX_OPTION_FILE_BYTES {
            bail!("the option file {} is not a plain file of at most 1 MiB", path.display());
        }
        let bytes = fs::read(&path).cannot("read the option file", &path)?;
        let Some(text) = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
            bail!("the option file {} is not UTF-8 (is it UTF-16?); save it so", path.display());
        };
        let unclosed =
            || format!("the option file {} has a quote that is not closed", path.display());
        split(&text).ok_or_else(|| Error::new(unclosed()))
    }

    /// Copies a file to a path that changes when its contents do, and returns that path.
    pub fn pin(&mut self, name: &str) -> Result<String> {
        let path = self.package.dir.join(name);
        self.paths.push(path.clone());
        let bytes = fs::read(&path).cannot("read", &path)?;
        let hash = blake3::hash(&bytes).to_hex();
        let dir = self.package.out_dir.join("cuda-embed-inputs").join(&hash[..32]);
        let copy = dir.join(path.file_name().unwrap_or_default());
        // Writing it again would give it a new time stamp for nothing.
        if fs::read(&copy).ok().is_none_or(|copied| copied != bytes) {
            fs::create_dir_all(&dir).cannot("create", &dir)?;
            fs::write(&copy, bytes).cannot("write", &copy)?;
        }
        Ok(slashed(&copy))
    }

    /// A tool's words, with its option files read and its other input files pinned.
    pub fn expand(&mut self, tool: Tool, given: Vec<String>) -> Result<Vec<String>> {
        let mut expanded = Vec::new();
        let mut given = given.into_iter();
        while let Some(word) = given.next() {
            let (option, value) =
                word.split_once('=').map_or((&*word, None), |(o, v)| (o, Some(v)));
            if let Some(name) = word.strip_prefix('@') {
                let words = self.words(name, words::as_a_shell)?;
                expanded.extend(self.expand(tool, words)?);
            } else if tool == Tool::HostCompiler {
                let previous = expanded.iter().rfind(|it: &&String| !it.starts_with("-X")).cloned();
                expanded
                    .extend(self.expand_for_host(&word, previous.as_deref().unwrap_or_default())?);
            } else if ["-optf", "--options-file"].contains(&option) {
                let Some(list) = value.map(str::to_owned).or_else(|| given.next()) else {
                    bail!("{option} needs a file in the same flag, as in `-Xptxas {option}=FILE`");
                };
                for name in list.split(',') {
                    let words = self.words(name, words::of_option_file)?;
                    expanded.extend(self.expand(tool, words)?);
                }
            } else {
                expanded.push(self.pin_if_file(&word, value.unwrap_or(&word))?);
            }
        }
        Ok(expanded)
    }

    /// Any other option may read the file that it names, as `-specs` and `-fsanitize-ignorelist` do.
    fn expand_for_host(&mut self, word: &str, previous: &str) -> Result<Vec<String>> {
        for (start, forward) in [("-Wp,", "-Xpreprocessor"), ("-Wa,", "-Xassembler")] {
            if let Some(list) = word.strip_prefix(start).filter(|_| word.contains(",@")) {
                let words =
                    self.expand(Tool::HostCompiler, list.split(',').map(Into::into).collect())?;
                return Ok(words.into_iter().flat_map(|word| [forward.into(), word]).collect());
            }
        }
        let (option, value) = word.split_once('=').map_or((word, None), |(o, v)| (o, Some(v)));
        if let Some((_, short)) = LONG_HOST_OPTIONS.iter().find(|(long, _)| *long == option) {
            return Ok([*short].into_iter().chain(value).map(str::to_owned).collect());
        }
        let owner = if word.starts_with('-') { word } else { previous };
        if NOT_PINNED.iter().any(|start| owner.starts_with(start)) {
            return Ok(vec![word.to_owned()]);
        }
        Ok(vec![match value {
            // The compiler runs in another folder.
            Some(dir) if option == "-fprofile-use" && self.package.dir.join(dir).is_dir() => {
                let path = self.package.dir.join(dir);
                self.paths.push(path.clone());
                format!("{option}={}", slashed(&path))
            }
            Some(name) if self.package.dir.join(name).is_file() => {
                format!("{option}={}", self.pin(name)?)
            }
            None if !word.starts_with('-') && self.package.dir.join(word).is_file() => {
                self.pin(word)?
            }
            _ => word.to_owned(),
        }])
    }

    /// `word`, with the `name` that ends it pinned if that is a file.
    fn pin_if_file(&mut self, word: &str, name: &str) -> Result<String> {
        // A kernel or a number may share its name with a file, but has no dot or slash.
        let is_path = Path::new(name).extension().is_some() || name.contains(['/', '\\']);
        if is_path && self.package.dir.join(name).is_file() {
            return Ok(format!("{}{}", &word[..word.len() - name.len()], self.pin(name)?));
        }
        Ok(word.to_owned())
    }
}
