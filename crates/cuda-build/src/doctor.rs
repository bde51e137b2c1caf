//! The examination behind `cargo cuda-embed doctor`. It takes the same paths as a build.

use std::fs;
use std::path::Path;

use cuda_fatbin::Version;

use crate::base::error::{Cannot, Result, list};
use crate::base::package::Package;
use crate::base::warnings;
use crate::base::watch::Watch;
use crate::build::Build;
use crate::exec::{Cluster, Store, Wrapper, on_own_stack};
use crate::module::compile_module;
use crate::product::{Log, Product, Session};
use crate::spec;
use crate::spec::builders::Module;
use crate::toolkit::native::Driver;
use crate::toolkit::{Toolkit, find, release_of};

/// How one part of the set-up fares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It works.
    Good,
    /// Building works, but some programs will not run here.
    Caution,
    /// Building does not work.
    Bad,
}

/// What was found of one part of the set-up.
pub struct Finding {
    /// The part.
    pub topic: &'static str,
    /// How it fares.
    pub verdict: Verdict,
    /// The facts, and the cure if one is needed.
    pub text: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, topic: &'static str, verdict: Verdict, text: impl ToString) {
        self.0.push(Finding { topic, verdict, text: text.to_string() });
    }

    /// Notes a failure, which ends the checks that depend on it.
    fn require<T>(&mut self, topic: &'static str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(topic, Verdict::Bad, error)).ok()
    }
}

/// Examines the toolkit, the host compiler and the driver. Relative settings count from `base`,
/// and the trial compile happens in `temp_dir`.
pub fn examine(base: &Path, temp_dir: &Path) -> Result<Vec<Finding>> {
    on_own_stack(|| Ok(findings_of(base, temp_dir)))
}

fn findings_of(base: &Path, temp_dir: &Path) -> Vec<Finding> {
    let (name, out_dir) = ("doctor".to_owned(), temp_dir.to_owned());
    let package = Package { name, version: String::new(), dir: base.to_owned(), out_dir };
    let mut findings = Findings::default();
    let opened =
        find::search(base).and_then(|nvcc| Session::open(&package, nvcc, Store::off(), None));
    let session = findings.require("toolkit", opened);
    if let Some(session) = &session {
        let Toolkit { version, nvcc, archs, .. } = &session.toolkit;
        let (path, reason) = (nvcc.path.display(), &nvcc.reason);
        let text = format!("nvcc {version} at {path}, since {reason}\ntargets: {}", list(archs));
        findings.add("toolkit", Verdict::Good, text);
        trial(session, &mut findings);
    }
    // Only the launcher's own warning is wanted below.
    warnings::take();
    match findings.require("cluster", Wrapper::from_env(base)).flatten() {
        Some(wrapper) => examine_cluster(&wrapper, &mut findings),
        None => {
            warnings::take().iter().for_each(|it| findings.add("launcher", Verdict::Caution, it))
        }
    }
    let toolkit = session.as_ref().map(|session| &session.toolkit);
    match Driver::ask() {
        Ok(driver) => examine_driver(driver, toolkit, &mut findings),
        Err(why) => findings.add(
            "driver",
            Verdict::Caution,
            format!("{why}. Building needs none, but launching a kernel does"),
        ),
    }
    findings.0
}

/// Two linked files, since that needs every tool.
fn trial(session: &Session, findings: &mut Findings) -> Option<()> {
    let mut module = Module::new("trial");
    for (name, code) in [
        ("kernel.cu", "__device__ int one();\n__global__ void trial(int* x) { *x = one(); }\n"),
        ("helper.cu", "__device__ int one() { return 1; }\n"),
    ] {
        let path = session.package.out_dir.join(name);
        findings.require("trial compile", fs::write(&path, code).cannot("write", &path))?;
        module = module.file(path);
    }
    let newest: u32 = session.toolkit.archs.last()?.number();
    let build = Build::new().archs(format!("{newest}+PTX")).module(module);
    let specs = findings.require(
        "settings",
        spec::resolve(&build.requests(), &session.package, &mut Watch::default()),
    )?;
    let module = findings.require("host compiler", Product::new(&specs[0], session))?;
    let text = format!("{} {}", module.host.program.display(), module.host.version);
    findings.add("host compiler", Verdict::Good, text);
    findings.require("trial compile", session.drive(compile_module(&module, &Log::default())))?;
    let text = format!("built and linked {}", list(&module.targets.shipped));
    findings.add("trial compile", Verdict::Good, text);
    Some(())
}

fn examine_cluster(wrapper: &Wrapper, findings: &mut Findings) {
    let (cluster, slots) = (wrapper.cluster(), wrapper.remote_slots());
    let (verdict, text) = match &cluster {
        None | Some(Cluster::NotConfigured) if slots == 0 => {
            (Verdict::Good, "none, so the launcher runs within this machine's limits".to_owned())
        }
        Some(Cluster::Up { workers: workers @ 1.., cores, busy }) => {
            let size = format!("{workers} workers with {cores} cores, {busy} jobs running");
            (Verdict::Good, format!("{size}; a build sends {slots} steps at once"))
        }
        _ => match cluster.and_then(|cluster| cluster.fault()) {
            Some(fault) => {
                (Verdict::Caution, format!("{fault}, so every step runs on this machine"))
            }
            None => (Verdict::Good, format!("a build gives the launcher {slots} steps at once")),
        },
    };
    findings.add("cluster", verdict, text);
}

fn examine_driver(driver: Driver, toolkit: Option<&Toolkit>, findings: &mut Findings) {
    let version = Version::from_driver(driver.version.unsigned_abs());
    let release = toolkit.map(|toolkit| release_of(&toolkit.version));
    let problem = release.filter(|release| *release > version).map(|release| {
        let lost = if release.major() > version.major() { "any code" } else { "the PTX fallback" };
        format!(
            ", so it cannot load {lost} from nvcc {release}. Update the driver, or set \
             CUDA_EMBED_NVCC to an nvcc no newer than {version}"
        )
    });
    let verdict = if problem.is_some() { Verdict::Caution } else { Verdict::Good };
    findings.add(
        "driver",
        verdict,
        format!("supports CUDA {version}{}", problem.unwrap_or_default()),
    );
    let gpus = driver.gpus.unwrap_or_else(|why| {
        findings.add(
            "GPU",
            Verdict::Caution,
            format!("{why}. Building needs none, but launching a kernel does"),
        );
        Vec::new()
    });
    for gpu in gpus {
        match toolkit.and_then(|toolkit| gpu.mismatch(toolkit)) {
            Some(problem) => findings.add("GPU", Verdict::Caution, problem),
            None => findings.add(
                "GPU",
                Verdict::Good,
                format!("{}: {}, sm_{}", gpu.ordinal, gpu.name, gpu.arch),
            ),
        }
    }
}
