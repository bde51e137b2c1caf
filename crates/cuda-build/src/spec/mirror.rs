//! Where packs and headers are besides their authors' servers, and the folder that `fetch` fills.

use std::path::{Path, PathBuf};

use crate::base::cargo::Cargo;
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::package::Package;

pub(crate) const PACKS_VARIABLE: &str = "CUDA_EMBED_PACKS";
/// `cargo cuda-embed fetch` sets this to its folder, a colon and a number that is new each time.
pub const FETCH_VARIABLE: &str = "CUDA_EMBED_FETCH";

pub(crate) enum Place {
    Folder(PathBuf),
    Address(String),
}

impl Place {
    /// `base` gives the folder that a relative path counts from.
    fn parse(text: &str, origin: &str, base: impl FnOnce() -> PathBuf) -> Result<Self> {
        let text = text.trim().trim_matches('"');
        let (scheme, rest) = text.split_once("://").unwrap_or(("file", text));
        match scheme.to_ascii_lowercase().as_str() {
            "file" if Path::new(rest).is_absolute() => Ok(Self::Folder(rest.into())),
            "file" if !rest.is_empty() => Ok(Self::Folder(base().join(rest))),
            scheme @ ("http" | "https") if !rest.is_empty() => {
                Ok(Self::Address(format!("{scheme}://{rest}")))
            }
            _ => bail!(
                "{origin} is {text:?}; write a folder, or an address that starts with https://"
            ),
        }
    }

    /// The variable's place, or else that of `Build::prebuilt_url`.
    pub fn of_packs(url: Option<&str>, package: &Package) -> Result<Option<Self>> {
        let own = url.map(|url| Self::parse(url, "`.prebuilt_url`", || package.dir.clone()));
        let own = own.transpose()?;
        // The variable is meant for dependencies, whose own folders the user does not know.
        let base = || Cargo::running(package).dir.unwrap_or(package.dir.clone());
        let chosen = env::text(PACKS_VARIABLE).map(|text| Self::parse(&text, PACKS_VARIABLE, base));
        Ok(chosen.transpose()?.or(own))
    }
}

/// The folder that `cargo cuda-embed fetch` is filling, if that command runs this build.
pub(crate) fn fetch_dir() -> Option<PathBuf> {
    Some(env::text(FETCH_VARIABLE)?.rsplit_once(':')?.0.into())
}
