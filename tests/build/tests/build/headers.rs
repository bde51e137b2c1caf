//! `Headers::git`, with the real git and a repository on this disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use test_support::{Project, Ran, cli, write};

use crate::harness::Package;

const SOURCE: &str = "#include <tiles/size.h>\n\
                      extern \"C\" __global__ void k(int* x, const char** f) { *x = SIZE; *f = file(); }\n";
const VARIABLE: &str = "CUDA_EMBED_HEADERS_MY_TILES";

fn header(size: u32) -> String {
    format!("#define SIZE {size}\n__device__ inline const char* file() {{ return __FILE__; }}\n")
}

/// A repository of two commits, whose `SIZE` is 1111 and then 2222.
pub struct Repository {
    dir: PathBuf,
    pub commits: [String; 2],
}

impl Repository {
    pub fn at(dir: PathBuf) -> Self {
        let git = |args: &str| {
            let mut git = Command::new("git");
            git.args(
                "-c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false"
                    .split(' '),
            );
            git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
            Ran::of(git.args(args.split(' ')).current_dir(&dir)).ok().text
        };
        let commits = [1111, 2222].map(|size| {
            write(&dir.join("include/tiles/size.h"), header(size));
            for args in ["init --quiet", "add --all", "commit --quiet --message=size"] {
                git(args);
            }
            git("rev-parse HEAD").trim().to_owned()
        });
        Self { dir, commits }
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.dir.display())
    }

    fn calls(&self, commit: &str) -> String {
        let url = self.url().replace(' ', "~");
        format!("archs=compute_80 module=m file=a.cu headers=my-tiles,{url},{commit},include")
    }
}

fn set_up() -> (Package, Repository) {
    let package = Package::new(&[("a.cu", SOURCE)]);
    let repository = Repository::at(package.outside("a $repository; of ours"));
    (package, repository)
}

fn size_in(package: &Package, calls: &str) -> u32 {
    let ptx = package.build(calls).text("compute_80");
    [1111, 2222, 3333].into_iter().find(|size| ptx.contains(&format!(", {size};"))).unwrap()
}

/// Puts a `git` before the real one that counts fetches. Gives the `PATH` and the count's file.
fn spy_on_git(package: &Package) -> (String, PathBuf) {
    let (log, path) = (package.outside("fetches"), std::env::var("PATH").unwrap());
    let body = format!(
        "case \"$*\" in *' fetch '*) echo >> '{}'; sleep 0.3;; esac\nPATH='{path}' exec git \"$@\"",
        log.display()
    );
    package.shell_script("spy/git", &body);
    (format!("{}:{path}", package.outside("spy").display()), log)
}

#[test]
fn each_commit_gives_its_own_files_and_is_fetched_once() {
    let (mut package, repository) = set_up();
    let [old, new] = repository.commits.each_ref().map(|commit| repository.calls(commit));
    assert_eq!([&old, &new].map(|calls| size_in(&package, calls)), [1111, 2222]);

    fs::remove_dir_all(&repository.dir).unwrap();
    fs::remove_dir_all(&package.out).unwrap();
    package.set("CARGO_NET_OFFLINE", "true");
    let shouted = repository.calls(&format!("~{}~", repository.commits[0].to_uppercase()));
    assert_eq!(size_in(&package, &shouted), 1111);

    let cache = |action| {
        let mut command = Command::new(cli());
        Ran::of(
            command.args(["cuda-embed", "cache", action]).env("CUDA_EMBED_CACHE", &package.cache),
        )
        .ok()
    };
    cache("show").says(&["Fetched headers: 2"]);
    cache("clear").never_says(&["Fetched"]);
    package.run(&old).fails_with(&["Cargo is offline (CARGO_NET_OFFLINE)", VARIABLE]);
}

#[test]
fn every_edit_to_the_caches_copy_is_kept() {
    let (package, repository) = set_up();
    let (commit, dir) = (&repository.commits[0], package.cache.join("headers-v1"));
    let file = |folder: &str| dir.join(folder).join("include/tiles/size.h");
    for edit in ["first", "second"] {
        assert_eq!(size_in(&package, &repository.calls(commit)), 1111);
        write(&file(commit), edit);
    }
    package.run(&repository.calls(commit)).ok().says(&["had changed", ".changed-2"]);
    let kept = ["changed", "changed-2"]
        .map(|end| fs::read_to_string(file(&format!("{commit}.{end}"))).unwrap());
    assert_eq!(kept, ["first", "second"]);
}

#[test]
fn the_code_is_the_same_wherever_the_headers_lie() {
    let (mut package, repository) = set_up();
    let calls = repository.calls(&repository.commits[1]);
    let in_cache = package.build(&calls);
    assert!(package.set("CUDA_EMBED_CACHE", "off").build(&calls) == in_cache);
    assert!(package.set(VARIABLE, &repository.dir).build(&calls) == in_cache);
}

