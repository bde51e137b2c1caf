//! Recognises the tools' errors that have a known cure.

use crate::base::package::Package;
use crate::spec::Spec;
use crate::spec::includes::cure_if_empty;
use crate::toolkit::HOST_COMPILER_CURE;

/// Headers that the toolkit lacks unless asked: what their names start with, and their library.
const OPTIONAL_HEADERS: [(&str, &str); 4] =
    [("nvtx", "nvtx"), ("nvToolsExt", "nvtx"), ("curand", "curand"), ("cublas", "cublas")];

pub(crate) fn needs_device_runtime(log: &str) -> bool {
    ["extern function '__cudaCDP", "extern function 'cuda"].iter().any(|call| log.contains(call))
}

pub(super) fn is_host_compiler_refused(log: &str) -> bool {
    let compilers = ["GNU", "clang", "Microsoft Visual Studio"];
    compilers.iter().any(|compiler| log.contains(&format!("unsupported {compiler} version")))
}

pub(super) fn for_log(log: &str, spec: &Spec, package: &Package) -> Vec<String> {
    let mut cures = Vec::new();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| log.contains(phrase));
    if is_host_compiler_refused(log) {
        cures.push(HOST_COMPILER_CURE.to_owned());
    }
    if says(&["exception specification is incompatible"]) && says(&["mathcalls"]) {
        cures.push(
            "this system's C library is newer than the toolkit, and both declare the same math \
             functions (glibc 2.41 added cospi and sinpi, and 2.42 rsqrt). Set CUDA_EMBED_NVCC to a \
             newer toolkit, or NVCC_CCBIN to a compiler with an older C library, such as conda-forge's gxx"
                .to_owned(),
        );
    }
    let is_missing = |line: &&str| {
        (line.contains("No such file") || line.contains("file not found"))
            && !log.contains("Assembler messages")
    };
    if let Some(line) = log.lines().find(is_missing) {
        let said = line.split_once("error").map_or(line, |(_, said)| said);
        cures.push(match OPTIONAL_HEADERS.iter().find(|(start, _)| said.contains(start)) {
            Some((_, library)) => format!(
                "this toolkit lacks {library}'s headers; add them with \
                 `cargo cuda-embed toolkit install --with {library}`, or with your package manager"
            ),
            None => (spec.includes.iter().find_map(|dir| cure_if_empty(package, dir)))
                .unwrap_or("add the header's folder with `.include`".to_owned()),
        });
    }
    if !spec.linked && (needs_device_runtime(log) || says(&["separate compilation"])) {
        cures.push("launching kernels from device code needs `.rdc(true)`".to_owned());
    } else if says(&["Undefined reference to '__cudaCDP"]) {
        cures.push(
            "launching kernels from device code needs libcudadevrt.a, which this toolkit lacks. \
             Install CUDA's static runtime package, or name its folder in LIBRARY_PATH"
                .to_owned(),
        );
    } else if says(&["Unresolved extern", "Undefined reference"]) {
        cures.push(match spec.library {
            Some(_) if !spec.linked => {
                "device code that calls into another file needs `.rdc(true)`".to_owned()
            }
            _ => format!("add the source that defines it to this {}", spec.noun()),
        });
    }
    if says(&["Multiple definition", "multiply defined"]) {
        let separate = match spec.library {
            Some(_) => "leave out `.rdc(true)`",
            None => "give each file a module of its own with `Build::module_per_file`",
        };
        cures.push(format!("make it `static` or `inline`, or {separate}"));
    }
    cures
}
