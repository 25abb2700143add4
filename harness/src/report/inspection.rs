//! What `selftest inspect` adds to a report. A count that the format cannot hold is `None`.

use schemars::JsonSchema;
use serde::Serialize;

use super::metrics::Number;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    pub file: String,
    pub format: &'static str,
    pub tool_version: Option<String>,
    pub duration_ms: Option<u64>,
    /// Those with the most kernels first, and then those with the most samples.
    pub processes: Option<Vec<Process>>,
    /// The tool's own warnings and errors.
    pub messages: Vec<Message>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Process {
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub kernels: Option<u64>,
    pub samples: u64,
    /// Of its samples, those whose leaf has no name.
    pub unresolved_share: Option<Number>,
    pub gpu_calls: Option<u64>,
    pub graphs_without_kernels: Option<u64>,
    pub ranges: Option<u64>,
    pub os_calls: Option<u64>,
    pub function_calls: Option<u64>,
    pub process_samples: Option<u64>,
    pub top_kernels: Option<Vec<Named>>,
    /// By the samples that ended in them.
    pub top_functions: Vec<Named>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Named {
    pub name: String,
    pub count: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Message {
    pub pid: Option<u32>,
    pub severity: &'static str,
    pub text: String,
}
