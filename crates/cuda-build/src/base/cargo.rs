//! What Cargo does not tell a build script: its command and its network settings. This looks where
//! Cargo does: at its command line, its variables and its configuration files, in that order.

use std::fs;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::base::env;
use crate::base::package::Package;

const OFFLINE_FLAGS: [&str; 2] = ["--offline", "--frozen"];
/// These commands link nothing. `cargo clippy` and `cargo fix` start a Cargo that has the first.
const CHECKING_COMMANDS: [&str; 5] = ["check", "c", "doc", "d", "rustdoc"];
/// Cargo refuses files that include each other; this only ends the search.
const DEEPEST_INCLUDE: u32 = 8;

/// The Cargo command that runs this build script.
struct Invocation {
    args: Vec<String>,
    dir: PathBuf,
}

/// The Cargo that runs this build script, as far as it can be seen.
pub(crate) struct Cargo {
    /// The folder that it runs in, if that is known.
    pub dir: Option<PathBuf>,
    /// The words of its alias, and then its own.
    args: Vec<String>,
    /// The values of `--config`, the one that wins first.
    given: Vec<Config>,
    /// The one that wins is first.
    files: Vec<Config>,
}

impl Cargo {
    pub fn running(package: &Package) -> Self {
        let home = env::unwatched("CARGO_HOME").map(PathBuf::from);
        // The target folder usually lies in the workspace, even for a dependency.
        let guess = Invocation { args: Vec::new(), dir: package.out_dir.clone() };
        match invocation() {
            Some(cargo) => Self::new(cargo, home),
            None => Self { dir: None, ..Self::new(guess, home) },
        }
    }

    fn new(cargo: Invocation, home: Option<PathBuf>) -> Self {
        let folders = cargo.dir.ancestors().map(|dir| dir.join(".cargo")).chain(home);
        let in_folder = |dir: PathBuf| {
            ["config", "config.toml"].map(|name| dir.join(name)).into_iter().find(|it| it.is_file())
        };
        let files =
            Vec::from_iter(folders.filter_map(in_folder).flat_map(|file| Config::read(&file, 0)));
        let alias =
            command(&cargo.args).and_then(|name| files.iter().find_map(|it| it.alias(name)));
        let args = [alias.unwrap_or_default(), cargo.args].concat();
        let values = args.iter().enumerate().filter_map(|(at, arg)| match arg.as_str() {
            "--config" => args.get(at + 1).map(String::as_str),
            _ => arg.strip_prefix("--config="),
        });
        let given = values.rev().flat_map(|value| match cargo.dir.join(value) {
            file if file.is_file() => Config::read(&file, 0),
            _ => vec![Config { origin: "--config".to_owned(), text: value.to_owned() }],
        });
        Self { given: given.collect(), dir: Some(cargo.dir), args, files }
    }

    /// Whether its command is known to link no program.
    pub fn only_checks(&self) -> bool {
        command(&self.args).is_some_and(|name| CHECKING_COMMANDS.contains(&name))
    }

    /// What makes it offline, if anything does.
    pub fn why_offline(&self) -> Option<String> {
        self.why_offline_with(env::unwatched)
    }

    fn why_offline_with(&self, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
        let flag = self.args.iter().find(|arg| OFFLINE_FLAGS.contains(&arg.as_str()));
        let setting = self.setting_with(["net", "offline"], variable);
        let setting = setting.filter(|(value, _)| env::truth(value) == Some(true));
        flag.cloned().or(setting.map(|(_, origin)| origin))
    }

    /// The value of a setting such as `http.proxy`, and where it is from.
    #[cfg(feature = "download")]
    pub fn setting(&self, keys: [&str; 2]) -> Option<(String, String)> {
        self.setting_with(keys, env::unwatched)
    }

    /// The folder that a relative path counts from, given the origin of its setting.
    #[cfg(feature = "download")]
    pub fn base_of(&self, origin: &str) -> PathBuf {
        let file = origin.split_once(" in ").map(|(_, file)| Path::new(file));
        let above = file.filter(|file| file.is_file()).and_then(|file| file.ancestors().nth(2));
        above.or(self.dir.as_deref()).unwrap_or(Path::new(".")).to_owned()
    }

    fn setting_with(
        &self,
        keys: [&str; 2],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Option<(String, String)> {
        let name = format!("CARGO_{}", keys.join("_").to_ascii_uppercase());
        let in_config = |config: &Config| config.setting(keys);
        let in_variable = || Some((variable(&name)?.trim().to_owned(), name.clone()));
        let given = self.given.iter().find_map(in_config);
        given.or_else(in_variable).or_else(|| self.files.iter().find_map(in_config))
    }
}

fn command(args: &[String]) -> Option<&str> {
    args.iter().map(String::as_str).find(|arg| !arg.starts_with(['-', '+']))
}

/// One of Cargo's configuration files, or the value of a `--config`.
struct Config {
    origin: String,
    text: String,
}

impl Config {
    /// The file and those that it includes, the one that wins first.
    fn read(file: &Path, depth: u32) -> Vec<Self> {
        let config = Self {
            origin: file.display().to_string(),
            text: fs::read_to_string(file).unwrap_or_default(),
        };
        let path = |item: &DeValue| {
            Some(
                file.with_file_name("")
                    .join(item.get("path").map_or(item, |path| path.get_ref()).as_str()?),
            )
        };
        let included = config.get(&["include"], |list| {
            Some(Vec::from_iter(list.as_array()?.iter().filter_map(|item| path(item.get_ref()))))
        });
        let included = included.filter(|_| depth < DEEPEST_INCLUDE).unwrap_or_default();
        [config]
            .into_iter()
            .chain(included.iter().rev().flat_map(|file| Self::read(file, depth + 1)))
            .collect()
    }

