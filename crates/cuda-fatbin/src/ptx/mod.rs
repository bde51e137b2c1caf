//! PTX text: its header, and the declarations outside function bodies.

mod declaration;
#[cfg(feature = "host")]
mod extent;
mod lexer;

#[cfg(feature = "host")]
pub(crate) use extent::{extent, starts_here};
use lexer::Lexer;

use crate::error::{Error, ErrorKind, Result};
use crate::span::{Span, until_nul};
use crate::{Arch, Entry, EntryKind, Kernel, Target, Variable, Version};

/// The kernels and variables that a PTX module defines. Instructions are not checked.
///
/// ```
/// let text = ".version 8.0\n.target sm_80\n.address_size 64\n.entry fill(.param .u64 y) { ret; }";
/// let ptx = cuda_fatbin::Ptx::parse(text)?;
/// assert_eq!(ptx.kernels()[0].name(), "fill");
/// assert_eq!(ptx.kernels()[0].params()[0].size(), 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ptx {
    target: Target,
    version: Version,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) variables: Vec<Variable>,
}

impl Ptx {
    /// Reads PTX with any line endings. A byte order mark, and a NUL at the end, are ignored.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::read(text.as_ref())
    }

    fn read(bytes: &[u8]) -> Result<Self> {
        let (entry, mut lexer) = header(bytes)?;
        let (mut kernels, mut variables) = (Vec::new(), Vec::new());
        let text_start = entry.payload.stored.offset;
        let mut external = false;
        loop {
            let token = lexer.next();
            match token {
                [] => break,
                b".entry" => {
                    let start = text_start + lexer.position() - token.len();
                    if let Some(mut kernel) = declaration::kernel(&mut lexer)? {
                        kernel.place.code = start..text_start + lexer.position();
                        kernels.push(kernel);
                    }
                }
                b".func" => declaration::skip_function(&mut lexer)?,
                b".global" | b".const" if !external => {
                    declaration::variables(&mut lexer, token == b".const", &mut variables)?;
                }
                b"{" => lexer.skip_block()?,
                b"}" => return Err(lexer.expected("a declaration", token)),
                _ => {}
            }
            external = token == b".extern";
        }
        Ok(Self { target: entry.target(), version: entry.version, kernels, variables })
    }

    /// Its `.target`.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Its `.version`.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The kernels that it defines, in order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The global and constant variables that it defines, in order.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }
}

/// Bare PTX as an entry, from its first two directives.
pub(crate) fn entry(bytes: &[u8]) -> Result<Entry<'_>> {
    header(bytes).map(|(entry, _)| entry)
}

fn header(bytes: &[u8]) -> Result<(Entry<'_>, Lexer<'_>)> {
    let unmarked = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = Span { bytes: until_nul(unmarked), offset: bytes.len() - unmarked.len() };
    let mut lexer = Lexer::new(text.bytes, text.offset);
    let first = lexer.next();
    let could_be_ptx = first == b".version" || (first.is_empty() && text.bytes.starts_with(b"//"));
    if could_be_ptx && unmarked[text.bytes.len()..].iter().any(|&byte| byte != 0) {
        let message = "the PTX goes on after a NUL byte, where a driver would stop reading";
        return Err(Error::corrupt(text.offset + text.bytes.len(), message));
    }
    if first != b".version" {
        let message = "not PTX: it does not start with a `.version` directive";
        return Err(Error::new(ErrorKind::Unrecognized, text.offset, message));
    }
    let major = lexer.number()?;
    let token = lexer.next();
    let minor = token.strip_prefix(b".").and_then(parse);
    let minor = minor.ok_or_else(|| lexer.expected("a version such as 8.0", token))?;

    lexer.expect(".target")?;
    let (mut arch, mut debug) = (None::<Arch>, false);
    let arch = loop {
        let token = lexer.next();
        debug |= token == b"debug";
        arch =
            arch.or_else(|| parse(token.strip_prefix(b"sm_").or(token.strip_prefix(b"compute_"))?));
        if !lexer.eat(b",") {
            break arch.ok_or_else(|| lexer.expected("a target such as sm_80", token))?;
        }
    };
    let entry = Entry::bare(EntryKind::Ptx, arch, Version::new(major, minor), text);
    Ok((Entry { debug, ..entry }, lexer))
}

fn parse<T: std::str::FromStr>(token: &[u8]) -> Option<T> {
    str::from_utf8(token).ok()?.parse().ok()
}
