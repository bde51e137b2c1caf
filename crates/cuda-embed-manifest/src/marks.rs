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
