//! Cargo's flags for features, which the commands that run Cargo pass on.

use std::process::Command;

#[derive(clap::Args)]
pub struct Features {
    /// Features to turn on
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
}

impl Features {
    pub fn pass_to(&self, cargo: &mut Command) {
        cargo.args(self.features.iter().map(|features| format!("--features={features}")));
        cargo.args(self.all_features.then_some("--all-features"));
        cargo.args(self.no_default_features.then_some("--no-default-features"));
    }
}
