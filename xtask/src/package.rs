//! Uses the crates from outside the checkout: as `cargo package` makes them, and by git URL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use stand_in_driver::{Gpu, Machine};
use test_support::Project;

use crate::fetch;
use crate::shell::{self, PUBLISHED, cargo, root, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run() -> Result<()> {
    let nvcc: PathBuf = fetch::toolkit()?.join("nvcc");
    let outside = Project::new("outside");
    let packaged: PathBuf = target_dir().join("package");
    let _ = fs::remove_dir_all(&packaged);
    let mut package: Command = cargo();
    package.args(["package", "--quiet", "--no-verify", "--allow-dirty"]);
    shell::run(package.args(PUBLISHED.map(|name| format!("--package={name}"))))?;
    let crates: PathBuf = outside.dir().with_file_name("crates");
    fs::create_dir(&crates)?;
    let mut patches: Vec<String> = Vec::new();
    for name in PUBLISHED {
        let dir: PathBuf = crates.join(format!("{name}-{VERSION}"));
        shell::run(
            Command::new("tar")
                .arg("-xf")
                .arg(packaged.join(format!("{name}-{VERSION}.crate")))
                .current_dir(&crates),
        )?;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(
                fs::metadata(dir.join(file)).is_ok_and(|file| file.len() > 500),
                "{name} lacks {file}"
            );
        }
        // In the place of the registry, which does not have them yet.
        patches.push(format!("--config=patch.crates-io.{name}.path={dir:?}"));
    }
    let cli: PathBuf = crates.join(format!("cuda-embed-cli-{VERSION}"));
    use_from_outside(&outside, &nvcc, "\"0.1\"", &patches, &["--path", &cli.to_string_lossy()])?;
    println!("the packaged crates build a new project, and the CLI installs from them");

    let url = format!("file://{}", root().display());
    let head: String =
        shell::read(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(root()))?;
    let dependency = format!("{{ git = {url:?}, rev = {:?} }}", head.trim());
    use_from_outside(
        &outside,
        &nvcc,
        &dependency,
        &[],
        &["--git", &url, "--rev", head.trim(), "cuda-embed-cli"],
    )?;
    println!("so does the last commit, by its git URL");
    Ok(())
}

fn use_from_outside(
    project: &Project,
    nvcc: &Path,
    dependency: &str,
    config: &[String],
    cli: &[&str],
) -> Result<()> {
    for path in ["build.rs", "src/main.rs", "kernels/saxpy.cu"] {
        project.file(path, fs::read(root().join("examples/saxpy").join(path))?);
    }
    let manifest = format!(
        "[package]\nname = \"outside\"\nedition = \"2021\"\n[dependencies]\ncuda-embed-runtime = {dependency}\n\
         cudarc = {{ version = \"0.19.10\", default-features = false, features = [\"cuda-12000\"] }}\n\
         [build-dependencies]\ncuda-build = {dependency}\n[profile.dev]\ndebug = false\n"
    );
    project.file("Cargo.toml", manifest);
    shell::run(project.command("build --quiet").args(config).env("CUDA_EMBED_NVCC", nvcc))?;
    let binary: PathBuf = project.binary("debug");
    let ran = Machine::new(&[Gpu::A100]).run(&mut Command::new(&binary));
    ensure!(matches!(&ran.launches()[..], [one] if one.kernel == "saxpy"), "{:?}", ran.output);

    let mut install: Command = project.command("install --quiet --debug --force --root installed");
    shell::run(install.args(config).args(cli).env("CARGO_PROFILE_DEV_DEBUG", "false"))?;
    let installed: PathBuf = project.dir().join("installed/bin/cargo-cuda-embed");
    shell::read(Command::new(installed).args(["check", "--gpu", "h100"]).arg(binary)).map(drop)
}
