//! Reads words as nvcc would, and applies the table's rule to each option.

use std::fmt;
use std::path::PathBuf;

use cuda_fatbin::Arch;

use super::files::NamedFiles;
use super::table::{self, Known, Link, NO_TILE_CODE, Rule, Setting, Tool};
use super::{LinkFlags, ProductKind, Word, forwards_next_word, words};
use crate::base::error::{Error, Result, bail};
use crate::base::package::Package;
use crate::spec::SourceKind;
use crate::spec::builders::Options;

/// Where flags were given. nvcc sees them in this order, and the last value wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Prepend,
    Flag,
    Variable,
    FlagFor(Arch),
    Append,
}

impl Origin {
    /// Whether it is meant for every run of nvcc on the machine, and not for this package.
    pub fn is_nvcc_variable(self) -> bool {
        matches!(self, Self::Prepend | Self::Append)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Prepend => "NVCC_PREPEND_FLAGS",
            Self::Flag => "`.flag`",
            Self::Variable => "CUDA_EMBED_FLAGS",
            Self::FlagFor(_) => "`.flag_for`",
            Self::Append => "NVCC_APPEND_FLAGS",
        })
    }
}

/// The options of ptxas that make it write a cubin for the linker.
const UNLINKED_PTXAS_OUTPUT: [&str; 4] =
    ["-c", "--compile-only", "-ewp", "--extensible-whole-program"];

