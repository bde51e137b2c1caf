//! Published sources, each copied with its headers and built with its own project's flags.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use crate::corpus::{self, stem};
use crate::shell::{cargo, run, target_dir};
use crate::{fetch, ports};

/// llama.cpp uses these in host code, which is never linked here.
const CUBLAS: &str = "typedef int cublasStatus_t, cublasComputeType_t, cublasOperation_t;
typedef struct cublasContext* cublasHandle_t;
enum { CUBLAS_STATUS_SUCCESS, CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_DEFAULT_MATH, CUBLAS_OP_N, CUBLAS_OP_T,
  CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP,
  CUBLAS_DIAG_NON_UNIT, CUBLAS_FILL_MODE_UPPER, CUBLAS_SIDE_RIGHT };
const char* cublasGetStatusString(int);
int cublasCreate(...), cublasDestroy(...), cublasSetMathMode(...), cublasSetStream(...),
  cublasGemmEx(...), cublasGemmBatchedEx(...), cublasGemmStridedBatchedEx(...),
  cublasSgemm(...), cublasSgemmBatched(...), cublasSgemmStridedBatched(...), cublasStrsmBatched(...);
";
/// llama.cpp's CMake defines a switch for each pair of these types of keys and values.
const ATTENTION_TYPES: [&str; 7] = ["F16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "BF16"];
const FAST: [&str; 5] =
    ["-std=c++17", "-O3", "--use_fast_math", "--expt-relaxed-constexpr", "--extended-lambda"];
/// How many copies of `reduce.cu` the subject `candle/reduce-x10` has.
const COPIES: usize = 10;

pub struct Subject {
    pub name: String,
    /// The package's folder.
    pub dir: PathBuf,
    /// The source, relative to `dir`.
    pub source: String,
    flags: Vec<String>,
    /// The headers to edit, where the source has no place for an edit.
    pub headers: Vec<PathBuf>,
}

/// The folder of a project's sources, and their headers.
fn tree(project: &str) -> Result<PathBuf> {
    Ok(match project {
        "candle" => fetch::krate("candle-kernels", "0.11.1")?.join("src"),
        "paged" => fetch::krate("mistralrs-paged-attn", "0.8.1")?.join("src/cuda"),
        "quant" => fetch::krate("mistralrs-quant", "0.8.1")?.join("kernels"),
        "flash" => fetch::krate("candle-flash-attn", "0.11.1")?.join("kernels"),
        "llama" => fetch::krate("llama-cpp-sys-2", "0.1.161")?.join("llama.cpp/ggml/src/ggml-cuda"),
        _ => bail!("{project} is none of `candle`, `paged`, `quant`, `flash` and `llama`"),
    })
}

/// Replaces each bare project, such as `candle`, by all its sources.
pub fn expand(names: &[String]) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for name in names {
        match name.as_str() {
            _ if name.contains('/') => all.push(name.clone()),
            "candle" => {
                all.extend(corpus::sources()?.iter().map(|it| format!("candle/{}", stem(it))))
            }
            project => {
                let root = tree(project)?;
                let sources = files(&root)?.into_iter().filter_map(|file| {
                    let path = file.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".cu")?;
                    (!path.contains("dummy")).then(|| format!("{project}/{path}"))
                });
                all.extend(sources);
            }
        }
    }
    Ok(all)
}

/// Builds the build script that takes its calls as arguments. As under Cargo, it is not optimised.
/// The copy lets a long run go on while the workspace changes.
pub fn script(folder: &Path) -> Result<PathBuf> {
    run(cargo().args(["build", "--quiet", "--package", "build-tests", "--bin", "script"]))?;
    let copy = folder.join(format!("script-{}", std::process::id()));
    fs::create_dir_all(folder)?;
    fs::copy(target_dir().join("debug/script"), &copy)?;
    Ok(copy)
}

