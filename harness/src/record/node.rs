//! What was found by trying things on the node. A fact that is `None` was not asked for, or could not be read.

use std::path::PathBuf;

use selftest_bpf::access::Outcome;
use serde::{Deserialize, Serialize};

/// The kernel, our own rights, and the outcome of trying each need.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct NodeFacts {
    pub kernel: Kernel,
    pub caller: Credentials,
    pub perf_events: Option<Attempt>,
    pub perf_mapping: Option<Outcome>,
    pub cpu_perf_events: Option<Attempt>,
    pub bpf: Option<Attempt>,
    pub bpf_reads_kernel: Option<Outcome>,
    pub bpf_ring_buffer: Option<Outcome>,
    pub btf: Option<bool>,
    pub tracefs: Option<Tracefs>,
    pub kallsyms: Option<Kallsyms>,
    pub initial_pid_namespace: Option<bool>,
    pub tmpdir: Option<Folder>,
    pub tmp: Option<Folder>,
    pub shm: Option<Folder>,
    pub loopback: Option<Tried>,
    pub selinux_enforcing: Option<bool>,
    pub kfd: Option<Kfd>,
    pub amd_smi: Option<Answer>,
}

/// The release of the running kernel, and its settings that bear on profiling.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Kernel {
    pub release: String,
    /// The upstream release that it is built from, which Debian and Ubuntu keep out of `release`.
    pub upstream: Option<[u32; 3]>,
    pub perf_event_paranoid: Option<i32>,
    pub kptr_restrict: Option<i32>,
    pub lockdown: Option<String>,
    pub security_modules: Option<String>,
}

impl Kernel {
    pub fn is_before(&self, major: u32, minor: u32) -> bool {
        self.upstream.is_some_and(|release| release < [major, minor, 0])
    }

    /// From 5.19, reading user memory in an interrupt could take a lock that the interrupted code held.
    pub fn locks_up(&self) -> bool {
        let affected = [[5, 19, 0]..[6, 1, 36], [6, 2, 0]..[6, 3, 10]];
        self.upstream.is_some_and(|release| affected.iter().any(|range| range.contains(&release)))
    }
}

/// The numbers at the start of a word such as `6.1.0-37-amd64` or `6.12-rc1`.
pub fn release_numbers(word: &str) -> Option<[u32; 3]> {
    let dotted = word.split(|c: char| c != '.' && !c.is_ascii_digit()).next()?;
    let mut parts = dotted.split('.');
    let major = parts.next()?.parse().ok()?;
    let minor = parts.next()?.parse().ok()?;
    let patch = parts.next().unwrap_or_default().parse().unwrap_or(0);
    Some([major, minor, patch])
}

/// What decides whether the kernel lets a process profile.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Credentials {
    pub uid: u32,
    /// The effective set, as a mask.
    pub capabilities: u64,
    /// In a user namespace, its capabilities do not count for anything that profilers need.
    pub in_user_namespace: bool,
    pub seccomp_filter: bool,
    /// Its security label, unless that says that it is unconfined.
    pub confined_as: Option<String>,
    /// This is `None` if there is no limit.
    pub memlock_limit_bytes: Option<u64>,
}

/// A capability, by its bit in the mask.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Capability {
    IpcLock = 14,
    SysAdmin = 21,
    Syslog = 34,
    Perfmon = 38,
    Bpf = 39,
}

impl Credentials {
    pub fn has(&self, capability: Capability) -> bool {
        !self.in_user_namespace && self.capabilities >> capability as u32 & 1 == 1
    }

    pub fn may_monitor(&self) -> bool {
        self.has(Capability::SysAdmin) || self.has(Capability::Perfmon)
    }

    pub fn may_load_samplers(&self) -> bool {
        self.has(Capability::SysAdmin) || self.has(Capability::Bpf) && self.has(Capability::Perfmon)
    }
}

/// The kernel's answer to a system call.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Attempt {
    pub outcome: Outcome,
    /// After a refusal, the answer to a malformed call. If it is the same, the kernel proper saw neither.
    pub malformed: Option<Outcome>,
}

/// Where tracefs or debugfs is mounted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tracefs {
    At(PathBuf),
    Unmounted,
}

/// What `/proc/kallsyms` shows of addresses.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kallsyms {
    Shown,
    Zeroed,
    Empty,
}

/// A folder for temporary files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Folder {
    pub path: PathBuf,
    /// The outcome of making a file in it, and of writing to that.
    pub write: Tried,
    pub free_bytes: Option<u64>,
    /// How far a new file's time is ahead of the clock.
    pub skew_seconds: Option<i64>,
}

/// The outcome of an operation, with the text of its error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tried {
    Worked,
    Failed(String),
}

impl<T> From<std::io::Result<T>> for Tried {
    fn from(result: std::io::Result<T>) -> Self {
        match result {
            Ok(_) => Self::Worked,
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

/// The devices through which ROCm reaches a GPU.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kfd {
    /// The PCI bus has an AMD GPU, or the device or its topology exists.
    pub has_gpu: bool,
    pub device: Tried,
    pub render_node: Tried,
    pub topology: bool,
}

/// What came of running another party's program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    NotFound,
    /// It could not be started, or did not end in time.
    None(String),
    /// A signal stopped our run while we waited.
    Interrupted,
    Ended {
        /// How it ended, unless that was with status 0.
        failure: Option<String>,
        /// The end of what it printed, masked.
        output: String,
    },
}
