//! `inspect`, `check` and `extract`.

use serde_json::json;

use crate::*;

fn files_in(dir: &Path) -> Vec<String> {
    let files = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = files.map(|f| f.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn it_runs_the_same_under_cargo_and_alone() {
    let alone = run("inspect host-13.0.so");
    assert_eq!(run("cuda-embed inspect host-13.0.so"), alone);
    expect(alone, 0, "host-13.0.so: ELF file, 2 modules, 4 entries");
}

#[test]
fn inspect_marks_each_gpu_native_jit_or_no() {
    let (code, text) = run("inspect tiny-12.9-default.fatbin --kernels");
    for line in [
        "\nsm_75 T4, RTX 2080 no\n",
        "\nsm_89 L4, RTX 4090 native 12.0 (r525) sm_80\n",
        "\nsm_87 Jetson Orin native 13.2 (r595) sm_80\n",
        "\nsm_90 H100, H200 native 12.0 (r525) sm_90a\n",
        "\nlater JIT compute_80\n",
        " 4 8 8 4 axpy\n",
    ] {
        expect((code, text.clone()), 0, line);
    }
    assert!(!text.contains('\x1b'), "no colour in a pipe");
    expect(run("inspect host-rust.so"), 0, "\nsm_80 A100, A30 no none in 1 of 2 modules\n");
}

#[test]
fn the_json_keeps_its_shape() {
    let found = json("inspect second-13.5-size.fatbin --kernels --json");
    assert_eq!((&found["schema"], &found["format"]), (&json!(1), &json!("fatbin")));
    let module = json!({
        "kind": "fatbin", "origin": "file", "member": null, "offset": 0, "size": 968, "ignored": null,
    });
    assert_eq!(found["modules"], json!([module]));
    let kernel = json!({
        "name": "scale", "demangled": null, "param_sizes": [4, 8], "registers": 8, "shared_bytes": 0,
        "constant_bytes": 544, "stack_bytes": 0, "max_threads": null, "cluster": null,
    });
    let entry = json!({
        "module": 0, "kind": "elf", "target": "sm_90", "version": "1.8", "compression": "zstd",
        "grouped": false, "debug": false, "identifier": null, "offset": 16, "stored_size": 888,
        "size": 3448, "kernels": [kernel],
    });
    assert_eq!(found["entries"], json!([entry]));
    let gpu = json!({
        "gpu": "sm_90", "architecture": "Hopper", "products": ["H100", "H200", "GH200", "H800", "H20"],
        "runs": "native", "targets": ["sm_90"], "oldest_driver": "13.0", "modules_without_code": [],
    });
    assert!(found["gpus"].as_array().unwrap().contains(&gpu), "{found}");
}

#[test]
fn kernels_stay_with_their_entries_and_are_null_where_unknown() {
    let found = json("inspect host-13.0.so --kernels --json");
    let entries = found["entries"].as_array().unwrap().iter();
    let pairs: Value = entries.map(|e| json!([e["target"], e["kernels"][0]["name"]])).collect();
    let expected =
        [["compute_80", "axpy"], ["sm_80", "axpy"], ["compute_80", "scale"], ["sm_80", "scale"]];
    assert_eq!(pairs, json!(expected));
    let lto = |options| {
        json(&format!("inspect tiny-13.5-lto.fatbin {options}"))["entries"][0]
            .get("kernels")
            .cloned()
    };
    assert_eq!((lto("--json"), lto("--json --kernels")), (None, Some(Value::Null)));
}

#[test]
fn check_exits_1_with_the_reason() {
    let check = |options| run(&format!("check tiny-12.9-default.fatbin {options}"));
    expect(
        check("--gpu sm_86 --gpu h100 --driver 12.4 --no-jit"),
        0,
        "ok sm_90 (H100, H200): native",
    );
    expect(check("--gpu b200,orin"), 0, "JIT, from compute_80; driver 12.9 (r575) or later");
    expect(check("--gpu orin --driver 13.0"), 0, "JIT, from compute_80");
    expect(check("--gpu v100"), 1, "Build it for sm_70 too, with a toolkit older than CUDA 13.");
    expect(check("--gpu a100 --gpu t4"), 1, "none of which runs on sm_75. Build it for sm_75 too.");
    expect(check("--gpu b200 --no-jit"), 1, "would need JIT from compute_80");
    expect(
        check("--gpu orin --driver 550.54"),
        1,
        "is PTX 8.8 and needs a driver for CUDA 12.9 (r575) or later, not 12.4",
    );
    expect(
        run("check tiny-12.1-default.fatbin --gpu b200 --driver 12.4"),
        1,
        "this GPU needs a driver for CUDA 12.8",
    );
    expect(run("check tiny-13.5-lto.fatbin --gpu a100"), 1, "device linker");
    expect(check("--gpu h1000"), 2, "not a known GPU");
}

#[test]
fn check_fails_if_any_one_module_would_not_run() {
    expect(run("check host-rust.so --gpu h100"), 0, "JIT");
    expect(run("check host-rust.so --gpu a100"), 1, "module 1: it has code for sm_90 only");
    let found = json("check host-rust.so --gpu a100,h100 --json");
    let verdicts =
        json!([found["ok"], found["gpus"][0]["problems"][0]["modules"], found["gpus"][1]["ok"]]);
    assert_eq!(verdicts, json!([false, [1], true]));
}

#[test]
fn what_the_link_step_leaves_behind_has_no_say() {
    let ignored = |file| {
        let found = json(&format!("inspect {file} --json"));
        found["modules"].as_array().unwrap().iter().map(|m| m["ignored"].clone()).collect::<Value>()
    };
    assert_eq!(ignored("host-12.9-rdc.so"), json!([null, "linked", "linked"]));
    assert_eq!(ignored("host-13.5-rdc.o"), json!([null]));
    assert_eq!(ignored("host-13.0-stub.so"), json!(["stub", null]));
    expect(run("check host-13.0-stub.so --gpu h100"), 0, "JIT, from compute_80");
}

#[test]
fn a_file_with_no_device_code_says_so_and_passes_no_check() {
    let without_section = replaced(sample("host-pe.dll"), b".nv_fatb", b".rdata\0\0");
    let plain = replaced(without_section, b"\x50\xED\x55\xBA", b"none");
    for bytes in [plain, sample("empty-13.5.fatbin")] {
        let dir = holding(&bytes);
        expect(run_in(dir.path(), "inspect input"), 0, "no device code");
        expect(run_in(dir.path(), "check input --gpu t4"), 1, "no device code");
        expect(run_in(dir.path(), "extract input --out out"), 1, "no device code");
    }
}

#[test]
fn a_file_that_cannot_be_read_exits_2() {
    let dir = holding(&sample("tiny-12.1-all.fatbin")[..700]);
    for command in ["inspect", "check --gpu t4", "extract --out out"] {
        expect(
            run_in(dir.path(), &format!("{command} input")),
            2,
            "error: input: truncated at offset 0x0",
        );
        expect(run_in(dir.path(), &format!("{command} missing")), 2, "error: missing: ");
        expect(run_in(dir.path(), &format!("{command} .")), 2, "this is a folder");
    }
    let dir = holding(&replaced(sample("attrs-13.5.fatbin"), b"\x28\xB5\x2F\xFD", b"oops"));
    for command in ["inspect --kernels", "check --gpu h100", "extract --out out"] {
        expect(run_in(dir.path(), &format!("{command} input")), 2, "corrupt at offset 0x");
    }
}

#[test]
fn extract_writes_what_nvcc_wrote_under_cuobjdumps_names() {
    let dir = holding(&sample("tiny-13.0-default.fatbin"));
    expect(run_in(dir.path(), "extract input --out a/b"), 0, "input.2.sm_90a.cubin\n");
    let out = dir.path().join("a/b");
    assert_eq!(
        files_in(&out),
        ["input.1.sm_80.cubin", "input.1.sm_80.ptx", "input.2.sm_90a.cubin"]
    );
    assert_eq!(
        fs::read(out.join("input.2.sm_90a.cubin")).unwrap(),
        sample("tiny-13.0-sm90a.cubin")
    );
    let ptx = fs::read_to_string(out.join("input.1.sm_80.ptx")).unwrap();
    assert!(ptx.len() == 813 && ptx.ends_with("}\n\n"), "cuobjdump writes 813 bytes");

    expect(
        run_in(dir.path(), "extract input --out one --target compute_80 --json"),
        0,
        "\"size\":813",
    );
    assert_eq!(files_in(&dir.path().join("one")), ["input.1.sm_80.ptx"]);
    expect(
        run_in(dir.path(), "extract input --out none --target sm_75"),
        1,
        "no entry has such a target",
    );
    expect(run_in(dir.path(), "extract input --out input"), 2, "cannot make the folder input");
}

#[test]
fn a_name_inside_the_file_never_chooses_the_path() {
    let dir = holding(&replaced(sample("tiny-13.5-strings.fatbin"), b"abcdefgh", b"../x/../"));
    expect(run_in(dir.path(), "inspect input"), 0, "../x/../");
    expect(run_in(dir.path(), "extract input --out out"), 0, "input.1.sm_80.ptx");
    assert_eq!(files_in(dir.path()), ["input", "out"]);
    assert_eq!(files_in(&dir.path().join("out")), ["input.1.sm_80.cubin", "input.1.sm_80.ptx"]);
}

#[test]
fn control_characters_in_names_are_escaped() {
    let kernel = replaced(sample("tiny-13.0-sm90a.cubin"), b"axpy", "\x1b\n\u{9b}".as_bytes());
    let dir = holding(&kernel);
    expect(run_in(dir.path(), "inspect input --kernels"), 0, r"\u{1b}\n\u{9b}");
    expect(run_in(dir.path(), "inspect input --kernels --json"), 0, r#""\u001b\n\u009b""#);
    let dir =
        holding(&replaced(sample("tiny-13.5-strings.fatbin"), b"abcdefgh", b"\x1b]0;abc\x07"));
    expect(run_in(dir.path(), "inspect input"), 0, r"\u{1b}]0;abc\u{7}");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    for (args, code) in [
        ("inspect host-13.0.so", 0),
        ("inspect host-13.0.so --json", 0),
        ("check host-13.0.so --gpu t4", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(&samples(), args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), Vec::new()), "{args}");
    }
}

#[test]
fn colour_can_be_forced_into_a_pipe() {
    let mut check = command(&samples(), "check host-13.0.so --gpu a100");
    let output = check.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(output.stdout.starts_with(b"\x1b[32mok\x1b[0m"), "{output:?}");
}

#[test]
fn a_module_that_fails_is_named_if_it_has_a_name() {
    expect(run("check tiny-13.5-strings.fatbin --gpu sm_60"), 1, "module 0 (abcdefgh): ");
}

#[test]
fn check_fails_on_an_unlinked_cubin_unless_it_is_meant() {
    for file in ["tiny-13.5-rdc.fatbin --gpu a100", "attrs-13.5-sm90-rdc.cubin --gpu h100"] {
        expect(run(&format!("check {file}")), 1, "has not been through the device linker");
        expect(run(&format!("check {file} --relocatable 0")), 0, "ok");
    }
    expect(run("check attrs-13.5-sm90-linked.cubin --gpu h100"), 0, "ok");
    expect(run("check host-13.5-rdc.o --gpu a100"), 0, "ok");
}

#[test]
fn a_module_can_be_optional_on_some_gpus() {
    let both = [sample("tiny-13.5-strings.fatbin"), sample("tiny-13.5-concat.fatbin")].concat();
    let dir = holding(&both);
    let check = |options: &str| run_in(dir.path(), &format!("check input {options}"));
    expect(check("--gpu t4"), 1, "FAIL");
    expect(check("--gpu t4 --optional abc*"), 0, "; without the optional module 0 (abcdefgh)");
    expect(check("--gpu t4 --optional 0:v100,T4 --json"), 0, r#""without":[0]"#);
    expect(check("--gpu t4 --optional 0:v100"), 1, "FAIL");
    expect(check("--gpu v100 --optional 0"), 1, "module 1");
    expect(check("--gpu t4 --optional flash"), 2, "no module is named flash");
    expect(check("--gpu t4 --optional 0:t9000"), 2, "not a known GPU");
}
