//! From the reports of the scenarios to the node's one verdict.

mod gpus;
mod merge;
pub mod runs;
#[cfg(test)]
mod tests;
pub mod together;

use std::collections::BTreeSet;

pub use self::gpus::condition;
pub(super) use self::merge::FOR_THE_SAMPLER;
use super::gpu::describe_device;
use super::{causes, required, stopped, unproven};
use crate::check_id::{COMPLETE, SIMULATED};
use crate::plan::gpu::DEFAULT_MAX_OVERHEAD;
use crate::plan::qualify::QualifyPlan;
use crate::profiler::Profiler;
use crate::record::Run;
use crate::record::gpu::Allotted;
use crate::report::check::{Check, CheckId, Finding, Status};
use crate::report::command::Command;
use crate::report::metrics::Number;
use crate::report::qualification::{AppliedPolicy, Condition, Qualification};
use crate::report::words::{counted, timestamp};
use crate::report::{Report, Verdict};
use crate::units::{self, Rate};

/// What the scenarios of a qualification gave.
pub struct Outcomes {
    pub run: Run,
    pub allotted: Allotted,
    /// The report of each scenario, in the order in which they ran. Those of GPUs that failed together come last.
    pub runs: Vec<Report>,
    /// What each GPU scenario showed of the GPU with that index.
    pub conditions: Vec<(u32, Condition)>,
    /// What there is to say of the runs that have no report here.
    pub notes: Vec<String>,
}

pub fn report(plan: &QualifyPlan, outcomes: Outcomes) -> Report {
    let Outcomes { run, allotted, runs, conditions, notes: of_other_runs } = outcomes;
    let gpus = gpus::describe(&allotted, &conditions);
    let working = gpus.iter().filter(|gpu| gpu.condition == Condition::Working).count() as u32;
    let simulated = plan.simulate || runs.iter().any(|run| run.simulated);

    let mut checks = merge::worst_of_each(plan, &runs);
    checks.push(gpus::enough(plan, &allotted, &gpus, run.stopped));
    checks.push(check_simulated(plan, simulated));
    if let Some(stop) = run.stopped {
        checks.push(Check { id: COMPLETE, required: true, finding: stopped(stop) });
    }
    required::mark(&mut checks, &plan.policy.required_checks);
    let checks: Vec<_> = checks.into_iter().map(merge::with_our_fix).collect();

    let representative = representative(&runs);
    let names: Vec<_> = plan.profiler_names.iter().map(String::as_str).collect();
    let mut summary = vec![names.join(" and ")];
    if working > 0 {
        summary.push(format!("{} working", counted(working, "GPU")));
    } else {
        summary.push("on the CPU only".into());
    }
    if let Some(scenario) = representative
        && let Some(cost) = scenario.metrics.cpu_per_kernel_ns
    {
        summary.push(format!("{} of CPU a kernel", units::nanoseconds(cost.value.0)));
    }
    summary.extend(unchecked(&checks));
    let profiler =
        Profiler { name: names.first().copied().unwrap_or_default().into(), ..Profiler::default() };
    let mut report = super::report(Command::Qualify, &profiler, &run, checks, summary);
    unproven::update(&mut report, &merge::unproven_in_any(plan, &runs));
    if let Some(scenario) = representative {
        report.profiler = scenario.profiler.clone();
        report.launcher = scenario.launcher.clone();
        report.workload = scenario.workload.clone();
        report.budgets = scenario.budgets.clone();
        report.metrics = scenario.metrics.clone();
    }
    if let Ok(devices) = &allotted {
        report.gpu = devices.first().map(describe_device);
    }
    let found = gpus::found(plan, &allotted);
    report.qualification = Some(Qualification {
        policy: applied(plan),
        gpus_expected: plan.policy.expected_gpus,
        gpus_found: found,
        gpus_working: if found.is_some() { Some(working) } else { None },
        gpus,
        expires_at: timestamp(run.started + run.elapsed + plan.policy.valid_for),
    });
    report.simulated = simulated;
    report.notes = [notes(plan, &runs), of_other_runs].concat();
    report.runs = Some(runs);
    report
}

