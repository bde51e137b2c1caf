//! Version numbers of CUDA, of its drivers and of PTX.

use std::fmt;
use std::str::FromStr;

/// A version of CUDA or of PTX. A driver goes by the CUDA version that `nvidia-smi` shows for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    major: u16,
    minor: u16,
}

const fn v(major: u16, minor: u16) -> Version {
    Version { major, minor }
}

/// CUDA release, its PTX version and its driver branch, from the release history in the PTX manual.
const RELEASES: [(Version, Version, u16); 24] = [
    (v(11, 0), v(7, 0), 450),
    (v(11, 1), v(7, 1), 455),
    (v(11, 2), v(7, 2), 460),
    (v(11, 3), v(7, 3), 465),
    (v(11, 4), v(7, 4), 470),
    (v(11, 5), v(7, 5), 495),
    (v(11, 6), v(7, 6), 510),
    (v(11, 7), v(7, 7), 515),
    (v(11, 8), v(7, 8), 520),
    (v(12, 0), v(8, 0), 525),
    (v(12, 1), v(8, 1), 530),
    (v(12, 2), v(8, 2), 535),
    (v(12, 3), v(8, 3), 545),
    (v(12, 4), v(8, 4), 550),
    (v(12, 5), v(8, 5), 555),
    (v(12, 6), v(8, 5), 560),
    (v(12, 7), v(8, 6), 565),
    (v(12, 8), v(8, 7), 570),
    (v(12, 9), v(8, 8), 575),
    (v(13, 0), v(9, 0), 580),
    (v(13, 1), v(9, 1), 590),
    (v(13, 2), v(9, 2), 595),
    (v(13, 3), v(9, 3), 610),
    (v(13, 4), v(9, 4), 615),
];

/// A branch has five numbers: Windows's driver 551.86 is of r550.
const FIRST_UNKNOWN_BRANCH: u16 = RELEASES[RELEASES.len() - 1].2 + 5;

impl Version {
    /// The oldest driver that this crate has rules for.
    pub(crate) const OLDEST_DRIVER: Self = RELEASES[0].0;

    /// The version `major.minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// From the number that `cuDriverGetVersion` gives: 12040 is 12.4.
    pub const fn from_driver(number: u32) -> Self {
        v((number / 1000) as u16, (number % 1000 / 10) as u16)
    }

    /// The part before the dot.
    pub const fn major(self) -> u16 {
        self.major
    }

    /// The part after the dot.
    pub const fn minor(self) -> u16 {
        self.minor
    }

    /// The driver branch that came with this version of CUDA, if known: 550 for 12.4.
    pub fn driver_branch(self) -> Option<u16> {
        RELEASES.iter().find(|release| release.0 == self).map(|release| release.2)
    }

    /// The first CUDA release that reads this version of PTX.
    pub(crate) fn cuda_for_ptx(self) -> Self {
        match RELEASES.iter().find(|release| release.1 >= self) {
            Some(release) => release.0,
            // Since 13.0 the two have moved in step.
            None => v(self.major.saturating_add(4), self.minor),
        }
    }

    /// From a toolkit as cubins record it: 129 is 12.9.
    pub(crate) fn from_toolkit(number: u32) -> Option<Self> {
        (100..1000).contains(&number).then_some(v((number / 10) as u16, (number % 10) as u16))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

/// Reads a driver's version in any usual spelling: `12.4`, `12.4.1`, `13`, `12040`, or its own
/// number, as in `r550` and `550.54.14`.
impl FromStr for Version {
    type Err = ParseVersionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lower = text.trim().to_ascii_lowercase();
        let digits = lower.strip_prefix("cuda").unwrap_or(&lower);
        let digits = digits.trim_start_matches(['r', 'v', ' ', '-']);
        let parts: Result<Vec<u16>, _> = digits.split('.').map(str::parse).collect();
        let version = match parts.as_deref() {
            Ok(&[major @ 1..100]) => Some(v(major, 0)),
            Ok(&[major @ 1..100, minor] | &[major @ 1..100, minor, _]) => Some(v(major, minor)),
            Ok(&[number @ 10_000..=u16::MAX]) => Some(Self::from_driver(number.into())),
            Ok(&[branch @ 100..FIRST_UNKNOWN_BRANCH, ..]) => {
                RELEASES.iter().rfind(|release| release.2 <= branch).map(|release| release.0)
            }
            _ => None,
        };
        version.ok_or_else(|| ParseVersionError(text.to_owned()))
    }
}

/// Text that is no driver version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseVersionError(String);

impl fmt::Display for ParseVersionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} is not a known driver version; write the CUDA version that nvidia-smi shows, \
             like 12.4, or a driver's number below {FIRST_UNKNOWN_BRANCH}, like 550.54",
            self.0
        )
    }
}

impl std::error::Error for ParseVersionError {}
