//! The file that a command reads.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use cuda_fatbin::Binary;

use crate::{Result, builds, output};

/// A pipe cannot be mapped, so it is read into memory.
const MAX_PIPE_BYTES: u64 = 1 << 30;

pub type Bytes = dyn AsRef<[u8]>;

#[derive(clap::Args)]
pub struct Input {
    /// An executable, library, object, archive, fatbin, cubin or PTX file
    pub file: PathBuf,
    /// Search ordinary data for embedded images even if nvcc built the file
    #[arg(long)]
    pub search: bool,
}

/// The file of a command that can do without one.
#[derive(clap::Args)]
pub struct InputOrProgram {
    /// An executable, library, object, archive, fatbin, cubin or PTX file; by default the program
    /// that this package last built
    file: Option<PathBuf>,
    /// Search ordinary data for embedded images even if nvcc built the file
    #[arg(long)]
    search: bool,
}

impl InputOrProgram {
    pub fn find(&self) -> Result<Input> {
        let announce = |file: &PathBuf| output::status(&format!("reading {}", output::shown(file)));
        let file =
            self.file.clone().map_or_else(|| builds::last_program().inspect(announce), Ok)?;
        Ok(Input { file, search: self.search })
    }
}

impl Input {
    pub fn open(&self) -> Result<Box<Bytes>> {
        self.map().map_err(|why| self.failure(why))
    }

    pub fn parse<'a>(&self, bytes: &'a Bytes) -> Result<Binary<'a>> {
        let parse = if self.search { Binary::parse_searching } else { Binary::parse };
        parse(bytes.as_ref()).map_err(|why| self.failure(why))
    }

    /// The path, safe to print.
    pub fn name(&self) -> String {
        output::shown(&self.file)
    }

    pub fn failure(&self, why: impl Display) -> Box<dyn std::error::Error + Send + Sync> {
        format!("{}: {why}", self.name()).into()
    }

    fn map(&self) -> io::Result<Box<Bytes>> {
        if self.file.is_dir() {
            return Err(io::Error::other("this is a folder; name a file in it"));
        }
        let file = File::open(&self.file)?;
        if file.metadata()?.is_file() {
            // SAFETY: the map is only read. Like a linker, this relies on nobody rewriting the
            // file meanwhile, which is the price of not copying gigabytes to read a few headers.
            return Ok(Box::new(unsafe { memmap2::Mmap::map(&file)? }));
        }
        let mut bytes = Vec::new();
        if file.take(MAX_PIPE_BYTES).read_to_end(&mut bytes)? as u64 == MAX_PIPE_BYTES {
            return Err(io::Error::other("a pipe is limited to 1 GiB; save it to a file first"));
        }
        Ok(Box::new(bytes))
    }
}
