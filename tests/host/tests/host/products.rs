//! Libraries in a program, in a shared library, and in several crates of one program.

use std::process::Command;

use test_support::{Project, Ran, cli, sim};

use crate::{kernel_source, project};

const DECLARATION: &str = "#[cuda_embed_types::cuda_extern]
unsafe extern \"C\" { fn launch_apply(y: *mut f32) -> i32; }
";

/// Gives `project` the device-linked library of this package, with `options`.
fn add_linked_library(project: &Project, options: &str) {
    project.file("caller.cu", kernel_source("caller.cu"));
    project.file("callee.cu", kernel_source("callee.cu"));
    let library = format!(r#"Library::new("ops").glob("*.cu").rdc(true){options}"#);
    project.build_script(&format!(r#".archs("80+PTX").library({library})"#));
}

#[test]
fn with_the_static_runtime_a_program_starts_without_cuda_and_gets_cudas_error() {
    let program = project("host-static", "0.1.0", "");
    add_linked_library(&program, "");
    let main = "fn main() { print!(\"{}\", unsafe { launch_apply(std::ptr::null_mut()) }) }";
    program.file("src/main.rs", format!("{DECLARATION}{main}")).cargo("build").ok();
    let binary = program.binary("debug");
    Ran::of(Command::new("ldd").arg(&binary)).ok().never_says(&["libcu", "libnv"]);

    // `cudaErrorInsufficientDriver` with no driver, and `cudaErrorNoDevice` with one.
    let ran = Ran::of(Command::new(&binary).env_clear().env("CUDA_VISIBLE_DEVICES", "-1")).ok();
    assert!(["35", "100"].contains(&&*ran.text), "{}", ran.text);
    Ran::of(Command::new(cli()).args(["cuda-embed", "check", "--gpu=a100,h100"]).arg(&binary)).ok();
}

#[test]
fn a_device_linked_library_works_in_a_shared_library() {
    let plugin = project("host-plugin", "0.1.0", "[lib]\ncrate-type = [\"cdylib\"]");
    let entry = "unsafe extern \"C\" { fn cudaMallocHost(to: &mut *mut f32, len: usize) -> i32; }
        #[unsafe(no_mangle)] extern \"C\" fn entry() -> i32 {
            let mut value = std::ptr::null_mut();
            match unsafe { cudaMallocHost(&mut value, 4) } {
                0 => unsafe { *value = 21.0; launch_apply(value) + *value as i32 },
                error => error,
            }
        }";
    plugin.file("src/lib.rs", format!("{DECLARATION}{entry}"));
    let loader = "#include <dlfcn.h>
        int main(int count, char** words) {
            void* plugin = dlopen(words[1], RTLD_NOW);
            return plugin ? ((int (*)(void))dlsym(plugin, \"entry\"))() : 255;
        }";
    let mut gcc = Command::new("gcc");
    gcc.args(["loader.c", "-ldl", "-o", "loader"]);
    Ran::of(gcc.current_dir(plugin.file("loader.c", loader).dir())).ok();
    let load = |options: &str, mut runner: Command| {
        add_linked_library(&plugin, options);
        plugin.cargo("build").ok();
        runner
            .arg(plugin.dir().join("loader"))
            .arg(plugin.target_dir().join("debug/libhost_plugin.so"));
        runner.env("CUDA_VISIBLE_DEVICES", "-1").output().unwrap()
    };

    let shared = load(".cudart(Cudart::Shared)", sim("exec"));
    assert_eq!(shared.status.code(), Some(42), "{shared:?}");
    let own_runtime = load("", Command::new("env"));
    assert!(matches!(own_runtime.status.code(), Some(35 | 100)), "{own_runtime:?}");
}

/// A crate whose `call` launches a kernel with `value`, through the host function `function`.
fn launching_crate(name: &str, version: &str, function: &str, value: i32) -> Project {
    let source = format!(
        "#include <cstdio>
         static __global__ void kernel(int value) {{ printf(\"{name} has %d\\n\", value); }}
         extern \"C\" void {function}() {{ kernel<<<1, 1>>>({value}); }}"
    );
    let rust =
        format!("cuda_embed_types::bind!(\"ops\"); pub fn call() {{ unsafe {{ {function}() }} }}");
    let library = r#"Library::new("ops").file("ops.cu").rdc(true).cudart(Cudart::Shared)"#;
    let project = project(name, version, "");
    project.file("ops.cu", source).file("src/lib.rs", rust);
    project.build_script(&format!(r#".archs("80+PTX").library({library})"#));
    project
}

/// A program that calls both crates.
fn user_of(name: &str, crates: [(&str, &Project); 2]) -> Project {
    let [(first, first_project), (second, second_project)] = crates;
    let dependencies = format!(
        "first = {{ package = {first:?}, path = {:?} }}\n\
         second = {{ package = {second:?}, path = {:?} }}",
        first_project.dir(),
        second_project.dir()
    );
    let program = project(name, "0.1.0", &dependencies);
    program.file("src/main.rs", "fn main() { first::call(); second::call(); }");
    program
}

#[test]
fn two_crates_may_share_every_name_but_those_of_their_functions() {
    let left = launching_crate("host-left", "1.0.0", "launch_left", 1);
    let right = launching_crate("host-right", "1.0.0", "launch_right", 2);
    let program = user_of("host-two-crates", [("host-left", &left), ("host-right", &right)]);
    program.cargo("build").ok();
    Ran::of(sim("exec").arg(program.binary("debug")))
        .ok()
        .says(&["host-left has 1\nhost-right has 2\n"]);
}

#[test]
fn two_versions_of_a_crate_with_one_function_are_both_named() {
    let old = launching_crate("host-twice", "1.0.0", "launch", 1);
    let new = launching_crate("host-twice", "2.0.0", "launch", 2);
    let program = user_of("host-two-versions", [("host-twice", &old), ("host-twice", &new)]);
    program.cargo("build").fails_with(&[
        "only_one_crate_may_define_the_function__launch",
        "cuda_host_twice_1_0_0_ops",
        "cuda_host_twice_2_0_0_ops",
    ]);
}
