//! Uses the crates from outside the checkout: as `cargo package` makes them, and by git URL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::Project;

use crate::shell::{self, PUBLISHED, cargo, root, target_dir};
use crate::{fetch, ports, test};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The examples that are workspaces of their own, and what Cargo can do with each here. candle
/// links CUDA libraries that the toolkit's wheels lack.
const SLOW_EXAMPLES: [(&str, &str); 2] = [("cutlass-gemm", "build"), ("candle-op", "check")];

#[derive(clap::Args)]
pub struct Package {
    /// Also these examples, which take minutes
    #[arg(long, value_delimiter = ',', value_parser = SLOW_EXAMPLES.map(|(name, _)| name))]
    with: Vec<String>,
}

/// One way to get the crates.
struct Source {
    /// What stands in a dependency's braces.
    dependency: String,
    /// Options for every run of Cargo.
    config: Vec<String>,
    /// The arguments of `cargo install` that name the CLI.
    cli: Vec<String>,
}

impl Package {
    pub fn run(self) -> Result<()> {
        check_manifests()?;
        let outside = Project::new("outside");
        self.use_from(&outside, &packaged(&outside.dir().with_file_name("crates"))?)?;
        println!(
            "the examples build from the packaged crates, and the CLI installs from them and simulates one"
        );
        self.use_from(&outside, &last_commit()?)?;
        println!("they also build from the last commit, by its git URL");
        for (name, _) in SLOW_EXAMPLES.iter().filter(|(name, _)| !self.wants(name)) {
            println!("skipped: the example {name}, which --with adds");
        }
        Ok(())
    }

    fn wants(&self, example: &str) -> bool {
        self.with.iter().any(|name| name == example)
    }

    fn use_from(&self, project: &Project, source: &Source) -> Result<()> {
        let bin = fetch::toolkit()?;
        let cargo = |args: &str| {
            let mut command = project.command(args);
            command.args(&source.config).env("CARGO_PROFILE_DEV_DEBUG", "false");
            command.env("CUDA_EMBED_NVCC", bin.join("nvcc")).env("CUDA_EMBED_ARCHS", "80");
            command
        };
        copy_examples(project, source)?;
        shell::run(&mut cargo("build --quiet --workspace"))?;
        let saxpy = project.target_dir().join("debug/saxpy");

        shell::run(cargo("install --quiet --debug --force --root installed").args(&source.cli))?;
        let installed = project.dir().join("installed/bin/cargo-cuda-embed");
        shell::read(Command::new(&installed).args(["check", "--gpu", "a100"]).arg(saxpy))?;
        let mut simulate = Command::new(installed);
        simulate
            .args(["sim", "run", "--quiet", "--gpu=a100", "--package=saxpy"])
            .args(&source.config);
        // Cargo builds the simulator inside the cache, and looks for its settings above that.
        let patches = source.config.iter().map(|option| option.replace("--config=", "") + "\n");
        project.file(".cargo/config.toml", String::from_iter(patches));
        simulate.current_dir(project.dir()).env("CUDA_EMBED_CACHE", project.dir().join("cache"));
        simulate.env("CUDA_EMBED_NVCC", bin.join("nvcc")).env("CUDA_EMBED_ARCHS", "80");
        let printed = shell::read(
            simulate
                .env("CARGO_TARGET_DIR", project.target_dir())
                .env("CARGO_PROFILE_DEV_DEBUG", "false"),
        )?;
        ensure!(printed.contains("results are right"), "{printed}");

        for (name, action) in SLOW_EXAMPLES.iter().filter(|(name, _)| self.wants(name)) {
            let mut command = cargo(&format!("{action} --quiet"));
            command.env("CUDA_EMBED_HEADERS_CUTLASS", ports::cutlass_headers()?);
            test::set_candles_toolkit(&mut command, &bin)?;
            shell::run(command.current_dir(project.dir().join("examples").join(name)))?;
        }
        Ok(())
    }
}

/// What a registry needs of each crate, and that no two releases of them can meet in one build.
fn check_manifests() -> Result<()> {
    let metadata = shell::read(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = metadata.parse()?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let is_published = |item: &&Value| PUBLISHED.iter().any(|name| item["name"] == *name);
    for package in packages.iter().filter(is_published) {
        let name = &package["name"];
        for field in ["description", "repository", "license", "rust_version"] {
            ensure!(package[field].is_string(), "{name} has no {field}");
        }
        for sibling in package["dependencies"].as_array().into_iter().flatten().filter(is_published)
        {
            let exact = format!("={VERSION}");
            ensure!(sibling["req"] == exact, "{name} must ask for {} {exact}", sibling["name"]);
        }
    }
    Ok(())
}

/// Packages the crates, and unpacks them into `crates`.
fn packaged(crates: &Path) -> Result<Source> {
    let archives = target_dir().join("package");
    let _ = fs::remove_dir_all(&archives);
    let mut package = cargo();
    package.args(["package", "--quiet", "--no-verify", "--allow-dirty"]);
    shell::run(package.args(PUBLISHED.map(|name| format!("--package={name}"))))?;
    fs::create_dir(crates)?;
    let mut config = Vec::new();
    for name in PUBLISHED {
        let archive = archives.join(format!("{name}-{VERSION}.crate"));
        shell::run(Command::new("tar").arg("-xf").arg(archive).current_dir(crates))?;
        let dir = crates.join(format!("{name}-{VERSION}"));
        // A symbolic link that was packaged as text would be shorter than this.
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            let is_whole = fs::metadata(dir.join(file)).is_ok_and(|file| file.len() > 100);
            ensure!(is_whole, "{name} lacks {file}");
        }
        // In the place of the registry, which does not have them yet.
        config.push(format!("--config=patch.crates-io.{name}.path={dir:?}"));
    }
    let cli = crates.join(format!("cuda-embed-cli-{VERSION}"));
    let cli = vec![format!("--path={}", cli.display())];
    Ok(Source { dependency: format!("version = {VERSION:?}"), config, cli })
}

fn last_commit() -> Result<Source> {
    let head = shell::read(Command::new("git").args(["rev-parse", "HEAD"]).current_dir(root()))?;
    let (url, head) = (format!("file://{}", root().display()), head.trim());
    Ok(Source {
        dependency: format!("git = {url:?}, rev = {head:?}"),
        config: Vec::new(),
        cli: ["--git", &url, "--rev", head, "cuda-embed-cli"].map(String::from).to_vec(),
    })
}

/// Makes `project` a workspace of the examples, in which our crates come from `source`.
fn copy_examples(project: &Project, source: &Source) -> Result<()> {
    let dependency = &source.dependency;
    let files =
        shell::read(Command::new("git").args(["ls-files", "examples"]).current_dir(root()))?;
    for file in files.lines() {
        let from: PathBuf = root().join(file);
        if !file.ends_with("Cargo.toml") {
            project.file(file, fs::read(from)?);
            continue;
        }
        let by_path = PUBLISHED.map(|name| format!("path = \"../../crates/{name}\""));
        let manifest = fs::read_to_string(from)?;
        project.file(file, by_path.iter().fold(manifest, |text, it| text.replace(it, dependency)));
    }
    let slow = SLOW_EXAMPLES.map(|(name, _)| format!("examples/{name}"));
    let ours = PUBLISHED.map(|name| format!("{name} = {{ {dependency} }}\n")).concat();
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"examples/*\"]\nexclude = {slow:?}\n\
         [workspace.package]\nedition = \"2024\"\n[workspace.lints]\n[workspace.dependencies]\n{ours}"
    );
    project.file("Cargo.toml", manifest);
    Ok(())
}
