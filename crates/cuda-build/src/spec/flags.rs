//! Raw nvcc flags.

use cuda_fatbin::Arch;

use super::arch_list;
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::text::split_words;
use crate::spec::builders::Options;

/// Flags that would change which steps nvcc plans, each with what to use instead.
const REFUSED: [(&str, &str); 4] = [
    (
        "-arch --gpu-architecture -gencode --generate-code -code --gpu-code",
        "choose targets with `.archs` or CUDA_EMBED_ARCHS",
    ),
    (
        "-c --compile -dc --device-c -dlink --device-link -ptx --ptx -cubin --cubin -fatbin \
         --fatbin -E --preprocess -o --output-file -lib --lib -shared --shared",
        "cuda-build chooses what nvcc writes; CUDA_EMBED_KEEP=folder copies the PTX and cubins",
    ),
    ("-optf --options-file", "pass the flags in that file with `.flag`, so that edits are noticed"),
    ("--concat -concat", "drivers and tools older than CUDA 13.4 cannot read the result"),
];

fn words_of(text: &str, origin: &str) -> Result<Vec<String>> {
    match split_words(text) {
        Some(words) => Ok(words),
        None => bail!("{origin} has a quote that is not closed: {text}"),
    }
}

/// The words of one `.flag`: `"-Xptxas -v"` is two, `"-DNAME=a b"` one.
fn words_of_flag(flag: &str) -> Result<Vec<String>> {
    let flag: &str = flag.trim();
    match flag.split_once(char::is_whitespace) {
        _ if flag.is_empty() => Ok(Vec::new()),
        Some((first, rest)) if first.starts_with('-') => {
            let has_value = first.contains('=') || (first.starts_with("-I") && first.len() > 2);
            if has_value && !rest.trim_start().starts_with('-') {
                Ok(vec![flag.to_owned()])
            } else {
                words_of(flag, "a `.flag`")
            }
        }
        _ => Ok(vec![flag.to_owned()]),
    }
}

type Flags = (Vec<String>, Vec<(Arch, String)>);

/// The flags for every target and those for one. A flag that means an option sets that option.
pub(super) fn collect(options: &mut Options) -> Result<Flags> {
    let mut words: Vec<String> = Vec::new();
    if let Some(standard) = &options.std {
        let standard: String = standard.trim().to_ascii_lowercase();
        let year: &str = standard.trim_start_matches("-std=").trim_start_matches("c++");
        words.push(format!("-std=c++{year}"));
    }
    if options.fast_math == Some(true) {
        words.push("--use_fast_math".to_owned());
    }
    for flag in &options.flags {
        words.extend(words_of_flag(flag)?);
    }
    if let Some(text) = env::text("CUDA_EMBED_FLAGS") {
        words.extend(words_of(&text, "CUDA_EMBED_FLAGS")?);
    }
    let mut flags: Vec<String> = Vec::new();
    for word in words {
        match word.as_str() {
            _ if is_for_another_tool(flags.last()) => flags.push(word),
            "-G" | "--device-debug" => options.device_debug = Some(true),
            "-lineinfo" | "--generate-line-info" => options.line_info = Some(true),
            "-dlto" | "--dlink-time-opt" => options.lto = Some(true),
            "-rdc=true" | "--relocatable-device-code=true" => options.rdc = Some(true),
            _ => flags.push(allowed(word)?),
        }
    }
    let mut arch_flags: Vec<(Arch, String)> = Vec::new();
    for (archs, flag) in &options.arch_flags {
        for arch in arch_list::several(archs, "`.flag_for`")? {
            for word in words_of_flag(flag)? {
                let previous = arch_flags.last().map(|(_, flag)| flag);
                let word = if is_for_another_tool(previous) { word } else { allowed(word)? };
                arch_flags.push((arch, word));
            }
        }
    }
    Ok((flags, arch_flags))
}

/// Whether the word after `previous` is the value of `-Xptxas`, `--compiler-options` or the like.
fn is_for_another_tool(previous: Option<&String>) -> bool {
    previous.is_some_and(|flag| {
        !flag.contains('=') && (flag.starts_with("-X") || flag.ends_with("-options"))
    })
}

fn allowed(word: String) -> Result<String> {
    let name: &str = word.split_once('=').map_or(&word, |(name, _)| name);
    match REFUSED.iter().find(|(names, _)| names.split_whitespace().any(|known| known == name)) {
        Some((_, instead)) => bail!("the nvcc flag {word} cannot be used: {instead}"),
        None => Ok(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_split_only_where_it_is_several() {
        assert_eq!(words_of_flag("-Xptxas -v").unwrap(), ["-Xptxas", "-v"]);
        assert_eq!(words_of_flag("-std=c++17 -O3").unwrap(), ["-std=c++17", "-O3"]);
        assert_eq!(words_of_flag("-DTYPE=unsigned int").unwrap(), ["-DTYPE=unsigned int"]);
        assert_eq!(words_of_flag("-Imy headers").unwrap(), ["-Imy headers"]);
        assert_eq!(words_of_flag("my headers").unwrap(), ["my headers"]);
    }

    #[test]
    fn a_flag_for_ptxas_is_not_taken_for_one_of_nvcc() {
        let flags = vec!["-Xptxas -c".to_owned(), "-G".to_owned()];
        let mut options = Options { flags, ..Options::default() };
        assert_eq!(collect(&mut options).unwrap().0, ["-Xptxas", "-c"]);
        assert_eq!(options.device_debug, Some(true));
    }
}
