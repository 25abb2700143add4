//! What `selftest inspect` adds to a report. A count that the format cannot hold is `None`.
//!
//! A doc comment here is a description in the published schema, so the types have plain comments.

use schemars::JsonSchema;
use serde::Serialize;

use super::metrics::Number;

// The file, and what it holds.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Inspection {
    pub file: String,
    pub format: &'static str,
    pub tool_version: Option<String>,
    pub duration_ms: Option<u64>,
    /// What the stacks are weighed in, where that is not samples.
    pub unit: Option<String>,
    /// Those with the most kernels first, and then those with the most samples.
    pub processes: Option<Vec<InspectedProcess>>,
    /// The tool's own warnings and errors.
    pub messages: Vec<ToolMessage>,
}

// What the file holds of one process.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Process")]
pub struct InspectedProcess {
    pub pid: Option<u32>,
    pub name: Option<String>,
    pub kernels: Option<u64>,
    pub samples: u64,
    /// Stacks that are weighed in another unit count here, and as no samples.
    pub weight: Option<u64>,
    /// Of its samples, those whose leaf has no name.
    pub unresolved_share: Option<Number>,
    pub gpu_calls: Option<u64>,
    pub graphs_without_kernels: Option<u64>,
    pub ranges: Option<u64>,
    pub os_calls: Option<u64>,
    pub function_calls: Option<u64>,
    pub process_samples: Option<u64>,
    pub top_kernels: Option<Vec<NameCount>>,
    /// By the samples that ended in them.
    pub top_functions: Vec<NameCount>,
}

// A kernel or a function, and how often it was seen.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Named")]
pub struct NameCount {
    pub name: String,
    pub count: u64,
}

// A warning or an error that the profiler wrote into the file.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct ToolMessage {
    pub pid: Option<u32>,
    pub severity: &'static str,
    pub text: String,
}
