//! Has Cargo run a package's build script, with the variable that makes it write its folder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use clap::Args;
use cuda_build::__private::PREBUILD_VARIABLE;
use serde_json::Value;

use super::features::Features;
use crate::Result;
use crate::output::{self, escape};
use crate::package::{cargo, stdout_of};

#[derive(Args)]
pub struct Prebuild {
    /// The package, in a workspace; by default the one in this folder
    #[arg(short, long)]
    package: Option<String>,
    /// The package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The Rust target to prebuild libraries for; by default this machine's
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Put the device code in this folder, to be uploaded, and only its hashes in the crate
    #[arg(long, value_name = "DIR")]
    packs: Option<PathBuf>,
    /// Add the static CUDA runtime, for users of a library who have no toolkit at all
    #[arg(long)]
    with_runtime: bool,
    /// Write the types and no code, for docs.rs and for checking with no toolkit
    #[arg(long, conflicts_with_all = ["packs", "with_runtime"])]
    types_only: bool,
    /// Write nothing: build from the sources, and fail unless the folder's hashes come out
    #[arg(long, conflicts_with_all = ["packs", "with_runtime", "types_only"])]
    verify: bool,
    #[command(flatten)]
    features: Features,
}

/// A folder and a number that is new, so that Cargo runs the build scripts again.
pub(super) fn fresh_value(dir: &Path) -> Result<String> {
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_nanos();
    Ok(format!("{}:{now}", dir.display()))
}

impl Prebuild {
    pub fn run(self) -> Result<()> {
        let manifest: PathBuf = self.manifest()?;
        let mut check: Command = cargo("check", Some(&manifest));
        check.arg("--message-format=json-render-diagnostics");
        self.features.pass_to(&mut check);
        check.args(self.target.iter().map(|triple| format!("--target={triple}")));
        let dir: &Path = manifest.parent().unwrap_or(&manifest);
        check.env(PREBUILD_VARIABLE, fresh_value(dir)?);
        let option = |name: &str| format!("{PREBUILD_VARIABLE}_{name}");
        check.env(
            option("PACKS"),
            self.packs.map(std::path::absolute).transpose()?.unwrap_or_default(),
        );
        let switches = [
            ("WITH_RUNTIME", self.with_runtime),
            ("TYPES_ONLY", self.types_only),
            ("VERIFY", self.verify),
        ];
        check.envs(switches.map(|(name, is_on)| (option(name), is_on.to_string())));

        let mut lines = Vec::new();
        for message in stdout_of(check)?.lines().filter_map(|line| line.parse::<Value>().ok()) {
            let variables = message["env"].as_array().into_iter().flatten();
            let ours = variables
                .filter(|pair| pair[0].as_str().is_some_and(|it| it.starts_with(&option("SAYS"))));
            lines.extend(ours.filter_map(|pair| Some(pair[1].as_str()?.to_owned())));
        }
        if lines.is_empty() {
            let dir = escape(&dir.to_string_lossy()).to_string();
            let cure = "add `.prebuilt(\"prebuilt\")` to the `Build` in its build.rs";
            return Err(format!("{dir} names no prebuilt folder; {cure}").into());
        }
        output::text(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", escape(line))))
    }

    fn manifest(&self) -> Result<PathBuf> {
        let Some(name) = &self.package else {
            let mut locate: Command = cargo("locate-project", self.manifest_path.as_deref());
            locate.arg("--message-format=plain");
            return Ok(stdout_of(locate)?.trim_end().into());
        };
        let mut metadata: Command = cargo("metadata", self.manifest_path.as_deref());
        metadata.args(["--no-deps", "--format-version=1"]);
        let metadata: Value = stdout_of(metadata)?.parse()?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let path = packages
            .find(|package| package["name"] == *name)
            .and_then(|p| p["manifest_path"].as_str());
        Ok(path.ok_or_else(|| format!("this workspace has no package {name:?}"))?.into())
    }
}
