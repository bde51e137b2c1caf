use clap::{Args, ValueEnum};
use cuda_build::__private::{Checkouts, Store, Usage};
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
    /// Remove every entry, the fetched headers and the simulator
    Clear,
}

impl Cache {
    pub fn run(self) -> Result<()> {
        let store = Store::from_env(&std::env::current_dir()?)?;
        let checkouts = store.dir().map(Checkouts::in_cache);
        if self.action == Action::Clear {
            store.clear()?;
            checkouts.iter().try_for_each(Checkouts::clear)?;
            let simulator = store.dir().map(|dir| dir.join(crate::sim::CACHE_DIR));
            simulator.filter(|dir| dir.exists()).map_or(Ok(()), std::fs::remove_dir_all)?;
        }
        let (commits, commit_bytes) = checkouts.map_or((0, 0), |it| (it.count(), it.bytes()));
        let Usage { entries, bytes } = store.usage();
        let dir = store.dir().map(|dir| dir.to_string_lossy());
        if self.json {
            return output::json(
                &json!({ "dir": dir, "entries": entries, "bytes": bytes, "cap": store.cap(), "headers": { "commits": commits, "bytes": commit_bytes } }),
            );
        }
        let mib = |bytes: u64| bytes as f64 / f64::from(1 << 20);
        output::text(|out| match &dir {
            None => writeln!(out, "The cache is off."),
            Some(dir) => {
                let (used, cap) = (mib(bytes), mib(store.cap()));
                writeln!(
                    out,
                    "{}\n{entries} entries, {used:.1} MiB of at most {cap:.0} MiB",
                    escape(dir)
                )?;
                if commits > 0 {
                    writeln!(out, "Fetched headers: {commits}, {:.1} MiB", mib(commit_bytes))?;
                }
                Ok(())
            }
        })
    }
}
