//! The workspace's examples, each of which checks its own results.

use test_support::{EXAMPLES, Ran, build_for_sim, root, sim, sim_cargo};

#[test]
fn every_example_passes() {
    // `timing` has a test and no program.
    Ran::of(&mut sim_cargo("l4", "test --lib")).ok().says(&["1 passed"]).never_says(&["skipped"]);
    let names = EXAMPLES.into_iter().filter(|name| *name != "timing");
    let program = |name| if name == "prebuilt-library" { "square" } else { name };
    let built = build_for_sim("l4", &Vec::from_iter(names.clone().map(program)));
    for name in names {
        let ran = Ran::of(sim("exec").arg(built.join(program(name))));
        ran.ok().says(&[&format!("{name}: ")]).never_says(&["note:"]);
    }
    // The other two are workspaces of their own, which need CUTLASS and cuBLAS.
    assert_eq!(std::fs::read_dir(root().join("examples")).unwrap().count(), EXAMPLES.len() + 2);
}
