//! Writing for people and for programs: colour only on a terminal, and quiet on a closed pipe.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use crate::Result;

const ALARM: Style = AnsiColor::Red.on_default().bold();

pub const PLAIN: Paint = Paint(Style::new());
pub const BOLD: Paint = Paint(Style::new().bold());
pub const GOOD: Paint = Paint(AnsiColor::Green.on_default());
pub const CAUTION: Paint = Paint(AnsiColor::Yellow.on_default());
pub const BAD: Paint = Paint(ALARM);

static COLOUR: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);

/// A style for the standard output: `{}` starts it and `{:#}` ends it. Without colour it prints
/// nothing, which is cheaper than filtering a long listing afterwards.
#[derive(Clone, Copy)]
pub struct Paint(Style);

impl Display for Paint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *COLOUR { self.0.fmt(f) } else { Ok(()) }
    }
}

/// Gives `write` the standard output.
pub fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    match *COLOUR {
        true => buffered(anstream::stdout().lock(), write),
        false => buffered(io::stdout().lock(), write),
    }
}

/// Prints `value` as one line of JSON.
pub fn json(value: &impl serde::Serialize) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER, io::stdout().lock());
    let written = value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, SafeJson));
    finish(written.map_err(io::Error::from).and_then(|()| writeln!(out)), out)
}

pub fn error(message: &dyn Display) {
    // There is nowhere left to report a failure to report.
    let _ = writeln!(anstream::stderr(), "{ALARM}error:{ALARM:#} {message}");
}

pub fn warning(message: &dyn Display) {
    let style = CAUTION.0.bold();
    let _ = writeln!(anstream::stderr(), "{style}warning:{style:#} {message}");
}

/// Says what the command is doing, on the standard error.
pub fn status(message: &dyn Display) {
    let _ = writeln!(anstream::stderr(), "{}{message}{:#}", BOLD.0, BOLD.0);
}

const BUFFER: usize = 64 << 10;

fn buffered(out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER, out);
    finish(write(&mut out), out)
}

fn finish(written: io::Result<()>, mut out: impl Write) -> Result<()> {
    match written.and_then(|()| out.flush()) {
        Err(why) if why.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {why}").into())
        }
        _ => Ok(()),
    }
}

/// Whether a terminal would act on `c`, or reorder the text around it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Does not stop early, so that it compiles to vector code.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// Text from a file or a path, with its control characters spelled out.
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// A path, safe to print.
pub fn shown(path: &Path) -> String {
    escape(&path.to_string_lossy()).into_owned()
}

/// JSON itself asks only for the characters below a space to be escaped.
struct SafeJson;

impl serde_json::ser::Formatter for SafeJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if is_printable_ascii(text) {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match is_unsafe(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }
}