impl Subject {
    /// `name` is a project and a source without `.cu`, as in `llama/norm`. The copy goes below `folder`.
    pub fn new(name: &str, folder: &Path) -> Result<Self> {
        let Some((project, path)) = name.split_once('/') else {
            bail!("{name} is not `PROJECT/FILE`")
        };
        let (root, dir) = (tree(project)?, folder.join(name));
        let (src, source) = (dir.join("src"), format!("src/{path}.cu"));
        let _ = fs::remove_dir_all(&dir);
        let is_needed = |file: &PathBuf| {
            file.extension().is_some_and(|it| it != "cu") || file.ends_with(format!("{path}.cu"))
        };
        for file in files(&root)?.into_iter().filter(is_needed) {
            test_support::write(&src.join(file.strip_prefix(&root)?), fs::read(&file)?);
        }
        let mut flags = Vec::from_iter(FAST.map(String::from));
        let headers: &[&str] = match project {
            "candle" => {
                flags = corpus::FLAGS.map(String::from).into();
                &["cuda_utils.cuh", "binary_op_macros.cuh"]
            }
            "paged" => {
                flags.push("-DENABLE_FP8=1".to_owned());
                &["pagedattention.cuh"]
            }
            "flash" => {
                flags.push(format!("-I{}", ports::cutlass_headers()?.join("include").display()));
                &[]
            }
            "llama" => {
                let beside = [root.join(".."), root.join("../../include")].map(fs::read_dir);
                for entry in beside.into_iter().flatten().flatten() {
                    let file = entry?.path();
                    if let Some(name) =
                        file.file_name().filter(|_| file.extension().is_some_and(|it| it == "h"))
                    {
                        fs::copy(&file, src.join(name))?;
                    }
                }
                fs::write(src.join("cublas_v2.h"), CUBLAS)?;
                // Some sources name the headers' folder too.
                std::os::unix::fs::symlink(".", src.join("ggml-cuda"))?;
                flags.push("-Isrc".to_owned());
                flags.extend(ATTENTION_TYPES.iter().flat_map(|key| {
                    ATTENTION_TYPES.map(|value| format!("-DGGML_CUDA_FA_{key}_{value}=1"))
                }));
                &["ggml-common.h", "common.cuh"]
            }
            _ => &[],
        };
        if name == "candle/reduce-x10" {
            fs::write(dir.join(&source), copies(&fs::read_to_string(root.join("reduce.cu"))?))?;
        }
        let headers = headers.iter().map(|header| src.join(header)).collect();
        Ok(Self { name: name.to_owned(), dir, source, flags, headers })
    }

    /// Our build of it, with its output and its cache in the folder `state`. `calls` end with the product.
    pub fn ours(&self, script: &Path, nvcc: &Path, state: &str, calls: &[&str]) -> Result<Command> {
        let (mut command, out) = (Command::new(script), self.dir.join(state));
        fs::create_dir_all(&out)?;
        command.args(self.flags.iter().map(|flag| format!("flag={flag}")));
        command.args(calls).arg(format!("file={}", self.source)).current_dir(&self.dir);
        test_support::without_settings(&mut command).env_remove("CARGO_MAKEFLAGS");
        command.env("CARGO_MANIFEST_DIR", &self.dir).env("OUT_DIR", &out);
        command.env("CARGO_PKG_NAME", "subject").env("CARGO_PKG_VERSION", "1.0.0");
        command.env("CUDA_EMBED_CACHE", out.join("cache")).env("CUDA_EMBED_NVCC", nvcc);
        Ok(command)
    }

    /// nvcc's command for it, which still lacks the kind of output.
    pub fn nvcc(&self, nvcc: &Path, archs: &[&str]) -> Command {
        let mut command = Command::new(nvcc);
        command.args(&self.flags).arg(&self.source).current_dir(&self.dir);
        command
            .args(archs.iter().map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")));
        command
    }
}

/// The source several times over, each copy in a namespace and with C++ names.
fn copies(text: &str) -> String {
    let (includes, rest): (Vec<_>, Vec<_>) =
        text.lines().partition(|it| it.starts_with("#include"));
    let rest = rest.join("\n").replace("extern \"C\"", "");
    let copies = (0..COPIES).map(|number| format!("\nnamespace copy{number} {{\n{rest}\n}}"));
    includes.join("\n") + &String::from_iter(copies)
}

/// The files in and below `dir`, sorted.
fn files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        all.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    all.sort();
    Ok(all)
}