#[test]
fn builds_at_the_same_time_share_one_fetch() {
    let (package, repository) = set_up();
    let (path, fetches) = spy_on_git(&package);
    let builds = Vec::from_iter((0..3).map(|number| {
        let out = package.outside(&format!("out{number}"));
        let mut build = package.command(&repository.calls(&repository.commits[1]));
        build.env("PATH", &path).env("OUT_DIR", out).stdout(Stdio::piped()).stderr(Stdio::piped());
        build.spawn().unwrap()
    }));
    builds.into_iter().for_each(|build| _ = Ran::from(build.wait_with_output().unwrap()).ok());
    assert_eq!(fs::read_to_string(fetches).unwrap().lines().count(), 1);
}

#[test]
fn the_variable_replaces_the_fetch_and_its_files_are_watched() {
    let (mut package, repository) = set_up();
    let (calls, copy) = (repository.calls(&"0".repeat(40)), package.outside("copy"));
    package.set(VARIABLE, &copy).run(&calls).fails_with(&[VARIABLE, "is not a folder"]);
    fs::create_dir(&copy).unwrap();
    package.run(&calls).fails_with(&[VARIABLE, "has no folder `include`"]);
    for size in [1111, 3333] {
        write(&copy.join("include/tiles/size.h"), header(size));
        assert_eq!(size_in(&package, &calls), size);
    }
    let watched = format!("rerun-if-changed={}", copy.join("include").display());
    package.run(&calls).says(&[&watched, &format!("rerun-if-env-changed={VARIABLE}")]);
}

#[test]
fn each_failure_has_its_cause_and_cure() {
    let (package, repository) = set_up();
    let good = repository.calls(&repository.commits[0]);
    for (calls, words) in [
        (repository.calls("main"), ["not a full commit id", "git rev-parse"]),
        (repository.calls(&repository.commits[0][..8]), ["not a full commit id", "40 digits"]),
        (repository.calls(&"1".repeat(40)), ["has no such commit", "Correct the id"]),
        (good.replace("of~ours", "gone"), ["git cannot read the repository", VARIABLE]),
        (good.replace("my-tiles", "my=tiles"), ["cannot name headers", "ASCII letters"]),
        (good.replace(",include", ",../include"), ["outside their repository", "relative path"]),
    ] {
        package.run(&calls).fails_with(&words);
    }

    // The system's programs, but for git.
    let without_git = package.outside("bin");
    fs::create_dir(&without_git).unwrap();
    for program in fs::read_dir("/usr/bin").unwrap().map(Result::unwrap) {
        if program.file_name() != "git" {
            std::os::unix::fs::symlink(program.path(), without_git.join(program.file_name()))
                .unwrap();
        }
    }
    let mut build = package.command(&good);
    build.env("PATH", without_git).env("CUDA_EMBED_NVCC", crate::harness::nvcc());
    Ran::of(&mut build).fails_with(&["git cannot be started", "Install git", VARIABLE]);

    package.run(&good.replace(",include", ",inc")).fails_with(&["no folder `inc`", "are: include"]);
    assert_eq!(size_in(&package, &good), 1111);
}

#[test]
fn a_full_disk_is_named_at_every_step_of_a_fetch() {
    let (package, repository) = set_up();
    let calls = repository.calls(&repository.commits[0]);
    // Each of git's files takes a page, so each size stops it one file later.
    for pages in 1..100 {
        let size = format!("{}k", pages * 4);
        let Some(ran) = package.run_on_small_disk(&package.cache, &size, &calls) else { return };
        if ran.success {
            assert!(pages > 5, "the disk was never full during the fetch");
            return;
        }
        ran.fails_with(&["No space left"]).never_says(&["Check the network"]);
    }
    panic!("the fetch never had enough room");
}

#[test]
fn the_users_git_settings_apply_but_change_no_file() {
    let (mut package, repository) = set_up();
    let settings = format!(
        "[core]\nautocrlf = true\n[protocol]\nversion = 0\n[url \"{}\"]\ninsteadOf = mirror:tiles\n",
        repository.url()
    );
    write(&package.outside("gitconfig"), settings);
    let (config, hook_dir) = (package.outside("gitconfig"), package.outside("of a hook"));
    package.set("GIT_CONFIG_GLOBAL", config).set("GIT_DIR", &hook_dir);
    // Protocol 0 hands out only the tips of branches, and this commit is not one.
    let commit = &repository.commits[0];
    let calls =
        format!("archs=compute_80 headers=t,mirror:tiles,{commit},include module=m file=a.cu");
    assert_eq!(size_in(&package, &calls), 1111);
    let fetched = package.cache.join(format!("headers-v1/{commit}/include/tiles/size.h"));
    assert_eq!(fs::read_to_string(fetched).unwrap(), header(1111));
    assert!(!hook_dir.exists());
}

