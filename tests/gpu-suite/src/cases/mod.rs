//! The cases, one file for each topic.

pub mod basics;
mod cublas;
mod dispatch;
mod errors;
mod hardware;
pub mod images;
mod incremental;
mod interop;
mod libraries;
mod options;
mod shapes;
mod shared;
mod types;
mod variables;

use crate::case::Case;

/// One case for each mechanism. The earlier a case stands, the more of the product rests on it.
const FIRST: [&str; 16] = [
    "saxpy_matches_the_cpu",
    "a_library_launches_a_template_with_a_struct",
    "the_ptx_fallback_runs",
    "a_call_across_files_is_linked",
    "a_device_linked_library_calls_across_files",
    "candles_argument_lists_run",
    "variables_are_written_and_read",
    "all_the_shared_memory_that_attributes_gives_can_be_used",
    "a_first_launch_is_captured",
    "a_library_uses_the_per_thread_stream",
    "threads_race_to_the_first_launch_on_every_gpu",
    "a_module_for_another_gpu_names_both",
    "preload_passes_over_absent_kernels",
    "all_gpus_share_a_managed_variable",
    "code_for_sm_90a_runs_on_hopper",
    "cublas_runs_between_two_kernels",
];

/// The cases that tell the most, in that order, and the others.
pub fn by_priority() -> (Vec<Case>, Vec<Case>) {
    let named = |name| all().find(|case| case.name == name).expect("FIRST names only cases");
    let shards = incremental::CASES[0].name;
    let first = Vec::from_iter(FIRST.into_iter().chain([shards, types::CASES[0].name]).map(named));
    let rest = all().filter(|case| first.iter().all(|it| it.name != case.name)).collect();
    (first, rest)
}

pub fn all() -> impl Iterator<Item = Case> {
    let topics = [
        basics::CASES,
        dispatch::CASES,
        shapes::CASES,
        options::CASES,
        hardware::CASES,
        variables::CASES,
        interop::CASES,
        images::CASES,
        incremental::CASES,
        libraries::CASES,
        cublas::CASES,
        errors::CASES,
        types::CASES,
        shared::CASES,
    ];
    topics.into_iter().flatten().copied()
}
