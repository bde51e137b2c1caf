//! `inspect`.

use std::process::ExitCode;

use super::coverage::Coverage;
use super::input::InputOrProgram;
use super::{json, kernels, report};
use crate::{Result, output};

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    input: InputOrProgram,
    /// List each entry's kernels too, with their parameters and resources
    #[arg(long)]
    kernels: bool,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<ExitCode> {
        let input = self.input.find()?;
        let bytes = input.open()?;
        let binary = input.parse(&*bytes)?;
        let coverage = Coverage::new(&binary).map_err(|why| input.failure(why))?;
        let kernels = self.kernels.then(|| kernels::read(&binary)).transpose();
        let kernels = kernels.map_err(|why| input.failure(why))?;
        if self.json {
            output::json(&json::inspection(&input.file, &coverage, kernels.as_ref()))?;
        } else {
            output::text(|out| report::write(out, &input.name(), &coverage, kernels.as_ref()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
