//! Single instructions, run through the engine alone.

use std::sync::Arc;

use cuda_embed_sim::{
    Cause, Finding, Launch, Managed, Memory, MemoryKind, Module, Settings, lower,
};

/// The instruction forms in 1,447 kernels of candle, ggml, CUB, CUTLASS and our own.
const FORMS: &str = include_str!("forms.txt");

const DECLARATIONS: &str =
    ".reg .pred p, q; .reg .b32 r, s, t; .reg .b64 d, e, out; .shared .align 16 .b8 tile[2048];";

/// Runs the kernel `k` of `ptx` in one warp, and gives the first eight bytes of its buffer.
pub fn run_module(ptx: &str, max_steps: u64) -> Option<Result<u64, Finding>> {
    let memory = Arc::new(Memory::new(1 << 24));
    let program =
        lower(&Module::load(&[ptx.to_owned()], &memory, &mut Managed::default()).ok()?, "k")?;
    let buffer = memory.allocate(4096, MemoryKind::Device)?;
    let params = &buffer.start().to_le_bytes();
    let launch = Launch {
        grid: [1; 3],
        block: [32, 1, 1],
        shared_bytes: 0,
        params,
        is_cooperative: false,
        resident_blocks: 1,
        multiprocessors: 1,
    };
    let settings = Settings { seed: 0, checks_races: true, max_steps, max_memory: 1 << 26 };
    // SAFETY: the buffer has these bytes.
    let result = || unsafe { buffer.pointer(buffer.start(), 8).unwrap().cast::<u64>().read() };
    Some(program.run(&launch, &memory, &settings).map(|()| result()))
}

fn run(functions: &str, body: &str) -> Result<u64, Finding> {
    let kernel = format!(
        ".entry k(.param .u64 a) {{ {DECLARATIONS} ld.param.u64 out, [a]; {body} st.u64 [out], d; end: ret; }}"
    );
    run_module(&format!(".version 9.0 .target sm_90 .address_size 64 {functions} {kernel}"), 1000)
        .expect(body)
}

/// Operands of the right kinds for `form`. Their values do not matter.
fn operands(form: &str) -> String {
    let parts = Vec::from_iter(form.split('.'));
    let has = |part: &str| parts.contains(&part);
    let registers = |count: usize| format!("{{{}}}", vec!["r"; count].join(", "));
    let vector = ["x1", "x2", "v2", "x4", "v4"]
        .iter()
        .find(|it| has(it))
        .map_or("d".to_owned(), |it| registers(it[1..].parse().unwrap()));
    let same = |count: usize| vec!["r"; count].join(", ");
    let (a, b) = match (has("m16n16k16"), has("bf16")) {
        (_, false) => (8, 8),
        (true, true) => (4, 4),
        (false, true) => (2, 8),
    };
    match parts[0] {
        "ld" | "ldmatrix" => format!("{vector}, [out]"),
        "st" => format!("[out], {vector}"),
        "atom" => format!("r, [out], {}", same(if has("cas") { 2 } else { 1 })),
        "cp" if has("cg") => "[tile], [out], 16".to_owned(),
        "cp" if has("wait_group") => "0".to_owned(),
        "cp" | "exit" | "ret" | "trap" | "membar" | "wgmma" => String::new(),
        "bar" if has("red") => "p, 0, q".to_owned(),
        "bar" if has("warp") => "-1".to_owned(),
        "bar" | "barrier" | "nanosleep" => "0".to_owned(),
        "bra" => "end".to_owned(),
        "call" => "f".to_owned(),
        "setp" => "p, r, s".to_owned(),
        "selp" => "r, s, t, p".to_owned(),
        "vote" => format!("{}, p, -1", if has("pred") { "q" } else { "r" }),
        "shfl" => "r|p, s, 1, 31, -1".to_owned(),
        "redux" => "r, s, -1".to_owned(),
        "mma" => {
            let sums = registers(if parts[6] == "f16" { 2 } else { 4 });
            format!("{sums}, {}, {}, {sums}", registers(4), registers(2))
        }
        "wmma" if has("mma") => [8, a, b, 8].map(registers).join(", "),
        "wmma" if has("store") => format!("[out], {}, 32", registers(8)),
        "wmma" => format!("{}, [out], 32", registers(if has("a") { a } else { b })),
        "mov" | "not" if has("pred") => "p, q".to_owned(),
        _ if has("pred") => "p, q, q".to_owned(),
        "cvt" if parts.ends_with(&["f32"]) && parts[parts.len() - 2].ends_with("x2") => same(3),
        "abs" | "neg" | "not" | "mov" | "cvt" | "cvta" | "brev" | "clz" | "popc" | "movmatrix" => {
            same(2)
        }
        "sin" | "cos" | "ex2" | "lg2" | "tanh" | "rcp" | "sqrt" | "rsqrt" => same(2),
        "fma" | "mad" | "madc" | "dp4a" | "prmt" => same(4),
        "bfi" => same(5),
        _ => same(3),
    }
}

