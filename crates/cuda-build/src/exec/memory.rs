//! How much memory compilers may take. Known on Linux only; elsewhere there is no limit.

use std::fs;
use std::path::Path;

pub(super) fn available() -> u64 {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let system = field(&read(&root.join("proc/meminfo")), "MemAvailable:").map(|kib| kib * 1024);
    let mut least: u64 = system.unwrap_or(u64::MAX);
    for line in read(&root.join("proc/self/cgroup")).lines() {
        let (mount, [limit, usage, reclaimable]) = match line.split(':').nth(1) {
            Some("") => ("sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file"]),
            Some("memory") => (
                "sys/fs/cgroup/memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
            ),
            _ => continue,
        };
        let group: &str = line.splitn(3, ':').nth(2).unwrap_or_default().trim_start_matches('/');
        // A limit on any enclosing group holds too.
        for dir in Path::new(group).ancestors().map(|group| root.join(mount).join(group)) {
            let number = |file: &str| read(&dir.join(file)).trim().parse::<u64>().ok();
            if let Some((limit, usage)) = number(limit).zip(number(usage)) {
                let cached: u64 = field(&read(&dir.join("memory.stat")), reclaimable).unwrap_or(0);
                least = least.min(limit.saturating_sub(usage.saturating_sub(cached)));
            }
        }
    }
    least
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available_under(root.path())
    }

    #[test]
    fn the_tightest_limit_wins() {
        let system = ("proc/meminfo", "MemTotal: 9 kB\nMemAvailable:   8 kB\n");
        assert_eq!(available_with(&[]), u64::MAX);
        assert_eq!(available_with(&[system]), 8192);
        let version_2 = [
            system,
            ("proc/self/cgroup", "0::/ci/job\n"),
            ("sys/fs/cgroup/ci/job/memory.max", "max\n"),
            ("sys/fs/cgroup/ci/memory.max", "5000\n"),
            ("sys/fs/cgroup/ci/memory.current", "3000\n"),
            ("sys/fs/cgroup/ci/memory.stat", "anon 2500\ninactive_file 500\n"),
        ];
        assert_eq!(available_with(&version_2), 2500);
        let version_1 = [
            system,
            ("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"),
        ];
        assert_eq!(available_with(&version_1), 3000);
    }
}
