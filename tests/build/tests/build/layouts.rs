//! The layouts in the manifest, against those of the code that is shipped.

use std::fs;
use std::process::Command;

use cuda_embed_manifest::Interface;
use fastrand::Rng;
use test_support::Ran;

use crate::harness::*;

const CALLS: &str = "archs=compute_80 std=c++17 module=m file=a.cu";
const EMPTY: &str = "template <int> struct F {};\n";
const SCALARS: [&str; 5] = ["char", "short", "int", "long long", "float4"];
/// Makes a measure easy to find in PTX.
const TAG: u64 = 77_000_000_000_000;

/// A kernel that stores the size of `S{number}` and the offsets of its members, as its code has them.
fn measuring(number: usize, members: &[String]) -> String {
    let ends = members.iter().map(|name| format!("&p->{name}")).chain(["p + 1".to_owned()]);
    let stores = ends.enumerate().map(|(index, end)| {
        let tag = TAG + (number * 10 + index) as u64 * 1_000_000;
        format!("*out = {tag} + ((char*)({end}) - (char*)p); ")
    });
    let stores = String::from_iter(stores);
    format!("__global__ void k(S{number}* p, volatile long long* out) {{ p[1] = p[0]; {stores}}}\n")
}

fn measured(ptx: &str, number: usize) -> Vec<u64> {
    let numbers = ptx.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse::<u64>().ok());
    let measures = numbers.filter_map(|it| it.checked_sub(TAG));
    measures.filter(|it| it / 10_000_000 == number as u64).map(|it| it % 1_000_000).collect()
}

/// Where the manifest has `members`, which are the last fields of `S{number}`, and then its size.
fn described(interface: &Interface, number: usize, members: &[String]) -> Vec<Option<u64>> {
    let record = &interface.records[&format!("S{number}")];
    let offset =
        |name: &String| record.body.fields().iter().find(|it| it.name == *name).map(|it| it.offset);
    members.iter().map(offset).chain([Some(record.size)]).collect()
}

/// Whether this nvcc's code disagrees with its `sizeof`, as it does up to 13.0.
fn nvcc_disagrees() -> bool {
    let source = format!("{EMPTY}struct S0 {{ long long a; [[no_unique_address]] F<0> e; }};\n");
    let package = Package::new(&[("a.cu", &(source + &measuring(0, &[])))]);
    let mut command = Command::new(nvcc());
    Ran::of(command.args(["-std=c++17", "-ptx", "a.cu"]).current_dir(&package.dir)).ok();
    measured(&fs::read_to_string(package.dir.join("a.ptx")).unwrap(), 0) != [8]
}

#[test]
fn a_struct_with_an_empty_last_member_is_refused_where_nvcc_disagrees_with_itself() {
    let disagrees = nvcc_disagrees();
    let uses = "__global__ void k(B* p) { p[1].x = 1; }";
    for (body, kernel, calls) in [
        ("long a; [[no_unique_address]] F<0> e;", uses, CALLS),
        ("long a; [[no_unique_address]] F<0> e;", uses, "archs=80 std=c++17 library=l file=a.cu"),
        ("F<0> e [[no_unique_address]];", uses, CALLS),
        ("long a; [[no_unique_address]] F<0> e;", KERNEL, &format!("{CALLS} export_type=B")),
    ] {
        let source =
            format!("{EMPTY}struct A {{ {body} }};\nstruct B {{ A in; int x; }};\n{kernel}");
        let ran = Package::new(&[("a.cu", &source)]).run(calls);
        match disagrees {
            true => ran.fails_with(&["a.cu of", "`A`, which ends in `e`", "Move that member"]),
            false => ran.ok(),
        };
    }
}

#[test]
fn structs_without_the_attribute_need_no_probe() {
    let source = "struct Bits { char c; int a : 3, b : 9; };\n\
                  struct Base { int a; char b; __device__ Base() {} };\n\
                  struct Derived : Base { char c; };\n\
                  struct Empty {};\n\
                  struct Unused { [[no_unique_address]] Empty e; };\n\
                  struct Plain { int x; Empty e; };\n\
                  __global__ void k(Bits bits, Plain plain, Derived* out) { out->c = bits.a; }\n";
    let mut package = Package::new(&[("a.cu", source)]);
    package.spy();
    package.run(CALLS).ok().never_says(&["warning"]);
    assert_eq!(package.compilers_run()[1], 2, "one compile for the code, and one for the types");
}

