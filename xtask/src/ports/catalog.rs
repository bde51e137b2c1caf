//! The crates, and the few lines that move each.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cutlass;
use crate::fetch;

/// A file, a regular expression, and what replaces each match.
pub type Edit = (&'static str, &'static str, &'static str);

#[derive(Clone, Copy)]
pub struct Port {
    /// The name on the command line.
    pub name: &'static str,
    pub krate: &'static str,
    pub version: &'static str,
    /// The one target that both sides build for.
    pub arch: &'static str,
    /// The `.cu` files to build, by name. Empty means all.
    pub only: &'static [&'static str],
    /// A part of the names of the functions that the other files define.
    pub left_out_symbols: Option<&'static str>,
    /// Parts of the names of the slowest files. All their kernels are templates, so their host
    /// code links without them.
    pub slow_files: &'static [&'static str],
    /// Whether both sides compile only the host code of those.
    pub has_fewer_kernels: bool,
    /// Fetches headers from elsewhere, and gives the variables that name their folders.
    pub headers: fn() -> Result<Vec<(&'static str, PathBuf)>>,

    /// The `[dependencies]` of the crate's own build script.
    pub own_script_needs: &'static str,
    /// Changes to that script, where it cannot run as published.
    pub own_script_edits: &'static [(&'static str, &'static str)],

    /// Our build script.
    pub script: &'static str,
    /// The Rust files that have extern blocks.
    pub rust_files: &'static [&'static str],
    /// Their `[dependencies]`.
    pub rust_needs: &'static str,
    /// What is put on each block.
    pub attribute: &'static str,
    /// The other changes that the move needs.
    pub edits: &'static [Edit],
    /// What the check must report after those.
    pub mismatches: &'static [&'static str],
    /// The changes that accept those mismatches.
    pub acceptances: &'static [Edit],
    /// How many functions the blocks declare and the check covers.
    pub functions: usize,
}

pub const ALL: [&Port; 6] =
    [&QUANT_STUBS, &QUANT, &RISC0, &FLASH_ATTN, &CANDLE_KERNELS, &PAGED_ATTN];
/// Parts of those that build in seconds.
pub const QUICK: [&Port; 1] = [&QUANT_STUBS];

const DEFAULTS: Port = Port {
    name: "",
    krate: "",
    version: "",
    arch: "80",
    only: &[],
    left_out_symbols: None,
    slow_files: &[],
    has_fewer_kernels: false,
    headers: || Ok(Vec::new()),
    own_script_needs: "anyhow = \"1\"\ncudaforge = \"=0.1.6\"",
    own_script_edits: &[],
    script: "",
    rust_files: &["src/ffi.rs"],
    rust_needs: "",
    attribute: "cuda_extern",
    edits: &[],
    mismatches: &[],
    acceptances: &[],
    functions: 0,
};

const CANDLE_KERNELS: Port = Port {
    name: "candle-kernels",
    krate: "candle-kernels",
    version: "0.11.1",
    slow_files: &["mmq_instance_"],
    script: include_str!("scripts/candle-kernels.rs"),
    rust_files: &["src/lib.rs", "src/ffi.rs"],
    edits: &[
        // Each module is a fatbin, where it was PTX text.
        ("src/lib.rs", r"mod ptx \{[^}]*\}", "cuda_embed_runtime::embed!();"),
        ("src/lib.rs", "&'static str", "&'static cuda_embed_runtime::Module"),
        ("src/lib.rs", "ptx::", "&cuda_modules::"),
    ],
    mismatches: &["`stream` is i64 in Rust"],
    acceptances: &[("src/ffi.rs", "stream: i64", "#[unchecked] $0")],
    functions: 49,
    ..DEFAULTS
};

const QUANT: Port = Port {
    name: "mistralrs-quant",
    krate: "mistralrs-quant",
    version: "0.8.1",
    slow_files: &["marlin_matmul_"],
    script: include_str!("scripts/mistralrs-quant.rs"),
    rust_files: &[
        "src/afq/ffi.rs",
        "src/bitsandbytes/ffi.rs",
        "src/blockwise_fp8/ffi.rs",
        "src/gemv/ffi.rs",
        "src/gguf/ffi.rs",
        "src/gptq/ffi.rs",
        "src/gptq/marlin_ffi.rs",
        "src/hqq/bitpack_ffi.rs",
        "src/hqq/ffi.rs",
        "src/mxfp4/ffi.rs",
        "src/rotary/ffi.rs",
        "src/scalar_fp8/ffi.rs",
        "src/utils/ffi.rs",
        "src/vector_fp8/ffi.rs",
    ],
    rust_needs: "float8 = \"0.7\"\nhalf = \"2\"\npaste = \"1\"",
    // Macros write these declarations, so the attribute goes into the macros.
    edits: &[
        ("src/afq/ffi.rs", r"pub fn \[<", "#[cuda_embed_runtime::cuda_extern] $0"),
        ("src/hqq/ffi.rs", r"pub\(crate\) fn \[<", "#[cuda_embed_runtime::cuda_extern] $0"),
    ],
    // hqq.cu tests `__CUDA_ARCH__` around host functions, so every build has their stubs.
    mismatches: &["`scale[_]` is f16 in Rust but u16", "`wq_packed[_]` is i32 in Rust but u8"],
    acceptances: &[
        ("src/hqq/ffi.rs", "cuda_extern", "cuda_extern(abi)"),
        ("src/hqq/ffi.rs", "wq_packed: ", "#[unchecked] $0"),
    ],
    functions: 278,
    ..DEFAULTS
};

