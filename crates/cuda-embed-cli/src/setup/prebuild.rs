//! Has Cargo run a package's build script, with the variable that makes it write its folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use clap::Args;
use cuda_build::__private::WRITE_VARIABLE;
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
    #[command(flatten)]
    features: Features,
}

impl Prebuild {
    pub fn run(self) -> Result<()> {
        let manifest: PathBuf = self.manifest()?;
        let mut check: Command = cargo("check", Some(&manifest));
        check.arg("--message-format=json-render-diagnostics");
        self.features.pass_to(&mut check);
        let now: u128 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_nanos();
        let dir: &Path = manifest.parent().unwrap_or(&manifest);
        check.env(WRITE_VARIABLE, format!("{}:{now}", dir.display()));

        let mut written: BTreeSet<String> = BTreeSet::new();
        for message in stdout_of(check)?.lines().filter_map(|line| line.parse::<Value>().ok()) {
            let variables = message["env"].as_array().into_iter().flatten();
            let ours = variables.filter(|pair| pair[0] == format!("{WRITE_VARIABLE}_WROTE"));
            written.extend(ours.filter_map(|pair| Some(pair[1].as_str()?.to_owned())));
        }
        if written.is_empty() {
            let cure = "add `.prebuilt(\"prebuilt\")` to the `Build` in its build.rs";
            return Err(format!(
                "{} names no prebuilt folder; {cure}",
                escape(&dir.to_string_lossy())
            )
            .into());
        }
        output::text(|out| {
            written.iter().try_for_each(|dir| {
                writeln!(out, "Wrote {}; commit and publish it with the sources", escape(dir))
            })
        })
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
