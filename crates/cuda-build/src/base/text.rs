//! Small operations on text that several layers need.

/// Splits a command line into words, without expanding anything.
pub(crate) fn split_words(line: &str) -> Option<Vec<String>> {
    if cfg!(windows) { split_windows_words(line) } else { shlex::split(line) }
}

/// Splits as a Windows program splits its own command line. `None` if a quote is left open.
pub(crate) fn split_windows_words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let (mut is_quoted, mut backslashes) = (false, 0);
    for c in line.chars() {
        if c == '"' {
            // Backslashes are plain but before a quote, where each escapes what follows it.
            let word = word.get_or_insert_default();
            word.truncate(word.len() - backslashes + backslashes / 2);
            if backslashes % 2 == 1 { word.push(c) } else { is_quoted = !is_quoted }
        } else if c.is_ascii_whitespace() && !is_quoted {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(c);
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
    }
    words.extend(word);
    (!is_quoted).then_some(words)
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

/// Hides the user, the password and the query of each URL in `text`, since any can hold a token.
pub(crate) fn without_credentials(text: &str) -> String {
    let hide = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
        let (address, end) = rest.split_at(
            rest.trim_end_matches(|c: char| c.is_whitespace() || "'\":".contains(c)).len(),
        );
        // A password may hold a `/` that its owner forgot to escape.
        let has_user = |(user, _): &(&str, &str)| {
            user.split('/').next().is_some_and(|it| it == *user || it.contains(':'))
        };
        let (user, place) = address
            .rsplit_once('@')
            .filter(has_user)
            .map_or(("", address), |(_, place)| ("***@", place));
        let (place, query) =
            place.split_once('?').map_or((place, ""), |(place, _)| (place, "?***"));
        format!("{scheme}://{user}{place}{query}{end}")
    };
    text.split_inclusive(char::is_whitespace).map(hide).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_secret_parts_of_a_url_are_hidden() {
        for (text, shown) in [
            ("of https://me:p@s/s@host/a.git: no", "of https://***@host/a.git: no"),
            ("'https://token@host/a?key=1': no\n", "'https://***@host/a?***': no\n"),
            ("file:///a@b/c git@host:a", "file:///a@b/c git@host:a"),
        ] {
            assert_eq!(super::without_credentials(text), shown);
        }
    }
}
