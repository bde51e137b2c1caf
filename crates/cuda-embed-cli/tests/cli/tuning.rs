//! `kernels`, `asm` and `diff`, on code that the real nvcc compiles.

use std::sync::OnceLock;

use serde_json::json;

use crate::*;

const SOURCE: &str = r#"
template <int N> __device__ __forceinline__ float churn(float* p, int n) {
    float a[N];
    double d[4] = {p[0], p[1], p[2], p[3]};
    _Pragma("unroll") for (int i = 0; i < N; i++) a[i] = p[i * n + threadIdx.x];
    _Pragma("unroll 1") for (int j = 0; j < n; j++) {
        _Pragma("unroll") for (int i = 0; i < N; i++) a[i] = a[i] * a[(i + 7) % N] + j;
        _Pragma("unroll") for (int i = 0; i < 4; i++) d[i] *= d[(i + 1) % 4];
    }
    float sum = d[0] + d[1] + d[2] + d[3];
    _Pragma("unroll") for (int i = 0; i < N; i++) sum += a[i];
    return sum;
}
__device__ __noinline__ float helper(float* p, int n) { return churn<40>(p, n); }
extern "C" __global__ void spills(float* p, int n) { *p = churn<SIZE>(p, n); }
extern "C" __global__ void calls(float* p, int n) { *p = helper(p, n); }
namespace img {
template <class T> __global__ void tile(T* p, int n) {
    __shared__ T shared[250];
    shared[threadIdx.x] = p[threadIdx.x] * SCALE;
    __syncthreads();
    *p = shared[n];
}
template __global__ void tile<float>(float*, int);
template __global__ void tile<EXTRA>(EXTRA*, int);
}
"#;

/// Runs nvcc in `dir`, and gives what it said.
pub fn nvcc(dir: &Path, args: &str) -> String {
    let mut nvcc = Command::new(std::env::var_os("CUDA_EMBED_NVCC").unwrap_or("nvcc".into()));
    let output = nvcc.args(args.split(' ')).current_dir(dir).output();
    let output = output.expect("these tests need nvcc; run them with `cargo xtask test`");
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

/// A folder with `old`, `new` and `linked`, and what ptxas said of `new`.
fn built() -> &'static (PathBuf, String) {
    static BUILT: OnceLock<(PathBuf, String)> = OnceLock::new();
    BUILT.get_or_init(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tuning");
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join("k.cu"), SOURCE.replace('\n', "\r\n")).unwrap();
        let nvcc = |args: &str| nvcc(&dir, &format!("{args} -maxrregcount=32"));
        nvcc("-fatbin -arch=sm_80 -DSIZE=4 -DSCALE=3 -DEXTRA=int k.cu -o old");
        let new = "-DSIZE=48 -DSCALE=5 -DEXTRA=double k.cu";
        nvcc(&format!("-cubin -rdc=true -arch=sm_80 {new} -o unlinked.cubin"));
        nvcc("-dlink -cubin -arch=sm_80 -cudadevrt=none unlinked.cubin -o linked");
        let targets = "-gencode=arch=compute_80,code=[sm_80,sm_90,sm_120,compute_80]";
        let said = nvcc(&format!(
            "-fatbin {targets} -Xfatbin=-compress-all -lineinfo -Xptxas=-v {new} -o new"
        ));
        (dir, said)
    })
}

fn tune(args: &str) -> (i32, String) {
    run_in(&built().0, args)
}

fn rows(args: &str) -> Vec<Value> {
    let listing: Value = tune(&format!("kernels --json {args}")).1.parse().unwrap();
    listing["kernels"].as_array().unwrap().clone()
}

