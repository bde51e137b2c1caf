#[cfg(unix)]
mod against_nvcc;

use std::fs;

use tempfile::TempDir;

use super::*;

const SM_80: Arch = Arch::new(80, cuda_fatbin::Variant::Plain);
const ORIGINS: [Origin; 5] =
    [Origin::Prepend, Origin::Flag, Origin::Variable, Origin::FlagFor(SM_80), Origin::Append];

/// A package's folder, and the options and flags that were last read in it.
struct Trial {
    dir: TempDir,
    options: Options,
    product: ProductKind,
}

impl Trial {
    fn new(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        Self { dir, options: Options::default(), product: ProductKind::Module }
    }

    /// Returns the flags, and the options as the flags left them.
    fn collect(&self, given: &[(Origin, &str)]) -> (Flags, Options) {
        let dir = self.dir.path();
        let package = Package {
            name: "p".into(),
            version: "1".into(),
            dir: dir.into(),
            out_dir: dir.join("out"),
        };
        let mut options = self.options.clone();
        for (origin, text) in given {
            match origin {
                Origin::Flag => options.flags.push(text.to_string()),
                Origin::FlagFor(arch) => {
                    options.arch_flags.push((arch.to_string(), text.to_string()))
                }
                _ => {}
            }
        }
        let variable = |wanted| Some(given.iter().find(|(origin, _)| *origin == wanted)?.1.into());
        (collect_with(&mut options, self.product, &package, variable).unwrap(), options)
    }

    fn words(&self, origin: Origin, text: &str) -> Result<Vec<String>, String> {
        let (flags, _) = self.collect(&[(origin, text)]);
        let words = flags.for_arch(SM_80).map_err(|error| error.to_string())?;
        Ok(words.into_iter().map(str::to_owned).collect())
    }
}

#[test]
fn a_flag_is_split_only_where_it_is_several() {
    let words = |flag| words::of_method(flag).unwrap();
    assert_eq!(words("-Xptxas -v"), ["-Xptxas", "-v"]);
    assert_eq!(words("-std=c++17 -O3"), ["-std=c++17", "-O3"]);
    assert_eq!(words("-DTYPE=unsigned int"), ["-DTYPE=unsigned int"]);
    assert_eq!(words("-Imy headers"), ["-Imy headers"]);
    assert_eq!(words("my headers"), ["my headers"]);
}

#[test]
fn flags_reach_nvcc_in_its_own_order() {
    let given = ORIGINS.into_iter().zip(["-DA", "-DB", "-DC", "-DD", "-DE"]).rev();
    let (flags, _) = Trial::new(&[]).collect(&given.collect::<Vec<_>>());
    assert_eq!(flags.for_arch(SM_80).unwrap(), ["-DA", "-DB", "-DC", "-DD", "-DE"]);
    assert_eq!(flags.for_arch("90".parse().unwrap()).unwrap(), ["-DA", "-DB", "-DC", "-DE"]);
}

#[test]
fn a_bom_and_any_line_ending_separate_nothing_but_flags() {
    let trial = Trial::new(&[("o.txt", "\u{feff}-DA\r\n-DB\r-DC\r\n")]);
    for origin in ORIGINS {
        for text in ["\u{feff}-DA\r\n-DB\r-DC\r\n", "-optf o.txt"] {
            assert_eq!(trial.words(origin, text).unwrap(), ["-DA", "-DB", "-DC"], "{origin}");
        }
    }
}

#[test]
fn a_switch_sets_its_option_and_only_a_prepended_one_loses_to_the_method() {
    let mut trial = Trial::new(&[]);
    let (flags, options) =
        trial.collect(&[(Origin::Append, "-rdc true -lto -G -ccbin=a -ccbin b")]);
    assert_eq!([options.rdc, options.lto, options.device_debug], [Some(true); 3]);
    assert_eq!(options.host_compiler, Some("b".into()));
    assert!(flags.for_arch(SM_80).unwrap().is_empty());
    trial.options.rdc = Some(true);
    assert_eq!(trial.collect(&[(Origin::Prepend, "-rdc=false")]).1.rdc, Some(true));
    assert_eq!(trial.collect(&[(Origin::Append, "-rdc=false")]).1.rdc, Some(false));
}

#[test]
fn a_value_is_never_taken_for_an_option() {
    let trial = Trial::new(&[]);
    for text in ["-Xptxas -o", "-Xnew-tool -G", "--new-option value", "-lazy-new", "-I -G"] {
        let (flags, options) = trial.collect(&[(Origin::Variable, text)]);
        assert_eq!(flags.for_arch(SM_80).unwrap().join(" "), text);
        assert_eq!(options.device_debug, None);
    }
    assert_eq!(trial.collect(&[(Origin::Flag, "-Xptxas -O1,-c")]).1.rdc, Some(true));
}

