//! Where PTX starts and ends among other data. A Rust string has no NUL to mark its end.

use super::lexer::Lexer;

/// Whether `bytes` starts with `.version` and `.target`.
pub(crate) fn starts_here(bytes: &[u8]) -> bool {
    let start = crate::span::until_nul(&bytes[..bytes.len().min(256)]);
    super::header(start).is_ok()
}

/// The length of the whole statements that `bytes` starts with, if one of them is a kernel.
pub(crate) fn extent(bytes: &[u8]) -> Option<usize> {
    let mut lexer = Lexer::new(bytes, 0);
    let (mut end, mut has_kernel) = (0, false);
    loop {
        match lexer.next() {
            b".version" if end == 0 => lexer.skip_line(),
            b".target" | b".address_size" | b".file" | b".loc" => lexer.skip_line(),
            first @ (b".visible" | b".extern" | b".weak" | b".common" | b".entry" | b".func"
            | b".global" | b".const" | b".shared" | b".local" | b".tex" | b".section"
            | b".pragma" | b".alias") => match statement(&mut lexer, first) {
                Some(is_kernel) => has_kernel |= is_kernel,
                None => break,
            },
            _ => break,
        }
        end = lexer.position();
    }
    let line_ends = bytes[end..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    has_kernel.then_some(end + line_ends)
}

/// Skips one statement, and says whether it was a kernel. `None` if it is not one.
fn statement<'a>(lexer: &mut Lexer<'a>, mut token: &'a [u8]) -> Option<bool> {
    let (mut is_kernel, mut has_value) = (false, false);
    loop {
        match token {
            b".entry" => is_kernel = true,
            b"=" => has_value = true,
            b".pragma" if is_kernel => while !matches!(lexer.next(), b";" | []) {},
            b"{" if has_value => lexer.skip_block().ok()?,
            b"{" => return lexer.skip_block().ok().map(|()| is_kernel),
            b";" => return Some(false),
            b".version" | [] | [..b' ' | 0x7F..] => return None,
            _ => {}
        }
        token = lexer.next();
    }
}
