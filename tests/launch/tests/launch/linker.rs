//! The driver's linker.

use cuda_embed_runtime::{Linker, Module, args};
use launch_tests::cuda_modules::{LINKED, MAIN, PLUGIN_HOST, PLUGIN_USER};
use stand_in_driver::{jit_link, last_launch, live};

use crate::*;

const CALLER: &str = include_str!("../../../gpu-suite/kernels/plugin-caller.ptx");
const TRIPLE: &str = include_str!("../../../gpu-suite/kernels/plugin-triple.ptx");

#[test]
fn the_linker_gives_a_module_that_outlives_its_state() {
    on(Gpu::H100, |stream| {
        let linker = Linker::new(stream.context()).add(CALLER).add(TRIPLE.as_bytes());
        let module = linker.add(Module::from_bytes(PTX).unwrap()).link().unwrap();
        assert_eq!((count_calls("cuLinkAddData_v2"), live().link_states), (3, 0));
        unsafe { module.kernel("apply").unwrap().launch(&stream, one(), args![64u64]) }.unwrap();
        assert_eq!(last_launch().kernel, "apply");
    });
}

#[test]
fn a_link_error_names_the_input_and_has_the_log() {
    on(Gpu::T4, |stream| {
        let linker = || Linker::new(stream.context());
        let ampere = std::fs::read(sample("tiny-13.0-default.fatbin")).unwrap();
        let broken = PTX.replace('}', "");
        assert_error(linker().link(), ErrorKind::InvalidImage, &["no input"]);
        assert_error(linker().add(PTX).add("junk").link(), ErrorKind::InvalidImage, &["input 2"]);
        assert_error(linker().add(broken).link(), ErrorKind::Jit, &["input 1", "ptxas fatal"]);
        assert_error(linker().add(ampere).link(), ErrorKind::NoImage, &["sm_80", "T4", "sm_75"]);
        assert_error(
            linker().add(CALLER).link(),
            ErrorKind::Jit,
            &["Undefined reference to 'plugin'"],
        );
        assert_eq!(live().link_states, 0);
    });
}

#[test]
fn code_that_is_already_linked_is_refused_with_the_cure() {
    on(Gpu::H100, |stream| {
        let cubin = std::fs::read(sample("attrs-13.5-sm90-linked.cubin")).unwrap();
        for linked in [&cubin, MAIN.bytes()] {
            let result = Linker::new(stream.context()).add(CALLER).add(linked).link();
            assert_error(result, ErrorKind::InvalidImage, &["input 2", ".relocatable(true)"]);
        }
    });
}

/// Each module calls a function of the other, so both must have kept their device functions.
fn link_relocatable_modules_on_each_gpu() {
    // The H100 has machine code in the modules, and the others need their PTX.
    for stream in (0..3).map(stream) {
        let host = || Linker::new(stream.context()).add(&PLUGIN_HOST);
        for linker in [host().add(&PLUGIN_USER), host().add(TRIPLE)] {
            let module = linker.link().unwrap();
            let kernel = module.kernel("apply_plugin").unwrap();
            unsafe { kernel.launch(&stream, one(), args![64u64]) }.unwrap();
            assert_eq!(last_launch().kernel, "apply_plugin");
        }
        assert_error(host().link(), ErrorKind::Jit, &["Undefined reference to 'plugin'"]);
    }
}

const GPUS: [Gpu; 3] = [Gpu::H100, Gpu::A100, Gpu::B200];

#[test]
fn relocatable_modules_link_with_each_other_and_with_ptx() {
    Machine::new(&GPUS).test(link_relocatable_modules_on_each_gpu);
}

#[test]
#[ignore = "needs nvJitLink, in the file that NVJITLINK_LIBRARY names"]
fn nvidias_own_linker_links_relocatable_modules() {
    Machine::new(&GPUS).real_linker(jit_link::library()).test(link_relocatable_modules_on_each_gpu);
}

#[test]
#[ignore = "needs nvJitLink, in the file that NVJITLINK_LIBRARY names"]
fn nvidias_own_linker_finds_no_function_in_a_module_that_is_already_linked() {
    Machine::new(&[Gpu::H100]).real_linker(jit_link::library()).test(|| {
        let result = Linker::new(stream(0).context()).add(&PLUGIN_HOST).add(&LINKED).link();
        assert_error(result, ErrorKind::Jit, &["'plugin'", ".relocatable(true)"]);
    });
}
