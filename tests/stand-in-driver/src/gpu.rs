//! The GPUs that the stand-in plays.

use serde::{Deserialize, Serialize};

/// A GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gpu {
    /// sm_75.
    T4,
    /// sm_80.
    A100,
    /// sm_87, a Tegra chip: it takes no other GPU's machine code.
    Orin,
    /// sm_90.
    H100,
    /// sm_100.
    B200,
    /// sm_120.
    Rtx5090,
    /// sm_150, which no toolkit knows, with larger limits than any real GPU.
    Future,
}

/// What the driver reports of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Specs {
    /// As `cuDeviceGetName` gives it.
    pub name: &'static str,
    /// Ten times the major version plus the minor one.
    pub capability: u32,
    /// The most for one block, after opting in.
    pub shared_bytes: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// Resident threads on each.
    pub threads_per_multiprocessor: u32,
    /// The most blocks in a grid's second and third dimension.
    pub max_grid_height: u32,
}

impl Gpu {
    /// From old to new.
    pub const ALL: [Self; 7] =
        [Self::T4, Self::A100, Self::Orin, Self::H100, Self::B200, Self::Rtx5090, Self::Future];

    /// Its properties.
    pub fn specs(self) -> Specs {
        let (name, capability, shared_kib, multiprocessors, threads_per_multiprocessor) = match self
        {
            Self::T4 => ("Tesla T4", 75, 64, 40, 1024),
            Self::A100 => ("NVIDIA A100-SXM4-80GB", 80, 163, 108, 2048),
            Self::Orin => ("Orin", 87, 163, 16, 1536),
            Self::H100 => ("NVIDIA H100 80GB HBM3", 90, 227, 132, 2048),
            Self::B200 => ("NVIDIA B200", 100, 227, 148, 2048),
            Self::Rtx5090 => ("NVIDIA GeForce RTX 5090", 120, 99, 170, 1536),
            Self::Future => ("NVIDIA Future", 150, 511, 256, 2048),
        };
        Specs {
            name,
            capability,
            shared_bytes: shared_kib * 1024,
            multiprocessors,
            threads_per_multiprocessor,
            max_grid_height: if self == Self::Future { 1 << 20 } else { 65535 },
        }
    }
}
