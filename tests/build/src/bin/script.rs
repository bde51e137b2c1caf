//! A build script whose calls are its arguments, such as `archs=80 module=math file=a.cu`, so that
//! tests and benchmarks need not compile one each. Like a real one, it is not optimised.

use cuda_build::{Budget, Build, Compression, Cudart, Headers, Library, Module, Toolkit};

/// Applies an option that `Build` and `Module` share.
macro_rules! option {
    ($to:expr, $call:expr, $value:expr) => {{
        let (to, value): (_, &str) = ($to, $value);
        let (first, second) = value.split_once('=').unwrap_or((value, ""));
        let on: bool = value != "false";
        match $call {
            "archs" => to.archs(value),
            "min_arch" => to.min_arch(value),
            "supports" => to.supports(value),
            "exclude" => to.exclude(value),
            "include" => to.include(value),
            "headers" => to.headers(headers(value)),
            "force_include" => to.force_include(value),
            "define" => to.define(first, second),
            "constant" => to.constant(first, second),
            "export_type" => to.export_type(value),
            "flag" => to.flag(value),
            "flag_for" => to.flag_for(first, second),
            "std" => to.std(value),
            "fast_math" => to.fast_math(on),
            "rdc" => to.rdc(on),
            "lto" => to.lto(on),
            "line_info" => to.line_info(on),
            "device_debug" => to.device_debug(on),
            "incremental" => to.incremental(on),
            "whole_files" => to.whole_files(on),
            "budget" => to.budget(budget(value)),
            "host_compiler" => to.host_compiler(value),
            "compression" => to.compression(match value {
                "none" => Compression::None,
                "speed" => Compression::Speed,
                "balance" => Compression::Balance,
                _ => Compression::Size,
            }),
            other => unreachable!("no call is named {other}"),
        }
    }};
}

fn library_call(library: Library, call: &str, value: &str) -> Library {
    match call {
        "file" => library.file(value),
        "glob" => library.glob(value),
        "host_flag" => library.host_flag(value),
        "link" => library.link(value),
        "only" => library.only([value]),
        "versioned" => library.versioned(true),
        "shared_cudart" => library.cudart(Cudart::Shared),
        _ => option!(library, call, value),
    }
}

/// Reads `name,url,commit`, and then any folders to include.
fn headers(list: &str) -> Headers {
    let parts = Vec::from_iter(list.split(','));
    parts[3..].iter().fold(Headers::git(parts[0], parts[1], parts[2]), Headers::include)
}

/// As in `gemm*/registers=64/spills=0`.
fn budget(text: &str) -> Budget {
    let mut parts = text.split('/');
    let budget = Budget::kernels(parts.next().unwrap_or_default());
    parts.filter_map(|part| part.split_once('=')).fold(budget, |budget, (limit, value)| {
        match (limit, value.parse().unwrap_or_default()) {
            ("archs", _) => budget.archs(value),
            ("registers", count) => budget.max_registers(count),
            ("spills", 0) => budget.no_spills(),
            ("spills", bytes) => budget.max_spill_bytes(bytes),
            ("stack", bytes) => budget.max_stack_bytes(bytes),
            (_, bytes) => budget.max_shared_bytes(bytes),
        }
    })
}

fn print_toolkit() {
    let toolkit = match Toolkit::find() {
        Ok(toolkit) => toolkit,
        Err(error) => return println!("toolkit: {:?}", error.kind()),
    };
    println!("version: {}", toolkit.version());
    toolkit.include_dirs().for_each(|dir| println!("include: {}", dir.display()));
    toolkit.library_dirs().for_each(|dir| println!("lib: {}", dir.display()));
}

fn main() {
    let (mut build, mut module) = (Build::new(), None::<Module>);
    let mut library = None::<Library>;
    for arg in std::env::args().skip(1).chain(["compile".to_owned()]) {
        let (call, value) = arg.split_once('=').unwrap_or((&arg, ""));
        if ["module", "library", "compile"].contains(&call) {
            build = module.take().into_iter().fold(build, Build::module);
            build = library.take().into_iter().fold(build, Build::library);
        }
        if let Some(open) = library.take() {
            library = Some(library_call(open, call, value));
            continue;
        }
        match (call, module.take()) {
            ("compile", _) => {
                let built = std::mem::take(&mut build).compile();
                println!("nvcc: {:?} {:?}", built.nvcc(), built.nvcc_version());
                println!("gencode: {}", built.gencode_flags().join(" "));
                let names =
                    std::env::args().filter_map(|arg| Some(arg.split_once('=')?.1.to_owned()));
                names.filter(|name| built.has(name)).for_each(|name| println!("has: {name}"));
            }
            ("module", _) => module = Some(Module::new(value)),
            ("library", _) => library = Some(Library::new(value)),
            ("file", Some(open)) => module = Some(open.file(value)),
            ("glob", Some(open)) => module = Some(open.glob(value)),
            ("inline", Some(open)) => module = Some(open.inline(value)),
            ("only", Some(open)) => module = Some(open.only([value])),
            ("instantiate", Some(open)) => module = Some(open.instantiate(value)),
            ("relocatable", Some(open)) => module = Some(open.relocatable(true)),
            ("allow_host_launches", Some(open)) => module = Some(open.allow_host_launches(true)),
            (_, Some(open)) => module = Some(option!(open, call, value)),
            ("per_file", None) => build = build.module_per_file(value.split_terminator(',')),
            ("prebuilt_url", None) => build = build.prebuilt_url(value),
            ("optional", None) => build = build.optional(true),
            ("toolkit", None) => print_toolkit(),
            ("targets", None) => println!("targets: {:?}", build.targets().unwrap_or_default()),
            ("export_headers", None) => println!("exported: {:?}", build.export_headers()),
            ("prebuilt", None) => build = build.prebuilt(value),
            ("allow_host_launches", None) => build = build.allow_host_launches(true),
            (_, None) => build = option!(build, call, value),
        }
    }
}
