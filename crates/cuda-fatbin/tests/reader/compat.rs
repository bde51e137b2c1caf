//! What runs where, against NVIDIA's compatibility tables.

use cuda_fatbin::{Fatbin, Gpu, Image, Refusal, Requirement, Target, Version, select};

use crate::{build, sample};

fn gpu(name: &str) -> Gpu {
    name.parse().unwrap()
}

fn chosen(targets: &str, on: &str) -> String {
    let bytes = build::fatbin(targets);
    match select(Fatbin::parse(&bytes).unwrap().entries(), gpu(on), None) {
        Ok(entry) => entry.target().to_string(),
        Err(refusal) => refusal.to_string(),
    }
}

#[test]
fn each_target_runs_on_the_gpus_that_nvidia_lists_and_on_no_others() {
    let all = [70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 107, 110, 120, 121, 130];
    let table: &[(&str, &[u32])] = &[
        ("sm_70", &[70, 75]),
        ("sm_80", &[80, 86, 87, 89]),
        ("sm_86", &[86, 87, 89]),
        ("sm_87", &[87]),
        ("sm_90a", &[90]),
        ("sm_100", &[100, 103, 107]),
        ("sm_100a", &[100]),
        ("sm_100f", &[100, 103, 107]),
        ("sm_101", &[101, 110]),
        ("sm_103f", &[103, 107]),
        ("sm_110f", &[101, 110]),
        ("sm_120f", &[120, 121]),
        ("compute_87", &[87, 89, 90, 100, 101, 103, 107, 110, 120, 121, 130]),
        ("compute_90a", &[90]),
        ("compute_100f", &[100, 103, 107]),
        ("compute_101f", &[101, 110]),
        ("compute_121", &[121, 130]),
    ];
    for &(target, expected) in table {
        let target: Target = target.parse().unwrap();
        let runs = all.into_iter().filter(|n| target.runs_on(Gpu::new(n / 10, n % 10)));
        assert_eq!(runs.collect::<Vec<_>>(), expected, "{target}");
    }
}

#[test]
fn any_cubin_beats_any_ptx_and_then_the_nearest_wins() {
    assert_eq!(chosen("compute_89 sm_80", "8.9"), "sm_80");
    assert_eq!(chosen("sm_86 sm_80 sm_90", "8.9"), "sm_86");
    assert_eq!(chosen("sm_110 sm_101", "10.1"), "sm_101");
    assert_eq!(chosen("sm_90 sm_90a", "h100"), "sm_90a");
    assert_eq!(chosen("sm_100f sm_103", "b300"), "sm_103");
}

#[test]
fn orin_takes_other_ampere_cubins_from_cuda_13_2_and_ptx_before() {
    let with = |targets, driver: &str| {
        let (bytes, driver) = (build::fatbin(targets), driver.parse().ok());
        match select(Fatbin::parse(&bytes).unwrap().entries(), gpu("orin"), driver) {
            Ok(entry) => entry.target().to_string(),
            Err(refusal) => refusal.to_string(),
        }
    };
    assert_eq!(with("sm_80 sm_86 compute_80", "13.2"), "sm_86");
    assert_eq!(with("sm_80 sm_86 compute_80", "any"), "sm_86");
    assert_eq!(with("sm_80 sm_86 compute_80", "13.1"), "compute_80");
    assert_eq!(with("sm_80 sm_87 compute_80", "12.6"), "sm_87");
    assert_eq!(
        with("sm_80", "13.1"),
        "its sm_80 code is not Orin's own and needs a driver for CUDA 13.2 (r595) or later, not 13.1"
    );
}

#[test]
fn among_equals_the_first_cubin_or_the_last_ptx_wins() {
    for (targets, index) in [("sm_80 sm_80", 0), ("compute_80 compute_80", 1)] {
        let bytes = build::fatbin(targets);
        let fatbin = Fatbin::parse(&bytes).unwrap();
        let entry = select(fatbin.entries(), gpu("a100"), None).unwrap();
        assert_eq!(entry.offset(), fatbin.entries()[index].offset());
    }
}

#[test]
fn a_refusal_says_what_there_is() {
    assert_eq!(
        chosen("sm_86 sm_80", "t4"),
        "it has code for sm_80 and sm_86, none of which runs on sm_75"
    );
    assert_eq!(
        chosen("sm_90a", "b200"),
        "it has code for sm_90a only, which does not run on sm_100"
    );
    assert_eq!(chosen("", "t4"), "it has no cubin and no PTX");
}

