//! Looks inside a running process of a job, for what bears on its profile.

use std::fs;
use std::path::Path;

use selftest_protocol::INJECTION_VARIABLE;

use crate::host::examine::proc::{self, Environment};
use crate::host::processes::executable_name;
use crate::profiler::candidates::file_name;
use crate::record::job::{Inside, LibraryState};

/// Each launcher of ranks has its own variable. One may run inside another, so the innermost come first.
const RANK_VARIABLES: [&str; 5] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
/// A shell or a launcher changes these as it goes, and no profiler depends on them.
const PASSING_VARIABLES: [&str; 4] = ["_", "SHLVL", "PWD", "OLDPWD"];

/// The rank that these variables give a process.
pub fn rank_in(variable: impl Fn(&str) -> Option<String>) -> Option<u32> {
    RANK_VARIABLES.into_iter().find_map(|name| variable(name)?.parse().ok())
}

/// What the profiler put in the command's environment.
#[derive(Default)]
pub struct Given {
    names: Vec<String>,
    library: Option<String>,
}

impl Given {
    /// `pid` waits at the gate, and so has what the command is about to get.
    pub fn to(pid: u32) -> Self {
        let Some(environment) = Environment::of(pid) else { return Self::default() };
        let mut names = Vec::new();
        for name in environment.names() {
            let is_ours =
                std::env::var(name).unwrap_or_default() == environment.get(name).unwrap_or_default();
            if name == INJECTION_VARIABLE || !is_ours && !PASSING_VARIABLES.contains(&name) {
                names.push(name.to_owned());
            }
        }
        Self { names, library: environment.get(INJECTION_VARIABLE).map(String::from) }
    }
}

/// Gives `None` for a process that has ended, or that we may not look at.
pub fn look(pid: u32, given: &Given) -> Option<Inside> {
    let environment = Environment::of(pid)?;
    let mapped = proc::mapped_files(pid).filter(|files| !files.is_empty())?;
    let mounts = fs::read_link(proc::folder(pid).join("ns/mnt")).ok()?;
    let lost = given.names.iter().filter(|name| !environment.overwritten && environment.get(name).is_none());
    Some(Inside {
        rank: rank_in(|name| environment.get(name).map(String::from)),
        runs_python: executable_name(pid).is_some_and(|name| name.starts_with("python"))
            || mapped.iter().any(|file| file_name(file).starts_with("libpython")),
        uses_gpu: proc::has_touched_gpu(pid),
        is_in_container: fs::read_link("/proc/self/ns/mnt").is_ok_and(|ours| ours != mounts),
        lost_variables: lost.cloned().collect(),
        library: given.library.as_deref().map(|path| library_state(pid, path, &environment, &mapped)),
    })
}

fn library_state(pid: u32, path: &str, environment: &Environment, mapped: &[String]) -> LibraryState {
    // A mapping has the name of the file itself, and the variable may name a link to it.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if mapped.iter().any(|file| Path::new(file).file_name() == target.file_name()) {
        LibraryState::Mapped
    } else if environment.get(INJECTION_VARIABLE).is_some_and(|own| own != path) {
        LibraryState::Replaced
    } else if matches!(Path::new(&format!("/proc/{pid}/root{path}")).try_exists(), Ok(false)) {
        LibraryState::OutOfReach
    } else {
        LibraryState::NotMapped
    }
}
