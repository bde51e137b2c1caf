//! Turns what nvcc would do with a source into arguments that clang understands.

use std::path::Path;

use cuda_build::__private::Preprocessing;
use cuda_embed_manifest::SourceGroup;
use cuda_fatbin::Arch;

/// clang includes these in every file, but the wheels lack the first and CUDA 13 the second.
pub const STAND_IN_HEADERS: [&str; 2] = ["curand_mtgp32_kernel.h", "texture_fetch_functions.h"];
/// The folder of those, in the target folder. It also marks the entries that we wrote.
pub const STAND_IN_DIR: &str = "cuda-embed-clangd";
/// The starts of nvcc's macros that clang defines itself, or that would pass clang off as nvcc.
const NVCC_MACROS: [&str; 5] =
    ["__CUDA_ARCH", "__CUDACC__", "__CUDACC_DEVICE_ATOMIC", "__NV", "CUDA_DOUBLE_MATH"];
/// The options of a host compiler that matter to a parser, and take a value.
const KEPT_OPTIONS: [&str; 8] =
    ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"];
/// The starts of those that take none.
const KEPT_SWITCHES: [&str; 5] = ["-std=", "-fopenmp", "-fno-exceptions", "-fno-rtti", "-mavx"];

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Cuda,
    Cpp,
    C,
}

pub fn arguments(
    file: &str,
    group: &SourceGroup,
    arch: Arch,
    nvcc: &Preprocessing,
    stand_ins: &Path,
) -> Vec<String> {
    let language = match group.host_files.iter().any(|it| it == file) {
        true if file.ends_with(".c") => Language::C,
        true => Language::Cpp,
        false => Language::Cuda,
    };
    let start = match language {
        // Without a version, clang takes `<<<>>>` for a call of a function that CUDA 10 removed.
        Language::Cuda => {
            "clang++ -x cuda --cuda-device-only -nocudalib -Wno-unknown-cuda-version \
             -Xclang -target-sdk-version=12.0 -std=c++17"
        }
        Language::Cpp => "clang++ -x c++ -std=c++17",
        Language::C => "clang -x c",
    };
    let mut arguments = Vec::from_iter(start.split(' ').map(String::from));
    if language == Language::Cuda {
        arguments.push(format!("--cuda-gpu-arch=sm_{arch}"));
        arguments.push(format!("--cuda-path={}", nvcc.toolkit.display()));
    }
    arguments.extend(group.includes.iter().map(|dir| format!("-I{dir}")));
    arguments.extend(parser_options(nvcc.args.iter().chain(&group.host_flags), language));
    arguments.extend(group.defines.iter().map(|define| format!("-D{define}")));
    arguments.extend(group.force_includes.iter().flat_map(|it| ["-include".into(), it.clone()]));
    arguments.extend(["-idirafter", &stand_ins.to_string_lossy(), "-c", file].map(String::from));
    arguments
}

/// What clang needs of the arguments that nvcc gives its preprocessor.
fn parser_options<'a>(
    mut args: impl Iterator<Item = &'a String>,
    language: Language,
) -> Vec<String> {
    let mut options = Vec::new();
    while let Some(arg) = args.next() {
        // MSVC spells these two in its own way.
        let arg = arg.strip_prefix("-std:").map_or(arg.clone(), |year| format!("-std={year}"));
        let arg = arg.strip_prefix("-FI").map_or(arg.clone(), |header| format!("-include{header}"));
        let split = KEPT_OPTIONS.iter().find_map(|it| Some((*it, arg.strip_prefix(it)?)));
        let Some((option, joined)) = split else {
            let is_for_other_language =
                arg.starts_with("-std=") && arg.contains("++") == (language == Language::C);
            let is_kept = KEPT_SWITCHES.iter().any(|start| arg.starts_with(start));
            options.extend((is_kept && !is_for_other_language).then_some(arg));
            continue;
        };
        let value = if joined.is_empty() { args.next().map_or("", String::as_str) } else { joined };
        match (option, value) {
            ("-include", "cuda_runtime.h") => {}
            ("-D", name) if NVCC_MACROS.iter().any(|start| name.starts_with(start)) => {}
            ("-D", "__CUDACC_RDC__") if language == Language::Cuda => {
                options.extend(["-fgpu-rdc", "-D__CUDACC_RDC__"].map(String::from));
            }
            ("-D" | "-U" | "-I", _) => options.push(format!("{option}{value}")),
            _ => options.extend([option, value].map(String::from)),
        }
    }
    options
}