#[test]
fn nothing_is_fetched_unless_something_is_compiled() {
    let (mut package, repository) = set_up();
    let [old, new] =
        repository.commits.each_ref().map(|it| format!("prebuilt=pre {}", repository.calls(it)));
    let write_prebuilt = format!("{}:1", package.dir.display());
    package.run_with(&[("CUDA_EMBED_PREBUILD", &write_prebuilt)], &old).ok();
    let stored = fs::read_to_string(package.dir.join("pre/m.json")).unwrap();
    assert!(!stored.contains("headers-v1") && !stored.contains("repository"), "{stored}");

    fs::remove_dir_all(&repository.dir).unwrap();
    package.cache = package.outside("another cache");
    assert_eq!(size_in(&package, &old), 1111);
    package.run_with(&[("DOCS_RS", "1")], &new).ok();
    package.run(&new).fails_with(&["cannot fetch"]);
}

#[test]
fn an_offline_cargo_never_fetches_even_for_a_dependency() {
    let (package, repository) = set_up();
    let dependency = Project::new("headers-dependency");
    let headers =
        format!("Headers::git(\"my-tiles\", {:?}, {:?})", repository.url(), repository.commits[0]);
    dependency.file("a.cu", SOURCE).file("src/lib.rs", "").build_script(&format!(
        ".archs(\"compute_80\").headers({headers}.include(\"include\")).module(Module::new(\"m\").file(\"a.cu\"))"
    ));
    let line = format!("headers-dependency = {{ path = {:?} }}", dependency.dir());
    let user = Project::with("headers-user", "", &line);
    user.file("src/lib.rs", "");
    let check = |args: &str, copy: Option<&Path>| {
        let mut cargo = user.command(args);
        Ran::of(cargo.env("CUDA_EMBED_CACHE", &package.cache).envs(copy.map(|dir| (VARIABLE, dir))))
    };
    check("check", Some(&repository.dir)).ok();
    if cfg!(target_os = "linux") {
        check("check --offline", None).fails_with(&["Cargo is offline (--offline)", VARIABLE]);
    }
    user.file(".cargo/config.toml", "[net]\noffline = true\n");
    check("check", None).fails_with(&["Cargo is offline (net.offline in"]);
    user.file(".cargo/config.toml", "");
    check("check", None).ok();
    check("check --offline", None).ok().never_says(&["headers-dependency"]);
}

#[test]
fn fetched_files_are_the_commits_bytes_whatever_gits_filters_and_attributes_say() {
    let (mut package, repository) = set_up();
    let attributes = package.outside("attributes");
    write(&attributes, "* text eol=crlf filter=lfs working-tree-encoding=UTF-16\n");
    let settings = format!(
        "[core]\nattributesFile = {}\n[filter \"lfs\"]\nsmudge = false\nrequired = true\n",
        attributes.display()
    );
    let config = package.outside("gitconfig");
    write(&config, settings);
    let commit = &repository.commits[0];
    assert_eq!(size_in(package.set("GIT_CONFIG_GLOBAL", config), &repository.calls(commit)), 1111);
    let fetched = package.cache.join(format!("headers-v1/{commit}/include/tiles/size.h"));
    assert_eq!(fs::read_to_string(fetched).unwrap(), header(1111));
}

#[test]
fn a_server_that_never_answers_ends_in_an_error() {
    let (mut package, repository) = set_up();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    package.set("CARGO_HTTP_TIMEOUT", "1").set("no_proxy", "127.0.0.1");
    for protocol in ["git", "http"] {
        let url = format!("{protocol}://{}/tiles", server.local_addr().unwrap());
        let calls =
            format!("archs=80 module=m file=a.cu headers=t,{url},{}", repository.commits[0]);
        package.run(&calls).fails_with(&["sent nothing for 1 seconds", "CARGO_HTTP_TIMEOUT"]);
    }
}

#[test]
fn a_submodule_that_was_never_checked_out_is_named() {
    let package = Package::new(&[("a.cu", SOURCE)]);
    fs::create_dir_all(package.dir.join("third_party/tiles")).unwrap();
    for include in ["third_party/tiles", "third_party/tiles/include"] {
        package
            .run(&format!("archs=80 include={include} module=m file=a.cu"))
            .fails_with(&["third_party/tiles is empty", "git submodule update --init"])
            .never_says(&["add the header's folder"]);
    }
}

#[test]
fn fetch_gathers_the_commit_for_an_offline_build() {
    let (mut package, repository) = set_up();
    let (calls, vendored) = (repository.calls(&repository.commits[0]), package.outside("vendored"));
    let fetch =
        [("CUDA_EMBED_FETCH", &*format!("{}:1", vendored.display())), ("CUDA_EMBED_NVCC", "off")];
    package.run_with(&fetch, &calls).ok();
    fs::remove_dir_all(&repository.dir).unwrap();
    package.set("CARGO_NET_OFFLINE", "true").run(&calls).fails_with(&["Cargo is offline"]);
    assert_eq!(size_in(package.set("CUDA_EMBED_PACKS", vendored), &calls), 1111);
}
