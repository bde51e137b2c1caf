//! Uses the crates from outside the checkout: as `cargo package` makes them, and by git URL.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::{Project, Ran};

use crate::shell::{self, PUBLISHED, cargo, root, target_dir};
use crate::{fetch, ports, sim};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The examples that are workspaces of their own.
const SLOW_EXAMPLES: [&str; 2] = ["cutlass-gemm", "candle-op"];

#[derive(clap::Args)]
pub struct Package {
    /// Leave out cutlass-gemm and candle-op, which take minutes
    #[arg(long)]
    quick: bool,
}

/// One way to get the crates.
struct Source {
    /// What stands in a dependency's braces.
    dependency: String,
    /// The text of `.cargo/config.toml`.
    config: String,
    /// The arguments of `cargo install` that name the CLI.
    cli: Vec<String>,
}

impl Package {
    pub fn run(self) -> Result<()> {
        check_manifests()?;
        let outside = Project::new("outside");
        self.use_from(&outside, &packaged(&outside.dir().with_file_name("crates"))?)?;
        println!(
            "from the packaged crates, the CLI installs, and the examples pass on the simulator"
        );
        self.use_from(&outside, &last_commit()?)?;
        println!("they do the same from the last commit, by its git URL");
        if self.quick {
            println!("skipped: the examples {}", SLOW_EXAMPLES.join(" and "));
        }
        Ok(())
    }

    fn use_from(&self, project: &Project, source: &Source) -> Result<()> {
        let nvcc = fetch::toolkit()?.join("nvcc");
        let installed = project.dir().join("installed/bin/cargo-cuda-embed");
        let command = |program: &Path, args: &str| {
            let mut command = Command::new(program);
            test_support::without_settings(command.args(args.split(' ')))
                .current_dir(project.dir());
            command.env("CARGO_TARGET_DIR", project.target_dir()).env("CUDA_EMBED_NVCC", &nvcc);
            command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
            // Cargo builds the simulator inside the cache, and looks for its settings above that.
            command.env("CUDA_EMBED_CACHE", project.dir().join("cache"));
            command
        };
        let cargo = |args: &str| command(env!("CARGO").as_ref(), args);
        let simulate = |args: &str| command(&installed, &format!("sim {args}"));
        copy_examples(project, source)?;
        project.file(".cargo/config.toml", &source.config);
        shell::run(cargo("build --quiet --workspace").env("CUDA_EMBED_ARCHS", "80"))?;

        // `cargo install` looks for settings above the sources, which lie outside the project.
        let install =
            "install --quiet --debug --force --root installed --config .cargo/config.toml";
        shell::run(cargo(install).args(&source.cli))?;
        let saxpy = project.target_dir().join("debug/saxpy");
        shell::read(command(&installed, "check --gpu a100").arg(saxpy))?;

        for entry in fs::read_dir(project.dir().join("examples"))? {
            let dir = entry?.path();
            let name = dir.file_name().and_then(|name| name.to_str()).context("a name in UTF-8")?;
            if self.quick && SLOW_EXAMPLES.contains(&name) {
                continue;
            }
            let is_program = ["src/main.rs", "src/bin"].iter().any(|path| dir.join(path).exists());
            let (args, success) = match is_program {
                true => ("run --gpu=a100 --quiet", format!("{name}: ")),
                false => ("test --gpu=a100 --quiet --lib", "ok. 1 passed".to_owned()),
            };
            let mut run = simulate(args);
            match name {
                "cutlass-gemm" => {
                    _ = run.env("CUDA_EMBED_HEADERS_CUTLASS", ports::cutlass_headers()?)
                }
                "candle-op" => sim::candle::serve(
                    &mut run,
                    &project.dir().with_file_name("candle-kernels"),
                    &source.dependency,
                )?,
                _ => {}
            }
            let ran = Ran::of(run.current_dir(&dir));
            let has_passed =
                ran.success && ran.text.contains(&success) && !ran.text.contains("skipped");
            ensure!(has_passed, "{name} did not pass on the simulator:\n{}", ran.text);
            println!("{name} passed on the simulator");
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
    let mut config = String::new();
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
        config += &format!("patch.crates-io.{name}.path = {dir:?}\n");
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
        config: String::new(),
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
    let slow = SLOW_EXAMPLES.map(|name| format!("examples/{name}"));
    let ours = PUBLISHED.map(|name| format!("{name} = {{ {dependency} }}\n")).concat();
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"examples/*\"]\nexclude = {slow:?}\n\
         [workspace.package]\nedition = \"2024\"\n[workspace.lints]\n[workspace.dependencies]\n{ours}"
    );
    project.file("Cargo.toml", manifest);
    Ok(())
}
