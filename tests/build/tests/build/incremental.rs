//! `.incremental(true)` and `CUDA_EMBED_INCREMENTAL`.

use std::collections::BTreeSet;
use std::fs;

use cuda_embed_manifest::Code;
use cuda_fatbin::{Binary, Decoder};
use test_support::edits::Editor;

use crate::harness::{ONE, Package};

pub const SOURCE: &str = include_str!("edited.cu");
const INCREMENTAL: &str = "archs=80+PTX incremental module=m file=a.cu";

/// A module of an incremental or partial build.
#[derive(PartialEq)]
pub struct Sharded {
    pub fatbins: Vec<u8>,
    /// For each kernel's name and each variable's, the offset of its image.
    places: Vec<(String, Option<u32>)>,
}

impl Sharded {
    pub fn of(package: &Package, name: &str) -> Self {
        let module = package.manifest().modules.into_iter().find(|it| it.name == name).unwrap();
        let Code::Shards { file, places } = module.code else { panic!("{name} has no shards") };
        let read = |file| fs::read(package.out.join("cuda-embed").join(file)).unwrap();
        let (interface, places) = (module.interface.unwrap(), read(places));
        let kernels = interface.kernels.iter().map(|kernel| kernel.name().to_owned());
        let names = kernels.chain(interface.globals.iter().map(|global| global.name.clone()));
        let offsets = places.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
        let places = names.zip(offsets.map(|offset| (offset != u32::MAX).then_some(offset)));
        Self { fatbins: read(file), places: places.collect() }
    }

    pub fn place(&self, name: &str) -> Option<u32> {
        self.places.iter().find(|(known, _)| known == name).expect(name).1
    }

    pub fn images(&self) -> usize {
        Binary::parse(&self.fatbins).unwrap().modules().len()
    }

    /// The kernels and variables that the entry for `target` of the image of `name` really has.
    pub fn beside(&self, name: &str, target: &str) -> BTreeSet<String> {
        let image = cuda_fatbin::Image::parse(&self.fatbins[self.place(name).unwrap() as usize..]);
        let image = image.unwrap();
        let entry = image.entries().iter().find(|it| it.target().to_string() == target).unwrap();
        let mut decoder = Decoder::new();
        let (kernels, variables) = (decoder.kernels(entry), decoder.variables(entry));
        let kernels = kernels.unwrap().unwrap().into_iter().map(|it| it.name().to_owned());
        let variables = variables.unwrap().unwrap().into_iter().map(|it| it.name().to_owned());
        kernels.chain(variables).collect()
    }
}

#[track_caller]
fn build(package: &Package, calls: &str) -> Sharded {
    package.run(calls).ok().never_says(&["compiled whole"]);
    Sharded::of(package, "m")
}

/// The same sources, built in another folder with an empty cache.
fn cold(files: &[(&str, &str)], calls: &str) -> Sharded {
    build(&Package::new(files), calls)
}

#[test]
fn after_random_edits_a_warm_build_equals_a_cold_one() {
    let (mut text, mut editor) = (SOURCE.to_owned(), Editor::new(1));
    let package = Package::new(&[("a.cu", &text)]);
    let mut before = build(&package, INCREMENTAL);
    for kind in editor.round() {
        text = editor.edit(kind, &text).unwrap_or_else(|| panic!("no place for {kind:?}"));
        package.write("a.cu", &text);
        let warm = build(&package, INCREMENTAL);
        assert!(warm == cold(&[("a.cu", &text)], INCREMENTAL), "stale after {kind:?}:\n{text}");
        assert!(warm != before, "{kind:?} changed no code, and so tested nothing:\n{text}");
        before = warm;
    }
}

#[test]
fn an_edit_assembles_only_the_shards_that_it_reaches() {
    let mut package = Package::new(&[("a.cu", SOURCE)]);
    package.spy();
    let built = build(&package, INCREMENTAL);
    let together = |a, b| built.place(a) == built.place(b);
    assert!(together("count", "read_counter") && together("count", "counter"));
    assert!(!together("add", "print") && !together("add", "count"));
    // The host can write these, so they must be neither folded nor dropped.
    assert!(built.beside("count", "sm_80").contains("table"));
    assert!(built.beside("unused", "sm_80").contains("unused"));
    // A static kernel has the symbol that it has in the default build.
    assert!(built.beside("hidden", "compute_80").contains("_Z6hiddenPi"));

    let mut text = SOURCE.to_owned();
    let mut assembled_after = |from: &str, to: &str| {
        assert!(text.contains(from));
        text = text.replace(from, to);
        package.compilers_run();
        package.write("a.cu", &text);
        package.run(INCREMENTAL).ok();
        package.compilers_run()[2]
    };
    assert_eq!(assembled_after("out[1] = in[1];", "out[1] = in[2];\nout[2] = 0;"), 1);
    assert_eq!(assembled_after("sum * 2", "sum\n* 3"), 2);
    assert_eq!(assembled_after("struct Pair", "int host() { return 1; }\nstruct Pair"), 0);
}

