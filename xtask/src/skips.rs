//! Fails on whatever CI left out, unless `.ci/skips` lists it with a reason.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use crate::shell::root;

const LIST: &str = ".ci/skips";

#[derive(clap::Args)]
pub struct Skips {
    /// A file with the output of all steps
    log: PathBuf,
}

impl Skips {
    pub fn run(self) -> Result<()> {
        let log =
            fs::read(&self.log).with_context(|| format!("cannot read {}", self.log.display()))?;
        let (log, list) = (String::from_utf8_lossy(&log), fs::read_to_string(root().join(LIST))?);
        ensure!(log.contains("test result: "), "{} shows no test", self.log.display());
        let (allowed, mut unlisted) = (entries(&list)?, String::new());
        for line in left_out(&log) {
            match allowed.iter().find(|(text, _)| line.contains(text)) {
                Some((_, reason)) => println!("{line}\n    {reason}"),
                None => unlisted += &format!("\n  {line}"),
            }
        }
        ensure!(
            unlisted.is_empty(),
            "CI left these out. Make them run, or give the reason in {LIST}:{unlisted}"
        );
        Ok(())
    }
}

/// Each entry's text and reason.
fn entries(list: &str) -> Result<Vec<(&str, &str)>> {
    let lines =
        list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|line| {
            line.split_once(" | ").with_context(|| format!("{LIST} gives no reason for {line:?}"))
        })
        .collect()
}

/// The lines that report a skip, and those of ignored tests that never ran.
fn left_out(log: &str) -> BTreeSet<&str> {
    let skip = Regex::new(r"(^|\s)[Ss]kipped[ :]").expect("a valid pattern");
    let tests = log
        .lines()
        .filter_map(|line| Some((line, line.strip_prefix("test ")?.split_once(" ... ")?)));
    let (ignored, ran): (Vec<_>, Vec<_>) =
        tests.partition(|(_, (_, verdict))| verdict.starts_with("ignored"));
    let ran = BTreeSet::from_iter(ran.iter().map(|(_, (name, _))| name));
    let never_ran =
        ignored.iter().filter(|(_, (name, _))| !ran.contains(name)).map(|(line, _)| *line);
    let skips = log.lines().filter(|line| skip.is_match(line));
    skips.chain(never_ran).collect()
}

#[test]
fn skips_and_tests_that_never_ran_are_found() {
    let found =
        ["skipped a::b: no clang", "test c ... skipped c: no disk", "test never ... ignored, slow"];
    let others = "test later ... ignored\ntest all_is_skipped ... ok\n3 passed, 0 skipped\ntest later ... ok";
    let log = format!("{}\r\n{others}", found.join("\n"));
    assert_eq!(Vec::from_iter(left_out(&log)), found);
}

#[test]
fn each_entry_needs_a_reason() {
    assert!(entries(&fs::read_to_string(root().join(LIST)).unwrap()).unwrap().len() > 1);
    for list in ["no clang", "no clang | ", " | a reason for everything"] {
        assert!(entries(list).is_err(), "{list}");
    }
}
