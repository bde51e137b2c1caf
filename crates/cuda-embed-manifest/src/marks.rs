//! How an image says that it is not an ordinary build of its module.

/// They follow the crate's and the module's name in each entry's identifier, as in `ops/gemm+draft`, where
/// `cargo cuda-embed check` and NVIDIA's tools can read them from any binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// It is one of the images of an incremental build.
    pub shard: bool,
    /// `CUDA_EMBED_ONLY` left kernels out of its module.
    pub partial: bool,
    /// `CUDA_EMBED_DRAFT` left it unoptimised.
    pub draft: bool,
    /// `Module::relocatable` left it unlinked on purpose.
    pub relocatable: bool,
}

impl Marks {
    /// The identifier for an image of the module whose files are called `stem`.
    pub fn identifier(self, package: &str, stem: &str) -> String {
        let marks = [
            (self.shard, "+shard"),
            (self.partial, "+partial"),
            (self.draft, "+draft"),
            (self.relocatable, "+relocatable"),
        ];
        let set = marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark));
        [package, "/", stem].into_iter().chain(set).collect()
    }

    /// Splits an identifier into its names and its marks.
    pub fn split(identifier: &str) -> (&str, Self) {
        let mut stem = identifier;
        let mut take = |mark| stem.strip_suffix(mark).inspect(|rest| stem = rest).is_some();
        let relocatable = take("+relocatable");
        let (draft, partial, shard) = (take("+draft"), take("+partial"), take("+shard"));
        (stem, Self { shard, partial, draft, relocatable })
    }
}

/// The note that a program holds in place of a product's images, if it can reach that product.
pub struct LeftOut<'a> {
    /// As in `crate/module`.
    pub label: &'a str,
    /// Why it has no code.
    pub cause: &'a str,
}

impl<'a> LeftOut<'a> {
    /// A reader finds the note by this.
    pub const START: &'static str = "\u{1}cuda-embed left out\u{1}";
    /// The longest note that is read.
    const MAX_BYTES: usize = 4096;

    /// The text of the note. It ends with the cause and one more byte.
    pub fn note(&self) -> String {
        format!("{}{}\u{1}{}\u{1}", Self::START, self.label, self.cause)
    }

    /// Reads the note with which `bytes` start.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let rest =
            bytes[..bytes.len().min(Self::MAX_BYTES)].strip_prefix(Self::START.as_bytes())?;
        let mut fields = rest.split(|byte| *byte == 1).map(str::from_utf8);
        let (label, cause) = (fields.next()?.ok()?, fields.next()?.ok()?);
        let is_name = |c: char| c.is_alphanumeric() || "/-_".contains(c);
        label.chars().all(is_name).then_some(Self { label, cause })
    }
}
