//! Other people's files, fetched into `target/fetched` when a task needs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{cargo, cli, read, run, target_dir};

/// Fills a folder once. An interrupted attempt is started again.
pub fn once(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let dir: PathBuf = target_dir().join("fetched").join(name);
    let stamp: PathBuf = dir.with_added_extension("done");
    if !stamp.exists() {
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(dir.parent().unwrap_or(&dir))?;
        fill(&dir)?;
        fs::write(stamp, "")?;
    }
    Ok(dir)
}

/// The `bin` folder of the toolkit that `cargo cuda-embed toolkit install` installs.
pub fn toolkit() -> Result<PathBuf> {
    read(cli().args(["toolkit", "install"]))?;
    Ok(Path::new(read(cli().args(["toolkit", "path"]))?.trim_end()).join("bin"))
}

/// The folder that pip installs these into.
pub fn wheels(name: &str, pip_args: &[&str]) -> Result<PathBuf> {
    once(name, |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(dir).args(pip_args);
        run(pip.env("PIP_ROOT_USER_ACTION", "ignore"))
    })
}

/// An environment of conda-forge packages.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    once(name, |dir| {
        let mut create = Command::new("micromamba");
        create.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]);
        run(create.arg(dir).args(packages)).context("this task needs micromamba on PATH")
    })
}

/// The sources of a published crate. Do not write to them.
pub fn krate(name: &str, version: &str) -> Result<PathBuf> {
    let dir: PathBuf = once(&format!("{name}-{version}"), |dir| {
        fs::create_dir_all(dir)?;
        let manifest = format!(
            "[package]\nname = \"fetch\"\nedition = \"2024\"\n[lib]\npath = \"Cargo.toml\"\n\
             [dependencies]\n{name} = {{ version = \"={version}\", default-features = false }}\n[workspace]\n"
        );
        Ok(fs::write(dir.join("Cargo.toml"), manifest)?)
    })?;
    let metadata =
        read(cargo().args(["metadata", "--quiet", "--format-version=1"]).current_dir(dir))?;
    let metadata: Value = metadata.parse()?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest =
        packages.find(|package| package["name"] == name).and_then(|p| p["manifest_path"].as_str());
    Ok(Path::new(manifest.context("cargo did not fetch the crate")?).with_file_name(""))
}
