//! After any edit, what Cargo leaves must equal a build from nothing.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use cuda_embed_manifest::{Code, Manifest};
use test_support::{Project, Ran};

use crate::harness::*;

const SOURCE: &str = r#"
#include "in_linked_folder.h"
#include "linked.h"
#include "twin_a.h"
#include "twin_b.h"
#if __has_include("../cfg/optional.h")
#include "../cfg/optional.h"
#else
#define OPTIONAL 0
#endif
#ifndef TWIN
#define TWIN 0
#endif
extern "C" __global__ void k(int* x) {
    x[0] = FOLDER; x[1] = LINK; x[2] = TWIN; x[3] = OPTIONAL;
    x[4] = HOST_FILE; x[5] = NVCC_FILE; x[6] = FROM_SCRIPT; x[7] = VARIABLE;
}
"#;
const TWIN: &str = "#pragma once\n";

#[derive(Clone, Copy, Debug)]
enum Edit {
    FolderLink,
    FileLink,
    /// gcc takes two headers with equal bytes and dates for one, and never opens the second.
    TwinHeader,
    OptionalHeader,
    HostOptionFile,
    NvccOptionFile,
    VariableOfScript,
    Variable,
    ToolkitOnPath,
}

const EDITS: [Edit; 9] = {
    use Edit::*;
    [
        FolderLink,
        FileLink,
        TwinHeader,
        OptionalHeader,
        HostOptionFile,
        NvccOptionFile,
        VariableOfScript,
        Variable,
        ToolkitOnPath,
    ]
};

struct Tree {
    project: Project,
    /// The same folder, for builds without Cargo.
    package: Package,
    /// The folders of two toolkits that give different code.
    toolkits: [PathBuf; 2],
    script_value: usize,
    variable_value: usize,
}

fn point(link: &Path, target: impl AsRef<Path>) {
    let _ = fs::remove_file(link);
    symlink(target, link).unwrap();
}

