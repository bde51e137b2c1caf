//! What cuobjdump and `cargo cuda-embed` each say of a file, in one form.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub struct Entry {
    pub kind: String,
    arch: String,
    version: String,
    pub kernels: BTreeSet<String>,
    /// Registers, stack, shared and constant bytes of each kernel of a cubin.
    resources: BTreeMap<String, [u64; 4]>,
}

impl Entry {
    /// A short account of how `self`, ours, differs from cuobjdump's.
    pub fn difference(&self, theirs: &Self) -> String {
        let header = |entry: &Self| format!("{} {} {}", entry.kind, entry.arch, entry.version);
        if let Some(name) = self.kernels.symmetric_difference(&theirs.kernels).next() {
            return format!("only one of the two lists the kernel {name}");
        }
        match self.resources.iter().find(|&(name, ours)| theirs.resources.get(name) != Some(ours)) {
            Some((name, ours)) => {
                format!("{name} has {ours:?}, not {:?}", theirs.resources.get(name))
            }
            None => format!("it is {}, not {}", header(self), header(theirs)),
        }
    }
}

/// From `inspect --kernels --json`, less the images among data, which cuobjdump cannot see.
pub fn ours(inspection: &Value) -> Vec<Entry> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let entry = |json: &Value| {
        let mut entry = Entry {
            kind: text(&json["kind"]),
            arch: text(&json["target"]).replace("compute_", "sm_"),
            version: text(&json["version"]),
            ..Entry::default()
        };
        for kernel in json["kernels"].as_array().into_iter().flatten() {
            entry.kernels.insert(text(&kernel["name"]));
            if entry.kind == "elf" {
                let fields = ["registers", "stack_bytes", "shared_bytes", "constant_bytes"];
                let figures = fields.map(|field| kernel[field].as_u64().unwrap_or(0));
                entry.resources.insert(text(&kernel["name"]), figures);
            }
        }
        entry
    };
    let in_section = |json: &&Value| {
        let module = json["module"].as_u64().unwrap_or_default() as usize;
        inspection["modules"][module]["origin"] != "data"
    };
    inspection["entries"].as_array().into_iter().flatten().filter(in_section).map(entry).collect()
}

/// From `cuobjdump -all -symbols -res-usage -ptx`.
pub fn cuobjdumps(listing: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut function = "";
    for line in listing.lines().map(str::trim) {
        if let Some(kind) =
            line.strip_prefix("Fatbin ").and_then(|rest| rest.strip_suffix(" code:"))
        {
            let kind = kind.replace("nvvm", "lto").replace("tile ir", "tileir");
            entries.push(Entry { kind, ..Entry::default() });
        }
        let Some(entry) = entries.last_mut() else { continue };
        match *line.split_whitespace().take(9).collect::<Vec<_>>() {
            ["arch", "=", arch] => entry.arch = arch.to_owned(),
            ["code", "version", "=", pair] => {
                entry.version = pair.trim_matches(['[', ']']).replace(',', ".");
            }
            ["FUNC", _, _, other, name] if other.contains("ENTRY") => {
                entry.kernels.insert(name.to_owned());
            }
            [".entry", name, ..] | [".visible" | ".weak", ".entry", name, ..] => {
                entry.kernels.extend(name.split('(').next().map(str::to_owned));
            }
            ["Function", name] => function = name.trim_end_matches(':'),
            ref words @ [first, ..] if first.starts_with("REG:") => {
                let figure = |label| words.iter().find_map(|w| w.strip_prefix(label)?.parse().ok());
                let labels = ["REG:", "STACK:", "SHARED:", "CONSTANT[0]:"];
                entry.resources.insert(function.to_owned(), labels.map(|l| figure(l).unwrap_or(0)));
            }
            _ => {}
        }
    }
    entries.retain(|entry| entry.kind != "concatenated entry");
    for Entry { kernels, resources, .. } in &mut entries {
        resources.retain(|name, _| kernels.contains(name));
    }
    entries
}
