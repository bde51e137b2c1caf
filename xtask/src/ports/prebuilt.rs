//! A ported crate, prebuilt and packaged, in a program whose build can find no nvcc. Its server is
//! on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use test_support::server::Server;

use super::catalog::Port;
use super::compare::{DeviceCode, Symbols};
use super::own_build::OwnBuild;
use super::ported::keep_functions;
use super::script::Script;
use super::{files_in, toolkit};
use crate::bench::measure::{self, Time};
use crate::shell::{cargo, read, root, run, target_dir};

const CRATE_LIMIT: u64 = 10 << 20;
const NO_PROXY: (&str, &str) = ("CARGO_HTTP_PROXY", "");

struct Lab {
    dir: PathBuf,
    server: Server,
}

fn crate_path(name: &str) -> PathBuf {
    root().join("crates").join(name)
}

fn script_needs() -> String {
    format!(
        "cuda-build = {{ version = \"0.1\", path = {:?}, features = [\"download\"] }}",
        crate_path("cuda-build")
    )
}

fn row(case: &str, ours: f64, beside: f64, unit: &str, target: f64) {
    let (ratio, missed) = (ours / beside, if ours / beside > target { " (missed)" } else { "" });
    println!("| {case} | {ours:.2} {unit} | {beside:.2} {unit} | {ratio:.4}{missed} | {target} |");
}

pub fn check(port: &Port, runs_own_build: bool) -> Result<()> {
    println!("{}", port.id());
    let lab = Lab::new(port.name)?;
    let script = port.script.replace("Build::new()", &lab.prebuilt_build());
    let package = lab.publish(port, &script)?;
    let own = match runs_own_build {
        true => OwnBuild::run(port, &lab.dir.join("own"))?,
        false => OwnBuild::kept(port)?,
    };
    let program = lab.build_dependent(port, &package, &Symbols::of(&own.archive()?)?)?;
    let functions = DeviceCode::of(&[program])?.same_as(&DeviceCode::of(&[own.archive()?])?)?;
    println!("  the machine code of all {functions} device functions equals that of its own build");

    let script = Script::compile("prebuilt-script", &script, &script_needs())?;
    let [time] = measure::median_in_turn([&|| lab.users_build(&script, port, &package)])?;
    lab.server.requests();
    lab.users_build(&script, port, &package)?;
    let (mut device, mut runtime) = (0, 0);
    for request in lab.server.requests() {
        let size = lab.dir.join("dist").join(request.trim_start_matches("GET /")).metadata()?.len();
        *(if request.contains("cudart") { &mut runtime } else { &mut device }) += size;
    }
    let (megabytes, own_bytes) =
        (|bytes: u64| bytes as f64 / 1e6, DeviceCode::stored_bytes(&own.archive()?)?);
    println!("| Case | Prebuilt | Its own build | Ratio | Target |\n|---|--:|--:|--:|--:|");
    row("The build script, CPU", time.cpu, own.time.cpu, "s", 0.005);
    row("The build script, wall", time.wall, own.time.wall, "s", 0.005);
    row("Device code", megabytes(device), megabytes(own_bytes), "MB", 0.2);
    row(
        "The same, and the CUDA runtime",
        megabytes(device + runtime),
        megabytes(own_bytes),
        "MB",
        0.2,
    );
    Ok(())
}

