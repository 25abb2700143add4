//! One check for each id: the worst that any scenario had.

use crate::judge::causes;
use crate::plan::qualify::QualifyPlan;
use crate::profiler::reference;
use crate::report::Report;
use crate::report::check::{Check, CheckId, Finding, Status};

/// What only the reference sampler needs of the node.
const FOR_THE_SAMPLER: [&str; 3] = ["node.bpf", "node.perf-events", "node.btf"];

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    /// Skipped, because it is the work of another kind of scenario.
    Elsewhere,
    Passed,
    Skipped,
    Open,
    Warned,
    RequiredAndSkipped,
    RequiredAndOpen,
    Failed,
}

pub fn worst_of_each(plan: &QualifyPlan, runs: &[Report]) -> Vec<Check> {
    let mut worst: Vec<(Gravity, Check)> = Vec::new();
    for run in runs {
        for check in run.checks.iter().filter_map(|check| weighed(plan, run, check.clone())) {
            let gravity = gravity(run, &check);
            match worst.iter_mut().find(|(_, known)| known.id.name() == check.id.name()) {
                Some(known) if (gravity, check.required) > (known.0, known.1.required) => {
                    *known = (gravity, check)
                }
                Some(_) => {}
                None => worst.push((gravity, check)),
            }
        }
    }
    // The node's checks come before the ladder, so that the verdict names the first thing that broke.
    worst.sort_by_key(|(_, check)| CheckId::LADDER.iter().position(|id| *id == check.id));
    worst.into_iter().map(|(_, check)| check).collect()
}

/// A scenario's check, as it counts for the node. `None` if it says nothing about that.
fn weighed(plan: &QualifyPlan, run: &Report, mut check: Check) -> Option<Check> {
    let (name, status) = (check.id.name(), check.finding.status);
    let demanded = plan.policy.required_checks.contains(&name);
    let ours = run.profiler.name == reference::NAME;
    // As in `selftest gpu`, the reference sampler is optional where the GPU gives the evidence.
    let optional = ours && plan.needs_gpu();
    let no_sampler = run.command == "cpu" && run.checks.iter().any(cannot_sample);

    if optional && no_sampler && matches!(check.id, CheckId::HostReady | CheckId::WorkloadRan) {
        return None;
    } else if optional && no_sampler {
        check.required = false;
    } else if optional && FOR_THE_SAMPLER.contains(&name) && !demanded && !check.finding.holds() {
        check.required = false;
        check.finding.status = if status == Status::Fail { Status::Warn } else { Status::Skip };
    } else if ours && name == "gpu.cupti" && status == Status::Fail && !demanded {
        // It is we who need CUPTI. Another party's profiler brings its own.
        check.finding.status = Status::Inconclusive;
    } else if name == "gpu.driver" && !plan.needs_gpu() && check.finding.is(causes::NO_DEVICE) {
        check.required = false;
    } else if status == Status::Fail && was_shared(run) {
        let observed =
            format!("another process took the GPU, which may explain it: {}", check.finding.observed);
        (check.required, check.finding) = (true, causes::BUSY.inconclusive(observed));
    }
    let Finding { observed, .. } = &mut check.finding;
    *observed = format!("{}: {observed}", run.title());
    Some(Check { required: check.required || demanded, ..check })
}

fn cannot_sample(check: &Check) -> bool {
    check.id == CheckId::HostReady && check.finding.status == Status::Inconclusive
}

pub fn was_shared(run: &Report) -> bool {
    run.checks.iter().any(|check| check.finding.is(causes::BUSY))
}

fn gravity(run: &Report, check: &Check) -> Gravity {
    let elsewhere = match check.id {
        CheckId::CpuAttached | CheckId::CpuUnwound | CheckId::CpuDelivered => run.command == "gpu",
        CheckId::CostTime | CheckId::CostMemory => run.command == "cpu",
        CheckId::GpuPcSampling => !run.profiler.pc_sampling,
        _ => false,
    };
    match (check.finding.status, check.required) {
        (Status::Skip, _) if elsewhere => Gravity::Elsewhere,
        (Status::Pass, _) => Gravity::Passed,
        (Status::Warn, _) => Gravity::Warned,
        (Status::Fail, _) => Gravity::Failed,
        (Status::Skip, false) => Gravity::Skipped,
        (Status::Skip, true) => Gravity::RequiredAndSkipped,
        (Status::Inconclusive, false) => Gravity::Open,
        (Status::Inconclusive, true) => Gravity::RequiredAndOpen,
    }
}
