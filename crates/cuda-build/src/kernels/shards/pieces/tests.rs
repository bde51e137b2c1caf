use super::*;

const HEADER: &str = ".version 9.0\n.target sm_80\n.address_size 64\n";

fn kernel(name: &str, body: &str) -> String {
    format!(".visible .entry {name}(\n\t.param .u64 {name}_param_0\n)\n{{\n{body}\tret;\n}}\n")
}

fn pieces(text: &str) -> Pieces {
    let read = read(&format!("{HEADER}{text}"), Lines::Keep).unwrap();
    let files = Pieces::to_files(&read.header, &Vec::from_iter(&read.all));
    Pieces::from_files(&files[0], &files[1]).unwrap()
}

/// The disputing kernels, and the module, if the named kernels are taken from each shard.
fn joined(shards: &[(&str, &str)]) -> (String, String) {
    let read =
        Vec::from_iter(shards.iter().map(|(text, taken)| {
            (pieces(text), Vec::from_iter(taken.split(' ').map(str::to_owned)))
        }));
    let taken = Vec::from_iter(read.iter().map(|(pieces, taken)| (pieces, taken.iter().collect())));
    let selection = Selection::of(&taken);
    let disputing = Vec::from_iter(selection.disputing_kernels()).join(" ");
    (disputing, selection.module(HEADER, None, &Pieces::default()))
}

#[test]
fn the_rest_of_the_file_leaves_no_trace() {
    let shard = |n: u32| {
        let body = format!(
            "\t.local .b8 __local_depot{n}[8];\n\t.loc\t{n} 3 1, function_name $L__info_string{n}, inlined_at {n} 9 2\n\
             \t// begin inline asm\n{{\n}}\n\t// end inline asm\n$L__BB{n}_2:\n$L__tmp{n}:\n\
             \tmov.u64 %rd1, $str${n};\n\t{{ // callseq {n}, 0\n\t}} // callseq {n}\n"
        );
        let text = format!(
            ".global .b8 $str${n}[2] = {{97}};\n.global .u32 other{n};\n{}\t.file\t{n} \"a.cu\"\n\
             \t.section\t.debug_str\n\t{{\n$L__info_string{n}:\n.b8 102,0\n\n\t}}\n",
            kernel("add", &body)
        );
        joined(&[(&text, "add")]).1
    };
    assert_eq!(shard(2), shard(17));
    for part in [
        "$L__BB0_2:",
        ".loc 1 3 1, ",
        "inlined_at 1 9 2",
        ".file\t1 \"a.cu\"",
        ".b8 102,0",
        "[2] = {97}",
    ] {
        assert!(shard(2).contains(part), "{part}: {}", shard(2));
    }
}

#[test]
fn the_callers_of_a_function_that_differs_between_shards_are_in_dispute() {
    let function = |name: &str, body: &str| format!(".func {name}()\n{{\n\t{body};\n}}\n");
    let calls = |name: &str, callees: &[&str]| {
        kernel(name, &String::from_iter(callees.iter().map(|it| format!("\tcall.uni {it};\n"))))
    };
    let (f, other_f, g) = (function("f", "ret"), function("f", "trap"), function("g", "ret"));
    let a = f.clone() + &calls("a", &["f"]);
    let c = g.clone() + &calls("c", &["g"]) + &calls("d", &[]);
    let b = |f: &str| format!("{f}{g}{}", calls("b", &["f", "g"]));
    assert_eq!(joined(&[(&a, "a"), (&b(&f), "b"), (&c, "c d")]).0, "");
    // `c` follows, since `g` would lose a caller.
    assert_eq!(joined(&[(&a, "a"), (&b(&other_f), "b"), (&c, "c d")]).0, "a b c");
    // `f` was shaped for a caller that this architecture does not have.
    assert_eq!(joined(&[(&(a + &calls("old", &["f"])), "a")]).0, "a");
}

#[test]
fn the_line_ends_of_windows_change_nothing_else() {
    let body = "\t// demoted variable\n\t.shared .b8 tile[4];\n\t{ // callseq 4, 0\n\tcall.uni f, ($str$3);\n\t} // callseq 4\n";
    let text =
        format!(".global .b8 $str$3[1];\n.func f()\n{{\n$L__BB1_2:\n}}\n{}", kernel("a", body));
    let [unix, windows] = [text.clone(), text.replace('\n', "\r\n")].map(|text| {
        let module = joined(&[(&text, "a")]).1.replace('\r', "");
        // A literal is named after its bytes.
        String::from_iter(
            module.split("$literal$").enumerate().map(|(at, it)| &it[16 * at.min(1)..]),
        )
    });
    assert_eq!(unix, windows);
}

#[test]
fn an_unknown_statement_is_an_error() {
    let error = read(&format!("{HEADER}.alias a, b;\n"), Lines::Keep).err().unwrap();
    assert!(error.contains("`.alias a, b;`"), "{error}");
}