struct Random {
    definition: String,
    /// Those that hold data.
    members: Vec<String>,
    depth: usize,
    /// It or a member ends in an empty member. nvcc 13.0 runs out of memory on such a base class.
    ends_empty: bool,
}

fn random_struct(random: &mut Rng, earlier: &[Random]) -> Random {
    let (number, mut depth, mut ends_empty) = (earlier.len(), 0, false);
    let mut pick = |random: &mut Rng, is_base: bool| {
        let fits = |at: &usize| earlier[*at].depth < 2 && !(is_base && earlier[*at].ends_empty);
        let Some(at) = random.choice(Vec::from_iter((0..number).filter(fits))) else {
            return "Open".to_owned();
        };
        (depth, ends_empty) =
            (depth.max(earlier[at].depth + 1), ends_empty || earlier[at].ends_empty);
        format!("S{at}")
    };
    let base = match random.u8(..8) {
        0 => ": F<0>".to_owned(),
        1 => format!(": {}", pick(random, true)),
        _ => String::new(),
    };
    let (mut body, mut members, mut last_kind) = (String::new(), Vec::new(), 0);
    let count = random.usize(1..5);
    let solid = random.usize(..count);
    for index in 0..count {
        let name = format!("m{number}_{index}");
        last_kind = random.u8(if index == solid { 4..12 } else { 0..12 });
        body += &match last_kind {
            0..3 => format!("[[no_unique_address]] F<{}> {name}; ", random.u8(..2)),
            3 => format!("F<0> {name}; "),
            4 => format!("[[no_unique_address]] Open {name}; "),
            5 | 6 => format!("{} {name}; ", pick(random, false)),
            7 => format!("{} {name}[2]; ", pick(random, false)),
            _ => format!("{} {name}; ", random.choice(SCALARS).unwrap()),
        };
        members.extend((last_kind > 3).then_some(name));
    }
    let definition = format!("struct S{number} {base} {{ {body}}};\n");
    Random { definition, members, depth, ends_empty: ends_empty || last_kind < 3 }
}

#[test]
fn random_structs_with_overlapping_members_are_refused_or_described_as_the_code_has_them() {
    let seed = std::env::var("LAYOUTS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut structs) = (Rng::with_seed(seed), Vec::new());
    let head = format!("{EMPTY}struct Open {{ int a; char b; __device__ Open() {{}} }};\n");
    for _ in 0..200 {
        structs.push(random_struct(&mut random, &structs));
    }
    let definitions = head + &String::from_iter(structs.iter().map(|it| &*it.definition));
    let package = Package::new(&[]);
    let build = |numbers: &[usize]| {
        let kernels = numbers.iter().map(|number| measuring(*number, &structs[*number].members));
        package.write("a.cu", definitions.clone() + &String::from_iter(kernels));
        package.run(CALLS)
    };

    let mut numbers = Vec::from_iter(0..structs.len());
    let ran = build(&numbers);
    if nvcc_disagrees() {
        // A struct goes if it is blamed, or if it holds one that went.
        let mut gone = Vec::new();
        numbers.retain(|number| {
            let holds =
                |other: &usize| structs[*number].definition.contains(&format!(" S{other} "));
            let goes =
                ran.text.contains(&format!("`S{number}`, which ends")) || gone.iter().any(holds);
            gone.extend(goes.then_some(*number));
            !goes
        });
        assert!(!ran.success && numbers.len() > structs.len() / 3);
        build(&numbers).ok();
    }
    let module = package.module();
    let ptx = module.text("compute_80");
    for number in numbers {
        let Random { definition, members, .. } = &structs[number];
        let (code, manifest) =
            (measured(&ptx, number), described(&module.interface, number, members));
        assert_eq!(code.len(), manifest.len(), "{definition}");
        // A member with another in its padding has no name in the manifest.
        let agree = code.iter().zip(&manifest).all(|(code, it)| it.is_none_or(|it| it == *code));
        assert!(agree, "{definition}has {code:?} in the code, but {manifest:?} in the manifest");
    }
}
