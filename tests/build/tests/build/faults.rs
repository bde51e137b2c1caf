//! Builds under kills, races, damage and full disks. Each must equal a cold build or say why it
//! stopped. `cargo xtask faults` runs many rounds.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use test_support::{Ran, cli};

use crate::harness::*;
use crate::headers::Repository;

type Contents = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// A library and a module in shards, both with fetched headers.
    Build,
    Prebuild,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    EightAtOnce,
    Clear,
    Damage,
    FullDisk,
    ReadOnly,
}

/// The first rounds go through this in order, and later ones draw from it.
const MIX: [(Fault, Work); 16] = [
    (Fault::Kill, Work::Build),
    (Fault::Damage, Work::Build),
    (Fault::Clear, Work::Build),
    (Fault::FullDisk, Work::Prebuild),
    (Fault::ReadOnly, Work::Build),
    (Fault::EightAtOnce, Work::Prebuild),
    (Fault::Kill, Work::Prebuild),
    (Fault::FullDisk, Work::Build),
    (Fault::EightAtOnce, Work::Build),
    (Fault::Kill, Work::Build),
    (Fault::Damage, Work::Prebuild),
    (Fault::Clear, Work::Prebuild),
    (Fault::Kill, Work::Build),
    (Fault::Kill, Work::Prebuild),
    (Fault::FullDisk, Work::Build),
    (Fault::ReadOnly, Work::Prebuild),
];

/// One state of the sources, and what to do with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task<'a> {
    work: Work,
    version: usize,
    url: &'a str,
    commit: &'a str,
}

impl Task<'_> {
    fn write_sources(&self, package: &Package) {
        let version = self.version;
        let kernels = format!(
            "#include <tiles/size.h>\n\
             extern \"C\" __global__ void edited(int* x) {{ *x = {version}; }}\n\
             extern \"C\" __global__ void steady(int* x) {{ *x = SIZE; }}\n"
        );
        let host = format!(
            "#include <tiles/size.h>\n__global__ void fill(int* x) {{ *x = SIZE; }}\n\
             extern \"C\" int launch(int* x) {{ fill<<<1, 1>>>(x); return {version}; }}\n"
        );
        package.write("kernels.cu", kernels);
        package.write("host.cu", host);
        fs::create_dir_all(package.outside("temp")).unwrap();
        settle();
    }

    fn command(&self, package: &Package) -> Command {
        let products = match self.work {
            Work::Build => "module=m file=kernels.cu library=ops file=host.cu",
            Work::Prebuild => "prebuilt=prebuilt module=m file=kernels.cu",
        };
        let Self { url, commit, .. } = self;
        let mut command =
            package.command(&format!("archs=80 headers=tiles,{url},{commit},include {products}"));
        match self.work {
            Work::Build => command.env("CUDA_EMBED_INCREMENTAL", "1"),
            Work::Prebuild => {
                command.env("CUDA_EMBED_PREBUILD", format!("{}:1", package.dir.display()))
            }
        };
        command.env("TMPDIR", package.outside("temp"));
        command
    }

    /// All that reaches the user's program or repository.
    fn result(&self, package: &Package) -> Contents {
        let mut made = contents(&package.out.join("cuda-embed"));
        made.retain(|path, _| {
            let name = path.to_str().unwrap();
            name == "manifest.json"
                || name.ends_with(".fatbin")
                || name.ends_with("_ops.a") && self.work == Work::Build
        });
        if self.work == Work::Prebuild {
            made.extend(contents(&package.dir.join("prebuilt")));
        }
        assert!(made.len() >= 3, "{:?}", made.keys());
        made
    }
}

fn contents(dir: &Path) -> Contents {
    let read = |path: PathBuf| (path.strip_prefix(dir).unwrap().into(), fs::read(path).unwrap());
    files(dir).into_iter().map(read).collect()
}

struct Round<'a> {
    package: &'a Package,
    task: Task<'a>,
    cold: &'a Contents,
    /// How long the cold build took.
    duration: Duration,
    rng: &'a mut Rng,
}

