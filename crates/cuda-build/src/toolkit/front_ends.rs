//! Which architectures can share one run of the front end.

use cuda_fatbin::{Arch, Variant};

/// Groups for which an nvcc makes the same PTX of the same text, but for its `.target`, as measured
/// by `cargo xtask front-ends`. They change between releases, so an unmeasured one has none.
fn groups(nvcc_version: &str) -> &'static [&'static [u32]] {
    match nvcc_version.rsplit_once('.').map(|(release, _build)| release) {
        Some("12.4" | "12.6") => &[&[80, 86, 87, 89]],
        Some("12.8") => &[&[80, 86, 87, 89], &[100, 120]],
        Some("12.9") => &[&[80, 86, 87, 89], &[100, 120], &[103, 121]],
        Some("13.0" | "13.1") => &[&[80, 86, 87, 89], &[100, 110, 120], &[103, 121]],
        Some("13.2" | "13.3" | "13.4" | "13.5") => {
            &[&[80, 86, 87, 89], &[100, 103], &[110, 120, 121]]
        }
        _ => &[],
    }
}

pub(crate) fn are_alike(nvcc_version: &str, archs: [Arch; 2]) -> bool {
    groups(nvcc_version).iter().any(|group| {
        archs.iter().all(|arch| arch.variant() == Variant::Plain && group.contains(&arch.number()))
    })
}

#[cfg(test)]
mod tests {
    use super::are_alike;

    #[test]
    fn only_measured_pairs_are_alike() {
        let alike = |version, pair: [&str; 2]| are_alike(version, pair.map(|a| a.parse().unwrap()));
        assert!(alike("13.0.88", ["100", "120"]));
        assert!(!alike("13.5.1", ["100", "120"]));
        assert!(!alike("13.0.88", ["89", "100"]));
        assert!(!alike("13.0.88", ["100", "120a"]));
        assert!(!alike("99.0.1", ["80", "86"]));
    }
}
