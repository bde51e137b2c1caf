//! The workspace's examples, each of which checks its own results.

use test_support::{Ran, root, sim};

#[test]
fn every_example_passes_or_is_refused_by_name() {
    let names = [
        "saxpy",
        "inline",
        "nbody",
        "reduce",
        "tensor-cores",
        "host-library",
        "prebuilt-library",
        "host-launch",
        "timing",
    ];
    let packages = String::from_iter(names.map(|name| format!(" --package={name}")));
    let in_workspace = |args: &str| Ran::of(sim(args).current_dir(root()));
    in_workspace(&format!("exec cargo build --quiet{packages}")).ok();
    in_workspace(&format!("test --quiet --lib{packages}"))
        .ok()
        .says(&["1 passed"])
        .never_says(&["skipped"]);
    let built = test_support::target_dir().join("cuda-embed-sim/debug");
    for name in &names[..8] {
        let program = built.join(if *name == "prebuilt-library" { "square" } else { name });
        let ran = Ran::of(sim("exec").arg(program));
        match *name {
            "host-launch" => ran.fails_with(&["NVIDIA's static CUDA runtime"]),
            _ => ran.ok().says(&[&format!("{name}: ")]).never_says(&["note:"]),
        };
    }
    // The other two are workspaces of their own, which need CUTLASS and cuBLAS.
    assert_eq!(std::fs::read_dir(root().join("examples")).unwrap().count(), names.len() + 2);
}
