//! Runs cargo-semver-checks against the last release.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use crate::fetch;
use crate::released::COMMIT;
use crate::shell::{self, cargo, root};

/// The libraries that the last release offered to users.
const LIBRARIES: [&str; 3] = ["cuda-build", "cuda-embed-runtime", "cuda-fatbin"];

pub fn run() -> Result<()> {
    LIBRARIES.into_iter().try_for_each(ensure_nothing_is_gone)?;
    let tool = fetch::once("semver-checks", |dir| {
        let mut install = cargo();
        install.args(["install", "--quiet", "--locked", "--debug", "cargo-semver-checks@0.51.0"]);
        // Optimising it would take far longer than running it.
        install.args(["--config", "profile.dev.package.\"*\".opt-level=0", "--root"]);
        shell::run(install.arg(dir))
    })?;
    let mut check = Command::new(tool.join("bin/cargo-semver-checks"));
    check.args(["semver-checks", "--baseline-rev", COMMIT, "--release-type", "minor"]);
    check.args(LIBRARIES.map(|name| format!("--package={name}")));
    shell::run(check.arg("--all-features").current_dir(root()))
}

/// The tool does not follow re-exports from other crates, but the listings in api/ do.
fn ensure_nothing_is_gone(library: &str) -> Result<()> {
    let path = format!("api/{library}.txt");
    let mut show = Command::new("git");
    let released =
        shell::read(show.args(["show", &format!("{COMMIT}:{path}")]).current_dir(root()))?;
    let (released, today) = (names(&released)?, names(&fs::read_to_string(root().join(path))?)?);
    let gone = &released - &today;
    ensure!(gone.is_empty(), "{library} has lost {gone:#?}");
    println!("{library} still has all {} items and members of {COMMIT}", released.len());
    Ok(())
}

/// Each item of a listing, and its methods, fields and traits.
fn names(listing: &str) -> Result<BTreeSet<String>> {
    let member = Regex::new(r"fn (\w+)|pub (\w+):|(\w+)(?:<[^ ]*>)? for ")?;
    let (mut names, mut item) = (BTreeSet::new(), "");
    for line in listing.lines() {
        if !line.starts_with(' ') {
            item = line;
            names.insert(item.to_owned());
        }
        for found in member.captures_iter(line) {
            names.extend(
                found.iter().skip(1).flatten().map(|name| format!("{item}: {}", name.as_str())),
            );
        }
    }
    Ok(names)
}

#[test]
fn a_listing_is_read_whichever_way_rustdoc_spells_its_types() {
    let own = "struct.A\n    pub struct A { pub x: u8, }\n    pub fn new() -> Self\n    impl<T: B> C<T> for A";
    let foreign = own.replace("Self", "A").replace("<T: B>", "<T>") + " where T: B,";
    let expected = ["struct.A", "struct.A: C", "struct.A: new", "struct.A: x"];
    assert_eq!(Vec::from_iter(names(own).unwrap()), expected);
    assert_eq!(Vec::from_iter(names(&foreign).unwrap()), expected);
}