/// Times a user's build of 3 and of 30 libraries, each with one pack.
pub fn scaling(port: &Port) -> Result<()> {
    let lab = Lab::new("scaling")?;
    let text = format!(
        "use cuda_build::*;\nfn main() {{ let count = std::env::var(\"COUNT\").unwrap().parse().unwrap();\n\
         let library = |n: u32| Library::new(format!(\"l{{n}}\")).file(\"a.cu\").define(\"NAME\", format!(\"f{{n}}\"));\n\
         (0..count).map(library).fold({}, Build::library).compile(); }}",
        lab.prebuilt_build()
    );
    let (script, package) =
        (Script::compile("scaling-script", &text, &script_needs())?, lab.dir.join("package"));
    let source = "static __global__ void k(float* x) { *x = 1; }\nextern \"C\" void NAME(float* x) { k<<<1, 1>>>(x); }\n";
    test_support::write(&package.join("a.cu"), source);
    let (write, dist) =
        (format!("{}:1", package.display()), lab.dir.join("dist").display().to_string());
    let prebuild = [
        ("COUNT", "30"),
        ("CUDA_EMBED_ARCHS", port.arch),
        ("CUDA_EMBED_PREBUILD", &write),
        ("CUDA_EMBED_PREBUILD_PACKS", &dist),
        ("CUDA_EMBED_PREBUILD_WITH_RUNTIME", "1"),
    ];
    script.run(port, &package, &lab.dir.join("out"), &prebuild)?;
    let build = |count| lab.users_build_with(&script, port, &package, &[("COUNT", count)]);
    let [few, many] = measure::median_in_turn([&|| build("3"), &|| build("30")])?;
    println!("| Case | 30 libraries | 3 libraries | Ratio | Target |\n|---|--:|--:|--:|--:|");
    row("Ten times the packs, CPU", many.cpu, few.cpu, "s", 10.0);
    row("Ten times the packs, wall", many.wall, few.wall, "s", 10.0);
    Ok(())
}

impl Lab {
    fn new(name: &str) -> Result<Self> {
        let dir = target_dir().join("ports/prebuilt").join(name);
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(&dir)?;
        Ok(Self { server: Server::of(&dir.join("dist")), dir })
    }

    fn prebuilt_build(&self) -> String {
        format!("Build::new().prebuilt(\"prebuilt\").prebuilt_url({:?})", self.server.url)
    }

    fn in_folder(&self, mut command: Command, folder: &str, args: &str, port: &Port) -> Command {
        test_support::without_settings(&mut command)
            .args(args.split(' '))
            .current_dir(self.dir.join(folder));
        command
            .env("CARGO_TARGET_DIR", target_dir().join("projects"))
            .env("CARGO_INCREMENTAL", "0");
        command.env("CUDA_EMBED_ARCHS", port.arch);
        command
    }

    fn write_manifest(&self, folder: &str, name: &str, rest: &str) -> Result<()> {
        let manifest = format!(
            "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{rest}\n\
             [profile.dev]\ndebug = false\n[workspace]\n"
        );
        test_support::write(&self.dir.join(folder).join("Cargo.toml"), manifest);
        Ok(fs::copy(root().join("Cargo.lock"), self.dir.join(folder).join("Cargo.lock"))
            .map(drop)?)
    }

    /// Does the author's part, and gives the folder that the packaged crate unpacks to.
    fn publish(&self, port: &Port, script: &str) -> Result<PathBuf> {
        let (author, name) = (self.dir.join("author"), port.package_name());
        port.copy_to(&author)?;
        let _ = fs::remove_file(author.join("Cargo.toml.orig"));
        let _ = fs::remove_file(author.join(".cargo_vcs_info.json"));
        let library = script.split("Library::new(").nth(1).and_then(|it| it.split(')').next());
        let library = library.context("the script has no library")?;
        let needs = format!(
            "autotests = false\ninclude = [\"**/*\"]\n[dependencies]\n\
             cuda-embed-types = {{ version = \"0.1\", path = {:?}, features = [\"f16\", \"f8\"] }}\n\
             [build-dependencies]\n{}",
            crate_path("cuda-embed-types"),
            script_needs()
        );
        self.write_manifest("author", &name, &needs)?;
        fs::write(author.join("build.rs"), script)?;
        fs::write(author.join("src/lib.rs"), format!("cuda_embed_types::bind!({library});\n"))?;
        let args = "prebuild --packs ../dist --with-runtime";
        let mut prebuild = self.in_folder(Command::new(test_support::cli()), "author", args, port);
        prebuild.envs(std::env::var_os("CUDA_EMBED_CACHE").map(|dir| ("CUDA_EMBED_CACHE", dir)));
        run(prebuild.env("CUDA_EMBED_NVCC", toolkit()?.join("nvcc")).envs((port.headers)()?))?;

        // Our crates are in no registry yet, so Cargo can make no lock file for the package.
        let args = "package --quiet --no-verify --allow-dirty --exclude-lockfile --no-metadata";
        run(&mut self.in_folder(cargo(), "author", args, port))?;
        let file = target_dir().join(format!("projects/package/{name}-0.1.0.crate"));
        let size = file.metadata()?.len();
        ensure!(size < CRATE_LIMIT, "the crate has {size} bytes, more than crates.io takes");
        println!("  the packaged crate has {:.2} MiB", size as f64 / f64::from(1 << 20));
        run(Command::new("tar").args(["-xmf"]).arg(file).current_dir(&self.dir))?;
        Ok(self.dir.join(format!("{name}-0.1.0")))
    }

