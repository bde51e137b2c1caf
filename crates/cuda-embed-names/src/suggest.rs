//! Finds the names that a wrong one was probably meant to be.

use crate::parts::{split_params, word};

const MOST_SHOWN: usize = 4;
const LEAST_SIMILARITY: f64 = 0.8;
/// The comparison is quadratic, and names differ within this many characters.
const LONGEST_COMPARED: usize = 200;

/// The few `items` whose names are most like `typed`, the nearest first. Where there are only a few,
/// all are worth showing.
pub fn nearest<'a, T: ?Sized>(
    typed: &str,
    items: impl IntoIterator<Item = &'a T>,
    name: impl Fn(&T) -> &str,
) -> Vec<&'a T> {
    let folded = |text: &str| -> String {
        let kept = text.chars().filter(|c| !c.is_whitespace() && *c != '*');
        kept.take(LONGEST_COMPARED).flat_map(char::to_lowercase).collect()
    };
    let typed = split_params(typed).0;
    let (typed_word, typed) = (folded(word(typed)), folded(typed));
    let score = |item: &'a T| {
        let known_word = folded(word(name(item)));
        let is_part = !typed_word.is_empty() && known_word.contains(&typed_word);
        let floor = if is_part { LEAST_SIMILARITY } else { 0.0 };
        let by_word = strsim::jaro_winkler(&typed_word, &known_word).max(floor);
        // The instances of a template differ only in their arguments.
        let is_near = by_word >= LEAST_SIMILARITY;
        (by_word, if is_near { strsim::jaro(&typed, &folded(name(item))) } else { 0.0 }, item)
    };
    let mut scored = Vec::from_iter(items.into_iter().map(score));
    if scored.len() > MOST_SHOWN {
        scored.retain(|(by_word, ..)| *by_word >= LEAST_SIMILARITY);
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    scored.into_iter().take(MOST_SHOWN).map(|(.., item)| item).collect()
}

/// ``; the nearest names are `a`, `b` `` for the end of a message, or nothing if none is near.
pub fn suggestion<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    match &nearest(typed, std::collections::BTreeSet::from_iter(names), |name| name)[..] {
        [] => String::new(),
        [name] => format!("; the nearest name is `{name}`"),
        names => format!("; the nearest names are `{}`", names.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_a_part_and_a_missing_instance_each_get_their_names() {
        let names = ["saxpy", "cast_f32_u8", "img::fill<int, 8>", "img::fill<float, 4>", "gemm"];
        assert_eq!(suggestion("SAXPI", names), "; the nearest name is `saxpy`");
        assert_eq!(suggestion("f32*", names), "; the nearest name is `cast_f32_u8`");
        assert_eq!(
            suggestion("fill<float, 5>", names),
            "; the nearest names are `img::fill<float, 4>`, `img::fill<int, 8>`"
        );
        assert_eq!(suggestion("zzz", names), "");
        assert_eq!(suggestion("zzz", ["saxpy"]), "; the nearest name is `saxpy`");
    }
}
