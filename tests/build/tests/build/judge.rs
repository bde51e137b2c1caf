//! NVIDIA's own tools judge each kind of image that we write. They need no GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_fatbin::{Cubin, Image};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use stand_in_driver::jit_link::{self, Input, Kind};
use test_support::Ran;

use crate::harness::*;
use crate::incremental::Sharded;

const WHOLE: &str = "__constant__ float scale;
    extern \"C\" __global__ void k(float* x) { *x *= scale; }
    extern \"C\" __global__ void other(float* x) { *x += scale; }";
const CALLER: &str = "__device__ float twice(float);
    extern \"C\" __global__ void k(float* x) { *x = twice(*x); }";
const CALLEE: &str = "__device__ float twice(float x) { return 2 * x; }";

/// Each has machine code and PTX for `OWN`. It shares a front end with sm_80 where both are built.
const OWN: &str = "sm_86";
const NEWER: &str = "sm_90";
const MODULES: &[(&str, &str)] = &[
    ("plain", "file=whole.cu"),
    ("retargeted", "file=whole.cu archs=80,86+PTX"),
    ("uncompressed", "file=whole.cu compression=none"),
    ("lz4", "file=whole.cu compression=speed"),
    ("zstd", "file=whole.cu compression=size"),
    ("line_info", "file=whole.cu line_info"),
    ("debug", "file=whole.cu device_debug"),
    ("linked", "file=caller.cu file=callee.cu"),
    ("lto", "file=caller.cu file=callee.cu lto"),
    ("relocatable", "file=whole.cu relocatable"),
];

fn package() -> Package {
    Package::new(&[("whole.cu", WHOLE), ("caller.cu", CALLER), ("callee.cu", CALLEE)])
}

/// The kernels that nvJitLink makes of fatbins, or its log.
fn jit(arch: &str, fatbins: &[Vec<u8>]) -> Result<Vec<String>, String> {
    let input =
        |bytes: &Vec<u8>| Input { name: "it".into(), kind: Kind::Fatbin, bytes: bytes.clone() };
    let cubin =
        jit_link::link(&jit_link::library(), arch, &Vec::from_iter(fatbins.iter().map(input)))?;
    Ok(Cubin::parse(&cubin)
        .unwrap()
        .kernels()
        .unwrap()
        .iter()
        .map(|it| it.name().to_owned())
        .collect())
}

fn run_for_a_minute(dir: &Path, line: &str) -> Ran {
    Ran::of(Command::new("timeout").arg("60").args(line.split(' ')).current_dir(dir))
}

/// `fatbins` are those of one module or library, which has the kernel `k`.
fn judge(kind: &str, fatbins: &[Vec<u8>], is_relocatable: bool) {
    println!("judging the kind {kind}");
    let has_k = |kernels: Vec<String>| kernels.contains(&"k".to_owned());
    assert!(has_k(jit(NEWER, fatbins).unwrap()));
    // nvJitLink reads a finished cubin but copies nothing from it, so cuobjdump must find the kernel.
    assert!(has_k(jit(OWN, fatbins).unwrap()) || !is_relocatable);
    let mut listings = String::new();
    for fatbin in fatbins {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("it.fatbin"), fatbin).unwrap();
        let run = |line: &str| run_for_a_minute(dir.path(), line).ok().text;
        listings += &run(&format!("cuobjdump -res-usage -arch {OWN} it.fatbin"));
        let extracted = run("cuobjdump -xptx all it.fatbin");
        let ptx = extracted.split_whitespace().find(|word| word.ends_with(".ptx")).unwrap();
        let mode = if is_relocatable { " -c" } else { "" };
        for arch in [OWN, NEWER] {
            run(&format!("ptxas{mode} -arch {arch} {ptx} -o it.cubin"));
        }
    }
    assert!(listings.contains("Function k:"), "{listings}");
}

/// The fatbins in one section of a library's objects.
fn fatbins_of_library(package: &Package, name: &str, section: &str) -> Vec<Vec<u8>> {
    let file = format!("cuda-embed/lib/libcuda_package_1_2_3_{name}.a");
    let archive = fs::read(package.out.join(file)).unwrap();
    let members = ArchiveFile::parse(&*archive).unwrap().members();
    let objects =
        members.map(|it| object::File::parse(it.unwrap().data(&*archive).unwrap()).unwrap());
    objects.filter_map(|it| Some(it.section_by_name(section)?.data().unwrap().to_vec())).collect()
}

/// One test, since a process has only one alarm to limit nvJitLink's time with.
#[test]
#[ignore = "needs nvJitLink, in the file that NVJITLINK_LIBRARY names"]
fn nvidias_own_linker_takes_every_kind_of_image_and_refuses_a_damaged_one() {
    let package = package();
    let modules =
        String::from_iter(MODULES.iter().map(|(name, calls)| format!("module={name} {calls} ")));
    let libraries = "library=whole file=whole.cu library=parts rdc file=caller.cu file=callee.cu";
    package.run(&format!("archs=86+PTX {modules} {libraries}")).ok();
    let modules = package.modules();
    assert_eq!(modules.len(), MODULES.len());
    for module in &modules {
        judge(&module.name, std::slice::from_ref(&module.fatbin), module.name == "relocatable");
    }
    judge("library", &fatbins_of_library(&package, "whole", ".nv_fatbin"), false);
    judge("library's parts", &fatbins_of_library(&package, "parts", "__nv_relfatbin"), true);
    let linked = fatbins_of_library(&package, "parts", ".nv_fatbin");
    assert_eq!(linked.len(), 1);
    jit(OWN, &linked).unwrap();

    package.run("archs=86+PTX incremental module=m file=whole.cu").ok();
    let sharded = Sharded::of(&package, "m");
    let shard = Image::parse(&sharded.fatbins[sharded.place("k").unwrap() as usize..]).unwrap();
    judge("incremental", &[shard.bytes().to_vec()], false);

    let plain = &modules.iter().find(|module| module.name == "uncompressed").unwrap().fatbin;
    for (arch, intact) in [(NEWER, &b"ret;"[..]), (OWN, b"\x7fELF")] {
        let mut damaged = plain.clone();
        let at = damaged.windows(intact.len()).position(|bytes| bytes == intact).unwrap();
        damaged[at + 1] = b'x';
        jit(arch, &[damaged]).unwrap_err();
    }
}
