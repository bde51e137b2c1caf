//! Collects the differences that a comparison finds, and says where each one is.

use super::equal;
use super::message::Message;
use crate::call::Given;

/// Joins the two halves of every difference.
pub(super) const BUT: &str = " in Rust but ";

/// The room for differences, in bytes. It holds more than a hundred.
const CAPACITY: usize = 8192;

/// The room kept for the last difference, and for the count of those that were left out.
const RESERVE: usize = 400;

/// One line for each difference. The last line lacks its last words: "`p.mass` is u32 in Rust but
/// f32 in ".
pub struct Differences {
    lines: Message<CAPACITY>,
    left_out: usize,
    cure: &'static str,
}

impl Differences {
    pub(super) const fn new() -> Self {
        Self { lines: Message::new(), left_out: 0, cure: "" }
    }

    pub const fn as_str(&self) -> &str {
        self.lines.as_str()
    }

    pub(super) const fn finish(mut self) -> Self {
        if self.left_out > 0 {
            let more = <Message>::new().text("C++\nand ").count(self.left_out);
            self.lines.push(more.text(" more differ from ").as_str());
        }
        self
    }
}

/// Fails const evaluation if there are `differences`, with `ending` to complete their last sentence.
#[track_caller]
pub const fn refuse(differences: Option<Differences>, ending: &str) {
    if let Some(differences) = differences {
        let mut message = Message::<{ 2 * CAPACITY }>::new();
        message.push(differences.as_str());
        message.push(ending);
        message.push(differences.cure);
        panic!("{}", message.as_str());
    }
}

/// Fails const evaluation with `message`, unless `is_met`.
#[track_caller]
pub const fn expect(is_met: bool, message: &str) {
    assert!(is_met, "{}", message);
}

/// Where a comparison puts what it finds. A silent one only asks whether the types fit.
pub(super) struct Report<'a> {
    differences: Option<&'a mut Differences>,
    pub count: usize,
}

impl<'a> Report<'a> {
    pub const fn silent() -> Self {
        Self { differences: None, count: 0 }
    }

    pub const fn to(differences: &'a mut Differences) -> Self {
        Self { differences: Some(differences), count: 0 }
    }

    /// Whether more differences would change nothing.
    pub const fn is_settled(&self) -> bool {
        self.count > 0 && self.differences.is_none()
    }

    pub const fn add(&mut self, difference: Message) {
        self.count += 1;
        match &mut self.differences {
            Some(all) if all.lines.len() + RESERVE > CAPACITY => all.left_out += 1,
            Some(all) => {
                all.lines.push(if self.count > 1 { "C++\n" } else { "" });
                all.lines.push(difference.as_str());
            }
            None => {}
        }
    }

    /// Adds a difference, and a line of advice for the end of the error.
    pub const fn add_with_cure(&mut self, difference: Message, cure: &'static str) {
        self.add(difference);
        if let Some(all) = &mut self.differences {
            all.cure = cure;
        }
    }
}

/// The way from a parameter down to a part of it.
pub(super) struct Place<'a> {
    parent: Option<&'a Place<'a>>,
    step: Step<'a>,
    /// How many pointers the way goes through.
    pub pointers: usize,
    /// Whether C++ may store a value here that Rust then reads.
    pub is_written: bool,
    pub given: &'static [Given],
}

enum Step<'a> {
    Root(&'a str),
    Field(&'a str),
    Element,
    /// With the name of the C++ type that is pointed to.
    Pointee(&'a str),
}

impl<'a> Place<'a> {
    pub const fn root(name: &'a str, is_written: bool, given: &'static [Given]) -> Self {
        Self { parent: None, step: Step::Root(name), pointers: 0, is_written, given }
    }

    pub const fn field(&'a self, name: &'a str) -> Self {
        Self { parent: Some(self), step: Step::Field(name), ..*self }
    }

    pub const fn element(&'a self) -> Self {
        Self { parent: Some(self), step: Step::Element, ..*self }
    }

    pub const fn pointee(&'a self, cpp_name: &'a str, is_written: bool) -> Self {
        let (step, pointers) = (Step::Pointee(cpp_name), self.pointers + 1);
        Self { parent: Some(self), step, pointers, is_written, given: self.given }
    }

    /// Whether the way here already went through a pointer to the C++ struct `name`.
    pub const fn is_behind(&self, name: &str) -> bool {
        match (&self.step, self.parent) {
            (Step::Pointee(pointee), _) if equal(pointee, name) => true,
            (_, Some(parent)) => parent.is_behind(name),
            (_, None) => false,
        }
    }

    const fn path(&self) -> Message {
        let start = match self.parent {
            Some(parent) => parent.path(),
            None => Message::new().text("`"),
        };
        match self.step {
            Step::Root(name) => start.text(name),
            Step::Field(name) => start.text(".").text(name),
            Step::Element | Step::Pointee(_) => start.text("[_]"),
        }
    }

    /// "`p.mass`"
    pub const fn name(&self) -> Message {
        self.path().text("`")
    }

    /// "`p.mass` is "
    pub const fn is(&self) -> Message {
        self.name().text(" is ")
    }
}
