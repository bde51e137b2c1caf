//! Packs that lie outside the crate: on a server, in the cache or in a mirror.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use test_support::Ran;
use test_support::server::{Fault, Server};

use crate::harness::*;
use crate::prebuilt::prebuild_with;

const CALLS: &str = "prebuilt=prebuilt module=m file=a.cu supports=80+PTX,90a";
const PROXY_VARIABLES: [&str; 4] = ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];

/// A published crate on a machine with no toolkit, and its author's server.
struct User {
    package: Package,
    server: Server,
    /// The fatbin for sm_86 that a compile gives.
    expected: Vec<u8>,
}

impl User {
    fn new() -> Self {
        let package = Package::simple();
        package
            .run_with(
                &[("CUDA_EMBED_ARCHS", "86"), ("CUDA_EMBED_WHOLE_FILES", "1")],
                &CALLS.replace("prebuilt=prebuilt", ""),
            )
            .ok();
        let (expected, dist) = (package.module().fatbin, package.outside("dist"));
        prebuild_with(&package, &[("PACKS", dist.to_str().unwrap())], CALLS).ok();
        let user = Self { server: Server::of(&dist), package, expected };
        user.forget();
        user
    }

    fn forget(&self) {
        let _ = fs::remove_dir_all(&self.package.cache);
    }