pub(super) struct Reader<'a> {
    product: ProductKind,
    package: &'a Package,
    /// As the builder's methods left them.
    from_methods: Options,
    options: &'a mut Options,
    pub files: NamedFiles<'a>,
    pub words: Vec<Word>,
    pub link: LinkFlags,
    /// The error for the first flag that cannot be used.
    pub refusal: Option<Error>,
    pub from_nvcc_variables: Vec<String>,
    pub language: Option<SourceKind>,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a mut Options, product: ProductKind, package: &'a Package) -> Self {
        Self {
            product,
            package,
            from_methods: options.clone(),
            options,
            files: NamedFiles::new(package),
            words: Vec::new(),
            link: LinkFlags::default(),
            language: None,
            refusal: None,
            from_nvcc_variables: Vec::new(),
        }
    }

    /// `place` names the origin, or an option file that it led to, in messages.
    pub fn read(&mut self, words: &[String], origin: Origin, place: &str) -> Result<()> {
        let mut rest = words;
        while let [word, after @ ..] = rest {
            let Some((known, own_value)) = self.find(word) else {
                let length = unknown_length(word, after.first()).ok_or_else(|| {
                    let cure = "add a source with `.file`, or quote a value that has spaces";
                    Error::new(format!("{word:?}, from {place}, is not an nvcc flag; {cure}"))
                })?;
                self.pass(&rest[..length], origin, Rule::Pass);
                if origin.is_nvcc_variable() {
                    self.from_nvcc_variables.extend_from_slice(&rest[..length]);
                }
                rest = &rest[length..];
                continue;
            };
            let is_value_next = known.takes_value && own_value.is_none();
            let (written, after) = rest.split_at(rest.len().min(1 + usize::from(is_value_next)));
            let refused = |why: &dyn fmt::Display| {
                let flag = written.join(" ");
                Error::new(format!("the nvcc flag {flag}, from {place}, cannot be used: {why}"))
            };
            let value = match (known.takes_value, own_value.or(written.get(1).map(|word| &**word)))
            {
                (true, None) => return Err(refused(&"it needs a value")),
                (false, Some(_)) => return Err(refused(&"it takes no value")),
                (_, value) => value.unwrap_or_default(),
            };
            if origin.is_nvcc_variable() && known.can_change_a_module() {
                self.from_nvcc_variables.extend_from_slice(written);
            }
            if known.rule == Rule::OptionFiles {
                for name in words::of_path_list(value).ok_or_else(|| refused(&UNCLOSED))? {
                    let words = self.files.words(&name, words::of_option_file);
                    let words = words.map_err(|error| refused(&error))?;
                    self.read(&words, origin, &format!("the option file {name} of {origin}"))?;
                }
            } else if let Err(error) = self.apply(known, value, written, origin) {
                // The later flags still decide whether a prebuilt folder matches.
                self.refusal.get_or_insert(refused(&error));
            }
            rest = after;
        }
        Ok(())
    }

    fn find<'w>(&self, word: &'w str) -> Option<(Known, Option<&'w str>)> {
        let (known, value) = table::find(word)?;
        // A newer nvcc may have an option such as `-lazy-load`, which must not be dropped.
        let may_be_new = self.product == ProductKind::Module
            && known.rule == Rule::Link(Link::Library)
            && value.is_some_and(|value| value == &word[2..] && value.contains(['-', '=']));
        (!may_be_new).then_some((known, value))
    }

    fn apply(
        &mut self,
        known: Known,
        value: &str,
        written: &[String],
        origin: Origin,
    ) -> Result<()> {
        let is_library = self.product == ProductKind::Library;
        match known.rule {
            Rule::Refuse(cure) => bail!("{cure}"),
            Rule::TileCode if is_library => bail!("{NO_TILE_CODE}"),
            Rule::Language if is_library => {
                if let Origin::FlagFor(_) = origin {
                    bail!("a source has one language for all targets; use `.flag`");
                }
                self.language = Some(match value {
                    "cu" => SourceKind::Cuda,
                    "c++" => SourceKind::Cpp,
                    "c" => SourceKind::C,
                    _ => bail!("its value must be cu, c++ or c"),
                });
            }
            Rule::Language if value != "cu" => {
                bail!("every source of a module is compiled as CUDA")
            }
            Rule::HostLinker if is_library && !origin.is_nvcc_variable() => bail!(
                "Cargo runs the host linker; use `.link`, or print `cargo::rustc-link-arg=...`"
            ),
            Rule::Pass | Rule::ShippedCodeOnly | Rule::TileCode => {
                self.pass(written, origin, known.rule);
            }
            Rule::HostCode if is_library => self.pass(written, origin, known.rule),
            Rule::Link(link) if is_library => self.link(link, value)?,
            Rule::Sets(setting) => self.set(setting, value, written, origin)?,
            Rule::Forward(tool) => self.forward(known, tool, value, written, origin)?,
            Rule::InputFile => {
                let pinned = [written_name(known), self.files.pin(value)?];
                self.pass(&pinned, origin, known.rule);
            }
            Rule::Drop
            | Rule::Language
            | Rule::HostCode
            | Rule::HostLinker
            | Rule::Link(_)
            | Rule::OptionFiles => {}
        }
        Ok(())
    }

    fn pass(&mut self, words: &[String], origin: Origin, rule: Rule) {
        let only_for = if let Origin::FlagFor(arch) = origin { Some(arch) } else { None };
        let spoils_types = rule == Rule::ShippedCodeOnly;
        let word = |text: &String| Word { text: text.clone(), only_for, spoils_types };
        self.words.extend(words.iter().map(word));
    }

    fn link(&mut self, link: Link, value: &str) -> Result<()> {
        let items = words::of_path_list(value).ok_or_else(|| Error::new(UNCLOSED))?;
        match link {
            Link::Library => self.link.libraries.extend(items),
            Link::SearchDir => {
                self.link.search_dirs.extend(items.iter().map(|dir| self.package.dir.join(dir)));
            }
            Link::Cudart if value == "none" => {
                bail!("a library needs the CUDA runtime; use `.cudart`")
            }
            Link::Cudart => self.link.shared_cudart = Some(choice(value, "shared", "static")?),
        }
        Ok(())
    }

    fn set(
        &mut self,
        setting: Setting,
        value: &str,
        written: &[String],
        origin: Origin,
    ) -> Result<()> {
        let on = setting != Setting::Rdc || choice(value, "true", "false")?;
        if let Origin::FlagFor(_) = origin {
            match setting {
                Setting::Rdc if !on => {}
                Setting::Rdc => bail!("all targets are linked or none is; use `.rdc(true)`"),
                Setting::Lto => bail!("all targets are linked alike; use `.lto(true)`"),
                Setting::HostCompiler => self.pass(written, origin, Rule::Pass),
                // Only with this option does the compiler see the sources' true lines.
                Setting::LineInfo => self.options.line_info = Some(true),
                Setting::DeviceDebug => {
                    self.options.line_info = Some(true);
                    self.pass(written, origin, Rule::Pass);
                }
            }
            return Ok(());
        }
        let (methods, options) = (&self.from_methods, &mut *self.options);
        let (from_method, option) = match setting {
            Setting::DeviceDebug => (methods.device_debug, &mut options.device_debug),
            Setting::LineInfo => (methods.line_info, &mut options.line_info),
            Setting::Lto => (methods.lto, &mut options.lto),
            Setting::Rdc => (methods.rdc, &mut options.rdc),
            Setting::HostCompiler => {
                let named = PathBuf::from(value.trim_matches('"'));
                options.host_compiler = Some(methods.host_compiler.clone().unwrap_or(named));
                return Ok(());
            }
        };
        // What is prepended comes before the methods, so they win.
        *option = from_method.filter(|_| origin == Origin::Prepend).or(Some(on));
        Ok(())
    }

    fn forward(
        &mut self,
        known: Known,
        tool: Tool,
        value: &str,
        written: &[String],
        origin: Origin,
    ) -> Result<()> {
        let given = words::for_tool(value).ok_or_else(|| Error::new(UNCLOSED))?;
        let expanded = self.files.expand(tool, given.clone())?;
        let has = |options: &[&str]| expanded.iter().any(|word| options.contains(&word.as_str()));
        if tool == Tool::Ptxas && has(&UNLINKED_PTXAS_OUTPUT) {
            self.options.rdc = Some(true);
        }
        if expanded == given {
            self.pass(written, origin, known.rule);
        } else if !expanded.is_empty() {
            let quoted = expanded.iter().map(|word| words::quoted_for_tool(word));
            let quoted = quoted.collect::<Option<Vec<_>>>().ok_or(Error::new("it holds a NUL"))?;
            self.pass(&[written_name(known), quoted.join(",")], origin, known.rule);
        }
        Ok(())
    }
}

const UNCLOSED: &str = "it has a quote that is not closed";

fn written_name(known: Known) -> String {
    format!("-{}", known.short)
}

/// How many words belong to an option that the table does not know. `None` if `word` is no option.
fn unknown_length(word: &str, next: Option<&String>) -> Option<usize> {
    // With `-forward-slash-prefix-opts`, nvcc takes options of MSVC too.
    let is_option = word.starts_with('-') || (cfg!(windows) && word.starts_with('/'));
    let has_value = next.is_some_and(|next| {
        forwards_next_word(word) || (!word.contains('=') && !next.starts_with('-'))
    });
    is_option.then_some(1 + usize::from(has_value))
}

fn choice(value: &str, yes: &str, no: &str) -> Result<bool> {
    match value.to_ascii_lowercase() {
        value if value == yes => Ok(true),
        value if value == no => Ok(false),
        _ => bail!("its value must be {yes} or {no}"),
    }
}
