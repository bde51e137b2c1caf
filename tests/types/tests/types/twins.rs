//! Random C++ signatures with their Rust twins: each twin is accepted, and each twin with one
//! meaningful change is refused. `TWINS_SEED` tries another seed.

use std::collections::BTreeSet;

use fastrand::Rng;
use test_support::Project;

use crate::diagnostics;

const KERNELS: usize = 60;
const CHANGES_PER_KERNEL: usize = 6;

/// C++, Rust, and a class within which types are interchangeable.
const SCALARS: [(&str, &str, &str); 15] = [
    ("bool", "bool", "bool"),
    ("signed char", "i8", "i8"),
    ("uint8_t", "u8", "u8"),
    ("short", "i16", "i16"),
    ("unsigned short", "u16", "u16"),
    ("int", "i32", "i32"),
    ("unsigned", "u32", "u32"),
    ("long long", "i64", "i64"),
    ("ptrdiff_t", "isize", "i64"),
    ("uint64_t", "u64", "u64"),
    ("size_t", "usize", "u64"),
    ("float", "f32", "f32"),
    ("double", "f64", "f64"),
    ("float2", "vector::float2", "float2"),
    ("uint3", "vector::uint3", "uint3"),
];

#[derive(Clone)]
enum Type {
    Scalar(usize),
    Enum { bits: u32, values: Vec<i32> },
    Array(Box<Type>, usize),
    Struct { align: Option<usize>, fields: Members },
    Pointer { to: Box<Type>, writable: bool },
}

/// Parameters or fields, each with the number in its name.
type Members = Vec<(usize, Type)>;

fn members(rng: &mut Rng, depth: usize) -> Members {
    (0..rng.usize(1..6)).map(|number| (number, any_type(rng, depth))).collect()
}

fn any_type(rng: &mut Rng, depth: usize) -> Type {
    match rng.usize(..if depth < 3 { 9 } else { 4 }) {
        0..3 => Type::Scalar(rng.usize(..SCALARS.len())),
        3 => {
            Type::Enum { bits: 8 << rng.u32(..4), values: vec![rng.i32(-9..0), 0, rng.i32(1..99)] }
        }
        // C++ turns a parameter that is an array into a pointer.
        4 if depth > 0 => Type::Array(Box::new(any_type(rng, depth + 1)), rng.usize(1..5)),
        4..7 => Type::Pointer { to: Box::new(any_type(rng, depth + 1)), writable: rng.bool() },
        _ => Type::Struct {
            align: (rng.u8(..4) == 0).then_some(32),
            fields: members(rng, depth + 1),
        },
    }
}

fn change_members(members: &mut Members, rng: &mut Rng, are_params: bool) {
    let (at, len) = (rng.usize(..members.len()), members.len());
    match (rng.u8(..8), &mut members[at].1) {
        (0, _) if len > 1 => _ = members.remove(at),
        (1, _) => members.insert(at, (99, Type::Scalar(rng.usize(..SCALARS.len())))),
        (2, _) if len > 1 => members.swap(at, (at + rng.usize(1..len)) % len),
        // These two show only in a parameter itself.
        (3..6, Type::Pointer { writable: writable @ true, .. }) if are_params => *writable = false,
        (3..6, Type::Struct { align, .. }) if are_params => *align = Some(64),
        (_, ty) => change_type(ty, rng),
    }
}

fn change_type(ty: &mut Type, rng: &mut Rng) {
    match ty {
        Type::Scalar(old) => {
            let others: Vec<_> =
                (0..SCALARS.len()).filter(|&new| SCALARS[new].2 != SCALARS[*old].2).collect();
            *old = rng.choice(others).unwrap();
        }
        Type::Enum { bits, .. } if rng.bool() => *bits = if *bits == 64 { 8 } else { *bits * 2 },
        Type::Enum { values, .. } => values.swap(0, 2),
        Type::Array(_, len) if rng.bool() => *len += 1,
        Type::Array(inner, _) | Type::Pointer { to: inner, .. } => change_type(inner, rng),
        Type::Struct { fields, .. } => change_members(fields, rng, false),
    }
}

