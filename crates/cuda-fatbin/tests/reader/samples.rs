//! The samples against what cuobjdump, ptxas and their sources say of them.

use cuda_fatbin::{
    Binary, Compression, Cubin, Decoder, Entry, EntryKind, Fatbin, Format, Image, ImageKind,
    Kernel, Ptx, Space, Variable, Version,
};

use crate::{sample, samples};

/// An entry as a row of `expected.tsv`, less the file and the version of cuobjdump.
fn row(index: usize, entry: &Entry, is_bare: bool) -> String {
    let compressed = match entry.compression() {
        _ if is_bare => "-",
        _ if entry.is_grouped() => "group",
        Compression::None => "no",
        _ => "yes",
    };
    let version = if is_bare { "-".to_owned() } else { entry.version().to_string() };
    let kernels = entry.kernels().unwrap().map_or("?".to_owned(), |kernels| names(&kernels));
    format!(
        "{index}\t{}\tsm_{}\t{version}\t{compressed}\t{kernels}",
        entry.kind(),
        entry.target().arch()
    )
}

fn rows(bytes: &[u8]) -> Vec<String> {
    let binary = Binary::parse(bytes).unwrap();
    let is_bare = binary.format() == Format::Image(ImageKind::Cubin);
    binary.entries().enumerate().map(|(index, entry)| row(index, entry, is_bare)).collect()
}

fn names(kernels: &[Kernel]) -> String {
    let mut names: Vec<_> = kernels.iter().map(Kernel::name).collect();
    names.sort_unstable();
    names.join(",")
}

fn kernel(file: &str, target: &str, name: &str) -> Kernel {
    let bytes = sample(file);
    let image = Image::parse(&bytes).unwrap();
    let entry = image.entries().iter().find(|entry| entry.target().to_string() == target).unwrap();
    entry.kernels().unwrap().unwrap().into_iter().find(|kernel| kernel.name() == name).unwrap()
}

fn sizes(kernel: &Kernel) -> Vec<u32> {
    kernel.params().iter().map(|param| param.size()).collect()
}

fn offsets(kernel: &Kernel) -> Vec<u32> {
    kernel.params().iter().map(|param| param.offset().unwrap()).collect()
}

#[test]
fn every_row_of_the_table_matches_and_there_are_no_others() {
    let table = String::from_utf8(sample("expected.tsv")).unwrap();
    let expected: Vec<_> =
        table.lines().skip(1).map(|line| line.rsplit_once('\t').unwrap().0).collect();
    let mut files: Vec<_> = expected.iter().map(|line| line.split('\t').next().unwrap()).collect();
    files.dedup();
    let found: Vec<_> = files
        .iter()
        .flat_map(|file| rows(&sample(file)).into_iter().map(move |row| format!("{file}\t{row}")))
        .collect();
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found, expected);
    }
    assert_eq!((found.len(), expected.len()), (ROWS, ROWS));
}

const ROWS: usize = 103;

#[test]
fn a_dll_holds_the_same_entries_as_the_library_built_from_the_same_fatbins() {
    assert_eq!(Binary::parse(&sample("host-pe.dll")).unwrap().format(), Format::Pe);
    assert_eq!(rows(&sample("host-pe.dll")), rows(&sample("host-rust.so")));
}

#[test]
fn an_empty_fatbin_has_no_entries() {
    assert!(Fatbin::parse(&sample("empty-13.5.fatbin")).unwrap().entries().is_empty());
}

#[test]
fn resources_are_those_that_cuobjdump_reports() {
    for (target, shared, registers, reserved) in
        [("sm_80", 1008, 12, 0), ("sm_90", 2032, 10, 1024), ("sm_120", 2032, 10, 1024)]
    {
        let bounded = kernel("attrs-13.5.fatbin", target, "bounded");
        assert_eq!((bounded.registers(), bounded.shared_bytes()), (Some(10), Some(shared)));
        let user = kernel("attrs-13.5.fatbin", target, "stack_user");
        assert_eq!(
            (user.registers(), user.stack_bytes(), user.shared_bytes()),
            (Some(registers), Some(256), Some(reserved))
        );
    }
    assert_eq!(kernel("attrs-13.0.fatbin", "sm_80", "mixed").constant_bytes(), Some(408));
    assert_eq!(kernel("attrs-13.5-sm90-rdc.cubin", "sm_90", "stack_user").stack_bytes(), None);
}

#[test]
fn every_build_of_one_source_gives_its_parameters_bounds_and_variables() {
    for (file, bytes) in samples(|name| name.starts_with("attrs-")) {
        let mut decoder = Decoder::new();
        for entry in Image::parse(&bytes).unwrap().entries() {
            let kernels = decoder.kernels(entry).unwrap().unwrap();
            let find = |name| kernels.iter().find(|kernel| kernel.name() == name);
            let mixed = find("mixed").unwrap();
            assert_eq!(sizes(mixed), [1, 2, 4, 8, 16, 16, 8], "{file} {entry:?}");
            if entry.kind() == EntryKind::Elf {
                assert_eq!(offsets(mixed), [0, 2, 4, 8, 16, 32, 48], "{file} {entry:?}");
            } else {
                let aligns: Vec<_> = mixed.params().iter().map(|p| p.align().unwrap()).collect();
                assert_eq!(aligns, [1, 2, 4, 8, 8, 16, 8], "{file} {entry:?}");
            }
            assert_eq!(find("no_params").unwrap().params(), []);
            assert_eq!(
                (find("bounded").unwrap().max_threads(), mixed.max_threads()),
                (Some(128), None)
            );
            let cluster = (entry.target().arch().number() >= 90).then_some([2, 3, 1]);
            assert_eq!(find("clustered").and_then(Kernel::cluster), cluster, "{file} {entry:?}");

            let mut variables = decoder.variables(entry).unwrap().unwrap();
            variables.sort_by(|a, b| a.name().cmp(b.name()));
            let found = variables.iter().map(|v: &Variable| (v.name(), v.space(), v.size()));
            let expected = [
                ("coeffs", Space::Constant, 32),
                ("const_zero", Space::Constant, 12),
                ("counter", Space::Global, 4),
                ("managed_flag", Space::Managed, 4),
                ("table", Space::Global, 10),
            ];
            assert_eq!(found.collect::<Vec<_>>(), expected, "{file} {entry:?}");
        }
    }
}

