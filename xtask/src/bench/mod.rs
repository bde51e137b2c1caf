//! Build times on candle's kernels, beside nvcc and cudaforge with the same number of jobs.

mod edit_loop;
mod many_cores;
pub mod measure;
mod quick_start;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::measure::Time;
use crate::corpus::{self, ARCHS, FLAGS, stem};
use crate::shell::{cargo, run, target_dir};
use crate::{fetch, same_code};

#[derive(Args)]
pub struct Bench {
    /// The parts to run; by default all
    #[arg(value_enum)]
    parts: Vec<Part>,
    /// Only these of candle's files, such as `conv,reduce`
    #[arg(long, value_delimiter = ',')]
    files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Six targets, beside nvcc
    Nvcc,
    /// One target, beside cudaforge
    Cudaforge,
    /// One target: the largest file here, and all on 16 cores, computed from the measured steps
    ManyCores,
    /// One kernel of a module edited, with no switch and incremental
    Edit,
    /// The same in a library
    EditLibrary,
    /// A host function of a small library edited
    EditHost,
    /// One kernel by `CUDA_EMBED_ONLY`, beside cudaforge
    Only,
    /// Only the rows of `nvcc` for a new target
    AddedTarget,
    /// Ten times the files
    Growth,
    /// The quick start's clean `cargo build`, nvcc aside
    QuickStart,
}

struct Lab {
    dir: PathBuf,
    bin: PathBuf,
    jobs: usize,
    sources: Vec<PathBuf>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        // Not optimised, as Cargo does not optimise a build script.
        run(cargo().args(["build", "--quiet", "--package", "build-tests", "--bin", "script"]))?;
        let first = self.parts.first().and_then(Part::to_possible_value);
        let dir = target_dir().join("bench").join(first.as_ref().map_or("all", |it| it.get_name()));
        let _ = fs::remove_dir_all(&dir);
        let jobs: usize = std::thread::available_parallelism()?.into();
        let mut sources = corpus::sources()?;
        sources.retain(|source| self.files.is_empty() || self.files.contains(&stem(source)));
        ensure!(!sources.is_empty(), "candle has none of {:?}", self.files);
        let lab = Lab { dir, bin: fetch::toolkit()?, jobs, sources };
        println!(
            "{jobs} jobs\n\n| Case | Ours | Beside | Ratio | Target | CPU, ours | CPU, beside | Ratio of CPU time |\n|---|--:|--:|--:|--:|--:|--:|--:|"
        );
        let wanted = |part: Part| self.parts.is_empty() || self.parts.contains(&part);
        if wanted(Part::Nvcc) {
            lab.beside_nvcc()?;
        }
        if wanted(Part::Cudaforge) {
            lab.beside_cudaforge()?;
        }
        if wanted(Part::ManyCores) {
            lab.many_cores()?;
        }
        if wanted(Part::Edit) {
            lab.edit_kernel(false)?;
        }
        if wanted(Part::EditLibrary) {
            lab.edit_kernel(true)?;
        }
        if wanted(Part::EditHost) {
            lab.edit_host_function()?;
        }
        if wanted(Part::Only) {
            lab.only_one_kernel()?;
        }
        if self.parts.contains(&Part::AddedTarget) {
            lab.added_target()?;
        }
        if wanted(Part::QuickStart) {
            quick_start::compare(&lab)?;
        }
        if wanted(Part::Growth) {
            lab.growth()?;
        }
        Ok(())
    }
}

fn row(case: &str, ours: Time, peer: Time, target: f64) {
    let (ratio, cpu) = (ours.wall / peer.wall, ours.cpu / peer.cpu);
    let missed: &str = if ratio > target { " (missed)" } else { "" };
    println!(
        "| {case} | {:.1} s | {:.1} s | {ratio:.3}{missed} | {target:.2} | {:.1} s | {:.1} s | {cpu:.3} |",
        ours.wall, peer.wall, ours.cpu, peer.cpu
    );
}

impl Lab {
    /// A copy of the sources and their headers.
    fn checkout(&self, name: &str) -> Result<PathBuf> {
        let dir: PathBuf = self.dir.join(name);
        corpus::copy(&self.sources, &dir)?;
        Ok(dir)
    }