    fn get<T>(&self, keys: &[&str], convert: impl FnOnce(&DeValue) -> Option<T>) -> Option<T> {
        let top = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        convert(keys.iter().try_fold(&top, |value, key| Some(value.get(*key)?.get_ref()))?)
    }

    fn setting(&self, keys: [&str; 2]) -> Option<(String, String)> {
        let value = self.get(&keys, |value| match value {
            DeValue::Boolean(is_on) => Some(is_on.to_string()),
            DeValue::Integer(number) => Some(number.to_string()),
            other => other.as_str().map(str::to_owned),
        })?;
        Some((value, format!("{} in {}", keys.join("."), self.origin)))
    }

    fn alias(&self, name: &str) -> Option<Vec<String>> {
        self.get(&["alias", name], |value| match value.as_array() {
            Some(words) => {
                words.iter().map(|word| Some(word.get_ref().as_str()?.to_owned())).collect()
            }
            None => Some(value.as_str()?.split_whitespace().map(str::to_owned).collect()),
        })
    }
}

/// Reads the parent process. A plugin such as `cargo clippy` starts a second Cargo, so the
/// arguments of the Cargos above that one count too.
#[cfg(target_os = "linux")]
fn invocation() -> Option<Invocation> {
    let process = |id: u32| PathBuf::from(format!("/proc/{id}"));
    let parent_of = |dir: &PathBuf| {
        let status = fs::read_to_string(dir.join("status")).ok()?;
        Some(process(
            status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?,
        ))
    };
    let cargo_args = |dir: PathBuf| {
        let line = String::from_utf8_lossy(&fs::read(dir.join("cmdline")).ok()?).into_owned();
        let mut words = line.split_terminator('\0');
        let is_cargo = Path::new(words.next()?).file_name()?.to_str()?.starts_with("cargo");
        is_cargo.then(|| Vec::from_iter(words.take_while(|word| *word != "--").map(str::to_owned)))
    };
    let parent = process(std::os::unix::process::parent_id());
    let cargos = Vec::from_iter(
        std::iter::successors(Some(parent.clone()), parent_of).map_while(cargo_args),
    );
    let dir = fs::read_link(parent.join("cwd")).ok().filter(|_| !cargos.is_empty())?;
    Some(Invocation { args: cargos.concat(), dir })
}

#[cfg(not(target_os = "linux"))]
fn invocation() -> Option<Invocation> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decides for a Cargo that runs in `top/member`, with its home in `home`.
    fn offline(files: &[(&str, &str)], args: &str, variable: Option<&str>) -> Option<String> {
        let temp = tempfile::tempdir().unwrap();
        for (path, text) in files {
            fs::create_dir_all(temp.path().join(path).parent().unwrap()).unwrap();
            fs::write(temp.path().join(path), text).unwrap();
        }
        let cargo = Invocation {
            args: args.split(' ').map(str::to_owned).collect(),
            dir: temp.path().join("top/member"),
        };
        Cargo::new(cargo, Some(temp.path().join("home")))
            .why_offline_with(|_| variable.map(str::to_owned))
    }

    const ON: &str = "\u{feff}[net]\r\noffline = true # on a train\r\n";
    const OFF: &str = "net = { offline = false }";

    #[test]
    fn each_way_to_be_offline_is_named() {
        assert_eq!(offline(&[], "build --locked", None), None);
        assert_eq!(offline(&[], "--frozen build", None).unwrap(), "--frozen");
        assert_eq!(offline(&[], "build", Some("true")).unwrap(), "CARGO_NET_OFFLINE");
        assert_eq!(
            offline(&[], "build --config net.offline=true", None).unwrap(),
            "net.offline in --config"
        );
        assert!(
            offline(&[("top/member/x.toml", ON)], "build --config=x.toml", None)
                .unwrap()
                .ends_with("x.toml")
        );
        assert!(
            offline(&[("home/config.toml", ON)], "build", None).unwrap().ends_with("config.toml")
        );
        for alias in ["alias.b = 'build --offline'", "alias.b = ['build', '--offline']"] {
            assert_eq!(offline(&[("top/.cargo/config", alias)], "b", None).unwrap(), "--offline");
            assert_eq!(offline(&[("top/.cargo/config", alias)], "build", None), None);
        }
        let including = [
            ("home/config.toml", "include = [{ path = 'net.toml' }, 'config.toml']"),
            ("home/net.toml", ON),
        ];
        assert!(offline(&including, "build", None).unwrap().ends_with("net.toml"));
    }

    #[test]
    fn the_nearer_setting_wins() {
        assert_eq!(
            offline(&[("home/config.toml", ON), ("top/.cargo/config.toml", OFF)], "build", None),
            None
        );
        assert_eq!(offline(&[("top/.cargo/config.toml", ON)], "build", Some("false")), None);
        assert_eq!(offline(&[], "build --config net.offline=false", Some("true")), None);
        assert!(offline(&[], "build --offline", Some("false")).is_some());
    }
}
