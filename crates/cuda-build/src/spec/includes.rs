//! Checks the folders of `.include`.

use std::fs;
use std::path::Path;

use crate::base::error::{Result, bail};
use crate::base::package::Package;

pub(crate) fn check_exists(package: &Package, dir: &str) -> Result<()> {
    let path = package.locate(dir);
    if !path.is_dir() {
        let cure = cure_if_empty(package, dir).map(|cure| format!(": {cure}")).unwrap_or_default();
        bail!("the include folder {} does not exist{cure}", path.display());
    }
    Ok(())
}

/// The advice for an include folder that is empty, or whose nearest existing parent is.
pub(crate) fn cure_if_empty(package: &Package, dir: &str) -> Option<String> {
    let path = package.locate(dir);
    let is_empty =
        |dir: &&Path| fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    let empty = path.ancestors().find(|dir| dir.is_dir()).filter(is_empty)?;
    Some(format!(
        "{} is empty. If it is a git submodule, run `git submodule update --init --recursive`",
        package.label(empty)
    ))
}
