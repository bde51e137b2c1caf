//! The host that `cargo cuda-embed sim` describes in a variable.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use cuda_embed_manifest::json;
use cuda_embed_manifest::simulation::{RUN_VARIABLE, Run};
use cuda_embed_sim::{Finding, Settings};

use crate::device::Specs;
use crate::host::{Config, Host};

pub(crate) struct Simulator {
    config: Config,
    /// The command reads this file at its end, and fails unless it is empty.
    findings: PathBuf,
}

impl Simulator {
    pub fn from_environment() -> Self {
        let run = std::env::var(RUN_VARIABLE).ok().and_then(|text| json::parse::<Run>(&text).ok());
        let mut config = Config {
            gpus: Vec::new(),
            version: None,
            is_eager: false,
            toolkits: Vec::new(),
            assembled: PathBuf::new(),
            memory_bytes: 0,
            settings: None,
        };
        let Some(Run {
            capability,
            seed,
            checks_races,
            max_steps,
            max_memory,
            findings,
            toolkit,
            assembled,
        }) = run
        else {
            say(
                "note: this CUDA driver is cuda-embed's simulator, which has a GPU only under `cargo cuda-embed sim`\n",
            );
            return Self { config, findings: PathBuf::new() };
        };
        config.gpus.extend(Specs::simulated(capability));
        config.toolkits.extend(toolkit.map(PathBuf::from));
        (config.assembled, config.memory_bytes) = (assembled.into(), max_memory);
        config.settings = Some(Settings { seed, checks_races, max_steps, max_memory });
        Self { config, findings: findings.into() }
    }
}

/// Writes to the standard error in one piece, so that the reports of two tests do not mix.
pub(crate) fn say(text: &str) {
    // There is nowhere left to report a failure to report.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

impl Host for Simulator {
    fn config(&self) -> &Config {
        &self.config
    }

    fn report(&self, finding: &Finding) {
        let text = finding.to_string();
        say(&format!("\n{text}\n"));
        // Cargo hides what a doctest prints, so the summary repeats the place too.
        let place = text.split_once("--> ").and_then(|(_, rest)| rest.split("   ").next());
        let place = place.map(|place| format!(", at {place}")).unwrap_or_default();
        let title = format!("{}{place}\n", text.lines().next().unwrap_or_default());
        let file = File::options().append(true).open(&self.findings);
        if let Err(why) = file.and_then(|mut file| file.write_all(title.as_bytes())) {
            say(&format!("error: cannot write to {}: {why}\n", self.findings.display()));
            // The command would not learn of the fault, and could pass.
            std::process::abort();
        }
    }
}
