//! Times a launch beside cudarc's builder, over a driver that does nothing.

use anyhow::Result;

use crate::shell::{self, cargo};

pub fn run() -> Result<()> {
    shell::run(cargo().args(["run", "--release", "-p", "launch-tests", "--bin", "bench-launch"]))
}
