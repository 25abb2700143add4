//! Looks at a process that should have a GPU profile.

use std::cmp::Reverse;
use std::collections::HashMap;

use selftest_protocol::INJECTION_VARIABLE;

use super::library::Loader;
use super::proc::{self, Environment, MOST_ANCESTORS, Process};
use super::{activity, elf, nvidia};
use crate::host::node::credentials;
use crate::host::processes::command_line;
use crate::profiler::candidates::{CandidateProfilers, file_name, is_launchers_library, launcher_called};
use crate::record::doctor::process::{Ancestor, ExaminedProcess, GpuUser, ProcessDetails};
use crate::text::masked;

const GPU_LIBRARIES: [&str; 4] = ["libcuda.so", "libcupti.so", "libamdhip64.so", "libselftest_inject.so"];
/// A node may have thousands of processes, and those that use a GPU are among the largest.
const MOST_LOOKED_AT: usize = 128;
const MOST_GPU_USERS: usize = 8;

/// Why there was no process to examine.
#[derive(Debug, thiserror::Error)]
pub enum ProcessGone {
    #[error("no process has pid {0}, or it has ended")]
    Before(u32),
    #[error("process {0} ended while it was being examined")]
    Meanwhile(u32),
}

pub fn examine(pid: u32, candidates: &CandidateProfilers) -> Result<ExaminedProcess, ProcessGone> {
    log::info!("examining process {pid}");
    let process = Process::of(pid).ok_or(ProcessGone::Before(pid))?;
    let processes = proc::all_processes();
    let environment = Environment::of(pid);
    let examined = ExaminedProcess {
        pid,
        name: process.masked_name(environment.as_ref()),
        credentials: credentials::read(&proc::folder(pid)).ok_or(ProcessGone::Meanwhile(pid))?,
        forked: process.forked,
        ancestors: process.ancestors().map(ancestor).collect(),
        details: match &environment {
            Some(environment) => details(&process, environment, &processes, candidates),
            None => None,
        },
        counters: nvidia::counters(&processes, Some(pid)),
        activity: if proc::has_touched_gpu(pid) { None } else { activity::watch(pid) },
    };
    if !process.is_still_there() {
        return Err(ProcessGone::Meanwhile(pid));
    }
    Ok(examined)
}

fn ancestor(process: Process) -> Ancestor {
    Ancestor {
        pid: process.pid,
        name: masked(&process.name),
        injection_variable: Environment::of(process.pid).and_then(|its| its.get_masked(INJECTION_VARIABLE)),
        follows_forks: follows_forks(&process),
    }
}

fn follows_forks(process: &Process) -> bool {
    let Some(flag) = launcher_called(&process.name).and_then(|launcher| launcher.follow_forks_flag) else {
        return false;
    };
    // A flag's value may be the next word, or come after an equals sign.
    command_line(process.pid).join("=").contains(flag)
}

fn details(
    process: &Process,
    environment: &Environment,
    processes: &[Process],
    candidates: &CandidateProfilers,
) -> Option<ProcessDetails> {
    let mapped = proc::mapped_files(process.pid)?;
    log::debug!("process {} maps {} files", process.pid, mapped.len());
    let executable = elf::read(&proc::folder(process.pid).join("exe"), None).ok();
    // A program that was started through the loader by hand has no interpreter either.
    let is_static = executable.as_ref().is_some_and(|elf| !elf.has_interpreter)
        && !mapped.iter().any(|file| file_name(file).contains(".so"));
    let search_path = executable.unwrap_or_default().search_path;
    let loader = Loader { process, environment, mapped: &mapped, search_path };

    let variables = environment.profiler_variables(candidates);
    let variables_are_lost = environment.overwritten && !variables.contains_key(INJECTION_VARIABLE);
    let preloaded = environment.get("LD_PRELOAD").unwrap_or_default();
    let relevant = mapped.iter().filter(|file| is_relevant(file, candidates));
    let has_touched_gpu = proc::has_touched_gpu(process.pid);
    Some(ProcessDetails {
        variables: if variables_are_lost { None } else { Some(variables) },
        preloads_a_launcher: preloaded.split([':', ' ']).any(is_launchers_library),
        preloaded_subscriber: preloaded
            .split([':', ' '])
            .filter(|file| !file.is_empty() && !is_relevant(file, candidates))
            .filter(|file| Some(*file) != environment.get(INJECTION_VARIABLE))
            .find(|file| loader.may_subscribe(file))
            .map(|file| environment.mask(file)),
        library: environment.get(INJECTION_VARIABLE).map(|value| loader.examine(value)),
        mapped: relevant.map(|file| environment.mask(file)).collect(),
        is_static,
        has_touched_gpu,
        gpu_users: if has_touched_gpu { Vec::new() } else { gpu_users(process.pid, processes) },
    })
}

/// Whether a file is the library of a driver, of CUPTI or of a profiler.
fn is_relevant(file: &str, candidates: &CandidateProfilers) -> bool {
    GPU_LIBRARIES.iter().any(|name| file_name(file).starts_with(name))
        || is_launchers_library(file)
        || candidates.own_library(file)
}

/// The other processes that use a GPU, with the descendants of `pid` first.
fn gpu_users(pid: u32, processes: &[Process]) -> Vec<GpuUser> {
    log::debug!("looking for other processes that use a GPU");
    let parents: HashMap<_, _> = processes.iter().map(|process| (process.pid, process.parent)).collect();
    let mut others: Vec<_> =
        processes.iter().filter(|other| other.pid != pid && other.resident_pages > 0).collect();
    others.sort_by_cached_key(|other| Reverse((descends_from(other, pid, &parents), other.resident_pages)));
    others
        .into_iter()
        .take(MOST_LOOKED_AT)
        .filter(|other| proc::has_touched_gpu(other.pid))
        .take(MOST_GPU_USERS)
        .map(|user| GpuUser {
            pid: user.pid,
            name: masked(&user.name),
            is_descendant: descends_from(user, pid, &parents),
        })
        .collect()
}

fn descends_from(process: &Process, ancestor: u32, parents: &HashMap<u32, u32>) -> bool {
    let ancestors = std::iter::successors(Some(&process.parent), |parent| parents.get(parent));
    ancestors.take(MOST_ANCESTORS).any(|pid| *pid == ancestor)
}
