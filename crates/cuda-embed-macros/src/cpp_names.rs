//! C++ names such as `img::fill<unsigned int, 4U>`, which have many spellings.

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

/// Equal for two spellings of the same types and values, as far as that shows without a compiler.
/// Namespaces are dropped, since nvcc drops them from template arguments.
pub fn key(text: &str) -> Vec<&str> {
    let mut key = Vec::<&str>::new();
    for token in tokens(text) {
        match token {
            "::" => _ = key.pop_if(|last| is_word(last)),
            "usize" => key.push("u64"),
            "isize" => key.push("i64"),
            // `T const` is `const T`.
            "const" if key.last().is_some_and(|last| is_word(last)) => {
                key.insert(key.len() - 1, token)
            }
            _ => key.push(token),
        }
    }
    key
}

/// The end of a Rust name for template arguments: `_u32_4`.
pub fn suffix(arguments: &str) -> String {
    let mut suffix = String::new();
    for token in tokens(arguments) {
        let word = match token {
            "-" => "neg",
            "*" => "ptr",
            _ if is_word(token) => token.trim_start_matches('_'),
            _ => continue,
        };
        suffix += if suffix.ends_with("_neg") { "" } else { "_" };
        suffix += word;
    }
    suffix
}

/// Words and marks, with Rust's names for the scalar types, and integers without their suffixes.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut raw = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c| !is_word_char(c)).unwrap_or(text.len());
        let len = if text.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
        raw.extend((!first.is_whitespace()).then_some(&text[..len]));
        text = &text[len..];
    }
    let is_integer =
        |word: &str| ["signed", "unsigned", "char", "short", "int", "long"].contains(&word);
    let runs = raw.chunk_by(|a, b| is_integer(a) && is_integer(b));
    runs.map(|run| if is_integer(run[0]) { integer(run) } else { single(run[0]) }).collect()
}

fn integer(words: &[&str]) -> &'static str {
    let has = |word| words.contains(&word);
    let [signed, unsigned] = match () {
        () if words == ["char"] => return "char",
        () if has("char") => ["i8", "u8"],
        () if has("short") => ["i16", "u16"],
        () if has("long") => ["i64", "u64"],
        () => ["i32", "u32"],
    };
    if has("unsigned") { unsigned } else { signed }
}

fn single(token: &str) -> &str {
    match token {
        "float" => "f32",
        "double" => "f64",
        "half" | "__half" => "f16",
        "nv_bfloat16" | "__nv_bfloat16" => "bf16",
        "__nv_fp8_e4m3" => "f8e4m3",
        "__nv_fp8_e5m2" => "f8e5m2",
        "size_t" => "usize",
        "ptrdiff_t" => "isize",
        "int8_t" => "i8",
        "int16_t" => "i16",
        "int32_t" => "i32",
        "int64_t" => "i64",
        "uint8_t" => "u8",
        "uint16_t" => "u16",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
            token.trim_end_matches(['u', 'U', 'l', 'L'])
        }
        _ => token,
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// For comparing parameters' names: `numRows` and `num_rows` are one.
pub fn folded(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instance_have_one_key() {
        assert_eq!(key("<size_t,ns::A, 4U, W<half> >"), key("< unsigned long int, A,4,W<__half>>"));
        assert_eq!(key("<std::uint32_t>"), key("<unsigned>"));
        assert_eq!(key("<n::Q const*>"), key("<const Q *>"));
        assert_ne!(key("<char>"), key("<signed char>"));
        assert_ne!(key("<int, long>"), key("<long>"));
    }

    #[test]
    fn template_arguments_become_a_suffix() {
        assert_eq!(suffix("<float, 4>"), "_f32_4");
        assert_eq!(
            suffix("<const unsigned char*, -3, Op::Add, true>"),
            "_const_u8_ptr_neg3_Op_Add_true"
        );
    }

    #[test]
    fn a_parameter_list_is_told_from_a_cast() {
        assert_eq!(split_params("k<(Mode)1>"), ("k<(Mode)1>", None));
        assert_eq!(
            split_params("k<(Mode)1> (int(...)*, int)"),
            ("k<(Mode)1>", Some("int(...)*, int"))
        );
    }
}
