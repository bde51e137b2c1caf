//! rustc's errors for a throwaway project.

use serde_json::Value;
use test_support::{Project, Ran};

/// One error, placed where the user's own file has it.
#[derive(Debug)]
pub struct Diagnostic {
    pub file: String,
    pub line: usize,
    /// From 0.
    pub columns: std::ops::Range<usize>,
    /// With its notes.
    pub message: String,
}

/// The errors of `cargo check` over all the project's binaries.
pub fn check(project: &Project) -> Vec<Diagnostic> {
    let ran = project.cargo("check --bins --keep-going --message-format=json");
    let found = of(&ran);
    assert_eq!(ran.success, found.is_empty(), "{}", ran.text);
    found
}

/// The errors of a run of Cargo with `--message-format=json`.
pub fn of(ran: &Ran) -> Vec<Diagnostic> {
    assert!(!ran.text.contains("failed to run custom build command"), "{}", ran.text);
    let lines = ran.text.lines().filter_map(|line| line.parse::<Value>().ok());
    let errors = lines.filter(|line| line["message"]["level"] == "error");
    errors.map(|line| diagnostic(&line["message"])).collect()
}

fn diagnostic(error: &Value) -> Diagnostic {
    let spans = error["spans"].as_array().unwrap();
    let mut span =
        spans.iter().find(|span| span["is_primary"] == true).unwrap_or_else(|| panic!("{error}"));
    while span["file_name"].as_str().is_some_and(|file| !file.starts_with("src/")) {
        span = &span["expansion"]["span"];
    }
    let number = |key: &str| span[key].as_u64().unwrap_or_else(|| panic!("{error}")) as usize;
    let messages = [error].into_iter().chain(error["children"].as_array().unwrap());
    Diagnostic {
        line: number("line_start"),
        columns: number("column_start") - 1..number("column_end") - 1,
        file: span["file_name"].as_str().unwrap().to_owned(),
        message: messages.map(|it| it["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n"),
    }
}
