//! The error log that the compiler and the linker write for their caller.

use crate::code::Refusal;

/// The error log among a call's JIT options. The pointers are the caller's.
#[derive(Clone, Copy, Default)]
pub struct Log {
    buffer: usize,
    /// Where the capacity is read and the length is written.
    size: usize,
}

impl Log {
    pub unsafe fn find(count: u32, options: *const u32, values: *mut usize) -> Self {
        let mut log = Self::default();
        for index in 0..count as usize {
            match options.add(index).read() {
                5 => log.buffer = values.add(index).read(),
                6 => log.size = values.add(index) as usize,
                _ => {}
            }
        }
        log
    }

    pub fn is_given(self) -> bool {
        self.buffer != 0
    }

    /// Writes the log of `refusal`, and gives its code.
    pub unsafe fn report(self, (code, text): Refusal) -> u32 {
        let (buffer, size) = (self.buffer as *mut u8, self.size as *mut usize);
        if !buffer.is_null() && !size.is_null() && !text.is_empty() {
            let len = text.len().min(size.read() - 1);
            buffer.copy_from(text.as_ptr(), len);
            buffer.add(len).write(0);
            size.write(len);
        }
        code
    }
}
