//! GPUs, by compute capability and by name.

use std::fmt;
use std::str::FromStr;

use crate::{Target, Version};

/// All the GPUs of one compute capability. Prints as `sm_86`.
///
/// ```
/// use cuda_fatbin::Gpu;
///
/// assert_eq!("RTX 4090".parse::<Gpu>()?, Gpu::new(8, 9));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gpu(u32);

struct Generation {
    number: u32,
    architecture: &'static str,
    first_driver: Version,
    /// The best known come first.
    products: &'static [&'static str],
}

const fn generation(
    number: u32,
    architecture: &'static str,
    (major, minor): (u16, u16),
    products: &'static [&'static str],
) -> Generation {
    Generation { number, architecture, first_driver: Version::new(major, minor), products }
}

#[rustfmt::skip]
const GENERATIONS: &[Generation] = &[
    generation(50, "Maxwell", (11, 0), &["GTX 750", "M10"]),
    generation(52, "Maxwell", (11, 0), &["GTX 980", "M60", "M40", "GTX 970", "GTX 960"]),
    generation(60, "Pascal", (11, 0), &["P100"]),
    generation(61, "Pascal", (11, 0), &["GTX 1080", "P40", "P4", "GTX 1070", "GTX 1060", "GTX 1050", "Titan Xp"]),
    generation(70, "Volta", (11, 0), &["V100", "Titan V"]),
    generation(72, "Volta", (11, 0), &["Jetson Xavier"]),
    generation(75, "Turing", (11, 0), &[
        "T4", "RTX 2080", "RTX 2070", "RTX 2060", "GTX 1660", "GTX 1650", "Titan RTX", "T4G",
        "Quadro RTX 8000", "Quadro RTX 6000", "Quadro RTX 5000", "Quadro RTX 4000", "Quadro RTX 3000",
        "T1200", "T1000", "T600", "T500", "T400",
    ]),
    generation(80, "Ampere", (11, 0), &["A100", "A30", "A800"]),
    generation(86, "Ampere", (11, 1), &[
        "A10", "RTX 3090", "A40", "A10G", "A16", "A2", "RTX 3080", "RTX 3070", "RTX 3060", "RTX 3050",
        "RTX A6000", "RTX A5500", "RTX A5000", "RTX A4500", "RTX A4000", "RTX A3000", "RTX A2000",
        "RTX A1000", "RTX A500", "RTX A400",
    ]),
    generation(87, "Ampere", (11, 4), &["Jetson Orin"]),
    generation(89, "Ada", (11, 8), &[
        "L4", "RTX 4090", "L40S", "L40", "L20", "RTX 4080", "RTX 4070", "RTX 4060", "RTX 4050",
        "RTX 6000 Ada", "RTX 5880 Ada", "RTX 5000 Ada", "RTX 4500 Ada", "RTX 4000 Ada", "RTX 3500 Ada",
        "RTX 3000 Ada", "RTX 2000 Ada", "RTX 1000 Ada", "RTX 500 Ada",
    ]),
    generation(90, "Hopper", (11, 8), &["H100", "H200", "GH200", "H800", "H20"]),
    generation(100, "Blackwell", (12, 8), &["B200", "GB200", "B100"]),
    generation(103, "Blackwell", (12, 9), &["B300", "GB300"]),
    generation(107, "Rubin", (13, 4), &["Rubin", "VR200"]),
    generation(110, "Blackwell", (13, 0), &["Jetson Thor", "Jetson T5000", "Jetson T4000"]),
    generation(120, "Blackwell", (12, 8), &[
        "RTX 5090", "RTX PRO 6000", "RTX 5080", "RTX 5070", "RTX 5060", "RTX 5050",
        "RTX PRO 5000", "RTX PRO 4500", "RTX PRO 4000", "RTX PRO 3000", "RTX PRO 2000", "RTX PRO 1000",
        "RTX PRO 500",
    ]),
    generation(121, "Blackwell", (12, 9), &["DGX Spark", "GB10"]),
];

/// Words of a product's full name that say nothing about its compute capability.
const FILLER: &[&str] = &[
    "nvidia",
    "geforce",
    "tesla",
    "jetson",
    "dgx",
    "rtx",
    "gtx",
    "ti",
    "super",
    "laptop",
    "gpu",
    "agx",
    "nx",
    "pcie",
    "nvl",
    "generation",
    "nano",
    "blackwell",
    "server",
    "workstation",
    "edition",
    "sff",
    "mobile",
    "with",
    "max",
    "q",
    "design",
    "d",
];

impl Gpu {
    /// The GPUs of compute capability `major.minor`, known to this crate or not.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(major.saturating_mul(10).saturating_add(minor))
    }

    /// Every compute capability that this crate has product names for, in rising order.
    pub fn known() -> impl Iterator<Item = Self> {
        GENERATIONS.iter().map(|generation| Self(generation.number))
    }

    /// Ten times the major version plus the minor one.
    pub const fn number(self) -> u32 {
        self.0
    }

    /// The architecture's name, such as `Ampere`.
    pub fn architecture(self) -> Option<&'static str> {
        self.generation().map(|generation| generation.architecture)
    }

    /// Products of this compute capability, the best known first.
    pub fn products(self) -> &'static [&'static str] {
        self.generation().map_or(&[], |generation| generation.products)
    }

    /// The first driver that knows this GPU, or 11.0 for those that are older.
    pub fn first_driver(self) -> Option<Version> {
        match self.0 {
            // Targets of nvcc that have no product name here. 10.1 is Thor before CUDA 13.
            88 => Some(Version::new(13, 0)),
            101 => Some(Version::new(12, 8)),
            _ => self.generation().map(|generation| generation.first_driver),
        }
    }

    fn generation(self) -> Option<&'static Generation> {
        GENERATIONS.iter().find(|generation| generation.number == self.0)
    }
}

/// A product's name without letter case, separators, brand, form factor and memory size.
fn model(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let says_nothing = |word: &str| {
        FILLER.contains(&word)
            || word.ends_with("gb")
            || ["sxm", "hbm"].iter().any(|prefix| word.starts_with(prefix))
    };
    let model: String = lower.split([' ', '-', '_']).filter(|word| !says_nothing(word)).collect();
    let brands = ["jetson", "dgx", "rtx", "gtx"];
    let unbranded = brands.iter().find_map(|brand| model.strip_prefix(brand)).unwrap_or(&model);
    unbranded.trim_end_matches("ti").to_owned()
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.0))
    }
}

/// Reads `sm_86`, `8.6`, `h100`, `RTX 4090` and names as `nvidia-smi` prints them.
impl FromStr for Gpu {
    type Err = ParseGpuError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let wanted = model(text.trim());
        let named = GENERATIONS.iter().find(|g| g.products.iter().any(|p| model(p) == wanted));
        if let Some(generation) = named {
            return Ok(Self(generation.number));
        }
        match text.trim().parse::<Target>().map(|target| target.arch().number()) {
            // A larger number is a product that is not in the table, not a compute capability.
            Ok(number @ ..400) => Ok(Self(number)),
            _ => Err(ParseGpuError(text.to_owned())),
        }
    }
}

/// Text that names no GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseGpuError(String);

impl fmt::Display for ParseGpuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} is not a known GPU; write a name like h100 or rtx4090, or the compute capability \
             that `nvidia-smi --query-gpu=compute_cap --format=csv` prints, like 8.6 or sm_86",
            self.0
        )
    }
}

impl std::error::Error for ParseGpuError {}
