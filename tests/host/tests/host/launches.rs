//! What host code computes on the simulator, in a program that plain Cargo built.

use test_support::{Ran, sim};

use crate::CALLS;

fn call(gpu: &str, name: &str) -> Ran {
    Ran::of(sim("exec --gpu").args([gpu, CALLS, name]))
}

#[test]
fn a_launch_arrives_with_its_shape_its_arguments_and_a_constant_that_the_host_set() {
    // The first has machine code with its own PTX, and the second only PTX.
    for gpu in ["h100", "b200"] {
        call(gpu, "scale").ok().says(&["0: 12 12\n"]).never_says(&["note:"]);
    }
}

#[test]
fn each_instance_of_a_private_template_gets_its_own_code_and_the_struct() {
    call("h100", "ramps").ok().says(&["0: 3 3.5\n"]);
}

#[test]
fn a_device_linked_kernel_runs_from_the_parts_that_it_was_linked_from() {
    // With no machine code for it, the driver links the parts' PTX.
    call("h100", "linked").ok().says(&["0: 4 2\n"]);
}

#[test]
fn the_runtimes_errors_come_back_to_rust() {
    call("h100", "scale-nothing").ok().says(&["9: 2 2\n"]);
    // The library has no code for this GPU, so setting its constant gives `NoKernelImageForDevice`.
    assert!(!call("t4", "scale").says(&["left: 209"]).success);
}

#[test]
fn machine_code_with_no_ptx_is_refused_by_name() {
    let ran = call("a100", "scale").says(&["machine code with no PTX", "`weights`", "sm_80"]);
    assert!(!ran.success);
}
