//! Programs of several crates, which rustc links with the arguments that Cargo would give it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use test_support::Ran;

use crate::harness::Package;

/// rustc's own choice, which is lld on x86-64 Linux, and GNU ld.
pub const LINKERS: [&[&str]; 2] = [&[], &["-Clink-arg=-fuse-ld=bfd"]];

/// A package whose build script has run.
pub struct Crate {
    pub name: String,
    pub package: Package,
    directives: String,
}

impl Crate {
    #[track_caller]
    pub fn new(name: &str, files: &[(&str, &str)], calls: &str) -> Self {
        Self::of(name, Package::new(files), calls)
    }

    #[track_caller]
    pub fn of(name: &str, package: Package, calls: &str) -> Self {
        Self::try_of(name, package, calls).unwrap_or_else(|ran| panic!("{}", ran.text))
    }

    pub fn try_of(name: &str, package: Package, calls: &str) -> Result<Self, Ran> {
        let ran = package.run_with(&[("CARGO_PKG_NAME", name)], &format!("archs=80 {calls}"));
        if ran.success {
            Ok(Self { name: name.to_owned(), package, directives: ran.text })
        } else {
            Err(ran)
        }
    }

    fn values<'a>(&'a self, directive: &'a str) -> impl Iterator<Item = &'a str> {
        self.directives.lines().filter_map(move |line| {
            line.strip_prefix("cargo::rustc-link-")?.strip_prefix(directive)
        })
    }

    /// What the script passes on to its dependents under `key`.
    pub fn metadata(&self, key: &str) -> &str {
        let start = format!("cargo::metadata={key}=");
        self.directives.lines().find_map(|line| line.strip_prefix(&start)).unwrap()
    }

    /// rustc for this crate's `source`, in a program that also has `others`.
    fn rustc(&self, source: &str, others: &[&Crate]) -> Command {
        let file = self.package.out.join(format!("{}.rs", self.name));
        fs::write(&file, source).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.arg(file).args(["--edition=2024", "--out-dir"]).arg(&self.package.out);
        rustc.args(self.values("lib=").map(|library| format!("-l{library}")));
        for each in [self].into_iter().chain(others.iter().copied()) {
            rustc.args(each.values("search=").map(|dir| format!("-L{dir}")));
        }
        rustc
    }

    /// Links a program in this crate that prints what each of the C `functions` returns. Its
    /// `dependencies` come before those that they use.
    pub fn link(
        &self,
        dependencies: &[&Crate],
        functions: &[&str],
        flags: &[&str],
    ) -> Result<Command, Ran> {
        let uses = |crates: &[&Crate]| {
            String::from_iter(crates.iter().map(|it| format!("extern crate {};", it.name)))
        };
        let search =
            Vec::from_iter(dependencies.iter().map(|it| format!("-L{}", it.package.out.display())));
        for (at, each) in dependencies.iter().enumerate().rev() {
            Ran::of(
                each.rustc(&uses(&dependencies[at + 1..]), &[])
                    .args(&search)
                    .arg("--crate-type=lib"),
            )
            .ok();
        }
        let call = |name: &&str| {
            format!(
                "{{ unsafe extern \"C\" {{ safe fn {name}() -> i32; }} print!(\"{{}} \", {name}()); }}"
            )
        };
        let main = format!(
            "{} fn main() {{ {} }}",
            uses(dependencies),
            String::from_iter(functions.iter().map(call))
        );
        let ran = Ran::of(self.rustc(&main, dependencies).args(search).args(flags));
        if !ran.success {
            return Err(ran);
        }
        let own_dirs = [self]
            .into_iter()
            .chain(dependencies.iter().copied())
            .map(|it| it.package.out.join("cuda-embed/lib"));
        let mut program = Command::new(self.package.out.join(&self.name));
        program.env(
            "LD_LIBRARY_PATH",
            std::env::join_paths(Vec::<PathBuf>::from_iter(own_dirs)).unwrap(),
        );
        Ok(program)
    }

    /// What the program prints, which must be the same under every linker.
    #[track_caller]
    pub fn output(&self, dependencies: &[&Crate], functions: &[&str]) -> String {
        let [first, second] = LINKERS.map(|flags| {
            let mut program = self
                .link(dependencies, functions, flags)
                .unwrap_or_else(|ran| panic!("{flags:?}: {}", ran.text));
            Ran::of(&mut program).ok().text
        });
        assert_eq!(first, second);
        first.trim_end().to_owned()
    }

    /// Asserts that every linker refuses the program, and says all of `phrases`.
    #[track_caller]
    pub fn refuses(&self, dependencies: &[&Crate], functions: &[&str], phrases: &[&str]) {
        for flags in LINKERS {
            self.link(dependencies, functions, flags).expect_err("it links").fails_with(phrases);
        }
    }

    /// What `f` returns to a C program that links this crate as a `staticlib`.
    pub fn output_as_staticlib(&self) -> String {
        Ran::of(self.rustc("", &[]).arg("--crate-type=staticlib")).ok();
        let (out, archive) = (&self.package.out, format!("lib{}.a", self.name));
        let main = "#include <stdio.h>\nint f(void); int main(void) { printf(\"%d\", f()); }";
        fs::write(out.join("main.c"), main).unwrap();
        Ran::of(Command::new("cc").args(["main.c", &archive, "-lstdc++"]).current_dir(out)).ok();
        Ran::of(&mut Command::new(out.join("a.out"))).ok().text
    }

    /// A crate with no build script.
    pub fn empty() -> Self {
        Self { name: "program".to_owned(), package: Package::new(&[]), directives: String::new() }
    }
}
