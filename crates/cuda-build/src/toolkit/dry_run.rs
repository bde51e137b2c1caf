//! The text of `nvcc --dryrun`, which is written for `sh` on Linux and for `cmd.exe` on Windows.

use crate::base::code_page;
use crate::base::text::split_windows_words;

#[derive(Clone, Copy)]
pub(super) enum Shell {
    Posix,
    Cmd,
}

impl Shell {
    pub const OF_THIS_SYSTEM: Self = if cfg!(windows) { Self::Cmd } else { Self::Posix };

    pub fn words(self, line: &str) -> Option<Vec<String>> {
        match self {
            Self::Posix => shlex::split(line),
            Self::Cmd => {
                // cmd.exe takes a pair of quotes off a line that starts with one, so nvcc adds a pair.
                let inner = line.trim_end().strip_prefix('"').and_then(|it| it.strip_suffix('"'));
                split_windows_words(inner.filter(|it| it.starts_with('"')).unwrap_or(line))
            }
        }
    }
}

/// On Windows even a dry run writes nvlink's arguments to a file. This puts them in its place.
pub(super) fn with_option_files(text: &str, read: impl Fn(&str) -> Option<Vec<u8>>) -> String {
    let expanded = |line: &str| {
        let name = line.strip_prefix("#$ nvlink -optf ")?.trim().trim_matches('"');
        Some(format!("#$ nvlink {}\n", code_page::decode(&read(name)?).trim()))
    };
    text.split_inclusive('\n').map(|line| expanded(line).unwrap_or(line.to_owned())).collect()
}

#[cfg(test)]
mod tests;
