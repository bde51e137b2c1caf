use super::{InlineKernel, kernels, prelude};

const SCALE: &str = r##"
#[cuda_kernel]
unsafe fn scale(n: u32,
    y: &mut [f32]) {
    r#"y[0] *= n; // doubled
       y[1] = 0;"#
}
"##;

fn signature(params: &str) -> String {
    let found = kernels(&format!("#[cuda_kernel] unsafe fn k({params}) {{ \"\" }}"), "m").unwrap();
    let text = found[0].text.strip_prefix("extern \"C\" __global__ void k(").unwrap();
    text.strip_suffix(") {\n}\n").unwrap().to_owned()
}

#[test]
fn each_line_of_the_cpp_stands_for_a_line_of_the_rust() {
    let text = "extern \"C\" __global__ void scale(unsigned int n, \nfloat *y) {\n\
                y[0] *= n; // doubled\n       y[1] = 0;\n}\n";
    assert_eq!(kernels(SCALE, "m").unwrap(), [InlineKernel { line: 3, text: text.to_owned() }]);
}

#[test]
fn moving_a_kernel_or_changing_line_endings_leaves_its_text_alone() {
    let moved =
        format!("\u{feff}fn other() {{ 1 + }}\n\nmod inner {{{SCALE}}}").replace('\n', "\r\n");
    let (moved, plain) = (kernels(&moved, "m").unwrap(), kernels(SCALE, "m").unwrap());
    assert_eq!((moved[0].line, &moved[0].text), (5, &plain[0].text));
}

#[test]
fn rust_types_get_their_cpp_spellings() {
    for (rust, cpp) in [
        ("x: &[half::f16]", "__half const *x"),
        ("#[read_only] r#in: Option<&[u64]>", "unsigned long long const *in"),
        ("m: &[[[f32; 3]; N]]", "float const ((*m)[N])[3]"),
        ("rows: &[DeviceAddr<i8>]", "signed char *const *rows"),
        ("p: crate::Params, _: bool", "Params p, bool "),
        ("map: CUtensorMap", "const __grid_constant__ CUtensorMap map"),
    ] {
        assert_eq!(signature(rust), cpp);
    }
}

#[test]
fn only_string_bodies_of_this_module_are_kernels() {
    let source = r#"
        #[cuda_kernel] unsafe fn declared(n: u32);
        fn unrelated() { "text" }
        #[cuda_kernel] unsafe fn rust_body() { let x = 1; }
        #[cuda_kernel(module = "other")] unsafe fn elsewhere() { "" }
        // #[cuda_kernel] unsafe fn commented() { "" }
        #[cuda_embed_runtime::cuda_kernel(module = "m", name = "a")] #[inline] pub(crate) unsafe fn f() { "" }
        #[cfg_attr(feature = "gpu", cuda_kernel)] unsafe fn b() { "" }
    "#;
    let texts: Vec<_> =
        kernels(source, "m").unwrap().into_iter().map(|kernel| kernel.text).collect();
    assert_eq!(
        texts,
        ["a", "b"].map(|name| format!("extern \"C\" __global__ void {name}() {{\n}}\n"))
    );
}

#[test]
fn what_cannot_become_cpp_is_refused_with_its_line() {
    for (item, words) in [
        ("unsafe fn k(x: *const f32) { \"\" }", "cannot write the type of `x`"),
        ("unsafe fn k(x: [f32; 4]) { \"\" }", "cannot write the type of `x`"),
        ("unsafe fn k(new: f32) { \"\" }", "`new` is a keyword in C++"),
        ("unsafe fn double() { \"\" }", "`double` is a keyword in C++"),
        ("unsafe fn k<T>(x: T) { \"\" }", "cannot be generic"),
        ("unsafe fn k() { \"\" } #[cuda_kernel] unsafe fn k() { \"\" }", "is also called `k`"),
        ("unsafe fn k() { \"", "unclosed"),
    ] {
        let (line, why) = kernels(&format!("#[cuda_kernel]\n{item}"), "m").unwrap_err();
        assert!(line == 2 && why.contains(words), "{item}: {line}: {why}");
    }
    let injected = kernels("#[cuda_kernel(name = \"a(){} void b\")] unsafe fn k() { \"\" }", "m");
    assert!(injected.unwrap_err().1.contains("must be one word"));
}

#[test]
fn only_the_headers_in_use_are_included() {
    assert_eq!(prelude(&kernels(SCALE, "m").unwrap()), "");
    let half = kernels("#[cuda_kernel] unsafe fn k(x: bf16) { \"uint32_t i;\" }", "m").unwrap();
    assert_eq!(prelude(&half), "#include <stdint.h>\n#include <cuda_bf16.h>\n");
}