    fn command(&self, env: &[(&str, &str)]) -> Command {
        let mut command =
            self.package.command(&format!("prebuilt_url={}/v1/ {CALLS}", self.server.url));
        for name in PROXY_VARIABLES {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command
            .env("CARGO_HOME", self.package.outside("cargo-home"))
            .env_remove("CARGO_NET_OFFLINE");
        command.env_remove("CARGO_HTTP_PROXY").env_remove("CARGO_HTTP_CAINFO");
        command
            .env("CUDA_EMBED_NVCC", "off")
            .env("CUDA_EMBED_ARCHS", "86")
            .envs(env.iter().copied());
        command
    }

    fn run(&self, env: &[(&str, &str)]) -> Ran {
        Ran::of(&mut self.command(env))
    }

    #[track_caller]
    fn builds(&self, env: &[(&str, &str)]) {
        self.run(env).ok().never_says(&["warning"]);
        assert!(self.package.module().fatbin == self.expected);
    }

    /// Runs the script as the child of a program that looks like `cargo <command>`.
    fn run_under_cargo(&self, command: &str) -> Ran {
        let cargo = self.package.outside("cargo");
        let _ = std::os::unix::fs::symlink("/bin/sh", &cargo);
        self.package.write(command, "\"$@\"\nexit $?\n");
        Ran::of(
            under(&[cargo.to_str().unwrap(), command], &self.command(&[]))
                .current_dir(&self.package.dir),
        )
    }
}

#[test]
fn a_build_takes_only_its_packs_once_for_each_machine_even_eight_at_a_time() {
    let user = User::new();
    assert_eq!(files(&user.package.dir.join("prebuilt")).len(), 1, "only the record is published");
    let start = |number: usize| {
        let out = user.package.outside(&format!("out-{number}"));
        user.command(&[]).env("OUT_DIR", out).stdout(Stdio::piped()).spawn().unwrap()
    };
    for (number, build) in Vec::from_iter((0..8).map(start)).into_iter().enumerate() {
        Ran::from(build.wait_with_output().unwrap()).ok();
        let fatbins = files_of_type(&user.package.outside(&format!("out-{number}")), "fatbin");
        assert!(fs::read(&fatbins[0]).unwrap() == user.expected);
    }
    let requests = user.server.requests();
    assert!(matches!(&requests[..], [one] if one.starts_with("GET /v1/m-sm_80-")), "{requests:?}");
    user.builds(&[("CARGO_NET_OFFLINE", "true")]);
    assert_eq!(user.server.requests().len(), 0);

    user.run(&[("CUDA_EMBED_ARCHS", "")]).ok();
    assert_eq!(user.package.module().targets(), "sm_80 sm_90a compute_80");
    assert_eq!(user.server.requests().len(), 2);
    for entry in files(&user.package.cache) {
        fs::write(entry, "damaged").unwrap();
    }
    user.builds(&[]);
    assert_eq!(user.server.requests().len(), 1);
}

#[test]
fn a_fault_of_the_server_is_retried_or_named_and_never_kept() {
    let user = User::new();
    let impatient = [("CARGO_NET_RETRY", "0"), ("CARGO_HTTP_TIMEOUT", "1")];
    for (fault, cause) in [
        (Fault::Status(503), "status 503"),
        (Fault::WebPage, "a web page"),
        (Fault::Cut, ".pack: "),
        (Fault::Stall, "too slow, or silent"),
        (Fault::WrongByte, "does not have the hash"),
        (Fault::Endless, "more than the"),
    ] {
        user.server.fail(&[fault]);
        let env = if matches!(fault, Fault::Stall) { &impatient[..] } else { &impatient[..1] };
        user.run(env).fails_with(&["cannot download http://127.0.0.1", cause, "CUDA_EMBED_PACKS"]);
        user.run(&[("CARGO_NET_OFFLINE", "true")])
            .fails_with(&["Cargo is offline (CARGO_NET_OFFLINE)"]);
        assert_eq!(user.server.requests().len(), 1, "{fault:?}");
    }
    user.server.fail(&[Fault::Status(404)]);
    user.run(&[]).fails_with(&["status 404"]);
    assert_eq!(user.server.requests().len(), 1, "a missing file is not asked for twice");

    user.server.fail(&[Fault::Status(503), Fault::Cut, Fault::WebPage, Fault::Redirect]);
    user.builds(&[]);
    assert!(user.server.requests()[4].starts_with("GET /moved/"));
}

#[test]
fn a_kill_and_a_full_disk_leave_nothing_wrong() {
    let user = User::new();
    user.server.fail(&[Fault::Stall]);
    let mut build = user.command(&[]).spawn().unwrap();
    wait_until("a request", || !user.server.requests().is_empty());
    build.kill().and_then(|()| build.wait()).unwrap();
    user.builds(&[]);

    user.forget();
    let (mut package, calls) = (user.package, format!("prebuilt_url={} {CALLS}", user.server.url));
    package.set("CUDA_EMBED_NVCC", "off").set("CARGO_HTTP_PROXY", "").set("NO_PROXY", "*");
    package.set("CARGO_NET_OFFLINE", "false");
    let Some(ran) = package.run_on_small_disk(&package.cache, "4k", &calls) else { return };
    ran.ok();
    assert_eq!(package.module().targets(), "sm_80 sm_90a compute_80");
    package.run_on_small_disk(&package.out, "4k", &calls).unwrap().fails_with(&["No space left"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_check_and_docs_rs_download_nothing_and_the_next_build_does() {
    let user = User::new();
    let checked = user.run_under_cargo("check").ok();
    checked.says(&["cargo::rustc-cfg=cuda_has=\"m\"", "rerun-until-downloaded"]);
    assert!(user.package.manifest().modules[0].interface.is_some());
    user.run(&[("DOCS_RS", "1")]).ok();
    assert_eq!(user.server.requests().len(), 0);

    for command in ["build", "check"] {
        user.run_under_cargo(command).ok().never_says(&["rerun-until-downloaded"]);
        assert!(user.package.module().fatbin == user.expected);
    }
    assert_eq!(user.server.requests().len(), 1);
}

#[test]
fn a_mirror_or_a_fetched_folder_replaces_the_address() {
    let user = User::new();
    let vendored = user.package.outside("vendored");
    let packs = |place: &'static str| [("CUDA_EMBED_PACKS", place), ("CARGO_NET_OFFLINE", "true")];
    user.run(&packs("../vendored")).fails_with(&["has no m-sm_80-", "fetch --to"]);
    user.run(&packs("ftp://host")).fails_with(&["CUDA_EMBED_PACKS", "https://"]);
    user.run(&[("CUDA_EMBED_FETCH", &format!("{}:1", vendored.display()))]).ok();
    assert_eq!((files(&vendored).len(), user.server.requests().len()), (1, 1));
    user.forget();
    user.builds(&packs(" ../vendored/ "));
    fs::write(&files(&vendored)[0], "<html>").unwrap();
    user.run(&packs("../vendored")).fails_with(&["is damaged"]);

    let mirror = Server::of(&user.package.outside("dist"));
    mirror.fail(&[Fault::Status(403)]);
    let address = format!("{}/mirror?token=secret", mirror.url);
    user.run(&[("CUDA_EMBED_PACKS", &address)]).fails_with(&["status 403"]).never_says(&["secret"]);
    user.builds(&[("CUDA_EMBED_PACKS", &address)]);
    assert!(mirror.requests()[1].ends_with(".pack?token=secret"));
    assert_eq!(user.server.requests().len(), 0);

    user.forget();
    let nvcc = nvcc().to_str().unwrap();
    let offline = user.run(&[("CARGO_NET_OFFLINE", "true"), ("CUDA_EMBED_NVCC", nvcc)]);
    offline.ok().says(&["Cargo is offline", "It was compiled instead"]);
    assert_eq!(user.server.requests().len(), 0);
}

#[test]
fn the_users_proxy_is_used() {
    let user = User::new();
    let proxy = Server::of(&user.package.outside("dist"));
    for variable in ["https_proxy", "CARGO_HTTP_PROXY"] {
        user.forget();
        user.builds(&[(variable, &proxy.url)]);
        assert!(!proxy.requests().is_empty() && user.server.requests().is_empty(), "{variable}");
    }
    user.forget();
    user.builds(&[("https_proxy", &proxy.url), ("no_proxy", "127.0.0.1")]);
    assert!(proxy.requests().is_empty());
}

#[test]
fn https_trusts_the_users_certificates_and_no_others() {
    const SERVE: &str = "import http.server as h, ssl\n\
        s = h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler)\n\
        c = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); c.load_cert_chain('../cert.pem', '../key.pem')\n\
        s.socket = c.wrap_socket(s.socket, server_side=True)\n\
        print(s.server_port, flush=True); s.serve_forever()";
    struct Stopped(std::process::Child);
    impl Drop for Stopped {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    let user = User::new();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                   -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl")
        .args(request.split_whitespace())
        .current_dir(user.package.outside(""))
        .output();
    let Ok(made) = made else {
        return test_support::skip("there is no openssl to make a certificate");
    };
    Ran::from(made).ok();
    let mut python = Command::new("python3");
    python.args(["-c", SERVE]).current_dir(user.package.outside("dist"));
    let mut server = Stopped(python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (address, certificate) =
        (format!("https://127.0.0.1:{port}"), user.package.outside("cert.pem"));
    user.run(&[("CUDA_EMBED_PACKS", &address)]).fails_with(&["certificate"]);
    for variable in ["SSL_CERT_FILE", "CARGO_HTTP_CAINFO"] {
        user.forget();
        user.builds(&[("CUDA_EMBED_PACKS", &address), (variable, certificate.to_str().unwrap())]);
    }
}
