//! Each library keeps its own code, whatever the others in a program define.

use test_support::{Project, Ran};

use crate::harness::Package;
use crate::programs::Crate;

/// `noinline` leaves the choice of a definition to the linker.
const PRIVATE: &str = r#"
#include <variant>
#include <vector>
#define CALLED __attribute__((noinline))
namespace { template <class T> CALLED T& count() { static T n = START; return n; } }
template <int D> CALLED int run_for() { return START; }
template <> CALLED int run_for<2>() { return START; }
inline CALLED int next() { static int n; return ++n; }
struct Shape { CALLED Shape() : size(START) {} virtual int area() { return START; } int size; };
struct Item { int values[START]; };
struct Visitor { template <class T> int operator()(T&, int&) { return START; } };
extern "C" int NAME() {
    // libstdc++ keeps a table of functions for two variants.
    std::variant<int, char> first;
    std::variant<int> second;
    if (std::visit(Visitor(), first, second) != START) return -2;
    Shape* volatile shape = new Shape;
    std::vector<Item> items;
    items.resize(3);
    bool all = run_for<1>() == START && run_for<2>() == START && next() == 1 && items.size() == 3;
    return all && shape->size == START && shape->area() == START ? count<int>()++ : -1;
}
"#;

fn library(name: &str, file: &str, source: &str) -> Crate {
    Crate::new(name, &[(file, source)], &format!("library=ops file={file}"))
}

#[test]
fn templates_inline_code_and_unnamed_namespaces_are_each_librarys_own() {
    let calls = |name: &str, start: u32| {
        format!("library={name} file=k.cu define=NAME={name} define=START={start} host_flag=-O0")
    };
    let files = [("k.cu", PRIVATE)];
    let left = Crate::new("left", &files, &calls("a", 1));
    let right = Crate::new("right", &files, &format!("{} {}", calls("b", 2), calls("c", 3)));
    assert_eq!(Crate::empty().output(&[&left, &right], &["a", "b", "c"]), "1 2 3");
}

#[test]
fn two_different_definitions_in_one_package_are_both_named() {
    let version = |number: u32| format!("\nextern \"C\" int version() {{ return {number}; }}");
    let package = Package::new(&[
        ("a.cpp", &version(1)),
        ("b.cpp", &version(2)),
        ("same.cpp", &version(1)),
        ("float.c", "int run(float x) { return x; }"),
        ("int.c", "int run(int x) { return x; }"),
        ("k.cu", "__global__ void step(int*) {}"),
        ("l.cu", "__global__ void step(int* x) { *x = 1; }"),
    ]);
    let run = |calls: &str| package.run(&format!("archs=80 {calls}"));
    run("library=ops file=a.cpp file=b.cpp").fails_with(&[
        "`version` is defined twice",
        "a.cpp:2",
        "b.cpp",
    ]);
    run("library=ops file=k.cu file=l.cu").fails_with(&["step(int*)", "k.cu", "l.cu"]);
    for between in ["", "compile"] {
        run(&format!("library=a file=float.c {between} archs=80 library=b file=int.c"))
            .fails_with(&["`run`", "float.c:1 (library `a`)", "int.c:1 (library `b`)"]);
    }
    let equal =
        Crate::of("equal", package, "library=a file=a.cpp file=same.cpp library=b file=same.cpp");
    assert_eq!(equal.output(&[], &["version"]), "1");
}

