//! The checks of a sampler: the whole of `selftest cpu`, and a part of `selftest gpu`.

pub(super) mod agent;
mod delivery;
mod describe;
mod invented;
pub(super) mod meetings;
mod probed;
mod rate;
mod stacks;
#[cfg(test)]
mod tests;

use selftest_bpf::LifeKind;

pub(super) use self::describe::add_to;
use super::causes;
use super::launcher::{self, Gpu, LauncherCase};
use super::{Planned, beside, endings, passed};
use crate::check_id::BESIDE_WORKS;
use crate::plan::Arm;
use crate::plan::cpu::CpuPlan;
use crate::profiler::launcher::Feature;
use crate::profiler::query::Subject;
use crate::record::command::CpuRecord;
use crate::record::cpu::CpuTrials;
use crate::record::profiler::{ProfilerObstacle, Setup};
use crate::record::query::{Found, QueryRecord};
use crate::record::trial::TrialRecord;
use crate::record::truth::{KnownStacks, Truth};
use crate::record::{Ending, Run};
use crate::report::Report;
use crate::report::check::{Check, CheckId, Finding, Status};
use crate::report::command::Command;
use crate::text::last_lines;
use crate::units::{self, count};

/// What every CPU check looks at.
#[derive(Clone, Copy)]
pub(super) struct CpuCase<'a> {
    pub plan: &'a CpuPlan,
    pub run: &'a Run,
    pub setup: &'a Setup,
    /// It is `None` if the run ended before their turn came.
    pub trials: Option<&'a CpuTrials>,
}

/// The findings on a sampler. One is `None` if the run did not get far enough for it.
#[derive(Default)]
pub(super) struct SamplerFindings {
    pub attached: Option<Finding>,
    pub unwound: Option<Finding>,
    pub delivered: Option<Finding>,
}

impl SamplerFindings {
    pub fn all(finding: Finding) -> Self {
        Self { attached: Some(finding.clone()), unwound: Some(finding.clone()), delivered: Some(finding) }
    }

    /// Puts a warning in the place of the first finding that passed, so that it hides nothing and proves nothing.
    pub fn warn(&mut self, warning: Finding) {
        let mut findings = [&mut self.attached, &mut self.delivered].into_iter().flatten();
        if let Some(passed) = findings.find(|finding| finding.status == Status::Pass) {
            *passed = warning;
        }
    }
}

pub fn report(record: &CpuRecord) -> Report {
    let CpuRecord { profiler, plan, run, setup, trials } = record;
    let case = CpuCase { plan, run, setup, trials: Some(trials) };
    let sampler = case.sampler_findings();
    let no_kernels = causes::NOT_APPLICABLE.skip("it is measured for each kernel, by selftest gpu");
    let findings = [
        Planned::required(CheckId::HostReady, Some(case.blocked().unwrap_or_else(|| case.ready()))),
        Planned::required(CheckId::WorkloadRan, case.ran()),
        Planned::optional(CheckId::CpuAttached, sampler.attached),
        Planned::required_if(!case.reads_output(), CheckId::CpuUnwound, sampler.unwound),
        Planned::required_if(case.reads_output(), CheckId::CpuDelivered, sampler.delivered),
        Planned::optional(CheckId::CostTime, Some(no_kernels.clone())),
        Planned::optional(CheckId::CostMemory, Some(no_kernels)),
    ];
    let mut checks = super::checks(findings, run.stopped);
    let launcher = setup.launcher.as_ref().map(|evidence| LauncherCase {
        evidence,
        launches: trials.iter().flat_map(TrialRecord::launches).collect(),
        gpu: Gpu::Real,
    });
    if let Some(launcher) = &launcher {
        launcher.explain(&mut checks);
    }

    let comparisons = Vec::from_iter(meetings::compare(case, &profiler.name));
    if plan.beside.is_some() {
        checks.extend(super::checks(
            [Planned::required(BESIDE_WORKS, beside::works(&comparisons))],
            run.stopped,
        ));
    }

    let summary = summary(case, &checks);
    let mut report = super::report(Command::Cpu, profiler, run, checks, summary);
    add_to(&mut report, case);
    if let Some(second) = &plan.beside {
        beside::add_to(&mut report, second, &comparisons);
    }
    report.flames = describe::flames(case);
    if let Some(launcher) = &launcher {
        launcher.add_to(&mut report);
    }
    report
}