#[test]
fn every_form_of_real_kernels_is_known_but_for_textures_and_hoppers() {
    let forms = Vec::from_iter(FORMS.split_whitespace());
    assert_eq!(forms.len(), 478);
    for form in forms {
        let outcome = run(".func f() { ret; }", &format!("{form} {};", operands(form)));
        let refusal = outcome
            .err()
            .filter(|finding| finding.cause == Cause::Unsupported)
            .map(|it| it.to_string());
        let is_left_out = ["tex.", "sust.", "wgmma."].iter().any(|start| form.starts_with(start));
        assert_eq!(refusal.as_ref().is_some_and(|text| text.contains(form)), is_left_out, "{form}");
        assert!(is_left_out || refusal.is_none(), "{}", refusal.unwrap());
    }
}

/// The values come from the pseudo-code of the PTX manual, for forms that C++ does not reach.
#[test]
fn rare_instructions_give_the_manuals_values() {
    for (body, wanted) in [
        ("bfe.s32 r, 0x00f0, 4, 4;", u32::MAX),
        ("bfe.u32 r, 0xf0000000, 30, 8;", 3),
        ("bfe.s32 r, 0x80000000, 40, 2;", u32::MAX),
        ("bfi.b32 r, 0xff, 0, 28, 8;", 0xf000_0000),
        ("bfind.s32 r, -2;", 0),
        ("bfind.shiftamt.u32 r, 0x100;", 23),
        ("fns.b32 r, 0xaaaaaaaa, 3, -1;", 3),
        ("fns.b32 r, 0xaaaaaaaa, 2, 1;", 3),
        ("fns.b32 r, 0xaaaaaaaa, 2, -1;", 1),
        ("bmsk.wrap.b32 r, 1, 2;", 6),
        ("bmsk.clamp.b32 r, 4, 40;", 0xffff_fff0),
        ("szext.wrap.s32 r, 0x1f, 5;", u32::MAX),
        ("szext.wrap.u32 r, 0xffffffff, 0;", 0),
        ("lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("prmt.b32 r, 0x80, 0, 0x4408;", 0x80ff),
        ("prmt.b32.f4e r, 0x33221100, 0x77665544, 1;", 0x4433_2211),
        ("shl.b32 r, 1, 32;", 0),
        ("shr.s32 r, -8, 99;", u32::MAX),
        ("mul24.hi.s32 r, 0xffffff, 2;", u32::MAX),
        ("add.sat.s32 r, 0x7fffffff, 1;", 0x7fff_ffff),
        ("sub.cc.u32 r, 0, 1; subc.u32 r, 5, 0;", 4),
        ("sub.cc.u32 r, 5, 3; addc.u32 r, 0, 0;", 1),
        ("mad.lo.cc.u32 r, -1, -1, -1; madc.hi.u32 r, -1, -1, 0;", u32::MAX),
        ("dp2a.hi.s32.u32 r, 0xffff0002, 0x0403ffff, 10;", 12),
        ("cvt.sat.u8.s32 r, 300;", 255),
        ("cvt.pack.sat.s8.s32.b32 r, 200, -200, 0xab;", 0xab_7f80),
        ("cvt.rna.tf32.f32 r, 0f3f801000;", 0x3f80_2000),
        ("cvt.rzi.s32.f64 r, 0d7ff8000000000000;", 1 << 31),
        ("cvt.rn.relu.f16x2.f32 r, -1.0, 1.0;", 0x3c00),
        ("add.ftz.f32 r, 0f00000001, 0f80000000;", 0),
        ("min.f32 r, 0f00000000, 0f80000000;", 1 << 31),
        ("max.xorsign.abs.f32 r, -3.0, 2.0;", (-3_f32).to_bits()),
        ("setp.lt.and.s32 p|q, 2, 1, 1; selp.u32 r, 7, 9, q;", 7),
        ("set.gtu.u32.f32 r, 0f7fc00000, 1.0;", u32::MAX),
        ("slct.u32.s32 r, 1, 2, -1;", 2),
        ("vshr.u32.u32.u32.clamp.add r, 0x100, 4, 1;", 0x11),
        ("mov.u32 s, %laneid; redux.sync.add.u32 r, s, -1;", 496),
        ("mov.u32 r, (1 << 4) + 2 * WARP_SZ;", 80),
        (
            "{ targets: .branchtargets one, two; brx.idx 1, targets; one: trap; two: mov.u32 r, 2; }",
            2,
        ),
        ("call (r), triple, (14);", 42),
        ("{ .reg .b128 w; mov.b128 w, {1, 2}; st.b128 [out], w; ld.u32 r, [out+8]; }", 2),
    ] {
        let triple = ".func (.reg .b32 y) triple(.reg .b32 x) { mul.lo.u32 y, x, 3; ret; }";
        let result = run(triple, &format!("{body} cvt.u64.u32 d, r;"))
            .unwrap_or_else(|why| panic!("{body}\n{why}"));
        assert_eq!(result, u64::from(wanted), "{body}");
    }
}

#[test]
fn what_is_unknown_is_refused_by_name_and_only_when_it_is_reached() {
    for (body, words) in [
        ("frobnicate.b32 r;", "`frobnicate.b32`"),
        ("add.wild.s32 r, s, t;", "`.wild`"),
        ("add.s32 r, s, t, t;", "more operands"),
        ("mov.u32 r, %clusterid.x;", "clusters"),
        ("cp.async.bulk.commit_group;", "TMA"),
        ("call missing;", "undefined function `missing`"),
    ] {
        let finding = run("", body).unwrap_err();
        assert!(
            finding.cause == Cause::Unsupported && finding.to_string().contains(words),
            "{finding}"
        );
        run("", &format!("bra after; {body} after:")).unwrap();
    }
}
