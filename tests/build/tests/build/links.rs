//! The manual's links.

use std::fs;
use std::path::{Path, PathBuf};

use test_support::root;

/// The pages of the repository, of the manual and of each crate.
fn pages() -> Vec<PathBuf> {
    let children = |dir: &Path| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let dirs = [root().to_owned(), root().join("docs"), root().join("docs/internals")].into_iter();
    let files = dirs.chain(children(&root().join("crates"))).flat_map(|dir| children(&dir));
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn without_code(prose: &str) -> String {
    prose.split('`').step_by(2).collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &str| {
        let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        Some(String::from_iter(kept).replace(' ', "-"))
    };
    prose(page).lines().filter_map(anchor).collect()
}

#[test]
fn every_link_into_the_repository_leads_somewhere() {
    let ours = concat!(env!("CARGO_PKG_REPOSITORY"), "/blob/main/");
    let (mut broken, mut count) = (Vec::new(), 0);
    for page in pages() {
        let is_on_a_registry = page.starts_with(root().join("crates"));
        for rest in without_code(&prose(&page)).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = match path.strip_prefix(ours) {
                Some(path) => Some(root().join(path)),
                None if path.starts_with("https://") => continue,
                None if path.is_empty() => Some(page.clone()),
                None => Some(page.with_file_name(path)).filter(|_| !is_on_a_registry),
            };
            let has_anchor = |file: &Path| anchors(file).iter().any(|it| it == anchor);
            if !file.is_some_and(|file| file.exists() && (anchor.is_empty() || has_anchor(&file))) {
                broken.push(format!("{}: {link}", page.display()));
            }
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 100, "{broken:#?}");
}
