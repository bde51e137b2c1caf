//! Runs a build script as a program of its own. That times it alone, and spares the crate's Rust
//! dependencies, which take far longer to build.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use anyhow::Result;

use super::catalog::Port;
use super::toolkit;
use crate::bench::measure::{self, Time};
use crate::shell::{cargo, read, root, run, target_dir};

#[derive(Clone)]
pub struct Script {
    program: PathBuf,
}

/// What a script printed, in its `OUT_DIR`.
pub const OUTPUT: &str = "script-output";

impl Script {
    /// Compiles `text` without optimisation, as Cargo does. `needs` are its `[dependencies]`.
    pub fn compile(name: &str, text: &str, needs: &str) -> Result<Self> {
        let (dir, built) = (target_dir().join("ports").join(name), target_dir().join("projects"));
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2021\"\n[features]\ndefault = [\"cuda\"]\ncuda = []\n\
             [dependencies]\n{needs}\n[profile.dev]\ndebug = false\n[lints.rust]\nwarnings = \"allow\"\n[workspace]\n"
        );
        test_support::write(&dir.join("Cargo.toml"), manifest);
        test_support::write(&dir.join("src/main.rs"), text);
        fs::copy(root().join("Cargo.lock"), dir.join("Cargo.lock"))?;
        let mut build = cargo();
        build.args(["build", "--quiet"]).current_dir(dir);
        run(build.env("CARGO_TARGET_DIR", &built).env("CARGO_INCREMENTAL", "0"))?;
        Ok(Self { program: built.join("debug").join(name) })
    }

    /// Runs it with Cargo's variables for a release build, and with `settings`.
    pub fn run(
        &self,
        port: &Port,
        package: &Path,
        out_dir: &Path,
        settings: &[(&str, &str)],
    ) -> Result<Time> {
        fs::create_dir_all(out_dir)?;
        let (bin, path) = (toolkit()?, env::var_os("PATH").unwrap_or_default());
        let host = read(Command::new("rustc").args(["--print", "host-tuple"]))?;
        let jobs = thread::available_parallelism()?.to_string();
        let mut script = Command::new(&self.program);
        test_support::without_settings(&mut script).env_remove("CARGO_MAKEFLAGS");
        script.current_dir(package).env("CARGO_MANIFEST_DIR", package).env("OUT_DIR", out_dir);
        script.env("NVCC", bin.join("nvcc")).env("CUDA_EMBED_NVCC", bin.join("nvcc"));
        script.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
        script.envs([
            ("TARGET", host.trim()),
            ("HOST", host.trim()),
            ("OPT_LEVEL", "3"),
            ("DEBUG", "false"),
        ]);
        script.envs([("CARGO_PKG_NAME", &*port.package_name()), ("CARGO_FEATURE_CUDA", "1")]);
        script.envs([("NUM_JOBS", &jobs), ("CUDAFORGE_THREADS", &jobs)]);
        script.envs((port.headers)()?).envs(settings.iter().copied());
        script.stdout(File::create(out_dir.join(OUTPUT))?);
        measure::all(vec![script], 1)
    }
}