fn summary(case: CpuCase, checks: &[Check]) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(ticks) = probed::own_ticks(case)
        && passed(checks, CheckId::CpuUnwound)
    {
        let reached = count(ticks.reached_root as f64);
        parts.push(format!("{reached} of {} stacks read to the root", count(ticks.with_canary as f64)));
    }
    match stacks::sort(case) {
        Some(stacks) if passed(checks, CheckId::CpuDelivered) => {
            parts.push(format!("{} delivered whole", count(stacks.whole as f64)));
        }
        None if passed(checks, CheckId::CpuDelivered) => parts.push("delivered, by its total".into()),
        _ => parts.push("delivery not checked".into()),
    }
    parts
}

impl<'a> CpuCase<'a> {
    /// The trial under the profiler, however it ended.
    fn profiled(self) -> Option<&'a TrialRecord> {
        self.trials?.profiled.as_ref()
    }

    /// The trial under the profiler, if it ran to its end.
    fn trial(self) -> Option<&'a TrialRecord> {
        self.profiled().filter(|trial| trial.ending == Ending::Clean)
    }

    fn query(self) -> Option<&'a QueryRecord> {
        self.trial()?.query(Subject::Samples)
    }

    /// Whether the profiler has an output with samples in it that can be read from here.
    pub(super) fn reads_output(self) -> bool {
        self.trials.is_some_and(|trials| trials.output_readable)
            && self.query().is_none_or(|query| query.found != Some(Found::NotKept))
    }

    /// What the workload did in that trial. Its first process speaks for all that have known stacks.
    fn truth(self) -> Option<&'a Truth> {
        Some(&self.trial()?.processes.first()?.truth)
    }

    fn known_stacks(self) -> Option<&'a KnownStacks> {
        self.truth()?.stacks.as_ref()
    }

    /// The samples that the profiler's rate promises of the known stacks.
    fn samples_promised(self) -> Option<f64> {
        Some(f64::from(self.plan.agent.samples_per_sec?) * self.known_stacks()?.cpu.as_secs_f64())
    }

    pub(super) fn sampler_findings(self) -> SamplerFindings {
        if let Some(refusal) = self.told_not_to_sample() {
            return SamplerFindings::all(refusal.with_status(Status::Skip));
        }
        if let Some(unusable) = self.sampler_unusable() {
            return SamplerFindings::all(unusable.with_status(Status::Skip));
        }
        let delivered = delivery::delivered(self);
        let output = match (&delivered, stacks::sort(self)) {
            (Some(delivered), Some(_)) if delivered.holds() => Proves::Unwinding,
            (Some(delivered), None) if delivered.holds() => Proves::Sampling,
            _ => Proves::Nothing,
        };
        let attached = agent::absent(self).or(probed::attached(self, output));
        let mut findings = SamplerFindings { attached, unwound: probed::unwound(self, output), delivered };
        if let Some(warning) = self.trial().and_then(TrialRecord::agent).and_then(agent::ended_badly) {
            findings.warn(warning);
        }
        findings
    }

    /// A launcher that may not sample here is asked only for its other features.
    fn told_not_to_sample(self) -> Option<Finding> {
        let evidence = self.setup.launcher.as_ref()?;
        if evidence.features.is_empty() || evidence.features.contains(&Feature::Sampling) {
            return None;
        }
        launcher::sampling_refusal(evidence)
    }

    /// That a sampler cannot run where our probes cannot either is no fault of the node.
    fn sampler_unusable(self) -> Option<Finding> {
        if let (Some(ProfilerObstacle::NoBpf), Some(error)) =
            (&self.setup.obstacle, &self.setup.probes_refused)
        {
            let cause = probed::refusal(self, error);
            return Some(if cause.id == causes::NO_PRIVILEGES.id {
                cause.inconclusive("the sampler needs root")
            } else {
                cause.inconclusive(format!("the sampler needs BPF: {error}"))
            });
        }
        let record = self.profiled()?.agent()?;
        if !self.plan.agent.is_optional || record.gone.is_none() {
            return None;
        }
        let cause = agent::denial(record, &self.setup.access).unwrap_or(causes::UNKNOWN);
        Some(cause.inconclusive(format!("the sampler could not run{}", last_lines(&record.log))))
    }

    /// What keeps this profiler from being tried here.
    pub(super) fn blocked(self) -> Option<Finding> {
        if let Some(finding) = self.sampler_unusable() {
            return Some(finding);
        }
        if let Some(finding) = self.setup.launcher.as_ref().and_then(launcher::unanswered) {
            return Some(finding);
        }
        in_the_way(self.setup.obstacle.as_ref()?)
    }

    fn ready(self) -> Finding {
        let probes = if self.setup.probes_refused.is_none() { "the probes loaded" } else { "no probes" };
        Finding::pass(format!("Linux {}; {probes}", self.run.node.kernel))
    }

    pub(super) fn ran(self) -> Option<Finding> {
        if let Some(fault) = self.trials?.iter().find_map(workload_fault) {
            return Some(fault);
        }
        Some(Finding::pass(format!(
            "{} of CPU in the known call stacks",
            units::duration(self.known_stacks()?.cpu)
        )))
    }
}

