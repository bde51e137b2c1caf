//! Has Cargo run every build script, with the variable that makes it download into one folder.

use std::path::PathBuf;
use std::process::Stdio;

use clap::Args;
use cuda_build::__private::{Checkouts, FETCH_VARIABLE};

use super::features::Features;
use super::prebuild::fresh_value;
use crate::Result;
use crate::output::{self, escape};
use crate::package::cargo;

/// Cargo starts its error for a failed build script so.
const SCRIPT_FAILURE: &str = "failed to run custom build command";

#[derive(Args)]
pub struct Fetch {
    /// The folder to fill; a later build names it in CUDA_EMBED_PACKS
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Only these packages and their dependencies; by default the whole workspace
    #[arg(short, long)]
    package: Vec<String>,
    /// The package's or the workspace's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The Rust target that will be built
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    features: Features,
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        let dir = std::path::absolute(&self.to)?;
        let shown = escape(&dir.to_string_lossy()).to_string();
        std::fs::create_dir_all(&dir).map_err(|why| format!("cannot create {shown}: {why}"))?;
        let mut check = cargo("check", self.manifest_path.as_deref());
        // Nothing is compiled, so a crate with `bind!` may fail. Every script still runs.
        check.args(["--all-targets", "--keep-going", "--message-format=json"]);
        check.args(self.package.iter().map(|name| format!("--package={name}")));
        check.args(self.package.is_empty().then_some("--workspace"));
        check.args(self.target.iter().map(|triple| format!("--target={triple}")));
        self.features.pass_to(&mut check);
        check.env(FETCH_VARIABLE, fresh_value(&dir)?).stderr(Stdio::piped());
        let ran = check.output().map_err(|why| format!("cannot run Cargo: {why}"))?;
        let said = String::from_utf8_lossy(&ran.stderr);
        let only_rust_failed = said.contains("could not compile") && !said.contains(SCRIPT_FAILURE);
        if !ran.status.success() && !only_rust_failed {
            eprint!("{said}");
            return Err(format!("Cargo failed, so {shown} is not complete").into());
        }
        let files = std::fs::read_dir(&dir)?.flatten();
        let packs = files.filter(|file| file.path().extension() == Some("pack".as_ref())).count();
        let commits = Checkouts::in_cache(&dir).count();
        output::text(|out| {
            writeln!(out, "Packs: {packs}. Commits of headers: {commits}.")?;
            writeln!(out, "Build with CUDA_EMBED_PACKS={shown}")
        })
    }
}
