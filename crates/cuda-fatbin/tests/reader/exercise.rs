//! What must hold for any bytes at all. The property tests and the fuzz targets both call these.

use cuda_fatbin::{
    Binary, Cubin, Decoder, Entry, Error, Fatbin, Gpu, Image, Kernel, Ptx, Version, select,
};

pub fn fatbin(bytes: &[u8]) {
    let Some(fatbin) = checked(Fatbin::parse(bytes), bytes) else { return };
    assert_eq!(Fatbin::declared_size(&bytes[..Fatbin::HEADER_SIZE]), Ok(fatbin.bytes().len()));
    let alone = Fatbin::parse(fatbin.bytes()).expect("what follows a fatbin does not matter");
    assert_eq!(alone.entries().len(), fatbin.entries().len());
    headers(fatbin.entries(), bytes);
    let mut decoder = Decoder::new();
    for entry in fatbin.entries() {
        if let Some(data) = checked(decoder.decode(entry), bytes) {
            assert!(data.len() as u64 <= entry.size());
        }
        checked(decoder.kernels(entry), bytes);
        let names = decoder.function_names(entry).unwrap_or_default();
        assert!(names.iter().all(|name| !name.contains(&0)));
    }
}

pub fn cubin(bytes: &[u8]) {
    let Some(cubin) = checked(Cubin::parse(bytes), bytes) else { return };
    let alone = Cubin::parse(cubin.bytes()).expect("what follows a cubin does not matter");
    assert_eq!((alone.target(), alone.toolkit()), (cubin.target(), cubin.toolkit()));
    headers(Image::parse(bytes).expect("a cubin is an image").entries(), bytes);
    checked(cubin.variables(), bytes);
    checked(cubin.parts(), bytes);
    kernels(&checked(cubin.kernels(), bytes).unwrap_or_default(), cubin.bytes());
}

pub fn ptx(bytes: &[u8]) {
    let Some(ptx) = checked(Ptx::parse(bytes), bytes) else { return };
    let image = Image::parse(bytes).expect("PTX is an image");
    assert!(!image.bytes().contains(&0));
    let marked = Ptx::parse(["\u{feff}".as_bytes(), image.bytes(), b"\0"].concat());
    assert_eq!(marked.expect("a BOM and a NUL do not matter").kernels(), ptx.kernels());
    headers(image.entries(), bytes);
    kernels(ptx.kernels(), bytes);
}

pub fn host(bytes: &[u8]) {
    let Some(binary) = checked(Binary::parse_searching(bytes), bytes) else { return };
    for module in binary.modules() {
        assert!(bytes[module.offset()..].starts_with(module.image().bytes()));
        let alone = Image::parse(module.image().bytes()).expect("a module is an image");
        assert_eq!(alone.entries().len(), module.entries().len());
        headers(module.entries(), bytes);
    }
}

fn headers(entries: &[Entry], input: &[u8]) {
    for entry in entries {
        assert!(entry.offset() < input.len() && entry.stored_size() <= input.len() as u64);
    }
    let driver = Version::new(12, 8);
    for gpu in [Gpu::new(7, 5), Gpu::new(9, 0), Gpu::new(12, 1)] {
        match select(entries, gpu, Some(driver)) {
            Ok(entry) => assert!(entry.target().runs_on(gpu) && entry.oldest_driver().0 <= driver),
            Err(refusal) => assert!(!refusal.to_string().is_empty()),
        }
    }
}

fn kernels(kernels: &[Kernel], image: &[u8]) {
    for kernel in kernels {
        assert!(image.get(kernel.code_range()).is_some());
        assert!(kernel.demangled().is_none_or(|name| name.len() <= 1 << 16));
    }
}

/// An error points into the input, and is safe to print.
fn checked<T>(result: Result<T, Error>, input: &[u8]) -> Option<T> {
    let check = |error: &Error| {
        assert!(error.offset() <= input.len(), "{error}");
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    };
    result.inspect_err(check).ok()
}