impl Round<'_> {
    /// Returns a word for how the build under the fault ended.
    fn suffer(&mut self, fault: Fault) -> &'static str {
        match fault {
            Fault::Kill => self.kill(),
            Fault::EightAtOnce => self.race(),
            Fault::Clear => self.clear(),
            Fault::Damage => self.damage(),
            Fault::FullDisk => self.fill_disk(),
            Fault::ReadOnly => {
                let read_only = r#"mount --bind -o ro "$1" "$1" && shift && exec "$@""#;
                self.judge(
                    self.with_mounts(read_only, &[self.package.cache.to_str().unwrap()]),
                    &[],
                )
            }
        }
    }

    /// A build may fail only with one of `causes`, and may succeed only with the cold result.
    fn judge(&self, ran: Ran, causes: &[&str]) -> &'static str {
        if ran.success {
            assert!(self.task.result(self.package) == *self.cold, "it differs from a cold build");
            return "right";
        }
        assert!(causes.iter().any(|cause| ran.text.contains(cause)), "{}", ran.text);
        ran.never_says(&["panicked at"]);
        "stopped with the cause"
    }

    fn wait_a_random_time(&mut self) {
        // Part of the work is in the cache, so the build is shorter than a cold one.
        sleep(self.duration.mul_f64(self.rng.f64() * 0.5));
    }

    fn kill(&mut self) -> &'static str {
        let mut command = self.task.command(self.package);
        let mut child = command.process_group(0).stdout(Stdio::null()).spawn().unwrap();
        self.wait_a_random_time();
        let whom = format!("{}{}", if self.rng.bool() { "-" } else { "" }, child.id());
        let signal = if self.rng.bool() { "-KILL" } else { "-TERM" };
        Ran::of(Command::new("kill").args([signal, "--", &whom]));
        if child.wait().unwrap().success() { "ended first" } else { "killed" }
    }

    fn race(&self) -> &'static str {
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let mut rival = Package::new(&[]);
                    rival.cache = self.package.cache.clone();
                    self.task.write_sources(&rival);
                    Ran::of(&mut self.task.command(&rival)).ok();
                    assert!(self.task.result(&rival) == *self.cold, "a rival differs");
                });
            }
        });
        "right"
    }

    fn clear(&mut self) -> &'static str {
        let mut clear = Command::new(cli());
        clear.args(["cache", "clear"]).env("CUDA_EMBED_CACHE", &self.package.cache);
        let mut command = self.task.command(self.package);
        let ran = thread::scope(|scope| {
            let build = scope.spawn(|| Ran::of(&mut command));
            self.wait_a_random_time();
            Ran::of(&mut clear).ok();
            build.join().unwrap()
        });
        self.judge(ran, &["was removed"])
    }

    fn damage(&mut self) -> &'static str {
        Ran::of(&mut self.task.command(self.package)).ok();
        for path in files(&self.package.cache) {
            let mut bytes = fs::read(&path).unwrap();
            // In a header, this is a digit of `SIZE`, so the damaged text still compiles.
            let is_header = path.ends_with("size.h");
            let at = if is_header { 14 } else { self.rng.usize(..bytes.len().max(1)) };
            match (bytes.get_mut(at), self.rng.u8(..3)) {
                (Some(byte), choice) if choice == 0 || is_header => *byte ^= 1,
                (_, 1) => bytes.truncate(at),
                _ => continue,
            }
            fs::write(path, bytes).unwrap();
        }
        self.judge(Ran::of(&mut self.task.command(self.package)), &[])
    }

    /// Puts a folder on a file system with little room, and keeps what the build left there.
    fn fill_disk(&mut self) -> &'static str {
        let prebuilt = self.package.dir.join("prebuilt");
        let (dir, room_kib) = match self.task.work {
            Work::Prebuild => (&prebuilt, self.rng.u32(..2) * 4),
            Work::Build if self.rng.bool() => (&self.package.cache, self.rng.u32(..200)),
            Work::Build => (&self.package.out, self.rng.u32(..12_000)),
        };
        fs::create_dir_all(dir).unwrap();
        let (before, copy) = (contents(&prebuilt), self.package.outside("copy"));
        let small = r#"dir=$1 copy=$2 room=$3; shift 3; set -e
            cp -a "$dir" "$copy"; mount -t tmpfs none "$dir"; cp -a "$copy/." "$dir"; rm -r "$copy"
            echo > "$dir/ballast"
            mount -o "remount,size=$(($(df -k --output=used "$dir" | tail -1) + room))k" none "$dir"
            status=0; "$@" || status=$?
            rm "$dir/ballast"; cp -a "$dir" "$copy"; exit $status"#;
        let args = [dir.to_str().unwrap(), copy.to_str().unwrap(), &room_kib.to_string()];
        let ran = self.with_mounts(small, &args);
        assert!(copy.exists(), "{}", ran.text);
        fs::remove_dir_all(dir).unwrap();
        fs::rename(copy, dir).unwrap();
        let is_kept = |(path, bytes): (&PathBuf, &Vec<u8>)| {
            path.extension().unwrap() == "partial"
                || fs::read(prebuilt.join(path)).unwrap() == *bytes
        };
        assert!(ran.success || before.iter().all(is_kept), "the old prebuilt folder was lost");
        self.judge(ran, &["No space left"])
    }

    /// Runs the build from a shell script that has mounts of its own.
    fn with_mounts(&self, script: &str, args: &[&str]) -> Ran {
        fs::create_dir_all(&self.package.cache).unwrap();
        let launcher = [&["unshare", "-rm", "sh", "-c", script, "-"], args].concat();
        Ran::of(&mut under(&launcher, &self.task.command(self.package)))
    }

    fn check_recovery(&self) {
        let Package { out, cache, .. } = self.package;
        let root = self.package.outside("");
        let works_here = |process: fs::DirEntry| {
            fs::read_link(process.path().join("cwd")).is_ok_and(|dir| dir.starts_with(&root))
        };
        wait_until("all tools end", || !fs::read_dir("/proc").unwrap().flatten().any(works_here));
        self.judge(Ran::of(&mut self.task.command(self.package)), &[]);
        assert!(!out.join("cuda-embed/scratch").exists());
        assert_eq!(files(&self.package.outside("temp")), [] as [PathBuf; 0]);
        for dir in [cache.join("entries-v1"), cache.join("headers-v1")] {
            for entry in fs::read_dir(dir).into_iter().flatten() {
                let name = entry.unwrap().file_name();
                assert!(!name.to_str().unwrap().contains("partial"), "{name:?} was left");
            }
        }
    }
}

