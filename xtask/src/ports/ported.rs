//! A crate after the move: our build script, and its extern blocks under `#[cuda_extern]`.
//!
//! The program that is built has only the Rust files with extern blocks. The rest of each crate
//! does not change, and would need candle and its own CUDA kernels to be built first.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use test_support::{Project, Ran};

use super::catalog::{Edit, Port};
use super::compare::Symbols;
use super::toolkit;
use crate::shell::{read, run};

pub struct Ported<'a> {
    port: &'a Port,
    project: Project,
    /// The script's `OUT_DIR`.
    pub out_dir: PathBuf,
}

/// The names by which the extern blocks reach the crates' dependencies.
const DEPENDENCY_NAMES: &str = "
extern crate self as candle_core;
pub mod cuda { pub use cudarc; }

extern crate self as cust;
pub use cudarc::driver::sys;
pub mod memory {
    #[repr(transparent)]
    pub struct DevicePointer<T>(u64, std::marker::PhantomData<*mut T>);
}
";

/// Rust code whose `keep_functions` makes the linker take in each of `functions`.
pub fn keep_functions(functions: &BTreeSet<String>) -> String {
    let keep = |name: &String| {
        format!(
            "{{ extern \"C\" {{ #[link_name = {name:?}] fn f(); }} std::hint::black_box(f as *const ()); }}\n"
        )
    };
    format!("fn keep_functions() {{\n{}}}\n", String::from_iter(functions.iter().map(keep)))
}

/// Rust code that defines what the files that a port leaves out would. Nothing calls it.
pub fn stubs_for_left_out_files(port: &Port, own: &Symbols) -> String {
    let left_out = own
        .needed
        .iter()
        .filter(|name| port.left_out_symbols.is_some_and(|part| name.contains(part)));
    String::from_iter(left_out.map(|name| format!("const _: () = {{ #[export_name = {name:?}] extern \"C\" fn stub() {{ unreachable!() }} }};\n")))
}

impl<'a> Ported<'a> {
    /// Compiles the CUDA code. `own` are the symbols of the crate's own build.
    pub fn compile(port: &'a Port, own: &Symbols) -> Result<Self> {
        let features =
            if port.rust_needs.contains("float8") { r#""f16", "f8""# } else { r#""f16""# };
        let project = Project::with(&port.package_name(), features, port.rust_needs);
        let manifest = fs::read_to_string(project.dir().join("Cargo.toml"))?
            .replace("\"2024\"", "\"2021\"\nautotests = false\nautolib = false");
        port.copy_to(project.dir())?;
        project.file("Cargo.toml", manifest + "[lints.rust]\nwarnings = \"allow\"\n");
        project.file("build.rs", port.script).file("src/main.rs", "fn main() {}");

        let mut ported = Self { port, project, out_dir: PathBuf::new() };
        let messages =
            read(&mut ported.cargo("build --quiet --message-format=json-render-diagnostics")?)?;
        let messages = messages.lines().filter_map(|line| line.parse::<serde_json::Value>().ok());
        let ours = messages.filter(|message| {
            message["package_id"].as_str().is_some_and(|id| id.contains(&port.package_name()))
        });
        let mut out_dirs =
            ours.filter_map(|message| message["out_dir"].as_str().map(PathBuf::from));
        ported.out_dir = out_dirs.next().context("Cargo named no OUT_DIR")?;

        let stubs = stubs_for_left_out_files(port, own);
        let modules = String::from_iter(
            port.rust_files
                .iter()
                .enumerate()
                .map(|(index, file)| format!("#[path = \"../{file}\"] mod file{index};\n")),
        );
        let keep = keep_functions(&own.c_functions);
        ported.project.file(
            "src/main.rs",
            format!("{DEPENDENCY_NAMES}{modules}{stubs}{keep}fn main() {{ keep_functions(); }}\n"),
        );
        Ok(ported)
    }

    fn cargo(&self, args: &str) -> Result<Command> {
        let mut cargo = self.project.command(args);
        cargo
            .env("CUDA_EMBED_NVCC", toolkit()?.join("nvcc"))
            // The comparison is of bytes. `same-code` compares the instructions of shards.
            .env("CUDA_EMBED_WHOLE_FILES", "1")
            .env("CUDA_EMBED_ARCHS", self.port.arch);
        cargo.envs(std::env::var_os("CUDA_EMBED_CACHE").map(|dir| ("CUDA_EMBED_CACHE", dir)));
        cargo.envs((self.port.headers)()?);
        Ok(cargo)
    }

    /// Makes the edits, shows that the check refuses the known mismatches, and accepts those.
    pub fn adopt_the_check(&self) -> Result<()> {
        self.edit(self.port.edits)?;
        let block = Regex::new(
            r#"(?m)^( *)((?:unsafe )?extern "C" \{\s*(?:(?://.*|#\[.*\])\s*)*(?:pub|fn))"#,
        )?;
        let attribute = format!("#[cuda_embed_runtime::{}]", self.port.attribute);
        for file in self.port.rust_files {
            let text = fs::read_to_string(self.project.dir().join(file))?;
            let text = block.replace_all(&text, format!("${{1}}{attribute} ${{2}}"));
            self.project.file(file, text.as_bytes());
        }
        if !self.port.mismatches.is_empty() {
            let refusal = Ran::of(&mut self.cargo("build --quiet")?);
            for phrase in self.port.mismatches {
                ensure!(
                    !refusal.success && refusal.text.contains(phrase),
                    "the check did not report {phrase:?}:\n{}",
                    refusal.text
                );
            }
        }
        self.edit(self.port.acceptances)
    }

    /// Gives every declaration one more parameter, and counts those that are refused.
    pub fn prove_the_check(&self) -> Result<()> {
        let declaration = Regex::new(r"(pub(?:\(crate\))? fn (?:\w+|\[<.*?>\]))\(")?;
        for file in self.port.rust_files.iter().filter(|file| !file.ends_with("lib.rs")) {
            let text = fs::read_to_string(self.project.dir().join(file))?;
            self.project.file(file, declaration.replace_all(&text, "${1}(more: u8, ").as_bytes());
        }
        let refusal = Ran::of(&mut self.cargo("build --quiet --message-format=short")?);
        let refused = Regex::new("parameters? in Rust but")?.find_iter(&refusal.text).count();
        ensure!(
            refused == self.port.functions,
            "the check covers {refused} declarations, not {}",
            self.port.functions
        );
        Ok(())
    }

    fn edit(&self, edits: &[Edit]) -> Result<()> {
        for (file, pattern, replacement) in edits {
            let (text, regex) =
                (fs::read_to_string(self.project.dir().join(file))?, Regex::new(pattern)?);
            ensure!(regex.is_match(&text), "{file} has nothing like `{pattern}`");
            self.project.file(file, regex.replace_all(&text, *replacement).as_bytes());
        }
        Ok(())
    }

    /// Links every function into a program, and starts it.
    pub fn link_and_start(&self) -> Result<()> {
        run(&mut self.cargo("build --quiet")?)?;
        run(&mut Command::new(self.project.binary("debug")))
    }
}
