//! The checks of `selftest gpu`.

mod after_stop;
mod cost_gpu_memory;
mod cost_memory;
mod cost_slowdown;
mod cost_stalls;
mod cost_time;
pub mod cupti;
mod delivery;
mod describe;
pub mod each_gpu;
mod growth;
mod host;
mod injection;
mod interception;
mod launch_time;
mod meetings;
mod metrics;
pub mod needs;
mod pc_sampling;
mod settled;
#[cfg(test)]
pub(super) mod tests;
mod traced;
mod workload;

pub use self::describe::device as describe_device;
pub use self::host::blocked;
use super::beside::{self, Comparison};
use super::cpu::{self, CpuCase, SamplerFindings};
use super::launcher::{Gpu, LauncherCase};
use super::stats::Risk;
use super::{Planned, causes};
use crate::check_id::{AFTER_STOP, BESIDE_WORKS};
use crate::plan::gpu::Plan;
use crate::profiler::query::Subject;
use crate::profiler::{KernelSource, Library};
use crate::record::Ending;
use crate::record::gpu::{Device, Evidence};
use crate::record::trial::TrialRecord;
use crate::report::Report;
use crate::report::check::{Check, CheckId, Finding, Status};
use crate::report::command::Command;
use crate::report::metrics::Metrics;
use crate::units;

/// What every check looks at.
#[derive(Clone, Copy)]
struct Case<'a> {
    plan: &'a Plan,
    evidence: &'a Evidence,
}

pub fn report(plan: &Plan, evidence: &Evidence) -> Report {
    let plan = &plan.on_gpus(evidence.gpus.len());
    let case = Case { plan, evidence };
    let mut checks = case.checks();
    checks.extend(after_stop::gone(case).map(|finding| Check { id: AFTER_STOP, required: false, finding }));
    let comparisons = case.comparisons();
    if plan.beside.is_some() {
        checks.extend(super::checks(
            [Planned::required(BESIDE_WORKS, case.beside_works(&comparisons))],
            evidence.run.stopped,
        ));
    }
    let metrics = metrics::all(case);
    let summary = summary(case, &checks, &metrics);
    let mut report = Report {
        simulated: case.simulated(),
        gpu: evidence.device.as_ref().ok().map(describe::device),
        gpus: describe::each_gpu(case),
        profiler: describe::profiler(case),
        workload: Some(describe::workload(case)),
        budgets: Some(describe::budgets(case)),
        oom_kill: describe::oom_kill(case),
        memory_over_time: describe::memory_over_time(evidence),
        launch_latency: metrics::launch_latency(case),
        notes: describe::notes(case),
        metrics,
        logs: describe::logs(evidence),
        ..super::report(Command::Gpu, &plan.profiler, &evidence.run, checks, summary)
    };
    if let Some(cpu) = case.cpu() {
        cpu::add_to(&mut report, cpu);
    }
    if let Some(second) = &plan.beside {
        beside::add_to(&mut report, second, &comparisons);
    }
    if let Some(launcher) = case.launcher() {
        launcher.add_to(&mut report);
    }
    report
}

fn summary(case: Case, checks: &[Check], metrics: &Metrics) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(rate) = metrics.kernels_per_sec {
        let rate = units::count(rate.value.0);
        parts.push(match case.evidence.gpus.len() {
            0 | 1 => format!("{rate} kernels/s"),
            gpus => format!("{rate} kernels/s over {gpus} GPUs"),
        });
    }
    let delivery =
        checks.iter().find(|check| check.id == CheckId::GpuDelivered).map(|check| check.finding.status);
    parts.push(
        match delivery {
            Some(Status::Pass) if case.kernel_source() == KernelSource::Query => "delivered as promised",
            Some(Status::Pass) => "all recorded",
            Some(Status::Warn) => "delivered",
            _ => "delivery not checked",
        }
        .into(),
    );
    if let Some(cpu) = cost_time::cpu_cost(case, Risk::PUBLISHED) {
        parts.push(format!("{} of CPU each", cpu.total().in_brief(units::nanoseconds)));
    }
    parts
}

fn is_inconclusive(finding: Option<&Finding>) -> bool {
    finding.is_some_and(|finding| finding.status == Status::Inconclusive)
}