/// Below sm_80 the crate builds stubs, and one has a parameter fewer than Rust passes. The whole
/// crate does not build for those GPUs, even with its own script: `afq.cu` needs bf16.
const QUANT_STUBS: Port = Port {
    name: "mistralrs-quant-stubs",
    arch: "75",
    only: &["dummy_marlin_kernel.cu", "hqq_bitpack.cu", "rotary.cu"],
    slow_files: &[],
    script: include_str!("scripts/mistralrs-quant-stubs.rs"),
    rust_files: &["src/gptq/marlin_ffi.rs", "src/hqq/bitpack_ffi.rs", "src/rotary/ffi.rs"],
    rust_needs: "",
    edits: &[],
    mismatches: &[
        "7 parameters in Rust but 6 in function `gptq_marlin_repack`",
        "no host function `awq_marlin_repack`",
    ],
    acceptances: &[("src/gptq/marlin_ffi.rs", r"pub\(crate\) fn", "#[unchecked] $0")],
    functions: 6,
    ..QUANT
};

pub const PAGED_ATTN: Port = Port {
    name: "mistralrs-paged-attn",
    krate: "mistralrs-paged-attn",
    version: "0.8.1",
    slow_files: &["pagedattention_v1_bf16", "pagedattention_v1_f32", "pagedattention_v2_"],
    script: include_str!("scripts/mistralrs-paged-attn.rs"),
    rust_files: &["src/cuda/ffi.rs"],
    mismatches: &["`block_tables[_]` is i32 in Rust but u32", "`context_lens[_]` is i32 in Rust"],
    acceptances: &[("src/cuda/ffi.rs", "(block_tables|context_lens): ", "#[unchecked] $0")],
    functions: 23,
    ..DEFAULTS
};

const RISC0: Port = Port {
    name: "risc0-sys",
    krate: "risc0-sys",
    version: "5.0.0-rc.1",
    headers: || {
        Ok(vec![
            ("DEP_BLST_C_SRC", fetch::krate("blst", "0.3.16")?.join("blst/src")),
            ("DEP_RISC0_SPPARK_ROOT", fetch::krate("risc0-sppark", "5.0.0")?),
        ])
    },
    own_script_needs: "risc0-build-kernel = { version = \"=5.0.0-rc.1\", default-features = false }",
    script: include_str!("scripts/risc0-sys.rs"),
    rust_files: &["src/cuda.rs"],
    rust_needs: "risc0-sppark = \"=5.0.0\"",
    attribute: r#"cuda_extern(abi, types = [by_value = SpparkError, "fr_t*" = DevicePointer<u8>])"#,
    mismatches: &["is u32 of 4 bytes in Rust but FpExt of 16 bytes"],
    acceptances: &[("src/cuda.rs", r"\w+: \*(const|mut) u32", "#[unchecked] $0")],
    functions: 11,
    ..DEFAULTS
};

const FLASH_ATTN: Port = Port {
    name: "candle-flash-attn",
    krate: "candle-flash-attn",
    version: "0.11.1",
    only: &["flash_api.cu", "flash_fwd_splitkv_hdim64_fp16_causal_sm80.cu"],
    left_out_symbols: Some("run_mha_fwd_"),
    headers: || Ok(vec![("CUDA_EMBED_HEADERS_CUTLASS", cutlass::headers()?)]),
    own_script_edits: &[
        (
            "KERNEL_FILES.iter().collect()",
            "KERNEL_FILES.iter().filter(|file| fs::exists(file).unwrap()).collect()",
        ),
        (
            ".with_cutlass(Some(CUTLASS_COMMIT))",
            ".include_path(std::env::var(\"CUDA_EMBED_HEADERS_CUTLASS\").unwrap() + \"/include\")",
        ),
    ],
    script: include_str!("scripts/candle-flash-attn.rs"),
    functions: 1,
    ..DEFAULTS
};

impl Port {
    pub fn with_fewer_kernels(self, on: bool) -> Self {
        Self { has_fewer_kernels: on && !self.slow_files.is_empty(), ..self }
    }

    /// Tells its builds apart from those of every other port.
    pub fn id(&self) -> String {
        let fewer = if self.has_fewer_kernels { "-fewer-kernels" } else { "" };
        format!("{}-{}-sm_{}{fewer}", self.name, self.version, self.arch)
    }

    pub fn package_name(&self) -> String {
        format!("ported-{}", self.name)
    }

    /// Copies the published crate, without the `.cu` files that are left out.
    pub fn copy_to(&self, dir: &Path) -> Result<()> {
        self.copy(&fetch::krate(self.krate, self.version)?, dir)
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let is_cuda = path.extension().is_some_and(|extension| extension == "cu");
            let is_left_out =
                is_cuda && !self.only.is_empty() && !self.only.iter().any(|only| name == *only);
            let is_slow =
                is_cuda && self.slow_files.iter().any(|part| name.to_string_lossy().contains(part));
            if path.is_dir() {
                self.copy(&path, &to.join(name))?;
            } else if is_slow && self.has_fewer_kernels {
                let text = fs::read_to_string(path)?;
                fs::write(to.join(name), format!("#ifndef __CUDA_ARCH__\n{text}\n#endif\n"))?;
            } else if !is_left_out && name != "Cargo.lock" {
                fs::write(to.join(name), fs::read(path)?)?;
            }
        }
        Ok(())
    }
}
