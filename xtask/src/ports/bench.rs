//! Build times and sizes of mistralrs-paged-attn, beside its own build script and nvcc.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;

use super::catalog::{PAGED_ATTN, Port};
use super::compare::{DeviceCode, Symbols};
use super::own_build::OwnBuild;
use super::script::{OUTPUT, Script};
use super::{archive_of, files_in, ported, toolkit};
use crate::bench::measure::{self, Time};
use crate::shell::{root, run, target_dir};

const FOUR_TARGETS: [&str; 4] = ["80", "86", "89", "90"];
/// What the crate's own script passes to nvcc, less the flags that change nothing.
const NVCC_FLAGS: [&str; 9] = [
    "-c",
    "-std=c++17",
    "-O3",
    "--expt-relaxed-constexpr",
    "--expt-extended-lambda",
    "--use_fast_math",
    "--default-stream=per-thread",
    "-DENABLE_FP8",
    "-Xcompiler=-fPIC",
];
/// A call in the host functions, and what the edit makes of it.
const OLD_CALL: &str = "cudaGetLastError()";
const NEW_CALL: &str = "(cudaDeviceSynchronize(), cudaGetLastError())";

#[derive(Args)]
pub struct BenchLibrary {
    /// The rows to measure; by default all
    #[arg(value_enum)]
    parts: Vec<Part>,
    /// Take the crate's own build and its time from `cargo xtask ports`, instead of running it
    #[arg(long)]
    reuse_own_build: bool,
    /// Compile only the host code of five of the six slow files
    #[arg(long)]
    fewer_kernels: bool,
    /// The files whose host function is edited
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    #[arg(default_value = "gather_kv_cache_kernel.cu,pagedattention_v1_f16.cu")]
    edited_files: Vec<String>,
    /// Build only these `.cu` files for four targets
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    four_target_files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// A clean build, a second profile, a host edit, and the size
    OneTarget,
    /// A clean build beside nvcc
    FourTargets,
}

struct Lab {
    port: Port,
    dir: PathBuf,
    script: Script,
    nvcc: PathBuf,
}

impl BenchLibrary {
    pub fn run(self) -> Result<()> {
        let port = PAGED_ATTN.with_fewer_kernels(self.fewer_kernels);
        let needs = format!("cuda-build = {{ path = {:?} }}", root().join("crates/cuda-build"));
        let script = Script::compile("ported-script", port.script, &needs)?;
        let lab = |name: &str| -> Result<Lab> {
            let dir = target_dir().join("ports").join(name);
            let _ = fs::remove_dir_all(&dir);
            port.copy_to(&dir.join("package"))?;
            Ok(Lab { port, dir, script: script.clone(), nvcc: toolkit()?.join("nvcc") })
        };
        println!(
            "| Case | Ours, CPU | Beside, CPU | Ratio | Target | Ours, wall | Beside, wall |\n|---|--:|--:|--:|--:|--:|--:|"
        );
        let is_wanted = |part| self.parts.is_empty() || self.parts.contains(&part);
        if is_wanted(Part::OneTarget) {
            lab("one-target")?.one_target(self.reuse_own_build, &self.edited_files)?;
        }
        if is_wanted(Part::FourTargets) {
            lab("four-targets")?.four_targets(&self.four_target_files)?;
        }
        Ok(())
    }
}

fn verdict(ratio: f64, target: f64) -> String {
    format!("{ratio:.3}{} | {target:.2}", if ratio > target { " (missed)" } else { "" })
}

fn row(case: &str, ours: Time, peer: Time, target: f64) {
    println!(
        "| {case} | {:.1} s | {:.1} s | {} | {:.1} s | {:.1} s |",
        ours.cpu,
        peer.cpu,
        verdict(ours.cpu / peer.cpu, target),
        ours.wall,
        peer.wall
    );
}

impl Lab {
    fn sources(&self) -> PathBuf {
        self.dir.join("package/src/cuda")
    }

    fn ours(&self, profile: &str, archs: &str) -> Result<Time> {
        let cache = self.dir.join("cache").display().to_string();
        let settings = [("CUDA_EMBED_ARCHS", archs), ("CUDA_EMBED_CACHE", &cache)];
        self.script.run(&self.port, &self.dir.join("package"), &self.dir.join(profile), &settings)
    }

