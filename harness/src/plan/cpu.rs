//! The plan of `selftest cpu`, and of the CPU phase of `selftest gpu`.

use std::ops::RangeInclusive;
use std::time::Duration;

use selftest_protocol::cpu::Shape;
use serde::{Deserialize, Serialize};

use super::WorkloadChoice;
use super::beside::{Beside, TRIALS};
use super::qualify::Listed;
use crate::profiler::{Agent, Profiler};

/// The samples a second that an agent can be asked for.
pub const SAMPLING_RATES: RangeInclusive<u32> = 1..=5000;

/// With this many samples, a profiler that gets every stack right has shown a share above 98%.
const SAMPLES_WANTED: u32 = 190;
/// The samples a second of an agent whose rate is not known. This is the lowest rate that agents commonly use.
pub const ASSUMED_RATE: u32 = 19;

/// The trial without the profiler only shows that the shape runs here.
pub const BASELINE_LENGTH: Duration = Duration::from_millis(100);
/// Each step of a bisect only looks for samples at all.
pub const BISECT_LENGTH: Duration = Duration::from_millis(400);

/// The CPU chain to run, and the agent to run it under.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CpuPlan {
    pub agent: Agent,
    #[serde(default)]
    pub workload: WorkloadChoice,
    pub shape: Shape,
    pub frame_pointers: bool,
    pub duration: Duration,
    #[serde(default)]
    pub beside: Option<Beside>,
    /// It is set for a scenario that a policy lists.
    #[serde(default)]
    pub listed: Option<Listed>,
}

/// One run of `selftest cpu`.
#[derive(Debug, Clone)]
pub struct CpuScenario {
    pub profiler: Profiler,
    pub plan: CpuPlan,
    pub timeout: Option<Duration>,
}

impl CpuPlan {
    pub fn sized_for(agent: &Agent) -> Duration {
        Duration::from_secs(SAMPLES_WANTED.div_ceil(agent.samples_per_sec.unwrap_or(ASSUMED_RATE)).into())
    }

    /// The most that starting and stopping the agent can take.
    pub fn allowance_for(agent: &Agent) -> Duration {
        agent.ready_within + agent.flush_within * 2
    }
}

impl CpuScenario {
    pub fn deadline(&self) -> Duration {
        let trial = self.plan.duration + CpuPlan::allowance_for(&self.plan.agent);
        let asking = self.profiler.query.as_ref().map(|query| trial + query.allowance()).unwrap_or_default();
        let alone = trial + asking;
        let beside = self
            .plan
            .beside
            .as_ref()
            .map(|beside| (alone + self.plan.duration + beside.allowance()) * TRIALS);
        self.timeout.unwrap_or(alone + beside.unwrap_or_default() + Duration::from_secs(180))
    }
}