/// Gives `None` for an obstacle that is for the sampler's own checks to report.
pub(super) fn in_the_way(obstacle: &ProfilerObstacle) -> Option<Finding> {
    let finding = match obstacle {
        ProfilerObstacle::NodeLimit(limit) => causes::NODE_LIMIT.inconclusive(limit),
        ProfilerObstacle::NoRunFolder(refusals) => causes::NO_RUN_FOLDER.inconclusive(refusals.join("; ")),
        ProfilerObstacle::NotInstalled { program, .. } if program.contains('/') => {
            causes::NOT_FOUND.inconclusive(format!("{program} is not an executable file"))
        }
        ProfilerObstacle::NotInstalled { program, path } => {
            causes::NOT_FOUND.inconclusive(format!("{program} is not in {path}"))
        }
        ProfilerObstacle::SeveralRunning(pids) => {
            causes::AMBIGUOUS.inconclusive(format!("several are running: pids {pids:?}"))
        }
        ProfilerObstacle::Python(obstacle) => super::no_python(obstacle),
        ProfilerObstacle::NoBpf | ProfilerObstacle::NotRunning(_) => return None,
    };
    Some(finding)
}

/// What the profiler's output proves by itself.
#[derive(Clone, Copy, PartialEq)]
enum Proves {
    Unwinding,
    /// It is only a total.
    Sampling,
    Nothing,
}

fn workload_fault(trial: &TrialRecord) -> Option<Finding> {
    if oom_victims(trial).any(|pid| trial.has_pid(pid)) {
        return Some(causes::WORKLOAD_OOM_KILLED.fail("the kernel killed the workload for lack of memory"));
    }
    if let Some(finding) = endings::finding(&trial.ending, trial.arm, trial.last_log_line()) {
        return Some(finding);
    }
    let signals = trial.processes.iter().find_map(|process| process.truth.signals)?;
    if trial.arm == Arm::Baseline || signals.profiling > 0 && signals.alarm > 0 {
        return None;
    }
    let observed =
        format!("its own handlers got {} SIGPROF and {} SIGALRM", signals.profiling, signals.alarm);
    Some(causes::SIGNAL_CONFLICT.fail(observed))
}

/// The processes that the probes saw the kernel kill for lack of memory.
fn oom_victims(trial: &TrialRecord) -> impl Iterator<Item = u32> {
    let life = trial.samplers.as_ref().map(|samplers| samplers.life.as_slice()).unwrap_or_default();
    life.iter().filter(|event| event.kind == LifeKind::OomKill).map(|event| event.pid)
}
