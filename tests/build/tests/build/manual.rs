//! The manual cites only tests that exist and that CI runs.

use std::fs;
use std::path::PathBuf;

use test_support::root;

use crate::harness::files_of_type;

/// The names in backticks that read as a sentence, as only those of tests do.
fn cited_tests(page: &str) -> impl Iterator<Item = &str> {
    let is_sentence = |name: &&str| {
        name.split('_').filter(|word| !word.is_empty()).count() >= 6
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    page.split('`').filter(is_sentence)
}

#[test]
fn every_cited_test_exists_and_is_not_ignored() {
    let read = |path: PathBuf| fs::read_to_string(path).unwrap();
    let sources =
        ["tests", "crates"].into_iter().flat_map(|it| files_of_type(&root().join(it), "rs"));
    let code: String = sources.map(read).collect();
    let pages: String = files_of_type(&root().join("docs"), "md").into_iter().map(read).collect();
    assert!(cited_tests(&pages).count() > 10);
    for name in cited_tests(&pages) {
        let Some((before, _)) = code.split_once(&format!("fn {name}(")) else {
            panic!("the manual cites {name}, which does not exist");
        };
        let attributes = before.rsplit("\n\n").next().unwrap();
        // `cargo xtask test` runs the ignored tests that have `nvidias_own` in their names.
        let is_run = !attributes.contains("#[ignore") || name.contains("nvidias_own");
        assert!(attributes.contains("#[test]") && is_run, "CI never runs {name}");
    }
}
