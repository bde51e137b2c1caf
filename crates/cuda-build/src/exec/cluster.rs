//! A build cluster behind the launcher, such as that of sccache-dist.
//!
//! When a cluster does not take a step, sccache runs it on this machine, with no word and outside the
//! build's limits. So a remote step gets a library path under which its tool cannot start here.
//! A worker lacks that folder, and runs the tool as usual.

use std::fs;
use std::path::{Path, PathBuf};

use cuda_embed_manifest::json::{self, RawJson};

use super::Failure;
use crate::base::env;
use crate::base::error::{Cannot, Result, bail};
use crate::base::text::without_credentials;

const JOBS_VARIABLE: &str = "CUDA_EMBED_REMOTE_JOBS";
const BARRIER_FOLDER: &str = "cuda-embed-not-on-this-machine";

/// What `sccache --dist-status` says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cluster {
    NotConfigured,
    /// With sccache's own words.
    Unreachable(String),
    Up {
        workers: usize,
        cores: usize,
        busy: usize,
    },
}

impl Cluster {
    /// `None` for text that is not sccache's.
    pub(super) fn parse(status: &str) -> Option<Self> {
        let status = RawJson::parse(status).ok()?;
        let (kind, details) = status.value().to_object().ok()?.next()?;
        let last = || details.to_array().ok()?.last();
        let number = |name: &str| json::member::<usize>(last()?, name).ok();
        Some(match &*kind.to_unquoted_string_str().ok()? {
            "Disabled" => Self::NotConfigured,
            "NotConnected" => {
                let said = last()?.to_unquoted_string_str().ok()?;
                Self::Unreachable(without_credentials(said.lines().next().unwrap_or_default()))
            }
            _ => Self::Up {
                workers: number("num_servers")?,
                cores: number("num_cpus")?,
                busy: number("in_progress")?,
            },
        })
    }

    /// Why it can take no step at all.
    pub fn fault(&self) -> Option<String> {
        match self {
            Self::NotConfigured => Some("sccache has no `scheduler_url`".to_owned()),
            Self::Unreachable(said) => Some(format!("the scheduler cannot be reached ({said})")),
            Self::Up { workers: 0, .. } => Some("the scheduler has no workers".to_owned()),
            Self::Up { .. } => None,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        matches!(self, Self::Up { cores: cores @ 1.., busy, .. } if busy >= cores)
    }

    /// The likely reason why it has just refused a step. sccache tells its client none.
    pub(super) fn reason_for_refusal(status: Option<Self>) -> String {
        match status {
            Some(ref up @ Self::Up { cores, busy, .. }) if up.is_full() => {
                format!("the cluster was full, with {busy} jobs on {cores} cores")
            }
            Some(cluster) => cluster.fault().unwrap_or_else(|| {
                "a worker refused them or broke off. sccache's server logs the cause under \
                 SCCACHE_LOG=warn, in the file that SCCACHE_ERROR_LOG names"
                    .to_owned()
            }),
            None => "the launcher sent them to no worker".to_owned(),
        }
    }
}

/// The user's number of steps that may be on the cluster at once.
pub(super) fn chosen_jobs() -> Result<Option<usize>> {
    match env::text(JOBS_VARIABLE).map(|text| (text.parse(), text)) {
        None => Ok(None),
        Some((Ok(jobs), _)) => Ok(Some(jobs)),
        Some((_, text)) => bail!("{JOBS_VARIABLE} is {text:?}; set it to a number from 0 up"),
    }
}

/// The variable under which `tool` cannot start on this machine. The loader reads `$ORIGIN` as the
/// folder of the program, so it finds an empty C library for this tool, and none for the launcher.
pub(super) fn barrier(tool: &Path, scratch: &Path) -> Result<(String, String)> {
    let (top, tool) = (scratch.join(BARRIER_FOLDER), tool.canonicalize().cannot("find", tool)?);
    let dir = PathBuf::from_iter(top.components().chain(tool.components().skip(1)));
    let library = dir.with_file_name("libc.so.6");
    fs::create_dir_all(dir.with_file_name(""))
        .and_then(|()| fs::write(&library, ""))
        .cannot("write", &library)?;
    let others = env::unwatched("LD_LIBRARY_PATH").map(|path| format!(":{path}"));
    let path = format!("{}/$ORIGIN{}", top.display(), others.unwrap_or_default());
    Ok(("LD_LIBRARY_PATH".to_owned(), path))
}

/// Why a step came back from the cluster with no result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setback {
    /// The launcher tried to start the tool on this machine.
    NotTaken,
    /// The tool or the launcher failed. A run on this machine shows which.
    Failed,
}

impl Setback {
    pub fn of(failure: &Failure) -> Option<Self> {
        match failure {
            Failure::Cancelled => None,
            Failure::Refused(log) if log.contains(BARRIER_FOLDER) => Some(Self::NotTaken),
            _ => Some(Self::Failed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_of_sccache_gives_its_reason() {
        let up = |busy: u32| {
            format!(
                r#"{{"SchedulerStatus":["http://h/",{{"num_servers":2,"num_cpus":16,"in_progress":{busy}}}]}}"#
            )
        };
        assert_eq!(Cluster::parse(&up(1)), Some(Cluster::Up { workers: 2, cores: 16, busy: 1 }));
        for (status, words) in [
            (&*up(20), "full, with 20 jobs on 16 cores"),
            (&up(3), "a worker refused"),
            (r#"{"Disabled":"disabled"}"#, "scheduler_url"),
            (r#"{"NotConnected":["http://h/","no http://u:p@h/"]}"#, "reached (no http://***@h/)"),
            ("usage: ccache", "to no worker"),
        ] {
            let reason = Cluster::reason_for_refusal(Cluster::parse(status));
            assert!(reason.contains(words), "{reason}");
        }
    }
}
