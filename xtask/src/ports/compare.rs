//! What two builds of the same sources must have in common.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cuda_fatbin::{Binary, Cubin, Decoder, EntryKind};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use regex_lite::Regex;

/// The symbols that an archive defines for others, and those that it needs from them.
#[derive(Default)]
pub struct Symbols {
    pub defined: BTreeSet<String>,
    /// The defined functions with C linkage, which are what Rust can call.
    pub c_functions: BTreeSet<String>,
    pub needed: BTreeSet<String>,
}

/// nvcc names what is local to a file with hashes of the file's path, and at times its own process id.
struct PathHashes {
    hashes: Regex,
    /// A part of a mangled name that holds them, after its length.
    namespace: Regex,
}

impl PathHashes {
    fn new() -> Result<Self> {
        Ok(Self {
            hashes: Regex::new(r"_[0-9a-f]{8}_(\d+_\w+?_cu)_[0-9a-f]{8}(?:_\d+$)?")?,
            namespace: Regex::new(r"(\d\d)_(?:INTERNAL|GLOBAL__N)_")?,
        })
    }

    fn strip(&self, name: &str) -> String {
        let parts = self.namespace.captures(name).and_then(|found| {
            let length = found.get(1)?;
            let rest = name[length.end()..].split_at_checked(length.as_str().parse().ok()?)?;
            Some((&name[..length.start()], rest))
        });
        let plain = |text| self.hashes.replace_all(text, "_$1").into_owned();
        match parts {
            Some((before, (namespace, after))) => {
                plain(before) + &plain(namespace) + &self.strip(after)
            }
            None => plain(name),
        }
    }
}

impl Symbols {
    pub fn of(archive: &Path) -> Result<Self> {
        let (bytes, hashes, mut symbols) =
            (fs::read(archive)?, PathHashes::new()?, Self::default());
        for member in ArchiveFile::parse(&*bytes)?.members() {
            let object = object::File::parse(member?.data(&*bytes)?)?;
            for symbol in object.symbols().filter(|symbol| symbol.is_global()) {
                let name = hashes.strip(symbol.name()?);
                // A symbol that is private to the library also has its old name, as an alias.
                let name = name.split(".own.").next().unwrap_or_default().to_owned();
                if name.starts_with("cuda_embed_") {
                    continue;
                }
                if symbol.is_undefined() {
                    symbols.needed.insert(name);
                    continue;
                }
                if symbol.kind() == SymbolKind::Text && !name.starts_with('_') {
                    symbols.c_functions.insert(name.clone());
                }
                symbols.defined.insert(name);
            }
        }
        symbols.needed = &symbols.needed - &symbols.defined;
        Ok(symbols)
    }
}

/// The machine code and constants in some files, as target, section and contents.
pub struct DeviceCode(BTreeSet<(String, String, Vec<u8>)>);

impl DeviceCode {
    /// Code that is yet to be device-linked does not count, since no GPU runs it.
    pub fn of(files: &[PathBuf]) -> Result<Self> {
        let (hashes, mut code) = (PathHashes::new()?, BTreeSet::new());
        for file in files {
            let (bytes, mut decoder) = (fs::read(file)?, Decoder::new());
            for entry in
                Binary::parse(&bytes)?.entries().filter(|entry| entry.kind() == EntryKind::Elf)
            {
                let cubin = decoder.decode(entry)?;
                if Cubin::parse(cubin)?.is_relocatable() {
                    continue;
                }
                for section in object::File::parse(cubin)?.sections() {
                    let name = section.name()?;
                    if name.starts_with(".text.") || name.starts_with(".nv.constant") {
                        code.insert((
                            entry.target().to_string(),
                            hashes.strip(name),
                            section.data()?.to_vec(),
                        ));
                    }
                }
            }
        }
        Ok(Self(code))
    }

    /// The bytes that a file's images take up in it.
    pub fn stored_bytes(file: &Path) -> Result<u64> {
        Ok(Binary::parse(&fs::read(file)?)?.entries().map(|entry| entry.stored_size()).sum())
    }

    /// Fails unless both are the same, byte for byte. Gives the number of functions.
    pub fn same_as(&self, theirs: &Self) -> Result<usize> {
        let names = |code: &Self, other: &Self| {
            BTreeSet::from_iter(
                code.0.difference(&other.0).map(|(target, name, _)| format!("{target} {name}")),
            )
        };
        ensure_same("device code", &names(self, theirs), &names(theirs, self))?;
        let functions = self.0.iter().filter(|(_, name, _)| name.starts_with(".text.")).count();
        ensure!(functions > 0, "no machine code was found");
        Ok(functions)
    }
}

pub fn ensure_same(
    what: &str,
    only_ours: &BTreeSet<String>,
    only_theirs: &BTreeSet<String>,
) -> Result<()> {
    let some = |names: &BTreeSet<String>| {
        format!("{} such as {:#?}", names.len(), Vec::from_iter(names.iter().take(8)))
    };
    ensure!(
        only_ours.is_empty() && only_theirs.is_empty(),
        "the two builds differ in their {what}\nonly ours has {}\nonly theirs has {}",
        some(only_ours),
        some(only_theirs)
    );
    Ok(())
}
