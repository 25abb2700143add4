//! Whether each control came out as it must.

#[cfg(test)]
mod tests;

use super::{Planned, causes};
use crate::plan::controls::{Control, Expectation};
use crate::profiler::{Profiler, reference};
use crate::record::Run;
use crate::report::check::{Check, CheckId, Finding, Status, decisive};
use crate::report::command::Command;
use crate::report::controls::Outcome;
use crate::report::{Report, Verdict};

/// These keep a control from being tried, and are no fault of the profiler's or of ours.
const NO_PC_SAMPLING_HERE: [causes::Cause; 3] =
    [causes::ADMIN_ONLY, causes::COUNTERS_BUSY, causes::SAMPLING_UNSUPPORTED];

/// Where the healthy profiler does not pass, it means nothing that a faulty one does not. The memory checks come
/// last, so a healthy run that misses only those still shows that every other check can pass.
pub fn may_plant_after(healthy: &Report) -> bool {
    let others: Vec<Check> =
        healthy.checks.iter().filter(|check| !check.id.is_of_memory()).cloned().collect();
    decisive(&others).is_none()
}

/// Takes a memory check that the first, healthy run did not pass out of the planted runs, where it proves nothing.
fn skip_unusable_checks(controls: &[Control], runs: &mut [Report]) {
    let Some((healthy, later)) = runs.split_first_mut() else { return };
    if controls.first().is_none_or(|first| first.fault.is_some()) {
        return;
    }
    for Check { id, finding, .. } in &healthy.checks {
        if !id.is_of_memory() || !matches!(finding.status, Status::Fail | Status::Inconclusive) {
            continue;
        }
        let observed = format!("it did not pass with no fault planted: {}", finding.observed);
        let skipped = Finding { status: Status::Skip, observed, ..finding.clone() };
        for (control, run) in controls.iter().skip(1).zip(&mut *later) {
            if matches!(control.expects, Expectation::Pass | Expectation::Holds(_)) {
                continue;
            }
            for check in run.checks.iter_mut().filter(|check| check.id == *id) {
                check.finding = skipped.clone();
            }
        }
    }
}

/// `runs` are those of the first so many controls.
pub fn report(controls: &[Control], run: &Run, mut runs: Vec<Report>) -> Report {
    skip_unusable_checks(controls, &mut runs);
    let mut findings = Vec::new();
    for (index, control) in controls.iter().enumerate() {
        let id = CheckId::Other { group: "controls", name: control.id };
        findings.push(Planned::required(id, runs.get(index).map(|run| finding(control.expects, run))));
    }
    let checks = super::checks(findings, run.stopped);
    let mut outcomes = Vec::new();
    for (index, (control, check)) in controls.iter().zip(&checks).enumerate() {
        outcomes.push(outcome(control, check, runs.get(index)));
    }

    let planted = controls.iter().filter(|control| control.fault.is_some()).count();
    let summary = vec![format!("all {planted} planted faults caught"), "healthy before and after".into()];
    let profiler = Profiler { name: reference::NAME.into(), ..Profiler::default() };
    let mut report = Report {
        simulated: runs.iter().any(|run| run.simulated),
        controls: Some(outcomes),
        ..super::report(Command::Controls, &profiler, run, checks, summary)
    };
    for (run, check) in runs.into_iter().zip(&report.checks) {
        report.gpu = report.gpu.or(run.gpu);
        if !check.finding.holds() {
            report.logs.extend(run.logs);
        }
    }
    report
}

/// The check that a run's outcome is about.
fn relevant_check(expects: Expectation, run: &Report) -> Option<&Check> {
    let decisive = decisive(&run.checks);
    if decisive.is_some_and(|check| check.finding.status == Status::Fail) {
        return decisive;
    }
    let name = match expects {
        Expectation::Pass => return decisive,
        Expectation::Holds(check) | Expectation::Breaks { check, .. } | Expectation::Warns { check, .. } => {
            check
        }
    };
    // A shortened run is inconclusive on its cost, which is beside the point, so the named check goes first.
    match run.checks.iter().find(|check| check.id.name() == name) {
        Some(check) if !check.finding.is(causes::NOT_REACHED) => Some(check),
        _ => decisive,
    }
}

fn cause(check: &Check) -> Option<&'static str> {
    check.finding.diagnosis.as_ref().map(|diagnosis| diagnosis.cause)
}

fn finding(expects: Expectation, run: &Report) -> Finding {
    let Some(found) = relevant_check(expects, run) else { return Finding::pass(&run.summary) };
    let observed = format!("{}: {}", found.id.name(), found.finding.observed);
    let untried = matches!(found.finding.status, Status::Skip | Status::Inconclusive)
        || NO_PC_SAMPLING_HERE.iter().any(|cause| found.finding.is(*cause));

    if let Expectation::Breaks { check, cause: expected } | Expectation::Warns { check, cause: expected } =
        expects
    {
        // What is missing from a node is no failure of it, so `host.ready` breaks as inconclusive.
        let due = if matches!(expects, Expectation::Warns { .. }) { Status::Warn } else { Status::Fail };
        let broke = found.finding.status == due
            || found.id == CheckId::HostReady && run.verdict == Verdict::Inconclusive;
        if broke && found.id.name() == check && cause(found) == Some(expected) {
            return Finding::pass(observed);
        }
        if !untried {
            let instead = cause(found).unwrap_or("a pass");
            return causes::CONTROL_MISSED
                .fail(format!("{expected} at {check} was due, and it gave {instead} at {observed}"));
        }
    }
    let status = if untried { Status::Inconclusive } else { found.finding.status };
    Finding { status, observed, ..found.finding.clone() }
}

fn outcome(control: &Control, check: &Check, run: Option<&Report>) -> Outcome {
    let found = run.and_then(|run| relevant_check(control.expects, run));
    let mut outcome = Outcome {
        id: control.id,
        planted: control.fault,
        arguments: control.arguments(),
        expected_check: None,
        expected_cause: None,
        status: check.finding.status,
        caught: None,
        check: found.map(|found| found.id.name()),
        cause: found.and_then(cause),
        elapsed_ms: run.map(|run| run.elapsed_ms),
    };
    if let Expectation::Breaks { check: expected_check, cause }
    | Expectation::Warns { check: expected_check, cause } = control.expects
    {
        outcome.expected_check = Some(expected_check);
        outcome.expected_cause = Some(cause);
        if run.is_some() {
            outcome.caught = Some(check.finding.holds());
        }
    }
    outcome
}
