//! Programs that compare their kernels with code that we did not write.

use crate::{Program, source};

fn compile(name: &str, flags: &str) -> Program {
    Program::compile(&source(name), flags)
}

#[test]
fn right_code_gets_right_results_and_no_report_on_every_seed() {
    for (arch, name) in [(75, "T4 is 7.5"), (89, "L4 is 8.9"), (120, "RTX 5090 is 12.0")] {
        let program = compile("right.cu", &format!("-arch=sm_{arch}"));
        for seed in 0..4 {
            let printed = "thread 1:  2.50 text -1099511627776 0xff z %\n";
            program.passes(&format!("--gpu sm_{arch} --seed {seed}")).says(&[printed, name]);
        }
    }
}

#[test]
fn right_code_also_runs_unoptimised() {
    compile("right.cu", "-arch=sm_89 -G").passes("");
}

#[test]
fn cub_and_thrust_sort_scan_and_reduce_as_the_cpp_library_does() {
    let program = compile("cub.cu", "-arch=sm_89");
    program.passes("");
    program.passes("--seed 1");
}

#[test]
fn conversions_and_half_arithmetic_equal_nvidias_host_code() {
    // sm_90 has instructions for bf16 that sm_89 emulates.
    for arch in [89, 90] {
        compile("conversions.cu", &format!("-arch=sm_{arch}")).passes(&format!("--gpu sm_{arch}"));
    }
}

#[test]
fn rounding_modes_equal_the_cpus_and_libdevice_keeps_its_bounds() {
    compile("intrinsics.cu", "-arch=sm_89 -Xcompiler=-frounding-math").passes("");
}

#[test]
fn wmma_multiplies_in_every_type_shape_and_layout() {
    compile("tensor_cores.cu", "-arch=sm_89").passes("");
}
