//! Guesses how long the optimiser takes for a function, from its lowered C.

use super::tokens::{Token, end_of_group};

/// The guess for an unrolled loop whose bounds are not plain numbers.
const USUAL_TRIPS: u64 = 4;
/// Without a pragma, the optimiser unrolls only short loops whole.
const MOST_UNASKED_TRIPS: u64 = 8;
/// It unrolls a loop of up to this many tokens in part, and adds one for the remainder.
const SHORT_LOOP: usize = 200;
const COPIES_OF_A_SHORT_LOOP: u64 = 5;
const MOST_REPEATS: u64 = 4096;
/// Declarations, casts and brackets cost the optimiser little, so only operations count.
const COST_OF_AN_OPERATION: u64 = 17;

/// Follows a function's tokens, and says how many copies of each its unrolled loops make.
/// Code that a constant condition rules out has none.
#[derive(Default)]
pub(super) struct Unrolling {
    /// The open blocks: where each ends, and the copies of its body.
    blocks: Vec<(usize, u64)>,
}

impl Unrolling {
    /// The copies of the token at `at`. Every token must be asked about, in order.
    pub fn copies(&mut self, tokens: &[Token], at: usize) -> u64 {
        let mut copies = 1;
        while let [.., (end, own)] = self.blocks[..] {
            if at < end {
                copies = own;
                break;
            }
            self.blocks.pop();
        }
        if let [b'f', b'o', b'r'] = tokens[at].text
            && let Some((end, trips)) = unrolled_loop(tokens, at)
        {
            self.blocks.push((end, MOST_REPEATS.min(copies * trips.clamp(1, MOST_REPEATS))));
        }
        if let [b'i', b'f'] = tokens[at].text
            && let Some((is_taken, end)) = constant_branch(tokens, at)
        {
            if is_taken && tokens[end - 3].text == b"return" {
                self.blocks.push((end_of_enclosing_block(tokens, end), 0));
            }
            self.blocks.push((end, if is_taken { copies } else { 0 }));
        }
        copies
    }
}

/// The cost of one copy of the token at `at`.
pub(super) fn of_token(tokens: &[Token], at: usize) -> u64 {
    let is_operation = match tokens[at].text {
        // These also stand in casts, and before an address.
        [b'*' | b'&'] => {
            at > 0
                && tokens[at - 1].text != b"("
                && tokens.get(at + 1).is_some_and(|it| it.text != b")")
        }
        [b'+' | b'-' | b'/' | b'%' | b'|' | b'^' | b'<' | b'>' | b'?' | b'['] => true,
        [b'+' | b'-' | b'*' | b'<' | b'>' | b'=' | b'!', b'='] => true,
        b"<<" | b">>" | b"if" | b"__asm" => true,
        _ => false,
    };
    if is_operation { COST_OF_AN_OPERATION } else { 0 }
}

/// Whether a branch such as `if (0) {..}` is taken, and its end.
fn constant_branch(tokens: &[Token], at: usize) -> Option<(bool, usize)> {
    let [_, _, condition, close, open, ..] = &tokens[at..] else { return None };
    if !matches!(condition.text, b"0" | b"1") || close.text != b")" || open.text != b"{" {
        return None;
    }
    Some((condition.text == b"1", end_of_group(tokens, at + 4)?))
}

fn end_of_enclosing_block(tokens: &[Token], mut at: usize) -> usize {
    while at < tokens.len() && tokens[at].text != b"}" {
        let is_block = tokens[at].text == b"{";
        at = if is_block { end_of_group(tokens, at).unwrap_or(tokens.len()) } else { at + 1 };
    }
    at
}

/// The end and the copies of a loop such as `for (; i < 128; i += 32) {..}`.
fn unrolled_loop(tokens: &[Token], at: usize) -> Option<(usize, u64)> {
    let body = end_of_group(tokens, at + 1)?;
    let mut parts = tokens.get(at + 2..body - 1)?.split(|token| token.text == b";").skip(1);
    let (condition, step) = (parts.next()?, parts.next()?);
    let bound = match condition {
        [_, less, bound] if less.is_any(&["<", "<="]) => number(bound.text),
        _ => None,
    };
    let stride = match step {
        [_, add, stride] if add.text == b"+=" => number(stride.text).filter(|it| *it > 0),
        [_, _] => Some(1),
        _ => None,
    };
    let trips = bound.zip(stride).map(|(bound, stride)| bound.div_ceil(stride));
    let end = end_of_group(tokens, body)?;
    let copies = match tokens[at.checked_sub(1)?].text.strip_prefix(b"#pragma unroll") {
        Some(most) => {
            trips.unwrap_or(USUAL_TRIPS).min(number(most.trim_ascii()).unwrap_or(u64::MAX))
        }
        None => {
            let is_plain =
                step.len() == 2 && !condition.iter().any(|it| it.text[0].is_ascii_digit());
            let in_part = (is_plain && end - body <= SHORT_LOOP).then_some(COPIES_OF_A_SHORT_LOOP);
            trips.filter(|trips| *trips <= MOST_UNASKED_TRIPS).or(in_part)?
        }
    };
    Some((end, copies))
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.trim_end_matches(['U', 'L']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::super::tokens::tokens;
    use super::*;

    /// The copies of each of the tokens `a` to `f`.
    fn copies(text: &str) -> Vec<u64> {
        let (tokens, mut unrolling) = (tokens(text.as_bytes()), Unrolling::default());
        let all = (0..tokens.len()).map(|at| (tokens[at].text, unrolling.copies(&tokens, at)));
        all.filter(|(text, _)| matches!(text, [b'a'..=b'f'])).map(|(_, copies)| copies).collect()
    }

    #[test]
    fn code_that_a_constant_rules_out_has_no_copy() {
        let text = "{ if (0) { a; } b; if (x) { if (1) { c; return; } { d; } e; } f; }";
        assert_eq!(copies(text), [0, 1, 1, 0, 0, 1]);
    }

    #[test]
    fn nested_loops_multiply() {
        let text = "a;\n#pragma unroll 2147483647\nfor (; i < 128U; i += 32) { b; for (; j < 3; ++j) { c; }\n\
                    for (; k < n; ++k) { d; }\n#pragma unroll 1\nfor (; l < 4; l++) { e; } } f;";
        assert_eq!(copies(text), [1, 4, 12, 20, 4, 1]);
    }
}
