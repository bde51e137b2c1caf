//! The encoding of what the tools print. NVIDIA's use the system's code page on Windows.

/// A tool's output as text.
pub(crate) fn decode(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| system::decode(bytes), str::to_owned)
}

/// Whether NVIDIA's tools can spell `text`.
pub(crate) fn can_spell(text: &str) -> bool {
    text.is_ascii() || system::decode(&system::encode(text)) == text
}

#[cfg(not(windows))]
mod system {
    pub fn decode(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).into_owned()
    }

    pub fn encode(text: &str) -> Vec<u8> {
        text.into()
    }
}

#[cfg(windows)]
mod system {
    use std::ptr;

    use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};

    fn count<T>(items: &[T]) -> i32 {
        items.len().try_into().unwrap_or(i32::MAX)
    }

    pub fn decode(bytes: &[u8]) -> String {
        let mut wide = vec![0u16; bytes.len()];
        // SAFETY: each pointer comes with its buffer's length.
        let written = unsafe {
            MultiByteToWideChar(
                CP_ACP,
                0,
                bytes.as_ptr(),
                count(bytes),
                wide.as_mut_ptr(),
                count(&wide),
            )
        };
        String::from_utf16_lossy(&wide[..written.unsigned_abs() as usize])
    }

    pub fn encode(text: &str) -> Vec<u8> {
        let wide = Vec::from_iter(text.encode_utf16());
        let mut bytes = vec![0u8; 4 * wide.len()];
        let (from, to, room) = (wide.as_ptr(), bytes.as_mut_ptr(), count(&bytes));
        // SAFETY: each buffer comes with its length, and the last two pointers are optional.
        let written = unsafe {
            WideCharToMultiByte(
                CP_ACP,
                0,
                from,
                count(&wide),
                to,
                room,
                ptr::null(),
                ptr::null_mut(),
            )
        };
        bytes.truncate(written.unsigned_abs() as usize);
        bytes
    }
}
