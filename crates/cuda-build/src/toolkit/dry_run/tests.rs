//! Plans of NVIDIA's Windows nvcc, which `cargo xtask windows --record` writes.

use std::fs;
use std::path::Path;

use super::*;
use crate::toolkit::{Plan, Tool};

const TOP: &str = r"C:\CUDA toolkit é\bin/..";

fn recorded(name: &str) -> Plan {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/windows/plans");
    let text = fs::read_to_string(dir.join(name).with_extension("txt")).unwrap();
    let text = with_option_files(&text, |name| fs::read(dir.join(name)).ok());
    Plan::parse(&text, Shell::Cmd).unwrap()
}

fn tools(plan: &Plan) -> Vec<Tool> {
    plan.commands().map(|(tool, _)| tool).collect()
}

#[test]
fn a_windows_module_is_read_without_the_quotes_for_cmd() {
    let plan = recorded("module");
    assert_eq!(tools(&plan), [Tool::DevicePreprocessor, Tool::Cicc, Tool::Ptxas, Tool::Fatbinary]);
    let cicc = plan.command(Tool::Cicc).unwrap();
    assert_eq!(cicc.program.to_str().unwrap(), format!("{TOP}/nvvm/bin/cicc"));
    assert_eq!(cicc.args.last().unwrap(), "unit.ptx");
    let cl = plan.command(Tool::DevicePreprocessor).unwrap();
    assert!(cl.has(&format!("-I{TOP}/include")) && cl.has("TEXT=\"a b\""), "{cl}");
    assert_eq!(cl.value(">"), Some("unit.cpp1.ii"));
}

#[test]
fn a_windows_library_has_its_host_steps() {
    let plan = recorded("library");
    for tool in [Tool::HostPreprocessor, Tool::Cudafe, Tool::DevicePreprocessor, Tool::Cicc] {
        plan.command(tool).unwrap();
    }
    assert!(plan.command(Tool::HostCompiler).unwrap().has("-Founit.obj"));
}

#[test]
fn a_windows_link_is_read_from_its_option_file() {
    let plan = recorded("link");
    assert_eq!(tools(&plan), [Tool::Nvlink, Tool::Fatbinary, Tool::HostCompiler]);
    let nvlink = plan.command(Tool::Nvlink).unwrap();
    assert!(nvlink.has("--arch=sm_80") && nvlink.has(&format!("/LIBPATH:{TOP}/lib/x64")));
    assert!(plan.command(Tool::HostCompiler).unwrap().has("-DFATBINFILE=\"a_dlink.fatbin.c\""));
}

/// The cases are those of Microsoft's "Parsing C command-line arguments".
#[test]
fn windows_words_follow_microsofts_rules() {
    for (line, words) in [
        (r#""a b c" d e"#, &["a b c", "d", "e"][..]),
        (r#""ab\"c" "\\" d"#, &["ab\"c", "\\", "d"]),
        (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
        (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
        (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
        (r#"C:\O'Brien #1 """#, &[r"C:\O'Brien", "#1", ""]),
    ] {
        assert_eq!(Shell::Cmd.words(line).unwrap(), words);
    }
    assert_eq!(Shell::Cmd.words("a \"b"), None);
}
