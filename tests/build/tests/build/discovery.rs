use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::*;

#[test]
fn nvcc_is_found_in_the_documented_order_and_in_every_layout() {
    let package = Package::simple();
    let at = |name: &str| package.outside(name).to_str().unwrap().to_owned();
    package.toolkit_copy("home/.local/share/cuda-embed/toolkit-13.0/nvidia/cu13");
    package.toolkit_copy("venv/lib/python3.12/site-packages/nvidia/cu13");
    for name in ["conda", "path", "root", "cuda home", "cudacxx", "nvcc", "own"] {
        package.toolkit_copy(name);
    }
    let places = [
        ("HOME", at("home"), "home/"),
        ("VIRTUAL_ENV", at("venv"), "venv/"),
        ("CONDA_PREFIX", at("conda"), "conda/"),
        ("PATH", format!("/usr/bin:/bin:{}", at("path/bin")), "path/"),
        ("CUDA_PATH", at("root"), "root/"),
        ("CUDA_HOME", at("cuda home/"), "cuda home/"),
        ("CUDACXX", at("cudacxx/bin/nvcc"), "cudacxx/"),
        ("NVCC", at("nvcc/bin/nvcc"), "nvcc/"),
        ("CUDA_EMBED_NVCC", at("own/bin"), "own/"),
    ];
    for set in 1..=places.len() {
        let env =
            Vec::from_iter(places[..set].iter().map(|(name, value, _)| (*name, value.as_str())));
        let ran = package.run_without_toolkit(&env, ONE);
        ran.ok().says(&[&format!("nvcc: Some(\"{}", at(places[set - 1].2))]);
    }
}

#[test]
fn a_link_to_nvcc_is_followed_and_a_script_like_debians_is_run() {
    let package = Package::new(&[("a.cu", KERNEL), ("b.cu", "")]);
    fs::create_dir(package.outside("links")).unwrap();
    symlink(nvcc(), package.outside("links/nvcc")).unwrap();
    let script =
        package.shell_script("usr/bin/nvcc", &format!("exec '{}' \"$@\"", nvcc().display()));
    for nvcc in [package.outside("links/nvcc").to_str().unwrap(), &script] {
        package
            .run_with(&[("CUDA_EMBED_NVCC", nvcc)], "archs=80+PTX module=m file=a.cu file=b.cu")
            .ok();
    }
}

#[test]
fn no_nvcc_lists_the_places_and_the_command_and_a_wrong_variable_is_an_error() {
    let package = Package::simple();
    package.run_with(&[("CUDA_EMBED_NVCC", "/bin/true")], ONE).fails_with(&["is not nvcc"]);
    package
        .run_with(&[("CUDA_EMBED_NVCC", "/no/nvcc")], ONE)
        .fails_with(&["CUDA_EMBED_NVCC is \"/no/nvcc\""]);
    // What an interrupted install leaves.
    package.toolkit_copy("home/.local/share/cuda-embed/toolkit-13.0.partial/nvidia/cu13");
    let ran = package.run_without_toolkit(&[], ONE);
    ran.fails_with(&["CUDA_HOME", "PATH", "/usr/local/cuda", "cargo cuda-embed toolkit install"]);
    package.run_without_toolkit(&[("CUDA_HOME", "/tmp/none")], ONE).fails_with(&["CUDA_HOME is"]);
}
