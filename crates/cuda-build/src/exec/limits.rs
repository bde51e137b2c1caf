//! How many steps may run at once: Cargo's jobserver, the user's cap and free memory.

use std::sync::OnceLock;
use std::thread;

use jobserver::{Acquired, Client, HelperThread};

use super::memory;
use crate::base::env;
use crate::base::error::{Result, bail};

pub(crate) struct Limits {
    pub(super) jobs: usize,
    pub(super) jobserver: Option<&'static Client>,
    pub(super) available_memory: fn() -> u64,
}

impl Limits {
    pub fn from_env() -> Result<Self> {
        static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();
        // SAFETY: Cargo passes the jobserver's descriptors open, and this takes them only once.
        let jobserver = JOBSERVER.get_or_init(|| unsafe { Client::from_env() }).as_ref();
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let cargos = env::unwatched("NUM_JOBS").and_then(|n| n.parse().ok()).unwrap_or(cores);
        let jobs = match env::text("CUDA_EMBED_JOBS").map(|text| (text.parse(), text)) {
            None => cargos,
            Some((Ok(jobs @ 1..), _)) => cargos.min(jobs),
            Some((_, text)) => bail!("CUDA_EMBED_JOBS is {text:?}; set it to a number from 1 up"),
        };
        Ok(Self { jobs: jobs.max(1), jobserver, available_memory: memory::available })
    }
}

/// Decides whether one more step may start.
pub(super) struct Gate<'a> {
    limits: &'a Limits,
    helper: Option<HelperThread>,
    tokens: Vec<Acquired>,
    has_asked: bool,
    free_when_idle: u64,
}

impl<'a> Gate<'a> {
    /// `on_token` is called on another thread, and must pass the token back to [`Self::receive`].
    pub fn new(limits: &'a Limits, on_token: impl Fn(Acquired) + Send + 'static) -> Self {
        let forward = move |token: std::io::Result<Acquired>| _ = token.map(&on_token);
        let helper =
            limits.jobserver.and_then(|client| client.clone().into_helper_thread(forward).ok());
        Self { limits, helper, tokens: Vec::new(), has_asked: false, free_when_idle: u64::MAX }
    }

    /// `promised` is the memory that the `running` steps may still grow to.
    pub fn admits(&mut self, needed: u64, running: usize, promised: u64) -> bool {
        if running >= self.limits.jobs {
            return false;
        }
        let free = (self.limits.available_memory)();
        if running == 0 {
            // A lone step always gets its chance, on the token that the script itself holds.
            self.free_when_idle = free;
            return true;
        }
        if needed > free.min(self.free_when_idle.saturating_sub(promised)) {
            return false;
        }
        let Some(helper) = self.helper.as_ref().filter(|_| running > self.tokens.len()) else {
            return true;
        };
        if !std::mem::replace(&mut self.has_asked, true) {
            helper.request_token();
        }
        false
    }

    /// Takes the tokens that are free now, for up to `cores` in all. Returns how many cores it holds.
    pub fn hold_up_to(&mut self, cores: usize) -> usize {
        let cores = cores.min(self.limits.jobs);
        let Some(client) = self.limits.jobserver else { return cores };
        while self.tokens.len() + 1 < cores
            && let Ok(Some(token)) = client.try_acquire()
        {
            self.tokens.push(token);
        }
        self.tokens.len() + 1
    }

    pub fn receive(&mut self, token: Acquired) {
        self.tokens.push(token);
        self.has_asked = false;
    }

    pub fn return_spare_tokens(&mut self, running: usize) {
        self.tokens.truncate(running.saturating_sub(1));
    }
}
