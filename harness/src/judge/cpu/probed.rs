//! `cpu.attached` and `cpu.unwound`, from what the probes saw.

use std::time::Duration;

use selftest_bpf::{Error, Ticks};

use super::{CpuCase, Proves, stacks};
use crate::judge::causes::{self, Cause};
use crate::judge::node::unmet;
use crate::judge::stats::Estimate;
use crate::profiler::description::{SampleClock, Unwinds};
use crate::profiler::need::Need;
use crate::record::trial::TrialRecord;
use crate::record::truth::Code;
use crate::report::check::Finding;
use crate::units::{self, count};

/// A few samples of any healthy profiler fall in a prologue, or come before it has met a new mapping.
pub const WHOLE_SHARE: f64 = 0.9;
/// Fewer samples than this show too little.
pub const ENOUGH_SAMPLES: u64 = 30;
/// A sampler whose rate promises fewer samples than this may take none by chance.
const TOO_FEW_TO_MISS: f64 = 10.0;

/// The profiler's own ticks on the workload during the measured work.
pub struct OwnTicks {
    pub count: u64,
    /// This has those of the warm-up too.
    pub since_start: u64,
    pub with_canary: u64,
    pub reached_root: u64,
    /// How long after the probes began its first tick came, measured or not.
    pub first_after: Option<Duration>,
    /// The names of the other samplers that fired.
    pub others: Vec<String>,
}

pub fn own_ticks(case: CpuCase) -> Option<OwnTicks> {
    let trial = case.trial()?;
    let seen = trial.samplers.as_ref()?;
    let is_own = |ticks: &&Ticks| ticks.owner_pid.is_some_and(|owner| trial.profiler_pids().contains(&owner));
    let before: Vec<&Ticks> = seen.before.iter().filter(is_own).collect();
    let (after, others): (Vec<&Ticks>, Vec<&Ticks>) = seen.after.iter().partition(is_own);

    let first_ns = after.iter().map(|ticks| ticks.first_ns).min();
    let mut others: Vec<String> = others.into_iter().map(|ticks| ticks.owner_name.clone()).collect();
    others.sort();
    others.dedup();
    Some(OwnTicks {
        count: increase(&before, &after, |ticks| ticks.count),
        since_start: increase(&[], &after, |ticks| ticks.count),
        with_canary: increase(&before, &after, |ticks| ticks.with_canary),
        reached_root: increase(&before, &after, |ticks| ticks.reached_root),
        first_after: first_ns.map(|first_ns| Duration::from_nanos(first_ns.saturating_sub(seen.began_ns))),
        others,
    })
}

fn increase(before: &[&Ticks], after: &[&Ticks], field: fn(&Ticks) -> u64) -> u64 {
    let total = |all: &[&Ticks]| all.iter().map(|ticks| field(ticks)).sum::<u64>();
    total(after).saturating_sub(total(before))
}

/// Samples a second of the workload's CPU time.
pub fn rate(case: CpuCase, ticks: &OwnTicks) -> Option<f64> {
    Some(ticks.count as f64 / case.known_stacks()?.cpu.as_secs_f64())
}

/// Why the probes were refused.
pub fn refusal(case: CpuCase, error: &Error) -> Cause {
    let access = &case.setup.access;
    if let Some(cause) = unmet(access, &[Need::Bpf]).and_then(|finding| finding.cause()) {
        cause
    } else if error.is_denied() {
        causes::NO_PRIVILEGES
    } else if error.is_missing_btf() {
        causes::NO_BTF
    } else if access.kernel.is_before(5, 10) {
        causes::KERNEL_TOO_OLD
    } else {
        causes::NOT_OBSERVABLE
    }
}

/// Gives what the probes saw of a trial, or the reason that they can say nothing of it.
fn observe(case: CpuCase, trial: &TrialRecord, output: Proves) -> Result<OwnTicks, Finding> {
    if let Some(error) = &case.setup.probes_refused {
        let cause = refusal(case, error);
        return Err(if cause.id == causes::NO_PRIVILEGES.id {
            cause.skip("our BPF probes need root")
        } else {
            cause.skip(format!("our BPF probes cannot run: {error}"))
        });
    }
    let (Some(ticks), Some(seen)) = (own_ticks(case), &trial.samplers) else {
        return Err(causes::NOT_OBSERVABLE.skip("our BPF probes could not be attached; -v says why"));
    };
    if ticks.first_after.is_some() {
        return Ok(ticks);
    }
    let inventory = trial.agent().and_then(|agent| agent.inventory.as_ref());
    let reason = if case.setup.hardware_counters && inventory.is_some_and(|held| held.perf_events > 0) {
        "no timer fired: it may sample on a hardware counter"
    } else if seen.after.iter().any(|ticks| ticks.owner_pid.is_none()) {
        "a sampler fired whose owner cannot be told"
    } else if output != Proves::Nothing
        || !trial.launches().is_empty()
        || case.plan.agent.samples_by == SampleClock::WallClock
    {
        "it samples in a way that our BPF probes cannot see"
    } else {
        return Ok(ticks);
    };
    Err(causes::NOT_OBSERVABLE.skip(reason))
}

