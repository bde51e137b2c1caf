//! What runs where. This predicts and explains; the driver has the last word.

use std::fmt;

use crate::{Compression, Entry, EntryKind, Gpu, Target, Variant, Version};

/// Machine code for a Jetson chip runs on no other GPU. These chips also take no other GPU's machine
/// code, except Orin under a new driver. Nothing is published about 8.8, so it gets this rule too.
const JETSON: [u32; 8] = [32, 53, 62, 72, 87, 88, 101, 110];

const ORIN: u32 = 87;

/// The first driver under which Orin runs sm_80 and sm_86 code, by PyTorch's compatibility table.
const ORIN_TAKES_AMPERE: Version = Version::new(13, 2);

/// Thor was 10.1 until CUDA 13 renamed it 11.0.
const THOR: [u32; 2] = [101, 110];

impl Target {
    /// Whether `gpu` can run code for this target, given a driver that is new enough.
    pub fn runs_on(self, gpu: Gpu) -> bool {
        let (built, gpu) = (self.arch().number(), gpu.number());
        if built == gpu || (THOR.contains(&built) && THOR.contains(&gpu)) {
            return true;
        }
        let built = if built == THOR[0] { THOR[1] } else { built };
        let same_family = built / 10 == gpu / 10
            && !JETSON.contains(&built)
            && (!JETSON.contains(&gpu) || gpu == ORIN);
        match self.arch().variant() {
            Variant::Specific => false,
            Variant::Plain if self.is_virtual() => built < gpu,
            Variant::Plain | Variant::Family => same_family && built < gpu,
        }
    }

    /// Orders the targets that run on `gpu`: a driver takes the greatest.
    #[doc(hidden)]
    pub fn rank_on(self, gpu: Gpu) -> impl Ord {
        (!self.is_virtual(), self.arch().number() == gpu.number(), self.arch())
    }
}

/// What in an entry needs a newer driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Requirement {
    /// Machine code needs a driver of its toolkit's major version.
    Toolkit,
    /// Machine code needs a driver that knows its target.
    Target,
    /// PTX needs a driver that knows its version, given here.
    Ptx(Version),
    /// zstd compression.
    Compression,
    /// A `--concat` group.
    Group,
    /// Jetson Orin needs a newer driver for the machine code of other Ampere GPUs.
    Jetson,
}

impl Entry<'_> {
    /// The oldest driver that can load this entry, and what sets that floor. Never below 11.0.
    pub fn oldest_driver(&self) -> (Version, Requirement) {
        let mut floor = match self.kind {
            EntryKind::Ptx => (self.version.cuda_for_ptx(), Requirement::Ptx(self.version)),
            _ => (Version::new(self.toolkit.unwrap_or(12), 0), Requirement::Toolkit),
        };
        let mut raise = |version: Version, cause| {
            if version > floor.0 {
                floor = (version, cause);
            }
        };
        raise(Version::OLDEST_DRIVER, Requirement::Toolkit);
        if self.kind == EntryKind::Elf {
            let number = self.arch.number();
            if let Some(first) = Gpu::new(number / 10, number % 10).first_driver() {
                raise(first, Requirement::Target);
            }
            if self.arch.variant() == Variant::Family {
                raise(Version::new(12, 9), Requirement::Target);
            }
        }
        if self.compression() == Compression::Zstd {
            raise(Version::new(12, 4), Requirement::Compression);
        }
        if self.is_grouped() {
            // No minimum is documented; this is the release that brought the option.
            raise(Version::new(13, 4), Requirement::Group);
        }
        floor
    }

    /// As [`Self::oldest_driver`], on one GPU that the entry suits.
    pub fn oldest_driver_on(&self, gpu: Gpu) -> (Version, Requirement) {
        match self.oldest_driver() {
            (floor, _) if floor < ORIN_TAKES_AMPERE && self.is_foreign_to_orin(gpu) => {
                (ORIN_TAKES_AMPERE, Requirement::Jetson)
            }
            floor => floor,
        }
    }

    fn is_foreign_to_orin(&self, gpu: Gpu) -> bool {
        gpu.number() == ORIN && self.kind == EntryKind::Elf && self.arch.number() != ORIN
    }

    /// Whether the driver has to compile it before it can run.
    pub fn needs_jit(&self) -> bool {
        self.kind != EntryKind::Elf
    }
}

