//! What a user's own command did, as it was seen from outside.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::units::Bytes;

/// One run of the command, with all that it started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobTruth {
    /// The command's own process is the first, and the rest are in the order in which they began.
    pub processes: Vec<JobProcess>,
    /// Why its program could not be executed, if it could not.
    pub exec_error: Option<String>,
    pub lasted: Duration,
    /// When its first process ended, on `CLOCK_MONOTONIC`.
    pub ended_at_ns: u64,
    /// How the launcher in front of it ended, or the command itself where there was none.
    pub outermost_exit: Option<Exit>,
    pub stopped: Option<JobStop>,
    /// Why its processes were found only by looking now and then, which misses the short ones.
    pub no_probes: Option<String>,
    /// The number of forks and exits for which the probes had no room.
    pub missed_events: u64,
    /// The short processes that came after the list was full.
    pub unlisted_processes: u64,
    /// The CPU time that is known to have been used, and is in none of the listed processes.
    pub unlisted_cpu: Duration,
    /// The most that its processes held together, less the pages of files.
    pub peak_memory: Bytes,
    pub peers: Vec<Peer>,
}

/// One process of the command.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobProcess {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    /// Its pids on the node and in its own PID namespace, where they are known and are not `pid`.
    pub node_pid: Option<u32>,
    pub own_pid: Option<u32>,
    pub name: String,
    /// The time from the start of the command to its own.
    pub began: Duration,
    pub lasted: Duration,
    pub cpu: Duration,
    /// The part of that outside the kernel.
    pub user_cpu: Duration,
    pub most_threads: u32,
    pub forked_without_exec: bool,
    pub exit: Option<Exit>,
    pub outlived_command: bool,
    /// It is `None` for one that ended too soon to be looked at, or that we may not look at.
    pub inside: Option<Box<Inside>>,
}

/// What `/proc` showed of a process while it ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inside {
    pub rank: Option<u32>,
    pub runs_python: bool,
    pub uses_gpu: bool,
    /// It has mounts of its own, as in a container.
    pub is_in_container: bool,
    /// The names of the variables that the profiler gave the command, and that this process was started without.
    pub lost_variables: Vec<String>,
    /// It is `None` if the command was given no injection library.
    pub library: Option<LibraryState>,
}

/// What became of the profiler's injection library in one process.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LibraryState {
    Mapped,
    /// The process's injection variable names another file.
    Replaced,
    /// Its path does not exist under the process's own root.
    OutOfReach,
    NotMapped,
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    OomKilled,
}

/// Why the command was asked to end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum JobStop {
    /// Somebody sent a signal, as by Ctrl-C.
    Signalled,
    TimedOut,
    OverMemoryLimit,
}

/// Another process on the node, at the other end of a socket on which a process waited.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Peer {
    pub pid: u32,
    pub name: String,
    pub waited_for: Duration,
    /// What it and its descendants used meanwhile.
    pub cpu: Duration,
    pub uses_gpu: bool,
}

impl JobTruth {
    /// The CPU time of all its processes.
    pub fn cpu(&self) -> Duration {
        self.processes.iter().map(|process| process.cpu).sum::<Duration>() + self.unlisted_cpu
    }

    /// How the command ended. Where that was not seen, it is what its launcher passed on.
    pub fn exit(&self) -> Option<Exit> {
        let own = self.processes.first()?;
        if own.outlived_command { None } else { own.exit.or(self.outermost_exit) }
    }

    pub fn uses_gpu(&self) -> bool {
        self.processes.iter().any(JobProcess::uses_gpu)
    }
}

impl JobProcess {
    pub fn uses_gpu(&self) -> bool {
        self.inside.as_ref().is_some_and(|inside| inside.uses_gpu)
    }

    pub fn runs_python(&self) -> bool {
        self.inside.as_ref().is_some_and(|inside| inside.runs_python)
    }

    /// The process in a sentence, such as `pid 7 (app)`.
    pub fn title(&self) -> String {
        match self.inside.as_ref().and_then(|inside| inside.rank) {
            Some(rank) => format!("pid {} ({}, rank {rank})", self.pid, self.name),
            None => format!("pid {} ({})", self.pid, self.name),
        }
    }
}

impl Exit {
    pub fn from_wait_status(status: i32) -> Self {
        let status = ExitStatus::from_raw(status);
        match status.signal() {
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.code().unwrap_or_default()),
        }
    }

    /// The number by which a shell or a launcher passes it on.
    pub fn as_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::OomKilled => Self::Signal(Signal::SIGKILL as i32).as_code(),
        }
    }

    pub fn is_success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(out, "exit status {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(out, "{signal}"),
                Err(_) => write!(out, "signal {number}"),
            },
            Self::OomKilled => write!(out, "an OOM kill"),
        }
    }
}
