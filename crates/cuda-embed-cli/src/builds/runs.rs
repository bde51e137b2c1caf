//! Chooses among the runs of a build script. Cargo keeps one for each profile, target and set of features.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::LastBuild;
use crate::package::{Workspace, children, modified};

pub struct Runs<'a> {
    workspace: &'a Workspace,
    /// Each profile's `build` folder with its entries, which are listed once for all dependencies.
    folders: Vec<(PathBuf, Vec<PathBuf>)>,
    /// The date and the text of each `.d` file, in which Cargo lists the inputs of a program or library.
    input_lists: Vec<(SystemTime, String)>,
}

impl<'a> Runs<'a> {
    pub fn of(workspace: &'a Workspace) -> Self {
        let root = workspace.build_directory.as_ref().unwrap_or(&workspace.target_directory);
        let folders = profiles(root).map(|profile| profile.join("build")).filter(|it| it.is_dir());
        let profiles =
            profiles(&workspace.target_directory).filter(|it| it.join(".cargo-lock").exists());
        let lists = profiles.flat_map(|dir| children(&dir));
        let lists = lists.filter(|file| file.extension().is_some_and(|it| it == "d"));
        let read = |file: PathBuf| modified(&file).zip(fs::read_to_string(&file).ok());
        Self {
            workspace,
            folders: folders.map(|dir| (dir.clone(), children(&dir).collect())).collect(),
            input_lists: lists.filter_map(read).collect(),
        }
    }

    /// The newest run of a member's script, whatever it made.
    pub fn newest(&self, name: &str) -> Option<LastBuild> {
        self.all(name).max_by_key(|run| (self.is_of_this_checkout(run), run.started))
    }

    /// The run that Cargo last used. An editor's check and the simulator's build count only if
    /// there is no other, since they run beside the user's own builds.
    pub fn last_with_code(&self, name: &str, version: Option<&str>) -> Option<LastBuild> {
        let is_it =
            |run: &LastBuild| run.version.is_empty() || version.is_none_or(|it| run.version == it);
        self.all(name).filter(is_it).max_by_key(|run| {
            let is_here = self.is_of_this_checkout(run);
            (
                is_here,
                !run.is_check_only(),
                !self.workspace.is_simulated(&run.dir),
                self.last_use(run),
            )
        })
    }

    /// Several checkouts may share a target directory.
    fn is_of_this_checkout(&self, run: &LastBuild) -> bool {
        self.workspace.member(&run.package).is_some_and(|member| member.dir() == run.package_dir)
    }

    /// Cargo may link an old run's output again, as when a feature is turned back on.
    fn last_use(&self, run: &LastBuild) -> SystemTime {
        let folder = run.run_dir().to_string_lossy().replace(' ', "\\ ");
        let uses = self.input_lists.iter().filter(|(_, inputs)| inputs.contains(&folder));
        uses.map(|(date, _)| *date).fold(run.started, SystemTime::max)
    }

    /// The runs of a package's build script that used cuda-build.
    fn all(&self, name: &str) -> impl Iterator<Item = LastBuild> {
        let is_run = move |dir: &&PathBuf| {
            let folder = dir.file_name().unwrap_or_default().to_string_lossy();
            folder.rsplit_once('-').is_some_and(|(package, _hash)| package == name)
        };
        let dirs = self.folders.iter().flat_map(move |(build, entries)| {
            // Cargo's newer layout has a folder for each package.
            entries.iter().filter(is_run).cloned().chain(children(&build.join(name)))
        });
        dirs.filter_map(move |dir| LastBuild::open(name, &dir))
    }
}

/// The folders that may be those of a profile, with or without a `--target`.
pub(super) fn profiles(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(root).flat_map(|dir| children(&dir).filter(|it| it.is_dir()).chain([dir]))
}
