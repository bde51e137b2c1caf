//! Stands in for `cl.exe`. It runs the clang-cl inside Zig, and hides the differences that nvcc or
//! cuda-build could notice. Under the name `vswhere.exe` it says where Visual Studio is.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio, exit};
use std::{env, fs};

const AS_VISUAL_STUDIO_2022: &[&str] = &[
    "--driver-mode=cl",
    "--target=x86_64-pc-windows-msvc19.40.33811",
    "-nobuiltininc",
    "-U__clang__",
    "-U__clang_major__",
    "-U__clang_minor__",
    "-U__clang_patchlevel__",
    "-D_MSVC_TRADITIONAL=0",
    "-clang:-fuse-line-directives",
    // nvcc registers kernels through a static variable that nothing uses.
    "-clang:-fkeep-persistent-storage-variables",
    "-Wno-everything",
    "-fno-color-diagnostics",
];
const SOURCES: [&str; 6] = [".cu", ".cpp", ".c", ".ii", ".i", ".stub"];
/// Shows that a remembered answer is whole.
const END: &str = "// end\r\n";

fn main() {
    if env::current_exe().unwrap().ends_with("vswhere.exe") {
        println!("installationName: VisualStudio/17.10.0\ninstallationVersion: 17.10.0");
        return println!("installationPath: {}", env!("VISUAL_STUDIO"));
    }
    let mut args = Vec::from_iter(env::args().skip(1).flat_map(expanded));
    let is_source =
        |arg: &&String| !arg.starts_with('-') && SOURCES.iter().any(|e| arg.ends_with(e));
    let Some(source) = args.iter().rfind(is_source).map(PathBuf::from) else {
        return eprintln!(
            "A stand-in for the C/C++ Optimizing Compiler Version 19.40.33811 for x64"
        );
    };
    let is_gcc_marker =
        |line: &str| line.strip_prefix("# ").is_some_and(|it| it.starts_with(char::is_numeric));
    if fs::read_to_string(&source).is_ok_and(|text| text.lines().any(is_gcc_marker)) {
        println!("{}(1): error C2019: expected preprocessor directive", source.display());
        exit(2);
    }
    // cl looks for a forced header beside the source, and never in the current folder.
    for at in 1..args.len() {
        let header = Path::new(&args[at]);
        if args[at - 1] == "-FI" && header.is_relative() && header.exists() {
            args[at] =
                std::path::absolute(source.with_file_name(header)).unwrap().display().to_string();
        }
    }
    let only_preprocesses = args.iter().any(|arg| ["-E", "/E"].contains(&&**arg));
    let name = source.file_name().unwrap().display();
    if only_preprocesses {
        eprint!("{name}\r\n")
    } else {
        print!("{name}\r\n")
    }

    // Zig takes a second to start, and every run of nvcc asks the same question first.
    let is_probe = name.to_string().starts_with("tmpxft");
    let mut question = DefaultHasher::new();
    (fs::read(&source).ok(), &args[..args.len() - 1]).hash(&mut question);
    let memory = env::current_exe().unwrap().with_file_name(question.finish().to_string());
    let (text, code) = match fs::read(&memory) {
        Ok(text) if text.ends_with(END.as_bytes()) => (text, 0),
        _ => run_clang(&args),
    };
    if is_probe && code == 0 && !memory.exists() {
        let _ = fs::write(memory, [&text, END.as_bytes()].concat());
    }
    stdout().write_all(&text).unwrap();
    exit(code);
}

/// Its standard output as cl would write it, and its exit code.
fn run_clang(args: &[String]) -> (Vec<u8>, i32) {
    let mut clang = Command::new(env!("ZIG"));
    clang.arg("clang").args(AS_VISUAL_STUDIO_2022).args(args).stderr(Stdio::inherit());
    let output = clang.output().expect("zig.exe starts");
    let text = String::from_utf8_lossy(&output.stdout);
    let is_clangs_own = |line: &&str| line.starts_with("#line") && line.ends_with(">\"");
    let lines = text.lines().filter(|line| !is_clangs_own(line));
    let text = String::from_iter(lines.flat_map(|line| [line, "\r\n"]));
    (text.into(), output.status.code().unwrap_or(2))
}

/// nvcc passes its arguments in an `@file`, where none of ours has a quote inside it.
fn expanded(arg: String) -> Vec<String> {
    let Some(file) = arg.strip_prefix('@') else { return vec![arg] };
    let mut is_quoted = false;
    let is_gap = |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    // The file is in Wine's code page, which agrees with Unicode on the letters that occur.
    let text = String::from_iter(fs::read(file).unwrap().into_iter().map(char::from));
    text.split(is_gap).filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}
