//! What host code registers and launches, over the stand-in runtime.

use std::process::Command;

use stand_in_cudart::{Event, Launch, Run, Runtime};

use crate::CALLS;

fn call(name: &str) -> Run {
    Runtime::new().run(Command::new(CALLS).arg(name))
}

#[test]
fn every_kernel_is_registered_with_code_for_every_target() {
    let run = call("nothing");
    let fatbin = |targets: &[&str]| Event::Fatbin(targets.iter().map(|&it| it.into()).collect());
    for event in [
        fatbin(&["sm_80", "sm_90", "compute_90"]),
        fatbin(&["sm_80"]),
        Event::Kernel("scale(float*, float, unsigned int)".into()),
        Event::Kernel("apply(float*)".into()),
        Event::Variable("weights".into()),
    ] {
        assert!(run.events.contains(&event), "no {event:?} in {:#?}", run.events);
    }
    let count = |is_it: fn(&Event) -> bool| run.events.iter().filter(|event| is_it(event)).count();
    assert_eq!(count(|event| matches!(event, Event::Kernel(_))), 4);
    assert_eq!(count(|event| matches!(event, Event::Fatbin(_))), 2);
    assert_eq!(count(|event| matches!(event, Event::Unregistered)), 2);
}

#[test]
fn a_launch_arrives_with_its_shape_stream_and_arguments() {
    let run = call("scale");
    let launch = Launch {
        kernel: "scale(float*, float, unsigned int)".into(),
        grid: [4, 1, 1],
        block: [256, 1, 1],
        shared_bytes: 64,
        stream: 0x77,
        args: vec![
            0x1000u64.to_le_bytes().into(),
            1.5f32.to_le_bytes().into(),
            1000u32.to_le_bytes().into(),
        ],
    };
    assert_eq!((run.stdout(), run.launches()), ("0", vec![&launch]));
}

#[test]
fn each_instance_of_a_private_template_gets_its_own_code_and_the_struct() {
    let run = call("ramps");
    let [ints, doubles] = run.launches()[..] else { panic!("{run:#?}") };
    assert!(ints.kernel.contains("ramp<int>") && doubles.kernel.contains("ramp<double>"));
    assert_eq!((ints.grid, ints.block, ints.stream), ([2, 3, 4], [8, 4, 1], 0));
    assert_eq!((ints.args[1][0], &ints.args[1][8..]), (7, &0.5f64.to_le_bytes()[..]));
}

#[test]
fn host_code_reaches_a_constant_variable() {
    let run = call("weights");
    let copy = Event::CopyToVariable("weights".into(), vec![3, 0, 0, 0, 4, 0, 0, 0]);
    assert!(run.stdout() == "0" && run.events.contains(&copy), "{run:#?}");
}

#[test]
fn a_device_linked_kernel_launches_on_the_stream_that_its_flag_chose() {
    let run = call("linked");
    let [launch] = run.launches()[..] else { panic!("{run:#?}") };
    assert_eq!((run.stdout(), &*launch.kernel, launch.stream), ("0", "apply(float*)", 2));
}

#[test]
fn the_runtimes_errors_come_back_to_rust() {
    let empty_grid = call("scale-nothing");
    assert_eq!((empty_grid.stdout(), empty_grid.launches().len()), ("9", 0));
    let no_image = Runtime::failing_launches(209).run(Command::new(CALLS).arg("scale"));
    assert_eq!(no_image.stdout(), "209");
}
