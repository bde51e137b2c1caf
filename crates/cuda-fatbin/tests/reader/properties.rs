//! Seeded property tests. A failure prints the seed that repeats it.

use cuda_fatbin::{Arch, Fatbin, Gpu, Target, Variant, select};
use fastrand::Rng;

use crate::{build, exercise, sample, samples};

const CASES: u64 = 3000;

fn for_each_seed(property: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..CASES {
        let outcome = std::panic::catch_unwind(|| property(&mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "failed with seed {seed}");
    }
}

fn damaged(rng: &mut Rng, files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = files[rng.usize(..files.len())].1.clone();
    for _ in 0..rng.usize(1..4) {
        let len = bytes.len();
        // Headers are at the start and tables at the end.
        let near_an_end = rng.usize(..len.min(600));
        let at = [near_an_end, len - 1 - near_an_end, rng.usize(..len)][rng.usize(..3)];
        match rng.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, rng.choice(*b"{}()[];,\"/*.\0").unwrap()),
            2..5 => bytes[at] ^= 1 << rng.u8(..8),
            _ => {
                let word = [0, u64::MAX, 1 << 31, len as u64, rng.u64(..256)][rng.usize(..5)];
                let field = bytes[at & !3..].iter_mut().take([2, 4, 8][rng.usize(..3)]);
                field.zip(word.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            }
        }
    }
    bytes
}

#[test]
fn a_damaged_fatbin_is_read_or_refused() {
    let files = samples(|name| name.ends_with(".fatbin") && !name.starts_with("params"));
    for_each_seed(|rng| exercise::fatbin(&damaged(rng, &files)));
}

#[test]
fn a_damaged_cubin_is_read_or_refused() {
    let files = samples(|name| name.ends_with(".cubin"));
    for_each_seed(|rng| exercise::cubin(&damaged(rng, &files)));
}

#[test]
fn damaged_ptx_is_read_or_refused() {
    let files = samples(|name| name.ends_with(".ptx"));
    for_each_seed(|rng| exercise::ptx(&damaged(rng, &files)));
}

#[test]
fn a_damaged_host_file_is_read_or_refused() {
    let mut files = samples(|name| name.starts_with("host-"));
    let data = ["tiny-12.1-all.fatbin", "tiny-12.1-sm90a.cubin", "attrs-12.1-sm90.ptx"].map(sample);
    let members = [build::elf(&[(".rodata", &data.concat())]), build::coff(".nv_fatbin", &data[0])];
    files.push((String::new(), build::archive(&[("a.o", &members[0]), ("b.obj", &members[1])])));
    for_each_seed(|rng| exercise::host(&damaged(rng, &files)));
}

#[test]
fn the_choice_of_target_does_not_depend_on_the_order_of_entries() {
    let gpus: Vec<_> = Gpu::known().collect();
    for_each_seed(|rng| {
        let mut targets: Vec<_> = (0..rng.usize(..8))
            .map(|_| {
                let variant = [Variant::Plain, Variant::Family, Variant::Specific][rng.usize(..3)];
                let arch = Arch::new(rng.choice(&gpus).unwrap().number(), variant);
                if rng.bool() { Target::sm(arch) } else { Target::compute(arch) }
            })
            .collect();
        let gpu = *rng.choice(&gpus).unwrap();
        let choose = |targets: &[Target]| {
            let bytes = build::container(
                &targets.iter().flat_map(|&t| build::entry(t)).collect::<Vec<_>>(),
            );
            select(Fatbin::parse(&bytes).unwrap().entries(), gpu, None).map(|entry| entry.target())
        };
        let first = choose(&targets);
        assert_eq!(first.is_ok(), targets.iter().any(|target| target.runs_on(gpu)));
        rng.shuffle(&mut targets);
        assert_eq!(choose(&targets), first);
    });
}
