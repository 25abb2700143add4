//! A live process, seen in its own root and namespaces. Of its environment, only a profiler's variables are kept.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use selftest_bpf::Inventory;
use serde::{Deserialize, Serialize};

use super::node::Counters;
use crate::record::job::Peer;
use crate::record::node::{Credentials, Kernel, Tracefs};

/// A process that should have a GPU profile.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExaminedProcess {
    pub pid: u32,
    pub name: String,
    pub credentials: Credentials,
    /// It forked, and did not exec.
    pub forked: bool,
    /// Its parent comes first.
    pub ancestors: Vec<Ancestor>,
    /// This is `None` where we may not look.
    pub details: Option<ProcessDetails>,
    pub counters: Counters,
    /// It is watched only if it has descendants or sockets, and has not touched a GPU.
    #[serde(default)]
    pub activity: Option<Activity>,
}

/// What a process, its descendants and its peers did while they were watched for a moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Activity {
    pub watched_for: Duration,
    pub cpu: Duration,
    /// The busiest comes first.
    pub descendants: Vec<Descendant>,
    pub peers: Vec<Peer>,
}

/// A process below the one that is examined.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Descendant {
    pub pid: u32,
    pub name: String,
    pub cpu: Duration,
}

/// A process above the one that is examined.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ancestor {
    pub pid: u32,
    pub name: String,
    pub injection_variable: Option<String>,
    /// It is a launcher that was told to follow forks.
    pub follows_forks: bool,
}

/// What only root or the process's owner may read of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProcessDetails {
    /// This is `None` if it has written over its environment, as `setproctitle` does.
    pub variables: Option<BTreeMap<String, String>>,
    pub preloads_a_launcher: bool,
    /// A library in `LD_PRELOAD`, other than the profiler's, that has the name of the call which subscribes to CUPTI.
    #[serde(default)]
    pub preloaded_subscriber: Option<String>,
    /// What the injection variable names.
    pub library: Option<Library>,
    /// The mapped libraries of drivers, CUPTI and profilers.
    pub mapped: Vec<String>,
    pub is_static: bool,
    pub has_touched_gpu: bool,
    /// These are looked for only if it has not touched the GPU itself.
    pub gpu_users: Vec<GpuUser>,
}

/// Another process that uses a GPU.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GpuUser {
    pub pid: u32,
    pub name: String,
    pub is_descendant: bool,
}

/// The file that the injection variable names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Library {
    pub problem: Option<LibraryProblem>,
    pub is_mapped: bool,
    /// How long after the process started the file came to be.
    pub newer_by_ms: Option<u64>,
}

/// Why the process could not load that file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LibraryProblem {
    /// The file is not under the process's root. If it is under ours, a mount is missing.
    Missing { in_our_root: bool },
    /// The variable has several paths.
    List,
    /// We may not read it, so nothing more can be said.
    Hidden(String),
    /// The text is a clause to go after the path.
    Unloadable(String),
    /// It needs a library of this name, which the loader would not find.
    Lacks(String),
}

/// A profiler's agent, as it is seen from outside.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunningAgent {
    pub pid: u32,
    pub name: String,
    /// A signal has stopped it. It keeps all that it has attached, and reads none of it.
    pub stopped: bool,
    pub credentials: Credentials,
    pub kernel: Kernel,
    pub initial_pid_namespace: Option<bool>,
    pub tracefs: Option<Tracefs>,
    pub btf: Option<bool>,
    pub inventory: Option<Inventory>,
    pub resident_bytes: Option<u64>,
    /// The limit and the room are those of a cgroup that it does not share with us.
    pub limit_bytes: Option<u64>,
    pub room_bytes: Option<u64>,
    pub oom_kills: Option<u64>,
    pub variables: Option<BTreeMap<String, String>>,
    /// Those of the profilers' libraries that exist, in its root or in ours.
    pub libraries: Vec<PathBuf>,
    #[serde(default)]
    pub flags: AgentFlags,
}

/// What an agent's command line says, of the flags that zymtrace's guide asks about. The others may hold secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AgentFlags {
    pub samples_per_sec: Option<u32>,
    pub has_gpu_metrics: bool,
    pub scans_for_nvml: bool,
    /// Whether the file of `--nvml-path` exists in its root. It is `None` without that flag, or without that root.
    pub has_nvml_file: Option<bool>,
    pub has_nvml_path: bool,
}