/// Why no entry would run. Prints as a clause, such as "it has code for sm_80 and sm_86, none of
/// which runs on sm_75".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// No cubin and no PTX suits the GPU.
    #[non_exhaustive]
    NoCode {
        /// The GPU.
        gpu: Gpu,
        /// The targets of the cubins and PTX that there are, sorted.
        targets: Vec<Target>,
    },
    /// The entry that suits the GPU best needs a newer driver.
    #[non_exhaustive]
    DriverTooOld {
        /// That entry's target.
        target: Target,
        /// The driver asked about.
        driver: Version,
        /// The oldest driver that would do.
        needs: Version,
        /// Why.
        cause: Requirement,
    },
}

/// The entry of one fatbin that a driver would load for `gpu`, or why there is none.
///
/// Any cubin that fits beats any PTX; then the nearest architecture wins, and `a` beats `f` beats
/// no suffix. The driver tries no second entry if the first fails, so neither does this. With no
/// `driver`, one that is new enough is assumed. LTO IR and Tile IR are never chosen.
///
/// ```
/// use cuda_fatbin::{Image, select};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/tiny-13.0-sm90a.cubin");
/// let bytes = std::fs::read(path)?;
/// let image = Image::parse(&bytes)?;
/// let chosen = select(image.entries(), "h100".parse()?, None)?;
/// assert_eq!(chosen.target().to_string(), "sm_90a");
/// assert!(select(image.entries(), "b200".parse()?, None).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn select<'e, 'a>(
    entries: &'e [Entry<'a>],
    gpu: Gpu,
    driver: Option<Version>,
) -> Result<&'e Entry<'a>, Refusal> {
    let of_kind = |kind| entries.iter().filter(move |entry| entry.kind == kind);
    let fitting = |kind| of_kind(kind).filter(|entry| entry.target().runs_on(gpu));
    // Among equals the driver takes the first cubin, but the last PTX.
    let rank = |entry: &&Entry| entry.target().rank_on(gpu);
    let cubin = fitting(EntryKind::Elf).rev().max_by_key(rank);
    let ptx = fitting(EntryKind::Ptx).max_by_key(rank);
    // An older driver does not consider such a cubin at all, so it takes the PTX.
    let is_passed_over = cubin.is_some_and(|cubin| cubin.is_foreign_to_orin(gpu))
        && driver.is_some_and(|driver| driver < ORIN_TAKES_AMPERE);
    let Some(entry) = (if is_passed_over { ptx.or(cubin) } else { cubin.or(ptx) }) else {
        let loadable = of_kind(EntryKind::Elf).chain(of_kind(EntryKind::Ptx));
        let mut targets: Vec<_> = loadable.map(Entry::target).collect();
        targets.sort_unstable();
        targets.dedup();
        return Err(Refusal::NoCode { gpu, targets });
    };
    match (driver, entry.oldest_driver_on(gpu)) {
        (Some(driver), (needs, cause)) if driver < needs => {
            Err(Refusal::DriverTooOld { target: entry.target(), driver, needs, cause })
        }
        _ => Ok(entry),
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCode { gpu, targets } => match targets.as_slice() {
                [] => write!(f, "it has no cubin and no PTX"),
                [only] => write!(f, "it has code for {only} only, which does not run on {gpu}"),
                [most @ .., last] => {
                    let most = most.iter().map(Target::to_string).collect::<Vec<_>>().join(", ");
                    write!(f, "it has code for {most} and {last}, none of which runs on {gpu}")
                }
            },
            Self::DriverTooOld { target, driver, needs, cause } => {
                write!(f, "its {target} code ")?;
                match cause {
                    // This is also what is assumed of a cubin that gives no sign of its toolkit.
                    Requirement::Toolkit if needs.major() == 12 => {
                        write!(f, "is taken to be from CUDA 12 and ")?
                    }
                    Requirement::Toolkit => {
                        write!(f, "was built with CUDA {} and ", needs.major())?
                    }
                    Requirement::Target => {}
                    Requirement::Ptx(version) => write!(f, "is PTX {version} and ")?,
                    Requirement::Compression => write!(f, "is compressed with zstd and ")?,
                    Requirement::Group => write!(f, "was packed with --concat and ")?,
                    Requirement::Jetson => write!(f, "is not Orin's own and ")?,
                }
                write!(f, "needs a driver for CUDA {needs}")?;
                if let Some(branch) = needs.driver_branch() {
                    write!(f, " (r{branch})")?;
                }
                write!(f, " or later, not {driver}")
            }
        }
    }
}

impl std::error::Error for Refusal {}
