//! What was seen of a launcher.

use std::path::PathBuf;
use std::time::Duration;

use selftest_capture::{Format, Trace};
use serde::{Deserialize, Serialize};

use super::Ending;
use super::node::NodeFacts;
use super::output::OutputError;
use super::truth::Truth;
use crate::profiler::launcher::{Feature, Install};
use crate::profiler::need::Need;

/// What was found out about a launcher, apart from its trials.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LauncherEvidence {
    pub install: Install,
    pub unanswered: Option<Unanswered>,
    pub missing_files: Vec<PathBuf>,
    pub stale_daemons: Vec<u32>,
    /// Those of its needs that apply to this run, and what came of trying them.
    pub needs: Vec<Need>,
    pub node: NodeFacts,
    /// All that it was asked to record in this run.
    pub features: Vec<Feature>,
    pub bisect: Vec<BisectRun>,
}

/// A question to a launcher that it did not answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unanswered {
    pub question: String,
    pub ending: Ending,
    pub output: String,
}

/// One step of a bisect, and what came of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BisectRun {
    pub change: Change,
    pub launch: LaunchRecord,
}

/// What a step of a bisect tries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Sleep,
    Workload,
    Add(Feature),
    /// It tries every feature through this other tool of the same launcher.
    Mode(String),
    /// It runs the step that broke again, with the launcher's verbose log.
    Verbose {
        is_of_sleep: bool,
    },
}

/// One run of a launcher, around one process of the workload.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LaunchRecord {
    /// The launcher's own part of the command, masked.
    pub command: String,
    pub features: Vec<Feature>,
    /// Whether it was asked to record kernels.
    pub traces_kernels: bool,
    pub truth: Truth,
    pub ending: Ending,
    /// The workload's pids, with its first process first. There are none if it never started.
    pub pids: Vec<u32>,
    /// Whether the workload was among the launcher's descendants.
    pub descended: bool,
    /// A binary rewrite was asked for, and made no file.
    pub rewrite_failed: bool,
    /// The value that the workload had.
    pub injection_variable: Option<String>,
    pub log: String,
    /// Where its threads were, if we had to end it.
    pub waits: Vec<String>,
    pub files: Vec<OutputFile>,
    /// It is `None` where it was not to be read.
    pub output: Option<Result<Trace, OutputError>>,
    #[serde(default)]
    pub format: Option<Format>,
    /// The same records in another format, where it was asked for two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_output: Option<Result<Trace, OutputError>>,
    /// The time from the end of the work until its output could be read.
    pub export: Option<Duration>,
}

/// A file in a launcher's output folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutputFile {
    pub name: String,
    pub bytes: u64,
}

impl LaunchRecord {
    pub fn trace(&self) -> Option<&Trace> {
        self.output.as_ref()?.as_ref().ok()
    }
}
