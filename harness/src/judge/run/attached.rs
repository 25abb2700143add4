//! `cpu.attached` and `gpu.injected` of a job: whether the profiler was there, and stayed.

use std::time::Duration;

use super::coverage::Coverage;
use super::{RunCase, missing, wants_python};
use crate::judge::causes;
use crate::judge::cpu::agent::{denial, ended_badly, gone};
use crate::profiler::Library;
use crate::profiler::description::SampleClock;
use crate::record::job::{JobProcess, JobTruth};
use crate::record::profiler::{AgentRecord, Gone, ProfilerObstacle};
use crate::record::trial::TrialRecord;
use crate::report::check::Finding;
use crate::text::last_lines;
use crate::units::{count, duration};

/// An agent may end by itself when its target does, and the two ends are noticed within this time.
const ENDS_TOGETHER: Duration = Duration::from_millis(500);
/// In this much CPU time the slowest of the usual samplers fires some twenty times.
const ENOUGH_TO_BE_SAMPLED: Duration = Duration::from_secs(1);

pub fn agent(case: RunCase) -> Option<Finding> {
    let setup = &case.evidence.setup;
    if let Some(ProfilerObstacle::NotRunning(what)) = &setup.obstacle {
        return Some(causes::AGENT_NOT_RUNNING.fail(format!("no running process matches {what}")));
    }
    if case.agent().is_none() || case.is_launched() {
        return Some(causes::NOT_APPLICABLE.skip("this profiler has no agent"));
    }
    if let Some(finding) = unusable_sampler(case) {
        return Some(finding);
    }
    let trial = case.trial()?;
    let record = trial.agent()?;
    let Some(job) = case.job() else { return gone(record, &setup.access) };
    if case.samples_only_python() && !job.processes.iter().any(JobProcess::runs_python) {
        return Some(
            causes::WRONG_WORKLOAD.fail("it samples only Python, and the command was not seen to run any"),
        );
    }
    if !has_stayed(record, job) {
        return gone(record, &setup.access);
    }
    ended_badly(record)
        .or(fired(case, trial, job))
        .or(Some(Finding::pass("it was there until the command ended")))
}

/// That our own sampler cannot run without privileges is no fault of the node.
pub fn unusable_sampler(case: RunCase) -> Option<Finding> {
    let early = case.evidence.early_agent.as_ref().filter(|agent| !wants_python(agent))?;
    let cause = denial(early, &case.evidence.setup.access).unwrap_or(causes::UNKNOWN);
    Some(cause.skip(format!("the sampler could not run{}", last_lines(&early.log))))
}

fn has_stayed(record: &AgentRecord, job: &JobTruth) -> bool {
    match &record.gone {
        None => true,
        Some(Gone::Exited(status)) if status.as_deref().is_none_or(|status| status == "exit status 0") => {
            let gone_at = Duration::from_nanos(record.gone_at_ns.unwrap_or_default());
            gone_at + ENDS_TOGETHER >= Duration::from_nanos(job.ended_at_ns)
        }
        Some(_) => false,
    }
}

/// The probes watch only an agent whose output cannot be read. That it fires does not show that it unwinds.
fn fired(case: RunCase, trial: &TrialRecord, job: &JobTruth) -> Option<Finding> {
    let seen = trial.samplers.as_ref()?;
    let own = seen
        .after
        .iter()
        .filter(|ticks| ticks.owner_pid.is_some_and(|owner| trial.profiler_pids().contains(&owner)));
    let ticks = own.map(|ticks| ticks.count).fold(0, u64::saturating_add);
    if ticks > 0 {
        return Some(Finding::pass(format!("its timer fired {} times on the command", count(ticks as f64))));
    }
    let busiest = job.processes.iter().map(|process| process.user_cpu).max()?;
    let may_be_unseen = case.evidence.setup.hardware_counters
        || case.agent()?.samples_by == SampleClock::WallClock
        || seen.after.iter().any(|ticks| ticks.owner_pid.is_none());
    if busiest < ENOUGH_TO_BE_SAMPLED || may_be_unseen {
        return Some(causes::NOT_OBSERVABLE.skip("no timer of its own was seen to fire on the command"));
    }
    Some(
        causes::NOT_SAMPLING
            .fail(format!("its timer never fired in {} of the command's CPU time", duration(job.cpu()))),
    )
}

pub fn library(case: RunCase, coverage: &Coverage) -> Finding {
    let on_gpu: Vec<_> = coverage.rows.iter().filter(|row| row.process.uses_gpu()).collect();
    if on_gpu.is_empty() {
        return causes::NOT_APPLICABLE.skip("the command was not seen to use a GPU");
    }
    if matches!(case.profiler.library, Library::None) {
        return causes::NOT_APPLICABLE.skip("selftest gives the command no library of this profiler's");
    }
    for row in &on_gpu {
        if let Some(finding) = missing::library(case, row) {
            return finding;
        }
    }
    Finding::pass(format!("its library is in every process that used a GPU, {} in all", on_gpu.len()))
}
