//! A kernel's `printf`. As on a GPU, the host's C library formats each value.

use std::ffi::{CString, c_char, c_int};

use super::builtins::{read, read_string};
use crate::check::Fault;
use crate::exec::Machine;

/// One value's text is cut at this length.
const MAX_FIELD_BYTES: usize = 1 << 16;

/// The arguments lie in memory one after the other, each aligned to its size.
struct Arguments {
    next: u64,
    count: u64,
}

impl Arguments {
    fn take(&mut self, machine: &mut Machine, lane: usize, size: u32) -> Result<u64, Box<Fault>> {
        let address = self.next.wrapping_add(u64::from(size) - 1) & !(u64::from(size) - 1);
        (self.next, self.count) = (address.wrapping_add(size.into()), self.count + 1);
        read(machine, lane, address, size)
    }
}

/// The text, and the number of arguments that it took.
pub(super) fn format(
    machine: &mut Machine,
    lane: usize,
    format: u64,
    values: u64,
) -> Result<(Vec<u8>, u64), Box<Fault>> {
    let (format, mut arguments) =
        (read_string(machine, lane, format)?, Arguments { next: values, count: 0 });
    let (mut text, mut rest) = (Vec::new(), &format[..]);
    while let Some(start) = rest.iter().position(|byte| *byte == b'%') {
        text.extend(&rest[..start]);
        let options = rest[start + 1..]
            .iter()
            .take_while(|byte| b"-+ #0123456789.*hlzjt".contains(byte))
            .count();
        let Some((field, after)) = rest[start..].split_at_checked(options + 2) else {
            rest = &rest[start..];
            break;
        };
        rest = after;
        let (mut spec, mut is_long) = (Vec::new(), false);
        for &byte in &field[..=options] {
            match byte {
                b'*' => spec.extend((arguments.take(machine, lane, 4)? as i32).to_string().bytes()),
                b'l' | b'z' | b'j' | b't' => is_long = true,
                _ => spec.push(byte),
            }
        }
        let conversion = field[options + 1];
        let spec = |length: &str| {
            CString::new([&spec, length.as_bytes(), &[conversion]].concat()).unwrap_or_default()
        };
        macro_rules! formatted {
            ($length:literal, $value:expr) => {{
                let (spec, value, mut buffer) =
                    (spec($length), $value, vec![0_u8; MAX_FIELD_BYTES]);
                // SAFETY: `spec` has one conversion, which suits the value's type, and no `*`.
                let len = unsafe {
                    libc::snprintf(
                        buffer.as_mut_ptr().cast::<c_char>(),
                        buffer.len(),
                        spec.as_ptr(),
                        value,
                    )
                };
                text.extend(&buffer[..len.clamp(0, MAX_FIELD_BYTES as c_int - 1) as usize]);
            }};
        }
        match conversion {
            b'%' => text.push(b'%'),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if is_long => {
                formatted!("ll", arguments.take(machine, lane, 8)?)
            }
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' => {
                formatted!("", arguments.take(machine, lane, 4)? as c_int)
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                formatted!("", f64::from_bits(arguments.take(machine, lane, 8)?))
            }
            b'p' => formatted!("", arguments.take(machine, lane, 8)? as usize),
            b's' => {
                let string = match arguments.take(machine, lane, 8)? {
                    0 => b"(null)".to_vec(),
                    address => read_string(machine, lane, address)?,
                };
                let string = CString::new(string).unwrap_or_default();
                formatted!("", string.as_ptr());
            }
            _ => text.extend(field),
        }
    }
    text.extend(rest);
    Ok((text, arguments.count))
}
