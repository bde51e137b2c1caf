//! What a build leaves behind: files for the macros and for people, and instructions for Cargo.

pub(crate) mod archive;
pub(crate) mod causes;
mod claims;
pub(crate) mod manifest;
mod needed;
pub(crate) mod prebuilt;
pub(crate) mod reruns;
pub(crate) mod sources;
pub(crate) mod timings;

use crate::base::error::printable;

pub(crate) fn print_warnings() {
    for message in crate::base::warnings::take() {
        printable(&message).lines().for_each(|line| println!("cargo::warning={line}"));
    }
}
