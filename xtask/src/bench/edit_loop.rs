//! The time from an edit to the linked program, and what incremental builds cost otherwise.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cuda_fatbin::{Binary, Decoder};
use test_support::Project;

use super::measure::{self, Time};
use super::{Lab, row};
use crate::corpus::{self, ARCHS, FLAGS, stem};

/// Both change the code: in the body of one of the ten largest kernels, and in a helper.
const KERNEL_EDIT: [&str; 2] = [
    "vec_dot_q4_0_q8_1_mul_mat>\n        (vx, vy, dst,",
    "vec_dot_q4_0_q8_1_mul_mat>\n        (vx, vy,\n dst + 1,",
];
const HELPER_EDIT: [&str; 2] = ["return d8_0*d8_1 * sumi;", "return d8_0*d8_1 * sumi + 1;"];

/// Each kernel's registers and machine code, by its name and target.
type Kernels = BTreeMap<(String, String), (u32, Vec<u8>)>;

impl Lab {
    pub(super) fn edit_one_target(&self) -> Result<()> {
        let package = self.checkout("edit-loop")?;
        let clean = |profile: &str, variable: Option<(&str, &str)>| {
            let mut script = self.script(&package, profile, &format!("cache-{profile}"), "89")?;
            script.envs(variable);
            measure::all(vec![script], 1)
        };
        let default = clean("default", None)?;
        let incremental = clean("incremental", Some(("CUDA_EMBED_INCREMENTAL", "1")))?;
        row("clean and incremental, beside the default", incremental, default, 1.30);
        print_registers(&built(&package.join("default"))?, &built(&package.join("incremental"))?)?;

        let program = Program::new(self, &self.sources, "89", "cache-incremental")?;
        let nvcc = measure::all(vec![self.nvcc(&package, "quantized", &["89"])], 1)?;
        for (case, edit, goal) in [("kernel", KERNEL_EDIT, 0.12), ("helper", HELPER_EDIT, 0.35)] {
            let (time, changed) = program.edit(edit)?;
            row(&format!("a {case} edited, which changes {changed}; sm_89"), time, nvcc, goal);
        }
        Ok(())
    }

    pub(super) fn only_one_kernel(&self) -> Result<()> {
        let package = self.checkout("only")?;
        let mut script = self.script(&package, "debug", "cache-only", "89")?;
        script.env("CUDA_EMBED_ONLY", "mul_mat_q4_0");
        let only = measure::all(vec![script], 1)?;
        row("clean with one kernel, beside cudaforge", only, self.cudaforge(&package)?, 0.25);
        Ok(())
    }

    pub(super) fn edit_four_targets(&self) -> Result<()> {
        let archs = ["80", "86", "89", "90"];
        let source = self.sources.iter().find(|source| stem(source) == "quantized");
        let sources = [source.context("this part needs quantized.cu")?.clone()];
        // Filling the cache first keeps Cargo's lock on the shared target folder short.
        let package = self.dir.join("four");
        corpus::copy(&sources, &package)?;
        let mut script = self.script(&package, "debug", "cache-four", &archs.join(" "))?;
        script.env("CUDA_EMBED_INCREMENTAL", "1");
        measure::all(vec![script], 1)?;
        let program = Program::new(self, &sources, &archs.join(" "), "cache-four")?;
        let nvcc = measure::all(vec![self.nvcc(program.project.dir(), "quantized", &archs)], 1)?;
        row("a kernel edited; four targets", program.edit(KERNEL_EDIT)?.0, nvcc, 0.12);
        Ok(())
    }

    /// The rows of [`Self::beside_nvcc`] for a new target, without the others.
    pub(super) fn added_target(&self) -> Result<()> {
        let package = self.checkout("added-target")?;
        let peer = self.nvcc_on_all(&package)?;
        self.ours(&package, "debug", "cache-added", ARCHS)?;
        self.add_targets(&package, "cache-added", peer)
    }

    fn nvcc(&self, package: &Path, stem: &str, archs: &[&str]) -> Command {
        let mut nvcc = Command::new(self.bin.join("nvcc"));
        nvcc.arg("-fatbin").args(FLAGS).arg(format!("src/{stem}.cu")).current_dir(package);
        nvcc.args(["--threads", &self.jobs.to_string()]);
        nvcc.args(archs.iter().map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")));
        nvcc
    }
}

/// A crate that binds and links every kernel of its sources, and has been built once.
struct Program<'a> {
    lab: &'a Lab,
    project: Project,
    cache: PathBuf,
}

