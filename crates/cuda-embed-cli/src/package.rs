//! Asks Cargo about a workspace.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use cuda_embed_manifest::simulation;
use serde::Deserialize;

use crate::Result;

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
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    pub targets: Vec<CargoTarget>,
}

impl Package {
    pub fn dir(&self) -> PathBuf {
        self.manifest_path.with_file_name("")
    }
}

#[derive(Deserialize)]
pub struct CargoTarget {
    pub name: String,
    pub kind: Vec<String>,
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

    pub fn member(&self, name: &str) -> Option<&Package> {
        self.packages.iter().find(|package| package.name == name)
    }

    pub fn default_members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|it| self.workspace_default_members.contains(&it.id))
    }

    /// The simulator's programs are built differently, and are never shipped.
    pub fn is_simulated(&self, path: &Path) -> bool {
        path.starts_with(self.target_directory.join(simulation::TARGET_DIR))
    }
}

pub fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
