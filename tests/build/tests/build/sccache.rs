use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use test_support::Ran;

use crate::harness::*;

/// A server on a free loopback port, stopped with the test.
struct Server(Child, u16);

impl Server {
    fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self(command(port).stdout(Stdio::null()).spawn().unwrap(), port);
        let is_up = (0..600).any(|_| {
            settle();
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        assert!(is_up, "the server did not start");
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs sccache and redis-server in the folder SCCACHE_TEST_BIN; `cargo xtask test` fetches them"]
fn a_fresh_runner_gets_its_kernels_from_sccache_over_redis() {
    let bin = PathBuf::from(std::env::var_os("SCCACHE_TEST_BIN").unwrap());
    let redis = Server::start(|port| {
        let mut redis = Command::new(bin.join("redis-server"));
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
        redis
    });
    let runner = || {
        let caller =
            "__device__ int f();\nstatic __global__ void k(int* x) { int unused; *x = f(); }";
        let mut package =
            Package::new(&[("a.cu", caller), ("b.cu", "__device__ int f() { return 1; }")]);
        let sccache = |port: u16| {
            let mut sccache = Command::new(bin.join("sccache"));
            sccache
                .env("SCCACHE_SERVER_PORT", port.to_string())
                .env("SCCACHE_DIR", package.outside("local"));
            sccache.env("SCCACHE_REDIS_ENDPOINT", format!("redis://127.0.0.1:{}", redis.1));
            sccache
        };
        let server = Server::start(|port| {
            let mut server = sccache(port);
            server.env("SCCACHE_START_SERVER", "1").env("SCCACHE_NO_DAEMON", "1");
            server
        });
        let mut stats = sccache(server.1);
        package
            .set("CUDA_EMBED_WRAPPER", bin.join("sccache"))
            .set("SCCACHE_SERVER_PORT", server.1.to_string());
        package.run("archs=80+PTX,90 module=m file=a.cu file=b.cu").ok().says(&["a.cu:2: warning"]);
        let stats = Ran::of(stats.args(["--show-stats", "--stats-format=json"])).ok().text;
        let stats: serde_json::Value = stats.parse().unwrap();
        let count = |what: &str| {
            stats["stats"][what]["counts"]
                .as_object()
                .unwrap()
                .values()
                .map(|n| n.as_u64().unwrap())
                .sum::<u64>()
        };
        (package.module(), count("cache_hits"), count("cache_misses"))
    };
    let (first, _, misses) = runner();
    let (second, hits, second_misses) = runner();
    assert!(first == second);
    assert!(
        misses >= 9 && hits >= misses && second_misses == 0,
        "{misses} misses, then {hits} hits and {second_misses} misses"
    );
}
