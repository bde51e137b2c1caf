//! Which architectures can share one run of the front end.

use cuda_fatbin::{Arch, Variant};

/// Groups for which an nvcc makes the same PTX of the same text, but for its `.target`, as measured
/// by `cargo xtask front-ends`. They change between releases.
fn groups(nvcc_version: &str) -> Option<&'static [&'static [u32]]> {
    Some(match nvcc_version.rsplit_once('.')?.0 {
        "12.4" | "12.6" => &[&[80, 86, 87, 89]],
        "12.8" => &[&[80, 86, 87, 89], &[100, 120]],
        "12.9" => &[&[80, 86, 87, 89], &[100, 120], &[103, 121]],
        "13.0" | "13.1" => &[&[80, 86, 87, 89], &[100, 110, 120], &[103, 121]],
        "13.2" | "13.3" | "13.4" | "13.5" => &[&[80, 86, 87, 89], &[100, 103], &[110, 120, 121]],
        _ => return None,
    })
}

/// These releases optimise a kernel for sm_90 as they do for sm_89, as `cargo xtask same-code` shows.
/// Only atomics with the scope of a cluster differ.
pub(crate) fn optimised_like(nvcc_version: &str, arch: Arch) -> Arch {
    let is_measured = ["12.9.", "13.0.", "13.5."].iter().any(|it| nvcc_version.starts_with(it));
    let is_plain_90 = arch.number() == 90 && arch.variant() == Variant::Plain;
    "89".parse().ok().filter(|_| is_measured && is_plain_90).unwrap_or(arch)
}

/// Architectures of one generation have the same instructions. Blackwell spans three major numbers.
fn generation(arch: Arch) -> u32 {
    match arch.number() / 10 {
        10..=12 => 10,
        major => major,
    }
}

/// `None` if they may be, but this release has not been measured.
pub(crate) fn are_alike(nvcc_version: &str, archs: [Arch; 2]) -> Option<bool> {
    let are_plain = archs.iter().all(|arch| arch.variant() == Variant::Plain);
    if !are_plain || generation(archs[0]) != generation(archs[1]) {
        return Some(false);
    }
    let has_both = |group: &&[u32]| archs.iter().all(|arch| group.contains(&arch.number()));
    Some(groups(nvcc_version)?.iter().any(has_both))
}

#[cfg(test)]
mod tests {
    use super::are_alike;

    #[test]
    fn only_measured_pairs_are_known_to_be_alike() {
        let alike = |version, pair: [&str; 2]| are_alike(version, pair.map(|a| a.parse().unwrap()));
        assert_eq!(alike("13.0.88", ["100", "120"]), Some(true));
        assert_eq!(alike("13.5.1", ["100", "120"]), Some(false));
        assert_eq!(alike("99.0.1", ["89", "90"]), Some(false));
        assert_eq!(alike("99.0.1", ["100", "120a"]), Some(false));
        assert_eq!(alike("99.0.1", ["80", "86"]), None);
    }
}
