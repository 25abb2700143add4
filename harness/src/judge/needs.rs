//! Whether the evidence so far calls for more trials.

use super::{Case, cost_memory, cost_time, workload};
use crate::evidence::Evidence;
use crate::plan::Plan;
use crate::report::check::{CheckId, Status};

/// After the witness trial: the profiler is in the workload and nothing has failed, so its cost means something.
pub fn measuring(plan: &Plan, evidence: &Evidence) -> bool {
    let checks = Case { plan, evidence }.checks();
    checks.iter().all(|check| check.finding.status != Status::Fail)
        && checks.iter().any(|check| check.id == CheckId::GpuInjected && check.finding.holds())
}

/// The long trial looks bad, and the same trial without the profiler would say who is to blame.
pub fn control(plan: &Plan, evidence: &Evidence) -> bool {
    let case = Case { plan, evidence };
    workload::rate_in_doubt(case) || cost_memory::growth(case).is_some_and(|growth| growth.steady)
}

/// The interval of the cost spans the budget.
pub fn repeat(plan: &Plan, evidence: &Evidence) -> bool {
    cost_time::affordable(Case { plan, evidence })
        .is_some_and(|finding| finding.status == Status::Inconclusive)
}
