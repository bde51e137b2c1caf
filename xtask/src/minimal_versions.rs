//! Type-checks the published crates with the oldest dependencies that their manifests allow.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::shell::{self, PUBLISHED, cargo, root, target_dir};

/// A copy of the workspace serves, so that neither its lock file nor its tests' needs play a part.
pub fn run() -> Result<()> {
    let dir = target_dir().join("minimal-versions");
    let workspace = dir.join("workspace");
    if workspace.exists() {
        fs::remove_dir_all(&workspace)?;
    }
    for name in PUBLISHED {
        let (from, to) = (root().join("crates").join(name), workspace.join("crates").join(name));
        copy(&from, &to)?;
        let manifest = fs::read_to_string(from.join("Cargo.toml"))?;
        let tables = manifest.split("\n[").filter(|table| {
            !table.lines().next().is_some_and(|heading| heading.contains("dev-dependencies"))
        });
        fs::write(to.join("Cargo.toml"), tables.collect::<Vec<_>>().join("\n["))?;
    }
    let manifest = fs::read_to_string(root().join("Cargo.toml"))?;
    let (_, rest) = manifest.split_once("[workspace.package]").context("no [workspace.package]")?;
    let members = "[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n";
    fs::write(workspace.join("Cargo.toml"), format!("{members}[workspace.package]{rest}"))?;

    let in_copy = |args: &[&str]| {
        let mut command = cargo();
        command.args(args).current_dir(&workspace).env("CARGO_TARGET_DIR", &dir);
        command
    };
    // Only the resolver is given the unstable option; the check itself is by stable Rust.
    let mut resolve = in_copy(&["generate-lockfile", "--quiet", "-Zdirect-minimal-versions"]);
    shell::run(resolve.env("RUSTC_BOOTSTRAP", "1"))
        .context("raise the version in our manifest to what the other dependency needs")?;
    shell::run(&mut in_copy(&["check", "--quiet", "--locked", "--workspace", "--all-features"]))
        .context("raise that dependency's version in our manifest")?;
    println!("the published crates type-check with the minimal versions of their dependencies");
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