#[test]
fn equal_helpers_link_and_different_ones_name_both_crates() {
    let source = |name: &str, own: u32, step: &str| {
        format!(
            "#include <cstring>\n__attribute__((noinline)) static int step() {{ return {step}; }}\n\
         __attribute__((noinline)) int round_up(int n) {{ return n * 1.5f + step(); }}\n\
         extern \"C\" int {name}() {{ volatile float own = {own}.25f; return round_up(own); }}"
        )
    };
    let with_step =
        |name: &str, own: u32, step: &str| library(name, "k.cpp", &source(name, own, step));
    let (a, b) = (with_step("a", 2, "8"), with_step("b", 4, "8"));
    assert_eq!(Crate::empty().output(&[&a, &b], &["a", "b"]), "11 14");
    let claim = "only_one_crate_may_define_the_function___Z8round_upi";
    let other = with_step("c", 4, "9");
    Crate::empty().refuses(
        &[&other, &b],
        &["b", "c"],
        &[claim, "cuda_b_1_2_3_ops", "cuda_c_1_2_3_ops", "k.cpp:3"],
    );
    // The code is equal, but each crate would count the other's calls.
    let [d, e] = ["d", "e"].map(|name| with_step(name, 4, "({ static int calls; ++calls; })"));
    Crate::empty().refuses(&[&d, &e], &["d", "e"], &[claim]);
}

#[test]
fn crates_share_functions_templates_exceptions_and_a_headers_registry_on_purpose() {
    let header = "struct Fault { virtual ~Fault(); int code = 7; };\nint fail();\ntemplate <class T> T twice(T);\n\
                  int& seed();\ninline int& registry() { static int sum = seed(); return sum; }";
    let core = "#include \"core.h\"\nFault::~Fault() {}\nint fail() { throw Fault(); }\n\
                int& seed() { static int calls; return ++calls; }\n\
                template <class T> T twice(T x) { return 2 * x; }\ntemplate int twice(int);\n\
                extern \"C\" int registered() { return registry(); }";
    let files = [("Cargo.toml", "core"), ("include/core.h", header), ("core.cpp", core)];
    let core = Crate::new("base", &files, "include=include library=ops file=core.cpp");
    let user = "#include <core.h>\n#include \"own.h\"\nextern \"C\" int caught() {\n registry() += 10;\n\
                try { return fail(); } catch (const Fault& fault) { return twice(fault.code); } }";
    let calls = format!(
        "include={} library=ops file=user.cpp",
        core.package.dir.join("include").to_str().unwrap()
    );
    let user = Crate::new(
        "user",
        &[
            ("Cargo.toml", "user"),
            ("user.cpp", user),
            ("own.h", " inline int read() { int sum = registry(); return sum; }"),
        ],
        &calls,
    );
    assert_eq!(Crate::empty().output(&[&user, &core], &["caught", "registered"]), "14 11");
}

#[test]
fn a_template_that_a_library_only_declares_is_that_of_its_package_or_its_dependency() {
    let defining = |value: u32| {
        format!(
            "template <int N> int tile() {{ return {value}; }}\ntemplate int tile<4>();\n\
             extern \"C\" int own_{value}() {{ return tile<4>(); }}"
        )
    };
    let caller = "template <int N> int tile();\nextern \"C\" int call() { return tile<4>(); }";
    let [one, two, three] = [1, 2, 3].map(defining);
    let same = two.replace("own_2", "same");
    let files = [("1.cpp", &*one), ("2.cpp", &two), ("same.cpp", &same), ("call.cpp", caller)];
    let stranger = library("stranger", "k.cpp", &three);
    let functions = ["own_3", "call"];

    let calls = "library=caller file=call.cpp library=a file=2.cpp library=b file=same.cpp";
    let together = Crate::new("together", &files, calls);
    assert_eq!(Crate::empty().output(&[&stranger, &together], &functions), "3 2");
    together
        .package
        .run("archs=80 library=a file=1.cpp library=c file=call.cpp library=b file=2.cpp")
        .fails_with(&["library `c` calls", "tile<4>", "1.cpp", "2.cpp"]);

    let mut package = Package::new(&files);
    package.set("CARGO_MANIFEST_LINKS", "base");
    let base = Crate::of("base", package, "library=ops file=1.cpp");
    let mut package = Package::new(&files);
    package.set("DEP_BASE_CUDA_EMBED_SYMBOLS", base.metadata("CUDA_EMBED_SYMBOLS"));
    let user = Crate::of("user", package, "library=ops file=call.cpp");
    assert_eq!(Crate::empty().output(&[&stranger, &user, &base], &functions), "3 1");
}

