//! `gpu.delivered`

use selftest_protocol::counters::Counter;
use selftest_protocol::workload::Shape;

use super::injection::weakest;
use super::{Case, each_gpu, traced};
use crate::judge::kernel_count::{CountFault, KernelCount};
use crate::judge::launcher::symptom::{fault, kernel_count};
use crate::judge::{causes, query, unread};
use crate::plan::gpu::LEAST_SHARE_OF_PROMISE;
use crate::plan::{Arm, Purpose};
use crate::profiler::KernelSource;
use crate::profiler::query::Subject;
use crate::record::Ending;
use crate::record::query::Found;
use crate::record::trial::{ProcessRecord, TrialRecord};
use crate::report::check::{Finding, Status};
use crate::units::{count, duration};

pub fn delivered(case: Case) -> Option<Finding> {
    match case.kernel_source() {
        KernelSource::LibraryCounts => {
            each_gpu::worst(case, &each_gpu::split(case.plan, case.evidence), by_library_counts)
        }
        KernelSource::LauncherOutput => by_launcher_output(case),
        KernelSource::Query => {
            weakest(case.evidence.clean(Purpose::Long, Arm::Profiled).map(|trial| by_query(case, trial)))
        }
        KernelSource::None => {
            let mut observed = "its output cannot be read".to_owned();
            if let Some(launches) = promised(case) {
                observed += &format!("; it should hold about {} launches", count(launches));
            }
            Some(causes::NOT_APPLICABLE.skip(observed))
        }
    }
}

/// The same for one trial that is not the long one, and has a length of its own.
pub fn in_trial(case: Case, trial: &TrialRecord) -> Option<Finding> {
    if case.kernel_source() == KernelSource::Query { by_query(case, trial) } else { delivered(case) }
}

/// The kernels' time shows that the profiler works, which is enough for other checks. It would also be there if nearly
/// every kernel were lost, so it does not prove this one.
pub fn unproven_if_uncounted(finding: Finding) -> Finding {
    if finding.status == Status::Warn && finding.is(causes::NOT_OBSERVABLE) {
        finding.with_status(Status::Skip)
    } else {
        finding
    }
}

/// Whether the output is of a kind from which no count of kernels can be had.
pub fn has_no_count(finding: &Finding) -> bool {
    finding.is(causes::NOT_APPLICABLE) || finding.status == Status::Skip && finding.is(causes::NOT_OBSERVABLE)
}

/// How many of the long trial's launch calls a profiler that samples them says that it records.
pub fn promised(case: Case) -> Option<f64> {
    promised_in(case, case.evidence.long(Arm::Profiled)?)
}

fn promised_in(case: Case, trial: &TrialRecord) -> Option<f64> {
    let made = trial.total(|totals| totals.calls);
    Some(case.plan.launches_promised(trial.purpose)?.min(made as f64).round())
}

fn launches_graphs(case: Case) -> bool {
    matches!(case.plan.load.shape, Shape::Graph { .. })
}

/// The records of a trial's kernels, as counted by the last part of the profiler that they pass through.
pub fn records(trial: &TrialRecord) -> Option<u64> {
    if let Some(query) = trial.query(Subject::Kernels) {
        return if let Some(Found::Total(kernels)) = query.found { Some(kernels) } else { None };
    }
    if let Some(counts) = trial.delivered_counts() {
        return Some(counts.get(Counter::KernelRecords));
    }
    if let Some(in_library) = trial.count(Counter::KernelRecords) {
        return Some(in_library);
    }
    let read = trial.launches().iter().filter(|launch| launch.trace().is_some());
    read.map(|launch| kernel_count(launch).recorded).reduce(u64::saturating_add)
}

fn count_of_trial(trial: &TrialRecord) -> KernelCount {
    KernelCount {
        executed: trial.total(|totals| totals.executed),
        recorded: records(trial).unwrap_or(0),
        bad_times: trial.count(Counter::BadTimestamps).unwrap_or(0),
    }
}

fn by_query(case: Case, trial: &TrialRecord) -> Option<Finding> {
    let asked = trial.query(Subject::Kernels)?;
    if let Some(finding) = query::unanswered(asked).or(query::nothing(asked)) {
        return Some(finding);
    }
    let kernels = count_of_trial(trial);
    let finding = match (asked.found?, promised_in(case, trial)) {
        (Found::KernelTime(time), _) => causes::NOT_OBSERVABLE
            .warn(format!(
                "{} has {} of this run's kernels, and keeps no count of them",
                asked.place,
                duration(time)
            ))
            .with_fix(
                "To prove that none is lost, ask for their number with an [output] query in a description.",
            ),
        (_, Some(promised)) if kernels.recorded <= kernels.executed => {
            let observed = format!(
                "{} kernels, of {} launches that it promises",
                count(kernels.recorded as f64),
                count(promised)
            );
            let missing = promised - kernels.recorded as f64;
            let of_one_gpu = promised / f64::from(case.plan.load.gpus);
            if (kernels.recorded as f64) < promised * LEAST_SHARE_OF_PROMISE {
                causes::DATA_LOST.fail(observed)
            } else if missing >= of_one_gpu * LEAST_SHARE_OF_PROMISE {
                causes::NOT_OBSERVABLE
                    .inconclusive(format!(
                        "{observed}; the output does not say whether one GPU's are all missing"
                    ))
                    .with_fix("Test each GPU alone, with --gpu INDEX or selftest qualify.")
            } else {
                Finding::pass(observed)
            }
        }
        _ if kernels.recorded > kernels.executed => causes::DATA_EXCESS.fail(kernels.in_words()),
        _ => kernels.finding(kernels.fault()),
    };
    Some(query::with_arrival(asked, finding))
}

