//! Holds the rules to the installed toolkit's `cuda_occupancy.h`, and the table of GPUs to its
//! `cuda::arch_traits`, which the newest toolkits have.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::Write as _;
use std::process::Command;

use cuda_fatbin::Gpu;
use cuda_fatbin::occupancy::{Block, Multiprocessor};

const PROGRAM: &str = r#"
#include <cstdio>
#include <cuda_occupancy.h>
#if __has_include(<cuda/__device/arch_traits.h>)
#include <cuda/devices>
#define HAS_TRAITS
extern "C" const char* cudaGetErrorString(cudaError_t) { return "error"; }
#endif

int main() {
    cudaOccDeviceProp p;
    cudaOccFuncAttributes f;
    p.warpSize = 32, p.maxThreadsPerBlock = f.maxThreadsPerBlock = 1024, p.numSms = 1;
    p.regsPerMultiprocessor = 65536, p.sharedMemPerBlock = 48 << 10;
    f.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    int number, threads;
    while (scanf("%d %d %zu %zu %zu %d %d %d %zu %d", &number, &p.maxThreadsPerMultiprocessor,
                 &p.sharedMemPerMultiprocessor, &p.sharedMemPerBlockOptin, &p.reservedSharedMemPerBlock,
                 &p.regsPerBlock, &threads, &f.numRegs, &f.maxDynamicSharedSizeBytes, &f.numBlockBarriers) == 10) {
        p.computeMajor = number / 10, p.computeMinor = number % 10;
#ifdef HAS_TRAITS
        if (number != 72 && number != 101) {
            auto t = cuda::arch_traits_for(cuda::compute_capability(number));
            p.maxThreadsPerMultiprocessor = t.max_threads_per_multiprocessor;
            p.sharedMemPerMultiprocessor = t.max_shared_memory_per_multiprocessor;
            p.sharedMemPerBlockOptin = t.max_shared_memory_per_block_optin;
            p.reservedSharedMemPerBlock = t.reserved_shared_memory_per_block;
            p.regsPerBlock = t.max_registers_per_block;
        }
#else
        // Older calculators give sm_103 twice the barriers that later ones do.
        if (number == 103 && f.numBlockBarriers) {
            puts("unknown");
            continue;
        }
#endif
        cudaOccResult r;
        cudaOccDeviceState state;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &p, &f, &state, threads, f.maxDynamicSharedSizeBytes)) {
            puts("unknown");
            continue;
        }
        // Its own `limitingFactors` keeps those that a lower limit of barriers has overtaken.
        int limits[] = {r.blockLimitWarps, r.blockLimitRegs, r.blockLimitSharedMem, r.blockLimitBlocks, r.blockLimitBarriers};
        const char* names[] = {"Warps", "Registers", "SharedMemory", "Blocks", "Barriers"};
        printf("%d", r.activeBlocksPerMultiprocessor);
        for (int i = 0; i < 5; i++) if (limits[i] == r.activeBlocksPerMultiprocessor) printf(" %s", names[i]);
        puts("");
    }
}
"#;

#[test]
fn occupancy_agrees_with_nvidias_calculator_on_every_gpu() {
    let mut random = fastrand::Rng::with_seed(14);
    let gpus = (0..200).filter_map(|number| Multiprocessor::of(Gpu::new(number / 10, number % 10)));
    let (mut cases, mut input) = (Vec::new(), String::new());
    for sm in gpus.flat_map(|sm| [sm; 2000]) {
        let block = Block {
            threads: [random.u64(1..1100), random.u64(1..9) * 32][random.usize(..2)],
            registers: random.u64(..256) >> random.u32(..3),
            shared_bytes: random.u64(..240 << 10) >> random.u32(..20),
            barriers: random.u64(..17) >> random.u32(..5),
            max_threads: None,
        };
        let Block { threads, registers, shared_bytes, barriers, .. } = block;
        let device = [sm.number.into(), sm.max_warps * 32, sm.shared_bytes];
        let caps = [sm.max_block_shared_bytes(), sm.reserved_bytes(), sm.max_block_registers()];
        let figures = [&device[..], &caps, &[threads, registers, shared_bytes, barriers]].concat();
        figures.iter().for_each(|figure| write!(input, "{figure} ").unwrap());
        cases.push((sm, block));
    }

    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name);
    fs::write(path("main.cpp"), PROGRAM).unwrap();
    fs::write(path("input"), input).unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(&dir).output().expect("this test needs nvcc and g++");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let nvcc = std::env::var_os("CUDA_EMBED_NVCC").unwrap_or("nvcc".into());
    run(Command::new(nvcc).args(["-std=c++17", "-c", "main.cpp"]));
    run(Command::new("g++").args(["main.o", "-o", "main"]));
    let answers = run(Command::new(path("main")).stdin(File::open(path("input")).unwrap()));

    assert_eq!(answers.lines().count(), cases.len());
    let mut skipped = std::collections::BTreeSet::new();
    for ((sm, block), theirs) in cases.into_iter().zip(answers.lines()) {
        if theirs == "unknown" {
            skipped.insert(sm.number);
            continue;
        }
        let ours = sm.occupancy(block);
        let limits = String::from_iter(ours.limited_by.iter().map(|limit| format!(" {limit:?}")));
        assert_eq!(format!("{}{limits}", ours.blocks), theirs, "sm_{} {block:?}", sm.number);
    }
    assert!(skipped.len() <= 3, "{skipped:?}");
    for number in skipped {
        // The test harness would hide what `eprintln!` prints.
        let line = format!("skipped: sm_{number}, which this toolkit predates\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
}