#[test]
fn functions_that_differ_only_in_a_catch_clause_or_in_their_clones_are_refused() {
    let catching = |kind: &str| {
        format!(
            "#include <stdexcept>\nint risk();\nextern \"C\" int f() {{\n\
             try {{ return risk(); }} catch (const std::{kind}_error&) {{ return 1; }} catch (...) {{ return 2; }} }}"
        )
    };
    let cloned = |value: &str| {
        format!(
            "extern \"C\" __attribute__((target_clones(\"avx2\", \"default\"))) int f() {{ return {value}; }}"
        )
    };
    let mut pairs = vec![["runtime", "logic"].map(catching)];
    pairs.extend(cfg!(target_arch = "x86_64").then(|| ["1", "2"].map(cloned)));
    for [first, other] in pairs {
        let risk = ("risk.cpp", "int risk() { return 1; }");
        let package =
            Package::new(&[("a.cpp", &first), ("b.cpp", &first), ("c.cpp", &other), risk]);
        package
            .run("archs=80 library=ops file=a.cpp file=c.cpp")
            .fails_with(&["`f` is defined twice"]);
        let equal = Crate::of("equal", package, "library=ops file=a.cpp file=b.cpp file=risk.cpp");
        assert_eq!(equal.output(&[], &["f"]), "1");
    }
}

#[test]
fn a_headers_variable_is_shared_unless_a_librarys_own_code_decides_its_value() {
    let header = "#include <vector>\nstruct Common { int n; };\ninline std::vector<int> list{0};\ninline int level;\n\
        template <class T> const void* type_id() { static const char id = 0; return &id; }\n\
        template <class T> T& instance() { static T value; return value; }\n\
        template <int (*F)()> int once() { static int first = F(); return first; }\n\
        inline int tile() { static std::vector<int> tiles(TILE); return tiles.size(); }\n\
        inline int lane() { static std::vector<int> lanes(LANE); return lanes.size(); }";
    let base = Package::new(&[("Cargo.toml", "base"), ("shared.h", header)]);
    let user = |name: &str, own: u32| {
        let source = format!(
            "#define TILE {own}\n#include <shared.h>\nstruct Op : std::vector<int> {{ int n = {own}; }};\n\
             inline int size() {{ return {own}; }}\n\
             extern \"C\" int own_{name}() {{ return 1000 * lane() + 100 * tile() + 10 * once<size>() + instance<Op>().n; }}\n\
             extern \"C\" const void* id_{name}() {{ return type_id<Common>(); }}\nextern \"C\" const void* id_a();\n\
             extern \"C\" int shared_{name}() {{ list.push_back(0);\n\
             return 1000 * (id_a() == id_{name}()) + 100 * list.size() + 10 * ++level + ++instance<Common>().n; }}"
        );
        let calls =
            format!("include={} library=ops file=k.cpp define=LANE={own}", base.dir.display());
        Crate::new(name, &[("Cargo.toml", name), ("k.cpp", &source)], &calls)
    };
    let functions = ["own_a", "own_b", "shared_a", "shared_b"];
    assert_eq!(
        Crate::empty().output(&[&user("b", 2), &user("a", 1)], &functions),
        "1111 2222 1211 1322"
    );
}

#[test]
fn a_weak_function_can_still_be_replaced() {
    let base = library(
        "base",
        "a.c",
        "__attribute__((weak)) int hook(void) { return 1; }\nint call(void) { return hook(); }",
    );
    let user = library("user", "b.c", "int hook(void) { return 2; }\nint own(void) { return 3; }");
    assert_eq!(Crate::empty().output(&[&user, &base], &["own", "call"]), "3 2");
    for between in ["", "library=other"] {
        let package = Package::new(&[]);
        for (from, name) in [(&base, "a.c"), (&user, "b.c")] {
            package.write(name, std::fs::read(from.package.dir.join(name)).unwrap());
        }
        let both = Crate::of("both", package, &format!("library=ops file=a.c {between} file=b.c"));
        assert_eq!(both.output(&[], &["call", "own", "hook"]), "2 3 2", "{between}");
    }
}

