//! What `selftest run` adds to a report.
//!
//! A doc comment here is a description in the published schema, so the types have plain comments.

use schemars::JsonSchema;
use serde::Serialize;

use super::metrics::Number;

// The user's command.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Job {
    /// Credentials in it are masked.
    pub command: String,
    /// It is false where the profiler could not start, so that the command was not run.
    pub was_run: bool,
    /// How it ended, such as `exit status 0` or `SIGSEGV`.
    pub ended: Option<String>,
    pub seconds: Option<Number>,
    pub cpu_seconds: Option<Number>,
    /// The same two without the profiler, under `--compare`.
    pub ended_without_profiler: Option<String>,
    pub seconds_without_profiler: Option<Number>,
    /// Whether every process was seen, however short-lived. That takes root.
    pub saw_every_process: Option<bool>,
    /// The number of its processes, which in a long job may be more than are listed.
    pub process_count: Option<u64>,
    /// Another process on the node that did work for it.
    pub waited_for: Option<WaitedFor>,
    /// The folder in which the profile was kept.
    pub profile: Option<String>,
}

// A process at the other end of one of the command's sockets.
#[derive(Debug, Serialize, JsonSchema)]
pub struct WaitedFor {
    pub pid: u32,
    pub name: String,
    /// What it used while the command waited for it.
    pub cpu_seconds: Number,
}

// One process of the command, and what the profile has of it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobProcess {
    pub pid: u32,
    pub parent_pid: Option<u32>,
    pub name: String,
    pub rank: Option<u32>,
    pub cpu_seconds: Number,
    /// Each of these three is absent where the profile does not tell.
    pub samples: Option<u64>,
    pub kernels: Option<u64>,
    pub in_profile: Option<bool>,
    /// Each of these two is absent for a process that could not be looked at.
    pub used_gpu: Option<bool>,
    pub in_container: Option<bool>,
    pub forked_without_exec: bool,
    /// The profiler's variables that it was started without.
    pub lost_variables: Option<Vec<String>>,
    pub outlived_command: bool,
    pub ended: Option<String>,
    /// Each of these three is set where the profile should have more of this process than it has.
    pub cause: Option<&'static str>,
    pub observed: Option<String>,
    pub fix: Option<String>,
}

impl JobProcess {
    /// What is unusual about it, in a few words each.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::from_iter(self.rank.map(|rank| format!("rank {rank}")));
        let flags = [
            (self.used_gpu == Some(true), "used a GPU"),
            (self.in_container == Some(true), "in a container"),
            (self.forked_without_exec, "forked without exec"),
            (self.lost_variables.is_some(), "lost the profiler's variables"),
            (self.outlived_command, "still running"),
        ];
        remarks.extend(flags.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| words.to_owned()));
        remarks.extend(self.ended.clone().filter(|ended| ended != "exit status 0"));
        remarks
    }

    /// The word for whether the profile has it.
    pub fn presence(&self) -> &'static str {
        match (self.in_profile, self.cause) {
            (Some(true), None) => "yes",
            (Some(true), Some(_)) => "IN PART",
            (_, Some(_)) => "MISSING",
            (Some(false), None) => "no",
            (None, None) => "unknown",
        }
    }
}