    fn nvcc(&self, source: &Path, archs: &[&str]) -> Command {
        let mut nvcc = Command::new(&self.nvcc);
        nvcc.args(NVCC_FLAGS)
            .args(archs.iter().map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")));
        nvcc.arg(source).current_dir(&self.dir);
        nvcc
    }

    fn one_target(&self, reuse_own_build: bool, edited: &[String]) -> Result<()> {
        let clean = self.ours("debug", self.port.arch)?;
        let own = if reuse_own_build {
            OwnBuild::kept(&self.port)?
        } else {
            OwnBuild::run(&self.port, &self.dir.join("own"))?
        };
        row("Clean, one target, beside its own script", clean, own.time, 1.0);
        row(
            "A second profile, beside its own script",
            self.ours("release", self.port.arch)?,
            own.time,
            0.02,
        );
        self.sizes(&own)?;
        for file in edited {
            let path = self.sources().join(file);
            let text = fs::read_to_string(&path)?;
            ensure!(text.contains(OLD_CALL), "{file} has no `{OLD_CALL}`");
            fs::write(&path, text.replace(OLD_CALL, NEW_CALL))?;
            let ours = self.ours("debug", self.port.arch)?;
            let nvcc = measure::all(vec![self.nvcc(&path, &[self.port.arch])], 1)?;
            row(&format!("A host function of {file} edited, beside nvcc"), ours, nvcc, 0.25);
        }
        Ok(())
    }

    fn four_targets(&self, only: &[String]) -> Result<()> {
        for name in only {
            ensure!(self.sources().join(name).exists(), "{} has no {name}", self.port.krate);
        }
        for source in files_in(&self.sources(), "cu")? {
            if !only.is_empty() && !only.iter().any(|name| source.ends_with(name)) {
                fs::remove_file(source)?;
            }
        }
        let mut sources = files_in(&self.sources(), "cu")?;
        // The six slow files first, which is the best order for nvcc.
        sources.sort_by_key(|source| !source.to_string_lossy().contains("pagedattention_v"));
        let commands = sources.iter().map(|source| self.nvcc(source, &FOUR_TARGETS)).collect();
        let nvcc = measure::all(commands, std::thread::available_parallelism()?.into())?;
        let ours = self.ours("debug", &FOUR_TARGETS.join(" "))?;
        row(
            &format!("Clean, four targets, {} files, beside nvcc", sources.len()),
            ours,
            nvcc,
            0.85,
        );
        let archive = archive_of(&self.dir.join("debug"), "libmistralrspagedattention.a".as_ref())?;
        let functions =
            DeviceCode::of(&[archive])?.same_as(&DeviceCode::of(&files_in(&self.dir, "o")?)?)?;
        eprintln!("the machine code of all {functions} function builds equals nvcc's");
        Ok(())
    }

    /// Links each archive, as its script tells Cargo to, into a stripped program that uses all of it.
    fn sizes(&self, own: &OwnBuild) -> Result<()> {
        let size = |functions: &str, link_args: &[String]| -> Result<f64> {
            fs::write(
                self.dir.join("size.rs"),
                format!("{functions}\nfn main() {{ keep_functions(); }}"),
            )?;
            let mut rustc = Command::new("rustc");
            run(rustc
                .args(["size.rs", "--edition=2021", "-O", "-Cstrip=symbols"])
                .args(link_args)
                .current_dir(&self.dir))?;
            Ok(fs::metadata(self.dir.join("size"))?.len() as f64 / 1e6)
        };
        let functions = ported::keep_functions(&Symbols::of(&own.archive()?)?.c_functions);
        let empty = size("fn keep_functions() {}", &[])?;

        let output = fs::read_to_string(self.dir.join("release").join(OUTPUT))?;
        let link_arg = |line: &str| match line
            .trim_start_matches("cargo:")
            .trim_start_matches(':')
            .split_once('=')?
        {
            ("rustc-link-search", dir) => Some(format!("-L{dir}")),
            ("rustc-link-lib", library) => Some(format!("-l{library}")),
            _ => None,
        };
        let ours = size(&functions, &Vec::from_iter(output.lines().filter_map(link_arg)))? - empty;

        // The toolkit's wheel has the shared runtime only under its versioned name.
        let toolkit = self.nvcc.with_file_name("../lib");
        let own_args = [
            &format!("-L{}", own.out_dir.display()),
            &format!("-L{}", toolkit.display()),
            "-lmistralrspagedattention",
            "-ldylib:+verbatim=libcudart.so.13",
            "-lstdc++",
        ];
        let theirs = size(&functions, &own_args.map(str::to_owned))? - empty;
        println!(
            "| Bytes added to a program, beside its own build | {ours:.1} MB | {theirs:.1} MB | {} | | |",
            verdict(ours / theirs, 0.5)
        );
        Ok(())
    }
}
