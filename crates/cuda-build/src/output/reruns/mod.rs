//! Tells Cargo when to run the build script again.

mod script_end;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::env;
use crate::base::package::Package;
use crate::base::watch::Watch;
use crate::product::Product;
use crate::sources::freshness::record::Compiled;

/// Watches all that a product was made from, and all that could take the place of a header.
pub(crate) fn watch_product<T>(watch: &mut Watch, product: &Product, compiled: &Compiled<T>) {
    let (package, dependencies) = (&*product.session.package, &compiled.summary.dependencies);
    dependencies.own.iter().for_each(|label| watch.file(package, label));
    dependencies.foreign.iter().for_each(|label| watch.system_file(package, label));
    for dir in dependencies.own_search_dirs.iter().filter(|dir| package.locate(dir).is_dir()) {
        watch.tree(package, dir);
    }
    compiled.candidates.iter().for_each(|path| watch.candidate(package, path));
    product.tools.iter().for_each(|tool| watch.system_file(package, &package.label(tool)));
}

pub(crate) fn tell_cargo(watch: &Watch, package: &Package) {
    let for_absent = watch_absent(&watch.absent, package).unwrap_or_default();
    watch.paths.iter().chain(&for_absent).for_each(|path| ask_to_watch(path));
    for name in env::names_read() {
        println!("cargo::rerun-if-env-changed={name}");
    }
    if !package.is_downloaded() {
        script_end::schedule(watch, package);
    }
}

fn on_one_line(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| !path.contains(['\n', '\r']))
}

fn ask_to_watch(path: &Path) {
    on_one_line(path).inspect(|path| println!("cargo::rerun-if-changed={path}"));
}

/// Cargo reruns a script on every build while a watched path is missing. But it skips a dangling
/// link in a watched folder, and sees the link once its target exists. That folder lies beside
/// `OUT_DIR`, since Bazel and `cp -L` refuse an `OUT_DIR` that has such links.
#[cfg(unix)]
fn watch_absent(absent: &BTreeSet<PathBuf>, package: &Package) -> io::Result<Vec<PathBuf>> {
    use std::fs;
    use std::sync::Once;
    use std::time::{Duration, SystemTime};

    static EMPTIED: Once = Once::new();
    let dir = package.out_dir.with_extension("cuda-embed-absent");
    EMPTIED.call_once(|| _ = fs::remove_dir_all(&dir));
    fs::create_dir_all(&dir)?;
    let earlier = fs::read_dir(&dir)?.count();
    let is_absent = |path: &&PathBuf| !Path::exists(path);
    for (number, path) in absent.iter().filter(is_absent).enumerate() {
        std::os::unix::fs::symlink(path, dir.join((earlier + number).to_string()))?;
    }
    // The folder itself must not look newer than this run.
    fs::File::open(&dir)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))?;
    Ok(vec![dir])
}

/// Links need a privilege on Windows, so the folders are watched in which the files would appear.
#[cfg(not(unix))]
fn watch_absent(absent: &BTreeSet<PathBuf>, package: &Package) -> io::Result<Vec<PathBuf>> {
    let dirs = crate::base::sorted::set_of(absent.iter().filter_map(|path| path.parent()));
    let is_quiet = |dir: &&Path| !Watch::default().holds_build_output(dir, package);
    Ok(dirs.into_iter().filter(is_quiet).map(Path::to_owned).collect())
}
