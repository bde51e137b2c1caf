//! Downloads packs, under Cargo's own settings for the network.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use super::supply::Supply;
use super::{Pack, Packs};
use crate::base::cargo::Cargo;
use crate::base::env::lock;
use crate::base::error::{Cannot, Error, ErrorKind, Result, bail};
use crate::exec::announce;
use crate::spec::mirror::PACKS_VARIABLE;

const CONNECTIONS: usize = 4;
/// Cargo's defaults for `http.timeout` and `net.retry`.
const TIMEOUT_SECONDS: u32 = 30;
const RETRIES: u32 = 3;
/// A transfer has one timeout more for each of these, so that a trickle ends too.
const BYTES_PER_TIMEOUT: u64 = 300_000;
/// The pause before the first retry. Each later one is twice as long, up to the sixth.
const PAUSE: Duration = Duration::from_millis(250);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

struct Client<'a> {
    agent: Agent,
    address: &'a str,
    timeout: Duration,
    retries: u32,
    progress: Progress,
    has_failed: AtomicBool,
}

struct Progress {
    total: u64,
    received: AtomicU64,
    last_shown: Mutex<Instant>,
}

/// Why one attempt failed.
struct Fault {
    cause: String,
    may_pass: bool,
}

pub(super) fn all(packs: &[&Pack], address: &str, supply: &Supply, cargo: &Cargo) -> Result<Packs> {
    let total = packs.iter().map(|pack| pack.size).sum();
    let client = Client::new(address, total, cargo)?;
    let (name, megabytes) = (&supply.package.name, total as f64 / 1e6);
    announce("Downloading", &format!("{megabytes:.1} MB of CUDA code for {name}"));
    let (next, outcome) = (AtomicUsize::new(0), Mutex::new(Ok(Packs::new())));
    let work = || {
        while let Some(pack) =
            packs.get(next.fetch_add(1, Relaxed)).filter(|_| !client.has_failed.load(Relaxed))
        {
            let result = supply.once(pack, || client.get(pack));
            let mut outcome = lock(&outcome);
            match (&mut *outcome, result) {
                (Ok(all), Ok(bytes)) => _ = all.insert(pack.hash.clone(), bytes),
                (Ok(_), Err(error)) => {
                    client.has_failed.store(true, Relaxed);
                    *outcome = Err(error);
                }
                (Err(_), _) => {}
            }
        }
    };
    thread::scope(|scope| {
        // This thread works too, so one that cannot be started costs only time.
        (1..CONNECTIONS.min(packs.len()))
            .for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    std::mem::replace(&mut *lock(&outcome), Ok(Packs::new()))
}

fn number(cargo: &Cargo, keys: [&str; 2], default: u32) -> Result<u32> {
    let Some((value, origin)) = cargo.setting(keys) else { return Ok(default) };
    value
        .parse()
        .map_err(|_| Error::new(format!("{origin} is {value:?}; set it to a whole number")))
}

/// Cargo's `http.proxy`, or else that of `HTTPS_PROXY` and its kin. As in Cargo, an empty one is none.
fn proxy(cargo: &Cargo) -> Result<Option<Proxy>> {
    match cargo.setting(["http", "proxy"]) {
        None => Ok(Proxy::try_from_env()),
        Some((address, _)) if address.is_empty() => Ok(None),
        Some((address, origin)) => match Proxy::new(&address) {
            Ok(proxy) => Ok(Some(proxy)),
            Err(_) => bail!("{origin} is not the address of a proxy; write `http://host:port`"),
        },
    }
}

/// Cargo's `http.cainfo`, or else the system's certificates, which `SSL_CERT_FILE` can replace.
fn certificates(cargo: &Cargo) -> Result<RootCerts> {
    let Some((file, origin)) = cargo.setting(["http", "cainfo"]) else {
        return Ok(RootCerts::PlatformVerifier);
    };
    let path = cargo.base_of(&origin).join(Path::new(&file));
    let pem = fs::read(&path).cannot(&format!("read the certificates of {origin},"), &path)?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&Vec::from_iter(certificates)))
}

