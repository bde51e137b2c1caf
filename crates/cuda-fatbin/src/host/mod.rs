//! Device code in any file: executables, libraries, objects, archives and bare images.

mod search;
mod sections;

use std::borrow::Cow;
use std::fmt;

use crate::cubin::{ELF_MAGIC, is_cubin};
use crate::error::{Error, ErrorKind, Result};
use crate::fatbin::{self, Budget};
use crate::span::Span;
use crate::{Entry, Fatbin, Image, ImageKind, Ptx};

/// The format of a [`Binary`]. Prints as `fatbin`, `cubin`, `ptx`, `elf`, `pe`, `coff` or `archive`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Device code on its own.
    Image(ImageKind),
    /// An ELF executable, shared library or object.
    Elf,
    /// A Windows executable or DLL.
    Pe,
    /// A Windows object.
    Coff,
    /// A static library: `.a`, `.lib` or `.rlib`.
    Archive,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image(kind) => kind.fmt(f),
            Self::Elf => f.pad("elf"),
            Self::Pe => f.pad("pe"),
            Self::Coff => f.pad("coff"),
            Self::Archive => f.pad("archive"),
        }
    }
}

/// How a [`Module`] is held in its file. Prints as `file`, `section`, `relocatable` or `data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// It is the file, or a member of an archive.
    File,
    /// In `.nv_fatbin`, where nvcc and cuda-embed put code that is ready to load.
    Section,
    /// In `__nv_relfatbin`: input for the device linker. A linked program keeps it, and the driver
    /// links it again for a GPU that the linked code does not fit.
    Relocatable,
    /// Among ordinary data, where `include_bytes!`, `include_str!` and `bin2c` put it.
    Data,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::File => "file",
            Self::Section => "section",
            Self::Relocatable => "relocatable",
            Self::Data => "data",
        })
    }
}

/// One image in a [`Binary`]. nvcc makes one for each source file.
#[derive(Clone, Debug)]
pub struct Module<'a> {
    image: Image<'a>,
    origin: Origin,
    member: Option<&'a [u8]>,
}

impl<'a> Module<'a> {
    /// The image.
    pub fn image(&self) -> &Image<'a> {
        &self.image
    }

    /// The image's entries.
    pub fn entries(&self) -> &[Entry<'a>] {
        self.image.entries()
    }

    /// Where it starts in the file.
    pub fn offset(&self) -> usize {
        self.image.span.offset
    }

    /// How it is held.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The member of an archive that holds it.
    /// This is text from the input: escape it before printing it, and never use it as a path.
    pub fn member(&self) -> Option<Cow<'a, str>> {
        self.member.map(String::from_utf8_lossy)
    }
}

/// The device code in a file of any supported format.
///
/// ```
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/host-13.0.so");
/// let bytes = std::fs::read(path)?;
/// for module in cuda_fatbin::Binary::parse(&bytes)?.modules() {
///     println!("{} entries at offset {}", module.entries().len(), module.offset());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Binary<'a> {
    format: Format,
    modules: Vec<Module<'a>>,
}

impl<'a> Binary<'a> {
    /// Finds the modules and reads their headers. Nothing is decompressed.
    ///
    /// A program's ordinary data is searched as well, unless nvcc built the program: such files
    /// are large, and keep their device code in sections of its own.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Finder::default().read(bytes)
    }

    /// As [`Binary::parse`], but always searches the ordinary data.
    pub fn parse_searching(bytes: &'a [u8]) -> Result<Self> {
        Finder { always_search: true, ..Finder::default() }.read(bytes)
    }

    /// The file's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Its modules: none, if it has no device code. In each object those in `.nv_fatbin` come
    /// first, then the relocatable ones, then those among data.
    pub fn modules(&self) -> &[Module<'a>] {
        &self.modules
    }

    /// The entries of all its modules.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.modules.iter().flat_map(Module::entries)
    }
}

#[derive(Default)]
struct Finder<'a> {
    always_search: bool,
    member: Option<&'a [u8]>,
    budget: Budget,
    false_leads: usize,
    modules: Vec<Module<'a>>,
}

impl<'a> Finder<'a> {
    fn read(mut self, bytes: &'a [u8]) -> Result<Binary<'a>> {
        let file = Span::new(bytes);
        let format = if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") {
            self.archive(file)?;
            Format::Archive
        } else if let Some(format) = self.binary_file(file)? {
            format
        } else {
            let image = Image::parse(bytes)?;
            // PTX declares no length: only reading it shows whether it was cut short.
            Ptx::parse(bytes)?;
            let format = Format::Image(image.kind());
            self.add(image, Origin::File)?;
            format
        };
        Ok(Binary { format, modules: self.modules })
    }

    /// `None` if `file` is no fatbin, cubin or object.
    fn binary_file(&mut self, file: Span<'a>) -> Result<Option<Format>> {
        use object::FileKind::{Coff, CoffBig};
        let format = if file.bytes.starts_with(&fatbin::MAGIC) {
            // There are several in a section that objcopy has written out.
            self.fatbins(file, Origin::File)?;
            return Ok(Some(Format::Image(ImageKind::Fatbin)));
        } else if is_cubin(file.bytes) {
            self.add(Image::parse_at(file)?, Origin::File)?;
            return Ok(Some(Format::Image(ImageKind::Cubin)));
        } else if file.bytes.starts_with(ELF_MAGIC) {
            Format::Elf
        } else if file.bytes.starts_with(b"MZ") {
            Format::Pe
        } else if matches!(object::FileKind::parse(file.bytes), Ok(Coff | CoffBig)) {
            Format::Coff
        } else {
            return Ok(None);
        };
        self.object(file, format).map(|()| Some(format))
    }

    fn archive(&mut self, file: Span<'a>) -> Result<()> {
        let unreadable = |at, why| Error::corrupt(at, format!("cannot read the archive: {why}"));
        let archive = object::read::archive::ArchiveFile::parse(file.bytes);
        let archive = archive.map_err(|why| unreadable(8, why))?;
        if archive.is_thin() {
            let message = "a thin archive holds only the paths of its objects; read those";
            return Err(Error::new(ErrorKind::Unsupported, 0, message));
        }
        let mut end = 8;
        for member in archive.members() {
            let member = member.map_err(|why| unreadable(end, why))?;
            let (start, len) = member.file_range();
            let data = file.get(start, len, "a member of the archive")?;
            end = data.offset + data.bytes.len();
            self.member = Some(member.name());
            self.binary_file(data)?;
        }
        Ok(())
    }

    /// Fatbins one after another, with any number of zeros between them.
    fn fatbins(&mut self, mut rest: Span<'a>, origin: Origin) -> Result<()> {
        while let Some(gap) = rest.bytes.iter().position(|&byte| byte != 0) {
            rest = rest.skip(gap as u64);
            let fatbin =
                Fatbin::read(rest, &mut self.budget).map_err(|error| match error.kind() {
                    ErrorKind::Unrecognized => {
                        Error::corrupt(rest.offset, "a fatbin should start here")
                    }
                    _ => error,
                })?;
            rest = rest.skip(fatbin.span.len());
            self.add(fatbin.into(), origin)?;
        }
        Ok(())
    }

    fn add(&mut self, image: Image<'a>, origin: Origin) -> Result<()> {
        self.budget.add_entry(image.span.offset)?;
        self.modules.push(Module { image, origin, member: self.member });
        Ok(())
    }
}
