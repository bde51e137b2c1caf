//! Builds the library that stands for the driver at link time, as `lib/stubs` of NVIDIA's installer does.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;

/// Its place below the toolkit's top. The wheels for Windows have theirs already.
pub const FILE: &str = if cfg!(windows) { "lib/x64/cuda.lib" } else { "lib/stubs/libcuda.so" };
const HEADERS: [&str; 5] = ["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"];
/// The headers paste these onto a name for the per-thread default stream.
const SUFFIXES: [&str; 3] = ["", "_ptds", "_ptsz"];
const CUDA_ERROR_STUB_LIBRARY: u32 = 34;

pub fn build(root: &Path) -> Result<()> {
    let headers = HEADERS.iter().filter_map(|name| fs::read(root.join("include").join(name)).ok());
    let text = String::from_iter(headers.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    let is_function = |word: &&str| {
        word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(is_function);
    let names =
        BTreeSet::from_iter(words.flat_map(|word| SUFFIXES.map(|end| format!("{word}{end}"))));
    let define =
        |name: &String| format!("int {name}(void) {{ return {CUDA_ERROR_STUB_LIBRARY}; }}\n");
    let (dir, library) = (tempfile::tempdir()?, root.join(FILE));
    fs::write(dir.path().join("stub.c"), String::from_iter(names.iter().map(define)))?;
    fs::create_dir_all(library.with_file_name(""))?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1"]);
    match cc.arg(dir.path().join("stub.c")).arg("-o").arg(library).status() {
        Ok(status) if status.success() => Ok(()),
        _ => Err("the driver's stub is compiled with `cc`, which failed; install gcc".into()),
    }
}
