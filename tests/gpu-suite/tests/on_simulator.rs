//! The suite on the simulator, built as `cargo cuda-embed sim` builds it.

#![cfg(target_os = "linux")]

use test_support::{Ran, root, sim};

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

#[test]
fn every_case_passes_or_is_refused_by_name() {
    for gpu in ["h100", "t4"] {
        let ran =
            Ran::of(sim("run --quiet --package=gpu-suite --gpu").arg(gpu).current_dir(root()));
        let Ran { text, .. } = ran.says(&["GPU suite on the simulator: ", " 0 failed"]);
        assert!(text.matches("... passed").count() >= 60, "{text}");
        let (_, summary) = text.split_once("error: the simulator made").unwrap();
        for report in summary.lines().skip(1) {
            assert!(REPORTS.iter().any(|known| report.contains(known)), "{report}\n{text}");
        }
    }
}
