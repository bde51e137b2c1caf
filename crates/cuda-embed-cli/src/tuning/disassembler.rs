//! Finds or fetches NVIDIA's `nvdisasm`, and runs it on one kernel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cuda_build::__private::toolkit_programs;

use crate::Result;
use crate::output::{escape, shown};
use crate::setup::toolkit;

/// The listing of the function in row `symbol_index` of a cubin's symbol table.
pub fn disassemble(cubin: &[u8], symbol_index: u32) -> Result<String> {
    let dir =
        tempfile::tempdir().map_err(|why| format!("cannot make a temporary folder: {why}"))?;
    let file = dir.path().join("kernel.cubin");
    fs::write(&file, cubin).map_err(|why| format!("cannot write {}: {why}", shown(&file)))?;
    let mut programs = installed();
    if programs.is_empty() {
        programs.push(toolkit::fetch_disassembler()?);
    }
    // Each release reads only the architectures and cubins of its time.
    let mut failures = String::new();
    for program in programs {
        let mut command = Command::new(&program);
        command.args(["--print-code", "--print-line-info", "--cuda-function-index"]);
        let said =
            match command.arg(symbol_index.to_string()).arg(&file).stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => {
                    return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
                }
                Ok(output) => format!(
                    "{} ({})",
                    String::from_utf8_lossy(&output.stderr).trim(),
                    output.status
                ),
                Err(why) => why.to_string(),
            };
        failures += &format!("\n  {}: {}", shown(&program), escape(&said));
    }
    Err(format!(
        "cannot disassemble this cubin:{failures}\nPut the nvdisasm of the toolkit that built it on \
         PATH, or run `cargo cuda-embed toolkit install`"
    )
    .into())
}

fn installed() -> Vec<PathBuf> {
    let candidates = toolkit_programs("nvdisasm", Path::new("."));
    let mut programs = Vec::new();
    for program in candidates.chain(toolkit::own_disassemblers()) {
        if program.is_file() && !programs.contains(&program) {
            programs.push(program);
        }
    }
    programs
}
