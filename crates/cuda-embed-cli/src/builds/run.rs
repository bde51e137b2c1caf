//! One run of a package's build script, and the records that it and Cargo left.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cuda_embed_manifest::{Code, Manifest, SOURCES_FILE, Sources, json};

use crate::Result;
use crate::output::{self, shown};
use crate::package::{children, modified};

const MANIFEST_FILE: &str = "manifest.json";
/// Cargo writes this before it starts a script.
const STARTED: [&str; 2] = ["invoked.timestamp", "run/invoked.timestamp"];
/// Cargo writes these two only after a script has succeeded. Each second name is of its newer layout.
const SUCCEEDED: [&str; 2] = ["root-output", "run/root-output"];
const PRINTED: [&str; 2] = ["output", "run/stdout"];

pub struct LastBuild {
    pub package: String,
    pub version: String,
    /// The package's name, with `@` and the version if another version was built too.
    pub label: String,
    pub package_dir: PathBuf,
    /// cuda-build's part of `OUT_DIR`.
    pub dir: PathBuf,
    pub(super) started: SystemTime,
}

impl LastBuild {
    /// `run_dir` holds `OUT_DIR`. `None` if the script has never used cuda-build.
    pub(super) fn open(package: &str, run_dir: &Path) -> Option<Self> {
        let dir = run_dir.join("out/cuda-embed");
        let recorded = modified(&dir.join(SOURCES_FILE))?;
        let sources = fs::read_to_string(dir.join(SOURCES_FILE)).unwrap_or_default();
        let Sources { package_dir, version, .. } = json::parse(&sources).unwrap_or_default();
        let started = STARTED.iter().find_map(|name| modified(&run_dir.join(name)));
        let (package, label) = (package.to_owned(), package.to_owned());
        let (package_dir, started) = (package_dir.into(), started.unwrap_or(recorded));
        Some(Self { package, version, label, package_dir, dir, started })
    }

    pub(super) fn run_dir(&self) -> &Path {
        self.dir.ancestors().nth(2).unwrap_or(&self.dir)
    }

    /// `wanted` is `NAME` or `NAME@VERSION`, where the version may lack its last numbers.
    pub(super) fn is_named(&self, wanted: &str) -> bool {
        let (name, version) = wanted.trim().split_once('@').unwrap_or((wanted.trim(), ""));
        let is_version = format!("{}.", self.version).starts_with(&format!("{version}."));
        name.replace('-', "_") == self.package.replace('-', "_")
            && (version.is_empty() || is_version)
    }

    /// Says so if the script failed, was killed or is still running.
    pub fn failure(&self) -> Option<String> {
        let date =
            |names: [&str; 2]| names.iter().find_map(|it| modified(&self.run_dir().join(it)));
        let text = || format!("the last build of {} failed, or is still running", self.label);
        (date(STARTED) > date(SUCCEEDED)).then(text)
    }

    /// One of the records that the build left.
    pub fn read<T: json::FromJson>(&self, name: &str) -> Result<T> {
        let path = self.dir.join(name);
        let failure = |why: String| {
            let cure =
                "Build again, after `cargo update cuda-build` if that is older than this command";
            format!("cannot read {}: {why}. {cure}", shown(&path))
        };
        let text = fs::read_to_string(&path).map_err(|why| failure(why.to_string()))?;
        Ok(json::parse(&text).map_err(|why| failure(why.to_string()))?)
    }

    /// A run that failed has none, unless it failed after making its code, as on a budget.
    pub fn manifest(&self) -> Result<Manifest> {
        let is_old = modified(&self.dir.join(MANIFEST_FILE)) < Some(self.started);
        match self.failure().filter(|_| is_old) {
            Some(failure) => Err(format!("{failure}; `cargo check` shows the cause").into()),
            None => self.manifest_of_any_run(),
        }
    }

    fn manifest_of_any_run(&self) -> Result<Manifest> {
        let path = self.dir.join(MANIFEST_FILE);
        let failure = |why: String| format!("{}: {why}", shown(&path));
        let text = fs::read_to_string(&path)
            .map_err(|why| failure(format!("{why}; did the build fail?")))?;
        Ok(Manifest::from_json(&text).map_err(failure)?)
    }

    pub(super) fn is_check_only(&self) -> bool {
        self.manifest_of_any_run().is_ok_and(|Manifest { modules, libraries, .. }| {
            modules.iter().any(|it| matches!(it.code, Code::Absent { is_check_only: true, .. }))
                || libraries.iter().any(|library| library.is_check_only)
        })
    }

    /// The files that hold its device code.
    pub fn binaries(&self, manifest: &Manifest) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for module in &manifest.modules {
            match &module.code {
                Code::Fatbin { file, .. } | Code::Shards { file, .. } => {
                    files.push(self.dir.join(file));
                }
                Code::Absent { cause, is_check_only: true } => {
                    return Err(
                        format!("the last build of {} has no code: {cause}", self.label).into()
                    );
                }
                Code::Absent { .. } => {}
            }
        }
        if manifest.libraries.iter().any(|library| library.is_check_only) {
            let why = format!("the last build of {} only checked its libraries", self.label);
            return Err(format!("{why}; run `cargo build`, without CUDA_EMBED_CHECK_ONLY").into());
        }
        if !manifest.libraries.is_empty() {
            // The folder also has links to the toolkit's own archives.
            let is_ours = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                name.starts_with("libcuda_") && name.ends_with(".a")
            };
            files.extend(BTreeSet::from_iter(children(&self.dir.join("lib")).filter(is_ours)));
        }
        Ok(files)
    }

    /// Warns if a file that the build script asked Cargo to watch is newer than the build.
    pub fn warn_if_stale(&self) {
        let printed = PRINTED.iter().find_map(|it| fs::read(self.run_dir().join(it)).ok());
        let printed = printed.unwrap_or_default();
        let watched = |line: &str| {
            let instruction = line.strip_prefix("cargo:")?.trim_start_matches(':');
            Some(self.package_dir.join(instruction.strip_prefix("rerun-if-changed=")?))
        };
        let recorded = modified(&self.dir.join(SOURCES_FILE)).max(Some(self.started));
        let is_newer = |path: &PathBuf| path.is_file() && modified(path) > recorded;
        if let Some(path) =
            String::from_utf8_lossy(&printed).lines().filter_map(watched).find(is_newer)
        {
            output::warning(&format_args!(
                "{} has changed since the last build of {}; run `cargo check`",
                shown(&path),
                self.label
            ));
        }
    }
}
