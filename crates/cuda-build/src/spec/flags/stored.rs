//! A module's flags as a prebuilt folder of format 1 records them.
//!
//! Users have committed such folders, so this spelling is fixed for good. It is what the user
//! wrote, less four switches. nvcc's own two variables have a setting of their own.

use std::path::PathBuf;

use cuda_fatbin::Arch;

use crate::spec::builders::Options;

#[derive(Clone, Debug, Default)]
pub(crate) struct PrebuiltFlags {
    pub flags: Vec<String>,
    pub arch_flags: Vec<(Arch, String)>,
    /// The words of `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS` that can change a module's code.
    pub from_nvcc_variables: Vec<String>,
    pub rdc: bool,
    pub lto: bool,
    pub line_info: bool,
    pub device_debug: bool,
    /// The files that these flags name.
    pub files: Vec<PathBuf>,
}

impl PrebuiltFlags {
    pub(super) fn new<'a>(
        options: &Options,
        words: impl Iterator<Item = &'a String>,
        arch_flags: Vec<(Arch, String)>,
    ) -> Self {
        let mut stored = Self {
            arch_flags,
            rdc: options.rdc == Some(true),
            lto: options.lto == Some(true),
            line_info: options.line_info == Some(true),
            device_debug: options.device_debug == Some(true),
            ..Self::default()
        };
        for word in words {
            let is_value = stored.flags.last().is_some_and(|last| super::forwards_next_word(last));
            match word.as_str() {
                _ if is_value => stored.flags.push(word.clone()),
                "-G" | "--device-debug" => stored.device_debug = true,
                "-lineinfo" | "--generate-line-info" => stored.line_info = true,
                "-dlto" | "--dlink-time-opt" => stored.lto = true,
                "-rdc=true" | "--relocatable-device-code=true" => stored.rdc = true,
                _ => stored.flags.push(word.clone()),
            }
        }
        stored
    }
}
