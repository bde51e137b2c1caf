//! PTX that a simulated build appends to a cubin, so that the simulator runs that very image.
//!
//! An ELF reader stops at the last section, so NVIDIA's tools and ours pass over these bytes.

/// Starts each PTX text. PTX has no NUL, so the next one also ends the text.
const MARK: &[u8] = b"\0cuda-embed attached PTX\0";

/// `cubin`, followed by the PTX of each source in it.
pub fn attach_ptx<'a>(cubin: &[u8], sources: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = cubin.to_vec();
    for ptx in sources {
        bytes.extend([MARK, ptx, b"\0"].concat());
    }
    bytes
}

/// The texts that [`attach_ptx`] put after a cubin.
pub fn attached_ptx(bytes: &[u8]) -> Vec<&[u8]> {
    let end = crate::Cubin::parse(bytes).map_or(bytes.len(), |cubin| cubin.bytes().len());
    let pieces = Vec::from_iter(bytes[end..].split(|&byte| byte == 0));
    let is_mark = |piece: &[u8]| piece == &MARK[1..MARK.len() - 1];
    pieces.windows(2).filter(|pair| is_mark(pair[0])).map(|pair| pair[1]).collect()
}
