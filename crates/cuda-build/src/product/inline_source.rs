//! The C++ file for a Rust file's inline kernels, and the way back to the Rust file's lines.
//!
//! Each kernel is compiled as if it were a file of its own, `src/main.rs#0`, so that Rust code
//! that only moves it compiles nothing.

use std::fs;

use cuda_embed_manifest::Location;

use crate::base::digest::Key;
use crate::base::error::{Cannot, Result};
use crate::base::package::Package;
use crate::cxx::markers::quoted;
use crate::spec::inline::{self, InlineKernel};
use crate::spec::{Source, SourceKind, Spec};

/// The label of the file to preprocess. That of inline kernels is written first.
pub(super) fn prepare(source: &Source, true_lines: bool, package: &Package) -> Result<String> {
    let SourceKind::Inline(kernels) = &source.kind else { return Ok(source.label.clone()) };
    let mut text: String = inline::prelude(kernels) + "\n";
    for (index, InlineKernel { line, text: kernel, .. }) in kernels.iter().enumerate() {
        let shows_its_place = ["assert", "LINE", "FILE"].iter().any(|word| kernel.contains(word));
        text += &if true_lines || shows_its_place {
            format!("#line {line} {}\n{kernel}\n", quoted(&source.label))
        } else {
            format!("#line 1 {}\n{kernel}\n", quoted(&format!("{}#{index}", source.label)))
        };
    }
    let name: String = Key::new("inline").add(&text).hex();
    let path = package.work_dir().join(format!("inline-{}.cu", &name[..16]));
    if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
        fs::write(&path, text).cannot("write", &path)?;
    }
    Ok(package.label(&path))
}

pub(crate) fn is_generated(label: &str) -> bool {
    label.starts_with("$OUT_DIR/cuda-embed/inline-")
}

/// Each stand-in name, with the Rust file and the line that it starts at.
fn stand_ins(spec: &Spec) -> impl Iterator<Item = (String, &str, u32)> {
    spec.sources.iter().flat_map(|Source { label, kind }| {
        let kernels: &[InlineKernel] = match kind {
            SourceKind::Inline(kernels) => kernels,
            _ => &[],
        };
        let numbered = kernels.iter().enumerate();
        numbered.map(move |(index, kernel)| (format!("{label}#{index}"), &**label, kernel.line))
    })
}

pub(crate) fn restore_location(spec: &Spec, location: &mut Location) {
    if let Some((_, file, first)) = stand_ins(spec).find(|(name, ..)| *name == location.file) {
        *location = Location { file: file.to_owned(), line: first + location.line.max(1) - 1 };
    }
}

/// Rewrites `src/main.rs#0:2` in a message.
pub(crate) fn restore_message(spec: &Spec, message: &str) -> String {
    stand_ins(spec).fold(message.to_owned(), |message, (name, file, first)| {
        let restore = |line: u32| Some(format!("{file}:{}", first + line.max(1) - 1));
        crate::base::text::replace_numbers(&message, &format!("{name}:"), |line, _| {
            Some((restore(line)?, 0))
        })
    })
}
