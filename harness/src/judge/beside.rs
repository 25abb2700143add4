//! `beside.works`: whether each of two profilers does beside the other what it does alone.

use std::time::Duration;

use selftest_protocol::injection::CuptiResult;
use selftest_protocol::workload::OwnSession;

use super::causes::{self, Cause};
use super::{endings, stopped};
use crate::plan::Arm;
use crate::plan::beside::Beside;
use crate::record::Ending;
use crate::record::beside::Order;
use crate::record::trial::TrialRecord;
use crate::report::beside::{Meeting, Side};
use crate::report::check::{Finding, Status};
use crate::report::metrics::Number;
use crate::report::{Report, Verdict};

/// These causes say by themselves what two profilers fought over.
const OF_A_CONFLICT: [Cause; 3] = [causes::OVERRIDDEN, causes::SUBSCRIBER_CONFLICT, causes::COUNTERS_BUSY];

/// How one profiler did in one trial.
#[derive(Clone)]
pub struct Showing {
    /// It holds only if the profiler was seen to work.
    pub finding: Finding,
    pub cpu_share: Option<f64>,
    pub launch_ns: Option<f64>,
}

impl From<Finding> for Showing {
    fn from(finding: Finding) -> Self {
        Self { finding, cpu_share: None, launch_ns: None }
    }
}

/// All the trials of one workload. Each pair has the profiler under test first.
pub struct Comparison<'a> {
    /// It is `cpu` or `gpu`.
    pub workload: &'static str,
    pub names: [&'a str; 2],
    pub alone: [Showing; 2],
    pub meetings: Vec<(Order, &'a TrialRecord, [Showing; 2])>,
}

/// `None` is for a run that ended before any comparison.
pub fn works(comparisons: &[Comparison]) -> Option<Finding> {
    let findings: Vec<Finding> = comparisons.iter().flat_map(Comparison::findings).collect();
    let worst = findings.iter().rev().max_by_key(|finding| finding.gravity())?;
    let mut observed: Vec<&str> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.status == worst.status) {
        if !observed.contains(&finding.observed.as_str()) {
            observed.push(&finding.observed);
        }
    }
    Some(Finding { observed: observed.join("; "), ..worst.clone() })
}

pub fn add_to(report: &mut Report, second: &Beside, comparisons: &[Comparison]) {
    report.profiler.beside = Some(second.name().into());
    report.meetings = Some(comparisons.iter().flat_map(Comparison::describe).collect());
    if report.verdict == Verdict::Pass {
        report.summary += &format!(", and works beside {}", second.name());
    }
}

impl Comparison<'_> {
    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, alone) in self.names.iter().zip(&self.alone).filter(|(_, alone)| !alone.finding.holds()) {
            let how =
                if alone.finding.status == Status::Fail { "does not work" } else { "cannot be seen to work" };
            let observed = format!("{name} {how} even alone: {}", alone.finding.observed);
            findings.push(Finding { status: Status::Inconclusive, observed, ..alone.finding.clone() });
        }
        for (order, trial, together) in &self.meetings {
            let [first, _] = order.arrange(self.names[0], self.names[1]);
            let of_workload = match trial.ending {
                Ending::Stopped(stop) => Some(stopped(stop)),
                _ => endings::finding(&trial.ending, Arm::Profiled, trial.last_log_line()),
            };
            if let Some(ended) = of_workload {
                let observed = format!("with {first} first, the workload lost: {}", ended.observed);
                findings.push(conflict(Finding { observed, ..ended }));
                continue;
            }
            for ((name, alone), together) in self.names.iter().zip(&self.alone).zip(together) {
                findings.extend(change(name, first, &alone.finding, &together.finding));
            }
        }
        if findings.is_empty() && !self.meetings.is_empty() {
            let orders = if self.meetings.len() > 1 {
                "in both orders"
            } else {
                "in the one order that they can start in"
            };
            findings
                .push(Finding::pass(format!("both work on the {} {orders}", self.workload.to_uppercase())));
        }
        findings
    }

    fn describe(&self) -> impl Iterator<Item = Meeting> {
        self.meetings.iter().map(|(order, trial, together)| {
            let sides =
                self.names.iter().zip(&self.alone).zip(together).map(|((name, alone), together)| Side {
                    profiler: (*name).into(),
                    works: match together.finding.status {
                        _ if trial.ending != Ending::Clean => None,
                        Status::Pass | Status::Warn => Some(true),
                        Status::Fail => Some(false),
                        Status::Skip | Status::Inconclusive => None,
                    },
                    observed: together.finding.observed.clone(),
                    cpu_alone_share: alone.cpu_share.and_then(Number::finite),
                    cpu_share: together.cpu_share.and_then(Number::finite),
                    launch_alone_ns: alone.launch_ns.and_then(Number::finite),
                    launch_ns: together.launch_ns.and_then(Number::finite),
                });
            let [first, _] = order.arrange(self.names[0], self.names[1]);
            Meeting { workload: self.workload, started_first: first.into(), sides: sides.collect() }
        })
    }
}

