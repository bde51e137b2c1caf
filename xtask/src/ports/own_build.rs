//! A crate's own build. What it makes is the reference for the port.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::catalog::Port;
use super::script::Script;
use super::{files_in, toolkit};
use crate::bench::measure::{self, Time};
use crate::fetch;

pub struct OwnBuild {
    /// The script's `OUT_DIR`.
    pub out_dir: PathBuf,
    /// Of the script alone.
    pub time: Time,
}

impl OwnBuild {
    /// The build that `target/fetched` has kept. The first call makes it.
    pub fn kept(port: &Port) -> Result<Self> {
        let dir = fetch::once(&format!("own-build-{}", port.id()), |dir| {
            let Time { wall, cpu } = Self::run(port, dir)?.time;
            Ok(fs::write(dir.join("seconds"), format!("{wall} {cpu}"))?)
        })?;
        let seconds = fs::read_to_string(dir.join("seconds"))?;
        let (wall, cpu) = seconds.split_once(' ').context("the time was not recorded")?;
        Ok(Self { out_dir: dir.join("out"), time: Time { wall: wall.parse()?, cpu: cpu.parse()? } })
    }

    pub fn run(port: &Port, dir: &Path) -> Result<Self> {
        let (package, out_dir) = (dir.join("package"), dir.join("out"));
        port.copy_to(&package)?;
        let mut text = fs::read_to_string(package.join("build.rs"))?;
        for (old, new) in port.own_script_edits {
            ensure!(text.contains(old), "the build script of {} has no `{old}`", port.krate);
            text = text.replace(old, new);
        }
        let script = Script::compile(&format!("own-{}", port.name), &text, port.own_script_needs)?;
        let gencode = format!("-gencode=arch=compute_{0},code=sm_{0}", port.arch);
        let target = match port.own_script_needs.contains("cudaforge") {
            true => ("CUDA_COMPUTE_CAP", port.arch),
            false => ("NVCC_APPEND_FLAGS", &*gencode),
        };
        let time = script.run(port, &package, &out_dir, &[target])?;
        Ok(Self { out_dir, time })
    }

    pub fn archive(&self) -> Result<PathBuf> {
        files_in(&self.out_dir, "a")?.pop().context("the crate's own build made no archive")
    }

    /// The machine code of the files that the crate ships as PTX, which a driver would compile.
    pub fn assembled_ptx(&self, port: &Port) -> Result<Vec<PathBuf>> {
        let dir = fetch::once(&format!("own-cubins-{}", port.id()), |dir| {
            fs::create_dir_all(dir)?;
            let program = toolkit()?.join("ptxas");
            let assemble = |ptx: PathBuf| {
                let cubin = dir.join(ptx.file_name().unwrap_or_default()).with_extension("cubin");
                let mut ptxas = Command::new(&program);
                ptxas.arg(format!("-arch=sm_{}", port.arch)).arg(ptx).arg("-o").arg(cubin);
                ptxas
            };
            let commands = files_in(&self.out_dir, "ptx")?.into_iter().map(assemble).collect();
            measure::all(commands, std::thread::available_parallelism()?.into()).map(drop)
        })?;
        files_in(&dir, "cubin")
    }
}
