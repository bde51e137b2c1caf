//! The constants and types that a build script asks the compiler for.

use std::fmt;

use crate::base::error::{Result, bail};
use crate::base::sorted::sort_by;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Question {
    Constant { name: String, expression: String },
    Type { name: String },
}

impl Question {
    /// The name of its call, and what a prebuilt folder keeps of it.
    pub fn setting(&self) -> (&'static str, String) {
        match self {
            Self::Constant { name, expression } => ("constant", format!("{name}={expression}")),
            Self::Type { name } => ("export_type", name.clone()),
        }
    }

    pub fn cpp(&self) -> &str {
        let (Self::Constant { expression: cpp, .. } | Self::Type { name: cpp }) = self;
        cpp
    }
}

/// The call that asked it.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant { name, expression } => {
                write!(f, "`.constant({name:?}, {expression:?})`")
            }
            Self::Type { name } => write!(f, "`.export_type({name:?})`"),
        }
    }
}

/// The questions in order of their names, each once.
pub(super) fn checked(asked: &[Question]) -> Result<Vec<Question>> {
    // The lines stay apart, since one may end in a comment.
    let tidy = |text: &str| {
        let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
        Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n")
    };
    let mut questions = Vec::from_iter(asked.iter().map(|question| match question {
        Question::Constant { name, expression } => {
            Question::Constant { name: tidy(name), expression: tidy(expression) }
        }
        Question::Type { name } => Question::Type { name: tidy(name) },
    }));
    sort_by(&mut questions, Ord::cmp);
    questions.dedup();

    for (index, question) in questions.iter().enumerate() {
        if question.cpp().is_empty() {
            bail!("{question} has no C++ in it; name a macro, an expression or a type");
        }
        let Question::Constant { name, .. } = question else { continue };
        if !is_identifier(name) {
            bail!(
                "{question} must start with the constant's name in Rust, as in \
                 `.constant(\"TILE\", \"Config::tile\")`"
            );
        }
        if let Some(twin @ Question::Constant { name: next, .. }) = questions.get(index + 1)
            && next == name
        {
            bail!("{question} and {twin} would be one constant in Rust; rename one");
        }
    }
    Ok(questions)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && name != "_"
}