#[test]
fn every_figure_is_what_ptxas_reported() {
    let rows = rows("new");
    let reports: Vec<_> = built().1.split("Compiling entry function '").skip(1).collect();
    assert_eq!((reports.len(), rows.len()), (12, 12));
    for report in reports {
        let [symbol, _, target, text] = report.splitn(4, '\'').collect::<Vec<_>>()[..] else {
            panic!()
        };
        let row =
            rows.iter().find(|row| row["symbol"] == symbol && row["target"] == target).unwrap();
        // A report goes on to the functions that the kernel calls.
        let sum = |label: &str| {
            let number = |(at, _)| text[..at].rsplit(' ').next().unwrap().parse::<u64>().unwrap();
            text.match_indices(label).map(number).sum::<u64>()
        };
        for (field, label) in [
            ("registers", " registers"),
            ("spill_store_bytes", " bytes spill stores"),
            ("spill_load_bytes", " bytes spill loads"),
            ("stack_bytes", " bytes cumulative stack size"),
            ("own_shared_bytes", " bytes smem"),
            ("barriers", " barriers"),
        ] {
            assert_eq!(row[field], sum(label), "{field} of {symbol} for {target}");
        }
        assert_eq!(row["spill_store_bytes"] == 0, symbol.contains("tile"));
    }
}

#[test]
fn the_spills_of_a_linked_callee_count_for_its_caller() {
    assert!(rows("calls linked")[0]["spill_store_bytes"].as_u64().unwrap() > 0);
    assert_eq!(rows("tile linked")[0]["spill_store_bytes"], 0);
}

#[test]
fn a_pattern_a_target_and_a_gpu_narrow_the_list() {
    let listed = |args: &str| {
        let row = |row: &Value| format!("{} {}", row["name"], row["target"]).replace('"', "");
        rows(args).iter().map(row).collect::<Vec<_>>()
    };
    let both = ["img::tile<double> sm_90", "img::tile<float> sm_90"];
    assert_eq!(listed("tile new --arch 9.0"), both);
    assert_eq!(listed("new img::* --arch SM_90"), both);
    assert_eq!(listed("*float* new --gpu rtx4090"), ["img::tile<float> sm_80"]);
    expect(tune("kernels til new"), 1, "til; the nearest names are `img::tile<");
    assert_eq!(listed("tile<f32>(float*,int32_t) new --arch 90"), ["img::tile<float> sm_90"]);
    expect(tune("kernels new --arch 75"), 1, "it has sm_80 sm_90 sm_120 compute_80");
    expect(tune("kernels new --gpu b200"), 0, "PTX has no figures");
}

#[test]
fn occupancy_names_its_limit() {
    let occupancy = |args: &str| rows(&format!("tile<float> new {args}"))[0]["occupancy"].clone();
    let wanted = json!({
        "block_threads": 256, "blocks": 2, "warps": 16, "max_warps": 48, "limited_by": ["shared_memory"],
    });
    assert_eq!(occupancy("--gpu a10 --block 16x16 --shared 40000"), wanted);
    expect(
        tune("kernels tile<float> new --gpu a100 --block 32"),
        0,
        " 32 50% blocks img::tile<float>",
    );
    expect(run("kernels bounded attrs-13.5.fatbin --block 256"), 0, " 0% launch bounds ");
    expect(tune("kernels new --block 2000"), 2, "1 to 1024 threads");
}

#[test]
fn asm_prints_one_kernel_with_its_source_lines() {
    let quoted = "k.cu:21 __syncthreads();\n";
    let sass = tune("asm tile<float> new");
    for part in
        ["// img::tile<float> for sm_120; --arch also takes sm_80 sm_90\n", quoted, "BAR.SYNC"]
    {
        expect(sass.clone(), 0, part);
    }
    assert!(!sass.1.contains("STL"), "that is in another kernel");
    let ptx = tune("asm tile<float> new --ptx");
    expect(ptx.clone(), 0, &format!("{quoted} bar.sync 0;"));
    assert_eq!(ptx.1.matches(".entry").count(), 1);

    let listing: Value = tune("asm spills old --json").1.parse().unwrap();
    let is_instruction = |line: &&Value| line["text"].as_str().unwrap().ends_with(';');
    let instructions = listing["lines"].as_array().unwrap().iter().filter(is_instruction).count();
    assert_eq!(rows("spills old")[0]["code_bytes"], instructions * 16);
    expect(tune("asm tile new"), 2, "2 kernels match");
    expect(tune("asm absent new"), 1, "no kernel of new matches absent");
}

