//! Tells the simulator's options from Cargo's, and reads their values.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use cuda_fatbin::Gpu;

const WITH_VALUE: [&str; 4] = ["--gpu", "--seed", "--max-steps", "--max-memory"];
const WITHOUT_VALUE: [&str; 3] = ["--no-race-check", "--help", "-h"];
const OLDEST_GPU: u32 = 75;

/// Rewrites the whole command line `sim ACTION ...` as our options, then `--`, then the others.
/// Ours may stand anywhere among Cargo's, but only before the program of `exec`.
pub fn own_options_first(args: &mut Vec<OsString>) {
    if args.len() < 3
        || args[1] != "sim"
        || !["test", "run", "exec"].iter().any(|it| args[2] == *it)
    {
        return;
    }
    let (is_exec, mut rest, mut others) =
        (args[2] == "exec", args.split_off(3).into_iter(), Vec::new());
    while let Some(arg) = rest.next() {
        let text = arg.to_string_lossy().into_owned();
        let (name, has_value) =
            text.split_once('=').map_or((&*text, false), |(name, _)| (name, true));
        if WITH_VALUE.contains(&name) || WITHOUT_VALUE.contains(&name) {
            args.push(arg);
            args.extend(rest.by_ref().take(usize::from(WITH_VALUE.contains(&name) && !has_value)));
        } else if is_exec && text != "--" && text.starts_with('-') {
            // This is a mistyped option, which clap explains.
            args.push(arg);
        } else {
            others.extend((!is_exec || text != "--").then_some(arg));
            if is_exec || text == "--" {
                break;
            }
        }
    }
    args.extend(["--".into()].into_iter().chain(others).chain(rest));
}

/// The value of one of Cargo's options, and where the option stands.
pub(super) fn value_of(args: &[OsString], option: &str) -> Option<(PathBuf, Range<usize>)> {
    args.iter().take_while(|arg| *arg != "--").enumerate().find_map(|(at, arg)| {
        match arg.to_str()?.strip_prefix(option)? {
            "" => Some((args.get(at + 1)?.into(), at..at + 2)),
            rest => Some((rest.strip_prefix('=')?.into(), at..at + 1)),
        }
    })
}

pub(super) fn gpu(name: &str) -> Result<Gpu, String> {
    let gpu = name.parse::<Gpu>().map_err(|why| why.to_string())?;
    let simulated = || Gpu::known().filter(|gpu| gpu.number() >= OLDEST_GPU);
    let names = Vec::from_iter(simulated().map(|gpu| format!("{} ({gpu})", gpu.products()[0])));
    simulated()
        .find(|known| *known == gpu)
        .ok_or_else(|| format!("{gpu} is not simulated; choose from {}", names.join(", ")))
}

/// Takes `1000000`, `1_000_000` and `1e6`.
pub(super) fn count(text: &str) -> Result<u64, String> {
    let text = text.trim().replace('_', "");
    let with_exponent =
        text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    text.parse()
        .ok()
        .or(with_exponent.map(|number| number as u64))
        .ok_or("it must be a whole number, such as 1000 or 1e9".to_owned())
}

pub(super) fn size(text: &str) -> Result<u64, String> {
    cuda_build::__private::parse_size(text.trim())
        .ok_or("it must be a size with a unit, such as 500M or 16G".to_owned())
}
