//! Puts a fault into words, in the style of rustc.

use std::fmt::{self, Write};
use std::iter::successors;

use super::{Cause, Fault, Site};
use crate::ptx::Place;

/// A report names at most this many of the calls around its line.
const MAX_CALLERS: usize = 4;

/// A fault of a program, with its report.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Its kind.
    pub cause: Cause,
    text: String,
}

impl Finding {
    /// A report of `title`, and of further lines such as `note: ...`.
    pub fn new(cause: Cause, title: &str, lines: &[String]) -> Self {
        let mut text = format!("error: {}\n", printable(title));
        for line in lines {
            let _ = writeln!(text, "  {}", printable(line));
        }
        Self { cause, text }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A terminal must not act on a file's name or an assert's text.
fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// The launch and the block in which a fault happened.
pub(crate) struct Scene<'a> {
    pub kernel: &'a str,
    pub sites: &'a [Site],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub block_id: [u32; 3],
    pub seed: u64,
}

impl Scene<'_> {
    pub fn report(&self, fault: &Fault) -> Finding {
        let places = |op: usize| own_places(&self.sites[op].place);
        let shown = Vec::from_iter(fault.events.iter().map(|event| places(event.op).remove(0)));
        let width = shown.iter().map(|place| place.chars().count()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for (event, place) in fault.events.iter().zip(&shown) {
            let thread = triple(coordinates(event.thread as u64, self.block));
            lines.push(format!("--> {place:width$}   thread {thread} {}", event.what));
        }
        for (index, (event, place)) in fault.events.iter().zip(&shown).enumerate() {
            let mut callers = places(event.op).split_off(1);
            if index + 1 == shown.len() {
                callers.extend(fault.calls.iter().flat_map(|call| places(*call)));
            }
            callers.dedup();
            callers.truncate(MAX_CALLERS);
            let line = format!("note: {place} is called from {}", callers.join(", from "));
            if !callers.is_empty() && !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines.extend(fault.notes.iter().map(|note| format!("note: {note}")));
        let (blocks, threads) = (extent(self.grid, "block"), extent(self.block, "thread"));
        let seed =
            if self.seed == 0 { String::new() } else { format!(", with seed {}", self.seed) };
        let block = triple(self.block_id);
        lines.push(format!("note: block {block} of a launch of {blocks} of {threads}{seed}"));
        if fault.events.iter().any(|event| self.sites[event.op].place.file.is_none()) {
            lines.push("note: this PTX has no source lines; `-lineinfo` adds them".to_owned());
        }
        lines.push(format!("help: {}", fault.help));
        let title = format!("kernel `{}` {}", readable_name(self.kernel), fault.title);
        Finding::new(fault.cause, &title, &lines)
    }
}

/// A place and the calls that inlined it, starting at the first that is not in a toolkit's header.
fn own_places(place: &Place) -> Vec<String> {
    let all = Vec::from_iter(successors(Some(place), |place| place.caller.as_deref()));
    let is_own = |place: &&Place| !place.file.as_deref().is_some_and(is_toolkits);
    let show = |place: &&Place| match &place.file {
        Some(file) => format!("{}:{}", file.trim_start_matches("./"), place.line),
        None => format!("line {} of the PTX", place.line),
    };
    all[all.iter().position(is_own).unwrap_or(0)..].iter().map(show).collect()
}

/// nvcc names its own headers by way of its `bin` directory, and cuda-build by a label.
fn is_toolkits(file: &str) -> bool {
    file.contains("/bin/..")
        || file.contains("/include/cccl/")
        || file.starts_with("$CUDA/")
        || file.starts_with("/usr/include/")
}

/// The C++ name of a kernel, function or variable.
pub(crate) fn readable_name(symbol: &str) -> String {
    cuda_fatbin::cpp_name(symbol).unwrap_or_else(|| symbol.to_owned())
}

/// The x, y and z of the item `index` of a grid or a block.
pub(crate) fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(u64::from);
    [index % width, index / width % height, index / width / height].map(|value| value as u32)
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

fn extent(size: [u32; 3], noun: &str) -> String {
    match size {
        [1, 1, 1] => format!("1 {noun}"),
        [x, 1, 1] => format!("{x} {noun}s"),
        [x, y, 1] => format!("{x} x {y} {noun}s"),
        [x, y, z] => format!("{x} x {y} x {z} {noun}s"),
    }
}
