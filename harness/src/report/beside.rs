//! What `--beside` adds to a report.

use schemars::JsonSchema;
use serde::Serialize;

use super::metrics::Number;

// One trial with two profilers in it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Meeting {
    /// It is `cpu` for the known stacks, and `gpu` for the kernels.
    pub workload: &'static str,
    pub started_first: String,
    /// The profiler under test is the first.
    pub sides: Vec<Side>,
}

// How one of the two did, and what it cost alone and in this trial.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Side {
    pub profiler: String,
    /// It is absent where that could not be seen.
    pub works: Option<bool>,
    pub observed: String,
    /// The share of a CPU that its own processes took.
    pub cpu_alone_share: Option<Number>,
    pub cpu_share: Option<Number>,
    /// The time of a whole launch call, with all that was in the trial.
    pub launch_alone_ns: Option<Number>,
    pub launch_ns: Option<Number>,
}
