//! Makes text that is not UTF-8 readable for cicc.

use super::tokens::tokens;

/// `text` with escapes for the bytes of each literal that is not UTF-8. The host compiler keeps such
/// bytes as they are, and cicc refuses them.
pub(crate) fn with_escaped_bytes(text: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(text) {
        return text.to_owned();
    }
    let (mut escaped, mut copied) = (String::new(), 0);
    for token in tokens(text).iter().filter(|token| str::from_utf8(token.text).is_err()) {
        let start = token.text.as_ptr().addr() - text.as_ptr().addr();
        escaped += &String::from_utf8_lossy(&text[copied..start]);
        copied = start + token.text.len();
        match token.text {
            [b'R', b'"', inside @ .., b'"'] => {
                let delimiter = inside.iter().position(|byte| *byte == b'(').map_or(0, |at| at + 1);
                let bytes = inside.get(delimiter..inside.len() - delimiter).unwrap_or_default();
                escaped += &format!("\"{}\"", String::from_iter(bytes.iter().map(octal)));
            }
            literal => escaped.extend(literal.iter().map(|byte| match byte.is_ascii() {
                true => char::from(*byte).to_string(),
                false => octal(byte),
            })),
        }
    }
    escaped + &String::from_utf8_lossy(&text[copied..])
}

fn octal(byte: &u8) -> String {
    format!("\\{byte:03o}")
}