/// What has become of one profiler beside the other. One of which nothing could be seen alone may still be seen to die.
fn change(name: &str, first: &str, alone: &Finding, together: &Finding) -> Option<Finding> {
    if alone.status == Status::Fail || together.holds() {
        return None;
    }
    if together.status == Status::Fail {
        let observed = format!("with {first} first, {name} lost: {}", together.observed);
        return Some(conflict(Finding { observed, ..together.clone() }));
    }
    let observed = format!("with {first} first, {name} was not seen to work: {}", together.observed);
    Some(Finding { status: Status::Inconclusive, observed, ..together.clone() }).filter(|_| alone.holds())
}

/// The usual fixes are for a profiler that is broken by itself, which neither of these is.
fn conflict(finding: Finding) -> Finding {
    if finding.status != Status::Fail {
        finding
    } else if OF_A_CONFLICT.iter().any(|cause| finding.is(*cause)) {
        finding.with_fix(causes::BESIDE_CONFLICT.fix)
    } else {
        causes::BESIDE_CONFLICT.fail(finding.observed)
    }
}

/// Whether a workload's own session recorded what ran meanwhile. `things` is what it counts.
pub fn of_framework(trial: &TrialRecord, things: &str) -> Finding {
    let finding = |session| match session {
        None => causes::TOO_SHORT.inconclusive("the trial ended before its session did"),
        Some(OwnSession::NoCupti) => causes::CUPTI_MISSING.inconclusive("it found no CUPTI"),
        Some(OwnSession::Refused(code))
            if CuptiResult(code) == CuptiResult::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED =>
        {
            causes::SUBSCRIBER_CONFLICT.fail("CUPTI had a subscriber already")
        }
        Some(OwnSession::Refused(code)) => {
            causes::CUPTI_ERROR.fail(format!("CUPTI refused it with error {code}"))
        }
        Some(OwnSession::Ended { ran, recorded }) if recorded < ran => {
            causes::DATA_LOST.fail(format!("it recorded {recorded} of {ran} {things}"))
        }
        Some(OwnSession::Ended { ran, .. }) => Finding::pass(format!("it recorded all {ran} {things}")),
    };
    let findings = trial.processes.iter().map(|process| finding(process.truth.own_session));
    findings.max_by_key(Finding::gravity).unwrap_or(finding(None))
}

/// One finding for all that was looked at: the first failure, or else the first of `proofs` that does not hold.
pub fn in_one(others: Vec<Option<Finding>>, proofs: Vec<Option<Finding>>) -> Finding {
    if let Some(failure) =
        others.iter().chain(&proofs).flatten().find(|finding| finding.status == Status::Fail)
    {
        return failure.clone();
    }
    let proofs = proofs
        .into_iter()
        .map(|proof| proof.unwrap_or(causes::NOT_REACHED.skip("the trial did not get far enough")));
    proofs
        .max_by_key(Finding::gravity)
        .unwrap_or(causes::NOT_OBSERVABLE.skip("nothing of it can be read from here"))
}

/// The share of a CPU that a profiler's own processes took over this much of the work.
pub fn cpu_share(trial: &TrialRecord, length: Duration) -> Option<f64> {
    let usage = trial.profiler()?.usage?;
    let cpu = (usage.after.cpu + usage.after.bpf_cpu).saturating_sub(usage.before.cpu + usage.before.bpf_cpu);
    Some(cpu.div_duration_f64(length))
}