    fn script(&self, package: &Path, profile: &str, cache: &str, archs: &str) -> Result<Command> {
        fs::create_dir_all(package.join(profile))?;
        let mut script = Command::new(target_dir().join("debug/script"));
        script
            .arg(format!("archs={archs}"))
            .args(FLAGS.map(|flag| format!("flag={flag}")))
            .arg("per_file=src/*.cu");
        test_support::without_settings(&mut script).env_remove("CARGO_MAKEFLAGS");
        script.env("CARGO_MANIFEST_DIR", package).env("OUT_DIR", package.join(profile));
        script
            .env("CUDA_EMBED_CACHE", self.dir.join(cache))
            .env("CUDA_EMBED_NVCC", self.bin.join("nvcc"));
        script.env("NUM_JOBS", self.jobs.to_string());
        Ok(script)
    }

    fn ours(&self, package: &Path, profile: &str, cache: &str, archs: &str) -> Result<Time> {
        Ok(measure::with_memory(&mut self.script(package, profile, cache, archs)?)?.0)
    }

    fn nvcc_on_all(&self, package: &Path) -> Result<Time> {
        let real = ["80", "86", "89", "90", "100", "120"]
            .map(|n| format!("-gencode=arch=compute_{n},code=sm_{n}"));
        let nvcc = |source: &PathBuf| {
            let mut nvcc = Command::new(self.bin.join("nvcc"));
            nvcc.arg("-fatbin")
                .args(FLAGS)
                .args(&real)
                .arg("-gencode=arch=compute_120,code=compute_120");
            nvcc.arg(format!("src/{}.cu", stem(source))).current_dir(package);
            nvcc
        };
        // The largest first, which is the best order for nvcc.
        let mut sources: Vec<PathBuf> = self.sources.clone();
        sources
            .sort_by_key(|path| std::cmp::Reverse(fs::metadata(path).map_or(0, |file| file.len())));
        measure::all(sources.iter().map(nvcc).collect(), self.jobs)
    }

    /// The rows of [`Self::beside_nvcc`] for a new target, without the others.
    fn added_target(&self) -> Result<()> {
        let package = self.checkout("added-target")?;
        let peer = self.nvcc_on_all(&package)?;
        self.ours(&package, "debug", "cache-added", ARCHS)?;
        self.add_targets(&package, "cache-added", peer)
    }

    fn add_targets(&self, package: &Path, cache: &str, peer: Time) -> Result<()> {
        for (added, note) in [("87", "shares a front end"), ("103", "shares nothing")] {
            let time = self.ours(package, "debug", cache, &format!("{added} {ARCHS}"))?;
            row(&format!("one target added: sm_{added}, which {note}"), time, peer, 0.22);
        }
        Ok(())
    }

    fn beside_nvcc(&self) -> Result<()> {
        let package = self.checkout("package")?;
        let peer = self.nvcc_on_all(&package)?;
        row(
            "clean, six targets and PTX",
            self.ours(&package, "debug", "cache", ARCHS)?,
            peer,
            0.90,
        );
        let mut compared = 0;
        for name in self.sources.iter().map(|source| format!("{}.fatbin", stem(source))) {
            let ours = package.join("debug/cuda-embed").join(&name);
            let tally = same_code::compare(&ours, &package.join(name), &self.bin, false)?;
            ensure!(tally.different.is_empty(), "these differ from nvcc's: {:?}", tally.different);
            compared += tally.same + tally.other_addresses;
        }
        row(
            "second profile, or after `cargo clean`",
            self.ours(&package, "release", "cache", ARCHS)?,
            peer,
            0.02,
        );
        row(
            "another checkout",
            self.ours(&self.checkout("other")?, "debug", "cache", ARCHS)?,
            peer,
            0.02,
        );
        for (case, file) in
            [("the largest file", "quantized.cu"), ("a shared header", "compatibility.cuh")]
        {
            let path: PathBuf = package.join("src").join(file);
            fs::write(&path, [b"// A comment.\n".to_vec(), fs::read(&path)?].concat())?;
            row(
                &format!("a comment added to {case}"),
                self.ours(&package, "debug", "cache", ARCHS)?,
                peer,
                0.05,
            );
        }
        self.add_targets(&package, "cache", peer)?;
        let unchanged: Time = self.ours(&package, "debug", "cache", &format!("103 {ARCHS}"))?;
        println!("| nothing changed | {:.1} s | | | | |", unchanged.wall);
        eprintln!("the instructions of all {compared} kernel builds are nvcc's");
        Ok(())
    }

