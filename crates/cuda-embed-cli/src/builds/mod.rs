//! Finds what the build scripts of a workspace and of its dependencies last left in `OUT_DIR`.

mod dependencies;
mod program;
mod run;
mod runs;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::program::last_program;
pub use self::run::LastBuild;
pub use self::runs::Runs;
use crate::Result;
use crate::output::{escape, shown};
use crate::package::Workspace;

/// The packages whose last build a command looks at.
#[derive(clap::Args)]
pub struct Selection {
    /// Only this package, as NAME or NAME@VERSION, which may be a dependency; by default the one in this folder, with its dependencies
    #[arg(short, long)]
    package: Option<String>,
    /// The package's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

impl Selection {
    /// `path` is a package's folder, or a program or library that the workspace built.
    pub fn last_builds(&self, path: Option<&Path>) -> Result<(Workspace, Vec<LastBuild>)> {
        let (folder, file) = (path.filter(|it| it.is_dir()), path.filter(|it| !it.is_dir()));
        if let Some(folder) = folder.filter(|folder| !folder.join("Cargo.toml").is_file()) {
            let folder = shown(folder);
            return Err(format!("{folder}: this folder is no package; name a file in it").into());
        }
        if let Some(file) = file {
            fs::metadata(file).map_err(|why| format!("{}: {why}", shown(file)))?;
        }
        let in_folder = folder.map(|folder| folder.join("Cargo.toml"));
        let workspace = Workspace::read(in_folder.as_deref().or(self.manifest_path.as_deref()))
            .map_err(|why| match file {
                Some(file) => no_record(file),
                None => format!("{why}. Run this in a package, or name a file"),
            })?;
        let names: Vec<&str> = match (&self.package, file) {
            (Some(_), _) => workspace.packages.iter().map(|it| &*it.name).collect(),
            (_, Some(file)) => {
                vec![&program::maker_of(&workspace, file).ok_or_else(|| no_record(file))?.name]
            }
            _ => workspace.default_members().map(|it| &*it.name).collect(),
        };
        let mut builds = with_dependencies(&workspace, &names)?;
        if builds.is_empty() {
            let (names, dir) = (names.join(", "), shown(&workspace.target_directory));
            let names = escape(&names);
            return Err(format!(
                "{dir} has no build of {names}, or of a dependency, that used cuda-build; run `cargo check` first"
            )
            .into());
        }
        if let Some(wanted) = &self.package {
            let all = labels(&builds);
            builds.retain(|build| build.is_named(wanted));
            if builds.is_empty() {
                let text = format!("no build of {wanted} used cuda-build; -p takes {all}");
                return Err(escape(&text).into());
            }
        }
        Ok((workspace, builds))
    }
}

pub fn labels(builds: &[LastBuild]) -> String {
    Vec::from_iter(builds.iter().map(|build| &*build.label)).join(", ")
}

/// The last builds of these members, and then those of the crates that they depend on.
fn with_dependencies(workspace: &Workspace, members: &[&str]) -> Result<Vec<LastBuild>> {
    let (runs, below) =
        (Runs::of(workspace), dependencies::of(members, &workspace.workspace_root)?);
    let own = members.iter().map(|name| runs.last_with_code(name, None));
    let others = below.iter().map(|(name, version)| runs.last_with_code(name, Some(version)));
    let mut builds = Vec::from_iter(own.chain(others).flatten());
    let names = Vec::from_iter(builds.iter().map(|build| build.package.clone()));
    for build in &mut builds {
        if names.iter().filter(|name| **name == build.package).count() > 1 {
            build.label = format!("{}@{}", build.package, build.version);
        }
    }
    Ok(builds)
}

/// The folder of a crate's sources, if the workspace here has one crate of that name. Outside of a
/// workspace it is the current folder.
pub fn source_dir_of(package: &str) -> Option<PathBuf> {
    let Some(workspace) = Workspace::read_quietly(None) else { return Some(".".into()) };
    if let Some(member) = workspace.member(package) {
        return Some(member.dir());
    }
    let members = Vec::from_iter(workspace.packages.iter().map(|it| &*it.name));
    let builds = with_dependencies(&workspace, &members).ok()?;
    builds.into_iter().find(|build| build.label == package).map(|build| build.package_dir)
}

fn no_record(file: &Path) -> String {
    format!(
        "{}: only a package's build keeps this record, and no package here built that file. Run \
         this in the package",
        shown(file)
    )
}