#[test]
fn host_flags_mean_something_only_to_a_library() {
    let mut trial = Trial::new(&[]);
    let given = [(Origin::Flag, "-O3 -g -lcublas,z -L lib -cudart=shared -Xcompiler -fPIC")];
    let (flags, _) = trial.collect(&given);
    assert_eq!(flags.for_arch(SM_80).unwrap(), ["-O3", "-Xcompiler", "-fPIC"]);
    assert_eq!(flags.link, LinkFlags::default());
    trial.product = ProductKind::Library;
    let (flags, _) = trial.collect(&given);
    assert_eq!(flags.for_arch(SM_80).unwrap(), ["-O3", "-g", "-Xcompiler", "-fPIC"]);
    let (libraries, dir) = (vec!["cublas".into(), "z".into()], trial.dir.path().join("lib"));
    let wanted = LinkFlags { libraries, search_dirs: vec![dir], shared_cudart: Some(true) };
    assert_eq!(flags.link, wanted);
    assert!(trial.words(Origin::Flag, "-Xlinker -z").unwrap_err().contains("rustc-link-arg"));
    assert_eq!(trial.words(Origin::Append, "-Xlinker -z"), Ok(vec![]));
}

#[test]
fn bad_flags_and_files_name_the_cause() {
    let (huge, utf16) = ("-DA ".repeat(300_000), "-\0D\0A\0");
    let files = [("loop", "-optf loop"), ("at", "@at"), ("arch", "-arch=sm_90"), ("quote", "-D\"")];
    let trial = Trial::new(&[&files[..], &[("huge", &huge), ("utf16", utf16)]].concat());
    for (text, phrase) in [
        ("-optf loop", "does loop include itself?"),
        ("-Xcompiler @at", "does at include itself?"),
        ("-optf arch", "-arch=sm_90, from the option file arch of NVCC_APPEND_FLAGS"),
        ("-optf missing", "cannot read the option file"),
        ("-optf .", "not a plain file"),
        ("-optf huge", "at most 1 MiB"),
        ("-optf utf16", "UTF-16"),
        ("-optf quote", "quote that is not closed"),
        ("-D\"", "quote that is not closed"),
        ("-Xptxas -optf", "needs a file"),
        ("-maxrregcount", "needs a value"),
        ("-G=1", "takes no value"),
        ("-rdc=maybe", "true or false"),
        ("-x c++", "compiled as CUDA"),
        ("more.cu", "`.file`"),
    ] {
        let error = trial.words(Origin::Append, text).unwrap_err();
        assert!(error.contains(phrase) && error.contains("NVCC_APPEND_FLAGS"), "{text}: {error}");
    }
}

#[test]
fn an_edit_of_any_named_file_changes_the_words() {
    let trial = Trial::new(&[("outer", "-optf in.txt"), ("at", "@in.txt")]);
    for text in [
        "-optf outer",
        "-Xcompiler @at",
        r"-Xcompiler -Wp\\,@in.txt",
        "-Xcompiler -specs=in.txt",
        "-Xptxas --options-file,outer",
        "-Xnvlink=-optf=in.txt",
        "-Xnvlink in.txt",
        "-apply-controls in.txt",
    ] {
        let path = trial.dir.path().join("in.txt");
        let [before, after] = ["-DK=1", "-DK=2"].map(|contents| {
            fs::write(&path, contents).unwrap();
            trial.collect(&[(Origin::Variable, text)]).0
        });
        assert_ne!(before.for_arch(SM_80).unwrap(), after.for_arch(SM_80).unwrap(), "{text}");
        assert!(after.files.contains(&path) && after.stored.files == after.files, "{text}");
    }
}

#[test]
fn a_prebuilt_folder_keeps_the_spelling_of_format_1() {
    let (flags, _) = Trial::new(&[]).collect(&[
        (Origin::Prepend, "-G -DA"),
        (Origin::Flag, "-g -lineinfo -Xptxas -dlto -ccbin g++ -Xcompiler @absent"),
        (Origin::Variable, "-rdc=true -v"),
        (Origin::FlagFor(SM_80), "-lineinfo"),
        (Origin::Append, "-arch=sm_90"),
    ]);
    let stored = flags.stored;
    assert_eq!(stored.flags.join(" "), "-g -Xptxas -dlto -ccbin g++ -Xcompiler @absent -v");
    assert_eq!(stored.arch_flags, [(SM_80, "-lineinfo".to_owned())]);
    assert!(stored.line_info && stored.rdc && !stored.lto && !stored.device_debug);
}

#[test]
fn the_manual_names_every_flag_that_does_not_simply_go_to_nvcc() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
    let manual = fs::read_to_string(path).unwrap();
    let is_special = |known: &table::Known| {
        !matches!(known.rule, table::Rule::Pass | table::Rule::ShippedCodeOnly)
    };
    for known in table::all().filter(is_special) {
        let is_named =
            ["`", " "].iter().any(|end| manual.contains(&format!("`-{}{end}", known.short)));
        assert!(is_named, "{known:?}");
    }
}
