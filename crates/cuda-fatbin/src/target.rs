//! Names of GPU architectures and of the code built for them.

use std::fmt;
use std::str::FromStr;

/// The suffix of an architecture's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// No suffix.
    Plain,
    /// `f`: for the later members of one family.
    Family,
    /// `a`: for this architecture only.
    Specific,
}

/// An architecture such as `86` or `90a`. Ordered from old to new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u32,
    variant: Variant,
}

impl Arch {
    /// `number` is ten times the major version plus the minor one.
    pub const fn new(number: u32, variant: Variant) -> Self {
        Self { number, variant }
    }

    /// Ten times the major version plus the minor one: 86 for compute capability 8.6.
    pub const fn number(self) -> u32 {
        self.number
    }

    /// The suffix.
    pub const fn variant(self) -> Variant {
        self.variant
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Plain => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        f.pad(&format!("{}{suffix}", self.number))
    }
}

/// Reads `86`, `8.6`, `90a` and `12.0f`, in either letter case.
impl FromStr for Arch {
    type Err = ParseTargetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (digits, variant) = if let Some(digits) = text.strip_suffix(['a', 'A']) {
            (digits, Variant::Specific)
        } else if let Some(digits) = text.strip_suffix(['f', 'F']) {
            (digits, Variant::Family)
        } else {
            (text, Variant::Plain)
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        match digits.parse() {
            Ok(number @ 10..=9999) if !digits.starts_with('+') => Ok(Self { number, variant }),
            _ => Err(ParseTargetError(text.to_owned())),
        }
    }
}

/// Machine code (`sm_90a`) or PTX (`compute_80`) for one architecture.
///
/// ```
/// let target: cuda_fatbin::Target = "sm_80".parse()?;
/// assert!(target.runs_on("rtx3090".parse()?));
/// assert!(!target.runs_on("h100".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    is_virtual: bool,
    arch: Arch,
}

impl Target {
    /// Machine code for `arch`.
    pub const fn sm(arch: Arch) -> Self {
        Self { is_virtual: false, arch }
    }

    /// Code that the driver must compile, for `arch` and what can run it.
    pub const fn compute(arch: Arch) -> Self {
        Self { is_virtual: true, arch }
    }

    /// The architecture.
    pub const fn arch(self) -> Arch {
        self.arch
    }

    /// Whether this is a `compute_` target.
    pub const fn is_virtual(self) -> bool {
        self.is_virtual
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_virtual { "compute" } else { "sm" };
        f.pad(&format!("{prefix}_{}", self.arch))
    }
}

/// Reads `sm_86`, `compute_86` and a bare architecture (machine code), in either letter case.
impl FromStr for Target {
    type Err = ParseTargetError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lower = text.to_ascii_lowercase();
        let after = |prefix: &str| {
            let rest = lower.strip_prefix(prefix)?;
            Some(rest.strip_prefix(['_', '-']).unwrap_or(rest))
        };
        let target = match after("compute") {
            Some(arch) => arch.parse().map(Self::compute),
            None => after("sm").unwrap_or(&lower).parse().map(Self::sm),
        };
        target.map_err(|_| ParseTargetError(text.to_owned()))
    }
}

/// Text that names no architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseTargetError(String);

impl fmt::Display for ParseTargetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a GPU target; write one like 8.6, 86, sm_90a or compute_80", self.0)
    }
}

impl std::error::Error for ParseTargetError {}
