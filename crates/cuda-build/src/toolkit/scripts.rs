//! Finds what a compiler that is a script reads, as Nix's compilers do, so that Cargo can watch it.
//!
//! The cache does not rely on this search, since the compiler itself is asked on every run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::base::env;

/// The shell sets these anew for each command or terminal.
const SHELLS_OWN: [&str; 6] = ["PWD", "OLDPWD", "SHLVL", "TERM", "TMPDIR", "_"];
/// The words after which a path is read or run.
const READERS: [&str; 5] = ["source", ".", "cat", "exec", "<"];
const MAX_SCRIPT_LEN: u64 = 1 << 20;

/// The files that `program` reads or runs. Its variables are noted as read on the way.
pub(super) fn inputs_of(program: &Path) -> BTreeSet<PathBuf> {
    let mut start = [0; 2];
    let _ = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    let mut found = BTreeSet::new();
    if start == *b"#!" {
        search(program, &mut found);
    }
    found
}

fn search(script: &Path, found: &mut BTreeSet<PathBuf>) {
    let is_small = fs::metadata(script).is_ok_and(|file| file.len() < MAX_SCRIPT_LEN);
    let Some(text) = is_small.then(|| fs::read_to_string(script).ok()).flatten() else { return };
    for name in variables(&text).filter(|name| !SHELLS_OWN.contains(name)) {
        env::text(name);
    }
    for path in paths(&text).map(Path::new).filter(|path| path.is_absolute() && path.is_file()) {
        if found.insert(path.to_owned()) {
            search(path, found);
        }
    }
}

/// Names after a `$`, and those in capitals, which Nix reads through a list of names.
fn variables(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let expanded = text.split('$').skip(1).filter_map(move |after| {
        after.trim_start_matches(['{', '!']).split(|c| !is_in_name(c)).next()
    });
    let is_in_capitals = |word: &&str| word.contains('_') && *word == word.to_ascii_uppercase();
    let names = expanded.chain(text.split(move |c| !is_in_name(c)).filter(is_in_capitals));
    names.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`();".contains(c));
    let mut previous = "";
    words.filter(|word| !word.is_empty()).filter_map(move |word| {
        let is_read = READERS.contains(&std::mem::replace(&mut previous, word));
        word.strip_prefix(['@', '<']).or(is_read.then_some(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_and_files_that_are_read_are_found() {
        let text = "source /a/flags.sh\nfor v in NIX_CFLAGS_COMPILE; do :; done\n\
                    echo $1 >> /log\nexec \"/bin/g++\" ${extra:-} $(cat '/b') @/c \"$@\"";
        assert_eq!(Vec::from_iter(variables(text)), ["extra", "NIX_CFLAGS_COMPILE"]);
        assert_eq!(Vec::from_iter(paths(text)), ["/a/flags.sh", "/bin/g++", "/b", "/c"]);
    }
}