impl<'a> Program<'a> {
    fn new(lab: &'a Lab, sources: &[PathBuf], archs: &str, cache: &str) -> Result<Self> {
        let project = Project::with(&format!("edited-{cache}"), r#""f16", "f8""#, "");
        let flags = FLAGS.map(|flag| format!(".flag({flag:?})")).concat();
        project.build_script(&format!(
            ".archs({archs:?}){flags}.incremental(true).module_per_file([\"src/*.cu\"])"
        ));
        corpus::copy(sources, project.dir())?;
        let (mut bindings, mut uses) = (String::new(), String::new());
        for name in sources.iter().map(|source| stem(source)) {
            bindings += &format!("mod {name} {{ cuda_embed_runtime::bind!({name:?}); }}\n");
            uses += &format!("dbg!(&cuda_modules::{});", name.to_uppercase());
        }
        let main = format!("cuda_embed_runtime::embed!();\n{bindings}fn main() {{ {uses} }}");
        project.file("src/main.rs", main);
        let program = Self { lab, project, cache: lab.dir.join(cache) };
        program.build()?;
        Ok(program)
    }

    fn build(&self) -> Result<Time> {
        let mut cargo = self.project.command("build --quiet");
        // The variable would undo the default of the dev profile.
        cargo.env_remove("CARGO_INCREMENTAL").env("CUDA_EMBED_CACHE", &self.cache);
        cargo.env("CUDA_EMBED_NVCC", self.lab.bin.join("nvcc"));
        measure::all(vec![cargo], 1)
    }

    /// Also says how many kernels have other machine code afterwards.
    fn edit(&self, [from, to]: [&str; 2]) -> Result<(Time, usize)> {
        let (path, binary) =
            (self.project.dir().join("src/quantized.cu"), self.project.binary("debug"));
        let (text, before) = (fs::read_to_string(&path)?, kernels(&binary)?);
        ensure!(text.matches(from).count() == 1, "quantized.cu does not have {from:?} once");
        fs::write(&path, text.replace(from, to))?;
        let time = self.build()?;
        let changed =
            kernels(&binary)?.into_iter().filter(|(key, now)| before[key] != *now).count();
        ensure!(changed > 0, "the edit did not reach the program");
        Ok((time, changed))
    }
}

fn kernels(file: &Path) -> Result<Kernels> {
    let (bytes, mut all) = (fs::read(file)?, Kernels::new());
    for entry in Binary::parse(&bytes)?.entries() {
        let mut decoder = Decoder::new();
        let listed = decoder.kernels(entry)?.unwrap_or_default();
        let cubin = decoder.decode(entry)?;
        for kernel in listed {
            let facts = (kernel.registers().unwrap_or(0), cubin[kernel.code_range()].to_vec());
            all.insert((kernel.name().to_owned(), entry.target().to_string()), facts);
        }
    }
    Ok(all)
}

/// The kernels that a build script left in `out_dir`.
fn built(out_dir: &Path) -> Result<Kernels> {
    let mut all = Kernels::new();
    for entry in fs::read_dir(out_dir.join("cuda-embed"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "fatbin") {
            all.extend(kernels(&path)?);
        }
    }
    Ok(all)
}

fn print_registers(default: &Kernels, incremental: &Kernels) -> Result<()> {
    ensure!(default.keys().eq(incremental.keys()), "the two modes build different kernels");
    let pairs = || default.values().zip(incremental.values());
    let changes = || pairs().map(|(a, b)| i64::from(b.0) - i64::from(a.0));
    let total = |kernels: &Kernels| kernels.values().map(|(registers, _)| registers).sum::<u32>();
    eprintln!(
        "of {} kernels, {} have the same machine code in both modes; registers in all: {} by \
         default and {} incremental; {} kernels have more, by up to {}, and {} fewer, by up to {}",
        default.len(),
        pairs().filter(|(a, b)| a == b).count(),
        total(default),
        total(incremental),
        changes().filter(|change| *change > 0).count(),
        changes().max().unwrap_or(0),
        changes().filter(|change| *change < 0).count(),
        -changes().min().unwrap_or(0),
    );
    Ok(())
}
