//! What a workload's process did, as it is known without the profiler. The profiler's output is held to this.

use std::time::Duration;

use selftest_protocol::workload::{OwnSession, Totals};
use serde::{Deserialize, Serialize};

use super::job::JobTruth;

/// A workload fills in the parts that it knows. A part that is absent is not looked for in the output.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Truth {
    /// The name of its process, which no other run has. The name of its executable or its script is the same, and
    /// our own kernels have it at the end of theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<String>,
    pub functions: Option<KnownFunctions>,
    /// Its roles are those of `functions`.
    pub stacks: Option<KnownStacks>,
    pub kernels: Option<KnownKernels>,
    /// The NVTX ranges that it opened and closed.
    pub ranges: Option<KnownCalls>,
    /// The calls that it made into the C library.
    pub os_calls: Option<KnownCalls>,
    /// How it starts the child that does its work, if one does.
    pub child: Option<ChildStart>,
    pub signals: Option<HandledSignals>,
    /// It does nothing that a profiler would have to record.
    pub is_idle: bool,
    /// The number of matrix products that a training loop ran.
    #[serde(default)]
    pub operations: Option<u64>,
    /// It is set for a workload that has profiled itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_session: Option<OwnSession>,
    /// It is set for a user's own command, once that has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobTruth>>,
}

/// The functions that can be told by name. Each name is the prefix and then a role, such as `root`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownFunctions {
    pub prefix: String,
    /// The roles of those that it calls whatever else it is told to do.
    pub always_called: Vec<String>,
}

/// The stacks that the measured work had, summed over its threads.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KnownStacks {
    /// It is new in each run, and is in the names of the workload's files and of its known functions.
    pub marker: String,
    /// The roles that every stack has, from the root, without the leaf.
    pub callers: Vec<String>,
    pub leaves: Vec<Leaf>,
    /// The role of the leaf while the profiler gets ready. Stacks that end in it are not judged.
    pub warm_up_leaf: Option<String>,
    pub cpu: Duration,
    /// The number of threads that ran them.
    #[serde(default)]
    pub threads: u32,
    pub has_frame_pointers: bool,
    /// What makes these stacks hard to unwind, as a clause.
    pub difficulty: Option<String>,
    #[serde(default)]
    pub code: Code,
}

/// What the known functions are written in, and so what else may stand among them in a stack.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Code {
    #[default]
    Native,
    /// The interpreter's own frames are between them and above them.
    Python,
    /// Its leaves call a library's Python functions too.
    PythonOnLibrary,
}

/// A function at the end of the known stacks. Every call of a leaf takes as long as any other, or else `calls`
/// counts its microseconds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Leaf {
    pub role: String,
    pub calls: u64,
}

/// The kernels that a process launches.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct KnownKernels {
    pub names: Vec<String>,
    /// It is `None` if the process did not finish its work.
    pub totals: Option<Totals>,
}

/// Something that the first process did a known number of times.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownCalls {
    pub name: String,
    pub count: u64,
}

/// How a process starts a child.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ChildStart {
    ForkOnly,
    ForkAndExec,
}

/// How many of its own timers' signals reached its own handlers.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct HandledSignals {
    pub profiling: u64,
    pub alarm: u64,
}

impl Truth {
    pub fn kernel_totals(&self) -> Option<Totals> {
        self.kernels.as_ref()?.totals
    }
}

impl KnownStacks {
    pub fn is_warm_up(&self, role: &str) -> bool {
        self.warm_up_leaf.as_deref() == Some(role)
    }

    pub fn is_leaf(&self, role: &str) -> bool {
        self.leaves.iter().any(|leaf| leaf.role == role)
    }
}

impl KnownFunctions {
    /// The whole names of those that it always calls.
    pub fn names(&self) -> Vec<String> {
        self.always_called.iter().map(|role| format!("{}{role}", self.prefix)).collect()
    }

    /// The role of a known function. A compiler or a profiler may decorate its name on either side.
    pub fn role_of<'a>(&self, function: &'a str) -> Option<&'a str> {
        let (_, rest) = function.split_once(&self.prefix)?;
        rest.split(|letter: char| !letter.is_ascii_lowercase()).next()
    }
}
