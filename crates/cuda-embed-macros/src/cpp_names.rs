//! Rust's forms of C++ names.

pub use cuda_embed_names::{key, split, word};

/// The end of a Rust name for template arguments: `_u32_4`.
pub fn suffix(arguments: &str) -> String {
    let mut suffix = String::new();
    for token in cuda_embed_names::words(arguments) {
        let word = match token {
            "-" => "neg",
            "*" => "ptr",
            _ if token.starts_with(|c: char| c.is_alphanumeric() || c == '_') => {
                token.trim_start_matches('_')
            }
            _ => continue,
        };
        suffix += if suffix.ends_with("_neg") { "" } else { "_" };
        suffix += word;
    }
    suffix
}

/// For comparing parameters' names: `numRows` and `num_rows` are one.
pub fn folded(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn template_arguments_become_a_suffix() {
        assert_eq!(suffix("<float, 4>"), "_f32_4");
        assert_eq!(
            suffix("<const unsigned char*, -3, Op::Add, true>"),
            "_const_u8_ptr_neg3_Op_Add_true"
        );
    }
}
