//! The second profiler of `--beside`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cpu::CpuPlan;
use crate::profiler::Profiler;
use crate::profiler::query::Query;

/// The name by which `--beside` takes the workload's own profiler.
pub const FRAMEWORK: &str = "framework";
/// Each of the two runs alone, and then both do in both orders.
pub const TRIALS: u32 = 4;

/// What runs beside the profiler under test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Beside {
    Profiler(Box<Profiler>),
    /// The workload profiles itself for a part of the trial, as with `torch.profiler`.
    Framework,
}

impl Beside {
    pub fn name(&self) -> &str {
        match self {
            Self::Profiler(profiler) => &profiler.name,
            Self::Framework => FRAMEWORK,
        }
    }

    /// The most that starting it, stopping it and asking for its output can add to a trial.
    pub fn allowance(&self) -> Duration {
        let Some(profiler) = self.profiler() else { return Duration::ZERO };
        let agent = profiler.agent.as_ref().map(CpuPlan::allowance_for).unwrap_or_default();
        agent + profiler.query.as_ref().map(Query::allowance).unwrap_or_default()
    }

    pub fn profiler(&self) -> Option<&Profiler> {
        match self {
            Self::Profiler(profiler) => Some(profiler),
            Self::Framework => None,
        }
    }
}
