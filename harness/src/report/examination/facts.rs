//! What was tried on the node, as the report gives it.

use std::path::PathBuf;

use schemars::JsonSchema;
use selftest_bpf::access;
use serde::Serialize;

use crate::record::node as record;

#[derive(Debug, Serialize, JsonSchema)]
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

impl From<&record::NodeFacts> for NodeFacts {
    fn from(facts: &record::NodeFacts) -> Self {
        Self {
            kernel: Kernel::from(&facts.kernel),
            caller: Credentials::from(&facts.caller),
            perf_events: facts.perf_events.as_ref().map(Attempt::from),
            perf_mapping: facts.perf_mapping.as_ref().map(Outcome::from),
            cpu_perf_events: facts.cpu_perf_events.as_ref().map(Attempt::from),
            bpf: facts.bpf.as_ref().map(Attempt::from),
            bpf_reads_kernel: facts.bpf_reads_kernel.as_ref().map(Outcome::from),
            bpf_ring_buffer: facts.bpf_ring_buffer.as_ref().map(Outcome::from),
            btf: facts.btf,
            selinux_enforcing: facts.selinux_enforcing,
            tracefs: facts.tracefs.as_ref().map(Tracefs::from),
            kallsyms: facts.kallsyms.as_ref().map(Kallsyms::from),
            initial_pid_namespace: facts.initial_pid_namespace,
            tmpdir: facts.tmpdir.as_ref().map(Folder::from),
            tmp: facts.tmp.as_ref().map(Folder::from),
            shm: facts.shm.as_ref().map(Folder::from),
            loopback: facts.loopback.as_ref().map(Tried::from),
            kfd: facts.kfd.as_ref().map(Kfd::from),
            amd_smi: facts.amd_smi.as_ref().map(Answer::from),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Kernel {
    pub release: String,
    /// The upstream release that it is built from, which Debian and Ubuntu keep out of `release`.
    pub upstream: Option<[u32; 3]>,
    pub perf_event_paranoid: Option<i32>,
    pub kptr_restrict: Option<i32>,
    pub lockdown: Option<String>,
    pub security_modules: Option<String>,
}

impl From<&record::Kernel> for Kernel {
    fn from(kernel: &record::Kernel) -> Self {
        Self {
            release: kernel.release.clone(),
            upstream: kernel.upstream,
            perf_event_paranoid: kernel.perf_event_paranoid,
            kptr_restrict: kernel.kptr_restrict,
            lockdown: kernel.lockdown.clone(),
            security_modules: kernel.security_modules.clone(),
        }
    }
}

/// What decides whether the kernel lets a process profile.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Credentials {
    pub uid: u32,
    /// The effective set, as a mask.
    pub capabilities: u64,
    /// If so, its capabilities do not count for anything that profilers need.
    pub in_user_namespace: bool,
    pub seccomp_filter: bool,
    /// Its security label, unless that says that it is unconfined.
    pub confined_as: Option<String>,
    /// `None` is unlimited.
    pub memlock_limit_bytes: Option<u64>,
}

impl From<&record::Credentials> for Credentials {
    fn from(credentials: &record::Credentials) -> Self {
        Self {
            uid: credentials.uid,
            capabilities: credentials.capabilities,
            in_user_namespace: credentials.in_user_namespace,
            seccomp_filter: credentials.seccomp_filter,
            confined_as: credentials.confined_as.clone(),
            memlock_limit_bytes: credentials.memlock_limit_bytes,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Attempt {
    pub outcome: Outcome,
    /// After a refusal, the answer to a malformed call. If it is the same, the kernel proper saw neither.
    pub malformed: Option<Outcome>,
}

impl From<&record::Attempt> for Attempt {
    fn from(attempt: &record::Attempt) -> Self {
        Self {
            outcome: Outcome::from(&attempt.outcome),
            malformed: attempt.malformed.as_ref().map(Outcome::from),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Worked,
    Errno(i32),
    /// By this signal.
    Killed(i32),
}

impl From<&access::Outcome> for Outcome {
    fn from(outcome: &access::Outcome) -> Self {
        match outcome {
            access::Outcome::Worked => Self::Worked,
            access::Outcome::Errno(errno) => Self::Errno(*errno),
            access::Outcome::Killed(signal) => Self::Killed(*signal),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tracefs {
    At(PathBuf),
    Unmounted,
}

impl From<&record::Tracefs> for Tracefs {
    fn from(tracefs: &record::Tracefs) -> Self {
        match tracefs {
            record::Tracefs::At(path) => Self::At(path.clone()),
            record::Tracefs::Unmounted => Self::Unmounted,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kallsyms {
    Shown,
    Zeroed,
    Empty,
}

impl From<&record::Kallsyms> for Kallsyms {
    fn from(kallsyms: &record::Kallsyms) -> Self {
        match kallsyms {
            record::Kallsyms::Shown => Self::Shown,
            record::Kallsyms::Zeroed => Self::Zeroed,
            record::Kallsyms::Empty => Self::Empty,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Folder {
    pub path: PathBuf,
    /// Making a file in it, and writing to that.
    pub write: Tried,
    pub free_bytes: Option<u64>,
    /// How far a new file's time is ahead of the clock.
    pub skew_seconds: Option<i64>,
}

impl From<&record::Folder> for Folder {
    fn from(folder: &record::Folder) -> Self {
        Self {
            path: folder.path.clone(),
            write: Tried::from(&folder.write),
            free_bytes: folder.free_bytes,
            skew_seconds: folder.skew_seconds,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tried {
    Worked,
    Failed(String),
}

impl From<&record::Tried> for Tried {
    fn from(tried: &record::Tried) -> Self {
        match tried {
            record::Tried::Worked => Self::Worked,
            record::Tried::Failed(why) => Self::Failed(why.clone()),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Kfd {
    /// The PCI bus has an AMD GPU, or the device or its topology exists.
    pub has_gpu: bool,
    pub device: Tried,
    pub render_node: Tried,
    pub topology: bool,
}

impl From<&record::Kfd> for Kfd {
    fn from(kfd: &record::Kfd) -> Self {
        Self {
            has_gpu: kfd.has_gpu,
            device: Tried::from(&kfd.device),
            render_node: Tried::from(&kfd.render_node),
            topology: kfd.topology,
        }
    }
}

/// What came of running somebody's program.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    NotFound,
    /// It could not be started, or did not end in time.
    None(String),
    Ended {
        /// `None` for status 0.
        failure: Option<String>,
    },
}

impl From<&record::Answer> for Answer {
    fn from(answer: &record::Answer) -> Self {
        match answer {
            record::Answer::NotFound => Self::NotFound,
            record::Answer::None(why) => Self::None(why.clone()),
            record::Answer::Interrupted => Self::None("the run was interrupted".into()),
            record::Answer::Ended { failure, .. } => Self::Ended { failure: failure.clone() },
        }
    }
}
