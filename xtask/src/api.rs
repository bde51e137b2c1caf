//! Lists the public interface of every published crate, so that a change to it shows in review.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use crate::shell::{PUBLISHED, cargo, cli, read, root, run, target_dir};

/// The one published crate whose interface is a command line.
const CLI: &str = "cuda-embed-cli";
/// This crate has only C functions, whose interface is NVIDIA's.
const ONLY_C: &str = "cuda-embed-sim-cudart";

#[derive(Args)]
pub struct Api {
    /// Write the listings in api/ instead of comparing them with the code
    #[arg(long)]
    write: bool,
}

impl Api {
    pub fn run(self) -> Result<()> {
        let libraries = PUBLISHED.into_iter().filter(|name| *name != CLI);
        let packages = libraries.clone().map(|name| format!("--package={name}"));
        run(cargo().args(["doc", "--quiet", "--no-deps", "--all-features"]).args(packages))?;
        for name in libraries {
            self.settle(name, &library(&target_dir().join("doc").join(name.replace('-', "_")))?)?;
        }
        self.settle(CLI, &command(&[])?)
    }

    fn settle(&self, name: &str, listing: &str) -> Result<()> {
        let path: PathBuf = root().join("api").join(format!("{name}.txt"));
        ensure!(
            name == ONLY_C || listing.lines().any(|line| line.starts_with(' ')),
            "the listing of {name} has no declaration; has rustdoc's HTML changed?"
        );
        if self.write {
            test_support::write(&path, listing);
        }
        let committed: String = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
        let only_in = |a: &str, b: &str| {
            Vec::from_iter(
                a.lines().filter(|line| !b.lines().any(|other| other == *line)).map(str::to_owned),
            )
        };
        ensure!(
            committed == listing,
            "{} differs from the code.\ngone: {:#?}\nnew: {:#?}\nA break of what is released needs its upgrade step in the changelog. To accept the change, run `cargo xtask api --write`",
            path.display(),
            only_in(&committed, listing),
            only_in(listing, &committed)
        );
        Ok(())
    }
}

/// The text of each element that starts with `open`, with its place in the page.
fn elements<'a>(
    html: &'a str,
    open: &'a str,
    close: &'a str,
) -> impl Iterator<Item = (usize, String)> {
    html.match_indices(open).map(move |(at, _)| {
        let inner: &str = html[at + open.len()..].split(close).next().unwrap_or_default();
        let inner: String = inner.replace("<div", " <div");
        let pieces = inner.split('<').enumerate();
        let text = String::from_iter(pieces.map(|(i, piece)| {
            if i == 0 { piece } else { piece.split_once('>').map_or("", |p| p.1) }
        }));
        let text: String = text
            .replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&#39;", "'")
            .replace("&amp;", "&");
        (at, Vec::from_iter(text.split_whitespace()).join(" "))
    })
}

/// Each item's declaration, methods and trait impls, from rustdoc's pages.
fn library(docs: &Path) -> Result<String> {
    let index: String = fs::read_to_string(docs.join("all.html"))?;
    let items: &str = index.split_once("class=\"all-items\"").map_or("", |(_, items)| items);
    let mut listing = String::new();
    for page in items.split("<a href=\"").skip(1).filter_map(|link| link.split('"').next()) {
        let html: String = fs::read_to_string(docs.join(page))?;
        // Blanket impls belong to other crates.
        let html: &str =
            html.split("<h2 id=\"blanket-implementations\"").next().unwrap_or_default();
        let mut lines = Vec::from_iter(elements(html, "<pre class=\"rust item-decl\">", "</pre>"));
        lines.extend(elements(html, "<h3 class=\"code-header\">", "</h3>"));
        lines.extend(
            elements(html, "<h4 class=\"code-header\">", "</h4>")
                .filter(|(_, line)| line.starts_with("pub ")),
        );
        lines.sort();
        listing += &format!("{}\n", page.trim_end_matches(".html"));
        let is_promised = |line: &String| {
            !["Freeze", "Unpin", "UnwindSafe", "StructuralPartialEq"]
                .iter()
                .any(|auto| line.contains(auto))
        };
        listing.extend(
            lines
                .iter()
                .map(|(_, line)| line)
                .filter(|line| is_promised(line))
                .map(|line| format!("    {line}\n")),
        );
    }
    let root_page: String = fs::read_to_string(docs.join("index.html"))?;
    listing.extend(
        elements(&root_page, "<code>pub use ", "</code>")
            .map(|(_, line)| format!("pub use {line}\n")),
    );
    Ok(listing)
}

/// A subcommand's usage and options, and then those of its own subcommands.
fn command(path: &[&str]) -> Result<String> {
    let help: String = read(cli().args(path).arg("-h"))?;
    let (mut listing, mut below, mut section) = (String::new(), String::new(), "");
    for line in help.lines() {
        let name: &str = line.trim_start().split("  ").next().unwrap_or_default();
        match section {
            _ if line.starts_with("Usage: ") => listing += &format!("{line}\n"),
            _ if !line.starts_with(' ') => section = line,
            "Commands:" if name != "help" => below += &command(&[path, &[name]].concat())?,
            "Options:" if name.starts_with('-') => listing += &format!("    {name}\n"),
            _ => {}
        }
    }
    Ok(listing + &below)
}