/// Whether the profiler delivered samples although the probes saw none taken, so that their count of zero is no count.
pub fn is_blind(case: CpuCase) -> bool {
    let has_samples = matches!(case.trial().and_then(TrialRecord::trace), Some(Ok(trace)) if !trace.capture.stacks.is_empty());
    has_samples && own_ticks(case).is_some_and(|ticks| ticks.first_after.is_none())
}

pub fn attached(case: CpuCase, output: Proves) -> Option<Finding> {
    let ticks = match observe(case, case.trial()?, output) {
        Ok(ticks) => ticks,
        Err(skip) => return Some(skip),
    };
    if let Some(first) = ticks.first_after
        && ticks.count > 0
    {
        if let Some(fault) = super::rate::fault_in_ticks(case, &ticks) {
            return Some(fault);
        }
        return Some(Finding::pass(format!(
            "{} samples at {}/s, the first after {}",
            count(ticks.count as f64),
            count(rate(case, &ticks)?),
            units::duration(first)
        )));
    }
    let cpu = units::duration(case.known_stacks()?.cpu);
    let mut observed = format!("it never sampled the workload in {cpu} of CPU");
    if !ticks.others.is_empty() {
        observed += &format!("; only {} did", ticks.others.join(", "));
    }
    if case.samples_promised().is_some_and(|promised| promised < TOO_FEW_TO_MISS) {
        return Some(causes::TOO_SHORT.inconclusive(observed));
    }
    Some(causes::NOT_SAMPLING.fail(observed))
}

pub fn unwound(case: CpuCase, output: Proves) -> Option<Finding> {
    let trial = case.trial()?;
    let ticks = match observe(case, trial, output) {
        Ok(ticks) if ticks.count == 0 => return None,
        Ok(ticks) => ticks,
        Err(skip) => return Some(skip),
    };
    let Some(share) = Estimate::share(ticks.reached_root, ticks.with_canary) else {
        if case.known_stacks()?.code != Code::Native {
            return Some(causes::NOT_OBSERVABLE.skip("only its output can show that it unwinds Python"));
        }
        let reason = match &trial.samplers.as_ref()?.canary_refused {
            Some(error) => error.to_string(),
            None => "it could not be read".into(),
        };
        return Some(causes::NOT_OBSERVABLE.skip(format!("no stack canary: {reason}")));
    };
    let reached = count(ticks.reached_root as f64);
    let observed = format!("{reached} of {} samples read to the root", count(ticks.with_canary as f64));
    let finding = if share.value >= WHOLE_SHARE && ticks.with_canary >= ENOUGH_SAMPLES {
        Finding::pass(observed)
    } else if share.high >= WHOLE_SHARE {
        causes::TOO_SHORT.inconclusive(observed)
    } else if output == Proves::Unwinding {
        causes::NOT_OBSERVABLE.skip("its output has whole stacks, so it reads them outside the tick")
    } else if let Some(reason) = why_truncated(case) {
        causes::TRUNCATED_STACKS.fail(format!("{observed}: {reason}"))
    } else if trial.agent().is_some_and(|agent| agent.knows_workload == Some(false)) {
        causes::NOT_SAMPLING.fail(format!("{observed}; its pid map does not have the workload"))
    } else {
        causes::NOT_SAMPLING.fail(observed)
    };
    Some(finding)
}

/// The canary alone cannot tell a stack that was cut short from one that was not read.
fn why_truncated(case: CpuCase<'_>) -> Option<&str> {
    let known = case.known_stacks()?;
    let delivered = stacks::sort(case);
    if delivered.as_ref().is_some_and(|stacks| stacks.truncated == 0) {
        None
    } else if !known.has_frame_pointers && case.plan.agent.unwinds == Unwinds::FramePointers {
        Some("it needs frame pointers, and the workload has none")
    } else if let Some(difficulty) = &known.difficulty {
        Some(difficulty)
    } else if delivered.is_some() {
        Some("its output has the leaves without the root")
    } else {
        None
    }
}
