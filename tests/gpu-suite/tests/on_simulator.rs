//! The suite on the simulator, built as `cargo cuda-embed sim` builds it.

#![cfg(target_os = "linux")]

use test_support::{Ran, build_for_sim, sim};

/// What the simulator refuses on an H100, and the fault that one case causes on purpose.
const REPORTS: [&str; 7] = [
    "clusters",
    "wgmma",
    "dynamic parallelism",
    "textures",
    "(TMA",
    "`apply_plugin`",
    "uses a null pointer",
];

#[track_caller]
fn assert_passed_or_refused_by_name(ran: Ran, title: &str) -> Ran {
    let ran = ran.says(&[&format!("{title} on the simulator: "), " 0 failed"]);
    let text = &ran.text;
    assert!(text.matches("... passed").count() >= 60, "{text}");
    let (_, summary) = text.split_once("error: the simulator made").unwrap();
    for report in summary.lines().skip(1) {
        assert!(REPORTS.iter().any(|known| report.contains(known)), "{report}\n{text}");
    }
    ran
}

#[test]
fn every_case_passes_or_is_refused_by_name_and_the_bundle_compares_its_record() {
    let program = build_for_sim("t4", &["gpu-suite"]).join("gpu-suite");
    let suite = |gpu: &str| {
        let mut command = sim("exec --gpu");
        command.arg(gpu).arg(&program);
        command
    };
    assert_passed_or_refused_by_name(Ran::of(&mut suite("t4")), "GPU suite");

    build_for_sim("h100", &["gpu-suite"]);
    // One value of the record is moved by one ULP.
    let bundle = tempfile::tempdir().unwrap();
    let record = String::from_utf8(suite("h100").arg("--record").output().unwrap().stdout).unwrap();
    let (before, after) = record.split_once("ex2.approx.f32: ").unwrap();
    let moved = u32::from_str_radix(&after[..8], 16).unwrap() + 1;
    let edited = format!("{before}ex2.approx.f32: {moved:08x}{}", &after[8..]);
    std::fs::write(bundle.path().join("simulator.txt"), edited).unwrap();
    let ran = Ran::of(suite("h100").arg("--bundle").current_dir(&bundle));
    let ran =
        assert_passed_or_refused_by_name(ran, "GPU bundle").never_says(&["ended with"]).says(&[
            "ex2.approx.f32            255/256            1 ",
            "wmma tf32 into f32        256/256            0 ",
            "numerics ... passed",
            "cuLibraryGetKernel gives CUDA_ERROR_NO_BINARY_FOR_GPU",
            "its id changes, its address stays",
            "a_cooperative_grid_stride_fits_a_green_context ... passed",
            "a_library_uses_the_per_thread_stream ... passed",
        ]);
    let first_case = ran.text.lines().find(|line| line.starts_with("case "));
    assert_eq!(first_case, Some("case saxpy_matches_the_cpu ... passed"));
    assert_eq!(std::fs::read_to_string(bundle.path().join("gpu.txt")).unwrap(), record);
}
