use std::process::ExitCode;

use clap::Args;
use cuda_build::__private::{Finding, Verdict, examine};
use serde_json::{Value, json};

use crate::Result;
use crate::output::{self, BAD, BOLD, CAUTION, GOOD, escape};

#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Good => "ok",
        Verdict::Caution => "warning",
        Verdict::Bad => "error",
    }
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let temp_dir = tempfile::tempdir()?;
        let findings: Vec<Finding> = examine(&std::env::current_dir()?, temp_dir.path())?;
        let ok: bool = findings.iter().all(|finding| finding.verdict != Verdict::Bad);
        if self.json {
            let check = |f: &Finding| json!({ "topic": f.topic, "status": word(f.verdict), "text": f.text });
            output::json(
                &json!({ "ok": ok, "checks": Value::from_iter(findings.iter().map(check)) }),
            )?;
        } else {
            output::text(|out| {
                for Finding { topic, verdict, text } in &findings {
                    let style = match verdict {
                        Verdict::Good => GOOD,
                        Verdict::Caution => CAUTION,
                        Verdict::Bad => BAD,
                    };
                    write!(out, "{style}{:<8}{style:#}{BOLD}{topic:<15}{BOLD:#}", word(*verdict))?;
                    let lines = Vec::from_iter(text.lines().map(escape));
                    writeln!(out, "{}", lines.join(&format!("\n{:23}", "")))?;
                }
                Ok(())
            })?;
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
