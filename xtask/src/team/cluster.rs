//! A real sccache-dist cluster on loopback: a scheduler, two workers and a client's server.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use test_support::wait_until;

use crate::fetch;
use crate::shell::read;

const TOKEN: &str = "type = \"token\"\ntoken = \"loopback\"";
const BUBBLEWRAP: &str = "/usr/bin/bwrap";

/// A process that is killed when this is dropped.
pub struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Cluster {
    dir: PathBuf,
    bin: PathBuf,
    client_port: u16,
    client: Option<Daemon>,
    pub workers: Vec<Daemon>,
    pub scheduler: Option<Daemon>,
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

impl Cluster {
    pub fn start(dir: &Path) -> Result<Self> {
        // SAFETY: the call has no arguments and cannot fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        ensure!(
            is_root && Path::new(BUBBLEWRAP).exists(),
            "the workers need root, and Debian's bubblewrap"
        );
        let bin = fetch::wheels("sccache-dist-0.16", &["sccache==0.16.0"])?.join("bin");
        let (dir, client_port) = (dir.to_owned(), free_port()?);
        let mut cluster =
            Self { dir, bin, client_port, client: None, workers: Vec::new(), scheduler: None };
        let (address, top) =
            (format!("127.0.0.1:{}", free_port()?), cluster.dir.display().to_string());
        let scheduler =
            format!("public_addr = \"{address}\"\n[client_auth]\n{TOKEN}\n[server_auth]\n{TOKEN}");
        cluster.scheduler = Some(cluster.daemon("scheduler", "scheduler", &scheduler)?);
        wait_until("the scheduler listens", || std::net::TcpStream::connect(&address).is_ok());
        for name in ["worker-1", "worker-2"] {
            let worker = format!(
                "cache_dir = \"{top}/{name}/toolchains\"\npublic_addr = \"127.0.0.1:{}\"\n\
                 scheduler_url = \"http://{address}\"\n[builder]\ntype = \"overlay\"\n\
                 build_dir = \"{top}/{name}/build\"\nbwrap_path = \"{BUBBLEWRAP}\"\n[scheduler_auth]\n{TOKEN}",
                free_port()?
            );
            fs::create_dir_all(cluster.dir.join(name))?;
            cluster.workers.push(cluster.daemon("server", name, &worker)?);
        }
        let client = format!(
            "[dist]\nscheduler_url = \"http://{address}\"\ntoolchains = []\ncache_dir = \"{top}/toolchains\"\n\
             [dist.auth]\n{TOKEN}"
        );
        test_support::write(&cluster.dir.join("client.toml"), client);
        let mut server = cluster.sccache();
        cluster.client = Some(cluster.spawn(server.env("SCCACHE_START_SERVER", "1"), "client")?);
        wait_until("the client listens", || {
            std::net::TcpStream::connect(("127.0.0.1", client_port)).is_ok()
        });
        wait_until("both workers have joined", || cluster.status("num_servers") == Some(2));
        Ok(cluster)
    }

    fn daemon(&self, role: &str, name: &str, settings: &str) -> Result<Daemon> {
        let path = self.dir.join(format!("{name}.toml"));
        test_support::write(&path, settings);
        self.spawn(
            Command::new(self.bin.join("sccache-dist")).args([role, "--config"]).arg(path),
            name,
        )
    }

    fn spawn(&self, command: &mut Command, name: &str) -> Result<Daemon> {
        let log = File::create(self.dir.join(format!("{name}.log")))?;
        command
            .env("SCCACHE_NO_DAEMON", "1")
            .env("SCCACHE_LOG", "warn")
            .env("no_proxy", "127.0.0.1");
        Ok(Daemon(command.stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    fn sccache(&self) -> Command {
        let mut sccache = Command::new(self.bin.join("sccache"));
        self.connect(&mut sccache);
        sccache
    }

    /// Makes a build use the cluster, and not sccache's own cache.
    pub fn connect<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("CUDA_EMBED_WRAPPER", self.bin.join("sccache")).env("SCCACHE_RECACHE", "1");
        command
            .env("SCCACHE_CONF", self.dir.join("client.toml"))
            .env("SCCACHE_DIR", self.dir.join("results"));
        command.env("SCCACHE_SERVER_PORT", self.client_port.to_string())
    }

    /// One of the scheduler's counts.
    pub fn status(&self, count: &str) -> Option<u64> {
        let status: Value = read(self.sccache().arg("--dist-status")).ok()?.parse().ok()?;
        status["SchedulerStatus"][1][count].as_u64()
    }

    /// The steps that sccache says its workers have run.
    pub fn remote_steps(&self) -> Result<u64> {
        let stats: Value =
            read(self.sccache().args(["--show-stats", "--stats-format=json"]))?.parse()?;
        let workers =
            stats["stats"]["dist_compiles"].as_object().context("no count of remote steps")?;
        Ok(workers.values().filter_map(Value::as_u64).sum())
    }

    /// The CPU seconds of the client's server and of all that it has started.
    pub fn client_cpu(&self) -> Result<f64> {
        let id = self.client.as_ref().context("no client")?.0.id();
        let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
        // These are fields 14 to 17 of proc(5), in hundredths of a second.
        let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
        Ok(times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0)
    }
}
