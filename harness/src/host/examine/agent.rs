//! Looks at an agent that is running.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use selftest_bpf::access::page_size;

use super::proc::{self, Environment, Process};
use super::root::Root;
use crate::host::cgroup::Cgroup;
use crate::host::node::{credentials, kernel};
use crate::host::processes::{family, in_initial_pid_namespace};
use crate::host::system_files::{field, read_text};
use crate::profiler::candidates::CandidateProfilers;
use crate::record::doctor::process::{AgentFlags, RunningAgent};

/// Gives `None` if there is no such process, or it ended meanwhile.
pub fn examine(pid: u32, candidates: &CandidateProfilers) -> Option<RunningAgent> {
    log::info!("examining the agent at pid {pid}");
    let process = Process::of(pid)?;
    let folder = proc::folder(pid);
    let environment = Environment::of(pid);
    let root = Root::of(&folder);
    let libraries = candidates.libraries().filter(|path| path.exists() || root.resolve(path).is_ok());
    let mut agent = RunningAgent {
        pid,
        name: process.masked_name(environment.as_ref()),
        stopped: process.stopped,
        credentials: credentials::read(&folder)?,
        kernel: kernel::read(),
        initial_pid_namespace: has_the_nodes_pids(&folder),
        tracefs: kernel::tracefs(&folder),
        resident_bytes: Some(process.resident_pages.saturating_mul(page_size() as u64)),
        libraries: libraries.map(Into::into).collect(),
        flags: flags(&folder, &root),
        ..RunningAgent::default()
    };
    if folder.join("root").exists() {
        agent.btf = Some(kernel::has_btf(&folder.join("root")));
    }
    // If its environment is closed to us, so are its descriptors, and an inventory would be of its children alone.
    if let Some(environment) = environment {
        agent.inventory = selftest_bpf::inventory(&family(pid)).ok();
        agent.variables = Some(environment.profiler_variables(candidates));
    }
    add_cgroup_facts(&mut agent);
    if process.is_still_there() { Some(agent) } else { None }
}

fn flags(process: &Path, root: &Root) -> AgentFlags {
    let line = std::fs::read(process.join("cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    // Go takes one dash or two, and a value after a space or an equals sign.
    let words: Vec<&str> = line.split(['\0', '=']).map(|word| word.trim_start_matches('-')).collect();
    let value = |name| words.iter().skip_while(|word| **word != name).nth(1).copied();
    let is_on = |name| words.contains(&name) && value(name) != Some("false");
    let nvml_path = value("nvml-path");
    AgentFlags {
        samples_per_sec: value("samples-per-second").and_then(|rate| rate.parse().ok()),
        has_gpu_metrics: is_on("enable-gpu-metrics"),
        scans_for_nvml: is_on("nvml-auto-scan"),
        has_nvml_file: nvml_path
            .filter(|_| process.join("root").exists())
            .map(|path| root.resolve(Path::new(path)).is_ok()),
        has_nvml_path: nvml_path.is_some(),
    }
}

fn add_cgroup_facts(agent: &mut RunningAgent) {
    let Some(cgroup) = Cgroup::of(agent.pid) else { return };
    // The kills of a cgroup that holds us too may be anybody's.
    if Cgroup::of("self").as_ref() == Some(&cgroup) {
        return;
    }
    agent.oom_kills = cgroup.oom_kills();
    if let Some(limited) = cgroup.tightest_apart_from_us() {
        agent.limit_bytes = limited.limit().map(|limit| limit.0);
        agent.room_bytes = limited.room().map(|room| room.0);
        agent.oom_kills = agent.oom_kills.max(limited.oom_kills());
    }
}

fn has_the_nodes_pids(process: &Path) -> Option<bool> {
    // Whatever we can see is in our namespace or below it. Anybody may read how many pids a process has.
    let in_our_namespace = match pid_namespace(process) {
        Some(its) => Some(its) == pid_namespace(Path::new("/proc/self")),
        None => field(&read_text(process.join("status"))?, "NSpid:")?.split_whitespace().count() == 1,
    };
    Some(in_our_namespace && in_initial_pid_namespace())
}

fn pid_namespace(process: &Path) -> Option<u64> {
    Some(process.join("ns/pid").metadata().ok()?.ino())
}
