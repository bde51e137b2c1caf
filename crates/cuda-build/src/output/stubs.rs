//! Stands in for the functions of a library that has no code in this build, so that a program which
//! declares them links. A call prints the cause and aborts.

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;

use cuda_embed_manifest::{HostInterface, LeftOut};

use super::archive::{archive_name, lib_dir};
use super::claims;
use crate::base::error::{Cannot, Result};
use crate::base::package::Package;
use crate::base::sorted::set_of;
use crate::cxx::c_functions::defined_c_functions;
use crate::spec::{SourceKind, Spec};
use crate::toolkit::Platform;

/// This declares what it calls, since the system's headers might declare a stub's name too.
const PRELUDE: &str = r#"void abort(void);
#ifdef _WIN32
int _write(int, const void*, unsigned);
#define write _write
#else
long write(int, const void*, unsigned long);
#endif
#ifdef __ELF__
#define STUB __attribute__((weak)) void
#else
#define STUB void
#endif
#define SAY(text) write(2, text, sizeof text - 1)
"#;

/// The stub that the macros name for a function that has none of its own.
pub(crate) fn general_stub(spec: &Spec, package: &Package) -> String {
    format!("{}_is_left_out", archive_name(spec, package))
}

/// Without types, the sources are searched for the functions. `defined` are those that have code in
/// another of the package's libraries.
pub(crate) fn link(
    spec: &Spec,
    types: Option<&HostInterface>,
    cause: &str,
    defined: &HashSet<&str>,
    package: &Package,
) -> Result<()> {
    let mut functions = match types {
        // These names may be those of another version, which has code.
        _ if spec.library.as_ref().is_some_and(|library| library.versioned) => set_of([]),
        Some(types) => {
            set_of(types.functions.iter().filter(|it| it.is_extern_c).map(|it| it.symbol.clone()))
        }
        None => set_of(spec.sources.iter().flat_map(|source| {
            let text = fs::read(package.locate(&source.label)).unwrap_or_default();
            defined_c_functions(
                &String::from_utf8_lossy(&text),
                matches!(source.kind, SourceKind::C),
            )
        })),
    };
    let is_identifier = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    functions.retain(|name| is_identifier(name) && name != "main" && !defined.contains(&**name));

    let ending = literal(&format!(
        " was called, but {} of {} has no code: {cause}\n",
        spec.title(),
        package.name
    ));
    // No byte of the note is written. The call only keeps it in a program that has a stub.
    let note = literal(
        &LeftOut { label: &format!("{}/{}", package.name, spec.file_stem()), cause }.note(),
    );
    let mut text = format!(
        "{PRELUDE}static void cuda_embed_fail(void) {{ SAY({ending}); write(2, {note}, 0); abort(); }}\n"
    );
    let known = functions.iter().map(|symbol| (symbol.clone(), format!("`{symbol}`")));
    for (symbol, name) in known.chain([(general_stub(spec, package), "a function".to_owned())]) {
        let start = literal(&format!("error: {name}"));
        _ = writeln!(text, "STUB {symbol}(void) {{ SAY({start}); cuda_embed_fail(); }}");
    }
    let (dir, name) = (lib_dir(package)?, format!("{}_stubs", archive_name(spec, package)));
    // The linker would let a stub and another crate's function of that name stand for each other.
    let (own, is_msvc) =
        (format!("{name}_claims"), Platform::CargoTarget.triple().ends_with("msvc"));
    let (extension, claims) =
        claims::of_stubs(&Vec::from_iter(functions.iter().map(String::as_str)), &own, is_msvc);
    let has_claims =
        !functions.is_empty() && (is_msvc || Platform::CargoTarget.triple().contains("linux"));
    let claims = has_claims.then_some((&own, extension, claims, "static:+whole-archive"));
    for (name, extension, text, kind) in claims.into_iter().chain([(&name, "c", text, "static")]) {
        let source = dir.join(format!("{name}.{extension}"));
        fs::write(&source, text).cannot("write", &source)?;
        let mut build = Platform::CargoTarget.cc(&dir);
        // Without a C compiler for the target nothing can be linked, but `cargo check` must still pass.
        if build.cpp(false).opt_level(0).file(&source).flag("-w").try_compile(name).is_ok() {
            println!("cargo::rustc-link-lib={kind}={name}");
        }
    }
    Ok(())
}

/// A C string in which no byte of `text` can be taken for code.
fn literal(text: &str) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() || b" _`:,.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(text.bytes().map(spell)))
}