#[test]
fn the_driver_must_know_the_toolkit_the_ptx_the_compression_and_the_target() {
    let ptx = |major, minor| Requirement::Ptx(Version::new(major, minor));
    for (file, on, too_old, enough, why) in [
        ("tiny-12.9-default.fatbin", "a100", "11.8", "12.0", Requirement::Toolkit),
        ("tiny-12.9-default.fatbin", "b200", "12.8", "12.9", ptx(8, 8)),
        ("tiny-12.9-size.fatbin", "a100", "12.3", "12.4", Requirement::Compression),
        ("tiny-12.9-af.fatbin", "rtx5090", "12.8", "12.9", Requirement::Target),
        ("tiny-12.9-sm100a.cubin", "b200", "12.6", "12.8", Requirement::Target),
        ("tiny-13.0-sm90a.cubin", "h100", "12.9", "13.0", Requirement::Toolkit),
        ("second-13.5-size.fatbin", "h100", "12.9", "13.0", Requirement::Toolkit),
        ("tiny-13.5-default.fatbin", "b200", "13.4", "13.5", ptx(9, 5)),
        ("tiny-13.5-concat.fatbin", "t4", "13.0", "13.4", Requirement::Group),
        ("attrs-12.1-sm90.ptx", "h100", "12.0", "12.1", ptx(8, 1)),
    ] {
        let bytes = sample(file);
        let image = Image::parse(&bytes).unwrap();
        let with = |driver: &str| select(image.entries(), gpu(on), Some(driver.parse().unwrap()));
        assert!(with(enough).is_ok(), "{file} on {on}");
        let Err(Refusal::DriverTooOld { needs, cause, .. }) = with(too_old) else {
            panic!("{file} on {on}")
        };
        assert_eq!((needs.to_string().as_str(), cause), (enough, why), "{file} on {on}");
    }
}

#[test]
fn a_lone_compressed_blackwell_cubin_still_shows_its_toolkit() {
    for (file, driver) in [("12.9", "12.8"), ("13.0", "13.0"), ("13.5", "13.0")] {
        let bytes = sample(&format!("tiny-{file}-af.fatbin"));
        let second = Fatbin::parse(&bytes).unwrap().entries()[1].offset();
        let alone = build::container(&bytes[Fatbin::HEADER_SIZE..second]);
        let (oldest, _) = Fatbin::parse(&alone).unwrap().entries()[0].oldest_driver();
        assert_eq!(oldest.to_string(), driver, "{file}");
    }
}

#[test]
fn a_fatbin_without_ptx_takes_its_toolkit_from_an_uncompressed_cubin() {
    let bytes = sample("tiny-12.1-default.fatbin");
    let first_cubin = Fatbin::parse(&bytes).unwrap().entries()[1].offset();
    let cubins = build::container(&bytes[first_cubin..]);
    let e_version = Fatbin::HEADER_SIZE + usize::from(bytes[first_cubin + 4]) + 0x14;
    let end = Fatbin::parse(&cubins).unwrap().entries()[1].offset();
    for (toolkit, driver) in [(118, "11.0"), (121, "12.0")] {
        let one = build::container(&crate::patched(cubins.clone(), e_version, &[toolkit])[16..end]);
        assert_eq!(Fatbin::parse(&one).unwrap().entries()[0].oldest_driver().0.to_string(), driver);
    }
}

#[test]
fn gpus_are_known_by_every_usual_spelling() {
    for (number, spellings) in [
        (75, &["T4", "Tesla T4", "7.5", "75", "SM_75", "sm75", "gtx1660ti", "RTX 2080 Ti"][..]),
        (80, &["a100", "NVIDIA A100-SXM4-80GB", " a100 "]),
        (86, &["a10g", "NVIDIA RTX A6000", "rtxa6000", "compute_86"]),
        (87, &["orin", "jetson-orin", "Jetson AGX Orin", "jetsonorin", "Orin Nano"]),
        (
            89,
            &[
                "rtx4090",
                "rtx-4090",
                "4090",
                "NVIDIA GeForce RTX 4090",
                "NVIDIA RTX 6000 Ada Generation",
                "RTX 4000 Ada Generation",
                "NVIDIA RTX 4000 SFF Ada Generation",
                "NVIDIA GeForce RTX 4090 D",
            ],
        ),
        (90, &["h100", "NVIDIA H100 80GB HBM3", "sm_90a", "gh200"]),
        (100, &["B200", "gb200", "10.0"]),
        (75, &["Quadro RTX 4000", "NVIDIA GeForce RTX 2070 with Max-Q Design"]),
        (107, &["rubin", "VR200", "sm_107"]),
        (
            120,
            &[
                "RTX_5090",
                "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition",
                "NVIDIA RTX PRO 6000 Blackwell Server Edition",
            ],
        ),
        (130, &["13.0"]),
    ] {
        for spelling in spellings {
            assert_eq!(spelling.parse::<Gpu>().map(Gpu::number), Ok(number), "{spelling}");
        }
    }
    for unknown in ["", "nvidia", "h1000", "3095", "RTX 4000", "sm_", "ampere"] {
        assert!(unknown.parse::<Gpu>().is_err(), "{unknown}");
    }
    for known in Gpu::known() {
        assert!(known.products().iter().all(|product| gpu(product) == known), "{known}");
    }
}

#[test]
fn drivers_are_known_by_either_of_their_numbers() {
    for spelling in ["12.4", "12.4.1", "12040", "CUDA 12.4", "550", "r550", "550.54.14", "551.86"] {
        assert_eq!(spelling.parse(), Ok(Version::new(12, 4)), "{spelling}");
    }
    assert_eq!("13".parse(), Ok(Version::from_driver(13_000)));
    assert_eq!("616.20".parse(), Ok(Version::new(13, 4)));
    for unknown in ["", "12,4", "12.x", "new", "124", "620", "r990"] {
        assert!(unknown.parse::<Version>().is_err(), "{unknown}");
    }
}