/// The name of `ty` in C++. What it needs is added to `code`, whose length keeps the names apart.
fn cpp(ty: &Type, code: &mut String) -> String {
    let definition = match ty {
        Type::Scalar(index) => return SCALARS[*index].0.to_owned(),
        Type::Enum { bits, values } => {
            format!(
                "enum class @ : int{bits}_t {{ A = {}, B = {}, C = {} }};",
                values[0], values[1], values[2]
            )
        }
        Type::Array(of, len) => format!("typedef {} @[{len}];", cpp(of, code)),
        Type::Pointer { to, writable } => {
            format!("typedef {} {}* @;", cpp(to, code), if *writable { "" } else { "const" })
        }
        Type::Struct { align, fields } => {
            let fields: String =
                fields.iter().map(|(n, ty)| format!("{} m{n} = {{}};", cpp(ty, code))).collect();
            let align = align.map_or(String::new(), |align| format!("alignas({align})"));
            // nvcc describes only the structs that a file uses.
            format!("struct {align} @ {{ {fields} }}; __device__ @ used_@;")
        }
    };
    let name = format!("T{}", code.len());
    *code += &(definition.replace('@', &name) + "\n");
    name
}

/// As [`cpp`], on one line.
fn rust(ty: &Type, code: &mut String) -> String {
    let definition = match ty {
        Type::Scalar(index) => return SCALARS[*index].1.to_owned(),
        Type::Array(of, len) => return format!("[{}; {len}]", rust(of, code)),
        Type::Pointer { to, .. } => return format!("DeviceAddr<{}>", rust(to, code)),
        Type::Enum { bits, values } => {
            format!(
                "#[repr(i{bits})] enum @ {{ A = {}, B = {}, C = {} }}",
                values[0], values[1], values[2]
            )
        }
        Type::Struct { align, fields } => {
            let fields: String =
                fields.iter().map(|(n, ty)| format!("m{n}: {},", rust(ty, code))).collect();
            format!("#[repr(C, align({}))] struct @ {{ {fields} }}", align.unwrap_or(1))
        }
    };
    let name = format!("T{}", code.len());
    *code += &format!("#[derive(DeviceType)] {} ", definition.replace('@', &name));
    name
}

fn declaration(line: usize, kernel: usize, params: &Members) -> String {
    let mut code = String::new();
    let param = |(number, ty): &(usize, Type)| match ty {
        Type::Pointer { to, writable } => {
            format!("p{number}: &{} [{}],", if *writable { "mut" } else { "" }, rust(to, &mut code))
        }
        value => format!("p{number}: {},", rust(value, &mut code)),
    };
    let params: String = params.iter().map(param).collect();
    format!(
        "mod m{line} {{ use super::*; {code} #[cuda_kernel] unsafe fn k{kernel}({params}); }}\n"
    )
}

#[test]
fn every_twin_is_accepted_and_every_changed_twin_is_refused() {
    let seed = std::env::var("TWINS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let (mut source, mut twins, mut changed) =
        ("#include <cstdint>\n".to_owned(), Vec::new(), Vec::new());
    for kernel in 0..KERNELS {
        let params = members(&mut rng, 0);
        let list: Vec<_> =
            params.iter().map(|(n, ty)| format!("{} p{n}", cpp(ty, &mut source))).collect();
        source += &format!("__global__ void k{kernel}({}) {{}}\n", list.join(", "));
        twins.push(declaration(kernel, kernel, &params));
        for _ in 0..CHANGES_PER_KERNEL {
            let mut params = params.clone();
            change_members(&mut params, &mut rng, true);
            changed.push(declaration(changed.len(), kernel, &params));
        }
    }

    let ending = "use cuda_embed_runtime::*; embed!(); fn main() {}";
    let project = Project::new("types-twins");
    project.file("k.cu", &source).build_script(r#".archs("75").module_per_file(["k.cu"])"#);
    // `bind!` checks the layout of each struct that it writes.
    project.file("src/bin/twins.rs", twins.concat() + ending + " mod all { super::bind!(\"k\"); }");
    project.file("src/bin/changed.rs", changed.concat() + ending);

    let mut accepted: BTreeSet<_> = (0..changed.len()).collect();
    for error in diagnostics::check(&project) {
        let twin = twins.get(error.line - 1);
        assert!(error.file.ends_with("changed.rs"), "seed {seed}: {error:?} refuses {twin:?}");
        assert!(
            error.message.contains(" in Rust but "),
            "seed {seed}: {error:?} is not from the checks"
        );
        accepted.remove(&(error.line - 1));
    }
    let accepted: Vec<_> =
        accepted.iter().map(|&i| (&twins[i / CHANGES_PER_KERNEL], &changed[i])).collect();
    assert!(accepted.is_empty(), "seed {seed}: changed twins were accepted: {accepted:#?}");
}
