//! Small files made to order.

use cuda_fatbin::{Target, Variant};

/// A fatbin of entries that have headers only. PTX is version 8.0.
pub fn fatbin(targets: &str) -> Vec<u8> {
    let entries = targets.split_whitespace().map(|target| entry(target.parse().unwrap()));
    container(&entries.collect::<Vec<_>>().concat())
}

pub fn container(entries: &[u8]) -> Vec<u8> {
    [b"\x50\xED\x55\xBA\x01\x00\x10\x00", &(entries.len() as u64).to_le_bytes(), entries].concat()
}

pub fn entry(target: Target) -> [u8; 64] {
    let mut header = [0; 64];
    (header[0], header[0x1A], header[0x18]) =
        if target.is_virtual() { (1, 8, 0) } else { (2, 1, 7) };
    header[4] = 64;
    header[0x1C..0x20].copy_from_slice(&target.arch().number().to_le_bytes());
    header[0x2A] = match target.arch().variant() {
        Variant::Specific => 0x10,
        Variant::Family => 0x20,
        _ => 0,
    };
    header
}

/// An x86-64 ELF object with these read-only data sections.
pub fn elf(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let names: String =
        sections.iter().map(|(name, _)| format!("\0{name}")).collect::<String>() + "\0";
    let mut file = vec![0; 64];
    let mut table = vec![0; 64];
    let mut add = |name: usize, kind: u32, flags: u64, data: &[u8]| {
        let place = [flags, 0, file.len() as u64, data.len() as u64, 0, 1, 0];
        table.extend([name as u32, kind].map(u32::to_le_bytes).concat());
        table.extend(place.map(u64::to_le_bytes).concat());
        file.extend(data);
    };
    add(0, 3, 0, names.as_bytes());
    let mut name_offset = 1;
    for (name, data) in sections {
        add(name_offset, 1, 2, data);
        name_offset += name.len() + 1;
    }
    let table_offset = (file.len() as u64).to_le_bytes();
    file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    file[0x28..0x30].copy_from_slice(&table_offset);
    (file[0x10], file[0x12], file[0x14], file[0x34], file[0x3A], file[0x3E]) =
        (1, 62, 1, 64, 64, 1);
    file[0x3C] = sections.len() as u8 + 2;
    [file, table].concat()
}

/// An x86-64 COFF object with one section, whose long name is in the string table.
pub fn coff(name: &str, data: &[u8]) -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|w| w.to_le_bytes()).collect::<Vec<_>>();
    let (len, strings) = (data.len() as u32, name.len() as u32 + 5);
    let header = words(&[0x1_8664, 0, 60 + len, 0, 0]);
    let section = words(&[u32::from_le_bytes(*b"/4\0\0"), 0, 0, 0, len, 60, 0, 0, 0, 0x4000_0040]);
    [&header, &section, data, &words(&[strings]), name.as_bytes(), &[0]].concat()
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = b"!<arch>\n".to_vec();
    for (name, data) in members {
        let name = format!("{name}/");
        file.extend(
            format!("{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, data.len()).bytes(),
        );
        file.extend(*data);
        file.resize(file.len().next_multiple_of(2), b'\n');
    }
    file
}
