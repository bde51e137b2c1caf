//! Builds and tests on Wine, with the Windows releases of Cargo and of nvcc.

mod machine;

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;

use self::machine::{Machine, windows_path};
use crate::shell::{cargo, root, run};

/// Cargo builds these too, so that the tests find them beside the build script.
const PROGRAMS: [&str; 4] = ["cuda-embed-cli", "saxpy", "nbody", "inline"];

#[derive(Args)]
pub struct Windows {
    /// Writes nvcc's plans to the fixtures, where the tests otherwise compare them
    #[arg(long)]
    record: bool,
    /// Runs only the tests whose names contain one of these
    filters: Vec<String>,
}

impl Windows {
    pub fn run(self) -> Result<()> {
        let machine = Machine::set_up()?;
        let home = machine.dir.join("cargo-home");
        fs::create_dir_all(&home)?;
        // Cargo then needs no network from inside Wine.
        let vendor = machine.dir.join("vendor");
        run(cargo().args(["vendor", "--quiet", "--locked"]).arg(&vendor))?;
        let config = format!(
            "source.crates-io.replace-with = 'here'\nsource.here.directory = '{}'\n\
             profile.dev.package.blake3.opt-level = 2\n",
            windows_path(&vendor)
        );
        fs::write(home.join("config.toml"), config)?;

        let build = machine.dir.join("build");
        let with_settings = |mut command: Command| {
            command.current_dir(root()).env("CARGO_HOME", windows_path(&home));
            command.env("CARGO_TARGET_DIR", windows_path(&build));
            command.env("CUDA_EMBED_ARCHS", "80+PTX").env("CARGO_PROFILE_DEV_DEBUG", "false");
            // BLAKE3's assembly would need Microsoft's assembler, so its Rust is optimised instead.
            command.env("CARGO_FEATURE_PURE", "1").env("CARGO_INCREMENTAL", "0");
            command.envs(self.record.then_some(("RECORD_PLANS", "1")));
            command
        };
        let in_cargo = |args: &[&str]| {
            let mut cargo = with_settings(machine.command("cargo.exe"));
            cargo.args(args).args(["--frozen", "--package=build-tests", "--test=windows"]);
            cargo.args(PROGRAMS.map(|name| format!("--package={name}")));
            cargo
        };
        run(&mut in_cargo(&["build", "--bins", "--keep-going"]))?;
        let status = in_cargo(&["test"]).arg("--").args(&self.filters).status()?;
        ensure!(status.success(), "the tests failed under Wine");
        Ok(())
    }
}