/// pip is a script here, which puts the installed nvdisasm where the wheel has it.
#[test]
#[cfg(unix)]
fn asm_fetches_the_disassembler_once_if_there_is_none() {
    let (home, cubin) = (TempDir::new().unwrap(), samples().join("attrs-13.5-sm90.cubin"));
    let real = which::which("nvdisasm").expect("run these tests with `cargo xtask test`");
    std::os::unix::fs::symlink("/bin/sh", home.path().join("python3")).unwrap();
    let asm = |pip: &str| {
        // The shell takes `-m pip` for an option and a script's name.
        fs::write(home.path().join("pip"), pip).unwrap();
        let mut asm = command(home.path(), "asm bounded");
        asm.arg(&cubin).env_clear().env("HOME", home.path()).env("PATH", home.path());
        let output = asm.env("REAL", &real).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    };
    expect(asm("exit 1"), 2, "cannot install nvdisasm");
    let install = r#"until [ "$1" = --target ]; do shift; done
        case "$3" in nvidia-cuda-nvdisasm==*) ;; *) exit 1; esac
        /bin/mkdir -p "$2/nvidia/cu13/bin" && /bin/ln -s "$REAL" "$2/nvidia/cu13/bin""#;
    expect(asm(install), 0, "EXIT");
    expect(asm("exit 1"), 0, "EXIT");
}

#[test]
fn diff_says_what_changed_and_fails_on_what_got_worse() {
    let (code, text) = tune("diff old new --arch 80");
    for part in ["\nworse sm_80 32 (+", "\nadded sm_80", "\nremoved sm_80", " img::tile<int>\n"] {
        expect((code, text.clone()), 1, part);
    }
    // Only a constant in its code differs.
    expect(tune("diff old new --arch 80 --kernels tile<float>"), 0, "1 changed, 0 the same.");
    expect(tune("diff old new --arch 80 --kernels tile<float> --fail-on change"), 1, "1 changed");
    expect(tune("diff new old --arch 80"), 0, " (-");
    expect(tune("diff old new --fail-on never --markdown"), 0, "| `img::tile<double>` |\n");
    expect(tune("diff new new --fail-on change"), 0, "Kernel builds: 12 the same.");
    expect(tune("diff old new --kernels absent"), 2, "no kernel of new matches absent");
    let comparison: Value = tune("diff old new --json").1.parse().unwrap();
    let first = &comparison["changes"][0];
    assert_eq!((&first["name"], &first["old"]["spill_store_bytes"]), (&json!("spills"), &json!(0)));
}

#[test]
fn a_name_stays_text_in_a_table_and_in_markdown() {
    let cubin = sample("attrs-13.5-sm90.cubin");
    let dir = holding(&replaced(cubin.clone(), b"bounded", b"a|`\x1b[2J"));
    fs::write(dir.path().join("old"), cubin).unwrap();
    expect(run_in(dir.path(), "diff old input --markdown"), 0, r"| `a\u{7c}\u{60}\u{1b}[2J` |");
    for args in ["kernels input", "kernels input --json", "diff old input", "asm a* input"] {
        assert!(!run_in(dir.path(), args).1.contains('\x1b'), "{args}");
    }
}

#[test]
fn a_corrupt_or_foreign_file_gets_a_clear_error_from_each_command() {
    let good = fs::read(built().0.join("new")).unwrap();
    let damaged = replaced(good.clone(), b"\x28\xB5\x2F\xFD", b"\0\0\0\0");
    let program = fs::read("/bin/true").unwrap_or_default();
    for (bytes, cause) in [
        (&good[..good.len() / 2], "input: truncated at offset"),
        (&damaged, "input: corrupt at offset"),
        (b"%PDF-1.7\n", "input: no device code: it is not a fatbin"),
        (&program, if program.is_empty() { "input: " } else { "input has no device code" }),
    ] {
        let dir = holding(bytes);
        for args in ["kernels input", "kernels tile input", "asm spills input", "diff input input"]
        {
            let (code, text) = run_in(dir.path(), args);
            assert!(
                code != 0 && text.starts_with("error: ") && text.contains(cause),
                "{args}: {text}"
            );
        }
    }
    for args in ["timings tiny.cu", "expand tiny.cu"] {
        expect(run(args), 2, "tiny.cu: only a package's build keeps this record");
    }
    expect(run("kernels absent.so"), 2, "absent.so: ");
    expect(run("kernels ."), 2, "this folder is no package");
}