impl<'a> Case<'a> {
    fn checks(self) -> Vec<Check> {
        let profiler = &self.plan.profiler;
        let gpus = each_gpu::split(self.plan, self.evidence);
        let worst = |judge| each_gpu::worst(self, &gpus, judge);
        let host = worst(|case| Some(host::ready(case)));
        let mut ran = None;
        let mut injected = None;
        if host.as_ref().is_some_and(Finding::holds) {
            ran = worst(|case| case.ran());
            injected = injection::injected(self);
        }
        // Without the library in the workload, there is nothing to intercept with and nothing that costs.
        let mut intercepted = None;
        let mut time = None;
        let mut slowdown = None;
        let mut stalls = None;
        if injected.as_ref().is_some_and(Finding::holds) {
            intercepted = interception::intercepted(self);
            time = worst(cost_time::affordable);
            slowdown = worst(cost_slowdown::tolerable);
            stalls = worst(cost_stalls::tolerable);
        }
        let delivered = delivery::delivered(self);
        let is_asked_for = self.kernel_source() == KernelSource::Query;
        if is_asked_for
            && is_inconclusive(intercepted.as_ref())
            && delivered.as_ref().is_some_and(Finding::holds)
        {
            intercepted = Some(Finding::pass("its output has this run's kernels"));
        }
        let delivered = delivered.map(delivery::unproven_if_uncounted);
        let is_readable = self.kernel_source() != KernelSource::None
            && !delivered.as_ref().is_some_and(delivery::has_no_count);
        let not_measurable = traced::not_measurable(self);
        let sampler = self.sampler_findings();
        let memory = cost_memory::bounded(self);
        let gpu_memory = match gpus.as_slice() {
            [] => cost_gpu_memory::bounded(self),
            gpus => each_gpu::worst_gpu(gpus, cost_gpu_memory::bounded),
        };

        // A fault in the sampler that could not be looked for must not pass.
        let has_planted_fault = profiler.agent.as_ref().is_some_and(|agent| agent.has_planted_fault);
        let asks_for_samples =
            profiler.query_for(Subject::Samples).is_some() && self.cpu().is_some_and(CpuCase::reads_output);
        let findings = [
            Planned::required(CheckId::HostReady, host),
            Planned::required(CheckId::WorkloadRan, ran),
            Planned::optional(CheckId::CpuAttached, sampler.attached),
            Planned::required(CheckId::GpuInjected, injected),
            Planned::optional(CheckId::CpuUnwound, sampler.unwound),
            Planned::required(CheckId::GpuIntercepted, intercepted.or(not_measurable.clone())),
            Planned::required_if(profiler.samples_pcs, CheckId::GpuPcSampling, pc_sampling::sampled(self)),
            Planned::required_if(
                has_planted_fault || asks_for_samples,
                CheckId::CpuDelivered,
                sampler.delivered,
            ),
            Planned::required_if(is_readable, CheckId::GpuDelivered, delivered),
            Planned::required(CheckId::CostTime, time.or(not_measurable.clone())),
            Planned::required_if(
                self.plan.max_slowdown.is_some(),
                CheckId::CostSlowdown,
                slowdown.or(not_measurable.clone()),
            ),
            Planned::required_if(
                self.plan.max_stall.is_some(),
                CheckId::CostStalls,
                stalls.or(not_measurable),
            ),
            Planned::required_if(
                self.plan.memory_limit.is_some() || is_inconclusive(memory.as_ref()),
                CheckId::CostMemory,
                memory,
            ),
            Planned::required_if(is_inconclusive(gpu_memory.as_ref()), CheckId::CostGpuMemory, gpu_memory),
        ];
        let mut checks = super::checks(findings, self.evidence.run.stopped);
        if let Some(launcher) = self.launcher() {
            launcher.explain(&mut checks);
        }
        checks
    }

    fn comparisons(self) -> Vec<Comparison<'a>> {
        let on_cpu = self.cpu().and_then(|cpu| cpu::meetings::compare(cpu, &self.plan.profiler.name));
        on_cpu.into_iter().chain(meetings::compare(self)).collect()
    }

    /// That two profilers agree on the CPU does not make up for a meeting on the GPU that never took place.
    fn beside_works(self, comparisons: &[Comparison]) -> Option<Finding> {
        beside::works(comparisons).filter(|finding| !finding.holds() || self.evidence.beside.is_some())
    }

    fn ran(self) -> Option<Finding> {
        match self.cpu().and_then(CpuCase::ran) {
            Some(finding) if finding.status == Status::Fail => Some(finding),
            _ => workload::ran(self),
        }
    }

    fn launcher(self) -> Option<LauncherCase<'a>> {
        let evidence = self.evidence.setup.launcher.as_ref()?;
        let launches = self.evidence.every_trial().flat_map(TrialRecord::launches).collect();
        Some(LauncherCase { evidence, launches, gpu: self.gpu() })
    }

    fn kernel_source(self) -> KernelSource {
        self.plan.profiler.kernel_source()
    }

    fn launcher_brings_library(self) -> bool {
        matches!(self.plan.profiler.library, Library::None)
    }

    fn cpu(self) -> Option<CpuCase<'a>> {
        let Evidence { run, setup, cpu, .. } = self.evidence;
        Some(CpuCase { plan: self.plan.cpu.as_ref()?, run, setup, trials: cpu.as_ref() })
    }

    fn sampler_findings(self) -> SamplerFindings {
        let mut findings = match self.cpu() {
            Some(cpu) => cpu.sampler_findings(),
            None => SamplerFindings::all(causes::NOT_APPLICABLE.skip("no agent is under test")),
        };
        // An agent that the kernel killed at our limit is for `cost.memory` to report.
        let trials =
            self.evidence.trials.iter().filter(|trial| !matches!(trial.ending, Ending::OomKilled(_)));
        let mut agents = trials.filter_map(TrialRecord::agent);
        if let Some(gone) = agents.find_map(|agent| cpu::agent::gone(agent, &self.evidence.setup.access)) {
            findings.attached = Some(gone);
        }
        let clean = self.evidence.trials.iter().filter(|trial| trial.ending == Ending::Clean);
        // The reference collector may be far behind on purpose, which `cost.memory` reports.
        let is_collector = self.plan.profiler.agent.as_ref().is_some_and(|agent| agent.collector.is_some());
        if !is_collector
            && let Some(warning) = clean.filter_map(TrialRecord::agent).find_map(cpu::agent::ended_badly)
        {
            findings.warn(warning);
        }
        findings
    }

    fn simulated(self) -> bool {
        self.plan.simulate || self.evidence.device.as_ref().is_ok_and(Device::is_simulated)
    }

    fn gpu(self) -> Gpu {
        if self.simulated() { Gpu::Simulated } else { Gpu::Real }
    }

    /// Whether this message of the loader's says that the stand-ins lack one of NVIDIA's functions.
    fn simulator_lacks(self, message: &str) -> bool {
        let Some((_, symbol)) = message.split_once("undefined symbol: ") else { return false };
        let mut after_prefixes =
            ["cu", "cupti", "nvml"].into_iter().filter_map(|prefix| symbol.strip_prefix(prefix));
        self.simulated() && after_prefixes.any(|rest| rest.starts_with(char::is_uppercase))
    }
}
