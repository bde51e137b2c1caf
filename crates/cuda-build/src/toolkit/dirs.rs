//! A toolkit's folders, and those of rustc's linker.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::find::{self, Nvcc};
use super::{NvccCommand, Platform, Tool, Toolkit};
use crate::base::env;
use crate::base::error::Result;
use crate::base::package::Package;
use crate::base::text::split_words;
use crate::exec::Scratch;

/// The folders that nvcc names in its commands.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolkitDirs {
    pub root: PathBuf,
    pub includes: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
}

/// Opens a toolkit only to ask it questions.
pub(crate) fn ask<T>(
    nvcc: Nvcc,
    package: &Package,
    question: impl FnOnce(&Toolkit) -> Result<T>,
) -> Result<T> {
    let scratch = Scratch::create(&package.work_dir())?;
    question(&Toolkit::open(nvcc, &scratch.dir)?)
}

impl Toolkit {
    pub fn dirs(&self, platform: Platform, base: &Path) -> Result<ToolkitDirs> {
        let host = self.choose_host(None, platform, base)?;
        let plan =
            self.plan(&["-fatbin", "unit.cu"].map(String::from), &host, "a plain compile")?;
        let cicc = plan.command(Tool::Cicc)?;
        let words = ["INCLUDES", "SYSTEM_INCLUDES"].map(|name| split_words(cicc.variable(name)?));
        let named = words.iter().flatten().flatten().map(|word| word.trim_start_matches("-I"));
        let root = cicc.toolkit_spellings().pop().unwrap_or_default();
        let includes =
            named.filter(|dir| Path::new(dir).is_absolute()).flat_map(dunce::canonicalize);
        Ok(ToolkitDirs {
            root,
            includes: includes.collect(),
            libraries: cicc.toolkit_library_dirs(),
        })
    }
}

/// The folders in which a CUDA runtime may lie although there is no nvcc.
pub(crate) fn runtime_dirs_without_nvcc() -> Vec<PathBuf> {
    let roots = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::path);
    let roots = roots.chain([PathBuf::from("/usr/local/cuda")]).filter(|_| !find::is_turned_off());
    roots
        .flat_map(|root| [root.join("lib64"), root.join("lib")])
        .filter(|dir| dir.is_dir())
        .collect()
}

/// The folders that the compiler through which rustc links searches by itself. Empty if it does not say.
pub(crate) fn linker_dirs() -> Vec<PathBuf> {
    // gcc lists these folders too.
    env::text("LIBRARY_PATH");
    let mut linker = Command::new(env::unwatched("RUSTC_LINKER").unwrap_or("cc".to_owned()));
    let output = linker.arg("-print-search-dirs").env("LC_ALL", "C").stdin(Stdio::null()).output();
    output.map(|it| listed_library_dirs(&String::from_utf8_lossy(&it.stdout))).unwrap_or_default()
}

/// Reads what gcc and clang print for `-print-search-dirs`.
pub(super) fn listed_library_dirs(answer: &str) -> Vec<PathBuf> {
    let listed = answer.lines().find_map(|line| line.strip_prefix("libraries: ="));
    listed.into_iter().flat_map(std::env::split_paths).collect()
}
