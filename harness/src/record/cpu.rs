//! The trials of a workload with known stacks: the whole of `selftest cpu`, and a part of `selftest gpu`.

use serde::{Deserialize, Serialize};

use super::beside::BesideTrials;
use super::trial::TrialRecord;

/// The trial without the profiler, and the one under it. Each is `None` if the run did not get that far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CpuTrials {
    /// Whether the profiler has an output that can be read from here.
    pub output_readable: bool,
    pub baseline: Option<TrialRecord>,
    pub profiled: Option<TrialRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beside: Option<Box<BesideTrials>>,
}

impl CpuTrials {
    /// The trials that ran with the profiler under test alone, in their order.
    pub fn iter(&self) -> impl Iterator<Item = &TrialRecord> {
        self.baseline.iter().chain(&self.profiled)
    }
}
