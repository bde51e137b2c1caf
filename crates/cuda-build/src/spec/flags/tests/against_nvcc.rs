//! Holds the table and the quoting rules to the installed nvcc, with dry runs.

use std::process::Command;

use super::super::table::{self, Rule};
use super::*;
use crate::base::text::split_words;

fn nvcc(trial: &Trial, args: &[&str], appended: &str) -> Result<String, String> {
    let mut nvcc = Command::new(std::env::var_os("CUDA_EMBED_NVCC").unwrap_or("nvcc".into()));
    nvcc.args(args).current_dir(trial.dir.path()).env("TMPDIR", ".");
    nvcc.env_remove("NVCC_PREPEND_FLAGS").env("NVCC_APPEND_FLAGS", appended);
    let output = nvcc.output().expect("these tests need nvcc; run them with `cargo xtask test`");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}

/// The words of each command that nvcc plans for one cubin in a fatbin.
fn plan(trial: &Trial, flags: &[String], appended: &str) -> Result<Vec<Vec<String>>, String> {
    let mut args = vec!["-fatbin", "-gencode=arch=compute_80,code=sm_80", "--dryrun", "--keep"];
    args.extend(flags.iter().map(String::as_str).chain(["unit.cu"]));
    let text = nvcc(trial, &args, appended)?;
    let lines = text.lines().filter_map(|line| line.strip_prefix("#$ "));
    let is_command = |line: &&str| !line.split(' ').next().unwrap().contains('=');
    Ok(lines.filter(is_command).map(|line| split_words(line).unwrap()).collect())
}

/// An option in `nvcc --help`, with a value that it accepts if it takes one.
struct Listed {
    long: String,
    short: String,
    value: Option<String>,
}

fn listed_options(trial: &Trial) -> Vec<Listed> {
    let help = nvcc(trial, &["--help"], "").unwrap();
    let listed = |text: &str| {
        let heading = text.lines().next().unwrap();
        let (names, short) = heading.split_once("(-").unwrap_or((heading, ""));
        let (long, hint) = names.split_once(' ').unwrap_or((names, ""));
        let allowed = text.split_once("Allowed values for this option:").map(|(_, all)| all);
        let value = match (long, hint.trim()) {
            // The help forgets to show these values.
            ("dependency-output" | "qpp-config", _) => Some("name"),
            (_, hint) if hint.is_empty() || hint.starts_with("--") => None,
            ("x", _) => Some("cu"),
            ("compress-mode", _) => Some("speed"),
            ("fdevice-sanitize" | "sanitize", _) => Some("memcheck"),
            ("target-directory", _) => Some("x86_64-linux"),
            ("options-file" | "apply-controls", _) => Some("options.txt"),
            (_, "{true|false}") => Some("true"),
            _ => Some(allowed.map_or("2", |all| {
                all.split(['\'', ' ', '.', ',']).find(|value| !value.is_empty()).unwrap()
            })),
        };
        let short = Some(short.trim().trim_end_matches(')')).filter(|short| !short.is_empty());
        let short = short.map_or(format!("--{long}"), |short| format!("-{short}"));
        Listed { long: format!("--{long}"), short, value: value.map(str::to_owned) }
    };
    let options: Vec<_> = help.split("\n--").skip(1).map(listed).collect();
    assert!(options.len() > 100, "cannot read nvcc's help");
    options
}

fn spellings(option: &Listed) -> Vec<String> {
    let names = [&option.long, &option.short];
    let Some(value) = &option.value else { return names.map(String::clone).to_vec() };
    let joined = ["-D", "-U", "-I", "-L", "-l", "-O", "-t"].contains(&&*option.short);
    let spelled = names.iter().flat_map(|name| [" ", "="].map(|gap| format!("{name}{gap}{value}")));
    spelled.chain(joined.then(|| format!("{}{value}", option.short))).collect()
}

