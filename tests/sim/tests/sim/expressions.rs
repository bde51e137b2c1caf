//! Random expressions, which nvcc compiles for the simulator and g++ for the CPU.

use fastrand::Rng;

use crate::Program;

const INTEGERS: [&str; 8] =
    ["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"];
const FLOATS: [&str; 2] = ["float", "double"];

/// These give each operation one meaning where C++ leaves it open.
const PRELUDE: &str = r#"
#include <cstdint>
#include "check.cuh"
#define BOTH template <class T> __host__ __device__
BOTH T quotient(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b); }
BOTH T modulo(T a, T b) { return b == 0 || b == T(-1) ? a : T(a % b); }
BOTH T number(T x) { return x != x ? 0 : x; }
template <class T> __host__ __device__ T whole(double x) { return fabs(x) < 127 ? T(int(x)) : fabs(x) < 9e18 ? T(int64_t(x)) : 0; }
BOTH T turns(T x, uint32_t n) { for (uint32_t i = 0; i < n % 5; i++) x = x > 3 ? T(x / 3) : T(x * 2 + 1); return x; }
BOTH unsigned long long result(T x) { return x != x ? 1 : bits<unsigned long long>(x); }
"#;

fn any_type(random: &mut Rng) -> &'static str {
    random.choice(INTEGERS.iter().chain(&FLOATS).chain(&FLOATS).collect::<Vec<_>>()).unwrap()
}

fn expression(random: &mut Rng, ty: &str, depth: u32) -> String {
    let is_float = FLOATS.contains(&ty);
    if depth == 0 {
        return match random.u32(..5) {
            // nvcc 13.0 folds `ceil` of a constant beyond 2^63 to a wrong value, so floats stay small.
            0 if is_float => format!("{ty}({})", random.i64(..) >> random.u32(48..64)),
            0 => format!("{ty}({})", random.i64(..) >> random.u32(1..64)),
            1 if is_float => format!("({ty}(int16_t(in[{}])) / 64)", random.u32(..4)),
            _ if is_float => format!("number(bits<{ty}>(in[{}]))", random.u32(..4)),
            _ => format!("{ty}(in[{}])", random.u32(..4)),
        };
    }
    let other = any_type(random);
    let [a, b, c, d] = [ty, ty, other, other].map(|ty| expression(random, ty, depth - 1));
    let mut pick = |all: &'static str| random.choice(all.split(' ').collect::<Vec<_>>()).unwrap();
    let text = match (pick("convert select arithmetic arithmetic other other"), is_float) {
        ("convert", false) if FLOATS.contains(&other) => format!("whole<{ty}>({c})"),
        ("convert", _) => c,
        ("select", _) => format!("{c} {} {d} ? {a} : {b}", pick("< <= == != > >=")),
        ("arithmetic", true) => format!("{a} {} {b}", pick("+ - * /")),
        ("arithmetic", false) => format!("uint64_t({a}) {} uint64_t({b})", pick("+ - * & | ^")),
        (_, true) => match pick("sqrt fabs floor ceil trunc rint round fma -") {
            "fma" => format!("fma({a}, {b}, {b})"),
            function => format!("{function}({a})"),
        },
        (_, false) => match pick("quotient modulo turns << >> ~ !") {
            "<<" => format!("uint64_t({a}) << ({b} & (8 * sizeof({ty}) - 1))"),
            ">>" => format!("{a} >> ({b} & (8 * sizeof({ty}) - 1))"),
            operator @ ("~" | "!") => format!("{operator}{a}"),
            function => format!("{function}<{ty}>({a}, {b})"),
        },
    };
    format!("(({ty})({text}))")
}

/// `EXPRESSION_SEEDS` runs more programs than one.
#[test]
fn random_expressions_give_what_gpp_gives() {
    let seeds = std::env::var("EXPRESSION_SEEDS").map_or(1, |count| count.parse().unwrap());
    for seed in 1..=seeds {
        let (mut random, mut checks) = (Rng::with_seed(seed), String::new());
        for number in 0..200 {
            let ty = any_type(&mut random);
            let body = expression(&mut random, ty, 4);
            checks += &format!(
                "auto f{number} = [] __host__ __device__(size_t i) {{
                    uint64_t in[4] = {{scrambled(4 * i), scrambled(4 * i + 1), scrambled(4 * i + 2), scrambled(4 * i + 3)}};
                    return result({body});
                }};
                agree(\"seed {seed}: {body}\", 1000, f{number}, f{number});\n"
            );
        }
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("expressions.cu");
        std::fs::write(
            &file,
            format!("{PRELUDE}int main() {{\n{checks}puts(\"all right\");\n}}\n"),
        )
        .unwrap();
        // The compiler for sm_100 and later is another release of LLVM.
        let arch = if seed % 2 == 1 { 89 } else { 120 };
        let flags = format!("-arch=sm_{arch} -fmad=false -Xcompiler=-ffp-contract=off");
        Program::compile(&file, &flags).passes(&format!("--gpu sm_{arch}"));
    }
}