#[test]
fn over_aligned_parameters_move_with_the_target() {
    for (target, over32, over64) in [
        ("sm_80", [0, 32, 64], [0, 32, 160]),
        ("sm_90", [0, 16, 48], [0, 48, 176]),
        ("sm_100", [0, 32, 64], [0, 64, 192]),
    ] {
        assert_eq!(offsets(&kernel("params-13.5.fatbin", target, "over32")), over32);
        assert_eq!(offsets(&kernel("params-13.5.fatbin", target, "over64")), over64);
    }
}

#[test]
fn parameters_over_4_kib_keep_their_size() {
    for (file, target) in
        [("12.1", "sm_80"), ("13.5", "sm_90"), ("13.5", "sm_100"), ("13.5", "compute_100")]
    {
        let big = kernel(&format!("params-{file}.fatbin"), target, "big_params");
        assert_eq!(sizes(&big), [4, 20_000, 8], "{file} {target}");
    }
}

#[test]
fn only_cpp_names_are_demangled() {
    let fill = kernel("attrs-13.5.fatbin", "sm_80", "_ZN2ns4fillIfEEvPT_S1_");
    assert_eq!(fill.demangled().unwrap(), "void ns::fill<float>(float*, float)");
    let f = Ptx::parse(".version 8.0 .target sm_80 .entry f() {}").unwrap();
    assert_eq!(f.kernels()[0].demangled(), None);
}

#[test]
fn a_cubin_names_its_toolkit_and_whether_it_is_linked() {
    for (file, toolkit, relocatable) in [
        ("tiny-12.1-sm90a.cubin", (12, 1), false),
        ("tiny-12.9-sm100a.cubin", (12, 9), false),
        ("extern-13.0-sm80-rdc.cubin", (13, 0), true),
        ("attrs-13.5-sm90-linked.cubin", (13, 5), false),
    ] {
        let bytes = sample(file);
        let cubin = Cubin::parse(&bytes).unwrap();
        assert_eq!(cubin.toolkit(), Some(Version::new(toolkit.0, toolkit.1)), "{file}");
        assert_eq!(cubin.is_relocatable(), relocatable, "{file}");
    }
}

#[test]
fn a_cubin_comes_out_of_a_fatbin_as_nvcc_wrote_it() {
    for (fatbin, cubin) in [
        ("tiny-12.1-default.fatbin", "tiny-12.1-sm90a.cubin"),
        ("tiny-13.0-default.fatbin", "tiny-13.0-sm90a.cubin"),
        ("tiny-12.9-af.fatbin", "tiny-12.9-sm100a.cubin"),
        ("attrs-13.5.fatbin", "attrs-13.5-sm90.cubin"),
        ("tiny-13.5-concat.fatbin", "tiny-13.5-sm100f.cubin"),
    ] {
        let (bytes, expected) = (sample(fatbin), sample(cubin));
        let entries = Fatbin::parse(&bytes).unwrap().entries().to_vec();
        let mut decoder = Decoder::new();
        assert!(entries.iter().any(|entry| decoder.decode(entry).unwrap() == expected), "{cubin}");
    }
}

#[test]
fn the_identifier_is_found_in_either_order_of_the_strings_and_in_groups() {
    for file in
        ["tiny-12.1-strings.fatbin", "tiny-13.5-strings.fatbin", "tiny-13.5-concat-lz4.fatbin"]
    {
        for entry in Fatbin::parse(&sample(file)).unwrap().entries() {
            assert_eq!(entry.identifier().unwrap(), "abcdefgh", "{file}");
        }
    }
}

#[test]
fn a_kernels_place_holds_its_code() {
    let text = ["\u{feff}".as_bytes(), &sample("attrs-12.1-sm90.ptx")].concat();
    for kernel in Ptx::parse(&text).unwrap().kernels() {
        let code = &text[kernel.code_range()];
        assert!(code.starts_with(format!(".entry {}", kernel.name()).as_bytes()));
        assert!(code.ends_with(b"}"));
    }
}

#[test]
#[cfg(feature = "libzstd")]
fn the_start_of_a_compressed_cubin_names_all_its_kernels() {
    let mut peeked = 0;
    for (name, bytes) in samples(|name| name.ends_with(".fatbin")) {
        let mut decoder = Decoder::new();
        for entry in Fatbin::parse(&bytes).unwrap().entries() {
            let Some(names) = decoder.function_names(entry) else { continue };
            let names = Vec::from_iter(names.into_iter().map(<[u8]>::to_vec));
            for kernel in decoder.kernels(entry).unwrap().unwrap() {
                assert!(names.iter().any(|name| name == kernel.name().as_bytes()), "{name}");
                peeked += 1;
            }
        }
    }
    assert!(peeked > 10);
}