#[test]
fn what_nvcc_leaves_out_of_its_lowered_c_is_never_stale() {
    let calls = "archs=90+PTX incremental std=c++20 module=m file=a.cu";
    let source = |[registers, blocks, parameter, limit]: [&str; 4]| {
        format!(
            "struct Big {{ int values[64]; }};\nconstexpr int LIMIT = {limit};\n\
             __global__ void __maxnreg__({registers})\na(int* out) {{ *out = 1; }}\n\
             __global__ void __cluster_dims__({blocks}) b(int*);\n\
             __global__ void b(int* out) {{ *out = 2; }}\n\
             __global__ void c(const {parameter} Big big, const Big** out) {{ *out = &big; }}\n"
        )
    };
    let package = Package::new(&[]);
    let mut seen = BTreeSet::new();
    for settings in [
        ["32", "2", "", "40"],
        ["24", "2", "", "40"],
        ["24", "4", "", "40"],
        ["24", "4", "__grid_constant__", "40"],
        ["LIMIT", "4", "", "40"],
        ["LIMIT", "4", "", "48"],
    ] {
        package.write("a.cu", source(settings));
        assert!(seen.insert(build(&package, calls).fatbins), "{settings:?}");
    }
}

#[test]
fn a_function_pointer_keeps_the_module_in_one_image() {
    let pointer = "__device__ int one() { return 1; }\n\
                   extern \"C\" __global__ void give(int (**out)()) { *out = one; }";
    let package = Package::new(&[("a.cu", &format!("{SOURCE}{pointer}"))]);
    let ran = package.run_with(&[("CUDA_EMBED_INCREMENTAL", "1")], ONE);
    ran.ok().says(&["a.cu is compiled whole", "the address of the function `one`", "(a.cu:"]);
    let built = Sharded::of(&package, "m");
    assert_eq!(built.images(), 1);
    assert!(built.beside("give", "sm_80").contains("_Z6hiddenPi"));
}

#[test]
fn linked_code_is_built_as_by_default() {
    let launcher = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
    let package = Package::new(&[("a.cu", launcher)]);
    let calls = format!("{ONE} rdc");
    let default = package.build(&calls).fatbin;
    let ran = package.run_with(&[("CUDA_EMBED_INCREMENTAL", "1")], &calls);
    ran.ok().says(&["module `m` is compiled whole, since its device code is linked"]);
    assert!(package.module().fatbin == default);
    package.write("a.cu", "\n__global__ void k() { y++; }");
    package.run(INCREMENTAL).fails_with(&["a.cu:2: error", "\"y\" is undefined"]);
}

#[test]
fn line_numbers_and_several_targets_stay_exact() {
    let calls = "archs=80,86,90 incremental line_info module=m file=a.cu";
    let caller = "\n#include \"b.cu\"\n\
                  extern \"C\" __global__ void caller(int* x) { bulk(); *x = callee(*x); }\n\
                  #if __CUDA_ARCH__ >= 900\n\
                  extern \"C\" __global__ void recent() { bulk(); }\n#endif";
    let start = SOURCE.split("struct Pair").next().unwrap();
    let a =
        format!("{start}extern \"C\" __global__ void above(int* x) {{ bulk(); *x = 1; }}{caller}");
    let package =
        Package::new(&[("a.cu", &a), ("b.cu", "__device__ int callee(int x) { return x + 1; }")]);
    let before = build(&package, calls);
    assert!(before.beside("recent", "sm_86").is_empty());
    assert!(before.beside("recent", "sm_90").contains("recent"));

    let (a, b) = (a.replace("#if", "\n#if"), "__device__ int callee(int x) { return x + 2; }");
    package.write("a.cu", &a);
    package.write("b.cu", b);
    let warm = build(&package, calls);
    assert!(warm != before && warm == cold(&[("a.cu", &a), ("b.cu", b)], calls));
}
