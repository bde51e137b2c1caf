use super::*;

fn program(lowered: &str) -> Program {
    let outline = Outline::of(b"", &BTreeSet::new(), false);
    Program::read(lowered.as_bytes(), &outline).unwrap()
}

fn kernel(name: &str, body: &str) -> String {
    format!("__global__ __var_used__ void {name}(\nfloat *out){{\n{{\n{body}\n}}}}\n")
}

fn sample() -> String {
    let declarations = "struct Inner {int a;};\n#pragma pack(2)\nstruct Outer {struct Inner in;};\n#pragma pack()\n\
        enum E {FIRST = 1};\n__constant__ int table[1];\nstatic __device__ const char __T0[2] = \"a\";\n\
        ___device__(static __no_sc__) int helper(int x){ return x + FIRST; }\n__constant__ int table[1] = {5};\n";
    [
        declarations,
        &kernel("a", "struct Outer __cuda_local_var_10_3_non_const_o; int __T1; __T1 = helper(7);"),
        &kernel("b", "int __T2; int __T3; __T2 = table[0] - -1; f(__T0, __cuda_local_var_20_3_x, __cuda_local_var_21_3_x);"),
    ]
    .concat()
}

/// The kernels whose fingerprints differ after the replacements.
fn changed(edits: &[(&str, &str)]) -> String {
    let edited = edits.iter().fold(sample(), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    });
    let (before, after) = (program(&sample()), program(&edited));
    let differs = |name: &&String| before.fingerprint([*name]) != after.fingerprint([*name]);
    before.symbols(Kind::Kernel).filter(differs).cloned().collect()
}

#[test]
fn an_edit_changes_just_the_kernels_that_reach_it() {
    for (from, to, kernels) in [
        ("helper(7)", "helper(8)", "a"),
        ("x + FIRST", "x - FIRST", "a"),
        ("FIRST = 1", "FIRST = 2", "a"),
        ("{int a;}", "{long a;}", "a"),
        ("pack(2)", "pack(4)", "a"),
        ("{5}", "{6}", "b"),
        ("\"a\"", "\"b\"", "b"),
        ("- -1", "--1", "b"),
        ("__T2 = ", "__T3 = ", "b"),
        ("var_21_3_x", "var_20_3_x", "b"),
        ("float *out", "float *__restrict__ out", "ab"),
    ] {
        assert_eq!(changed(&[(from, to)]), kernels, "{to}");
    }
}

#[test]
fn numbers_that_only_count_through_the_file_change_nothing() {
    let edits = [
        ("__T3", "__T9"),
        ("__T2", "__T8"),
        ("__T0", "__T4"),
        ("var_2", "var_7"),
        ("enum", "# 9 \"a.cu\"\nenum"),
    ];
    assert_eq!(changed(&edits), "");
}

#[test]
fn only_a_true_address_of_a_function_is_an_obstacle() {
    let obstacle = |body: &str| program(&(sample() + &kernel("c", body))).obstacle;
    for body in [
        "p = helper;",
        "p = (&helper);",
        "return helper;",
        "f(a);",
        "__cxa_vec_ctor(f(a));",
        "F __cuda_local_var_1_f; __cuda_local_var_1_f = helper; g(__cuda_local_var_1_f);",
    ] {
        assert!(obstacle(body).is_some_and(|it| it.why.contains("the address of")), "{body}");
    }
    for body in [
        "helper(1);",
        "float *a; a = 0;",
        "s.helper = 1;",
        "F __cuda_local_var_1_f; __cuda_local_var_1_f = (&helper);",
        "(__cxa_vec_ctor(((void *)(v)), 4UL, ((void (*)(void *))helper), 0));",
    ] {
        assert!(obstacle(body).is_none(), "{body}");
    }
    let lambda = sample() + "___device__(static __no_sc__) void lambda(void){ p = a; }\n";
    assert!(program(&lambda).obstacle.is_none());
    assert!(program(&(lambda + &kernel("c", "lambda();"))).obstacle.is_some());
}

#[test]
fn with_line_information_a_column_counts() {
    let fingerprints = |source: &str| {
        let lowered =
            ["# 1 \"a.cu\"\n__global__ void a(void){}\n", "__global__ void b(void){}\n"].concat();
        let outline = Outline::of(
            format!("# 1 \"a.cu\"\n{source}").as_bytes(),
            &BTreeSet::from(["a.cu".into()]),
            true,
        );
        let program = Program::read(lowered.as_bytes(), &outline).unwrap();
        ["a", "b"].map(|name| program.fingerprint([&name.to_owned()]))
    };
    let before = fingerprints("A\nB\nC\n");
    let same =
        |source| Vec::from_iter(fingerprints(source).iter().zip(&before).map(|(a, b)| a == b));
    assert_eq!(same("A\n B\nC\n"), [true, false]);
    assert_eq!(same("A\nB\n C\n"), [false, false]);
}

#[test]
fn a_shard_agrees_on_an_enum_that_has_a_typedef_of_its_own_name() {
    let whole = "enum Mode {UP, DOWN};\ntypedef enum Mode Mode;\n".to_owned()
        + &kernel("a", "Mode __T1; __T1 = DOWN;");
    let difference = |shard: &str| {
        program(&whole).difference_in_shard(shard.as_bytes(), [&"a".to_owned()]).unwrap()
    };
    assert_eq!(difference(&whole), None);
    assert_eq!(difference(&whole.replace("UP, DOWN", "DOWN, UP")).as_deref(), Some("Mode"));
}

#[test]
fn a_shard_agrees_on_a_type_under_any_typedef_and_on_no_other_type() {
    let source = |types: &str, used: &str| {
        format!("struct S {{int n;}};\n{types}\n") + &kernel("a", &format!("const {used} __T1;"))
    };
    let whole = source("typedef struct S A; typedef A B;", "B");
    let difference = |whole: &str, shard: String| {
        program(whole).difference_in_shard(shard.as_bytes(), [&"a".to_owned()]).unwrap()
    };
    assert_eq!(difference(&whole, source("", "struct S")), None);
    assert_eq!(difference(&whole, source("typedef struct S C;", "C")), None);
    assert_eq!(difference(&whole, source("typedef int B;", "B")).as_deref(), Some("a"));
    assert_eq!(difference(&whole, whole.replace("int n", "long n")).as_deref(), Some("S"));
    assert_eq!(difference(&source("", "int"), source("typedef signed int I;", "I")), None);
    assert_eq!(difference(&source("", "char"), source("", "signed char")).as_deref(), Some("a"));
    let pointer = source("typedef int* P;", "P");
    assert_eq!(difference(&pointer, source("", "int*")).as_deref(), Some("a"));
}