fn by_launcher_output(case: Case) -> Option<Finding> {
    for trial in &case.evidence.trials {
        let mut clean = trial.launches().iter().filter(|launch| launch.ending == Ending::Clean);
        if let Some(mut broken) = clean.find_map(|launch| fault(launch, case.gpu())) {
            if broken.finding.is(causes::DATA_LOST) {
                broken.finding.observed += missed_call(trial, records(trial).unwrap_or(0));
            }
            return Some(broken.finding);
        }
    }
    let mut clean = case.evidence.launches().filter(|launch| launch.ending == Ending::Clean);
    if let Some(error) = clean.find_map(|launch| launch.output.as_ref()?.as_ref().err()) {
        return Some(unread(error, ""));
    }
    if let Some(finding) = traced::not_measurable(case) {
        return Some(finding);
    }
    let long = case.evidence.long(Arm::Profiled).filter(|long| records(long).is_some())?;
    let kernels = count_of_trial(long);
    // A launcher that saw the kernels of another trial and none of this one has lost them.
    let fault = if kernels.recorded == kernels.executed { None } else { Some(CountFault::Lost) };
    Some(kernels.finding(fault))
}

/// Such a library promises one well-timed record for every kernel, in every process.
fn by_library_counts(case: Case) -> Option<Finding> {
    let long = case.evidence.long(Arm::Profiled)?;
    let mut trials = case.evidence.clean(Purpose::Long, Arm::Profiled);
    Some(trials.find_map(|trial| fault_in_counts(case, trial)).unwrap_or(count_of_trial(long).finding(None)))
}

fn fault_in_counts(case: Case, trial: &TrialRecord) -> Option<Finding> {
    let kernels = count_of_trial(trial);
    let in_library = trial.count(Counter::KernelRecords).unwrap_or(0);
    let dropped = trial.count(Counter::DroppedRecords).unwrap_or(0);
    // One process's surplus must not hide another's loss, so each is held to its own count.
    let worst = trial.processes.iter().filter_map(|process| count_of_process(process).fault()).min();
    let finding = match worst {
        Some(CountFault::NoneRecorded) if in_library == 0 && dropped == 0 => {
            if launches_graphs(case) {
                causes::GRAPH_KERNELS_MISSING.fail(kernels.in_words())
            } else {
                kernels.finding(worst)
            }
        }
        Some(CountFault::NoneRecorded | CountFault::Lost) => causes::DATA_LOST.fail(format!(
            "{}{}; CUPTI reported {} dropped",
            kernels.in_words(),
            missed_call(trial, in_library),
            count(dropped as f64)
        )),
        Some(CountFault::TooMany) => kernels.finding(worst),
        _ if kernels.recorded != in_library => causes::DATA_LOST
            .fail(format!("{}; the rest did not get from the library to the agent", kernels.in_words())),
        Some(CountFault::BadTimes) => without_times(trial, kernels),
        None => return None,
    };
    Some(finding)
}

fn count_of_process(process: &ProcessRecord) -> KernelCount {
    KernelCount {
        executed: process.kernels_executed(),
        recorded: process.count(Counter::KernelRecords),
        bad_times: process.count(Counter::BadTimestamps),
    }
}

/// A clause that names the launch call whose kernels are missing, where the count of records says which it is.
fn missed_call(trial: &TrialRecord, records: u64) -> &'static str {
    let extended = trial.total(|totals| totals.extended_calls);
    let lost = trial.total(|totals| totals.executed).saturating_sub(records);
    if extended == 0 {
        ""
    } else if lost == extended {
        "; as many are missing as cuLaunchKernelEx launched"
    } else if records == extended {
        "; as many are missing as cuLaunchKernel launched"
    } else {
        ""
    }
}

/// NVIDIA documents times of zero as the sign that CUPTI had no device memory to time a kernel in.
fn without_times(trial: &TrialRecord, kernels: KernelCount) -> Finding {
    let firsts = trial.processes.iter().map(|process| process.count(Counter::FirstUntimedRecord));
    let Some(first) = firsts.filter(|first| *first > 0).min() else {
        return kernels.finding(Some(CountFault::BadTimes));
    };
    causes::BAD_TIMESTAMPS.fail(format!(
        "CUPTI ran out of device buffers at record {}: {} records have no time",
        count(first as f64),
        count(kernels.bad_times as f64)
    ))
}
