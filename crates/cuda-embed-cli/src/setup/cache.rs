use clap::{Args, ValueEnum};
use cuda_build::__private::{Store, Usage};
use serde_json::json;

use crate::Result;
use crate::output::{self, escape};

#[derive(Args)]
pub struct Cache {
    #[arg(value_enum, default_value_t = Action::Show, ignore_case = true)]
    action: Action,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Show its folder, its size and its cap
    Show,
    /// Remove every entry
    Clear,
}

impl Cache {
    pub fn run(self) -> Result<()> {
        let store = Store::from_env(&std::env::current_dir()?)?;
        if self.action == Action::Clear {
            store.clear()?;
        }
        let Usage { entries, bytes } = store.usage();
        let dir = store.dir().map(|dir| dir.to_string_lossy());
        if self.json {
            return output::json(
                &json!({ "dir": dir, "entries": entries, "bytes": bytes, "cap": store.cap() }),
            );
        }
        let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        output::text(|out| match &dir {
            None => writeln!(out, "The cache is off."),
            Some(dir) => writeln!(
                out,
                "{}\n{entries} entries, {:.1} MiB of at most {:.0} MiB",
                escape(dir),
                mib(bytes),
                mib(store.cap())
            ),
        })
    }
}