    /// A clean build of the PTX for sm_89.
    fn cudaforge(&self, package: &Path) -> Result<Time> {
        let manifest = "[package]\nname = \"forge\"\nedition = \"2024\"\n[dependencies]\ncudaforge = \"=0.1.6\"\n[workspace]\n";
        let main = format!(
            "fn main() {{ cudaforge::KernelBuilder::new().source_dir(\"src\").args({FLAGS:?}).build_ptx().unwrap(); }}"
        );
        test_support::write(&self.dir.join("forge/Cargo.toml"), manifest);
        test_support::write(&self.dir.join("forge/src/main.rs"), main);
        let built: PathBuf = target_dir().join("projects");
        run(cargo()
            .args(["build", "--quiet"])
            .current_dir(self.dir.join("forge"))
            .env("CARGO_TARGET_DIR", &built))?;

        let mut forge = Command::new(built.join("debug/forge"));
        forge
            .current_dir(package)
            .env("OUT_DIR", package.join("ptx"))
            .env("NVCC", self.bin.join("nvcc"));
        forge.env("CUDA_COMPUTE_CAP", "89").env("CUDAFORGE_THREADS", self.jobs.to_string());
        measure::all(vec![forge], 1)
    }

    fn beside_cudaforge(&self) -> Result<()> {
        let package = self.checkout("one-target")?;
        let forge = self.cudaforge(&package)?;
        let mut ptx = Vec::from_iter(
            self.sources.iter().map(|source| package.join(format!("ptx/{}.ptx", stem(source)))),
        );
        ptx.sort_by_key(|path| std::cmp::Reverse(fs::metadata(path).map_or(0, |file| file.len())));
        let ptxas = |ptx: &PathBuf| {
            let mut ptxas = Command::new(self.bin.join("ptxas"));
            ptxas.arg("-arch=sm_89").arg(ptx).arg("-o").arg(ptx.with_extension("cubin"));
            ptxas
        };
        let ptxas: Time = measure::all(ptx.iter().map(ptxas).collect(), self.jobs)?;
        row(
            "clean, sm_89, beside cudaforge and ptxas",
            self.ours(&package, "debug", "cache-89", "89")?,
            forge + ptxas,
            1.10,
        );
        let mut draft: Command = self.script(&package, "draft", "cache-draft", "89")?;
        let (draft, _) = measure::with_memory(draft.env("CUDA_EMBED_DRAFT", "1"))?;
        row("the same as a draft, beside cudaforge", draft, forge, 0.65);
        Ok(())
    }

    /// Copies of one of candle's files, each with a kernel of its own so that none is shared.
    fn growth(&self) -> Result<()> {
        println!("\n| Files | Clean | Its memory | Cached | Its memory |\n|--:|--:|--:|--:|--:|");
        for count in [11, 110] {
            let package: PathBuf = self.checkout(&format!("growth-{count}"))?;
            let text: String = fs::read_to_string(package.join("src/affine.cu"))?;
            for source in &self.sources {
                fs::remove_file(package.join(format!("src/{}.cu", stem(source))))?;
            }
            for index in 0..count {
                fs::write(
                    package.join(format!("src/copy{index}.cu")),
                    format!("{text}\n__global__ void own{index}() {{}}"),
                )?;
            }
            let build = |profile: &str| {
                measure::with_memory(&mut self.script(
                    &package,
                    profile,
                    &format!("cache-{count}"),
                    "89",
                )?)
            };
            let ((clean, clean_mib), (cached, cached_mib)) = (build("debug")?, build("release")?);
            ensure!(package.join("release/cuda-embed/manifest.json").exists());
            println!(
                "| {count} | {:.1} s | {clean_mib:.0} MiB | {:.2} s | {cached_mib:.0} MiB |",
                clean.wall, cached.wall
            );
        }
        Ok(())
    }
}