#[test]
fn a_package_that_is_its_own_dev_dependency_links() {
    let project = Project::new("own-dev-dependency");
    let manifest = std::fs::read_to_string(project.dir().join("Cargo.toml")).unwrap();
    project.file("Cargo.toml", manifest + "[dev-dependencies]\nhelper = { path = \"helper\" }\n");
    project.file("helper/Cargo.toml", "[package]\nname = \"helper\"\nedition = \"2024\"\n[dependencies]\nown-dev-dependency = { path = \"..\" }");
    project.file("helper/src/lib.rs", "pub use own_dev_dependency::runs;");
    project.file("a.cpp", "static int count; static int once = ++*(volatile int*)&count;\nextern \"C\" int runs() { return count; }");
    project.file("src/lib.rs", "unsafe extern \"C\" { pub safe fn runs() -> i32; }\n#[test] fn once() { assert_eq!((runs(), helper::runs()), (1, 1)); }");
    project.build_script(r#".archs("80").library(Library::new("ops").file("a.cpp"))"#);
    project.cargo("test --lib").ok().says(&["1 passed"]);
}

/// From 65,280 sections on, ELF keeps its symbols' sections in a second table.
#[test]
fn an_object_with_very_many_sections_is_renamed_too() {
    let source = |name: &str, value: u32| {
        format!(
            "asm(\".macro more\\n.section .x\\\\@,\\\"a\\\"\\n.byte 0\\n.endm\\n.rept 66000\\nmore\\n.endr\\n.text\");\n\
         inline __attribute__((noinline)) int value() {{ return {value}; }}\nextern \"C\" int {name}() {{ return value(); }}"
        )
    };
    let [a, b] = [("a", 1), ("b", 2)].map(|(name, value)| {
        Crate::new(name, &[("k.cpp", &source(name, value))], "library=ops file=k.cpp host_flag=-O0")
    });
    let user = Crate::empty();
    let mut program =
        user.link(&[&a, &b], &["a", "b"], &[]).unwrap_or_else(|ran| panic!("{}", ran.text));
    assert_eq!(Ran::of(&mut program).ok().text, "1 2 ");
}

#[test]
fn two_crates_that_use_much_of_the_standard_library_link_and_run() {
    let source = |name: &str| {
        format!(
            r#"
        #include <any>
        #include <future>
        #include <map>
        #include <memory>
        #include <sstream>
        struct Base {{ virtual ~Base() {{}} }};
        struct Own : Base {{ char size[sizeof "{name}"]; }};
        inline thread_local std::map<int, std::string> names{{{{1, "{name}"}}}};
        extern "C" int {name}() {{
            std::any held = std::shared_ptr<Base>(std::make_shared<Own>());
            auto own = std::dynamic_pointer_cast<Own>(std::any_cast<std::shared_ptr<Base>>(held));
            std::stringstream text;
            text << sizeof own->size << std::async([] {{ return names[1].size(); }}).get();
            try {{ names.at(2); }} catch (const std::out_of_range&) {{ return own ? std::stoi(text.str()) : -1; }}
            return -2;
        }}"#
        )
    };
    let [a, long] = ["a", "long_name"].map(|name| {
        Crate::new(name, &[("k.cpp", &source(name))], "library=ops file=k.cpp host_flag=-O0")
    });
    assert_eq!(Crate::empty().output(&[&a, &long], &["a", "long_name"]), "21 109");
}

#[test]
fn the_variables_of_relocatable_device_code_do_not_clash() {
    let source = "__device__ int d; __constant__ int c; __managed__ int m;\nextern \"C\" int NAME() { return 1; }";
    let [a, b] = ["a", "b"].map(|name| {
        Crate::new(
            name,
            &[("k.cu", source)],
            &format!("library=ops file=k.cu rdc define=NAME={name}"),
        )
    });
    assert_eq!(Crate::empty().output(&[&a, &b], &["a", "b"]), "1 1");
}