#[test]
fn the_table_knows_every_option_of_this_nvcc_in_every_spelling_and_origin() {
    let trial = Trial::new(&[("options.txt", "-DA")]);
    let options = listed_options(&trial);
    let is_known = |option: &Listed| {
        [&option.long, &option.short].into_iter().all(|name| {
            matches!(table::find(name), Some((known, None)) if known.takes_value == option.value.is_some())
        })
    };
    let new: Vec<_> = options.iter().filter(|o| !is_known(o)).map(|o| &o.long).collect();
    assert!(new.is_empty(), "add these to table.rs and docs/flags.md: {new:?}");
    for option in &options {
        let rule = table::find(&option.long).unwrap().0.rule;
        for (text, origin) in spellings(option).iter().flat_map(|s| ORIGINS.map(|o| (s, o))) {
            let is_for_one_target = matches!(origin, Origin::FlagFor(_));
            match (rule, trial.words(origin, text)) {
                (Rule::Refuse(cure), Err(error)) => {
                    let phrases = [text.as_str(), &origin.to_string(), cure];
                    assert!(phrases.iter().all(|phrase| error.contains(phrase)), "{error}");
                }
                (
                    Rule::Pass | Rule::ShippedCodeOnly | Rule::Forward(_) | Rule::TileCode,
                    Ok(words),
                ) => {
                    assert_eq!(words.join(" "), *text, "{origin}");
                }
                (Rule::OptionFiles, Ok(words)) => assert_eq!(words, ["-DA"]),
                (Rule::InputFile, Ok(words)) => assert!(words[1].contains("cuda-embed-inputs")),
                (Rule::Sets(_), _) if is_for_one_target => {}
                (Rule::Refuse(_), Ok(words)) => panic!("{text} from {origin} gave {words:?}"),
                (_, outcome) => assert_eq!(outcome, Ok(vec![]), "{text} from {origin}"),
            }
        }
    }
}

#[test]
fn what_is_passed_keeps_nvccs_steps_and_what_is_dropped_keeps_their_code() {
    let trial = Trial::new(&[("unit.cu", ""), ("options.txt", "-DA")]);
    fs::create_dir(trial.dir.path().join("2")).unwrap();
    let plain = plan(&trial, &[], "").unwrap();
    let programs = |plan: &[Vec<String>]| Vec::from_iter(plan.iter().map(|words| words[0].clone()));
    // What cicc and ptxas are told, less the places of their files and their manner of running.
    let device_options = |plan: &[Vec<String>]| {
        let is_device_tool =
            |words: &&Vec<String>| words[0].ends_with("cicc") || words[0] == "ptxas";
        let words = plan.iter().filter(is_device_tool).flatten();
        let is_option =
            |word: &&String| word.starts_with('-') && !["-jobserver", "-v2"].contains(&&***word);
        Vec::from_iter(words.filter(is_option).cloned())
    };
    let mut faults = Vec::new();
    // This one needs QNX's compiler.
    for option in listed_options(&trial).iter().filter(|option| option.long != "--qpp-config") {
        let text = &spellings(option)[0];
        let (rule, words) =
            (table::find(&option.long).unwrap().0.rule, trial.words(Origin::Flag, text));
        let Some(words) = words.ok().filter(|_| !matches!(rule, Rule::Sets(_))) else { continue };
        let is_right = if words.is_empty() {
            // nvcc refuses a few of these beside `-fatbin`, and so makes no other code either.
            let theirs = plan(&trial, &split_words(text).unwrap(), "");
            theirs.map_or(true, |theirs| device_options(&theirs) == device_options(&plain))
        } else {
            plan(&trial, &words, "").is_ok_and(|ours| programs(&ours) == programs(&plain))
        };
        faults.extend((!is_right).then(|| text.clone()));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn quotes_and_commas_in_variables_and_option_files_mean_what_they_do_to_nvcc() {
    let file = r#""-DB=a b" -DD=\"x\" -DE=a\ b -DF="p,q" -DG=a\\,b -DH='h' -DS=\\\"s\\\"
        -Xcompiler "-DI -DJ" -optf nested"#;
    let trial = Trial::new(&[("unit.cu", ""), ("file", file), ("nested", "-DN")]);
    let text =
        r#"-DA="a b" -DC='c' -DK=a\,b,L -I"/a b" -Xcompiler="-DM=1,2" --options-file=file,nested"#;
    let words = trial.words(Origin::Append, text).unwrap();
    assert_eq!(plan(&trial, &words, "").unwrap(), plan(&trial, &[], text).unwrap());
}

#[test]
fn the_words_of_a_response_file_reach_the_host_compiler_whole() {
    let trial = Trial::new(&[("unit.cu", ""), ("at", r#"'-DA=f(1, "x")' -DB=\\n\$y "-DC='c'""#)]);
    let words = trial.words(Origin::Flag, "-Xcompiler -DFIRST,@at").unwrap();
    let wanted = ["-DFIRST", r#"-DA=f(1, "x")"#, r"-DB=\n$y", "-DC='c'"];
    let preprocess = plan(&trial, &words, "").unwrap().remove(0);
    assert!(preprocess.windows(4).any(|words| words == wanted), "{preprocess:?}");
}
