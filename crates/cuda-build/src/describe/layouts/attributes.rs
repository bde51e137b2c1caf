//! Finds the members that have `[[no_unique_address]]`, which DWARF does not record.
//!
//! This only shapes the twins. What they measure is still the compiler's answer.

use std::cell::OnceCell;

use crate::base::text::has_word;

pub(super) struct Attributes<'a> {
    /// Preprocessed.
    source: &'a str,
    /// The text before a struct's brace, and the declaration of a member. Few sources need these.
    marked: OnceCell<Vec<(&'a str, &'a str)>>,
}

impl<'a> Attributes<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, marked: OnceCell::new() }
    }

    /// `owner` is the struct's name in DWARF, if it has one.
    pub fn is_on(&self, owner: Option<&str>, member: &str) -> bool {
        let owner = owner.and_then(|name| name.split('<').next());
        let marked = self.marked.get_or_init(|| {
            let places = self.source.match_indices("no_unique_address");
            places
                .map(|(at, _)| self.source.split_at(at))
                .map(|(before, after)| {
                    (head(before), after.split([';', '=', '{']).next().unwrap_or_default())
                })
                .collect()
        });
        marked.iter().any(|(head, declaration)| {
            has_word(declaration, member) && owner.is_none_or(|owner| has_word(head, owner))
        })
    }
}

/// What stands before the innermost brace that is open at the end of `text`.
fn head(text: &str) -> &str {
    let mut depth = 0;
    let open = text.rfind(|c| {
        depth += i32::from(c == '}') - i32::from(c == '{');
        depth < 0
    });
    text[..open.unwrap_or(0)].rsplit([';', '{', '}']).next().unwrap_or_default()
}