fn check_simulated(plan: &QualifyPlan, simulated: bool) -> Check {
    let finding = if !simulated {
        Finding::pass("nothing was simulated")
    } else if plan.policy.allow_simulated {
        Finding::pass("the run was simulated, which the policy allows")
    } else {
        causes::SIMULATED.inconclusive("the run was simulated, so the node is not qualified")
    };
    Check { id: SIMULATED, required: true, finding }
}

/// The run whose figures stand for the node: the first GPU scenario on its worst GPU or, with no GPU, the first CPU
/// scenario.
fn representative(runs: &[Report]) -> Option<&Report> {
    let Some(first) = runs.iter().find(|run| run.is(Command::Gpu)) else {
        return runs.iter().find(|run| run.is(Command::Cpu));
    };
    let scenario = first.scenario();
    // Of equals `max_by_key` takes the last, and the first is wanted.
    runs.iter().filter(|run| run.scenario() == scenario).rev().max_by_key(|run| {
        let cost = run.metrics.cpu_per_kernel_ns.map(|cost| cost.value.0 as i64);
        // Only the figures of a GPU that was measured alone have the agent in them.
        let was_alone = run.gpu.as_ref().is_some_and(|gpu| gpu.measured_with.is_none());
        (cost.is_some(), run.verdict == Verdict::Fail, was_alone, cost)
    })
}

/// A pass says what it does not cover.
fn unchecked(checks: &[Check]) -> Option<String> {
    let mut parts = Vec::new();
    if was_skipped(checks, CheckId::CpuUnwound) && was_skipped(checks, CheckId::CpuDelivered) {
        parts.push("CPU stacks");
    }
    if was_skipped(checks, CheckId::GpuDelivered) {
        parts.push("delivery");
    }
    if parts.is_empty() { None } else { Some(format!("{} not checked", parts.join(" and "))) }
}

fn was_skipped(checks: &[Check], id: CheckId) -> bool {
    checks.iter().any(|check| check.id == id && check.finding.status == Status::Skip)
}

fn notes(plan: &QualifyPlan, runs: &[Report]) -> Vec<String> {
    let mut notes = Vec::new();
    if runs.iter().any(|run| merge::does_without_sampler(plan, run)) {
        notes.push(
            "The reference sampler cannot run here. That counts only if the policy requires its checks."
                .into(),
        );
    }
    let crowded = runs.iter().filter(|run| run.gpu.as_ref().is_some_and(|gpu| gpu.measured_with.is_some()));
    let crowded: BTreeSet<_> = crowded.filter_map(|run| Some(run.gpu.as_ref()?.index)).collect();
    if !crowded.is_empty() {
        let indexes: Vec<_> = crowded.iter().map(u32::to_string).collect();
        notes.push(format!(
            "GPU {} ran at the same time as others, to save time. Such figures leave out the agent.",
            indexes.join(", ")
        ));
    }
    for note in runs.iter().flat_map(|run| &run.notes) {
        if !notes.contains(note) {
            notes.push(note.clone());
        }
    }
    notes
}

fn applied(QualifyPlan { policy, policy_file, .. }: &QualifyPlan) -> AppliedPolicy {
    AppliedPolicy {
        file: policy_file.clone(),
        profilers: policy.profilers.clone(),
        rates: policy.rates.iter().map(rate_as_text).collect(),
        pc_sampling: match policy.pc_sampling {
            [false] => "off",
            [true] => "on",
            _ => "both",
        },
        duration_ms: policy.duration.as_millis() as u64,
        max_overhead_ns: policy.max_overhead.unwrap_or(DEFAULT_MAX_OVERHEAD).as_nanos() as u64,
        max_slowdown_share: policy.max_slowdown.map(Number),
        max_stall_ns: policy.max_stall.map(|stall| stall.as_nanos() as u64),
        memory_limit_bytes: policy.memory_limit.map(|limit| limit.0),
        required_checks: policy.required_checks.clone(),
        expected_gpus: policy.expected_gpus,
        allow_simulated: policy.allow_simulated,
        scenarios: match policy.scenarios.as_slice() {
            [] => None,
            scenarios => Some(scenarios.iter().map(ToString::to_string).collect()),
        },
        valid_for_seconds: policy.valid_for.as_secs(),
    }
}

fn rate_as_text(rate: &Rate) -> String {
    match rate {
        Rate::PerSecond(rate) => rate.to_string(),
        Rate::Max => "max".into(),
    }
}
