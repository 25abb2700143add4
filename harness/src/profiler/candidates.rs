//! The profilers that a diagnosis has in mind: the one that was named, or else any that is built in.

use std::path::{Path, PathBuf};

use selftest_protocol::INJECTION_VARIABLE;
use selftest_protocol::workload::Api;
use serde::{Deserialize, Serialize};

use super::description::{BUILT_IN, Description, Kind, one_or_more};
use super::launcher::Dialect;
use super::need::Need;
use super::reference;
use crate::text::masked;

/// The traces that a launcher leaves in a process, by which it is known even if nobody named it.
pub struct LauncherTraces {
    /// The start of the name of its own process.
    process: &'static str,
    /// The start of the name of the library that it puts in the workload.
    pub library: &'static str,
    pub sets_injection_variable: bool,
    /// The argument that has it follow a fork with no exec.
    pub follow_forks_flag: Option<&'static str>,
}

pub const LAUNCHERS: [LauncherTraces; 3] = [
    LauncherTraces {
        process: "nsys",
        library: "libToolsInjection",
        sets_injection_variable: true,
        follow_forks_flag: Some("--trace-fork-before-exec=true"),
    },
    LauncherTraces {
        process: "ncu",
        library: "libcuda-injection",
        sets_injection_variable: true,
        follow_forks_flag: None,
    },
    LauncherTraces {
        process: "rocprof-sys",
        library: "librocprof-sys",
        sets_injection_variable: false,
        follow_forks_flag: None,
    },
];

/// The part of a description that a diagnosis uses. It leaves out the command's arguments and the values of variables,
/// which may be secrets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub kind: Kind,
    pub dialect: Dialect,
    pub needs: Vec<Need>,
    /// It is a part of this executable, so there is nothing to install, and its library has no fixed place.
    pub is_embedded: bool,
    /// The executable that starts it.
    pub program: Option<String>,
    #[serde(alias = "process_name", deserialize_with = "one_or_more")]
    pub process_names: Vec<String>,
    /// The library that its description puts in the workload's injection variable. The path is masked.
    pub injected_library: Option<PathBuf>,
    /// The places where its library may be installed.
    pub library_places: Vec<PathBuf>,
    /// Its agent puts the library in one of those places.
    pub extracts_library: bool,
    /// The names of the workload's variables that turn PC sampling on.
    pub pc_switches: Vec<String>,
}

impl From<&Description> for Candidate {
    fn from(description: &Description) -> Self {
        let injected_library = description.workload_env.get(INJECTION_VARIABLE);
        Self {
            name: description.name.clone(),
            kind: description.kind,
            dialect: description.dialect,
            needs: description.needs.clone(),
            is_embedded: description.name == reference::NAME,
            program: description.program(),
            process_names: description.process_names.clone(),
            injected_library: injected_library.map(|path| masked(path).into()),
            library_places: description.gpu.libraries.clone(),
            // An agent that reports its interceptions is one that brings the library itself.
            extracts_library: description.gpu.interception_line.is_some(),
            pc_switches: match &description.pc_sampling_env {
                Some(variables) => variables.keys().cloned().collect(),
                None => Vec::new(),
            },
        }
    }
}

impl Candidate {
    /// Whether it is a launcher whose ways we know, and not only a command from a description.
    pub fn is_known_launcher(&self) -> bool {
        self.dialect.vendor().sets_output()
    }

    /// Whether it is a launcher that traces CUDA, for which it must set the injection variable itself.
    pub fn sets_injection_variable(&self) -> bool {
        self.is_known_launcher() && self.dialect.vendor().api() == Api::Cuda
    }
}

/// The profiler that was named, if any, and those that are built in.
pub struct CandidateProfilers {
    pub named: Option<Candidate>,
    pub built_in: Vec<Candidate>,
}

impl CandidateProfilers {
    pub fn new(named: Option<Candidate>) -> Self {
        let descriptions = BUILT_IN.iter().filter_map(|(_, text)| Description::parse(text).ok());
        Self { named, built_in: descriptions.map(|description| Candidate::from(&description)).collect() }
    }

    pub fn all(&self) -> &[Candidate] {
        match &self.named {
            Some(named) => std::slice::from_ref(named),
            None => &self.built_in,
        }
    }

    /// The named profiler, if that is a launcher.
    pub fn launcher(&self) -> Option<&Candidate> {
        self.named.as_ref().filter(|named| named.kind == Kind::Launcher)
    }

    /// The workload's variables that turn PC sampling on.
    pub fn pc_switches(&self) -> impl Iterator<Item = &str> {
        self.all().iter().flat_map(|candidate| &candidate.pc_switches).map(String::as_str)
    }

    pub fn libraries(&self) -> impl Iterator<Item = &Path> {
        self.all()
            .iter()
            .flat_map(|candidate| candidate.injected_library.iter().chain(&candidate.library_places))
            .map(PathBuf::as_path)
    }

    /// Whether the workload must name a library in its own environment.
    pub fn injects(&self) -> bool {
        let is_embedded = self.named.as_ref().is_some_and(|named| named.is_embedded);
        self.launcher().is_none() && (is_embedded || self.libraries().next().is_some())
    }

    /// It goes by the file's name, since a container may mount the library anywhere.
    pub fn own_library(&self, path: &str) -> bool {
        self.libraries().any(|library| library.file_name() == Path::new(path).file_name())
    }

    /// Whether text in lower case has each word of an agent's name. A vendor puts words of its own in between, as in
    /// `zymtrace-pub-profiler`.
    pub fn names_an_agent(&self, text: &str) -> bool {
        let mut names: Vec<&String> =
            self.all().iter().flat_map(|candidate| &candidate.process_names).collect();
        if names.is_empty() {
            names.extend(self.named.as_ref().map(|named| &named.name));
        }
        names.iter().any(|name| name.to_lowercase().split('-').all(|word| text.contains(word)))
    }
}

pub fn is_launchers_library(path: &str) -> bool {
    LAUNCHERS.iter().any(|launcher| file_name(path).starts_with(launcher.library))
}

pub fn launcher_called(process_name: &str) -> Option<&'static LauncherTraces> {
    LAUNCHERS.iter().find(|launcher| process_name.starts_with(launcher.process))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a switch with this value is on.
pub fn is_on(value: &str) -> bool {
    !["", "0", "false", "off", "no"].iter().any(|off| value.trim().eq_ignore_ascii_case(off))
}

/// The kernel keeps 15 bytes of a program's name.
pub fn is_called(process_name: &str, program: &str) -> bool {
    process_name == program || process_name.len() == 15 && program.starts_with(process_name)
}

impl Description {
    /// The executable that starts it.
    pub fn program(&self) -> Option<String> {
        Some(self.command.as_ref()?.first()?.fill(|_| String::new()))
    }
}
