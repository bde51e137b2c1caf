//! Asking Cargo about a workspace, and finding what its build scripts last left in `OUT_DIR`.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use cuda_embed_manifest::{Code, Manifest, SOURCES_FILE, Sources, WATCHED_FILE, json, simulation};
use serde::Deserialize;

use crate::output::{self, shown};
use crate::{Result, dependencies};

pub fn cargo(subcommand: &str, manifest: Option<&Path>) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or(OsString::from("cargo")));
    command.arg(subcommand).stderr(Stdio::inherit());
    if let Some(path) = manifest {
        command.arg("--manifest-path").arg(path);
    }
    command
}

pub fn stdout_of(mut command: Command) -> Result<String> {
    let output = command.output().map_err(|why| format!("cannot run cargo: {why}"))?;
    if !output.status.success() {
        return Err("cargo failed, for the reason above".into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// What `cargo metadata` says.
#[derive(Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
    /// Where build scripts write, if that is not the target folder. Older Cargo leaves it out.
    pub build_directory: Option<PathBuf>,
    pub packages: Vec<Package>,
    workspace_default_members: Vec<String>,
    /// Each profile's `build` folder with its entries, which are listed once for all dependencies.
    #[serde(skip)]
    build_folders: OnceCell<Vec<(PathBuf, Vec<PathBuf>)>>,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    targets: Vec<CargoTarget>,
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    kind: Vec<String>,
}

impl Workspace {
    pub fn read(manifest: Option<&Path>) -> Result<Self> {
        Self::read_with(manifest, Stdio::inherit())
    }

    /// `None` outside of a workspace, or if Cargo finds fault with it.
    pub fn read_quietly(manifest: Option<&Path>) -> Option<Self> {
        Self::read_with(manifest, Stdio::null()).ok()
    }

    fn read_with(manifest: Option<&Path>, errors: Stdio) -> Result<Self> {
        let mut metadata = cargo("metadata", manifest);
        metadata.args(["--no-deps", "--format-version=1"]).stderr(errors);
        Ok(serde_json::from_str(&stdout_of(metadata)?)?)
    }

    /// The package that built a program or library in the target folder.
    fn maker_of(&self, file: &Path) -> Option<&Package> {
        let target_directory = self.target_directory.canonicalize().ok()?;
        let file = file.canonicalize().ok().filter(|file| file.starts_with(target_directory))?;
        let stem = file.file_stem()?.to_str()?;
        let with_target = |name: &str| {
            self.packages.iter().find(|it| it.targets.iter().any(|target| target.name == name))
        };
        with_target(stem).or_else(|| with_target(stem.strip_prefix("lib")?))
    }

    fn default_members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|it| self.workspace_default_members.contains(&it.id))
    }

    /// The newest run of a package's build script, in any profile and for any target. Several
    /// checkouts may share a target directory, so a run in this one comes before any other.
    pub fn last_build(&self, name: &str) -> Option<LastBuild> {
        let is_of_this_checkout = |build: &LastBuild| {
            let sources = build.read::<Sources>(SOURCES_FILE).unwrap_or_default();
            build.package_dir.as_deref() == Some(Path::new(&sources.package_dir))
        };
        self.runs(name).into_iter().max_by_key(|build| (is_of_this_checkout(build), build.time))
    }

    /// The last builds of the crates that `packages` depend on.
    fn last_builds_below(&self, packages: &[&str]) -> Result<Vec<LastBuild>> {
        let last_build = |(name, version): (String, String)| {
            let is_it = |build: &LastBuild| {
                let sources = build.read::<Sources>(SOURCES_FILE).unwrap_or_default();
                sources.version.is_empty() || sources.version == version
            };
            self.runs(&name).into_iter().filter(is_it).max_by_key(|build| build.time)
        };
        Ok(dependencies::of(packages, &self.workspace_root)?
            .into_iter()
            .filter_map(last_build)
            .collect())
    }

    /// The runs of a package's build script that used cuda-build.
    fn runs(&self, name: &str) -> Vec<LastBuild> {
        let is_run = |dir: &Path| {
            let folder = dir.file_name().unwrap_or_default().to_string_lossy();
            folder.rsplit_once('-').is_some_and(|(package, _hash)| package == name)
        };
        let runs = self.build_folders().iter().flat_map(|(build, entries)| {
            // Cargo's newer layout has a folder for each package.
            entries.iter().filter(|dir| is_run(dir)).cloned().chain(children(&build.join(name)))
        });
        let member = self.packages.iter().find(|package| package.name == name);
        let last_build = |dir: PathBuf| {
            let package_dir = member.map(|package| package.manifest_path.with_file_name(""));
            let time = modified(&dir.join(SOURCES_FILE))?;
            Some(LastBuild { package: name.to_owned(), package_dir, dir, time })
        };
        runs.filter_map(|run| last_build(run.join("out/cuda-embed"))).collect()
    }

    fn build_folders(&self) -> &[(PathBuf, Vec<PathBuf>)] {
        self.build_folders.get_or_init(|| {
            let root = self.build_directory.as_ref().unwrap_or(&self.target_directory);
            let folders =
                profiles(root).map(|profile| profile.join("build")).filter(|dir| dir.is_dir());
            folders.map(|dir| (dir.clone(), children(&dir).collect())).collect()
        })
    }
}

