//! The parts of a report that mirror a type of the record. They are types of their own, so that a change to the record
//! cannot change a report by accident. Their names and their doc comments go into the published schema.

use schemars::JsonSchema;
use selftest_protocol::{cpu, injection};
use serde::Serialize;

use crate::record;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Node {
    pub hostname: String,
    pub kernel: String,
    pub arch: String,
    pub cpus: usize,
    /// If not, a node-wide agent knows our processes by other pids.
    pub initial_pid_namespace: bool,
}

impl From<&record::Node> for Node {
    fn from(node: &record::Node) -> Self {
        Self {
            hostname: node.hostname.clone(),
            kernel: node.kernel.clone(),
            arch: node.arch.clone(),
            cpus: node.cpus,
            initial_pid_namespace: node.initial_pid_namespace,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Victim {
    Workload,
    /// Or one of a launcher's own processes.
    Agent,
}

impl From<record::Victim> for Victim {
    fn from(victim: record::Victim) -> Self {
        match victim {
            record::Victim::Workload => Self::Workload,
            record::Victim::Agent => Self::Agent,
        }
    }
}

/// What the workload does once it is measured. Each but the first breaks some real profiler.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Shape")]
#[serde(rename_all = "kebab-case")]
pub enum CpuShape {
    Plain,
    Deep,
    LargeFrames,
    Threads,
    Fork,
    Exec,
    LateLibrary,
    Signals,
    Spawn,
    Callbacks,
}

impl From<cpu::Shape> for CpuShape {
    fn from(shape: cpu::Shape) -> Self {
        match shape {
            cpu::Shape::Plain => Self::Plain,
            cpu::Shape::Deep => Self::Deep,
            cpu::Shape::LargeFrames => Self::LargeFrames,
            cpu::Shape::Threads => Self::Threads,
            cpu::Shape::Fork => Self::Fork,
            cpu::Shape::Exec => Self::Exec,
            cpu::Shape::LateLibrary => Self::LateLibrary,
            cpu::Shape::Signals => Self::Signals,
            cpu::Shape::Spawn => Self::Spawn,
            cpu::Shape::Callbacks => Self::Callbacks,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Cupti {
    pub path: String,
    /// What `cuptiGetVersion` says.
    pub api_version: Option<u32>,
}

impl From<&injection::Cupti> for Cupti {
    fn from(cupti: &injection::Cupti) -> Self {
        Self { path: cupti.path.clone(), api_version: cupti.api_version }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Call")]
pub struct CuptiCall {
    pub function: String,
    pub result: CuptiResult,
}

/// A plain number, because a newer CUPTI may return a code that no enum of ours has.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct CuptiResult(pub u32);

impl From<&injection::Call> for CuptiCall {
    fn from(call: &injection::Call) -> Self {
        Self { function: call.function.clone(), result: CuptiResult(call.result.0) }
    }
}
