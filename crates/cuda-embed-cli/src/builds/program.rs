//! The programs and shared libraries in a workspace's target folder.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};

use super::runs::profiles;
use crate::Result;
use crate::output::shown;
use crate::package::{CargoTarget, Package, Workspace, modified};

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
    let profiles = profiles(&workspace.target_directory).filter(|dir| !workspace.is_simulated(dir));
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

/// The package that built a program or library in the target folder.
pub(super) fn maker_of<'a>(workspace: &'a Workspace, file: &Path) -> Option<&'a Package> {
    let target_directory = workspace.target_directory.canonicalize().ok()?;
    let file = file.canonicalize().ok().filter(|file| file.starts_with(target_directory))?;
    let stem = file.file_stem()?.to_str()?;
    let with_target = |name: &str| {
        workspace.packages.iter().find(|it| it.targets.iter().any(|target| target.name == name))
    };
    with_target(stem).or_else(|| with_target(stem.strip_prefix("lib")?))
}