/// The folders that may be those of a profile, with or without a `--target`.
fn profiles(root: &Path) -> impl Iterator<Item = PathBuf> {
    children(root).flat_map(|dir| children(&dir).filter(|it| it.is_dir()).chain([dir]))
}

/// The newest program or shared library of the package in this folder.
pub fn last_program() -> Result<PathBuf> {
    let workspace = Workspace::read(None)
        .map_err(|why| format!("{why}. Run this in a package, or name a file"))?;
    let file_name = |target: &CargoTarget| match () {
        _ if target.kind.iter().any(|kind| kind == "bin") => {
            Some(format!("{}{EXE_SUFFIX}", target.name))
        }
        _ if target.kind.iter().any(|kind| kind == "cdylib") => {
            Some(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", target.name))
        }
        _ => None,
    };
    let names = Vec::from_iter(
        workspace.default_members().flat_map(|it| &it.targets).filter_map(file_name),
    );
    // The simulator's programs are built differently, and are never shipped.
    let simulated = workspace.target_directory.join(simulation::TARGET_DIR);
    let profiles = profiles(&workspace.target_directory).filter(|dir| !dir.starts_with(&simulated));
    let profiles = Vec::from_iter(profiles);
    let newest = |name: &String| {
        let files = profiles.iter().map(|dir| dir.join(name)).filter(|file| file.is_file());
        files.max_by_key(|file| modified(file))
    };
    match &Vec::from_iter(names.iter().filter_map(newest))[..] {
        [only] => Ok(only.clone()),
        [] => {
            Err("no program of this package has been built; run `cargo build`, or name a file"
                .into())
        }
        several => {
            let files = Vec::from_iter(several.iter().map(|file| shown(file))).join(", ");
            Err(format!("this package has built several programs; name one of {files}").into())
        }
    }
}

fn no_record(file: &Path) -> String {
    format!(
        "{}: only a package's build keeps this record, and no package here built that file. Run \
         this in the package",
        shown(file)
    )
}

pub fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// The packages whose last build a command looks at.
#[derive(clap::Args)]
pub struct Selection {
    /// Only this package, which may be a dependency; by default the one in this folder, with its dependencies
    #[arg(short, long)]
    package: Option<String>,
    /// The package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

impl Selection {
    /// `path` is a package's folder, or a program or library that the workspace built.
    pub fn last_builds(&self, path: Option<&Path>) -> Result<(Workspace, Vec<LastBuild>)> {
        let (folder, file) = (path.filter(|it| it.is_dir()), path.filter(|it| !it.is_dir()));
        if let Some(folder) = folder.filter(|folder| !folder.join("Cargo.toml").is_file()) {
            let folder = shown(folder);
            return Err(format!("{folder}: this folder is no package; name a file in it").into());
        }
        if let Some(file) = file {
            fs::metadata(file).map_err(|why| format!("{}: {why}", shown(file)))?;
        }
        let in_folder = folder.map(|folder| folder.join("Cargo.toml"));
        let workspace = Workspace::read(in_folder.as_deref().or(self.manifest_path.as_deref()))
            .map_err(|why| match file {
                Some(file) => no_record(file),
                None => format!("{why}. Run this in a package, or name a file"),
            })?;
        let names: Vec<&str> = match (&self.package, file) {
            (Some(name), _) => vec![name],
            (_, Some(file)) => vec![&workspace.maker_of(file).ok_or_else(|| no_record(file))?.name],
            _ => workspace.default_members().map(|it| &*it.name).collect(),
        };
        let mut builds: Vec<_> =
            names.iter().filter_map(|name| workspace.last_build(name)).collect();
        if self.package.is_none() {
            builds.extend(workspace.last_builds_below(&names)?);
        }
        if builds.is_empty() {
            let (names, dir) = (names.join(", "), shown(&workspace.target_directory));
            let names = output::escape(&names);
            return Err(format!(
                "{dir} has no build of {names}, or of a dependency, that used cuda-build; run `cargo check` first"
            )
            .into());
        }
        Ok((workspace, builds))
    }
}

/// One run of a package's build script.
pub struct LastBuild {
    pub package: String,
    /// Known only for a member of the workspace.
    pub package_dir: Option<PathBuf>,
    /// cuda-build's part of `OUT_DIR`.
    pub dir: PathBuf,
    time: SystemTime,
}

impl LastBuild {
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

    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.dir.join("manifest.json");
        let failure = |why: String| format!("{}: {why}", shown(&path));
        let text = fs::read_to_string(&path)
            .map_err(|why| failure(format!("{why}; did the build fail?")))?;
        Ok(Manifest::from_json(&text).map_err(failure)?)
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
                        format!("the last build of {} has no code: {cause}", self.package).into()
                    );
                }
                Code::Absent { .. } => {}
            }
        }
        if manifest.libraries.iter().any(|library| library.is_check_only) {
            let why = format!("the last build of {} only checked its libraries", self.package);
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
        let watched = fs::read_to_string(self.dir.join(WATCHED_FILE)).unwrap_or_default();
        let is_newer = |path: &&Path| path.is_file() && modified(path) > Some(self.time);
        if let Some(path) = watched.lines().map(Path::new).find(is_newer) {
            output::warning(&format_args!(
                "{} has changed since the last build of {}; run `cargo check`",
                shown(path),
                self.package
            ));
        }
    }
}
