//! What a build leaves behind: files for the macros and for people, and instructions for Cargo.

pub(crate) mod archive;
pub(crate) mod causes;
mod claims;
pub(crate) mod manifest;
mod needed;
pub(crate) mod prebuilt;
pub(crate) mod presence;
pub(crate) mod reruns;
pub(crate) mod sources;
pub(crate) mod stubs;
pub(crate) mod timings;

use std::fs::File;
use std::io::Write;

use cuda_embed_manifest::WARNINGS_FILE;

use crate::base::error::printable;
use crate::base::package::Package;

/// Gives Cargo the warnings so far, and keeps them for `cargo cuda-embed status`.
pub(crate) fn print_warnings() {
    for message in crate::base::warnings::take() {
        let message = printable(&message);
        message.lines().for_each(|line| println!("cargo::warning={line}"));
        if let Ok(package) = Package::from_cargo() {
            let file = File::options()
                .create(true)
                .append(true)
                .open(package.work_dir().join(WARNINGS_FILE));
            // A build is no worse for want of this file.
            let _ = file.and_then(|mut file| writeln!(file, "{message}"));
        }
    }
}