impl<'a> Client<'a> {
    fn new(address: &'a str, total: u64, cargo: &Cargo) -> Result<Self> {
        let seconds = number(cargo, ["http", "timeout"], TIMEOUT_SECONDS)?;
        let timeout =
            Duration::from_secs(if seconds == 0 { TIMEOUT_SECONDS } else { seconds }.into());
        #[allow(deprecated, reason = "it builds far faster than aws-lc, and packs are no secrets")]
        let cryptography = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(certificates(cargo)?)
            .unversioned_rustls_crypto_provider(Arc::new(cryptography));
        let config = Agent::config_builder()
            .user_agent(concat!("cuda-build/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy(cargo)?)
            .tls_config(tls.build())
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout));
        Ok(Self {
            agent: config.build().new_agent(),
            address,
            timeout,
            retries: number(cargo, ["net", "retry"], RETRIES)?,
            progress: Progress { total, received: 0.into(), last_shown: Instant::now().into() },
            has_failed: false.into(),
        })
    }

    fn get(&self, pack: &Pack) -> Result<Vec<u8>> {
        // A query, such as a signature, stays at the end.
        let (base, query) =
            self.address.split_at(self.address.find('?').unwrap_or(self.address.len()));
        let url = format!("{}/{}{query}", base.trim_end_matches('/'), pack.file);
        let mut tries = 0;
        let cause = loop {
            let mut bytes = Vec::new();
            let Err(fault) = self.attempt(&url, pack, &mut bytes) else { return Ok(bytes) };
            self.progress.received.fetch_sub(bytes.len() as u64, Relaxed);
            if !fault.may_pass || tries == self.retries || self.has_failed.load(Relaxed) {
                break fault.cause;
            }
            announce("Retrying", &format!("{}: {}", pack.file, fault.cause));
            thread::sleep(PAUSE * (1 << tries.min(5)));
            tries += 1;
        };
        let tries = if tries == 0 { String::new() } else { format!(", in {} tries", tries + 1) };
        let message = format!(
            "cannot download {url}: {cause}{tries}\nCheck the network, and Cargo's `http.proxy`, \
             `http.cainfo` and `http.timeout`. Or set {PACKS_VARIABLE} to a folder or an address that \
             has the file, or CUDA_EMBED_FROM_SOURCE=1 to compile the sources"
        );
        Err(Error::new(message).or_kind(ErrorKind::Fetch))
    }

    /// Fills `bytes` with the pack, and never with more than one byte past its size.
    fn attempt(&self, url: &str, pack: &Pack, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let limit = self.timeout * (2 + pack.size / BYTES_PER_TIMEOUT) as u32;
        let request = self.agent.get(url).config().timeout_global(Some(limit)).build();
        let mut body = request.call()?.into_body().into_reader().take(pack.size + 1);
        let mut piece = vec![0; 1 << 16];
        while let count @ 1.. = body.read(&mut piece).map_err(ureq::Error::from)? {
            bytes.extend_from_slice(&piece[..count]);
            self.progress.add(count as u64);
        }
        let (size, expected) = (bytes.len() as u64, pack.size);
        let cause = match () {
            _ if pack.matches(bytes) => return Ok(()),
            _ if bytes.trim_ascii_start().starts_with(b"<") => {
                "the server sent a web page in its place".to_owned()
            }
            _ if size > expected => {
                format!("the server sent more than the {expected} bytes that were published")
            }
            _ if size < expected => {
                format!("the server sent {size} of the {expected} bytes that were published")
            }
            _ => "the file does not have the hash that was published".to_owned(),
        };
        Err(Fault { cause, may_pass: true })
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::*;
        let may_pass = match &error {
            StatusCode(status) => matches!(status, 408 | 429 | 500..),
            // A certificate that is refused comes as invalid data.
            Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
            other => matches!(other, Timeout(_) | HostNotFound | ConnectionFailed | Protocol(_)),
        };
        let cause = match error {
            StatusCode(status) => format!("the server answers with status {status}"),
            Timeout(_) => "the server is too slow, or silent".to_owned(),
            Io(error) => error.to_string(),
            other => other.to_string(),
        };
        Self { cause, may_pass }
    }
}

impl Progress {
    fn add(&self, bytes: u64) {
        let (received, mut last_shown) =
            (self.received.fetch_add(bytes, Relaxed), lock(&self.last_shown));
        if last_shown.elapsed() >= PROGRESS_INTERVAL {
            *last_shown = Instant::now();
            announce(
                "Downloading",
                &format!("{:.1} of {:.1} MB", received as f64 / 1e6, self.total as f64 / 1e6),
            );
        }
    }
}
