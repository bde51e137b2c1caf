//! The layouts in the manifest, against those of the code that is shipped.

use cuda_embed_manifest::{Interface, Type};
use fastrand::Rng;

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

#[test]
fn a_struct_with_an_empty_last_member_has_the_size_that_the_code_steps_by() {
    let source = format!(
        "{EMPTY}struct A {{ long a; [[no_unique_address]] F<0> e; }};\nstruct S0 {{ A in; int x; }};\n\
         __global__ void by_value(S0 whole, int* out) {{ *out = whole.x; }}\n{}",
        measuring(0, &["x".to_owned()])
    );
    let package = Package::new(&[("a.cu", &source)]);
    let ran = package.run(CALLS).ok();
    let module = package.module();
    let [x, size] = measured(&module.text("compute_80"), 0)[..] else { panic!("no measures") };
    assert_eq!(described(&module.interface, 0, &["x".to_owned()]), [Some(x), Some(size)]);
    let by_value = module.interface.kernels.iter().find(|it| it.name() == "by_value").unwrap();
    assert_eq!(by_value.params[0].ty, Type::Record("S0".to_owned()));
    // nvcc up to 13.0 disagrees with its own `sizeof`.
    match size {
        16 => ran.never_says(&["warning"]),
        _ => ran.says(&["gives `S0` 24 bytes, though its `sizeof` is 16", "no_unique_address"]),
    };
}

#[test]
fn structs_without_the_attribute_are_not_measured() {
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
fn random_structs_with_overlapping_members_are_described_as_the_code_has_them() {
    let seed = std::env::var("LAYOUTS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut structs) = (Rng::with_seed(seed), Vec::new());
    let mut source = format!("{EMPTY}struct Open {{ int a; char b; __device__ Open() {{}} }};\n");
    for number in 0..120 {
        let new = random_struct(&mut random, &structs);
        source += &(new.definition.clone() + &measuring(number, &new.members));
        structs.push(new);
    }

    let package = Package::new(&[("a.cu", &source)]);
    let ran = package.run(CALLS).ok();
    let (module, mut unconfirmed) = (package.module(), 0);
    let ptx = module.text("compute_80");
    for (number, Random { definition, members, .. }) in structs.iter().enumerate() {
        if ran.text.contains(&format!("the layout of `S{number}` could not be confirmed")) {
            unconfirmed += 1;
            continue;
        }
        let (code, manifest) =
            (measured(&ptx, number), described(&module.interface, number, members));
        assert_eq!(code.len(), manifest.len(), "{definition}");
        // A member with another in its padding has no name in the manifest.
        let agree = code.iter().zip(&manifest).all(|(code, it)| it.is_none_or(|it| it == *code));
        assert!(agree, "{definition}has {code:?} in the code, but {manifest:?} in the manifest");
    }
    assert!(unconfirmed < structs.len() / 5, "{unconfirmed} layouts were not confirmed");
}
