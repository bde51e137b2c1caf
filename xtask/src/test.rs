//! The test suite, with the toolkits and servers that it needs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::fetch;
use crate::shell::{cargo, run, target_dir};

const FLAG_TESTS: &str = "flags::tests::against_nvcc";
/// The build tests that differ most between toolkits.
const SHORT_PASS: [&str; 7] = [
    "linking::a_linked",
    "linking::lto",
    "linking::dynamic",
    "reproducible::",
    "options::templates",
    "errors::a_syntax",
    "targets::a_list",
];

#[derive(Args)]
pub struct Test {
    /// The nvcc to test with
    #[arg(long, value_enum, default_value_t = Toolkit::Pinned)]
    toolkit: Toolkit,
    /// Only the tests that depend most on the toolkit
    #[arg(long)]
    short: bool,
    /// Only the tests that hold the table of flags to this nvcc
    #[arg(long, conflicts_with = "short")]
    flags: bool,
    /// Only the test that compiles the runtime under every version feature of cudarc
    #[arg(long, conflicts_with_all = ["short", "flags"])]
    cudarc: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Toolkit {
    /// What `cargo cuda-embed toolkit install` installs
    #[value(name = "13.0")]
    Pinned,
    /// From conda-forge; needs micromamba
    #[value(name = "12.9")]
    Conda,
    /// The oldest supported release, also from conda-forge
    #[value(name = "12.0")]
    Oldest,
    /// NVIDIA's newest wheels
    Newest,
}

impl Toolkit {
    pub fn nvcc(self, pinned: &Path) -> Result<PathBuf> {
        let from_conda = |release: &str| {
            let packages = format!(
                "cuda-version={release} cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev \
                 cuda-cudart-static cuda-cccl"
            );
            fetch::conda(&format!("cuda-{release}"), &Vec::from_iter(packages.split(' ')))
        };
        Ok(match self {
            Self::Pinned => pinned.join("nvcc"),
            Self::Conda => from_conda("12.9")?.join("bin/nvcc"),
            Self::Oldest => from_conda("12.0")?.join("bin/nvcc"),
            Self::Newest => {
                fetch::wheels("cuda-newest", &["nvidia-cuda-nvcc", "nvidia-cuda-cccl"])?
                    .join("nvidia/cu13/bin/nvcc")
            }
        })
    }
}

impl Test {
    pub fn run(self) -> Result<()> {
        let pinned: PathBuf = fetch::toolkit()?;
        let nvcc: PathBuf = self.toolkit.nvcc(&pinned)?;
        // The tests' own runs of nvcc and cuobjdump go by PATH.
        let path: OsString = path_with(&[nvcc.with_file_name(""), pinned.clone()])?;
        let build_path = path_with(&[pinned.join(""), pinned.clone()])?;
        // Many tests wait for Cargo's lock on a shared target directory, so there are more than cores.
        let threads = std::env::var("RUST_TEST_THREADS")
            .unwrap_or((2 * std::thread::available_parallelism()?.get()).to_string());
        let test = |scope: &[&str]| {
            let mut test: Command = cargo();
            test.args(["test", "--no-fail-fast"]).env("RUST_TEST_THREADS", &threads);
            if self.short || self.flags {
                // Only the tests see the other toolkit, so the workspace's kernels are not built again.
                let settings = [
                    format!("PATH={}", path.display()),
                    format!("CUDA_EMBED_NVCC={}", nvcc.display()),
                ];
                let runner = serde_json::json!(["env", settings[0], settings[1]]);
                test.arg(format!("--config=target.'cfg(unix)'.runner={runner}"));
                test.env("PATH", &build_path).env("CUDA_EMBED_NVCC", pinned.join("nvcc"));
            } else {
                test.env("PATH", &path).env("CUDA_EMBED_NVCC", &nvcc);
            }
            test.args(scope);
            test
        };
        // The scope is the whole workspace, so that what the full run compiled serves again.
        let unit_tests = || test(&["--workspace", "--lib", "--bins", "--"]);
        if self.flags {
            return run(unit_tests().arg(FLAG_TESTS));
        }
        if self.cudarc {
            let scope =
                ["--workspace", "--test", "launch", "--", "--ignored", "every_cudarc_version"];
            return run(&mut test(&scope));
        }
        if self.short {
            run(unit_tests().arg(FLAG_TESTS))?;
            run(&mut test(&["--workspace", "--test", "cli", "--", "occupancy::"]))?;
            let mut short = test(&["--workspace", "--test", "build", "--", "--include-ignored"]);
            if matches!(self.toolkit, Toolkit::Newest) {
                short.arg("sccache::").env("SCCACHE_TEST_BIN", sccache()?);
            }
            return run(short.args(SHORT_PASS));
        }
        run(&mut test(&["--workspace"]))?;
        let jit_link = fetch::wheels("nvjitlink-13.0", &["nvidia-nvjitlink==13.0.88"])?;
        let mut ignored =
            test(&["--workspace", "--tests", "--", "--ignored", "nvidias_own_linker"]);
        ignored.env("NVJITLINK_LIBRARY", jit_link.join("nvidia/cu13/lib/libnvJitLink.so.13"));
        if Command::new("micromamba").arg("--version").output().is_err() {
            println!(
                "skipped: the tests of sccache, of other host compilers and of NVIDIA's libcuda, which need micromamba on PATH"
            );
            return run(&mut ignored);
        }
        let libcuda: PathBuf = fetch::conda("libcuda", &["cuda-compat"])?;
        let compilers = fetch::conda("compilers", &["gxx=14", "clangxx=19"])?.join("bin");
        ignored.args([
            "sccache::",
            "nvidias_own_driver",
            "a_newer_compiler",
            "a_sanitisers_ignore_list",
        ]);
        ignored.env("NEWER_GXX", compilers.join("g++")).env("CLANGXX", compilers.join("clang++"));
        run(ignored
            .env("SCCACHE_TEST_BIN", sccache()?)
            .env("REAL_LIBCUDA_DIR", libcuda.join("cuda-compat")))
    }
}

/// The folder that holds sccache and a server for its storage.
fn sccache() -> Result<PathBuf> {
    Ok(fetch::conda("sccache", &["sccache", "redis-server"])?.join("bin"))
}

#[derive(Args)]
pub struct Faults {
    /// How many faults to cause
    #[arg(long, default_value_t = 300)]
    rounds: u32,
    /// Chooses the faults and their moments
    #[arg(long, default_value_t = 1)]
    seed: u32,
}

impl Faults {
    pub fn run(self) -> Result<()> {
        let mut test: Command = cargo();
        test.args([
            "test",
            "--package=build-tests",
            "--test=build",
            "--",
            "--nocapture",
            "faults::",
        ]);
        test.env("CUDA_EMBED_NVCC", fetch::toolkit()?.join("nvcc"));
        run(test
            .env("FAULT_ROUNDS", self.rounds.to_string())
            .env("FAULT_SEED", self.seed.to_string()))
    }
}

pub fn candle_example() -> Result<()> {
    let mut check: Command = cargo();
    check.args(["check", "--manifest-path", "examples/candle-op/Cargo.toml", "--target-dir"]);
    set_candles_toolkit(check.arg(target_dir().join("candle")), &fetch::toolkit()?)?;
    run(&mut check)
}

/// candle's build scripts find nvcc on `PATH`, and would ask a GPU for its architecture.
fn set_candles_toolkit(cargo: &mut Command, bin: &Path) -> Result<()> {
    cargo.env("CUDA_COMPUTE_CAP", "80").env("CUDA_HOME", bin.with_file_name(""));
    cargo.env("PATH", path_with(&[bin.to_owned()])?);
    Ok(())
}

fn path_with(first: &[PathBuf]) -> Result<OsString> {
    let inherited: OsString = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(first.iter().cloned().chain(std::env::split_paths(&inherited)))?)
}
