//! The driver's linker.

use cuda_embed_runtime::{Linker, Module, args};
use launch_tests::cuda_modules::MAIN;
use stand_in_driver::{last_launch, live};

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
