//! A module or a library, as the build script described it.

use std::path::PathBuf;

use super::builders::{Library, Module, Options, SourceRequest};

/// All that one `Build` asks for.
pub(crate) struct Requests<'a> {
    pub modules: &'a [Module],
    pub libraries: &'a [Library],
    pub per_file: &'a [Vec<PathBuf>],
    pub options: &'a Options,
}

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Module(&'a Module),
    Library(&'a Library),
}

impl<'a> Request<'a> {
    pub fn module(self) -> Option<&'a Module> {
        match self {
            Self::Module(module) => Some(module),
            Self::Library(_) => None,
        }
    }

    pub fn library(self) -> Option<&'a Library> {
        match self {
            Self::Module(_) => None,
            Self::Library(library) => Some(library),
        }
    }

    pub fn is_library(self) -> bool {
        self.library().is_some()
    }

    pub fn noun(self) -> &'static str {
        if self.is_library() { "library" } else { "module" }
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::Module(Module { name, .. }) | Self::Library(Library { name, .. }) => name,
        }
    }

    pub fn sources(self) -> &'a [SourceRequest] {
        match self {
            Self::Module(Module { sources, .. }) | Self::Library(Library { sources, .. }) => {
                sources
            }
        }
    }

    pub fn only(self) -> Option<&'a Vec<String>> {
        match self {
            Self::Module(Module { only, .. }) | Self::Library(Library { only, .. }) => {
                only.as_ref()
            }
        }
    }

    pub fn options(self) -> &'a Options {
        match self {
            Self::Module(Module { options, .. }) | Self::Library(Library { options, .. }) => {
                options
            }
        }
    }
}