/// Removes some of the cache, as eviction would, so that the next build has work to interrupt.
fn thin_out(cache: &Path, rng: &mut Rng) {
    for path in files(&cache.join("entries-v1")).into_iter().filter(|_| rng.u8(..3) == 0) {
        fs::remove_file(path).unwrap();
    }
    if rng.u8(..3) == 0 {
        let _ = fs::remove_dir_all(cache.join("headers-v1"));
    }
}

fn number_in(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn a_build_under_any_fault_equals_a_cold_one_or_says_why_it_stopped() {
    let (rounds, seed) = (number_in("FAULT_ROUNDS", 7), number_in("FAULT_SEED", 1));
    let can_mount = Command::new("unshare").args(["-rm", "true"]).status();
    let can_mount = can_mount.is_ok_and(|status| status.success());
    let package = Package::new(&[]);
    let repository = Repository::at(package.outside("repository"));
    let (url, mut rng) = (repository.url(), Rng::with_seed(seed as u64));
    let (mut colds, mut tally) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
    for number in 0..rounds {
        let (fault, work) = MIX.get(number).copied().unwrap_or_else(|| rng.choice(MIX).unwrap());
        if !can_mount && [Fault::FullDisk, Fault::ReadOnly].contains(&fault) {
            test_support::skip(&format!("{fault:?}, since this user cannot mount a file system"));
            continue;
        }
        // Each version costs a cold build, so a short run has few.
        let version = rng.usize(..=number / 60);
        let task = Task { work, version, url: &url, commit: &repository.commits[version % 2] };
        let (cold, duration) = colds.entry(task).or_insert_with(|| {
            let (fresh, start) = (Package::new(&[]), Instant::now());
            task.write_sources(&fresh);
            Ran::of(task.command(&fresh).env("CUDA_EMBED_CACHE", "off")).ok();
            (task.result(&fresh), start.elapsed())
        });
        println!("round {number} of seed {seed}: {fault:?} in a {work:?}");
        task.write_sources(&package);
        thin_out(&package.cache, &mut rng);
        let mut round = Round { package: &package, task, cold, duration: *duration, rng: &mut rng };
        *tally.entry((fault, round.suffer(fault))).or_default() += 1;
        round.check_recovery();
    }
    tally.iter().for_each(|((fault, end), count)| println!("{fault:?}, {end}: {count}"));
}