    /// Checks, documents, builds and starts a program that links every function of `package`.
    fn build_dependent(&self, port: &Port, package: &Path, own: &Symbols) -> Result<PathBuf> {
        let patch = |name: &str| format!("{name} = {{ path = {:?} }}\n", crate_path(name));
        let needs = format!(
            "[dependencies]\nported = {{ package = {:?}, path = {package:?} }}\n[patch.crates-io]\n{}{}",
            port.package_name(),
            patch("cuda-build"),
            patch("cuda-embed-types")
        );
        self.write_manifest("user", "prebuilt-user", &needs)?;
        let stubs = super::ported::stubs_for_left_out_files(port, own);
        let main = format!(
            "extern crate ported;\n{stubs}{}fn main() {{ keep_functions(); }}\n",
            keep_functions(&own.c_functions)
        );
        test_support::write(&self.dir.join("user/src/main.rs"), main);
        let manifest = self.dir.join("user/Cargo.toml");
        fs::write(&manifest, fs::read_to_string(&manifest)?.replace("\"2024\"", "\"2021\""))?;
        read(&mut self.in_folder(cargo(), "user", "fetch --quiet", port))?;

        let rustc_dir = Path::new(env!("CARGO")).with_file_name("");
        let user = |args: &str| {
            let mut cargo = self.in_folder(cargo(), "user", args, port);
            for name in [
                "CUDA_EMBED_NVCC",
                "NVCC",
                "CUDACXX",
                "CUDA_HOME",
                "CUDA_PATH",
                "CONDA_PREFIX",
                "VIRTUAL_ENV",
            ] {
                cargo.env_remove(name);
            }
            cargo
                .env("PATH", format!("{}:/usr/bin:/bin", rustc_dir.display()))
                .env("XDG_DATA_HOME", &self.dir);
            cargo.env("CUDA_EMBED_CACHE", self.dir.join("users-cache")).envs([NO_PROXY]);
            cargo
        };
        run(user("doc --quiet --no-deps").env("DOCS_RS", "1"))?;
        run(&mut user("check --quiet"))?;
        ensure!(self.server.requests().is_empty(), "docs.rs or `cargo check` downloaded something");
        println!("  docs.rs and `cargo check` download nothing");
        run(&mut user("run --quiet"))?;
        // The runtime is downloaded only by a build that finds no toolkit.
        let requests = self.server.requests();
        ensure!(
            requests.len() == files_in(&self.dir.join("dist"), "pack")?.len(),
            "the build asked for {requests:?}"
        );
        println!(
            "  with no nvcc, a program with all {} C functions links and starts",
            own.c_functions.len()
        );
        Ok(target_dir().join("projects/debug/prebuilt-user"))
    }

    fn users_build(&self, script: &Script, port: &Port, package: &Path) -> Result<Time> {
        self.users_build_with(script, port, package, &[])
    }

    /// Runs the script alone, from an empty cache and with no toolkit.
    fn users_build_with(
        &self,
        script: &Script,
        port: &Port,
        package: &Path,
        more: &[(&str, &str)],
    ) -> Result<Time> {
        let (out, cache) =
            (self.dir.join("timed/out"), self.dir.join("timed/cache").display().to_string());
        let _ = fs::remove_dir_all(self.dir.join("timed"));
        let settings = [
            ("CUDA_EMBED_NVCC", "off"),
            ("CUDA_EMBED_ARCHS", port.arch),
            ("CUDA_EMBED_CACHE", &cache),
            NO_PROXY,
        ];
        script.run(port, package, &out, &[&settings, more].concat())
    }
}
