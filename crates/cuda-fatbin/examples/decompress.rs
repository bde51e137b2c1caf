//! Decompresses every cubin and PTX entry of a file on one thread, and prints their total size.
//! `cargo xtask compare` times this as the floor for listing kernels.

use cuda_fatbin::{Binary, Decoder, EntryKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: decompress FILE")?;
    // SAFETY: the map is only read, and nothing is to rewrite the file meanwhile.
    let bytes = unsafe { memmap2::Mmap::map(&std::fs::File::open(path)?)? };
    let mut decoder = Decoder::new();
    let mut total = 0;
    for entry in Binary::parse(&bytes)?.entries() {
        if matches!(entry.kind(), EntryKind::Elf | EntryKind::Ptx) {
            total += decoder.decode(entry)?.len();
        }
    }
    println!("{total}");
    Ok(())
}
