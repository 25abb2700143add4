//! `gpu.pc-sampling`
//!
//! A GPU samples one context at a time, so of several processes the one with the most samples is judged.

use selftest_protocol::counters::Counter;
use selftest_protocol::injection::{Call, Cupti, CuptiResult, Event};

use super::{Case, cupti, injection};
use crate::judge::causes;
use crate::plan::{Arm, Purpose};
use crate::profiler::KernelSource;
use crate::record::trial::{ProcessRecord, TrialRecord};
use crate::report::check::{Finding, Status};
use crate::units::count;

/// CUPTI's errors for the ways of sharing or virtualising a device that rule sampling out.
const DEVICE_REFUSALS: [(u32, &str); 7] = [
    (33, "a vGPU"),
    (40, "a vGPU that does not allow profiling"),
    (41, "confidential computing"),
    (42, "a CMP device"),
    (43, "MIG"),
    (44, "SLI"),
    (45, "WSL"),
];
/// Without a success from this call, nothing was sampled.
const LAST_SETUP_CALL: &str = "cuptiPCSamplingSetConfigurationAttribute";
const FETCH_CALL: &str = "cuptiPCSamplingGetData";
/// With fewer kernels than this, a working sampler may miss them all.
const ENOUGH_KERNELS: u64 = 100;
/// A gap is a run of empty fetches that is this part of all of them. It is less than a third, so that a last third
/// with no samples is one wherever the fetches fall.
const GAP_PART: u64 = 4;
/// The reference library fetches every 50 ms, and CUPTI hands samples over every 100 ms. So two empty fetches in a
/// row mean nothing, and it takes twice the three that could be a gap to be sure.
const SHORTEST_GAP: u64 = 3;
const SURE_GAP: u64 = 6;

pub fn sampled(case: Case) -> Option<Finding> {
    if !case.plan.profiler.samples_pcs {
        return Some(causes::NOT_REQUESTED.skip("not requested"));
    }
    let finding = match case.kernel_source() {
        KernelSource::LibraryCounts => by_library_counts(case)?,
        KernelSource::LauncherOutput | KernelSource::Query | KernelSource::None => {
            by_probes(case.evidence.clean(Purpose::Probed, Arm::Profiled).next()?)
        }
    };
    Some(blame_old_cupti(case, &finding).unwrap_or(finding))
}

fn by_library_counts(case: Case) -> Option<Finding> {
    // Sampling must have held in every long trial. Of those in which it did, the last one is shown.
    let mut last = None;
    for finding in case.evidence.clean(Purpose::Long, Arm::Profiled).filter_map(over_the_trial) {
        if finding.status == Status::Fail {
            return Some(finding);
        }
        last = Some(finding);
    }
    if last.is_some() {
        return last;
    }
    let probed = case.evidence.probed()?;
    let is_set_up = |call: &Call| call.function == LAST_SETUP_CALL && call.result == CuptiResult::SUCCESS;
    if injection::calls(probed).any(is_set_up) { None } else { refusal(probed) }
}

fn over_the_trial(trial: &TrialRecord) -> Option<Finding> {
    let progress = |process: &&ProcessRecord| {
        (process.count(Counter::PcSamplesInKernel), process.count(Counter::PcFetches))
    };
    let process = trial.processes.iter().max_by_key(progress)?;
    if let Some(call) = failed_fetch(process) {
        return Some(causes::SAMPLING_STOPPED.fail(format!(
            "{}{}",
            injection::describe(call),
            overflow(process, call)
        )));
    }
    if process.count(Counter::PcBufferOverflows) > 0 {
        return Some(causes::SAMPLING_STOPPED.fail("the hardware's buffer of samples was full"));
    }
    let kernels = process.kernels_executed();
    if process.count(Counter::PcSamplesInKernel) == 0 {
        let was_set_up = process.count(Counter::PcFetches) > 0;
        return match refusal(trial) {
            Some(refusal) if !was_set_up => Some(refusal),
            _ => Some(no_samples(trial, kernels)),
        };
    }
    if let Some(gap) = gap(process, kernels) {
        return Some(gap);
    }
    let samples = count(trial.count(Counter::PcSamplesInKernel)? as f64);
    Some(Finding::pass(format!("{samples} samples in the known kernel")))
}

fn failed_fetch(process: &ProcessRecord) -> Option<&Call> {
    process.library.iter().find_map(|event| match event {
        Event::Called(call) if call.function == FETCH_CALL && call.result != CuptiResult::SUCCESS => {
            Some(call)
        }
        _ => None,
    })
}