impl Tree {
    fn new() -> Self {
        let (project, mut package) = (Project::new("stale"), Package::new(&[]));
        package.dir = project.dir().to_owned();
        project.file("src/main.rs", "fn main() { print!(env!(\"CUDA_EMBED_MANIFEST\")) }");
        project.file("kernels/a.cu", SOURCE).file("cfg/README", "");
        for twin in ["kernels/twin_a.h", "kernels/twin_b.h"] {
            let file = File::options().write(true).open(project.file(twin, TWIN).dir().join(twin));
            file.unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))
                .unwrap();
        }
        // These are written first, so that pointing a link at one shows no newer file.
        for value in 0..40 {
            let outside = |name: &str| package.outside(&format!("version {value}/{name}"));
            test_support::write(
                &outside("include/in_linked_folder.h"),
                format!("#define FOLDER {value}"),
            );
            test_support::write(&outside("linked.h"), format!("#define LINK {value}"));
        }
        let host = package.shell_script("nix/g++", "exec g++ $NIX_CFLAGS_COMPILE \"$@\"");
        project.build_script(&format!(
            ".archs(\"80\").include(\"dep/include\").flag(\"-Xcompiler @{}\").host_compiler({host:?})\
             .module(Module::new(\"m\").file(\"kernels/a.cu\"))",
            package.outside("host.txt").display()
        ));
        let toolkits = ["first", "second"].map(|name| {
            let bin = package.toolkit_copy(name).join("bin");
            // A link would be followed to the real toolkit.
            fs::remove_file(bin.join("nvcc")).unwrap();
            Ran::of(Command::new("cp").arg(nvcc()).arg(&bin)).ok();
            bin
        });
        let ptxas = toolkit_root().join("bin/ptxas");
        package.shell_script("second/bin/ptxas", &format!("exec '{}' -O0 \"$@\"", ptxas.display()));
        let mut tree = Self { project, package, toolkits, script_value: 0, variable_value: 0 };
        for edit in [Edit::FolderLink, Edit::FileLink, Edit::HostOptionFile, Edit::NvccOptionFile] {
            tree.apply(edit, 0);
        }
        tree
    }

    fn apply(&mut self, edit: Edit, value: usize) {
        let inside = |path: &str| self.package.dir.join(path);
        let version = self.package.outside(&format!("version {value}"));
        let write_outside = |name: &str, text| fs::write(self.package.outside(name), text).unwrap();
        match edit {
            Edit::FolderLink => point(&inside("dep"), version),
            Edit::FileLink => point(&inside("kernels/linked.h"), version.join("linked.h")),
            Edit::TwinHeader => {
                self.package.write("kernels/twin_b.h", format!("{TWIN}#define TWIN {value}"))
            }
            Edit::OptionalHeader if fs::remove_file(inside("cfg/optional.h")).is_ok() => {}
            Edit::OptionalHeader => {
                self.package.write("cfg/optional.h", format!("#define OPTIONAL {value}"))
            }
            Edit::HostOptionFile => write_outside("host.txt", format!("-DHOST_FILE={value}")),
            Edit::NvccOptionFile => write_outside("nvcc.txt", format!("-DNVCC_FILE={value}")),
            Edit::VariableOfScript => self.script_value = value,
            Edit::Variable => self.variable_value = value,
            Edit::ToolkitOnPath => self.toolkits.reverse(),
        }
    }

    fn run(&self, mut command: Command, cache: &Path) {
        let outside = |name: &str| self.package.outside(name).display().to_string();
        NVCC_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        let path = format!("{}:{}", self.toolkits[0].display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("CUDA_EMBED_CACHE", cache);
        command.env("NIX_CFLAGS_COMPILE", format!("-DFROM_SCRIPT={}", self.script_value));
        command.env("CUDA_EMBED_FLAGS", format!("-DVARIABLE={}", self.variable_value));
        command.env("NVCC_APPEND_FLAGS", format!("--options-file {}", outside("nvcc.txt")));
        Ran::of(&mut command).ok();
    }

    fn warm(&self) -> Vec<u8> {
        settle();
        self.run(self.project.command("build"), &self.package.cache);
        let path = Ran::of(&mut Command::new(self.project.binary("debug"))).ok().text;
        let manifest = Manifest::from_json(&fs::read_to_string(&path).unwrap()).unwrap();
        let Code::Fatbin { file, .. } = &manifest.modules[0].code else { panic!("no code") };
        fs::read(Path::new(&path).with_file_name(file)).unwrap()
    }

    fn cold(&self) -> Vec<u8> {
        let [flags, host] = ["host.txt", "nix/g++"].map(|name| self.package.outside(name));
        let calls = format!(
            "archs=80 include=dep/include flag=-Xcompiler~@{} host_compiler={} module=m file=kernels/a.cu",
            flags.display(),
            host.display()
        );
        fs::remove_dir_all(&self.package.out).unwrap();
        let mut script = self.package.command(&calls);
        // The fatbin has the package's name.
        script.env("CARGO_PKG_NAME", "stale");
        self.run(script, Path::new("off"));
        self.package.module().fatbin
    }
}

#[test]
fn after_random_edits_to_files_links_variables_and_toolkits_cargo_has_the_new_code() {
    let (mut tree, mut rng) = (Tree::new(), fastrand::Rng::with_seed(10));
    let mut edits = EDITS.to_vec();
    edits.extend(rng.choose_multiple(EDITS, 3));
    rng.shuffle(&mut edits);
    let mut before = tree.warm();
    for (round, edit) in edits.into_iter().enumerate() {
        settle();
        tree.apply(edit, round + 1);
        let warm = tree.warm();
        assert!(warm != before, "round {round}: {edit:?} was not noticed");
        assert!(warm == tree.cold(), "round {round}: stale after {edit:?}");
        before = warm;
    }
}

#[test]
fn a_prebuilt_source_named_like_a_setting_is_not_taken_for_one() {
    let package = Package::new(&[("targets.cu", KERNEL)]);
    let calls = "prebuilt=prebuilt archs=80,86 module=m file=targets.cu";
    let write = format!("{}:1", package.dir.display());
    package.run_with(&[("CUDA_EMBED_PREBUILD", &write)], calls).ok();
    package.write("targets.cu", "extern \"C\" __global__ void edited() {}");
    let fewer = [("CUDA_EMBED_ARCHS", "80")];
    package.run_without_toolkit(&fewer, calls).fails_with(&["targets.cu has changed"]);
    package.run_with(&fewer, calls).ok();
    assert_eq!(package.module().kernels(), ["edited"]);
}
