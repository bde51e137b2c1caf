//! Small operations on text that several layers need.

/// Splits a command line into words, without expanding anything.
pub(crate) fn split_words(line: &str) -> Option<Vec<String>> {
    if cfg!(windows) {
        // A backslash separates folders there, unless it stands before a quote.
        shlex::split(&line.replace('\\', r"\\").replace(r#"\\""#, r#"\""#))
    } else {
        shlex::split(line)
    }
}

/// The text of a C string, given what stands between its quotes.
pub(crate) fn unescape(mut name: &[u8]) -> String {
    let mut bytes: Vec<u8> = Vec::new();
    loop {
        let (byte, rest) = match name {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                (((a & 7) << 6) | ((b & 7) << 3) | (c & 7), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        name = rest;
    }
}

/// Replaces each `prefix` that is followed by a number. `new` gets the number and the text after
/// it, and returns the replacement and how much of that text it replaces too.
pub(crate) fn replace_numbers(
    text: &str,
    prefix: &str,
    new: impl Fn(u32, &str) -> Option<(String, usize)>,
) -> String {
    let (mut replaced, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(prefix) {
        let tail: &str = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = after[..after.len() - tail.len()].parse().ok();
        replaced += before;
        match number.and_then(|number| new(number, tail)) {
            Some((text, skipped)) => (replaced, rest) = (replaced + &text, &tail[skipped..]),
            None => (replaced, rest) = (replaced + prefix, after),
        }
    }
    replaced + rest
}

pub(crate) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether `word` is in `text`, and not just as a part of a longer identifier.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
    })
}
