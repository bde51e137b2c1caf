//! Checks each file of `ui/` against the comments in it. Under the tokens that an error blames,
//! `// ^^^ words` gives words of its message, and `// + words` gives more. No other error may occur.

use std::fs;
use std::ops::Range;
use std::path::Path;

use test_support::Project;

use crate::diagnostics;

#[derive(Debug)]
struct Expected {
    file: String,
    line: usize,
    columns: Range<usize>,
    phrases: Vec<String>,
}

fn expectations(file: &str, source: &str) -> Vec<Expected> {
    let mut expected = Vec::<Expected>::new();
    for (line_above, text) in source.lines().enumerate() {
        let Some(comment) = text.strip_prefix("//").map(str::trim_start) else { continue };
        if let Some(phrase) = comment.strip_prefix("+ ") {
            expected.last_mut().unwrap().phrases.push(phrase.to_owned());
        } else if comment.starts_with('^') {
            let (carets, phrase) = comment.split_once(' ').unwrap();
            let start = text.len() - comment.len();
            let (columns, phrases) = (start..start + carets.len(), vec![phrase.to_owned()]);
            expected.push(Expected { file: file.to_owned(), line: line_above, columns, phrases });
        }
    }
    assert!(!expected.is_empty() || file.ends_with("right.rs"), "{file} expects nothing");
    expected
}

#[test]
fn each_mistake_is_one_error_on_the_users_own_tokens() {
    let project = Project::new("types-ui");
    project.build_script(r#".archs("75").module_per_file(["ui.cu", "other.cu"])"#);
    check_folder(&project, "ui", "use cuda_embed_runtime::*;\nembed!();\n");
}

/// Makes each Rust file of `folder` a binary of `project`, with `imports` at its end.
pub fn check_folder(project: &Project, folder: &str, imports: &str) {
    let mut expected = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap() {
        let entry = entry.unwrap();
        let (name, text) =
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
        if name.ends_with(".rs") {
            let file = format!("src/bin/{name}");
            expected.extend(expectations(&file, &text));
            let main = if text.contains("fn main") { "" } else { "fn main() {}" };
            project.file(&file, text + imports + main);
        } else {
            project.file(&name, text);
        }
    }

    let mut unexpected = diagnostics::check(project);
    expected.retain(|wanted| {
        let found = unexpected.iter().position(|error| {
            (&error.file, error.line, &error.columns)
                == (&wanted.file, wanted.line, &wanted.columns)
                && wanted.phrases.iter().all(|phrase| error.message.contains(phrase))
        });
        found.map(|index| unexpected.remove(index)).is_none()
    });
    assert!(
        expected.is_empty() && unexpected.is_empty(),
        "missing: {expected:#?}\nunexpected: {unexpected:#?}"
    );
}
