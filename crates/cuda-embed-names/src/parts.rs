//! Takes `img::fill<unsigned int, 4U>(float*)` apart.

/// `fill`.
pub fn word(name: &str) -> &str {
    split(name).0.rsplit(':').next().unwrap_or_default().trim()
}

/// `img::fill` and `<unsigned int, 4U>`.
pub fn split(name: &str) -> (&str, &str) {
    let (path, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    (path.trim().trim_start_matches("::"), arguments)
}

/// A name and, if it ends with one, the inside of its parameter list.
pub fn split_params(name: &str) -> (&str, Option<&str>) {
    let name = name.trim();
    let mut depth = 0;
    for (at, c) in name.char_indices().rev().take_while(|_| name.ends_with(')')) {
        depth += i32::from(c == ')') - i32::from(c == '(');
        if depth == 0 {
            return (name[..at].trim_end(), Some(&name[at + 1..name.len() - 1]));
        }
    }
    (name, None)
}

/// `<A<int, 2>, ','>` is `A<int, 2>` and `','`. `None` if it is not in angle brackets.
pub fn split_arguments(arguments: &str) -> Option<Vec<&str>> {
    let list = arguments.trim().strip_prefix('<')?.strip_suffix('>')?;
    let (mut parts, mut start, mut at, mut angles, mut brackets) = (Vec::new(), 0, 0, 0, 0);
    while let Some(&byte) = list.as_bytes().get(at) {
        match byte {
            b'(' | b'{' => brackets += 1,
            b')' | b'}' => brackets -= 1,
            b'<' if brackets == 0 => angles += 1,
            b'>' if brackets == 0 => angles -= 1,
            b'\'' => at += char_literal(&list[at..]).map_or(0, |literal| literal.len() - 1),
            b',' if (angles, brackets) == (0, 0) => {
                parts.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    parts.push(list[start..].trim());
    Some(parts)
}

/// The character literal that `text` starts with.
pub(crate) fn char_literal(text: &str) -> Option<&str> {
    let skipped = if text.starts_with("'\\") { 3 } else { 2 };
    let end = text.strip_prefix('\'').and(text.get(skipped..))?.find('\'')?;
    Some(&text[..=skipped + end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_list_is_told_from_a_cast() {
        assert_eq!(split_params("k<(Mode)1>"), ("k<(Mode)1>", None));
        assert_eq!(
            split_params("k<(Mode)1> (int(...)*, int)"),
            ("k<(Mode)1>", Some("int(...)*, int"))
        );
    }

    #[test]
    fn only_a_comma_between_arguments_splits_them() {
        let parts =
            split_arguments(r"<A<int, 2>, ',', '\'', '>', (1 > 2), void(int, int)>").unwrap();
        assert_eq!(parts, ["A<int, 2>", "','", r"'\''", "'>'", "(1 > 2)", "void(int, int)"]);
    }
}
