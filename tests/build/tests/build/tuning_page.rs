//! Follows docs/tuning.md: writes its files, makes its edits, and compares what its commands print.

use std::fs;
use std::process::Command;

use test_support::{Project, Ran, cli, root, without_settings};

use crate::harness::{nvcc, settle};

/// The page's figures are those of this release.
const RELEASE: &str = "release 13.0,";
const MAIN: &str = "cuda_embed_runtime::embed!();
mod filters { cuda_embed_runtime::bind!(\"filters\"); }
fn main() { std::hint::black_box(cuda_modules::FILTERS.bytes()); }";

struct Reader {
    project: Project,
    exit_code: Option<i32>,
    commands_run: usize,
}

impl Reader {
    /// A block that names a file in its first line is that file.
    fn follow(&mut self, language: &str, block: &str) {
        let (first, rest) = block.split_once('\n').unwrap();
        match (language, first.strip_prefix("// ")) {
            ("diff", _) => self.edit(first.strip_prefix("--- ").unwrap(), rest),
            ("console", _) => {
                for turn in format!("\n{block}").split("\n$ ").skip(1) {
                    let (command, shown) = turn.split_once('\n').unwrap_or((turn, ""));
                    let printed = self.run(command);
                    assert!(agrees(command, shown, &printed), "`{command}` prints other text");
                }
            }
            (_, Some(path)) => _ = self.project.file(path, block),
            _ => {}
        }
    }

    fn edit(&self, path: &str, hunk: &str) {
        let without = |sign: char| {
            let lines = hunk.lines().filter(|line| !line.starts_with(sign));
            String::from_iter(lines.map(|line| format!("{}\n", &line[1..])))
        };
        let text = fs::read_to_string(self.project.dir().join(path)).unwrap();
        assert!(text.contains(&without('+')), "the edit does not fit {path}");
        self.project.file(path, text.replace(&without('+'), &without('-')));
    }

    fn run(&mut self, line: &str) -> String {
        let (project, words) = (&self.project, Vec::from_iter(line.split(' ')));
        let mut command = match words[..] {
            ["echo", "$?"] => return format!("{}\n", self.exit_code.unwrap()),
            ["cp", "target/debug/smooth", to] => {
                fs::copy(project.binary("debug"), project.dir().join(to)).unwrap();
                return String::new();
            }
            ["cargo", "cuda-embed", ..] => {
                let mut command = Command::new(cli());
                without_settings(&mut command).args(&words[1..]).current_dir(project.dir());
                command.env("CARGO_TARGET_DIR", project.target_dir());
                command
            }
            _ => project.command(line.strip_prefix("cargo ").unwrap()),
        };
        settle();
        let cache = project.dir().with_file_name("cache");
        let output = command.env("CUDA_EMBED_CACHE", cache).output().unwrap();
        (self.exit_code, self.commands_run) = (output.status.code(), self.commands_run + 1);
        let printed = Ran::from(output).text;
        println!("$ {line}\n{printed}");
        printed
    }
}

fn agrees(command: &str, shown: &str, printed: &str) -> bool {
    if command.contains("timings") {
        // Times differ from run to run, and with them the order of the rows.
        let is_measured = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
        let words = |line: &str| {
            Vec::from_iter(line.split_whitespace().filter(|word| !is_measured(word))).join(" ")
        };
        let printed = Vec::from_iter(printed.lines().map(words));
        return shown.lines().all(|line| line == "..." || printed.contains(&words(line)));
    }
    let [shown, printed] = [shown, printed].map(|text| Vec::from_iter(text.lines().map(str::trim)));
    lines_match(&shown, &printed)
}

/// `...` stands for any lines.
fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skip| lines_match(rest, &printed[skip..])),
        [first, rest @ ..] => printed.first() == Some(first) && lines_match(rest, &printed[1..]),
    }
}

#[test]
fn the_tuning_page_is_true() {
    if !Ran::of(Command::new(nvcc()).arg("--version")).text.contains(RELEASE) {
        return test_support::skip("the tuning page shows the code of another nvcc than this one");
    }
    let mut reader = Reader { project: Project::new("smooth"), exit_code: None, commands_run: 0 };
    reader.project.file("src/main.rs", MAIN);
    let page = fs::read_to_string(root().join("docs/tuning.md")).unwrap().replace('\r', "");
    for block in page.split("```").skip(1).step_by(2) {
        let (language, block) = block.split_once('\n').unwrap();
        reader.follow(language, block);
    }
    assert!(reader.commands_run >= 8);

    let program = reader.project.binary("debug");
    reader.run(&format!("cargo cuda-embed timings {} --html=page.html", program.display()));
    let html = fs::read_to_string(reader.project.dir().join("page.html")).unwrap();
    assert!(html.contains("kernels/smooth.cu sm_90 ptxas: "), "{html}");
    assert!(reader.run("cargo cuda-embed expand").contains("pub unsafe fn smooth"));
}
