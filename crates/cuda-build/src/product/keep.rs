//! `CUDA_EMBED_KEEP`: copies of the intermediate files, for people.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Product;
use crate::base::error::{Cannot, Result};
use crate::exec::{Blob, Command};

const COMMANDS: &str = "commands.txt";

fn keep_dir(product: &Product) -> Option<PathBuf> {
    Some(product.session.keep.as_ref()?.join(product.spec.file_stem()))
}

/// Makes the folder, and empties its list of commands.
pub(crate) fn begin_keeping(product: &Product) -> Result<()> {
    let Some(dir) = keep_dir(product) else { return Ok(()) };
    fs::create_dir_all(&dir)
        .and_then(|()| fs::write(dir.join(COMMANDS), ""))
        .cannot("write to", &dir)
}

pub(crate) fn keep_command(product: &Product, command: &Command) -> Result<()> {
    let Some(path) = keep_dir(product).map(|dir| dir.join(COMMANDS)) else { return Ok(()) };
    let file = File::options().append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "{command}")).cannot("write", &path)
}

/// `name` may be a source's label.
pub(crate) fn keep_file(product: &Product, name: &str, blob: &Blob) -> Result<()> {
    let Some(dir) = keep_dir(product) else { return Ok(()) };
    let name = name.replace(['/', ':'], "_");
    fs::copy(&blob.path, dir.join(name.trim_start_matches('.'))).map(drop).cannot("write to", &dir)
}
