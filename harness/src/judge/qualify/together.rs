//! GPUs that were measured at the same time, to save time. One that such a run does not vouch for is measured again
//! alone, so that the crowding is never what fails it.

use crate::judge::gpu::{self, each_gpu};
use crate::judge::{causes, decide};
use crate::plan::gpu::Plan;
use crate::profiler::{Agent, KernelSource};
use crate::record::command::GpuRecord;
use crate::report::check::{Check, CheckId, Status};
use crate::report::{Report, Verdict};
use crate::units::Rate;

/// Whether the GPUs of this scenario share nothing whose cost or capacity is being measured.
pub fn is_possible(plan: &Plan) -> bool {
    let profiler = &plan.profiler;
    let only_collects = |agent: &Agent| agent.collector.is_some_and(|collector| !collector.samples_stacks);
    profiler.agent.as_ref().is_none_or(only_collects)
        && matches!(profiler.kernel_source(), KernelSource::LibraryCounts | KernelSource::None)
        && profiler.planted.is_empty()
        && plan.beside.is_none()
        && plan.memory_limit.is_none()
        && plan.load.rate != Rate::Max
}

/// The record of each GPU that did as well in the crowd as the GPU of `alone` did by itself.
pub fn vouched_for(alone: &Report, crowd: &GpuRecord) -> Vec<GpuRecord> {
    let of_all = gpu::report(&crowd.plan, &crowd.evidence);
    // Only the whole run shows that the records got from the libraries to the agent.
    let mut delivery = of_all.checks.iter().filter(|check| check.id == CheckId::GpuDelivered);
    if !delivery.all(|check| is_as_good(check, alone)) {
        return Vec::new();
    }
    let mut vouched = Vec::new();
    for one in each_gpu::split(&crowd.plan, &crowd.evidence) {
        let report = gpu::report(&one.plan, &one.evidence);
        if report.verdict == Verdict::Pass && report.checks.iter().all(|check| is_as_good(check, alone)) {
            vouched.push(GpuRecord { plan: one.plan, evidence: one.evidence });
        }
    }
    vouched
}

fn is_as_good(check: &Check, alone: &Report) -> bool {
    let is_same =
        |other: &Check| other.id == check.id && other.finding.cause_id() == check.finding.cause_id();
    let is_elsewhere = check.id.is_of_the_sampler() && check.finding.status == Status::Skip;
    check.finding.status == Status::Pass || is_elsewhere || alone.checks.iter().any(is_same)
}

/// The crowd's report with only the failures that crowding cannot explain, or `None` if there is none. Such a fault may
/// be rare, so it stands even where the GPU then passes alone.
pub fn standing_failures(mut report: Report) -> Option<Report> {
    report.checks.retain(|check| !is_failure_of_crowding(check));
    let decision = decide(&report.checks).filter(|decision| decision.verdict == Verdict::Fail)?;
    report.summary = decision.summary;
    Some(report)
}

/// A note for each failure that does not count, since the crowding may explain it.
pub fn notes(crowd: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    for Check { id, finding, .. } in crowd.checks.iter().filter(|check| is_failure_of_crowding(check)) {
        notes.push(format!(
            "{} failed while GPUs ran together ({}: {}). Crowding may explain that, so only their runs alone \
             count. To test the node under that load, list a scenario with gpu = \"all\".",
            id.name(),
            crowd.title(),
            finding.observed
        ));
    }
    notes
}

/// A lack of CPUs slows launches and delays the draining of buffers, and what fails without the profiler is a limit
/// of the node. Neither explains a crash, a library that did not start, or a record that is missing.
fn is_failure_of_crowding(check: &Check) -> bool {
    let depends_on_time = check.id.name().starts_with("cost.")
        || check.id == CheckId::GpuPcSampling
        || check.finding.is(causes::RATE_MISSED);
    check.finding.status == Status::Fail && (depends_on_time || check.finding.is(causes::WORKLOAD_BROKEN))
}
