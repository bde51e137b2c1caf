//! The record of a build's steps. `tuning_page` runs the command that shows it.

use std::collections::BTreeSet;

use cuda_embed_manifest::{StepTiming, TIMINGS_FILE, Timings, json};

use crate::harness::*;

fn steps(package: &Package) -> Vec<StepTiming> {
    let text = std::fs::read_to_string(package.out.join("cuda-embed").join(TIMINGS_FILE));
    json::parse::<Timings>(&text.unwrap()).unwrap().steps
}

/// Builds, and gives each reason for which a `step` ran, after its file.
fn reasons(package: &Package, calls: &str, step: &str) -> Vec<String> {
    settle();
    package.run(calls).ok();
    let ran = steps(package).into_iter().filter(|it| it.step == step);
    let ran = ran.filter_map(|it| Some(format!("{}: {}", it.file.unwrap_or_default(), it.why?)));
    BTreeSet::from_iter(ran).into_iter().collect()
}

#[test]
fn each_step_says_why_it_ran() {
    let a = "#include \"common.cuh\"\nextern \"C\" __global__ void a(float* x) { *x = N * M; }\n";
    let mut package =
        Package::new(&[("a.cu", a), ("inc/common.cuh", "#define N 1"), ("b.cu", KERNEL)]);
    let calls = "archs=80 include=inc module=m file=a.cu file=b.cu define=M=1";
    assert_eq!(reasons(&package, calls, "ptxas"), ["a.cu: first build", "b.cu: first build"]);

    package.write("inc/common.cuh", "#define N 2");
    assert_eq!(reasons(&package, calls, "front end"), ["a.cu: `inc/common.cuh` changed"]);
    let of_b = |step: &str| {
        steps(&package).into_iter().find(|it| it.step == step && it.file.as_deref() == Some("b.cu"))
    };
    assert_eq!(of_b("front end").unwrap().why, None);
    assert_eq!(
        of_b("preprocess").unwrap().why.unwrap(),
        "`inc/common.cuh` changed in the same module"
    );

    package.build(calls);
    let [whole] = &steps(&package)[..] else { panic!("not one step") };
    assert_eq!((&*whole.step, &whole.why), ("whole module", &None));

    package.write("common.cuh", "#define N 3");
    let shadowed = "a.cu: a header appeared or went in an include folder";
    assert_eq!(reasons(&package, calls, "ptxas"), [shadowed]);
    let calls = format!("{calls}1");
    assert_eq!(reasons(&package, &calls, "ptxas"), ["a.cu: the macros changed"]);
    let calls = format!("{calls} archs=80~86");
    assert_eq!(reasons(&package, &calls, "link"), [": sm_86 is a new target"]);
    std::fs::remove_dir_all(&package.cache).unwrap();
    let lost = ": nothing changed, but the cache did not have it";
    assert_eq!(reasons(&package, &calls, "link"), [lost]);
    package.set("CUDA_EMBED_CACHE", "off");
    assert_eq!(reasons(&package, &calls, "link"), [": the cache is off"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_step_has_the_time_and_memory_of_its_own_process() {
    const MIB: u64 = 1 << 20;
    let mut package = Package::simple();
    package.before_ptxas("sleep 0.3; dd if=/dev/zero of=/dev/null bs=600M count=1 2>/dev/null");
    package.build(ONE);
    let steps = steps(&package);
    let named = |name: &str| steps.iter().find(|it| it.step == name).unwrap();
    let (ptxas, front_end) = (named("ptxas"), named("front end"));
    assert!(ptxas.wall_ms >= ptxas.cpu_ms.unwrap() + 250, "{ptxas:?}");
    assert!((600 * MIB..700 * MIB).contains(&ptxas.peak_bytes.unwrap()), "{ptxas:?}");
    assert!(named("pack").peak_bytes.unwrap() < 100 * MIB && front_end.cpu_ms.unwrap() > 10);
    assert!(front_end.start_ms + front_end.wall_ms <= ptxas.start_ms);
}

#[test]
fn a_failed_build_and_a_second_call_are_in_the_record() {
    let package = Package::new(&[("a.cu", KERNEL), ("b.cu", "not C++")]);
    package.run(&format!("{ONE} compile archs=80 module=n file=b.cu")).fails_with(&["b.cu"]);
    let steps = steps(&package);
    let ended =
        |product: &str, failed| steps.iter().any(|it| it.product == product && it.failed == failed);
    assert!(ended("m", false) && !ended("m", true) && ended("n", true), "{steps:?}");
}
