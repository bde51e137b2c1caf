//! The time from an edit to the linked program, beside nvcc on the edited file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use test_support::Project;

use super::measure::{self, Time};
use super::{Lab, row};
use crate::corpus::{self, FLAGS, stem};
use crate::shell::root;

/// In the body of one of the ten largest kernels. `NUMBER` differs from edit to edit.
const KERNEL_EDIT: [&str; 2] = [
    "vec_dot_q4_0_q8_1_mul_mat>\n        (vx, vy, dst",
    "vec_dot_q4_0_q8_1_mul_mat>\n        (vx, vy, dst + NUMBER",
];
const HOST_EDIT: [&str; 2] = ["GetDeviceCount(&count)", "GetDeviceCount(&count) + NUMBER"];
/// This keeps a library's kernels in the program.
const ANCHOR: &str = "\nextern \"C\" int anchor() { return 1; }\n";

impl Lab {
    pub(super) fn edit_kernel(&self, is_library: bool) -> Result<()> {
        let (noun, goals) =
            if is_library { ("library", [0.35, 0.18]) } else { ("module", [0.35, 0.10]) };
        let program = Program::new(self, &self.largest()?, is_library)?;
        let nvcc = self.nvcc(
            program.project.dir(),
            "quantized",
            if is_library { "-c" } else { "-fatbin" },
        )?;
        for ((mode, is_incremental), goal) in
            [("no switch", false), ("incremental", true)].into_iter().zip(goals)
        {
            let time = program.edit(KERNEL_EDIT, is_incremental)?;
            row(
                &format!("one kernel of `quantized.cu` edited, as a {noun}, {mode}"),
                time,
                nvcc,
                goal,
            );
        }
        Ok(())
    }

    pub(super) fn edit_host_function(&self) -> Result<()> {
        let program =
            Program::new(self, &root().join("examples/host-library/kernels/scale.cu"), true)?;
        let [nvcc] =
            measure::median_in_turn([&|| self.nvcc(program.project.dir(), "scale", "-c")])?;
        row(
            "a host function of a small library file edited",
            program.edit(HOST_EDIT, false)?,
            nvcc,
            1.0,
        );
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

    fn largest(&self) -> Result<PathBuf> {
        let source = self.sources.iter().find(|source| stem(source) == "quantized");
        source.cloned().context("this part needs quantized.cu")
    }

    /// nvcc's time for one file and sm_89. `output` is `-fatbin` or `-c`.
    pub(super) fn nvcc(&self, package: &Path, stem: &str, output: &str) -> Result<Time> {
        let mut nvcc = Command::new(self.bin.join("nvcc"));
        nvcc.args([output, "-gencode=arch=compute_89,code=sm_89"]).args(FLAGS);
        nvcc.arg(format!("src/{stem}.cu")).current_dir(package);
        measure::all(vec![nvcc], 1)
    }
}

/// A crate that links every kernel of one source, and binds all of a module's.
struct Program<'a> {
    lab: &'a Lab,
    project: Project,
    source: String,
    text: String,
}

impl<'a> Program<'a> {
    fn new(lab: &'a Lab, source: &Path, is_library: bool) -> Result<Self> {
        let project = Project::with("edited", r#""f16", "f8""#, "");
        corpus::copy(&[source.to_owned()], project.dir())?;
        let (text, source) =
            (fs::read_to_string(source)? + ANCHOR, format!("src/{}.cu", stem(source)));
        let flags = FLAGS.map(|flag| format!(".flag({flag:?})")).concat();
        let (product, main) = match is_library {
            true => ("library(Library", "fn main() { dbg!(unsafe { bound::anchor() }); }"),
            false => (
                "module(Module",
                "cuda_embed_runtime::embed!();\nfn main() { dbg!(&cuda_modules::M); }",
            ),
        };
        project.build_script(&format!(
            ".archs(\"89\"){flags}.{product}::new(\"m\").file({source:?}))"
        ));
        project.file(
            "src/main.rs",
            format!("mod bound {{ cuda_embed_runtime::bind!(\"m\"); }}\n{main}"),
        );
        Ok(Self { lab, project, source, text })
    }

    fn build(&self, is_incremental: bool) -> Result<Time> {
        let mut cargo = self.project.command("build --quiet");
        // The variable would undo the default of the dev profile.
        cargo
            .env_remove("CARGO_INCREMENTAL")
            .env("CUDA_EMBED_CACHE", self.lab.dir.join("cache-edited"));
        cargo.env("CUDA_EMBED_INCREMENTAL", if is_incremental { "1" } else { "0" });
        cargo.env("CUDA_EMBED_NVCC", self.lab.bin.join("nvcc"));
        measure::all(vec![cargo], 1)
    }

    /// The median of three edits, after one build of the source as it came.
    fn edit(&self, [from, to]: [&str; 2], is_incremental: bool) -> Result<Time> {
        ensure!(
            self.text.matches(from).count() == 1,
            "{} does not have {from:?} once",
            self.source
        );
        self.project.file(&self.source, &self.text);
        self.build(is_incremental)?;
        let number = std::cell::Cell::new(10 * u32::from(is_incremental));
        let edit = || {
            number.set(number.get() + 1);
            let before = fs::read(self.project.binary("debug"))?;
            let to = to.replace("NUMBER", &number.get().to_string());
            self.project.file(&self.source, self.text.replace(from, &to));
            let time = self.build(is_incremental)?;
            ensure!(
                fs::read(self.project.binary("debug"))? != before,
                "the edit did not reach the program"
            );
            Ok(time)
        };
        Ok(measure::median_in_turn([&edit])?[0])
    }
}
