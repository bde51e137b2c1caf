//! Checks that our machine code is nvcc's.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuda_fatbin::{Decoder, Image};
use object::{Object, ObjectSection};

/// The code of each function, by target and section.
fn code(fatbin: &Path) -> Result<BTreeMap<(String, String), Vec<u8>>> {
    let bytes: Vec<u8> = fs::read(fatbin)?;
    let mut code = BTreeMap::new();
    for entry in Image::parse(&bytes)?.entries().iter().filter(|entry| !entry.target().is_virtual())
    {
        let mut decoder = Decoder::new();
        for section in object::File::parse(decoder.decode(entry)?)?.sections() {
            if section.name()?.starts_with(".text.") {
                code.insert(
                    (entry.target().to_string(), section.name()?.to_owned()),
                    section.data()?.to_vec(),
                );
            }
        }
    }
    Ok(code)
}

/// `nvcc_dir` has nvcc's `NAME.fatbin` for each module in `out_dir`. Returns how many were compared.
pub fn compare(nvcc_dir: &Path, out_dir: &Path) -> Result<usize> {
    let dir = out_dir.join("cuda-embed");
    let manifest: serde_json::Value = fs::read_to_string(dir.join("manifest.json"))?.parse()?;
    let mut compared: usize = 0;
    for module in manifest["modules"].as_array().into_iter().flatten() {
        let (name, file) = (module["name"].as_str(), module["code"]["fatbin"]["file"].as_str());
        let (name, file) = name.zip(file).context("a module has no fatbin")?;
        let (ours, theirs) =
            (code(&dir.join(file))?, code(&nvcc_dir.join(format!("{name}.fatbin")))?);
        let differs = theirs
            .iter()
            .find(|(place, code)| ours.get(place) != Some(code))
            .map(|(place, _)| place);
        ensure!(ours == theirs, "the machine code of {name} is not nvcc's: {differs:?}");
        compared += ours.len();
    }
    ensure!(compared > 0, "no machine code was found");
    Ok(compared)
}