fn overflow(process: &ProcessRecord, fetch: &Call) -> &'static str {
    if process.count(Counter::PcBufferOverflows) > 0 {
        ": the hardware's buffer is full"
    } else if fetch.result == CuptiResult::OUT_OF_MEMORY {
        ": CUPTI's buffer is full"
    } else {
        ""
    }
}

fn no_samples(trial: &TrialRecord, kernels: u64) -> Finding {
    let elsewhere = count(trial.count(Counter::PcSamplesElsewhere).unwrap_or(0) as f64);
    let observed = format!("no samples in {} kernels, and {elsewhere} elsewhere", count(kernels as f64));
    if kernels < ENOUGH_KERNELS {
        causes::TOO_SHORT.inconclusive(observed)
    } else {
        causes::DATA_EMPTY.fail(observed)
    }
}

/// Fetches are evenly spaced, so their shares are shares of the trial.
fn gap(process: &ProcessRecord, kernels: u64) -> Option<Finding> {
    let fetches = process.count(Counter::PcFetches);
    let empty = process.count(Counter::LongestPcGap);
    if empty < SHORTEST_GAP || empty.saturating_mul(GAP_PART) < fetches {
        return None;
    }
    let percent = |fetch: u64| (fetch as f64 / fetches as f64 * 100.0).round();
    let before = process.count(Counter::PcFetchesBeforeGap);
    let observed =
        format!("no samples from {}% to {}% of the trial", percent(before), percent(before + empty));
    if empty < SURE_GAP || kernels < ENOUGH_KERNELS * GAP_PART {
        return Some(causes::TOO_SHORT.inconclusive(observed));
    }
    Some(causes::SAMPLING_STOPPED.fail(observed))
}

/// Another party's samples cannot be read, so the evidence is what a uprobe saw of its fetches.
fn by_probes(probed: &TrialRecord) -> Finding {
    let seen = probed.processes.iter().filter_map(|process| process.uprobes.pc_fetches);
    let Some(fetches) = seen.max_by_key(|fetches| (fetches.with_samples, fetches.failed)) else {
        return causes::NOT_OBSERVABLE.skip("only a uprobe can see it fetch samples, and none could be set");
    };
    let filled = count(fetches.with_samples as f64);
    if fetches.failed > 0 {
        let failed = count(fetches.failed as f64);
        causes::SAMPLING_STOPPED
            .fail(format!("a uprobe saw {failed} fetches fail, and {filled} bring samples"))
    } else if fetches.with_samples == 0 {
        causes::UNVERIFIABLE.inconclusive(format!("a uprobe saw no {FETCH_CALL} bring a sample"))
    } else if fetches.with_samples_late == 0 {
        causes::SAMPLING_STOPPED
            .fail(format!("no samples in the last third; {filled} fetches had some before"))
    } else {
        Finding::pass(format!("a uprobe saw it fetch samples {filled} times"))
    }
}

fn refusal(trial: &TrialRecord) -> Option<Finding> {
    let call = injection::failed_call(trial, |name| name.starts_with("cuptiPCSampling"))?;
    let observed = injection::describe(call);
    if let Some((_, reason)) = DEVICE_REFUSALS.iter().find(|(code, _)| *code == call.result.0) {
        return Some(causes::SAMPLING_UNSUPPORTED.fail(format!("{observed}, because of {reason}")));
    }
    let cause = match call.result {
        CuptiResult::INSUFFICIENT_PRIVILEGES => causes::ADMIN_ONLY,
        CuptiResult::HARDWARE_BUSY => causes::COUNTERS_BUSY,
        CuptiResult::NOT_SUPPORTED => causes::SAMPLING_UNSUPPORTED,
        CuptiResult(_) => causes::UNKNOWN,
    };
    Some(cause.fail(observed))
}

/// Where sampling did not work for no known reason, the CUPTI may be one in which it cannot work beside records.
fn blame_old_cupti(case: Case, finding: &Finding) -> Option<Finding> {
    let unexplained = [causes::DATA_EMPTY, causes::SAMPLING_STOPPED, causes::UNKNOWN, causes::UNVERIFIABLE];
    if !unexplained.into_iter().any(|cause| finding.is(cause)) || !case.plan.profiler.planted.is_empty() {
        return None;
    }
    let found = injection::cupti(case)?;
    let device = case.evidence.device.as_ref().ok()?;
    if found.is_too_old_to_sample() {
        return Some(cupti::too_old_to_sample(found, device));
    }
    if found.api_version != Some(Cupti::OLDEST_FOR_SAMPLING) {
        return None;
    }
    let suspect = "this CUPTI may be plain 12.8, and sampling needs 12.8 Update 1";
    let finding = causes::CUPTI_TOO_OLD.inconclusive(format!("{}; {suspect}", finding.observed));
    Some(finding.inferred().with_fix(cupti::how_to_get(device)))
}
