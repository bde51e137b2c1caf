//! Tells the person at the terminal what a long build is doing. Cargo hides a build script's
//! output, and would repeat a warning on every later build.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use crate::base::env;
use crate::base::error::{list, printable};
use crate::base::sorted::sort_by;

const INTERVAL: Duration = Duration::from_secs(5);
const SLOW: Duration = Duration::from_secs(20);

pub(super) struct Progress {
    terminal: Option<File>,
    start: Instant,
    last_shown: Instant,
    time_by_subject: BTreeMap<String, Duration>,
}

impl Progress {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            terminal: cargos_terminal(),
            start: now,
            last_shown: now,
            time_by_subject: BTreeMap::new(),
        }
    }

    fn say(&mut self, verb: &str, text: &str) {
        self.terminal.iter().for_each(|terminal| write_line(terminal, verb, text));
    }

    pub fn tick<'a>(&mut self, done: usize, total: usize, running: impl Iterator<Item = &'a str>) {
        if self.last_shown.elapsed() >= INTERVAL {
            self.last_shown = Instant::now();
            let seconds: u64 = self.start.elapsed().as_secs();
            self.say(
                "CUDA",
                &format!("{done}/{total} steps, {seconds} s: {}", list(running.take(3))),
            );
        }
    }

    pub fn spent(&mut self, subject: &str, time: Duration) {
        *self.time_by_subject.entry(subject.to_owned()).or_default() += time;
    }
}

impl Drop for Progress {
    /// Says where the time of a slow build went.
    fn drop(&mut self) {
        if self.start.elapsed() < SLOW {
            return;
        }
        let total: f64 = self.time_by_subject.values().sum::<Duration>().as_secs_f64();
        let mut subjects = Vec::from_iter(std::mem::take(&mut self.time_by_subject));
        sort_by(&mut subjects, |a, b| b.1.cmp(&a.1));
        let share = |(name, time): &(String, Duration)| {
            format!("{name} {:.0}%", 100.0 * time.as_secs_f64() / total)
        };
        let seconds: u64 = self.start.elapsed().as_secs();
        self.say(
            "CUDA",
            &format!("took {seconds} s: {}", list(subjects.iter().take(3).map(share))),
        );
        self.say(
            "",
            "while developing, CUDA_EMBED_ARCHS=native builds for this machine only, and \
             CUDA_EMBED_DRAFT=1 skips optimisation",
        );
    }
}

/// Shows `text` at once. Unlike a warning, it is also shown for a dependency.
pub(crate) fn announce(verb: &str, text: &str) {
    if let Some(terminal) = cargos_terminal() {
        let verbs = [verb].into_iter().chain(std::iter::repeat(""));
        verbs.zip(text.lines()).for_each(|(verb, line)| write_line(&terminal, verb, line));
    }
}

fn write_line(mut terminal: &File, verb: &str, text: &str) {
    // Clears Cargo's progress bar first, which it then draws again below.
    let _ = writeln!(terminal, "\r\x1b[K{verb:>12} {}", printable(text));
}

/// Cargo's standard error, if that is a terminal. `/dev/tty` would also be an editor's screen.
fn cargos_terminal() -> Option<File> {
    let is = |name: &str, value: &str| env::unwatched(name).is_some_and(|set| set == value);
    if is("CARGO_TERM_QUIET", "true")
        || is("CARGO_TERM_PROGRESS_WHEN", "never")
        || is("TERM", "dumb")
    {
        return None;
    }
    #[cfg(unix)]
    {
        let link = format!("/proc/{}/fd/2", std::os::unix::process::parent_id());
        let device = std::fs::read_link(link).ok().filter(|path| path.starts_with("/dev"))?;
        File::options().write(true).open(device).ok().filter(std::io::IsTerminal::is_terminal)
    }
    #[cfg(not(unix))]
    None
}
